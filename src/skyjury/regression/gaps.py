"""Missing features: filled from the most similar training rows, whose disagreement widens the error bar."""

from collections.abc import Callable

import numpy as np

from skyjury.learning.scaling import centre_and_scale
from skyjury.regression.sample import blocks
from skyjury.storable import storable

POOL, DONORS = 500, 20

Function = Callable[[np.ndarray], np.ndarray]
GapEffect = Callable[[Function], tuple[np.ndarray, np.ndarray]]  # `Donors.effect` on the training rows


@storable
class Donors:
    """Training rows (rows, p), in the user's units, that lend their values."""

    def __init__(self, X: np.ndarray) -> None:
        # Rows that have the rarest values come first, so that every column which has values can lend some.
        known = ~np.isnan(X)
        lenders = np.argsort(-(known @ (1 / known.sum(axis=0).clip(1))), kind="stable")
        self.pool = X[lenders[:POOL]]

    def fill(self, X: np.ndarray) -> np.ndarray:
        """X with each gap set to the mean of its row's donors."""
        gappy = np.flatnonzero(np.isnan(X).any(axis=1))
        filled = X.copy() if len(gappy) else X
        for rows in blocks(len(gappy)):
            mean = self._completions(X[gappy[rows]]).mean(axis=0)
            filled[gappy[rows]] = np.where(np.isnan(X[gappy[rows]]), mean, X[gappy[rows]])
        return filled

    def effect(self, X: np.ndarray, function: Function) -> tuple[np.ndarray, np.ndarray]:
        """The mean and variance, over each row's donors, of `function` less its value on the filled row."""
        gappy, (mean, variance) = np.flatnonzero(np.isnan(X).any(axis=1)), np.zeros((2, len(X)))
        for block in blocks(len(gappy)):
            rows = gappy[block]
            completions = self._completions(X[rows])
            change = np.array([function(one) for one in completions]) - function(completions.mean(axis=0))
            mean[rows], variance[rows] = change.mean(axis=0), change.var(axis=0) * (DONORS + 1) / (DONORS - 1)
        return mean, variance

    def _completions(self, X: np.ndarray) -> np.ndarray:
        """(donors, rows, p): each row, completed by each of its nearest donors."""
        centre, scale = centre_and_scale(self.pool)
        missing, lacking = np.isnan(X), np.isnan(self.pool)
        pool = np.where(lacking, centre, self.pool)
        x, donor = np.where(missing, 0, (X - centre) / scale).clip(-1e3, 1e3), (pool - centre) / scale
        distance = ~missing @ donor.T**2 - 2 * x @ donor.T + 1e9 * missing @ lacking.T
        nearest = np.argsort(distance, axis=1, kind="stable")[:, :DONORS]
        return np.where(missing, pool[nearest.T], X)
