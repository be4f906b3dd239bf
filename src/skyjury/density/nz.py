"""The redshift distribution n(z) of bins of z_phot, as the weighted sum of their objects' densities."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from skyjury.density.grid import integrate


@dataclass
class Tomography:
    """Running sums for the bins edges[k] <= z_phot < edges[k + 1]. Its size does not grow with the rows."""

    grid: np.ndarray
    edges: np.ndarray
    summed: np.ndarray
    """Shape (bins, grid points)."""
    totals: np.ndarray
    """Shape (bins, 3): the count, the sum of the weights, and the sum of their squares."""

    @classmethod
    def empty(cls, grid: np.ndarray, edges: np.ndarray) -> Self:
        bins = len(edges) - 1
        return cls(
            np.asarray(grid, float), np.asarray(edges), np.zeros((bins, len(grid))), np.zeros((bins, 3))
        )

    def bin_of(self, z_phot: np.ndarray) -> np.ndarray:
        """Each object's bin, or -1. Edges are rounded as z_phot is, so that 0.3 starts its bin."""
        index = np.searchsorted(self.edges.astype(z_phot.dtype), z_phot, side="right") - 1
        return np.where(index < len(self.edges) - 1, index, -1)

    def add(self, z_phot: np.ndarray, densities: np.ndarray, weight: np.ndarray | None = None) -> None:
        """Add objects, with densities of shape (objects, grid points). A NaN z_phot is in no bin."""
        from scipy.sparse import csr_array

        weight = np.ones(len(z_phot)) if weight is None else weight
        index = self.bin_of(z_phot)
        rows = np.flatnonzero((index >= 0) & (weight > 0))
        if not rows.size:
            return
        index, weight, bins = index[rows], weight[rows], len(self.summed)
        largest = weight.max()  # float32 would not hold every weight
        shares = (weight / largest).astype(densities.dtype)
        self.summed += largest * (csr_array((shares, (index, rows)), (bins, len(z_phot))) @ densities)
        self.totals += np.column_stack([np.bincount(index, weight**power, bins) for power in range(3)])

    def equally_filled(self, bins: int) -> Self:
        """Narrow bins joined into `bins` of nearly equal weight, or fewer if too few are occupied."""
        occupied = np.flatnonzero(self.totals[:, 1])
        cumulative = np.cumsum(self.totals[occupied, 1])
        middles = (cumulative - self.totals[occupied, 1] / 2) / cumulative[-1]
        starts = occupied[np.unique(np.floor(middles * bins), return_index=True)[1]]
        edges = self.edges[[*starts, occupied[-1] + 1]]
        return type(self)(self.grid, edges, *(np.add.reduceat(x, starts) for x in (self.summed, self.totals)))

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
        return np.where(self.objects, integrate(self.nz * self.grid, self.grid), np.nan)

    @property
    def std(self) -> np.ndarray:
        return np.sqrt(integrate(self.nz * (self.grid - self.mean[:, None]) ** 2, self.grid))


def fine_edges(grid: np.ndarray) -> np.ndarray:
    """Some thousands of round edges that cover the grid, for `equally_filled` to choose from."""
    step = 10.0 ** np.ceil(np.log10(float(grid[-1] - grid[0]) / 10_000))
    return np.round(step * np.arange(np.floor(grid[0] / step) - 1, np.ceil(grid[-1] / step) + 2), 10)
