"""A jury of unlike rankers, weighted by how well each recovers examples that it was not shown."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import clone

from skyjury.learning.folds import assign_folds, draw_seed, fit_rows
from skyjury.learning.parallel import run_all
from skyjury.ranking.base import EXAMPLE, POOL, REJECTED, Ranker
from skyjury.ranking.diffusion import GraphRanker
from skyjury.ranking.geometry import interpolate, neighbour_graph, neighbour_mean, whitening
from skyjury.ranking.matched import MatchedFilter
from skyjury.ranking.members import DEFAULT, MEMBERS

OFFSET = 3
"""Added to ranks before their logarithm is taken, so that no member's first place decides alone."""
WITNESSES = 1000
"""Random rows that stand for the pool outside the shortlist."""
CHUNK = 65_536


class Jury(Ranker):
    """Fuses its members' ranks: the score is the weighted mean of -log(rank + 3), smoothed over neighbours.

    A pool larger than `shortlist` is first screened by the members that need no graph. The whole jury then
    orders the shortlist, and the rest follows in the order of the screen, so time grows linearly.

    Parameters
    ----------
    estimators: (name, ranker) pairs. A scikit-learn classifier will do too; it sees the pool as class 0.
    smoothing: the share of a row's score that comes from its neighbours.
    sharpness: how strongly the weights follow the left-out ranks; 0 makes them equal.

    Attributes
    ----------
    scores_: for the rows given to `fit`. `decision_function` interpolates from the shortlist.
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
        shortlist: int = 4000,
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
        """`groups` has one label for each example, in order; those of one object are hidden together."""
        self._groups = groups
        return super().fit(X, y)

    def _fit(self, X: np.ndarray, y: np.ndarray) -> None:
        seed = draw_seed(self.random_state)
        named = self.estimators or [(name, MEMBERS[name]()) for name in DEFAULT]
        members = [_seeded(member, seed + number) for number, (_, member) in enumerate(named)]
        y = y if (y == POOL).any() else y.clip(POOL)
        examples, rejected, pool = (np.flatnonzero(y == label) for label in (EXAMPLE, REJECTED, POOL))
        fold = assign_folds(len(examples), self.cv, seed=seed, groups=self._groups)
        hidden = [np.flatnonzero(fold == k) for k in np.unique(fold)] if fold.any() else []

        # Every set of rows from here on starts with the examples, so that `hidden` holds for them all.
        labelled = np.r_[examples, rejected]
        sample = np.random.default_rng(seed).choice(pool, min(len(pool), self.shortlist), replace=False)
        taught = np.r_[labelled, sample]
        fits = [_fit_blind(member, X[taught], y[taught], hidden) for member in members]

        best, scores = sample, np.zeros(len(X))
        if len(pool) > self.shortlist:
            screens = [own[0] for own in fits if not isinstance(own[0], GraphRanker)]
            screens = screens or [MatchedFilter().fit(X[taught], y[taught])]
            scores = np.mean([_merit(_score_all(screen, X)) for screen in screens], axis=0)
            best = pool[np.argpartition(-scores[pool], self.shortlist)[: self.shortlist]]
        witnesses = np.setdiff1d(sample[:WITNESSES], best)
        listed, panel = np.r_[labelled, best], np.r_[labelled, best, witnesses]
        each = (len(pool) - len(best)) / max(len(witnesses), 1)
        stands_for = np.repeat([0, 1, each], [len(labelled), len(best), len(witnesses)])

        fused = self._deliberate(fits, X[panel], y[panel], hidden, stands_for)[: len(listed)]
        self.scores_ = scores + (fused[len(labelled) :].min(initial=0) - scores[best].min(initial=0) - 1e-6)
        self.scores_[listed] = fused
        self.panel_scores_ = self.scores_[panel]
        self.names_ = [name for name, _ in named]
        self.estimators_ = [own[0] for own in fits]

    def _deliberate(
        self,
        fits: list[list[Any]],
        X: np.ndarray,
        y: np.ndarray,
        hidden: list[np.ndarray],
        stands_for: np.ndarray,
    ) -> np.ndarray:
        """The fused scores of the panel's rows. Sets the weights and the left-out ranks.

        Trial 0 sees every example, and trial k all but `hidden[k - 1]`.
        """
        labels = [y, *(np.where(np.isin(np.arange(len(y)), rows), POOL, y) for rows in hidden)]
        tasks = [
            partial(_opinion, fit, X, trial) for own in fits for fit, trial in zip(own, labels, strict=True)
        ]
        merits = np.reshape(run_all(tasks), (len(fits), len(labels), len(X)))
        self.whitening_ = whitening(X, 0)
        self.points_ = self.whitening_(X)
        graph = neighbour_graph(self.points_, 10) if self.smoothing else None

        def fuse(trial: int, weights: np.ndarray) -> np.ndarray:
            scores = own = weights @ merits[:, trial]
            own[y == REJECTED] = np.median(own)
            for _ in range(5 if self.smoothing else 0):
                scores = own + self.smoothing * (neighbour_mean(graph, scores) - own)
            return scores

        count = sum(map(len, hidden))
        self.member_ranks_, self.left_out_ranks_ = np.zeros((len(fits), count)), np.zeros(count)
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
        return interpolate(self.points_, self.panel_scores_, self.whitening_(X))


def _seeded(member: Any, seed: int) -> Any:
    return clone(member).set_params(**{k: seed for k in member.get_params() if k.endswith("random_state")})


def _fit_blind(member: Any, X: np.ndarray, y: np.ndarray, hidden: list[np.ndarray]) -> list[Any]:
    """The member fitted for each trial. One that needs a graph waits, unfitted, for the panel."""
    if isinstance(member, GraphRanker):
        return [clone(member) for _ in range(1 + len(hidden))]
    labels = y if isinstance(member, Ranker) else (y == EXAMPLE).astype(int)
    seen = [np.delete(np.arange(len(y)), rows) for rows in [np.empty(0, int), *hidden]]
    return run_all([partial(fit_rows, clone(member), X, labels, rows) for rows in seen])


def _opinion(member: Any, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    return _merit(member.fit(X, y).scores_ if isinstance(member, GraphRanker) else _decide(member, X))


def _decide(member: Any, X: np.ndarray) -> np.ndarray:
    return (
        member.decision_function(X) if hasattr(member, "decision_function") else member.predict_proba(X)[:, 1]
    )


def _score_all(member: Any, X: np.ndarray) -> np.ndarray:
    return np.concatenate(
        run_all([partial(_decide, member, X[i : i + CHUNK]) for i in range(0, len(X), CHUNK)])
    )


def _merit(scores: np.ndarray) -> np.ndarray:
    """-log(rank + 3). Rows that tie share their mean rank."""
    _, level, count = np.unique(-scores, return_inverse=True, return_counts=True)
    return -np.log(np.cumsum(count) - (count - 1) / 2 + OFFSET)[level]


def _places(scores: np.ndarray, rows: np.ndarray, stands_for: np.ndarray) -> np.ndarray:
    """The rank that each of `rows` would have in the whole pool."""
    return 1 + (np.sign(scores - scores[rows, None]) + 1) / 2 @ stands_for
