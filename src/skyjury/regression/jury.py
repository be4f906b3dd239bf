"""Several regressors as one, and the cross-validation that scores it."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator, clone

from skyjury.errors import InputError
from skyjury.learning.folds import assign_folds, fit_rows, take
from skyjury.learning.parallel import blas_threads, cores, run_all
from skyjury.learning.simplex import quadratic_weights
from skyjury.regression.base import BayesianRegressor
from skyjury.regression.limits import expected_residuals, sides
from skyjury.regression.metrics import scores
from skyjury.regression.prediction import Prediction
from skyjury.storage.schema import stored

FEWEST_OBJECTS = 3
REPEATED_ROWS = 2000  # with more rows, one split in two is precise enough
BLIND_ROWS = 100_000  # for a fit that is only scored; beyond, its basis limits it and not its rows
WEIGHED_OBJECTS = 20  # with fewer, learnt weights are noise


@dataclass(frozen=True)
class Rows:
    """Labelled rows in the user's units, as `BayesianRegressor.fit` takes them."""

    X: np.ndarray
    y: np.ndarray
    errors: np.ndarray | None
    weight: np.ndarray
    groups: np.ndarray  # the object that each row belongs to
    feature_errors: np.ndarray | None = None
    limits: np.ndarray | None = None

    def __getitem__(self, rows: np.ndarray) -> "Rows":
        return Rows(*(take(values, rows) for values in vars(self).values()))

    @property
    def side(self) -> np.ndarray | None:
        return sides(self.limits, len(self.y))

    def objects(self) -> int:
        return len(np.unique(self.groups))

    def detections(self) -> "Rows":
        return self if self.limits is None else self[self.limits == ""]

    def first_features(self, count: int) -> "Rows":
        return replace(self, X=self.X[:, :count], feature_errors=take(self.feature_errors, np.s_[:, :count]))

    def fit(self, member: BaseEstimator) -> BaseEstimator:
        """A fitted clone. Only our own methods take error bars and limits."""
        if isinstance(member, BayesianRegressor):
            return clone(member).fit(
                self.X, self.y, self.weight, self.errors, self.feature_errors, self.limits
            )
        if self.side is not None:
            raise InputError(
                f"{member!r} would take limits for values. Use the built-in members with limits."
            )
        weight = self.weight if np.ptp(self.weight) else None
        return fit_rows(clone(member), self.X, self.y, sample_weight=weight, groups=self.groups)

    def score(self, answer: Prediction, relative: bool) -> dict[str, float | None]:
        return scores(self.y, answer, self.weight, groups=self.groups, side=self.side, relative=relative)

    def residuals(self, answer: Prediction) -> np.ndarray:
        """Truth less prediction, in standard deviations; for a limit, the mean of those that it allows."""
        return expected_residuals((self.y - answer.prediction) / answer.std, self.side)[0]


@stored("regression-jury", 1, "members weigh seed weights_")
class RegressionJury:
    """The weighted mean of members, each a regressor whose `predict` takes `return_std`.

    The weights are equal or, with `weigh`, those of least squared error in a 3-fold cross-validation.
    """

    weights_: np.ndarray

    def __init__(self, members: Sequence[BaseEstimator], *, weigh: bool, seed: int) -> None:
        self.members, self.weigh, self.seed = list(members), weigh, seed

    def fitted(self, rows: Rows) -> Self:
        """A fitted copy."""
        jury = type(self)([rows.fit(member) for member in self.members], weigh=self.weigh, seed=self.seed)
        jury.weights_ = np.full(len(self.members), 1 / len(self.members))
        if self.weigh and len(self.members) > 1 and rows.objects() >= WEIGHED_OBJECTS:
            fold = assign_folds(len(rows.y), 3, seed=self.seed, groups=rows.groups)
            residuals = np.empty((len(self.members), len(rows.y)))
            for k in range(3):
                held, rest = rows[fold == k], rows[fold != k]
                answers = (_answer(rest.fit(one), held.X, None, held.feature_errors) for one in self.members)
                residuals[:, fold == k] = [held.residuals(answer) * answer.std for answer in answers]
            regular = np.ones(len(rows.y))  # or the weights would be those that best fit the outliers
            for member in jury.members:
                regular[getattr(member, "outliers_", [])] = 0
            products = residuals * (rows.weight * regular) @ residuals.T
            jury.weights_ = quadratic_weights(products, np.zeros(len(residuals)))
        return jury

    def opinions(
        self, X: np.ndarray, errors: np.ndarray | None = None, feature_errors: np.ndarray | None = None
    ) -> list[Prediction]:
        """Each member's answer."""
        return [_answer(member, X, errors, feature_errors) for member in self.members]

    def predict(
        self, X: np.ndarray, errors: np.ndarray | None = None, feature_errors: np.ndarray | None = None
    ) -> Prediction:
        return Prediction.mixture(self.opinions(X, errors, feature_errors), self.weights_)


def _answer(
    member: BaseEstimator, X: np.ndarray, errors: np.ndarray | None, feature_errors: np.ndarray | None
) -> Prediction:
    if isinstance(member, BayesianRegressor):
        return member.predict_interval(X, errors, feature_errors)
    return Prediction.normal(*member.predict(X, return_std=True))


class HeldOut(NamedTuple):
    """Answers from juries that saw neither a row nor its object. Every array has shape (repeats, rows)."""

    members: list[Prediction]
    jury: Prediction
    fold: np.ndarray


def fit_and_validate(
    jury: RegressionJury, rows: Rows, executor: Executor | None, quicker: RegressionJury | None = None
) -> tuple[RegressionJury, HeldOut]:
    """The jury fitted on every row, and its held-out answers, or those of a `quicker` equivalent.

    The protocol is 5x2 cross-validation (Dietterich 1998): five times, each half predicts the other.
    """
    folds = 2 if rows.objects() > FEWEST_OBJECTS else FEWEST_OBJECTS  # a fit needs two rows
    seeds = range(5 * jury.seed, 5 * jury.seed + (5 if len(rows.y) <= REPEATED_ROWS else 1))
    fold = np.array([assign_folds(len(rows.y), folds, seed=seed, groups=rows.groups) for seed in seeds])
    splits = [(repeat, fold[repeat] == k) for repeat in range(len(fold)) for k in range(folds)]
    tasks: list[Callable] = [partial(jury.fitted, rows)]
    tasks += [partial(_held_out, quicker or jury, rows, held) for _, held in splits]
    # The limit is set once, since fits in several threads would undo each other's.
    with blas_threads(1), ThreadPoolExecutor(cores()) as pool:
        # Large fits are unequal, so each may use every core and not just its share.
        fitted, *parts = run_all(tasks, executor or (pool if len(rows.y) > BLIND_ROWS else None))
    answers = np.empty((len(jury.members) + 1, 4, *fold.shape))
    for (repeat, held), part in zip(splits, parts, strict=True):
        answers[:, :, repeat, held] = part
    *members, combined = (Prediction(*answer) for answer in answers)
    return fitted, HeldOut(members, combined, fold)


def _held_out(jury: RegressionJury, rows: Rows, held: np.ndarray) -> np.ndarray:
    known = np.flatnonzero(~held)
    if len(known) > BLIND_ROWS:
        known = np.sort(np.random.default_rng(jury.seed).choice(known, BLIND_ROWS, replace=False))
    blind, tested = jury.fitted(rows[known]), rows[held]
    opinions = blind.opinions(tested.X, tested.errors, tested.feature_errors)
    return np.array([*opinions, Prediction.mixture(opinions, blind.weights_)])
