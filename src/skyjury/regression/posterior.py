"""Draws from a posterior of few parameters: Laplace's approximation, corrected by importance sampling.

A log density takes many points at once, as (points, parameters), so that every step here is one call of it.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import gammaincinv, ndtri, softmax

from skyjury.learning.averages import effective_rows

LogDensity = Callable[[np.ndarray], np.ndarray]

ROUNDS = 4
ENOUGH, FEWEST = 0.5, 0.1  # effective draws, as fractions of all


def laplace(log_density: LogDensity, start: np.ndarray, scale: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mode and the covariance about it, by finite differences. `scale` is a guess at the errors."""
    from scipy.optimize import minimize

    unit = np.eye(len(start))

    def descent(at: np.ndarray) -> tuple[float, np.ndarray]:
        values = log_density(start + scale * np.vstack([at, at + 1e-4 * unit]))
        return -values[0], (values[0] - values[1:]) / 1e-4

    found = minimize(descent, 0 * start, jac=True, method="BFGS", options={"gtol": 0.02, "maxiter": 200})
    mode, (i, j), step = start + scale * found.x, np.triu_indices(len(start)), 0.01
    values = log_density(mode + step * scale * np.vstack([0 * mode, unit, unit[i] + unit[j]]))
    centre, single, double = np.split(values, [1, 1 + len(mode)])
    curvature = np.empty_like(unit)
    curvature[i, j] = curvature[j, i] = (single[i] + single[j] - double - centre) / step**2
    sizes, axes = np.linalg.eigh(curvature)
    return mode, (axes / abs(sizes).clip(1e-4)) @ axes.T * scale * scale[:, None]


def importance_sample(
    log_density: LogDensity,
    centre: np.ndarray,
    covariance: np.ndarray,
    *,
    draws: int,
    freedom: float,
    seed: int | None,
) -> tuple[np.ndarray, np.ndarray]:
    """Draws (draws, parameters) and their weights, which sum to 1.

    The density is even in the first parameter, whose draws are positive. The proposal is Student's t, folded
    likewise, and is refitted to the weighted draws until half of them count.
    """
    from scipy.stats import qmc

    size = len(centre)
    uniform = qmc.Sobol(size + 1, seed=seed).random_base2(int(np.log2(draws))).clip(1e-9, 1 - 1e-9)
    radius = np.sqrt(freedom / 2 / gammaincinv(freedom / 2, uniform[:, -1:]))
    standard, mirror = ndtri(uniform[:, :-1]) * radius, np.append(-1, np.ones(size - 1))
    for _ in range(ROUNDS):
        root = np.linalg.cholesky(covariance)
        points = centre + standard @ root.T
        mirrored = (points * mirror - centre) @ np.linalg.inv(root).T
        own, other = (-(freedom + size) / 2 * np.log1p((z**2).sum(1) / freedom) for z in (standard, mirrored))
        weight = _tempered(log_density(points) - np.logaddexp(own, other))
        points[:, 0] = abs(points[:, 0])
        if (effective := effective_rows(weight)) > ENOUGH * len(weight):
            break
        trust, offset = effective / (effective + 3 * size), points - weight @ points
        centre = centre + trust * (weight @ points - centre)
        covariance = covariance + trust * (offset.T * weight @ offset - covariance)
    return points, weight


def _tempered(log_ratio: np.ndarray) -> np.ndarray:
    """Weights from density ratios, evened out towards the proposal if too few draws would count."""
    from scipy.optimize import brentq

    log_ratio = np.nan_to_num(log_ratio - np.nanmax(log_ratio), nan=-1e12).clip(-1e12)

    def surplus(log_power: float) -> float:
        return effective_rows(softmax(np.exp(log_power) * log_ratio)) - FEWEST * len(log_ratio)

    return softmax(log_ratio * (1 if surplus(0) >= 0 else np.exp(brentq(surplus, -40, 0, xtol=0.01))))
