"""Principal components that honour each pixel's noise and each spectrum's missing pixels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skyjury.features.spectra.levels import smooth
from skyjury.storage.schema import stored

LEADING = 8


@stored("spectrum-components", 1, "mean axes prior floor")
@dataclass
class Components:
    """Probabilistic PCA (Tipping and Bishop 1999): y = mean + axes c + noise, with c ~ N(0, prior)."""

    mean: np.ndarray
    axes: np.ndarray
    """Shape (bins, components)."""
    prior: np.ndarray
    floor: float
    """The variance of what the components leave unexplained, which is added to every pixel's own."""

    @cached_property
    def _pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """The product of each pair of axes, and where in a symmetric matrix each pair belongs."""
        row, column = np.triu_indices(len(self.prior))
        place = np.empty((len(self.prior),) * 2, np.intp)
        place[row, column] = place[column, row] = np.arange(len(row))
        return self.axes[:, row] * self.axes[:, column], place

    def project(self, values: np.ndarray, variance: np.ndarray, good: np.ndarray) -> np.ndarray:
        """The posterior mean of c, (spectra, components). Where a spectrum tells little, c stays near 0."""
        weight = good / (variance + np.float32(self.floor))
        products, place = self._pairs
        precision = (weight @ products)[:, place] + np.diag(1 / self.prior)
        evidence = (weight * (values - self.mean)) @ self.axes
        return np.linalg.solve(precision, evidence[..., None])[..., 0].astype(np.float32)

    def departure(self, values: np.ndarray, variance: np.ndarray, good: np.ndarray, width: int) -> np.ndarray:
        """Standard scores, (spectra, bins), of the means of `width` bins. The noise counts as scatter too."""
        varied = self.prior < len(self.mean)  # not the component that takes up the level
        scatter = self.prior[varied] @ smooth(self.axes.T[varied], width) ** 2
        noise = smooth(variance * good + self.floor, width) / width
        return np.where(good, smooth((values - self.mean) * good, width) / np.sqrt(scatter + noise), np.nan)

    def residual(self, values: np.ndarray, good: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        """What the leading components leave unexplained; the minor ones may have learnt a rare line."""
        leading = np.r_[: min(LEADING, len(self.prior) - 1), -1]
        return (values - self.mean - coefficients[:, leading] @ self.axes[:, leading].T) * good


def fit_components(
    values: np.ndarray, variance: np.ndarray, good: np.ndarray, count: int, *, levelled: bool = False
) -> Components:
    """Components of a sample, in which noisy spectra and outliers count for less.

    With `levelled`, the values are asinh(flux), and a last component takes up any error in a spectrum's
    level, such as a dead arm causes, so that the others need not.
    """
    from sklearn.utils.extmath import randomized_svd  # slow to import, and workers only project

    typical = np.median(np.where(good, variance, 1)[:, ::4], axis=1)
    floor = max(3 * float(np.median(typical)), 1e-5)
    weight = good.mean(axis=1) / (typical + floor / 3)
    mean = (weight @ (values * good) / (weight @ good).clip(1e-9)).astype(np.float32)
    rest = (values - mean) * good
    level = np.tanh(mean) / (np.linalg.norm(np.tanh(mean)) or 1)  # d asinh(s f) / d log s
    if levelled:
        rest -= np.outer(rest @ level, level)
    size = np.einsum("ij,ij->i", rest, rest)
    weight /= np.maximum(1, size / (np.quantile(size, 0.9) + 1e-12))
    rest *= np.sqrt(weight / weight.sum())[:, None].astype(np.float32)
    _, spread, axes = randomized_svd(
        rest, max(1, min(count, len(mean) // 2, len(rest) - 1)), n_iter=3, random_state=0
    )
    prior = spread.astype(np.float64) ** 2 + 1e-9
    if levelled:
        axes, prior = np.vstack([axes, level]), np.append(prior, len(mean))
    return Components(mean, np.ascontiguousarray(axes.T, np.float32), prior, floor)
