"""How pure the top of a list is. Each takes the truth of the listed rows, best first."""

import numpy as np


def average_precision(found: np.ndarray, positives: int | None = None) -> float:
    """The mean, over all `positives` (by default those listed), of the precision down to each."""
    ranks = np.flatnonzero(found) + 1
    return float((np.arange(1, len(ranks) + 1) / ranks).sum() / max(positives or len(ranks), 1))


def precision_at(found: np.ndarray, top: int) -> float:
    return float(np.mean(found[:top]))


def positives_at_top(found: np.ndarray) -> int:
    """The positives above the first negative, which is what TopPush is made to raise."""
    return int(np.logical_and.accumulate(found).sum())
