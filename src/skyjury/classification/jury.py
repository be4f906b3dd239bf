"""Unlike members, combined on rows that they have not seen."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from copy import copy
from dataclasses import dataclass
from functools import partial
from itertools import compress
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone, is_classifier

from skyjury.classification.base import ArrayClassifier, Seed, aligned_probabilities, thin_classes
from skyjury.classification.combiners import CalibratedVote, Stack
from skyjury.classification.imputation import Imputer
from skyjury.classification.members import MEMBERS, default_members, new_member
from skyjury.classification.missingness import Hiding, plan_hiding
from skyjury.classification.rows import Rows
from skyjury.classification.settings import Choice, Ladder, choose_settings
from skyjury.learning.averages import effective_rows
from skyjury.learning.blocks import chunks
from skyjury.learning.folds import assign_folds, draw_seed, fit_rows, out_of_fold
from skyjury.learning.parallel import cores, run_all
from skyjury.learning.shift import Shift, estimate_shift
from skyjury.storage.schema import stored

MOST_REPEATS, REPEATED_ROWS, REPEATED_CELLS = 4, 12_000, 600_000  # of a table with hidden values
COMBINER_ROWS = 100_000
SLICE = 500, 4000  # rows: enough to be worth a thread, few enough for a core's cache


@dataclass(frozen=True)
class HeldOut:
    """The training rows, as judged by members and a combiner that did not see them."""

    X: np.ndarray  # as they were asked: with `reweight`, they lack values as the catalogue does
    fold: np.ndarray
    votes: np.ndarray  # (rows, members, classes), of every member that was tried
    opinions: np.ndarray  # as `JuryClassifier.opinions` gives them
    juries: list["JuryClassifier"]  # each is blind to its fold, and keeps every member
    learnt: np.ndarray  # the features with the values that training hid
    hiding: Hiding | None
    shift: Shift | None  # with `reweight`
    settings: dict[str, dict[str, object]]  # that the search chose, by member


@stored(
    "jury-classifier",
    2,
    "estimators final_estimator cv guard_gaps search search_rows random_state n_features_in_ classes_ "
    "imputer_ names_ final_estimator_ kept_ estimators_",
)
class JuryClassifier(ArrayClassifier):
    """Members are cross-fitted, a combiner learns from their out-of-fold answers, and they are refitted.

    Parameters
    ----------
    estimators
        Pairs of a name and a classifier. By default the table's size decides, as in the default preset.
    final_estimator
        `CalibratedVote()` by default, `SoftVote()`, or any classifier, for stacking.
    cv
        The number of folds.
    guard_gaps
        Whether to discount missing values as far as a `catalog` shows that they mean something else there,
        and to impute those that training hardly ever saw.
    search
        For a member's name, lists of settings that go ever further in one direction. Held-out folds choose
        among them, unless the member starts far behind an earlier one. By default only the default members
        have any.
    search_rows
        Two folds are held out for that search, and more until they have this many rows.
    random_state
        Fixes every random choice.
    """

    estimators_: list[BaseEstimator]

    def __init__(
        self,
        estimators: Sequence[tuple[str, BaseEstimator]] | None = None,
        *,
        final_estimator: BaseEstimator | None = None,
        cv: int = 5,
        guard_gaps: bool = True,
        search: Mapping[str, Sequence[Ladder]] | None = None,
        search_rows: int = 0,
        random_state: Seed = 0,
    ) -> None:
        self.estimators = estimators
        self.final_estimator = final_estimator
        self.cv = cv
        self.guard_gaps = guard_gaps
        self.search = search
        self.search_rows = search_rows
        self.random_state = random_state

    @property
    def held_out_(self) -> HeldOut:
        """The out-of-fold answers for the rows of positive weight. They are not saved with the model."""
        return self._held_out

    @property
    def kept_names_(self) -> list[str]:
        """The names of `estimators_`: the members that the combiner needs."""
        return list(compress(self.names_, self.kept_))

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        *,
        catalog: np.ndarray | None = None,
        reweight: bool = False,
        noisy: ArrayLike | None = None,
        executor: Executor | None = None,
    ) -> Self:
        """Learn from labelled rows.

        Parameters
        ----------
        X
            Shape (rows, features), with NaN for a missing value.
        y
            Shape (rows,): the classes.
        sample_weight
            Shape (rows,). Only the ratios of the weights matter.
        groups
            Shape (rows,). Rows of one group share a fold.
        catalog
            Shape (any, features): unlabelled rows of the kind that is to be classified.
        reweight
            Combine and calibrate the members on rows that are weighted to look like the `catalog`.
        noisy
            Shape (rows, copies, features): the rows as noisier measurements, for members that take them.
        executor
            Runs the members and folds. By default they share this machine's cores.

        Returns
        -------
        self
        """
        options = {"catalog": catalog, "reweight": reweight, "executor": executor}
        return self._fit_checked(X, y, sample_weight, {"groups": groups, "noisy": noisy}, **options)

    def opinions(self, X: ArrayLike) -> np.ndarray:
        """Each voter's probabilities.

        Parameters
        ----------
        X
            Shape (rows, features).

        Returns
        -------
        numpy.ndarray
            Shape (rows, voters, classes): of each member in `kept_names_`, and last of the combination.
        """
        return self._opinions(self._validate(X))

    def out_of_fold(self, X: np.ndarray) -> np.ndarray:
        """`opinions` on the training rows, each from the jury that did not see it.

        Parameters
        ----------
        X
            Shape (rows, features): the rows of positive weight, in their order.

        Returns
        -------
        numpy.ndarray
            Shape (rows, voters, classes).
        """
        opinions = out_of_fold(self.held_out_.juries, X, self.held_out_.fold, "opinions")
        return opinions[:, np.append(self.kept_, True)]

    def _fit(
        self,
        X: np.ndarray,
        y: np.ndarray,
        weight: np.ndarray,
        groups: np.ndarray | None,
        noisy: np.ndarray | None = None,
        catalog: np.ndarray | None = None,
        reweight: bool = False,
        executor: Executor | None = None,
    ) -> None:
        rows, seed = len(X), draw_seed(self.random_state)
        rng = np.random.default_rng(seed)
        fold = assign_folds(rows, self.cv, seed=seed, groups=groups, classes=y)
        if not fold.any():
            raise ValueError("A jury needs at least two folds, and two groups to fill them.")
        data = Rows(X, y, weight / weight.mean(), fold, groups, noisy)
        hiding = plan_hiding(X, y, catalog) if self.guard_gaps and catalog is not None else None
        learnt, shift = _hidden(data, hiding, rng) if hiding else data, None
        self.imputer_ = Imputer(learnt.X, rng) if self.guard_gaps else None

        members, search = self._members(rows, X.shape[1], seed)
        choices: dict[str, Choice] = {}
        for name, member in members:
            rival = min((choice.loss for choice in choices.values()), default=np.inf)
            choices[name] = choose_settings(
                member, search.get(name, ()), learnt, self.search_rows, executor, rival
            )
        self.names_, settings = tuple(choices), {name: choice.settings for name, choice in choices.items()}
        estimators = [clone(member).set_params(**settings[name]) for name, member in members]
        blind = _cross_fit([*choices.values()], learnt, executor)
        votes = np.empty((len(learnt.X), len(estimators), len(self.classes_)))
        for k, fitted in enumerate(blind):
            votes[learnt.fold == k] = _in_slices(partial(self._votes, fitted), learnt.X[learnt.fold == k])

        if reweight and catalog is not None:
            X = learnt.X[:rows]
            shift = estimate_shift(
                X, catalog, sample_weight=weight, groups=groups, seed=seed, executor=executor
            )
        self.final_estimator_, *combiners = self._fit_combiners(votes, learnt, shift, rng)
        self.kept_, juries = self.final_estimator_.needed_, [*map(self._blind_jury, blind, combiners)]
        every = self._held_out_opinions(juries, X, learnt.X[:rows], fold, votes[:rows])
        opinions = every[:, np.append(self.kept_, True)]
        self._held_out = HeldOut(
            X, fold, every[:, :-1], opinions, juries, learnt.X[:rows], hiding, shift, settings
        )
        self.estimators_ = run_all([*map(learnt.fitting, compress(estimators, self.kept_))], executor)

    def _members(
        self, rows: int, features: int, seed: int
    ) -> tuple[Sequence[tuple[str, BaseEstimator]], Mapping[str, Sequence[Ladder]]]:
        """The named members, and the settings to try for each."""
        if self.estimators:
            return self.estimators, self.search or {}
        names = default_members(rows, features, len(self.classes_))
        search = {name: MEMBERS[name].ladders for name in names} if self.search is None else self.search
        return [(name, new_member(name, seed)) for name in names], search

    def _fit_combiners(
        self, votes: np.ndarray, data: Rows, shift: Shift | None, rng: np.random.Generator
    ) -> list[BaseEstimator]:
        """One on all folds, then one without each."""
        combiner = CalibratedVote() if self.final_estimator is None else self.final_estimator
        combiner, weight = Stack(combiner) if is_classifier(combiner) else combiner, data.weight
        if shift:  # the weights' sum tells the combiner how far it can trust the rows
            weight = np.resize(shift.weight, len(weight))
            weight *= effective_rows(shift.weight) / weight.sum()
        drawn, weight = thin_classes(data.y, weight, COMBINER_ROWS, rng)
        subsets = [drawn, *(drawn & (data.fold != k) for k in range(data.folds))]
        return run_all([partial(fit_rows, clone(combiner), votes, data.y, rows, weight) for rows in subsets])

    def _blind_jury(self, members: Sequence[BaseEstimator], combiner: BaseEstimator) -> Self:
        jury = copy(self)
        jury.estimators_, jury.final_estimator_ = list(members), combiner
        jury.kept_ = np.ones(len(members), dtype=bool)
        return jury

    def _held_out_opinions(
        self, juries: Sequence[Self], X: np.ndarray, learnt: np.ndarray, fold: np.ndarray, votes: np.ndarray
    ) -> np.ndarray:
        """Exactly what each blind jury answers for its fold of X. The `votes` on the `learnt` features serve
        wherever those are the same and nothing is imputed.
        """
        again = ~_same(X, learnt).all(axis=1)
        again |= self.imputer_.changes(X) if self.imputer_ else False
        opinions = np.empty((len(X), votes.shape[1] + 1, votes.shape[2]))
        for k, jury in enumerate(juries):
            opinions[fold == k] = jury._with_combination(votes[fold == k])
            if (asked := again & (fold == k)).any():
                opinions[asked] = jury._opinions(X[asked])
        return opinions

    def _probabilities(self, X: np.ndarray) -> np.ndarray:
        return self._opinions(X)[:, -1]

    def _opinions(self, X: np.ndarray) -> np.ndarray:
        return _in_slices(partial(self.imputer_.ask, self._ask) if self.imputer_ else self._ask, X)

    def _ask(self, X: np.ndarray) -> np.ndarray:
        return self._with_combination(self._votes(self.estimators_, X))

    def _with_combination(self, votes: np.ndarray) -> np.ndarray:
        combined = self.final_estimator_.predict_proba(votes[:, self.final_estimator_.needed_[self.kept_]])
        return np.concatenate([votes, combined[:, None]], axis=1)

    def _votes(self, members: Sequence[BaseEstimator], X: np.ndarray) -> np.ndarray:
        return np.stack([aligned_probabilities(member, X, len(self.classes_)) for member in members], axis=1)

    def __getstate__(self) -> dict[str, object]:
        """The held-out rows stay behind when a jury is copied or sent to a worker."""
        return {name: value for name, value in super().__getstate__().items() if name != "_held_out"}


def _cross_fit(choices: Sequence[Choice], data: Rows, executor: Executor | None) -> list[list[BaseEstimator]]:
    """For each fold, the members that are blind to it. Those that the search has fitted are kept."""
    pairs = [(k, choice) for k in range(data.folds) for choice in choices if k >= len(choice.blind)]
    fitted = iter(run_all([data.fitting(choice.trial, k) for k, choice in pairs], executor))
    return [[c.blind[k] if k < len(c.blind) else next(fitted) for c in choices] for k in range(data.folds)]


def _hidden(data: Rows, hiding: Hiding, rng: np.random.Generator) -> Rows:
    """A small table is repeated with other values hidden each time, so that all of them still teach."""
    repeats = int(np.clip(min(REPEATED_ROWS // len(data.X), REPEATED_CELLS // data.X.size), 1, MOST_REPEATS))
    source = np.tile(np.arange(len(data.X)), repeats)
    X, groups = hiding.apply(data.X, rng, repeats), source if data.groups is None else data.groups[source]
    shown = _same(X, data.X[source])[:, None]
    noisy = None if data.noisy is None else np.where(shown, data.noisy[source], X[:, None])
    return Rows(X, data.y[source], data.weight[source] / repeats, data.fold[source], groups, noisy)


def _same(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return (one == other) | (np.isnan(one) & np.isnan(other))


def _in_slices(answer: Callable[[np.ndarray], np.ndarray], X: np.ndarray) -> np.ndarray:
    size = int(np.clip(-(-len(X) // cores()), *SLICE))
    return np.concatenate(run_all([partial(answer, X[rows]) for rows in chunks(len(X), size)]))
