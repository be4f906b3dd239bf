"""The report on several codes' photometric redshifts, and on point estimates without densities."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from skyjury.density.scored import Scored
from skyjury.io.strict_json import PlainData
from skyjury.report.document import LOWER, Block, Meaning, Section, Tabulation
from skyjury.report.opening import checks_section, in_prose
from skyjury.report.photoz import plots
from skyjury.report.photoz.checks import CHECKED, CHECKED_POINTS, concerns
from skyjury.report.photoz.scores import MEANINGS, score_table
from skyjury.report.photoz.sections import BIN_MEANINGS, trends
from skyjury.report.plot import HALF, Plot, legend_below

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_DECIDING = {"cde_loss": "CDE loss", "nmad": "NMAD", "outliers": "outlier rate"}
_DIFFERENCES = {
    label: Meaning(text, "negative is better" * (ideal == LOWER)) for label, (text, ideal) in MEANINGS.items()
}


def ranking(scores: Mapping[str, PlainData], differences: Mapping[str, dict[str, float]]) -> str:
    """One sentence on how the first of `scores` fares against the others, by the best score that all have."""
    first = next(iter(scores))
    key = next(key for key in _DECIDING if all(key in own for own in scores.values()))
    rivals: dict[str, list[str]] = {}
    for name, difference in differences.items():
        rivals.setdefault(_side(difference, key), []).append(name)
    words = {"worse": "better than", "similar": "about as well as", "better": "worse than"}
    clauses = [f"{words[side]} {in_prose(rivals[side])}" for side in words if side in rivals]
    return f"By the {_DECIDING[key]}, {first} does {', and '.join(clauses)}."


def checks_of(scored: Mapping[str, Scored], scores: Mapping[str, PlainData]) -> Section:
    """What looks wrong with each of `scored`. If there are several, a sentence names those that it is of."""
    found: dict[str, list[str]] = {}
    for name, own in scored.items():
        for text in concerns(own, scores[name]):
            found.setdefault(text, []).append(name)
    texts = [f"{in_prose(names)}: " * (len(scored) > 1) + text for text, names in found.items()]
    with_densities = [name for name, own in scored.items() if own.grid.size]
    checked = CHECKED if with_densities else CHECKED_POINTS
    if 0 < len(with_densities) < len(scored):
        checked = f"{CHECKED_POINTS}, and for {in_prose(with_densities)} calibration and n(z)"
    return checks_section(texts, checked)


def comparison_section(scored: Mapping[str, Scored], differences: Mapping[str, dict[str, float]]) -> Section:
    """Each code against the first of `scored`."""
    first = next(iter(scored))
    blocks: list[Block] = [
        f"Beside {first}, {name} has {_verdict(own)}." for name, own in differences.items()
    ]
    columns = {f"{name} minus {first}": own for name, own in differences.items()}
    caption = "All are scored on the same rows, and the standard errors are paired."
    blocks.append(replace(score_table(columns, caption, _DIFFERENCES), brief_rows=0))
    blocks.append(_against_truth(scored))
    if with_densities := {name: own for name, own in scored.items() if own.grid.size}:

        def draw(figure: "Figure") -> None:
            axes = figure.subplots()
            for name, own in with_densities.items():
                plots.plot_coverage(axes, own.rows.pit, own.weight, name)
            legend_below(figure)

        about = "How much more often than they claim the central intervals hold the truth; 0 is best."
        blocks.append(Plot(draw, about))
    return Section("Differences", blocks)


def _side(difference: dict[str, float], key: str) -> str:
    if abs(difference[key]) <= 3 * difference[f"{key}_error"]:
        return "similar"
    return "better" if difference[key] < 0 else "worse"


def _verdict(difference: dict[str, float]) -> str:
    clauses = (f"a {_side(difference, key)} {label}" for key, label in _DECIDING.items() if key in difference)
    return f"{in_prose(clauses)} (at three standard errors)"


def _against_truth(scored: Mapping[str, Scored]) -> Plot:
    def draw(name: str, figure: "Figure") -> None:
        own, top = scored[name], max(plots.axis_end(one.z_phot, one.z) for one in scored.values())
        plots.plot_against_truth(figure.subplots(), own.z_phot, own.z, own.weight, top).set_title(name)

    about = "Estimated against true redshift. An object beyond the dashed lines is an outlier."
    return Plot([partial(draw, name) for name in scored], about, (HALF, 3.9))


def point_sections(scored: Scored, scores: PlainData) -> list[Section]:
    """What can be shown of point estimates alone."""
    rows = [
        [
            f"{one['z_phot_min']:.3f} to {one['z_phot_max']:.3f}",
            f"{one['rows']:,}",
            *(f"{one[key]:.4f}" for key in ("mean", "true_mean")),
            f"{one['bias']:+.4f} ± {one['bias_error']:.4f}",
        ]
        for one in scores["nz"]
    ]
    header = ["z_phot", "rows", "mean z_phot", "mean true z", "bias"]
    means = Tabulation(header, rows, meanings=BIN_MEANINGS, open_rows=30)
    return [
        Section("Accuracy", [_against_truth({"": scored}), trends(scored)], brief=False),
        Section("Redshift bins", [means]),
    ]


def weight_section(weights: Mapping[str, float], errors: Iterable[float], folds: int) -> Section:
    """The members' weights in a stack, with their standard errors."""
    rows = [
        [name, f"{value:.3f} ± {error:.3f}"]
        for (name, value), error in zip(weights.items(), errors, strict=True)
    ]
    caption = (
        f"The weights with the least CDE loss. The stack's scores are cross-validated in {folds} folds. They "
        "hold only if no member was trained on these rows."
    )
    meaning = Meaning("The member's part in the stack, which is the weighted mean of the members' densities.")
    return Section("Weights", [Tabulation(["member", "weight"], rows, caption, {"weight": meaning})])
