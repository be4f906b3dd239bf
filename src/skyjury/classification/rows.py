"""The arrays that members learn from, kept together."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from sklearn.base import BaseEstimator, clone

from skyjury.learning.folds import fit_rows


@dataclass(frozen=True)
class Rows:
    X: np.ndarray
    y: np.ndarray
    weight: np.ndarray  # its sum is the number of objects
    fold: np.ndarray
    groups: np.ndarray | None
    noisy: np.ndarray | None  # (rows, copies, features)

    @property
    def folds(self) -> int:
        return int(self.fold.max()) + 1

    def fitting(self, member: BaseEstimator, without: int | None = None) -> Callable[[], BaseEstimator]:
        """The task of fitting a clone of the member, on all rows or without one fold."""
        rows = slice(None) if without is None else self.fold != without
        return partial(
            fit_rows, clone(member), self.X, self.y, rows, self.weight, self.groups, noisy=self.noisy
        )
