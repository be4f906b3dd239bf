"""The redshift distribution n(z) of each tomographic bin, as the weighted sum of its objects' densities."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from skyjury.density.grid import integrate, normalise

if TYPE_CHECKING:
    from scipy.sparse import csr_array

LABELS_END = 0.995  # the quantile of the labelled redshifts beyond which labels do not reach


class Tallies(NamedTuple):
    """What else is summed for each object: in which column, and how much. Both are (objects, entries)."""

    columns: np.ndarray
    values: np.ndarray


@dataclass
class Tomography:
    """Running sums for the bins edges[k] <= key < edges[k + 1]. Its size does not grow with the rows."""

    grid: np.ndarray
    edges: np.ndarray
    summed: np.ndarray  # (bins, grid points)
    totals: np.ndarray  # (bins, 3): the count, the sum of the weights, and the sum of their squares
    tallies: "csr_array"  # (bins, columns)

    @classmethod
    def empty(cls, grid: np.ndarray, edges: np.ndarray, columns: int = 1) -> Self:
        from scipy.sparse import csr_array

        bins = len(edges) - 1
        sums = np.zeros((bins, len(grid))), np.zeros((bins, 3)), csr_array((bins, columns))
        return cls(np.asarray(grid, float), np.asarray(edges), *sums)

    def add(
        self,
        key: np.ndarray,
        densities: np.ndarray,
        weight: np.ndarray | None = None,
        tallies: Tallies | None = None,
    ) -> None:
        """Add objects, with densities of shape (objects, grid points). A key of NaN is in no bin."""
        from scipy.sparse import csr_array

        weight = np.ones(len(key)) if weight is None else weight
        index = bin_of(key, self.edges)
        rows = np.flatnonzero((index >= 0) & (weight > 0))
        if not rows.size:
            return
        index, weight, bins = index[rows], weight[rows], len(self.summed)
        largest = weight.max()  # float32 would not hold every weight
        used, place = np.unique(index, return_inverse=True)
        relative = csr_array(
            ((weight / largest).astype(densities.dtype), (place, rows)), (len(used), len(key))
        )
        self.summed[used] += largest * (relative @ densities)
        self.totals += np.column_stack([np.bincount(index, weight**power, bins) for power in range(3)])
        if tallies:
            where = index.repeat(tallies.columns.shape[1]), tallies.columns[rows].ravel()
            self.tallies += csr_array(
                ((weight[:, None] * tallies.values[rows]).ravel(), where), self.tallies.shape
            )

    def equally_filled(self, bins: int) -> Self:
        """Narrow bins joined into `bins` of nearly equal weight, or fewer if too few are occupied."""
        occupied = np.flatnonzero(self.totals[:, 1])
        cumulative = np.cumsum(self.totals[occupied, 1])
        middles = (cumulative - self.totals[occupied, 1] / 2) / cumulative[-1]
        return self.joined(occupied[np.unique(np.floor(middles * bins), return_index=True)[1]])

    def joined(self, starts: np.ndarray) -> Self:
        """A bin from each of `starts` up to the next, and a last one up to the last that is occupied."""
        from scipy.sparse import csr_array

        ends = np.append(starts, np.flatnonzero(self.totals[:, 1])[-1] + 1)
        members = np.arange(ends[0], ends[-1])
        join = csr_array((np.ones(len(members)), members, ends - ends[0]), (len(starts), len(self.summed)))
        return type(self)(
            self.grid, self.edges[ends], join @ self.summed, join @ self.totals, join @ self.tallies
        )

    @property
    def nz(self) -> np.ndarray:
        """Shape (bins, grid points), each row with unit integral; zero for an empty bin."""
        area = integrate(self.summed, self.grid)
        return self.summed / np.where(area > 0, area, 1)[:, None]

    @property
    def objects(self) -> np.ndarray:
        return self.totals[:, 0].astype(int)

    @property
    def effective(self) -> np.ndarray:
        """Kish's effective number of objects, (sum of weights)^2 / sum of squared weights."""
        return self.totals[:, 1] ** 2 / np.where(self.objects, self.totals[:, 2], 1)

    @property
    def mean(self) -> np.ndarray:
        return np.where(self.objects, moments(self.nz, self.grid)[0], np.nan)

    @property
    def std(self) -> np.ndarray:
        return np.where(self.objects, moments(self.nz, self.grid)[1], np.nan)


def bin_of(key: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Each object's bin from 0, or -1. Edges are rounded as the key is, so that 0.3 starts its bin."""
    index = np.searchsorted(edges.astype(key.dtype), key, side="right") - 1
    return np.where(index < len(edges) - 1, index, -1)


def fine_edges(grid: np.ndarray) -> np.ndarray:
    """Some thousands of round edges that cover the grid, for `equally_filled` to choose from."""
    step = 10.0 ** np.ceil(np.log10(float(grid[-1] - grid[0]) / 20_000))
    return np.round(step * np.arange(np.floor(grid[0] / step) - 1, np.ceil(grid[-1] / step) + 2), 10)


def moments(nz: np.ndarray, grid: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The means and standard deviations of distributions (any, grid points)."""
    mean = integrate(nz * grid, grid)
    return mean, np.sqrt(integrate(nz * (grid - mean[:, None]) ** 2, grid))


def moved(nz: np.ndarray, grid: np.ndarray, mean: np.ndarray, std: np.ndarray) -> np.ndarray:
    """(draws, grid points): one distribution, shifted and stretched to each of these means and widths.

    What would fall off the grid is lost, so the shift and the stretch are corrected a few times. A slight
    tilt then makes the mean exact.
    """
    own_mean, own_std = moments(nz[None], grid)
    centre, stretch = mean.copy(), std / own_std
    for _ in range(4):
        found = normalise(
            np.interp(own_mean + (grid - centre[:, None]) / stretch[:, None], grid, nz, 0, 0), grid
        )
        found_mean, found_std = moments(found, grid)
        centre, stretch = centre + 0.7 * (mean - found_mean), (stretch * std / found_std).clip(0.5, 2)
    tilt = np.tanh((grid - mean[:, None]) / (2 * std[:, None]))
    for _ in range(3):
        found_mean = integrate(found * grid, grid)
        slope = integrate(found * tilt * (grid - found_mean[:, None]), grid)
        found = normalise(
            found * np.exp(((mean - found_mean) / (slope + 1e-12)).clip(-2, 2)[:, None] * tilt), grid
        )
    return found
