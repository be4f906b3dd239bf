"""A jury of unlike rankers, weighted by how well each recovers examples that it was not shown."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import clone
from sklearn.utils import check_random_state

from skyjury.learning.folds import assign_folds, fit_rows
from skyjury.learning.parallel import run_all
from skyjury.ranking.base import EXAMPLE, POOL, REJECTED, Ranker
from skyjury.ranking.diffusion import GraphRanker, ManifoldRanking
from skyjury.ranking.geometry import interpolate, neighbour_mean
from skyjury.ranking.matched import MatchedFilter
from skyjury.ranking.members import DEFAULT, MEMBERS

OFFSET = 3
"""Added to ranks before their logarithm is taken, so that no member's first few places decide alone."""
WITNESSES = 2000
"""Random rows that stand for the pool outside the shortlist."""
CHUNK = 65_536


class Jury(Ranker):
    """Fuses its members' ranks: the score is the weighted mean of -log(rank + 3), smoothed over neighbours.

    A pool larger than `shortlist` is first screened by the members that need no graph. The whole jury then
    orders the shortlist, and the rest follows in the order of the screen, so time grows linearly.

    Parameters
    ----------
    estimators: (name, ranker) pairs. Anything with `fit(X, y)` and `decision_function(X)` will do.
    smoothing: the share of a row's score that comes from its neighbours.
    sharpness: how strongly the weights follow the left-out ranks; 0 makes them equal.

    Attributes
    ----------
    scores_: for the rows given to `fit`.
    weights_: shape (members,).
    left_out_ranks_: shape (examples,), the place in the pool that each example took when its fold was
        hidden from the members and from the weights. Empty if the examples are all one object.
    member_ranks_: shape (members, examples), the same for each member alone.
    """

    def __init__(
        self,
        estimators: Sequence[tuple[str, Any]] | None = None,
        *,
        cv: int = 5,
        shortlist: int = 6000,
        smoothing: float = 0.5,
        sharpness: float = 0.15,
        random_state: Any = 0,
    ) -> None:
        self.estimators = estimators
        self.cv = cv
        self.shortlist = shortlist
        self.smoothing = smoothing
        self.sharpness = sharpness
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: np.ndarray | None = None) -> Self:
        """`groups` has one label per example, in order; those of one object are hidden together."""
        self._groups = groups
        return super().fit(X, y)

    def _fit(self, X: np.ndarray, y: np.ndarray) -> None:
        rng = check_random_state(self.random_state)
        named = self.estimators or [(name, MEMBERS[name]()) for name in DEFAULT]
        members = [clone(member) for _, member in named]
        seed = rng.randint(2**31)
        for member in members:
            member.set_params(**{key: seed for key in member.get_params() if key.endswith("random_state")})
        if not (y == POOL).any():
            y = y.clip(POOL)
        # Every set of rows below starts with the examples, so one array of folds serves them all.
        labelled, pool = (
            np.r_[np.flatnonzero(y == EXAMPLE), np.flatnonzero(y == REJECTED)],
            np.flatnonzero(y == POOL),
        )
        fold = assign_folds((y == EXAMPLE).sum(), self.cv, seed=seed, groups=self._groups)
        hidden = [np.flatnonzero(fold == k) for k in np.unique(fold)] if fold.any() else []
        sample = np.random.default_rng(seed).choice(pool, min(len(pool), self.shortlist), replace=False)
        taught = np.r_[labelled, sample]
        fits = [_fit_blind(member, X[taught], y[taught], hidden) for member in members]

        self.scores_ = np.zeros(len(X))
        panel, stands_for = taught, np.ones(len(taught))
        if len(pool) > len(sample):
            screens = [fit[0] for fit in fits if fit] or [MatchedFilter().fit(X[taught], y[taught])]
            self.scores_ = sum(_merit(_score_all(screen, X)) for screen in screens) / np.float64(len(screens))
            best = pool[np.argpartition(-self.scores_[pool], self.shortlist)[: self.shortlist]]
            others = np.setdiff1d(sample[:WITNESSES], best)
            panel = np.r_[labelled, best, others]
            each = (len(pool) - len(best)) / max(len(others), 1)
            stands_for = np.r_[np.ones(len(panel) - len(others)), np.full(len(others), each)]
        stands_for[: len(labelled)] = 0

        fused = self._deliberate(members, fits, X[panel], y[panel], hidden, stands_for)
        listed = slice(len(labelled) + len(sample))
        self.scores_ += (
            fused[listed].min()
            - self.scores_.max(where=~np.isin(np.arange(len(X)), panel[listed]), initial=-50)
            - 0.01
        )
        self.scores_[panel[listed]] = fused[listed]
        self.panel_scores_ = self.scores_[panel]
        self.estimators_ = [fit[0] if fit else member for member, fit in zip(members, fits, strict=True)]
        self.names_ = [name for name, _ in named]

    def _deliberate(
        self,
        members: list[Any],
        fits: list[list[Any]],
        X: np.ndarray,
        y: np.ndarray,
        hidden: list[np.ndarray],
        stands_for: np.ndarray,
    ) -> np.ndarray:
        """The fused scores of the panel's rows. Sets the weights and the left-out ranks."""
        labels = [y, *(np.where(np.isin(np.arange(len(y)), rows), POOL, y) for rows in hidden)]
        tasks = [partial(_opinions, *pair, X, labels) for pair in zip(members, fits, strict=True)]
        merits = np.array(run_all(tasks))  # (members, 1 + folds, rows)
        graphs = [member for member in members if isinstance(member, GraphRanker)]
        self.neighbourhood_ = (
            graphs[0] if graphs else ManifoldRanking(neighbours=10 if self.smoothing else 1).fit(X, y)
        )

        def fuse(trial: int, weights: np.ndarray) -> np.ndarray:
            scores = own = weights @ merits[:, trial]
            own[y == REJECTED] = np.median(own)
            for _ in range(8 if self.smoothing else 0):
                scores = own + self.smoothing * (neighbour_mean(self.neighbourhood_.graph_, scores) - own)
            return scores

        count = sum(map(len, hidden))
        self.member_ranks_, self.left_out_ranks_ = np.zeros((len(members), count)), np.zeros(count)
        for trial, rows in enumerate(hidden, 1):
            self.member_ranks_[:, rows] = [_places(merit, rows, stands_for) for merit in merits[:, trial]]
        for trial, rows in enumerate(hidden, 1):
            weights = self._weigh(np.delete(self.member_ranks_, rows, axis=1))
            self.left_out_ranks_[rows] = _places(fuse(trial, weights), rows, stands_for)
        self.weights_ = self._weigh(self.member_ranks_)
        return fuse(0, self.weights_)

    def _weigh(self, ranks: np.ndarray) -> np.ndarray:
        """Weights from left-out ranks (members, examples). More examples make them less equal."""
        return softmax(-self.sharpness * np.log(ranks + OFFSET).sum(axis=1) / np.sqrt(max(ranks.shape[1], 1)))

    def _score(self, X: np.ndarray) -> np.ndarray:
        near = self.neighbourhood_
        return interpolate(near.points_, self.panel_scores_, near.whitening_(X))


def _fit_blind(member: Any, X: np.ndarray, y: np.ndarray, hidden: list[np.ndarray]) -> list[Any]:
    """The member fitted on all the rows, then without each set of hidden ones. Graphs wait for the panel."""
    if isinstance(member, GraphRanker):
        return []
    labels = y if isinstance(member, Ranker) else (y == EXAMPLE).astype(int)
    seen = [np.delete(np.arange(len(y)), rows) for rows in [[], *hidden]]
    return run_all([partial(fit_rows, clone(member), X, labels, rows) for rows in seen])


def _opinions(member: Any, fits: list[Any], X: np.ndarray, labels: list[np.ndarray]) -> list[np.ndarray]:
    if fits:
        return [_merit(fit.decision_function(X)) for fit in fits]
    member.fit(X, labels[0])
    return [_merit(member.spread(y)) for y in labels]


def _score_all(member: Any, X: np.ndarray) -> np.ndarray:
    chunks = (X[start : start + CHUNK] for start in range(0, len(X), CHUNK))
    return np.concatenate(run_all([partial(member.decision_function, chunk) for chunk in chunks]))


def _merit(scores: np.ndarray) -> np.ndarray:
    """-log(rank + 3). Rows that tie share their mean rank."""
    _, level, count = np.unique(-scores, return_inverse=True, return_counts=True)
    return -np.log(np.cumsum(count) - (count - 1) / 2 + OFFSET)[level]


def _places(scores: np.ndarray, rows: np.ndarray, stands_for: np.ndarray) -> np.ndarray:
    """The rank that each of `rows` would have in the whole pool."""
    return 1 + (np.sign(scores - scores[rows, None]) + 1) / 2 @ stands_for
