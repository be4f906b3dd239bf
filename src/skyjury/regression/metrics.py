"""Scores of predictions with error bars."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from skyjury.learning.importance import importances
from skyjury.regression.prediction import Prediction


def scores(truth: np.ndarray, answer: Prediction, weight: np.ndarray | None = None) -> dict[str, Any]:
    """Weighted means over the rows, and over the repeats if `answer` holds arrays of shape (repeats, rows).

    rmse
        In the target's units.
    relative_error_percent
        100 |truth - prediction| / |truth|. None unless every truth has the same sign, without which it says
        only how near to zero one of them happens to lie.
    log_predictive_density
        ln N(truth | prediction, std^2); higher is better.
    coverage
        The share of truths between `lower` and `upper`, which should be 0.9.
    """
    residual = truth - answer.prediction
    density = -((residual / answer.std) ** 2 + np.log(2 * np.pi)) / 2 - np.log(answer.std)
    one_sign = (truth > 0).all() or (truth < 0).all()

    def mean(values: np.ndarray) -> float:
        return float(np.average(values, axis=-1, weights=weight).mean())

    return {
        "rmse": mean(residual**2) ** 0.5,
        "relative_error_percent": 100 * mean(abs(residual / truth)) if one_sign else None,
        "log_predictive_density": mean(density),
        "coverage": mean((answer.lower <= truth) & (truth <= answer.upper)),
    }


def relevance(
    predict: Callable[[np.ndarray], np.ndarray], X: np.ndarray, names: Sequence[str]
) -> dict[str, float]:
    """The standard deviation of the prediction that each feature is responsible for, in the target's units.

    Its square is half the mean square change when the feature is shuffled (Jansen's total effect). Columns of
    X that share a name are shuffled together.
    """
    before = predict(X)
    changes = importances(lambda shuffled: float(np.mean((predict(shuffled) - before) ** 2)), X, names)
    return {name: (max(change, 0) / 2) ** 0.5 for name, change in changes.items()}
