"""Unlike members, combined on rows that they have not seen."""

from collections.abc import Sequence
from concurrent.futures import Executor
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier

from skyjury.classification.base import ArrayClassifier, aligned_probabilities, draw_seed
from skyjury.classification.combiners import CalibratedVote, Stack
from skyjury.classification.gaps import GapRates, StandIns, gap_rates, hide_values, pattern_weights
from skyjury.classification.members import default_members
from skyjury.learning.folds import assign_folds, cross_fit, fit_rows
from skyjury.learning.parallel import run_all
from skyjury.storable import storable

MOST_COPIES, COPIED_ROWS = 4, 12_000


@dataclass(frozen=True)
class HeldOut:
    """The training rows, as judged by members and a combiner that did not see them."""

    X: np.ndarray  # with the values that the guard hid
    fold: np.ndarray
    votes: np.ndarray  # (rows, members, classes), of every member that was tried
    opinions: np.ndarray  # see `JuryClassifier.opinions`; a member that is not needed echoes the combiner
    juries: list["JuryClassifier"]  # each is blind to its fold
    gaps: GapRates


@storable
class JuryClassifier(ArrayClassifier):
    """Members are cross-fitted, a combiner learns from their out-of-fold probabilities, and they are refitted.

    estimators: (name, classifier) pairs; by default those of `default_members`.
    final_estimator: `CalibratedVote()` by default, `SoftVote()`, or any classifier, for stacking.
    cv: the number of folds.
    guard_gaps: whether to hide values until a gap says nothing about the class.

    `fit` also takes `catalog`, the features of unlabelled rows whose gap rates training should have, and an
    `executor` for the members and folds. Only the ratios of the weights matter.
    """

    def __init__(
        self,
        estimators: Sequence[tuple[str, Any]] | None = None,
        *,
        final_estimator: Any = None,
        cv: int = 5,
        guard_gaps: bool = True,
        random_state: Any = 0,
    ) -> None:
        self.estimators = estimators
        self.final_estimator = final_estimator
        self.cv = cv
        self.guard_gaps = guard_gaps
        self.random_state = random_state

    @property
    def held_out_(self) -> HeldOut:
        """For the rows of positive weight. It is not saved with the model."""
        return self._held_out

    def _fit(
        self,
        X: np.ndarray,
        y: np.ndarray,
        weight: np.ndarray,
        groups: np.ndarray | None,
        catalog: np.ndarray | None = None,
        executor: Executor | None = None,
    ) -> None:
        rows, seed = len(X), draw_seed(self.random_state)
        rng, weight, gaps = np.random.default_rng(seed), weight / weight.mean(), gap_rates(X, y, catalog)
        fold = assign_folds(rows, self.cv, seed=seed, groups=groups, classes=y)
        if not fold.any():
            raise ValueError("A jury needs at least two folds, and two groups to fill them.")
        if self.guard_gaps and gaps.guarded.any():
            copies = int(np.clip(COPIED_ROWS // rows, 1, MOST_COPIES))
            X = hide_values(X, y, gaps, copies=copies, rng=rng)
            groups = np.arange(rows) if groups is None else groups
            y, weight, groups, fold = (np.tile(a, copies) for a in (y, weight / copies, groups, fold))
            weight = pattern_weights(np.isnan(X[:, gaps.guarded]), y, weight)
        self.stand_ins_ = StandIns().fit(X, rng) if self.guard_gaps else None

        self.names_, estimators = zip(*(self.estimators or default_members(rows, seed)), strict=True)
        blind = cross_fit(estimators, X, y, fold, sample_weight=weight, groups=groups, executor=executor)
        folds = [fold == k for k in range(fold.max() + 1)]
        votes = np.empty((len(X), len(estimators), len(self.classes_)))
        tasks = [partial(self._votes, [[m[k]] for m in blind], X[held]) for k, held in enumerate(folds)]
        for held, part in zip(folds, run_all(tasks), strict=True):
            votes[held] = part

        combiner = CalibratedVote() if self.final_estimator is None else self.final_estimator
        combiner = Stack(combiner) if is_classifier(combiner) else combiner
        subsets: list[Any] = [slice(None), *(~held for held in folds)]
        self.final_estimator_, *combiners = run_all(
            [partial(fit_rows, clone(combiner), votes, y, subset, weight) for subset in subsets]
        )
        opinions, juries = np.concatenate([votes, votes[:, :1]], axis=1), []
        for k, (held, fitted) in enumerate(zip(folds, combiners, strict=True)):
            combined = fitted.predict_proba(votes[held][:, fitted.needed_])
            opinions[np.ix_(held, np.append(~fitted.needed_, True))] = combined[:, None]
            juries.append(self._with([[blind[m][k]] for m in np.flatnonzero(fitted.needed_)], fitted))

        needed = np.flatnonzero(self.final_estimator_.needed_)
        again = [m for m in needed if not getattr(estimators[m], "average_folds", False)]
        refits = [partial(fit_rows, clone(estimators[m]), X, y, slice(None), weight, groups) for m in again]
        refitted = dict(zip(again, run_all(refits, executor), strict=True))
        self.estimators_ = [[refitted[m]] if m in refitted else blind[m] for m in needed]
        self._held_out = HeldOut(X[:rows], fold[:rows], votes[:rows], opinions[:rows], juries, gaps)

    def opinions(self, X: Any) -> np.ndarray:
        """Probabilities (rows, voters, classes): each member that the combiner needs, and last the combiner."""
        return self._opinions(self._validate(X))

    def _probabilities(self, X: np.ndarray) -> np.ndarray:
        return self._opinions(X)[:, -1]

    def _opinions(self, X: np.ndarray) -> np.ndarray:
        if self.stand_ins_ is None:
            return self._ask(X)
        X = self.stand_ins_.blank(X)
        opinions, wanted = self._ask(X), self.stand_ins_.wanted(X)
        for start in range(0, len(wanted), 4096):
            filled = self.stand_ins_.fill(X[rows := wanted[start : start + 4096]])
            asked = self._ask(filled.reshape(-1, X.shape[1]))
            opinions[rows] = asked.reshape(*filled.shape[:2], *asked.shape[1:]).mean(axis=1)
        return opinions

    def _ask(self, X: np.ndarray) -> np.ndarray:
        votes = self._votes(self.estimators_, X)
        return np.concatenate([votes, self.final_estimator_.predict_proba(votes)[:, None]], axis=1)

    def _votes(self, members: list[list[Any]], X: np.ndarray) -> np.ndarray:
        classes = len(self.classes_)
        means = [sum(aligned_probabilities(one, X, classes) for one in m) / len(m) for m in members]
        return np.stack(means, axis=1)

    def _with(self, estimators: list[list[Any]], final_estimator: Any) -> "JuryClassifier":
        jury = copy(self)
        jury.estimators_, jury.final_estimator_ = estimators, final_estimator
        return jury

    def __getstate__(self) -> dict[str, Any]:
        """The held-out rows stay behind when a jury is copied or sent to a worker."""
        return {name: value for name, value in super().__getstate__().items() if name != "_held_out"}
