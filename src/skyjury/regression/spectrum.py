"""The eigen-directions of the likelihood's Hessian, in time and memory linear in the rows."""

import numpy as np
from scipy.linalg import blas, eigh, lapack

from skyjury.regression.kernels import Kernel
from skyjury.regression.sample import Sample, blocks


class Spectrum:
    """N^-1/2 Phi = U diag(sqrt(h)) V' for a basis with Phi Phi' = K, and z = U' N^-1/2 t.

    The basis is Phi = K(x, centres) L^-T, with L the pivoted Cholesky factor of K among the first
    `max_centres` rows (Nystrom). If those are all the rows, it is exact. Otherwise what it leaves of K's
    diagonal counts as noise (Snelson and Ghahramani 2006).

    Shrink factors g, one per direction, give the mean K(x, centres) `weights(g)`. The Gaussian process itself
    is g = h / (1 + h).
    """

    def __init__(self, sample: Sample, kernel: Kernel, scatter: float, max_centres: int) -> None:
        self.sample, self.kernel, self.scatter = sample, kernel, scatter
        self.noise = sample.noise(scatter)
        candidates = sample.x[:max_centres]
        # Smooth problems need few centres: stop where the rest of K drowns in the noise.
        tolerance = max(1e-5 * self.noise.min(), 1e-13 * kernel.diagonal(candidates).max())
        factor, pivots, rank, _ = lapack.dpstrf(kernel(candidates, candidates).T, tolerance, lower=True)
        self.centres = candidates[pivots[:rank] - 1]
        to_basis = lapack.dtrtri(np.tril(factor[:rank, :rank]), lower=True)[0]

        hessian, projection = np.zeros((rank, rank)), np.zeros(rank)
        for rows in blocks(len(sample)):
            basis = blas.dtrmm(
                1, to_basis, kernel(sample.x[rows], self.centres).T, lower=True, overwrite_b=True
            )
            self.noise[rows] += (kernel.diagonal(sample.x[rows]) - np.einsum("ji,ji->i", basis, basis)).clip(
                0
            )
            projection += basis @ (sample.t[rows] / self.noise[rows])
            basis /= np.sqrt(self.noise[rows])
            hessian += basis @ basis.T
        h, V = eigh(hessian, driver="evd", check_finite=False)
        self.h, V = h[::-1].clip(1e-12), V[:, ::-1]
        self.directions = to_basis.T @ V  # (centres, directions)
        self.z = projection @ V / np.sqrt(self.h)
        self.process = self.h / (1 + self.h)

    def weights(self, shrink: np.ndarray) -> np.ndarray:
        return self.directions @ (shrink * self.z / np.sqrt(self.h))

    def left_vectors(self, rows: slice) -> np.ndarray:
        """Some rows of U."""
        projected = self.kernel(self.sample.x[rows], self.centres) @ self.directions
        return projected / np.sqrt(self.h) / np.sqrt(self.noise[rows, None])

    def leave_one_out(self, rows: slice) -> tuple[np.ndarray, np.ndarray]:
        """Some rows' residuals from the process fitted without each, and its variance (noise aside)."""
        U, noise = self.left_vectors(rows), self.noise[rows]
        unexplained = (1 - U**2 @ self.process).clip(1e-12)
        residual = self.sample.t[rows] - np.sqrt(noise) * (U @ (self.process * self.z))
        return residual / unexplained, noise / unexplained - self.sample[rows].noise(self.scatter)
