"""Plots of photometric redshifts. Each takes arrays, draws on the axes it is given, and returns them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from skyjury.density.metrics import OUTLIER, point_scores, scaled_error
from skyjury.learning.averages import effective_rows, quantile
from skyjury.report.plot import colour_bar

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BLUE, ORANGE, GREY = "C0", "C1", "0.5"
MOST_DOTS = 3000
MOST_COLOURS = 10
_SCORE_LABELS = {"bias": "bias", "nmad": "scatter (NMAD)", "outliers": "outliers"}


def plot_against_truth(
    axes: "Axes",
    z_phot: np.ndarray,
    z: np.ndarray,
    weight: np.ndarray | None = None,
    top: float | None = None,
) -> "Axes":
    """Estimated against true redshift, with the lines beyond which an object is an outlier."""
    from matplotlib.ticker import LogLocator, NullFormatter

    top = top or axis_end(z_phot, z)
    if len(z) < MOST_DOTS:
        outlier = np.abs(scaled_error(z_phot, z)) > OUTLIER
        for rows, colour, label in ((~outlier, BLUE, None), (outlier, ORANGE, "outliers")):
            axes.scatter(np.asarray(z)[rows], np.asarray(z_phot)[rows], 8, colour, lw=0, label=label)
    else:
        weight = np.ones(len(z)) if weight is None else weight / np.mean(weight)
        counts = np.histogram2d(z_phot, z, 130, [[0, top]] * 2, weights=weight)[0]
        image = axes.imshow(
            np.where(counts > 0, counts, np.nan),
            "viridis",
            "log",
            vmin=1,
            vmax=max(counts.max(), 10),
            origin="lower",
            extent=(0, top, 0, top),
            interpolation="nearest",
        )
        bar = colour_bar(axes, image, "objects in a cell", format="{x:g}", ticks=LogLocator(subs=(1, 3)))
        bar.ax.yaxis.set_minor_formatter(NullFormatter())
    line = np.array([0, top])
    for side, style, label in ((0, "-", "z_phot = z"), (1, "--", f"± {OUTLIER} (1 + z)"), (-1, "--", None)):
        axes.plot(line, line + side * OUTLIER * (1 + line), style, color=GREY, linewidth=0.7, label=label)
    axes.legend(loc="upper left", fontsize=8, frameon=True, edgecolor="none", framealpha=0.7)
    axes.set(xlim=(0, top), ylim=(0, top), xlabel="true redshift", ylabel="z_phot", aspect="equal")
    return axes


def axis_end(z_phot: np.ndarray, z: np.ndarray) -> float:
    """The redshift up to which a plot shows all but a few strays."""
    both = np.maximum(z, z_phot)
    return 1.03 * max(min(both.max(), 1.3 * np.quantile(both, 0.999)), 1e-3)


def plot_pit(axes: "Axes", pit: np.ndarray, weight: np.ndarray | None = None) -> "Axes":
    """The histogram of the PIT, flat for calibrated densities, with the band that chance allows."""
    rows = len(pit) if weight is None else effective_rows(weight)
    bins = int(np.clip(np.sqrt(rows) / 3, 5, 40))
    heights, edges = np.histogram(pit, bins, (0, 1), weights=weight, density=True)
    chance = 2 * np.sqrt((bins - 1) / rows)
    axes.axhspan(
        1 - chance, 1 + chance, color=GREY, alpha=0.2, linewidth=0, label="calibrated, within chance"
    )
    axes.stairs(heights, edges, color=BLUE, linewidth=1.5, baseline=None, label="these objects")
    axes.legend(loc="lower center", fontsize=8)
    axes.set(xlim=(0, 1), ylim=(0, max(1.6, 1.1 * heights.max())), xlabel="PIT", ylabel="density")
    return axes


def plot_coverage(
    axes: "Axes", pit: np.ndarray, weight: np.ndarray | None = None, label: str | None = None
) -> "Axes":
    """How much more often than they claim central intervals hold the truth. Call it again to add a line."""
    levels = np.linspace(0, 1, 26)
    covered = np.cumsum(np.histogram(np.abs(2 * pit - 1), levels, weights=weight)[0])
    if not axes.lines:
        axes.axhline(0, color=GREY, linewidth=0.7)
    axes.plot(100 * levels, 100 * (np.r_[0, covered / covered[-1]] - levels), label=label)
    reach = max(8, *(1.1 * np.abs(line.get_ydata()).max() for line in axes.lines))
    axes.set(xlim=(0, 100), ylim=(-reach, reach), xlabel="interval (%)", ylabel="excess coverage (%)")
    return axes


def plot_trends(
    axes: Sequence["Axes"],
    by: np.ndarray,
    z_phot: np.ndarray,
    z: np.ndarray,
    weight: np.ndarray | None = None,
    label: str = "",
) -> Sequence["Axes"]:
    """Bias, scatter and outlier rate on three axes, in bins of `by`, with standard errors."""
    bins = _trend_bins(by)
    scores = [point_scores(z_phot[rows], z[rows], None if weight is None else weight[rows]) for rows in bins]
    centres = [np.median(by[rows]) for rows in bins]
    for one, (name, title) in zip(axes, _SCORE_LABELS.items(), strict=True):
        values, errors = ([score[key] for score in scores] for key in (name, f"{name}_error"))
        one.axhline(0, color=GREY, linewidth=0.7)
        one.errorbar(centres, values, errors, fmt="o-", color=BLUE, markersize=3.5, linewidth=1)
        one.set_ylabel(title)
    axes[-1].set_xlabel(label)
    axes[-1].yaxis.set_major_formatter(lambda rate, _: f"{100 * rate:g}%")
    return axes


def _trend_bins(by: np.ndarray, least: int = 30) -> list[np.ndarray]:
    """Rows in a dozen bins of equal width. A bin with too few rows joins the next."""
    known = np.flatnonzero(np.isfinite(by))
    order = known[np.argsort(by[known])]
    if not order.size:
        return []
    cuts, (low, high) = [0], quantile(by[order], [0.005, 0.995])
    for cut in np.searchsorted(by[order], np.linspace(low, high, 13)[1:-1]):
        if cut - cuts[-1] >= least and len(order) - cut >= least:
            cuts.append(cut)
    return np.split(order, cuts[1:])


def plot_nz(
    axes: "Axes",
    grid: np.ndarray,
    nz: np.ndarray,
    truths: Sequence[np.ndarray] | None = None,
    weights: Sequence[np.ndarray] | None = None,
    labels: Sequence[str] | None = None,
) -> "Axes":
    """Distributions, shape (bins, grid points), as lines; each bin's true redshifts as a histogram."""
    cumulative = np.cumsum(nz.sum(axis=0))
    top = min(grid[-1], 1.1 * grid[np.searchsorted(cumulative, 0.997 * cumulative[-1])])
    colours = line_colours(axes, len(nz), "bins, in order")
    for number, (one, colour) in enumerate(zip(nz, colours, strict=True)):
        axes.plot(grid, one, color=colour, linewidth=1.3, label=labels[number] if labels else None)
        if truths is not None:
            weight = weights[number] if weights else np.ones(len(truths[number]))
            bins = int(np.clip(np.sqrt(sum(map(len, truths))), 15, 90))
            heights, edges = np.histogram(truths[number], bins, (0, top), weights=weight / weight.sum())
            axes.stairs(heights / np.diff(edges), edges, fill=True, color=colour, alpha=0.25)
    axes.set(xlim=(0, top), ylim=(0, None), xlabel="redshift", ylabel="n(z)")
    if labels and len(nz) <= MOST_COLOURS:
        axes.legend(fontsize=8)
    return axes


def line_colours(axes: "Axes", count: int, label: str) -> list:
    """Distinct colours for a few lines; for more, a scale, whose bar is drawn."""
    from matplotlib.cm import ScalarMappable
    from matplotlib.colors import Normalize

    if count <= MOST_COLOURS:
        return [f"C{number}" for number in range(count)]
    colour_bar(axes, scale := ScalarMappable(Normalize(1, count), "viridis"), label)
    return list(scale.to_rgba(np.arange(1, count + 1)))


def plot_density(
    axes: "Axes", grid: np.ndarray, density: np.ndarray, z: float | None = None, z_phot: float | None = None
) -> "Axes":
    """One object's density over the range where it matters, with the true redshift and the estimate."""
    axes.fill_between(grid, density, color=BLUE, alpha=0.25, linewidth=0)
    axes.plot(grid, density, color=BLUE, linewidth=1, label="density")
    shown = list(grid[density >= 0.01 * density.max()][[0, -1]])
    for value, colour, style, label in ((z, ORANGE, "-", "true"), (z_phot, "black", ":", "z_phot")):
        if value is not None:
            axes.axvline(value, color=colour, linestyle=style, linewidth=1.2, label=label)
            shown.append(value)
    margin = 0.15 * (max(shown) - min(shown)) + 0.01 * grid[-1]
    axes.set(xlim=(max(0, min(shown) - margin), max(shown) + margin), ylim=(0, None), yticks=[])
    axes.spines["left"].set_visible(False)
    return axes


def plot_members(
    axes: "Axes", names: Sequence[str], losses: Sequence[float], errors: Sequence[float] | None = None
) -> "Axes":
    """Held-out losses with their error bars, from top to bottom. The last is the stack's."""
    for row, loss in enumerate(losses):
        colour = ORANGE if row == len(losses) - 1 else BLUE
        axes.errorbar(
            loss, row, xerr=None if errors is None else errors[row], fmt="o", color=colour, capsize=3
        )
    axes.axvline(losses[-1], color=ORANGE, linewidth=0.7)
    axes.set_yticks(range(len(names)), names)
    axes.set(ylim=(len(names) - 0.5, -0.5), xlabel="CDE loss (lower is better)")
    return axes
