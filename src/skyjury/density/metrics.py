"""Scores of redshift estimates and densities. docs/definitions.md has the formulas."""

from typing import Any, NamedTuple

import numpy as np

from skyjury.density.grid import cdf_at, cumulate, density_at, integrate, squared_distance_of_cdf
from skyjury.learning.arrays import Array
from skyjury.learning.averages import mean_and_error, quantile

OUTLIER = 0.15
PIT_OUTLIER = 1e-4
LEAST_DENSITY = 1e-8  # keeps the log score finite for a truth beyond the grid


def scaled_error(z_phot: np.ndarray, z: np.ndarray) -> np.ndarray:
    return (z_phot - z) / (1 + z)


def point_scores(
    z_phot: np.ndarray, z: np.ndarray, weight: np.ndarray | None = None, groups: np.ndarray | None = None
) -> dict[str, float]:
    """Bias, NMAD, outlier rates and squared risk, most with a standard error under `<name>_error`."""
    error = scaled_error(z_phot, z)
    low, bias, high = quantile(error, [0.25, 0.5, 0.75], weight)
    deviation = np.abs(error - bias)
    scores = _means({"outliers": np.abs(error) > OUTLIER, "squared_risk": (z_phot - z) ** 2}, weight, groups)
    for name, values, scale in (("bias", error, 1), ("nmad", deviation, 1.4826)):
        median = quantile(values, 0.5, weight)
        # Woodruff's method: the error of the fraction below the median, carried through the quantile
        # function.
        spread = min(2 * mean_and_error(values <= median, weight, groups)[1], 0.5)
        below, above = quantile(values, [0.5 - spread, 0.5 + spread], weight)
        scores |= {name: float(scale * median), f"{name}_error": float(scale * (above - below) / 4)}
    rail_rule = np.abs(error) > max(0.06, 3 * (high - low) / 1.349)
    return scores | {"outliers_rail": mean_and_error(rail_rule, weight)[0]}


class RowScores(NamedTuple):
    """Each row's part in the scores of the densities."""

    cde_loss: np.ndarray
    log_score: np.ndarray
    crps: np.ndarray
    pit: np.ndarray

    @classmethod
    def of(cls, density: Array, grid: Array, z: Array, xp: Any = np) -> "RowScores":
        cdf = cumulate(xp, density, grid)
        beyond = xp.abs(z - xp.clip(z, grid[0], grid[-1]))
        return cls(
            cde_loss=cde_losses(xp, density, grid, z),
            log_score=-xp.log(density_at(xp, density, grid, z) + LEAST_DENSITY),
            crps=squared_distance_of_cdf(xp, density, cdf, grid, z) + beyond,
            pit=cdf_at(xp, density, cdf, grid, z[:, None])[:, 0],
        )

    def means(self, weight: np.ndarray | None = None, groups: np.ndarray | None = None) -> dict[str, float]:
        """CDE loss, log score, CRPS, coverage and PIT outliers with their errors, and the KS distance."""
        off_centre = np.abs(self.pit - 0.5)
        rows = {"cde_loss": self.cde_loss, "log_score": self.log_score, "crps": self.crps}
        rows |= {"coverage_68": off_centre <= 0.34, "coverage_95": off_centre <= 0.475}
        rows |= {"pit_outliers": off_centre > 0.5 - PIT_OUTLIER}
        return _means(rows, weight, groups) | {"pit_ks": pit_ks(self.pit, weight)}


def cde_loss(density: np.ndarray, grid: np.ndarray, z: np.ndarray, weight: np.ndarray | None = None) -> float:
    """mean(integral of f^2) - 2 mean f(z): the integrated squared error less a constant. Lower is better."""
    return float(np.average(cde_losses(np, density, grid, z), weights=weight))


def cde_losses(xp: Any, density: Array, grid: Array, z: Array) -> Array:
    """By the trapezoid rule on an even grid. A thinned one gives the same as the even one that it is from."""
    steps, rises = xp.diff(grid), xp.diff(density, axis=1)
    excess = (rises * rises) @ ((steps - xp.min(steps) ** 2 / steps) / 6)
    return integrate(density * density, grid) - excess - 2 * density_at(xp, density, grid, z)


def pit_ks(pit: np.ndarray, weight: np.ndarray | None = None) -> float:
    """The Kolmogorov-Smirnov distance between the PIT values and the uniform distribution."""
    order = np.argsort(pit)
    fraction = np.full(len(pit), 1 / len(pit)) if weight is None else weight[order] / weight.sum()
    excess = np.cumsum(fraction) - pit[order]
    return float(max(excess.max(), (fraction - excess).max()))


def _means(
    rows: dict[str, np.ndarray], weight: np.ndarray | None, groups: np.ndarray | None
) -> dict[str, float]:
    scores: dict[str, float] = {}
    for name, values in rows.items():
        scores[name], scores[f"{name}_error"] = mean_and_error(values, weight, groups)
    return scores
