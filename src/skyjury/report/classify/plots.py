"""The plots of a classification report."""

from typing import TYPE_CHECKING, Any

import numpy as np

from skyjury.classification.metrics import Proportions, losses, reliability, roc
from skyjury.learning.averages import mean_and_error
from skyjury.report.bars import plot_bars
from skyjury.report.classify.scores import ClassScores, Scored
from skyjury.report.plot import colour_bar, legend_below

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_CURVES, FEW_CLASSES = 10, 3
ROUGH = 0.12


def plot_confusion(figure: "Figure", names: list[str], counts: np.ndarray) -> None:
    axes, fractions = figure.subplots(), counts / counts.sum(axis=1, keepdims=True).clip(1e-300)
    image = axes.imshow(fractions, cmap="Blues", vmin=0, vmax=1)
    colour_bar(axes, image, "fraction of the true class", format="{x:.0%}")
    size = 10 if len(names) <= 3 else 8
    for (row, column), fraction in np.ndenumerate(fractions if len(names) <= 15 else np.empty((0, 0))):
        text = f"{fraction:.1%}\n{counts[row, column]:,.0f}" if len(names) <= 5 else f"{fraction:.0%}"
        axes.text(column, row, text, ha="center", va="center", size=size, c="w" if fraction > 0.5 else "k")
    axes.set_xticks(range(len(names)), names, rotation=90 * (len(names) > 5))
    axes.set_yticks(range(len(names)), names)
    axes.tick_params(labelsize=min(10, 450 / len(names)))
    axes.set(xlabel="likeliest class", ylabel="true class")


def plot_roc(figure: "Figure", scored: Scored) -> None:
    axes = figure.subplots()
    for c in _drawn(scored) if len(np.unique(scored.y)) > 1 else ():
        false, true = roc(scored.y == c, scored.p[:, c], scored.weight)
        axes.plot(false, true, label=f"{scored.names[c]}: AUC {np.trapezoid(true, false):.3f}")
    axes.plot([0, 1], [0, 1], ":", color="0.5", zorder=0, label="guessing")
    axes.set(xlabel="false positive rate", ylabel="true positive rate")
    _legend(figure, len(np.unique(scored.y)))


def plot_reliability(figure: "Figure", scored: Scored) -> None:
    axes = figure.subplots()
    for c in _drawn(scored):
        given, true = reliability(scored.y == c, scored.p[:, c], scored.weight)
        _points(axes, given, _precise(true, len(scored.names)), label=scored.names[c])
    if len(scored.names) > FEW_CLASSES:
        top = reliability(scored.likeliest == scored.y, scored.p.max(axis=1), scored.weight)
        _points(axes, *top, color="k", linewidth=2, label="the likeliest")
    axes.plot([0, 1], [0, 1], ":", color="0.5", zorder=0, label="calibrated")
    axes.set(xlabel="probability given", ylabel="fraction truly of the class")
    _legend(figure, len(np.unique(scored.y)))


def plot_sweep(figure: "Figure", sweep: dict[float, ClassScores], chosen: ClassScores) -> None:
    def point(scores: ClassScores, c: int) -> tuple[float, float]:
        return scores.proportions["completeness"].value[c], 1 - scores.proportions["contamination"].value[c]

    axes = figure.subplots()
    for c, name in enumerate(chosen.names[:MOST_CURVES]):
        points, colour = np.array([point(scores, c) for scores in sweep.values()]), f"C{c}"
        axes.plot(*points.T, "o-", color=colour, markersize=4, label=name)
        axes.plot(*point(chosen, c), "*", color=colour, markersize=14)
        for threshold, place in zip(sweep, points, strict=True):
            if len(chosen.names) <= 3 and np.isfinite(place).all():
                axes.annotate(f"{threshold:g}", place, (4, 5), textcoords="offset points", c=colour, size=8)
    axes.plot([], [], "k*", markersize=12, label="the rule in force")
    axes.set(xlabel="completeness", ylabel="purity")
    _legend(figure, len(chosen.names))


def plot_bins(figure: "Figure", column: str, bins: dict[str, ClassScores], score: str) -> None:
    axes, names = figure.subplots(), next(iter(bins.values())).names
    by_class = np.transpose([scores.proportions[score] for scores in bins.values()])
    for c, name in enumerate(shown := names[:MOST_CURVES]):
        places = np.arange(len(bins)) + 0.2 * (c - (len(shown) - 1) / 2) / len(shown)
        _points(axes, places, _precise(Proportions(*by_class[c]), len(names)), label=name)
    axes.set_xticks(range(len(bins)), list(bins), rotation=30, ha="right")
    axes.set(xlabel=column, ylabel=score)
    _legend(figure, len(names))


def plot_members(figure: "Figure", votes: dict[str, np.ndarray], scored: Scored) -> None:
    combined = losses(scored.y, scored.p)
    found = [mean_and_error(losses(scored.y, p) - combined, scored.weight) for p in votes.values()]
    (excess, error), label = np.transpose(found), "log loss above the combination's"
    axes = plot_bars(figure.subplots(), dict(zip(votes, excess, strict=True)), label)
    axes.errorbar(excess, range(len(votes)), xerr=error, fmt="none", color="k")
    axes.axvline(0, color="k", linewidth=0.8)


def _drawn(scored: Scored) -> np.ndarray:
    """The classes that get a curve. Two mirror each other, so one is enough."""
    present = np.unique(scored.y)
    return present[-1:] if len(scored.names) == 2 else present[:MOST_CURVES]


def _precise(found: Proportions, classes: int) -> Proportions:
    """Without the rough values, if there are so many classes that their curves would hide each other."""
    rough = (found.error > ROUGH) & (classes > FEW_CLASSES)
    return Proportions(*(np.where(rough, np.nan, part) for part in found))


def omitted(classes: int) -> str:
    """What a caption must say of that."""
    return f" Points with errors above {ROUGH} are left out." * (classes > FEW_CLASSES)


def _legend(figure: "Figure", classes: int) -> None:
    legend_below(figure, f"the first {MOST_CURVES} of {classes} classes" if classes > MOST_CURVES else None)


def _points(axes: "Axes", places: np.ndarray, found: Proportions, **style: Any) -> None:
    bars = np.clip([found.value - found.low, found.high - found.value], 0, None)
    axes.errorbar(places, found.value, bars, fmt="o-", markersize=4, **style)
