"""Weights that are non-negative and sum to one."""

from collections.abc import Callable

import numpy as np

NEGLIGIBLE = 0.005  # a smaller weight is not worth its member's time at prediction


def simplex_weights(objective: Callable[[np.ndarray], tuple[float, np.ndarray]], members: int) -> np.ndarray:
    """The weights that minimise a convex `objective`, which returns its value and its gradient."""
    from scipy.optimize import minimize

    start = np.full(members, 1 / members)
    scale = 1 / max(abs(objective(start)[0]), 1e-12)
    weights = minimize(
        lambda a: tuple(scale * part for part in objective(a)),
        start,
        jac=True,
        method="SLSQP",
        bounds=[(0, 1)] * members,
        constraints={"type": "eq", "fun": lambda a: a.sum() - 1, "jac": np.ones_like},
        options={"ftol": 1e-12, "maxiter": 200},
    ).x
    weights[weights < min(NEGLIGIBLE, weights.max())] = 0
    return weights / weights.sum()


def quadratic_weights(B: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The weights a that minimise a'Ba - 2a'b."""
    return simplex_weights(lambda a: (a @ B @ a - 2 * a @ b, 2 * (B @ a - b)), len(b))
