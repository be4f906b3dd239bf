"""Folds that keep each object whole, and cross-fitting over them."""

from collections.abc import Sequence
from concurrent.futures import Executor
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from skyjury.learning.parallel import run_all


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


def take(values: np.ndarray | None, rows: Any) -> Any:
    """Some rows of an array that may be absent, as weights and groups may."""
    return None if values is None else values[rows]


def fit_rows(
    estimator: Any,
    X: np.ndarray,
    y: np.ndarray,
    rows: Any = slice(None),
    sample_weight: np.ndarray | None = None,
    groups: np.ndarray | None = None,
) -> Any:
    """Fit an estimator, in place, on some rows.

    Groups reach an estimator whose `fit` takes them. One that takes no weights gets a sample of the rows
    drawn in proportion to them.
    """
    X, y, sample_weight, groups = X[rows], y[rows], take(sample_weight, rows), take(groups, rows)
    name, last = estimator.steps[-1] if isinstance(estimator, Pipeline) else ("", estimator)
    options = {}
    if sample_weight is not None:
        if has_fit_parameter(last, "sample_weight"):
            options["sample_weight"] = sample_weight
        else:
            drawn = resample(sample_weight, np.count_nonzero(sample_weight), np.random.default_rng(0))
            X, y, groups = X[drawn], y[drawn], take(groups, drawn)
    if groups is not None and has_fit_parameter(last, "groups"):
        options["groups"] = groups
    return estimator.fit(X, y, **{f"{name}__{key}" if name else key: v for key, v in options.items()})


def resample(weight: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """Row numbers in random order, each as near to its weight's share of `size` times as can be."""
    total = np.cumsum(weight, dtype=np.float64)
    points = (np.arange(size) + rng.random()) * (total[-1] / size)
    return rng.permutation(np.searchsorted(total, points, side="right").clip(max=len(weight) - 1))


def cross_fit(
    estimators: Sequence[Any],
    X: np.ndarray,
    y: np.ndarray,
    fold: np.ndarray,
    *,
    sample_weight: np.ndarray | None = None,
    groups: np.ndarray | None = None,
    executor: Executor | None = None,
) -> list[list[Any]]:
    """Fit a clone of each estimator without each fold: `result[i][k]` is estimator i, blind to fold k.

    Rows whose fold is -1 are always trained on.
    """
    count = fold.max() + 1
    tasks = [
        partial(fit_rows, clone(estimator), X, y, fold != k, sample_weight, groups)
        for estimator in estimators
        for k in range(count)
    ]
    fitted = run_all(tasks, executor)
    return [fitted[start : start + count] for start in range(0, len(fitted), count)]


def out_of_fold(
    models: Sequence[Any], X: np.ndarray, fold: np.ndarray, method: str, **options: Any
) -> np.ndarray:
    """For each row with a fold, in order, the answer of the model that did not see it."""
    answers = np.concatenate(
        [getattr(model, method)(X[fold == k], **options) for k, model in enumerate(models)]
    )
    ordered = np.empty_like(answers)
    ordered[np.argsort(fold[fold >= 0], kind="stable")] = answers
    return ordered
