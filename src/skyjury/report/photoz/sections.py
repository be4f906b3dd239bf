"""The report on photometric redshifts, for `fit` and `evaluate` alike."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from skyjury.density.metrics import OUTLIER, point_scores, scaled_error
from skyjury.density.scored import Scored
from skyjury.features.filters import wavelength
from skyjury.io.strict_json import PlainData
from skyjury.learning.averages import quantile
from skyjury.report.document import ZERO, Block, Meaning, Section, Tabulation
from skyjury.report.photoz import plots
from skyjury.report.photoz.checks import quartiles
from skyjury.report.photoz.scores import MEANINGS
from skyjury.report.plot import HALF, THIRD, Plot, legend_below

if TYPE_CHECKING:
    from matplotlib.figure import Figure

BIN_MEANINGS = {"bias": Meaning("The difference of the two means, over 1 + the mean true z.", ZERO)}


def accuracy_sections(scored: Scored, scores: PlainData) -> list[Section]:
    """The plots and tables of the page."""
    return [
        Section("Accuracy", _accuracy(scored), brief=False),
        Section("Calibration", _calibration(scored), brief=False),
        Section("Redshift distributions", _distributions(scored, scores["nz"]), brief=False),
        Section("Sample densities", [sample_densities(scored, 2)], brief=False),
    ]


def _label(scored: Scored) -> str:
    """A model without photometry gives one of its features in place of a magnitude."""
    return f"{scored.band} magnitude" if wavelength(scored.band) else scored.band


def trends(scored: Scored) -> Plot:
    """A panel for each quantity along which the errors of z_phot may vary."""
    across = {_label(scored): scored.magnitude} if np.isfinite(scored.magnitude).any() else {}
    across |= {"z_phot": scored.z_phot, "true redshift": scored.z}

    def draw(label: str, figure: "Figure") -> None:
        axes = figure.subplots(3, sharex=True)
        plots.plot_trends(axes, across[label], scored.z_phot, scored.z, scored.weight, label)
        figure.align_ylabels()

    caption = (
        "The bias, the scatter and the outlier rate, with standard errors; all are best near 0. Each panel "
        "has its own scale. Even perfect densities show a bias that slopes with the true redshift, but it "
        "should slope with nothing else."
    )
    return Plot([partial(draw, label) for label in across], caption, (THIRD, 4.6))


def _accuracy(scored: Scored) -> list[Block]:
    z_phot, z, weight = scored.z_phot, scored.z, scored.weight
    blocks: list[Block] = [
        Plot(
            lambda figure: plots.plot_against_truth(figure.subplots(), z_phot, z, weight),
            "Estimated against true redshift. An object beyond the dashed lines is an outlier.",
            (5.2, 4.4),
        ),
        trends(scored),
    ]
    if len(z) >= 100:
        rows, odds = [], scored.answers["odds"]
        for fraction in (1, 0.9, 0.75, 0.5):
            kept = odds >= (least := quantile(odds, 1 - fraction, weight))
            scores = point_scores(z_phot[kept], z[kept], weight[kept])
            cells = [f"{scored.mean(kept)[0]:.0%}", f"{least:.3f}" if fraction < 1 else "0"]
            rows.append(
                [*cells, f"{scores['bias']:+.4f}", f"{scores['nmad']:.4f}", f"{scores['outliers']:.2%}"]
            )
        header = ["rows kept", "minimum odds", "bias", "NMAD", "outliers"]
        caption = (
            "The scores after a cut on odds, the column that says how much of a density lies near z_phot."
        )
        blocks.append(Tabulation(header, rows, caption, MEANINGS))
    return blocks


def _calibration(scored: Scored) -> list[Block]:
    samples = {"all": np.arange(len(scored.z))} | quartiles(scored)

    def coverage(figure: "Figure") -> None:
        axes = figure.subplots()
        for label, rows in samples.items():
            plots.plot_coverage(axes, scored.rows.pit[rows], scored.weight[rows], label)
        axes.lines[1].set(color="black", linewidth=2, zorder=3)
        legend_below(figure, _label(scored) if len(samples) > 1 else None)

    def percent(values: np.ndarray, rows: np.ndarray) -> str:
        return "{:.1f} ± {:.1f}%".format(*100 * np.array(scored.mean(values, rows)))

    counted = [np.abs(scored.rows.pit - 0.5) <= level / 2 for level in (0.68, 0.95)]
    counted.append(np.abs(scaled_error(scored.z_phot, scored.z)) > OUTLIER)
    return [
        Plot(
            lambda figure: plots.plot_pit(figure.subplots(), scored.rows.pit, scored.weight),
            "The PIT is each density's probability below the true redshift. Its histogram should be flat: a "
            "U means densities that are too narrow, and a hump too wide.",
        ),
        Plot(
            coverage,
            "How much more often than they claim the central intervals hold the truth. Above 0 the densities "
            "are too wide, and below it too narrow.",
        ),
        Tabulation(
            [_label(scored), "rows", "in the 68% interval", "in the 95% interval", "outliers"],
            [
                [label, f"{len(rows):,}", *(percent(x, rows) for x in counted)]
                for label, rows in samples.items()
            ],
            meanings=MEANINGS,
        ),
    ]


def _distributions(scored: Scored, bins: list[dict[str, float]]) -> list[Block]:
    def summed(rows: np.ndarray) -> np.ndarray:
        weight = scored.weight[scored.sample] * np.isin(scored.sample, rows)
        return weight @ scored.densities / (weight.sum() or 1)

    def draw(parts: list[np.ndarray], labels: list[str], figure: "Figure") -> None:
        truths, weights = ([values[rows] for rows in parts] for values in (scored.z, scored.weight))
        nz = np.array([summed(rows) for rows in parts])
        axes = plots.plot_nz(figure.subplots(), scored.grid, nz, truths, weights, labels)
        if len(parts) == 1:
            axes.legend([*axes.lines, *axes.patches], ["summed densities", "true redshifts"])

    labels = ["z_phot {z_phot_min:.2f} to {z_phot_max:.2f}".format(**one) for one in bins]
    panels = [partial(draw, [np.arange(len(scored.z))], []), partial(draw, scored.nz_bins(), labels)]
    forms = [
        "{z_phot_min:.3f} to {z_phot_max:.3f}",
        "{rows:,}",
        "{mean:.4f}",
        "{true_mean:.4f}",
        "{bias:+.4f} ± {bias_error:.4f}",
    ]
    return [
        Plot(
            panels[: 1 + (len(bins) > 1)],
            "The summed densities (lines) should follow the true redshifts (shaded), of all objects and in "
            "each bin of z_phot.",
        ),
        Tabulation(
            ["z_phot", "rows", "mean of n(z)", "mean true z", "bias"],
            [[form.format(**one) for form in forms] for one in bins],
            meanings=BIN_MEANINGS,
            open_rows=30,
        ),
    ]


def sample_densities(scored: Scored, panels: int) -> Plot:
    """Densities of objects drawn at random, four a panel, from bright to faint."""
    picked = np.random.default_rng(0).permutation(len(scored.sample))[: 4 * panels]
    picked = picked[np.argsort(scored.magnitude[scored.sample[picked]])]

    def draw(four: np.ndarray, figure: "Figure") -> None:
        for number, (row, density) in enumerate(
            zip(scored.sample[four], scored.densities[four], strict=True)
        ):
            axes = figure.add_subplot(2, 2, number + 1)
            plots.plot_density(axes, scored.grid, density, scored.z[row], scored.z_phot[row])
            magnitude = scored.magnitude[row]
            axes.set_title(
                f"{scored.band} = {magnitude:.1f}" if np.isfinite(magnitude) else f"no {scored.band}"
            )
            axes.set_xlabel("redshift" * (number >= len(four) - 2))
            axes.locator_params("x", nbins=4)
        legend_below(figure)

    fours = np.split(picked, range(4, len(picked), 4))
    caption = "The redshift densities of objects drawn at random, with the true redshift and the estimate."
    return Plot([partial(draw, four) for four in fours], caption, (HALF, 3.7))
