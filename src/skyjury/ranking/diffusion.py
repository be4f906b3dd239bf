"""Rankers that follow the graph of nearest neighbours."""

import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.semi_supervised import LabelSpreading

from skyjury.ranking.base import EXAMPLE, POOL, REJECTED, Ranker
from skyjury.ranking.geometry import directions, interpolate, nearest, neighbour_graph, relevance, whitening


class GraphRanker(Ranker):
    """Scores the rows that it is fitted on, as `scores_`; other rows take the scores of their neighbours.

    Building the graph takes time in the square of the rows, so a `Jury` fits these on its shortlist only.
    """

    def _fit(self, X: np.ndarray, y: np.ndarray) -> None:
        self.whitening_ = whitening(X, 0)
        self.points_ = self.whitening_(X)
        self.scores_ = self._spread(self.points_, y).astype(np.float64)

    def _spread(self, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The scores of the rows of X, which are centred."""
        raise NotImplementedError

    def _score(self, X: np.ndarray) -> np.ndarray:
        return interpolate(self.points_, self.scores_, self.whitening_(X))


class ManifoldRanking(GraphRanker):
    """f = (I - alpha S)^-1 y on the normalised graph S (Zhou et al. 2004), summed for `steps` terms.

    Rejected rows absorb what reaches them. Features are stretched by relevance ** `focus`, which the paper
    does not do. With `angular`, neighbours are the rows that lie in a like direction from the centre.
    """

    def __init__(
        self,
        *,
        neighbours: int = 10,
        alpha: float = 0.95,
        steps: int = 30,
        focus: float = 0.0,
        angular: bool = False,
    ) -> None:
        self.neighbours = neighbours
        self.alpha = alpha
        self.steps = steps
        self.focus = focus
        self.angular = angular

    def _spread(self, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        X = X * (relevance(X, y) ** self.focus).astype(X.dtype)
        self.graph_ = neighbour_graph(directions(X) if self.angular else X, self.neighbours)
        scores = source = (y == EXAMPLE).astype(np.float32)
        passed = np.where(y == REJECTED, 0, self.alpha).astype(np.float32)
        for _ in range(self.steps):
            scores = source + passed * (self.graph_ @ scores)
        return scores


class LabelPropagation(GraphRanker):
    """scikit-learn's label spreading, with the `distant` share of the pool farthest from the examples, and
    any rejected rows, as the second class. The score is the log odds of the two labels.
    """

    def __init__(self, *, neighbours: int = 10, alpha: float = 0.95, distant: float = 0.5) -> None:
        self.neighbours = neighbours
        self.alpha = alpha
        self.distant = distant

    def _spread(self, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        distance = nearest(X, X[y == EXAMPLE], 1)[0][:, 0]
        negative = (y == REJECTED) | ((y == POOL) & (distance >= np.quantile(distance, 1 - self.distant)))
        if not negative.any():
            return -distance

        def graph(*_: Any) -> Any:
            return neighbour_graph(X, self.neighbours).astype(np.float64)

        labels = np.where(y == EXAMPLE, 1, np.where(negative, 0, -1))
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # 30 steps are meant
            shares = LabelSpreading(graph, alpha=self.alpha).fit(X, labels).label_distributions_
        return np.log(shares[:, 1] + 1e-300) - np.log(shares[:, 0] + 1e-300)
