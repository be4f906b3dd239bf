"""Folds that keep each object whole, and cross-fitting over them."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils import check_random_state
from sklearn.utils.validation import has_fit_parameter

from skyjury.learning.parallel import run_all


def draw_seed(random_state: int | np.random.RandomState | None) -> int:
    """An integer seed from anything that scikit-learn takes as a `random_state`."""
    return int(check_random_state(random_state).randint(2**31 - 1))


def assign_folds(
    rows: int,
    folds: int,
    *,
    seed: int | None,
    groups: np.ndarray | None = None,
    classes: np.ndarray | None = None,
) -> np.ndarray:
    """A fold number, 0 to `folds` - 1, for each row.

    Rows of one group share a fold, and each of `classes` is spread evenly over the folds. With fewer groups
    than folds, the last folds are empty.
    """
    first = member = np.arange(rows)
    if groups is not None:
        _, first, member = np.unique(groups, return_index=True, return_inverse=True)
    order = np.random.default_rng(seed).permutation(len(first))
    if classes is not None:
        order = order[np.argsort(classes[first][order], kind="stable")]
    fold = np.empty(len(first), dtype=np.intp)
    fold[order] = np.arange(len(first)) % folds
    return fold[member]


def take(values: np.ndarray | None, rows: np.ndarray | slice | tuple[slice, ...]) -> Any:
    """Some rows of an array that may be absent, as weights and groups may."""
    return None if values is None else values[rows]


def fit_rows(
    estimator: BaseEstimator,
    X: np.ndarray,
    y: np.ndarray,
    rows: np.ndarray | slice = slice(None),
    sample_weight: np.ndarray | None = None,
    groups: np.ndarray | None = None,
    whole: Mapping[str, object] | None = None,
    **per_row: np.ndarray | None,
) -> BaseEstimator:
    """Fit an estimator, in place, on some rows.

    Groups and other `per_row` arrays reach an estimator whose `fit` takes them, and so, undivided, do the
    `whole` ones. One that takes no weights gets a sample of the rows drawn in proportion to them.
    """
    from sklearn.pipeline import Pipeline

    name, last = estimator.steps[-1] if isinstance(estimator, Pipeline) else ("", estimator)
    options = accepted(last, per_row | {"sample_weight": sample_weight, "groups": groups})
    if sample_weight is not None and "sample_weight" not in options:
        weight = sample_weight[rows]
        rows = np.arange(len(X))[rows][
            resample(weight, int(np.count_nonzero(weight)), np.random.default_rng(0))
        ]
    options = {key: values[rows] for key, values in options.items()} | accepted(last, whole or {})
    options = {f"{name}__{key}" if name else key: values for key, values in options.items()}
    return estimator.fit(X[rows], y[rows], **options)


def accepted(estimator: BaseEstimator, options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that are given and that the estimator's `fit` takes."""
    return {
        key: value
        for key, value in options.items()
        if value is not None and has_fit_parameter(estimator, key)
    }


def resample(weight: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """Row numbers in random order, each as near to its weight's part of `size` times as can be."""
    total = np.cumsum(weight, dtype=np.float64)
    points = (np.arange(size) + rng.random()) * (total[-1] / size)
    return rng.permutation(np.searchsorted(total, points, side="right").clip(max=len(weight) - 1))


def cross_fit(
    estimators: Sequence[BaseEstimator],
    X: np.ndarray,
    y: np.ndarray,
    fold: np.ndarray,
    *,
    sample_weight: np.ndarray | None = None,
    groups: np.ndarray | None = None,
    executor: Executor | None = None,
    whole: Mapping[str, object] | None = None,
    **per_row: np.ndarray | None,
) -> list[list[BaseEstimator]]:
    """Fit a clone of each estimator without each fold: `result[i][k]` is estimator i, blind to fold k.

    Rows whose fold is -1 are always trained on.
    """
    count = fold.max() + 1
    tasks = [
        partial(fit_rows, clone(estimator), X, y, fold != k, sample_weight, groups, whole, **per_row)
        for estimator in estimators
        for k in range(count)
    ]
    fitted = run_all(tasks, executor)
    return [fitted[start : start + count] for start in range(0, len(fitted), count)]


def out_of_fold(
    models: Sequence[BaseEstimator], X: np.ndarray, fold: np.ndarray, method: str, **options: Any
) -> np.ndarray:
    """For each row with a fold, in order, the answer of the model that did not see it."""
    answers = np.concatenate(
        [getattr(model, method)(X[fold == k], **options) for k, model in enumerate(models)]
    )
    ordered = np.empty_like(answers)
    ordered[np.argsort(fold[fold >= 0], kind="stable")] = answers
    return ordered
