"""Scores of class probabilities (rows, classes) against true class numbers (rows,), with row weights."""

from typing import NamedTuple

import numpy as np

CALIBRATION_BINS, RELIABILITY_BINS = 15, 10
LEAST_PROBABILITY = 1e-15


class Proportions(NamedTuple):
    """Proportions with their 68% intervals. They are NaN where there are no rows."""

    value: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @property
    def error(self) -> np.ndarray:
        return (self.high - self.low) / 2


def wilson(hits: np.ndarray, total: np.ndarray, squares: np.ndarray) -> Proportions:
    """hits / total with its one-sigma score interval (Wilson 1927), from sums of weights and their squares.

    Unequal weights count as total^2 / squares rows.
    """
    with np.errstate(invalid="ignore", divide="ignore"):
        value, rows = hits / total, total**2 / squares
        centre, half = value + 0.5 / rows, np.sqrt((value * (1 - value)).clip(0) / rows + 0.25 / rows**2)
        return Proportions(value, (centre - half) / (1 + 1 / rows), (centre + half) / (1 + 1 / rows))


def proportions(hit: np.ndarray, part: np.ndarray, weight: np.ndarray, parts: int) -> Proportions:
    """The proportion of rows that `hit` in each `part`, from 0 to `parts` - 1. Part -1 is left out."""
    return wilson(*(np.bincount(part + 1, w, parts + 1)[1:] for w in (weight * hit, weight, weight**2)))


def completeness(y: np.ndarray, called: np.ndarray, weight: np.ndarray, classes: int) -> Proportions:
    """For each class, the proportion of its true members that are called so: its recall."""
    return proportions(called == y, y, weight, classes)


def contamination(y: np.ndarray, called: np.ndarray, weight: np.ndarray, classes: int) -> Proportions:
    """For each class, the proportion of the objects called so that belong to another: one less its purity."""
    return proportions(called != y, called, weight, classes)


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


def roc(belongs: np.ndarray, score: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """False and true positive rates at every threshold, for telling whether a row `belongs` to a class."""
    place = np.unique(-score, return_inverse=True)[1] + 1  # several times quicker than sklearn's roc_curve
    false, true = (np.bincount(place, weight * kind).cumsum() for kind in (~belongs, belongs))
    return false / false[-1], true / true[-1]


def auc(y: np.ndarray, p: np.ndarray, weight: np.ndarray) -> float:
    """The area under the ROC curve of one class against the rest, averaged over the classes that occur."""
    present = np.flatnonzero(np.bincount(y))
    if len(present) < 2:
        return np.nan
    scored = present[1:] if p.shape[1] == 2 else present  # two classes have the same area
    return float(np.mean([np.trapezoid(*roc(y == c, p[:, c], weight)[::-1]) for c in scored]))


def auc_terms(y: np.ndarray, p: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Each row's influence on the `auc`: the error of their mean is that of the area (DeLong et al. 1988)."""
    present, terms, weight = np.flatnonzero(np.bincount(y)), np.zeros(len(y)), weight / weight.sum()
    if len(present) < 2:
        return terms + np.nan
    for c in (scored := present[1:] if p.shape[1] == 2 else present):
        place, belongs = np.unique(p[:, c], return_inverse=True)[1], y == c
        for side, sign in ((belongs, 1), (~belongs, -1)):
            others = np.bincount(place, weight * ~side) / weight[~side].sum()
            below = (others.cumsum() - others / 2)[place[side]]
            terms[side] += sign * (below - np.average(below, weights=weight[side])) / weight[side].sum()
    return terms / len(scored)


def calibration_terms(y: np.ndarray, p: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Each row's top probability less whether it is right, with the sign that its bin's sum has."""
    excess, bins = _excess_in_bins(y, p)
    return excess * np.sign(np.bincount(bins, weight * excess))[bins]


def calibration_error(y: np.ndarray, p: np.ndarray, weight: np.ndarray) -> float:
    """The mean distance between the top probability and the accuracy, in equal bins (Guo et al. 2017)."""
    return float(np.average(calibration_terms(y, p, weight), weights=weight))


def calibration_by_chance(
    y: np.ndarray, p: np.ndarray, weight: np.ndarray, groups: np.ndarray | None = None
) -> tuple[float, float]:
    """The mean and standard deviation of the `calibration_error` that right probabilities would have.

    It is a sum of half-normal terms, one for each bin. A bin's variance is that which its probabilities
    imply, or that of its rows if this is larger, as it is when the rows of a group err together.
    """
    (excess, bins), top, weight = _excess_in_bins(y, p), p.max(axis=1), weight / weight.sum()
    objects = np.arange(len(y)) if groups is None else groups.astype(np.int64)
    cells, place = np.unique(objects * CALIBRATION_BINS + bins, return_inverse=True)
    seen = np.bincount(cells % CALIBRATION_BINS, np.bincount(place, weight * excess) ** 2)
    variance = np.maximum(seen, np.bincount(bins, weight**2 * top * (1 - top)))
    return float(np.sqrt(2 / np.pi * variance).sum()), float(np.sqrt((1 - 2 / np.pi) * variance.sum()))


def _excess_in_bins(y: np.ndarray, p: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    top = p.max(axis=1)
    return top - (p.argmax(axis=1) == y), (top * CALIBRATION_BINS).astype(int).clip(max=CALIBRATION_BINS - 1)


def reliability(belongs: np.ndarray, p: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, Proportions]:
    """In each occupied bin of a class's probability: its mean, and the proportion that `belongs`."""
    place = (p * RELIABILITY_BINS).astype(int).clip(max=RELIABILITY_BINS - 1)
    place = np.cumsum(np.bincount(place) > 0)[place] - 1
    given, true = (proportions(values, place, weight, place.max() + 1) for values in (p, belongs))
    return given.value, true
