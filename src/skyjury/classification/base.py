"""The scikit-learn contract, written once for every classifier."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data


class ArrayClassifier(ClassifierMixin, BaseEstimator):
    """A classifier of `X` (rows, features), in which NaN is a gap, into any number of classes.

    A subclass writes `_fit` and `_probabilities`, which need not sum to one. They see at least two classes,
    numbered from 0, and positive weights, whose sum counts as the number of rows.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, **options: Any) -> Self:
        """Rows of one of `groups` stay together wherever rows are held out."""
        X, y = validate_data(self, X, y, dtype=np.float64, ensure_all_finite="allow-nan")
        check_classification_targets(y)
        weight = _check_sample_weight(sample_weight, X, dtype=np.float64, ensure_non_negative=True)
        used = slice(None) if weight.all() else weight > 0
        self.classes_, codes = np.unique(y[used], return_inverse=True)
        if len(self.classes_) > 1:
            groups = None if groups is None else np.asarray(groups)[used]
            self._fit(X[used], codes, weight[used], groups, **options)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Probabilities (rows, classes), in the order of `classes_`."""
        X = self._validate(X)
        if len(self.classes_) == 1:
            return np.ones((len(X), 1))
        probabilities = self._probabilities(X).astype(np.float64, order="F")  # quick to sum in this order
        return probabilities / probabilities.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def _validate(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return validate_data(self, X, reset=False, dtype=np.float64, ensure_all_finite="allow-nan")

    def _fit(self, X: np.ndarray, y: np.ndarray, weight: np.ndarray, groups: np.ndarray | None) -> None:
        raise NotImplementedError

    def _probabilities(self, X: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def aligned_probabilities(model: Any, X: np.ndarray, classes: int) -> np.ndarray:
    """(rows, classes) from a model fitted on class numbers, of which its rows may have lacked some."""
    probabilities = np.zeros((len(X), classes))
    probabilities[:, model.classes_] = model.predict_proba(X)
    return probabilities


def thin_classes(
    y: np.ndarray, weight: np.ndarray, most: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Which rows to keep, up to about `most`, and weights that make up for the rest. Rare classes stay."""
    counts = np.bincount(y)
    chance = 1 if len(y) <= most else np.minimum(1, most / len(counts) / counts.clip(1))[y]
    return rng.random(len(y)) < chance, weight / chance
