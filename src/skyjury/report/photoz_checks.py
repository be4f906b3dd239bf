"""Scored rows, and plain sentences on what looks wrong with them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skyjury.density.grid import integrate
from skyjury.density.metrics import PIT_OUTLIER, mean_and_error, point_scores, quantile
from skyjury.density.nz import Tomography, fine_edges
from skyjury.features.filters import wavelength
from skyjury.learning.folds import take
from skyjury.learning.shift import effective_rows


@dataclass
class Scored:
    """Rows that the model did not see, with its answers. All but `grid` have one entry a row."""

    z: np.ndarray
    z_phot: np.ndarray
    pit: np.ndarray
    grid: np.ndarray
    densities: np.ndarray
    magnitude: np.ndarray
    """In the band called `band`; NaN where that is not observed."""
    band: str
    weight: np.ndarray | None = None
    outside: np.ndarray | None = None
    odds: np.ndarray | None = None
    groups: np.ndarray | None = None

    @property
    def label(self) -> str:
        """What `magnitude` is. A model without photometry gives one of its features instead."""
        return f"{self.band} magnitude" if wavelength(self.band) else self.band

    def mean(self, values: np.ndarray, rows: np.ndarray | None = None) -> tuple[float, float]:
        """The weighted mean of `values` over some rows, and its standard error."""
        rows = np.arange(len(values)) if rows is None else rows
        return mean_and_error(values[rows], take(self.weight, rows), take(self.groups, rows))

    @cached_property
    def quartiles(self) -> dict[str, np.ndarray]:
        """The rows in each quartile of magnitude, under a label such as "21.3 to 22.0"."""
        known = np.flatnonzero(np.isfinite(self.magnitude))
        if len(known) < 100:
            return {}
        edges = quantile(self.magnitude[known], [0, 0.25, 0.5, 0.75, 1], take(self.weight, known))
        index = np.searchsorted(edges[1:-1], self.magnitude[known])
        return {f"{edges[k]:.1f} to {edges[k + 1]:.1f}": known[index == k] for k in np.unique(index)}

    @cached_property
    def tomography(self) -> Tomography:
        """Up to five equally filled bins of z_phot."""
        fine = Tomography.empty(self.grid, fine_edges(self.grid))
        fine.add(self.z_phot.clip(self.grid[0], self.grid[-1]), self.densities, self.weight)
        return fine.equally_filled(int(np.clip(len(self.z) // 50, 1, 5)))

    @cached_property
    def bins(self) -> list[np.ndarray]:
        index = self.tomography.bin_of(self.z_phot.clip(self.grid[0], self.grid[-1]))
        return [np.flatnonzero(index == k) for k in range(len(self.tomography.summed))]

    @cached_property
    def nz_bias(self) -> list[tuple[float, float]]:
        """For each bin (mean of n(z) - mean true z) / (1 + mean true z), and its standard error."""
        excess = self.densities @ integrate(np, np.diag(self.grid), self.grid) - self.z
        scales = [1 + self.mean(self.z, rows)[0] for rows in self.bins]
        pairs = [self.mean(excess, rows) for rows in self.bins]
        return [(mean / scale, error / scale) for (mean, error), scale in zip(pairs, scales, strict=True)]


def concerns(scored: Scored) -> list[str]:
    """What is both large enough to matter and more than three standard errors from what it should be."""
    return [*_of_the_sample(scored), *_of_the_densities(scored), *_of_the_estimates(scored)]


def _of_the_sample(scored: Scored) -> Iterator[str]:
    rows = len(scored.z) if scored.weight is None else effective_rows(scored.weight)
    if rows < 200:
        yield f"These scores rest on about {rows:.0f} rows, so they are rough and faults may not show."
    if beyond := int((scored.z > scored.grid[-1]).sum()):
        yield (
            f"True redshifts beyond the grid's end at {scored.grid[-1]:.3g}: {beyond:,}. No density reaches "
            "them, and they stay in the scores. Train on more distant objects, or raise --z-max."
        )
    if scored.outside is not None and (share := scored.mean(scored.outside)[0]) > 0.05:
        yield f"{share:.0%} of the rows lie outside the training data, and are flagged."


def _of_the_densities(scored: Scored) -> Iterator[str]:
    if overall := _miscalibration(scored, np.arange(len(scored.z))):
        yield f"The densities are {overall}."
    else:
        for label, rows in scored.quartiles.items():
            if fault := _miscalibration(scored, rows):
                yield f"At {scored.band} from {label}, the densities are {fault}."
    extreme, error = scored.mean(np.abs(scored.pit - 0.5) > 0.5 - PIT_OUTLIER)
    if extreme > max(0.005, 3 * error):
        yield (
            f"For {extreme:.1%} of the rows the true redshift lies where the density is next to nothing. "
            "Look for wrong spectroscopic redshifts, blends, or kinds of object that training lacked."
        )
    edges = scored.tomography.edges
    for k, (bias, error) in enumerate(scored.nz_bias):
        if abs(bias) > max(0.003, 3 * error) and len(scored.bins[k]) >= 30:
            yield (
                f"For z_phot from {edges[k]:g} to {edges[k + 1]:g}, the mean of n(z) is too "
                f"{'high' if bias > 0 else 'low'} by {abs(bias):.4f} ± {error:.4f} times 1 + z."
            )


def _miscalibration(scored: Scored, rows: np.ndarray) -> str | None:
    for level in (0.68, 0.95):
        covered, error = scored.mean(np.abs(scored.pit - 0.5) <= level / 2, rows)
        if abs(covered - level) > max(0.03, 3 * error, 3 * np.sqrt(level * (1 - level) / len(rows))):
            fault = "narrow" if covered < level else "wide"
            return f"too {fault}: their {level:.0%} intervals hold {covered:.1%} of the true redshifts"
    return None


def _of_the_estimates(scored: Scored) -> Iterator[str]:
    scores = point_scores(scored.z_phot, scored.z, scored.weight, scored.groups)
    if abs(scores["bias"]) > max(0.005, 3 * scores["bias_error"]) and len(scored.z) >= 30:
        yield (
            f"z_phot is too {'high' if scores['bias'] > 0 else 'low'} by {abs(scores['bias']):.3f} (1 + z) "
            "in the median. Check that the zero points and the extinction correction are those of training."
        )
    if scores["outliers"] > max(0.15, 3 * scores["outliers_error"]):
        yield (
            f"{scores['outliers']:.0%} of the rows are outliers: the photometry often leaves the redshift "
            "open. Use the densities, or keep the rows with high odds."
        )
