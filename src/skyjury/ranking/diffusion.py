"""Rankers that follow the graph of nearest neighbours."""

import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.semi_supervised import LabelSpreading

from skyjury.ranking.base import EXAMPLE, POOL, REJECTED, Ranker
from skyjury.ranking.geometry import directions, interpolate, nearest, neighbour_graph, whitening


class GraphRanker(Ranker):
    """Scores the rows that it is fitted on, as `scores_`; other rows take the scores of their neighbours.

    Building the graph takes time in the square of the rows, so a `Jury` fits these on its shortlist only.
    """

    neighbours: int
    whiten: float
    angular = False

    def _fit(self, X: np.ndarray, y: np.ndarray) -> None:
        self.whitening_ = whitening(X, self.whiten)
        self.points_ = self._place(X)
        self.graph_ = neighbour_graph(self.points_, self.neighbours)
        self.scores_ = self.spread(y)

    def spread(self, y: np.ndarray) -> np.ndarray:
        """The scores of the fitted rows under other labels."""
        raise NotImplementedError

    def _place(self, X: np.ndarray) -> np.ndarray:
        return directions(self.whitening_(X)) if self.angular else self.whitening_(X)

    def _score(self, X: np.ndarray) -> np.ndarray:
        return interpolate(self.points_, self.scores_, self._place(X))


class ManifoldRanking(GraphRanker):
    """f = (I - alpha S)^-1 y on the normalised graph S (Zhou et al. 2004), summed for `steps` terms.

    Rejected rows absorb what reaches them. With `angular`, neighbours are the rows that lie in a like
    direction from the centre.
    """

    def __init__(
        self,
        *,
        neighbours: int = 10,
        alpha: float = 0.95,
        steps: int = 30,
        whiten: float = 0.0,
        angular: bool = False,
    ) -> None:
        self.neighbours = neighbours
        self.alpha = alpha
        self.steps = steps
        self.whiten = whiten
        self.angular = angular

    def spread(self, y: np.ndarray) -> np.ndarray:
        scores = source = (y == EXAMPLE).astype(np.float32)
        passed = np.where(y == REJECTED, 0, self.alpha).astype(np.float32)
        for _ in range(self.steps):
            scores = source + passed * (self.graph_ @ scores)
        return scores.astype(np.float64)


class LabelPropagation(GraphRanker):
    """scikit-learn's label spreading, with the `distant` share of the pool farthest from the examples, and
    any rejected rows, as the second class. The score is the log odds of the two labels.
    """

    def __init__(
        self, *, neighbours: int = 10, alpha: float = 0.95, distant: float = 0.5, whiten: float = 0.0
    ) -> None:
        self.neighbours = neighbours
        self.alpha = alpha
        self.distant = distant
        self.whiten = whiten

    def spread(self, y: np.ndarray) -> np.ndarray:
        distance = nearest(self.points_, self.points_[y == EXAMPLE], 1)[0][:, 0]
        negative = (y == REJECTED) | ((y == POOL) & (distance >= np.quantile(distance, 1 - self.distant)))
        if not negative.any():
            return -distance.astype(np.float64)

        def graph(*_: Any) -> Any:
            return self.graph_.astype(np.float64)

        labels = np.where(y == EXAMPLE, 1, np.where(negative, 0, -1))
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # 30 steps are meant
            shares = LabelSpreading(graph, alpha=self.alpha).fit(self.points_, labels).label_distributions_
        return np.log(shares[:, 1] + 1e-300) - np.log(shares[:, 0] + 1e-300)
