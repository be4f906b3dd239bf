"""Plain sentences on what looks wrong with photometric redshifts."""

from collections.abc import Iterator

import numpy as np

from skyjury.density.scored import Scored
from skyjury.io.strict_json import PlainData
from skyjury.learning.averages import effective_rows

CHECKED = "calibration, bias, outliers and n(z), on the labelled rows"
CHECKED_POINTS = "bias and outliers"


def quartiles(scored: Scored) -> dict[str, np.ndarray]:
    """The rows in each quartile of magnitude, under a label such as "21.3 to 22.0"; none for few rows."""
    if np.isfinite(scored.magnitude).sum() < 100:
        return {}
    bins = scored.equal_bins(scored.magnitude, 4)
    ranges = [(scored.magnitude[rows].min(), scored.magnitude[rows].max()) for rows in bins]
    form = ".1f" if all(high - low > 0.1 for low, high in ranges) else ".4g"
    return {f"{low:{form}} to {high:{form}}": rows for (low, high), rows in zip(ranges, bins, strict=True)}


def concerns(scored: Scored, scores: PlainData) -> list[str]:
    """What is both large enough to matter and more than three standard errors from what it should be."""
    densities = _of_the_densities(scored, scores) if scored.grid.size else ()
    return [*_of_the_sample(scored), *densities, *_of_the_estimates(scored, scores)]


def _of_the_sample(scored: Scored) -> Iterator[str]:
    if (rows := effective_rows(scored.weight)) < 200:
        yield f"These scores rest on about {rows:.0f} rows, so they are rough and faults may not show."
    if scored.grid.size and (beyond := int((scored.z > scored.grid[-1]).sum())):
        yield (
            f"True redshifts beyond the grid's end at {scored.grid[-1]:.3g}: {beyond:,}. No density reaches "
            "them, and they stay in the scores. Train on more distant objects, or raise --z-max."
        )
    if scored.outside is not None and (fraction := scored.mean(scored.outside)[0]) > 0.05:
        yield f"{fraction:.0%} of the rows lie outside the training data, and are flagged."


def _of_the_densities(scored: Scored, scores: PlainData) -> Iterator[str]:
    if overall := _miscalibration(scored, np.arange(len(scored.z))):
        yield f"The densities are {overall}."
    else:
        faults = ((label, _miscalibration(scored, rows)) for label, rows in quartiles(scored).items())
        if clauses := [f"from {label}, the densities are {fault}" for label, fault in faults if fault]:
            yield f"At {scored.band} {clauses[-1]}.{_others(len(clauses) - 1, 'They are off', 'quartile')}"
    if (extreme := scores["pit_outliers"]) > max(0.005, 3 * scores["pit_outliers_error"]):
        yield (
            f"For {extreme:.1%} of the rows the true redshift lies where the density is next to nothing. "
            "Look for wrong spectroscopic redshifts, blends, or kinds of object that training lacked."
        )
    biased = [
        one
        for one in scores["nz"]
        if abs(one["bias"]) > max(0.003, 3 * one["bias_error"]) and one["rows"] >= 30
    ]
    if biased:
        worst = max(biased, key=lambda one: abs(one["bias"]))
        yield (
            f"For z_phot from {worst['z_phot_min']:.3g} to {worst['z_phot_max']:.3g}, the mean of n(z) is "
            f"too {'high' if worst['bias'] > 0 else 'low'} by {abs(worst['bias']):.4f} ± "
            f"{worst['bias_error']:.4f} (1 + z).{_others(len(biased) - 1, 'It is biased', 'bin')}"
        )


def _others(count: int, fault: str, place: str) -> str:
    return f" {fault} in {count} other {place}{'s' * (count > 1)} too." if count else ""


def _miscalibration(scored: Scored, rows: np.ndarray) -> str | None:
    for level in (0.68, 0.95):
        covered, error = scored.mean(np.abs(scored.rows.pit - 0.5) <= level / 2, rows)
        if abs(covered - level) > max(0.03, 3 * error, 3 * np.sqrt(level * (1 - level) / len(rows))):
            fault = "narrow" if covered < level else "wide"
            return f"too {fault}: their {level:.0%} intervals hold {covered:.1%} of the true redshifts"
    return None


def _of_the_estimates(scored: Scored, scores: PlainData) -> Iterator[str]:
    if abs(scores["bias"]) > max(0.005, 3 * scores["bias_error"]) and len(scored.z) >= 30:
        yield (
            f"z_phot is too {'high' if scores['bias'] > 0 else 'low'} by {abs(scores['bias']):.3f} (1 + z) "
            "in the median. Check that the zero points and the extinction correction are those of training."
        )
    if scores["outliers"] > max(0.15, 3 * scores["outliers_error"]):
        yield (
            f"{scores['outliers']:.0%} of the rows are outliers: the photometry often leaves the redshift "
            "open. Use the densities, or keep the rows with high odds."
        )
