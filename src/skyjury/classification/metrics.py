"""Scores of class probabilities (rows, classes) against true class numbers (rows,), with row weights."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from skyjury.learning.shift import effective_rows

CALIBRATION_BINS = 15
LEAST_PROBABILITY = 1e-15


class Share(NamedTuple):
    """A share of some rows, with Wilson's 68% interval. All NaN if there are no such rows."""

    value: float
    low: float
    high: float

    @property
    def error(self) -> float:
        return (self.high - self.low) / 2


def wilson(value: np.ndarray, rows: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
    """The one-sigma score interval of a share of this many rows (Wilson 1927)."""
    centre, half = value + 0.5 / rows, np.sqrt((value * (1 - value)).clip(0) / rows + 0.25 / rows**2)
    return (centre - half) / (1 + 1 / rows), (centre + half) / (1 + 1 / rows)


def share(hit: np.ndarray, weight: np.ndarray) -> Share:
    """The weighted share of rows that `hit`; unequal weights count as (sum w)^2 / sum w^2 rows."""
    if not len(hit):
        return Share(np.nan, np.nan, np.nan)
    value = np.average(hit, weights=weight)
    return Share(float(value), *map(float, wilson(value, effective_rows(weight))))


def completeness(y: np.ndarray, called: np.ndarray, weight: np.ndarray, label: int) -> Share:
    """The share of a class's true members that are called so: its recall."""
    return share(called[y == label] == label, weight[y == label])


def contamination(y: np.ndarray, called: np.ndarray, weight: np.ndarray, label: int) -> Share:
    """The share of the objects called a class that belong to another: one less its purity."""
    return share(y[called == label] != label, weight[called == label])


def losses(y: np.ndarray, p: np.ndarray) -> np.ndarray:
    """-ln p(true class), for each row."""
    return -np.log(p[np.arange(len(y)), y].clip(LEAST_PROBABILITY))


def log_loss(y: np.ndarray, p: np.ndarray, weight: np.ndarray | None = None) -> float:
    return float(np.average(losses(y, p), weights=weight))


def accuracy(y: np.ndarray, p: np.ndarray, weight: np.ndarray | None = None) -> float:
    return float(np.average(p.argmax(axis=1) == y, weights=weight))


def confusion(y: np.ndarray, p: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Summed weights, (true class, likeliest class)."""
    classes = p.shape[1]
    return np.bincount(y * classes + p.argmax(axis=1), weight, classes**2).reshape(classes, classes)


def roc(member: np.ndarray, score: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """False and true positive rates at every threshold, for telling whether a row is a `member`."""
    from sklearn.metrics import roc_curve

    return roc_curve(member, score, sample_weight=weight)[:2]


def auc(y: np.ndarray, p: np.ndarray, weight: np.ndarray) -> float:
    """The area under the ROC curve of one class against the rest, averaged over the classes that occur."""
    present = np.unique(y)
    if len(present) < 2:
        return np.nan
    scored = present[1:] if p.shape[1] == 2 else present  # two classes have the same area
    return float(np.mean([np.trapezoid(*roc(y == c, p[:, c], weight)[::-1]) for c in scored]))


def calibration_error(y: np.ndarray, p: np.ndarray, weight: np.ndarray) -> float:
    """The mean distance between the top probability and the accuracy, in equal bins (Guo et al. 2017)."""
    top = p.max(axis=1)
    bins = (top * CALIBRATION_BINS).astype(int).clip(max=CALIBRATION_BINS - 1)
    return float(np.abs(np.bincount(bins, weight * (top - (p.argmax(axis=1) == y)))).sum() / weight.sum())


def reliability(
    member: np.ndarray, p: np.ndarray, weight: np.ndarray, bins: int = 10
) -> tuple[list[float], list[Share]]:
    """In each occupied bin of a class's probability: its mean, and the share that truly is a `member`."""
    place = (p * bins).astype(int).clip(max=bins - 1)
    masks = [place == k for k in np.unique(place)]
    return [np.average(p[m], weights=weight[m]) for m in masks], [share(member[m], weight[m]) for m in masks]


def importance(
    predict: Callable[[np.ndarray], np.ndarray],
    X: np.ndarray,
    y: np.ndarray,
    weight: np.ndarray,
    blocks: Sequence[Sequence[int]],
) -> np.ndarray:
    """The rise in log loss when each block of features is shuffled among the rows (Breiman 2001)."""
    order, base = np.random.default_rng(0).permutation(len(X)), log_loss(y, predict(X), weight)
    rises = []
    for block in blocks:
        shuffled = X.copy()
        shuffled[:, block] = X[:, block][order]
        rises.append(log_loss(y, predict(shuffled), weight) - base)
    return np.array(rises)
