"""Kernel machines on the exponential kernel k(x, x') = exp(-|x - x'| / h).

The width h is a multiple of the median distance between rows. A wide kernel with a cusp ranks by direction
far from the examples and by nearness close to them, which suits a handful of examples.
"""

from typing import Any

import numpy as np
from scipy.linalg import solve

from skyjury.ranking.base import EXAMPLE, POOL, Ranker, draw_bags
from skyjury.ranking.geometry import squared_distances, whitening
from skyjury.ranking.toppush import BaggingTopPush


class Landmarks:
    """The kernel between any row and some chosen rows of X, after partial whitening."""

    def __init__(self, X: np.ndarray, rows: np.ndarray, *, width: float, whiten: float) -> None:
        self.whitening = whitening(X, whiten)
        self.points = self.whitening(X[rows])
        some = self.points[:: 1 + len(rows) // 200]
        self.reach = width * float(np.sqrt(np.median(squared_distances(some, some)))) or 1.0

    def __call__(self, X: np.ndarray) -> np.ndarray:
        kernel = squared_distances(self.whitening(X), self.points)
        np.sqrt(kernel, out=kernel)
        kernel *= -1 / self.reach
        return np.exp(kernel, out=kernel)


class KernelRanker(Ranker):
    """A least-squares SVM: kernel ridge regression of 1 for the examples on 0 for a bag of the pool.

    Each row has its own ridge. That of the pool is the larger, because the pool hides positives.
    """

    def __init__(
        self,
        *,
        bag_size: int = 600,
        width: float = 2.0,
        ridge: float = 0.3,
        pool_ridge: float = 6.0,
        whiten: float = 0.25,
        random_state: Any = 0,
    ) -> None:
        self.bag_size = bag_size
        self.width = width
        self.ridge = ridge
        self.pool_ridge = pool_ridge
        self.whiten = whiten
        self.random_state = random_state

    def _fit(self, X: np.ndarray, y: np.ndarray) -> None:
        rows = np.r_[np.flatnonzero(y == EXAMPLE), draw_bags(y, 1, self.bag_size, self.random_state)[0]]
        self.landmarks_ = Landmarks(X, rows, width=self.width, whiten=self.whiten)
        pooled = y[rows] == POOL  # a smaller pool pulls as hard, row for row less softly
        ridge = np.where(pooled, self.pool_ridge * max(pooled.sum() / self.bag_size, 0.2), self.ridge)
        system = self.landmarks_(X[rows]) + np.diag(ridge)
        self.dual_coef_ = solve(system, 1.0 * (y[rows] == EXAMPLE), assume_a="pos").astype(np.float32)

    def _score(self, X: np.ndarray) -> np.ndarray:
        return self.landmarks_(X) @ self.dual_coef_


class KernelTopPush(Ranker):
    """BaggingTopPush on Nystrom features (Williams and Seeger 2001) of the examples and of `landmarks` rows."""

    def __init__(
        self,
        *,
        landmarks: int = 100,
        width: float = 2.0,
        whiten: float = 0.5,
        bags: int = 30,
        bag_size: int = 30,
        lam: float = 0.3,
        random_state: Any = 0,
    ) -> None:
        self.landmarks = landmarks
        self.width = width
        self.whiten = whiten
        self.bags = bags
        self.bag_size = bag_size
        self.lam = lam
        self.random_state = random_state

    def _fit(self, X: np.ndarray, y: np.ndarray) -> None:
        examples = np.flatnonzero(y == EXAMPLE)
        rows = np.r_[examples[: self.landmarks], draw_bags(y, 1, self.landmarks, self.random_state)[0]]
        self.landmarks_ = Landmarks(X, rows, width=self.width, whiten=self.whiten)
        values, vectors = np.linalg.eigh(self.landmarks_(X[rows]).astype(np.float64))
        basis = (vectors / np.sqrt(values.clip(1e-3))).astype(np.float32)
        used = np.union1d(examples, draw_bags(y, self.bags, self.bag_size, self.random_state))
        linear = BaggingTopPush(
            bags=self.bags, bag_size=self.bag_size, lam=self.lam, tol=1e-2, random_state=self.random_state
        ).fit(self.landmarks_(X[used]) @ basis, y[used])
        self.dual_coef_ = (basis @ linear.coef_).astype(np.float32)

    def _score(self, X: np.ndarray) -> np.ndarray:
        return self.landmarks_(X) @ self.dual_coef_
