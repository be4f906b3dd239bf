"""The plots of a classification report. Each draws on the empty figure that it is given last."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from skyjury.classification import metrics
from skyjury.classification.metrics import Share

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_BARS, MOST_CURVES = 20, 10

PerClass = list[dict[str, Share]]


def confusion(names: list[str], counts: np.ndarray, figure: "Figure") -> None:
    axes, shares = figure.subplots(), counts / counts.sum(axis=1, keepdims=True).clip(1e-300)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for (row, column), share in np.ndenumerate(shares if len(names) <= 15 else np.empty((0, 0))):
        text = f"{share:.1%}\n{counts[row, column]:,.0f}" if len(names) <= 5 else f"{share:.0%}"
        axes.text(column, row, text, ha="center", va="center", color="w" if share > 0.5 else "k")
    axes.set_xticks(range(len(names)), names, rotation=90 * (len(names) > 5))
    axes.set_yticks(range(len(names)), names)
    axes.set(xlabel="likeliest class", ylabel="true class")


def roc_and_reliability(
    names: list[str], y: np.ndarray, p: np.ndarray, weight: np.ndarray, figure: "Figure"
) -> None:
    left, right = figure.subplots(1, 2)
    for c in np.unique(y)[:MOST_CURVES]:
        if (y != c).any():
            false, true = metrics.roc(y == c, p[:, c], weight)
            left.plot(false, true, color=f"C{c}", label=f"{names[c]}: AUC {np.trapezoid(true, false):.3f}")
        if len(names) > 2 or c == y.max():  # with two classes one curve mirrors the other
            _bars(right, *metrics.reliability(y == c, p[:, c], weight), color=f"C{c}", label=names[c])
    for axes in (left, right):
        axes.plot([0, 1], [0, 1], ":", color="0.5", zorder=0)
    _legend(left, loc="lower right")
    if len(names) == 2:
        _legend(right, loc="lower right")
    left.set(xlabel="false positive rate", ylabel="true positive rate", title="ROC")
    right.set(xlabel="probability given", ylabel="share truly of the class", title="Reliability")


def sweep(names: list[str], found: dict[float, PerClass], chosen: PerClass, figure: "Figure") -> None:
    def point(shares: dict[str, Share]) -> tuple[float, float]:
        return shares["completeness"].value, 1 - shares["contamination"].value

    axes = figure.subplots()
    for c, name in enumerate(names[:MOST_CURVES]):
        points = [point(shares[c]) for shares in found.values()]
        axes.plot(*zip(*points, strict=True), "o-", color=f"C{c}", markersize=4, label=name)
        axes.plot(*point(chosen[c]), "*", color=f"C{c}", markersize=14)
        for threshold, place in zip(found, points, strict=True):
            if len(names) <= 3 and np.isfinite(place).all():
                axes.annotate(
                    f"{threshold:g}", place, (4, 5), textcoords="offset points", color=f"C{c}", size=8
                )
    axes.set(xlabel="completeness", ylabel="purity")
    _legend(axes, loc="upper left", bbox_to_anchor=(1, 1))


def binned(names: list[str], column: str, found: dict[str, PerClass], figure: "Figure") -> None:
    shown = names[:MOST_CURVES]
    for axes, score in zip(figure.subplots(1, 2), ("completeness", "contamination"), strict=True):
        for c, name in enumerate(shown):
            places = np.arange(len(found)) + 0.2 * (c - (len(shown) - 1) / 2) / len(shown)
            _bars(axes, places, [shares[c][score] for shares in found.values()], color=f"C{c}", label=name)
        axes.set_xticks(range(len(found)), list(found), rotation=30, ha="right")
        axes.set(xlabel=column, ylabel=score)
    _legend(axes, loc="upper left", bbox_to_anchor=(1, 1))


def members(votes: dict[str, np.ndarray], y: np.ndarray, weight: np.ndarray, figure: "Figure") -> None:
    *names, combination = votes
    share = weight / weight.sum()
    excess = np.array([metrics.losses(y, votes[name]) for name in names]) - metrics.losses(
        y, votes[combination]
    )
    mean = excess @ share
    axes = figure.subplots()
    axes.barh(range(len(names)), mean, xerr=np.sqrt((excess - mean[:, None]) ** 2 @ share**2), height=0.6)
    axes.set_yticks(range(len(names)), names)
    axes.axvline(0, color="k", linewidth=0.8)
    axes.invert_yaxis()
    axes.set_xlabel("log loss above the combination's")


def importance(sources: list[str], rises: np.ndarray, figure: "Figure") -> None:
    order, axes = np.argsort(rises)[-MOST_BARS:], figure.subplots()
    axes.barh(range(len(order)), rises[order], height=0.7)
    axes.set_yticks(range(len(order)), [sources[j] for j in order])
    axes.set(xlabel="rise in log loss", ymargin=0.02)


def _bars(axes: Any, places: Sequence[float] | np.ndarray, shares: Sequence[Share], **style: Any) -> None:
    value, low, high = np.array(shares).T
    axes.errorbar(
        places, value, np.clip([value - low, high - value], 0, None), fmt="o-", markersize=4, **style
    )


def _legend(axes: Any, **options: Any) -> None:
    if axes.get_legend_handles_labels()[0]:
        axes.legend(**options)
