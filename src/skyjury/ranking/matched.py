"""The matched filter: in which direction from the crowd do the examples lie?"""

import numpy as np

from skyjury.ranking.base import EXAMPLE, Ranker
from skyjury.ranking.geometry import directions, whitening


class MatchedFilter(Ranker):
    """The mean cosine between a row and the examples, seen from the pool's centre after whitening.

    With `whiten=1` this is the adaptive coherence estimator (Kraut and Scharf 1999). It ignores how far out
    a row lies, so it finds weaker and stronger cases of the examples' peculiarity.
    """

    def __init__(self, *, whiten: float = 0.6) -> None:
        self.whiten = whiten

    def _fit(self, X: np.ndarray, y: np.ndarray) -> None:
        self.whitening_ = whitening(X, self.whiten)
        self.direction_ = directions(self.whitening_(X[y == EXAMPLE])).mean(axis=0)

    def _score(self, X: np.ndarray) -> np.ndarray:
        return directions(self.whitening_(X)) @ self.direction_
