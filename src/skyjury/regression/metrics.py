"""Scores of predictions with error bars."""

import numpy as np

from skyjury.regression.prediction import Prediction


def scores(
    truth: np.ndarray, answer: Prediction, weight: np.ndarray | None = None
) -> dict[str, float | None]:
    """Weighted means over the rows.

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
    return {
        "rmse": float(np.sqrt(np.average(residual**2, weights=weight))),
        "relative_error_percent": float(100 * np.average(abs(residual / truth), weights=weight))
        if one_sign
        else None,
        "log_predictive_density": float(np.average(density, weights=weight)),
        "coverage": float(np.average((answer.lower <= truth) & (truth <= answer.upper), weights=weight)),
    }
