"""Kernel machines on the exponential kernel k(x, x') = exp(-distance / h).

The width h is a multiple of the median distance between rows. A wide kernel with a cusp ranks by direction
far from the examples and by nearness close to them, which suits a handful of examples.
"""

import numpy as np
from scipy.linalg import solve
from sklearn.base import clone

from skyjury.learning.distances import squared_distances
from skyjury.learning.scaling import thin
from skyjury.ranking.base import EXAMPLE, POOL, Ranker, Seed, draw_bags
from skyjury.ranking.diffusion import GraphRanker, Scorer
from skyjury.ranking.geometry import graph_of, isolation, nearest, neighbour_mean, relevance
from skyjury.ranking.toppush import BaggingTopPush


class Landmarks:
    """The kernel between any row and some `rows` of X, with each feature stretched by relevance ** focus."""

    def __init__(self, X: np.ndarray, y: np.ndarray, rows: np.ndarray, width: float, focus: float) -> None:
        self.centre, stretch = X[rows].mean(axis=0), relevance(X, y) ** focus
        some = thin((X[rows] - self.centre) * stretch, 200)
        self.stretch = stretch / (width * np.sqrt(np.median(squared_distances(some, some))) or 1.0)
        self.points = self._place(X[rows])

    def _place(self, X: np.ndarray) -> np.ndarray:
        return (X - self.centre.astype(X.dtype)) * self.stretch.astype(X.dtype)

    def __call__(self, X: np.ndarray) -> np.ndarray:
        kernel = squared_distances(self._place(X), self.points)
        np.negative(np.sqrt(kernel, out=kernel), out=kernel)
        return np.exp(kernel, out=kernel)


class KernelRanker(Ranker):
    """A least-squares SVM: kernel ridge regression of 1 for the examples on 0 for a bag of the pool.

    Labelled rows have the ridge `ridge`. The pool hides positives, so its rows have the far larger
    `pool_ridge` times their number, which also keeps its pull the same for any size of bag.

    Parameters
    ----------
    bag_size
        The rows of the pool in a bag. Up to half as many rejected rows join them.
    width
        The kernel's width h, in median distances between rows.
    focus
        Each feature is stretched by its relevance to this power.
    ridge
        That of the labelled rows.
    pool_ridge
        That of each row of the pool, over their number.
    random_state
        Fixes the bags.
    """

    def __init__(
        self,
        *,
        bag_size: int = 500,
        width: float = 5.0,
        focus: float = 0.9,
        ridge: float = 0.3,
        pool_ridge: float = 0.03,
        random_state: Seed = 0,
    ) -> None:
        self.bag_size = bag_size
        self.width = width
        self.focus = focus
        self.ridge = ridge
        self.pool_ridge = pool_ridge
        self.random_state = random_state

    def _fit(self, X: np.ndarray, y: np.ndarray) -> None:
        rows = np.r_[np.flatnonzero(y == EXAMPLE), draw_bags(y, 1, self.bag_size, self.random_state)[0]]
        self.landmarks_ = Landmarks(X, y, rows, self.width, self.focus)
        pooled = y[rows] == POOL
        ridge = np.where(pooled, max(self.pool_ridge * pooled.sum(), 3 * self.ridge), self.ridge)
        system = self.landmarks_(X[rows]) + np.diag(ridge)
        self.dual_coef_ = solve(system, 1.0 * (y[rows] == EXAMPLE), assume_a="sym").astype(X.dtype)

    def _score(self, X: np.ndarray) -> np.ndarray:
        return self.landmarks_(X) @ self.dual_coef_


class SmoothedKernelRanker(GraphRanker):
    """A `KernelRanker` on rows that have moved, `steps` times, `pull` of the way to their neighbours' mean.

    That removes noise across the locus on which objects lie, and keeps their place along it. How isolated
    each row was becomes one more feature: the members of a rare and varied class may have little else in
    common.

    Parameters
    ----------
    kernel
        By default `KernelRanker()`.
    neighbours
        How many nearest rows each is joined to.
    steps
        How often the rows move.
    pull
        The fraction of the way that they move.
    isolation_weight
        The standard deviation of the added feature, in units of that of all the others together.
    random_state
        Fixes the bags.
    """

    def __init__(
        self,
        kernel: KernelRanker | None = None,
        *,
        neighbours: int = 30,
        steps: int = 2,
        pull: float = 0.7,
        isolation_weight: float = 0.2,
        random_state: Seed = 0,
    ) -> None:
        self.kernel = kernel
        self.neighbours = neighbours
        self.steps = steps
        self.pull = pull
        self.isolation_weight = isolation_weight
        self.random_state = random_state

    def scorer(self, X: np.ndarray) -> Scorer:
        distance, index = nearest(X, X, self.neighbours + 1)
        graph, spread = graph_of(distance, index, X.dtype), np.sqrt(X.var(axis=0).sum())
        for _ in range(self.steps):
            X = X + self.pull * (neighbour_mean(graph, X) - X)
        X = np.column_stack([X, (self.isolation_weight * spread * isolation(distance)).astype(X.dtype)])
        kernel = clone(self.kernel or KernelRanker()).set_params(random_state=self.random_state)
        return lambda y: kernel.fit(X, y).decision_function(X)


class KernelTopPush(Ranker):
    """BaggingTopPush on Nystrom features (Williams and Seeger 2001) of the examples and some of the pool.

    Parameters
    ----------
    landmarks
        The rows of the pool on which the features are built.
    width
        The kernel's width h, in median distances between rows.
    focus
        Each feature is stretched by its relevance to this power.
    bags
        How many bags are drawn from the pool.
    bag_size
        The rows of the pool in a bag. Up to half as many rejected rows join them.
    lam
        As in `BaggingTopPush`.
    random_state
        Fixes the bags.
    """

    def __init__(
        self,
        *,
        landmarks: int = 100,
        width: float = 2.0,
        focus: float = 0.7,
        bags: int = 30,
        bag_size: int = 30,
        lam: float = 0.3,
        random_state: Seed = 0,
    ) -> None:
        self.landmarks = landmarks
        self.width = width
        self.focus = focus
        self.bags = bags
        self.bag_size = bag_size
        self.lam = lam
        self.random_state = random_state

    def _fit(self, X: np.ndarray, y: np.ndarray) -> None:
        examples = np.flatnonzero(y == EXAMPLE)
        rows = np.r_[thin(examples, self.landmarks), draw_bags(y, 1, self.landmarks, self.random_state)[0]]
        self.landmarks_ = Landmarks(X, y, rows, self.width, self.focus)
        values, vectors = np.linalg.eigh(self.landmarks_(X[rows]).astype(np.float64))
        basis = (vectors / np.sqrt(values.clip(1e-3))).astype(X.dtype)
        used = np.union1d(examples, draw_bags(y, self.bags, self.bag_size, self.random_state))
        linear = BaggingTopPush(
            bags=self.bags, bag_size=self.bag_size, lam=self.lam, tol=1e-2, random_state=self.random_state
        ).fit(self.landmarks_(X[used]) @ basis, y[used])
        self.dual_coef_ = (basis @ linear.coef_).astype(X.dtype)

    def _score(self, X: np.ndarray) -> np.ndarray:
        return self.landmarks_(X) @ self.dual_coef_
