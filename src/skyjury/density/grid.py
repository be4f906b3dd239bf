"""Densities on a rising grid of redshifts, linear between its points, as qp's `interp` reads them.

A batch of densities has shape (rows, points). Functions that take `xp` run on NumPy or `jax.numpy`.
"""

from bisect import bisect_left
from typing import Any

import numpy as np

from skyjury.learning.arrays import Array
from skyjury.learning.blocks import argmax

QUANTILES = {"z_q025": 0.025, "z_q16": 0.16, "z_median": 0.5, "z_q84": 0.84, "z_q975": 0.975}
ODDS_WIDTH = 0.06  # times 1 + z
PEAK_WINDOWS = (0.1, 0.05, 0.03)  # times 1 + z
WIDEST_STEP = 0.015  # times 1 + z
THINNING_ERROR = 0.003  # the integrated squared error of a thinned density, over its integrated square
TINY = 1e-15


def make_grid(z_max: float, points: int, z_min: float = 0.0) -> np.ndarray:
    return np.linspace(z_min, z_max, points, dtype=np.float32)


def spacing(grid: Array) -> float:
    """The step of an even grid, or of the one that `thinned` took its points from."""
    return grid[1] - grid[0]


def thinned(grid: np.ndarray, densities: np.ndarray, z_max: float) -> np.ndarray:
    """As few points of an even grid, continued to `z_max`, as densities like these need.

    Linear interpolation over steps h has the squared error h^4 f''^2 / 120. For a given number of points its
    integral is least if h goes as the mean of f''^2 to the power -1/5.
    """
    from scipy.ndimage import maximum_filter1d

    step = float(grid[-1] - grid[0]) / (len(grid) - 1)
    z = grid[0] + step * np.arange(max(len(grid), int(np.ceil((z_max - grid[0]) / step)) + 1))
    bending = np.zeros(len(z))  # each point's part of the relative error, for an h of one step
    bending[1 : len(grid) - 1] = np.sum(np.diff(densities, 2) ** 2, axis=0) / (120 * np.sum(densities**2))
    closeness = maximum_filter1d(bending, 9) ** 0.2
    closeness *= (np.sum(closeness) / THINNING_ERROR) ** 0.25
    closeness = np.maximum(closeness, step / (WIDEST_STEP * (1 + z.clip(0))))

    def places(factor: float) -> np.ndarray:
        count = np.append(0, np.cumsum(np.minimum(factor * closeness[1:], 1)))
        return np.union1d(np.unique(np.floor(count + 1e-9), return_index=True)[1], [1, len(z) - 1])

    # Vector instructions and `_running_sum` are fastest on a multiple of 16.
    kept = places(1)
    wanted = min(len(kept) + -len(kept) % 16, len(z))
    kept = places(bisect_left(range(4000), wanted, key=lambda k: len(places(1 + k / 2000))) / 2000 + 1)
    return z[kept].astype(np.float32)


def evenly(grid: np.ndarray) -> np.ndarray:
    """The even grid, in float64, from which `thinned` took its points."""
    points = round(float((grid[-1] - grid[0]) / spacing(grid))) + 1
    return np.linspace(float(grid[0]), float(f"{grid[-1]:.6g}"), points)


def steps_along(grid: np.ndarray, places: int = 256) -> np.ndarray:
    """The step of the grid in each of so many equal parts of its range."""
    middles = grid[0] + (np.arange(places) + 0.5) / places * (grid[-1] - grid[0])
    return _step_after(grid)[_locate(np, grid, middles)[0]]


def regrid(density: np.ndarray, grid: np.ndarray, new: np.ndarray) -> np.ndarray:
    """The same densities at the points `new`."""
    index, part = _locate(np, grid, new.astype(grid.dtype))
    inside = (new >= grid[0] - 1e-6) & (new <= grid[-1] * (1 + 1e-6))
    left, right = (inside * (1 - part)).astype(density.dtype), (inside * part).astype(density.dtype)
    return density[:, index] * left + density[:, index + 1] * right


def integrate(values: Array, grid: Array) -> Array:
    """The trapezoid rule along the last axis. As a sum, XLA would work `values` out once more for it."""
    return values @ trapezoid(grid)


def trapezoid(grid: Array) -> Array:
    """The weights of the trapezoid rule."""
    points = np.arange(len(grid))
    return (grid[np.minimum(points + 1, len(grid) - 1)] - grid[np.maximum(points - 1, 0)]) / 2


def _step_after(grid: Array) -> Array:
    """For each point, the distance to the next; zero for the last."""
    return grid[np.minimum(np.arange(len(grid)) + 1, len(grid) - 1)] - grid


def local_step(grid: Array) -> Array:
    """For each point, the mean of the steps beside it."""
    return trapezoid(grid) * np.pad(np.ones(len(grid) - 2, np.float32), 1, constant_values=2)


def normalise(density: Array, grid: Array) -> Array:
    """With unit integral. A row of zeros becomes flat."""
    density = density + TINY
    return density * (1 / integrate(density, grid))[:, None]


def cumulate(xp: Any, density: Array, grid: Array) -> Array:
    """The distribution function at the grid's points."""
    return _running_sum(xp, density * trapezoid(grid)) - density * (_step_after(grid) / 2)


def _running_sum(xp: Any, values: Array) -> Array:
    if xp is np:
        return np.cumsum(values, axis=1)
    # XLA's cumsum does not use vector instructions. Two products with triangles are three times faster.
    rows, points = values.shape
    # Padding is slow too, so the runs divide the points if they can.
    run = next((length for length in (32, 16, *range(20, 48)) if points % length == 0), 32)
    runs, triangle = -(-points // run), np.triu(np.ones((run, run), np.float32))
    within = (xp.pad(values, ((0, 0), (0, run * runs - points))).reshape(-1, run) @ triangle).reshape(
        rows, runs, run
    )
    before = within[:, :, -1] @ np.triu(np.ones((runs, runs), np.float32), 1)
    return (within + before[:, :, None]).reshape(rows, -1)[:, :points]


def _cell(xp: Any, density: Array, index: Array) -> tuple[Array, Array]:
    """The density at both ends of the cells that start at `index`, which is (rows, any)."""
    return xp.take_along_axis(density, index, axis=1), xp.take_along_axis(density, index + 1, axis=1)


def _locate(xp: Any, grid: Array, z: Array) -> tuple[Array, Array]:
    """The cell that holds each z, and how far into it that lies, from 0 to 1."""
    options = {} if xp is np else {"method": "compare_all"}  # XLA's bisection is slower
    index = xp.clip(xp.searchsorted(grid, z, side="right", **options) - 1, 0, len(grid) - 2)
    return index, xp.clip((z - grid[index]) / _step_after(grid)[index], 0, 1)


def density_at(xp: Any, density: Array, grid: Array, z: Array) -> Array:
    """Each row's density at its own z: zero beyond the grid."""
    index, part = _locate(xp, grid, z[:, None])
    left, right = _cell(xp, density, index)
    return xp.where((z < grid[0]) | (z > grid[-1]), 0, (left + part * (right - left))[:, 0])


def cdf_at(xp: Any, density: Array, cdf: Array, grid: Array, z: Array) -> Array:
    """Each row's probability below its own redshifts `z`, which are (rows, any)."""
    index, part = _locate(xp, grid, z)
    left, right = _cell(xp, density, index)
    within = part * (left + part * (right - left) / 2) * _step_after(grid)[index]
    return xp.clip(xp.take_along_axis(cdf, index, axis=1) + within, 0, 1)


def squared_distance_of_cdf(xp: Any, density: Array, cdf: Array, grid: Array, z: Array) -> Array:
    """The integral over the grid of (F - H)^2, where H steps from 0 to 1 at each row's own z."""
    steps, (index, part) = xp.diff(grid), _locate(xp, grid, z[:, None].astype(np.float32))
    above = (np.arange(len(steps)) >= index).astype(np.float32)  # the cells from the one that holds z
    left, right = cdf[:, :-1] - above, cdf[:, 1:] - above
    # The trapezoid rule with Euler and Maclaurin's correction, which the known slopes allow.
    cells = (left * left + right * right) @ (steps / 2)
    cells -= (right * density[:, 1:] - left * density[:, :-1]) @ (steps * steps / 6)
    # In the cell that holds z, H is still 0 below z.
    first, last = _cell(xp, density, index)
    length = part * steps[index]
    mean = xp.take_along_axis(cdf, index, axis=1) + length * (first / 2 + part * (last - first) / 6)
    return cells + (length * (2 * mean - 1))[:, 0]


def quantiles(xp: Any, density: Array, cdf: Array, grid: Array, levels: Array) -> Array:
    """The inverse of `cdf_at`, (rows, levels), for levels strictly between 0 and 1, shared or row by row."""
    index = xp.zeros((len(density), levels.shape[-1]), np.int32)
    for bit in reversed(range((len(grid) - 2).bit_length())):  # bisection, on all rows at once
        probe = xp.minimum(index + (1 << bit), len(grid) - 2)
        index = xp.where(xp.take_along_axis(cdf, probe, axis=1) < levels, probe, index)
    left, right = _cell(xp, density, index)
    step = _step_after(grid)[index]
    rest = (levels - xp.take_along_axis(cdf, index, axis=1)) / step
    root = xp.sqrt(xp.maximum(left * left + 2 * (right - left) * rest, 0))
    return grid[index] + xp.clip(2 * rest / (left + root + TINY), 0, 1) * step


def mode(xp: Any, density: Array, grid: Array) -> Array:
    """The top of the parabola through the highest point and its neighbours."""
    middle = xp.clip(argmax(xp, density), 1, len(grid) - 2)
    left, top, right = xp.take_along_axis(density, middle[:, None] + np.array([-1, 0, 1]), axis=1).T
    before, after = _step_after(grid)[middle - 1], _step_after(grid)[middle]
    rise, fall = (top - left) * after, (top - right) * before
    shift = (rise * after - fall * before) / xp.maximum(2 * (rise + fall), TINY * after)
    return grid[middle] + xp.clip(shift, -before, after)


def main_peak(xp: Any, density: Array, grid: Array) -> Array:
    """The mean of the peak that holds the most probability.

    The mode may sit on a thin spike, and the mean and median between two peaks. This starts where the chance
    of being an outlier is least, and climbs to the middle of that peak in narrower and narrower windows.
    """

    def window(centre: Array, width: float) -> Array:
        offset = (grid - centre[:, None]) * (1 / (width * (1 + xp.abs(centre)) + spacing(grid)))[:, None]
        return xp.maximum(1 - offset * offset, 0)

    anchors = grid[:: max(1, len(grid) // 60)]
    centre = anchors[argmax(xp, density @ (window(anchors, 0.2) * local_step(grid)).T)]
    for width in PEAK_WINDOWS:
        near = density * window(centre, width)
        centre = near @ (grid * trapezoid(grid)) / integrate(near, grid)
    return centre


def odds(xp: Any, density: Array, cdf: Array, grid: Array, z_phot: Array) -> Array:
    """The probability within 0.06 (1 + z_phot) of z_phot."""
    reach = ODDS_WIDTH * (1 + z_phot)
    below, above = cdf_at(xp, density, cdf, grid, xp.stack([z_phot - reach, z_phot + reach], axis=1)).T
    return xp.maximum(above - below, 0)


def summarise(xp: Any, density: Array, cdf: Array, grid: Array) -> dict[str, Array]:
    """Point estimates, the standard deviation and the quantiles of `QUANTILES`, by column name."""
    z_mean, z_mode = density @ (grid * trapezoid(grid)), mode(xp, density, grid)
    found = quantiles(xp, density, cdf, grid, np.array(list(QUANTILES.values()), np.float32))
    return {
        "z_mean": z_mean,
        "z_mode": z_mode,
        "z_peak": main_peak(xp, density, grid),
        "z_std": xp.sqrt(integrate(density * (grid - z_mean[:, None]) ** 2, grid)),
    } | dict(zip(QUANTILES, found.T, strict=True))
