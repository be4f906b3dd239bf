"""The eigen-directions of the likelihood's Hessian, in time and memory linear in the rows."""

from functools import partial

import numpy as np
from scipy.linalg import lapack, rq

from skyjury.learning.blocks import chunks
from skyjury.learning.parallel import run_all
from skyjury.regression.kernels import BLOCK, Kernel, in_blocks
from skyjury.regression.projection import Projection, squares
from skyjury.regression.sample import Sample

# The variance that a basis may leave out, in units of the noise: for the mean, and for error bars.
FINE, COARSE = 0.001, 0.02
FEW = 64  # centres or directions that cost too little to be worth thinning
TASKS = 16  # among which many rows are divided, whatever the number of cores


class Eigenbasis:
    """N^-1/2 Phi = U diag(sqrt(h)) V' for a basis with Phi Phi' = K, and z = U' N^-1/2 t.

    The basis is Phi = K(x, centres) L^-T, with L the pivoted Cholesky factor of K among the first
    `max_centres` rows (Nystrom), stopped at `tolerance`. What it leaves of K's diagonal counts as noise
    (Snelson and Ghahramani 2006).

    Shrink factors g, one per direction, give the mean K(x, centres) `weights(g)`. The Gaussian process itself
    is g = h / (1 + h).
    """

    def __init__(
        self, sample: Sample, kernel: Kernel, level: float, max_centres: int, tolerance: float = FINE
    ) -> None:
        self.sample, self.kernel, self.level = sample, kernel, level
        self.noise = sample.noise(level)
        candidates = sample.x[:max_centres]
        # Smooth problems need few centres: stop where the rest of K drowns in each row's noise.
        sigma = np.sqrt(self.noise[:max_centres])
        whitened = kernel(candidates, candidates) / sigma / sigma[:, None]
        tolerance = max(tolerance * (len(candidates) > FEW), 1e-13 * whitened.diagonal().max())
        factor, pivots, rank, _ = lapack.dpstrf(whitened.T, tolerance, lower=True, overwrite_a=True)
        chosen = pivots[:rank] - 1
        self.centres = candidates[chosen]
        self._to_basis = lapack.dtrtri(np.tril(factor[:rank, :rank]), lower=True)[0] / sigma[chosen]
        self._coarse = max(np.count_nonzero(factor.diagonal()[:rank] ** 2 > COARSE), FEW)

        to_basis = Projection(kernel, self.centres, self._to_basis.T, float(np.median(self.noise)))
        parts = chunks(len(sample), max(16 * BLOCK, len(sample) // TASKS + 1))
        sums = run_all([partial(self._sums, to_basis, part) for part in parts])
        self._hessian, projection = (np.sum(terms, axis=0) for terms in zip(*sums, strict=True))
        self.h, V = _descending(self._hessian)
        self.directions = self._to_basis.T @ V  # (centres, directions)
        self.z = projection @ V / np.sqrt(self.h)
        self.process = self.h / (1 + self.h)

    def _sums(self, to_basis: Projection, part: slice) -> tuple[np.ndarray, np.ndarray]:
        """Phi' N^-1 Phi and Phi' N^-1 t over some rows, whose `noise` gains what the basis leaves out."""
        x, t, noise = self.sample.x[part], self.sample.t[part], self.noise[part]
        sums = np.zeros((len(self.centres) + 1,) * 2)
        for rows in chunks(len(x), 4 * BLOCK):
            basis = to_basis(x[rows])[0]
            noise[rows] += (self.kernel.diagonal(x[rows]) - squares(basis)).clip(0)
            whitened = np.column_stack([basis, t[rows].astype(basis.dtype)])
            whitened /= np.sqrt(noise[rows, None]).astype(basis.dtype)
            sums += whitened.T @ whitened
        return sums[:-1, :-1], sums[-1, :-1]

    def weights(self, shrink: np.ndarray) -> np.ndarray:
        return self.directions @ (shrink * self.z / np.sqrt(self.h))

    def explained(self) -> np.ndarray:
        """E (m, directions), such that the process's variance is K(x, x) - |K(x, centres[:m]) E|^2.

        This product would be most of the cost of a prediction. So the last centres and directions, which
        explain next to nothing of a typical row's variance, are left out. That widens error bars a little.
        The weak directions are rotated so that their columns end in zeros. Mixed with those, the strong ones
        would magnify their rounding errors.
        """
        first = slice(self._coarse)
        h, V = _descending(self._hessian[first, first])
        rest = np.cumsum((h * h / (1 + h))[::-1]) / len(self.sample)
        kept = slice(max(np.count_nonzero(rest > COARSE), FEW))
        E = self._to_basis[first, first].T @ (V * np.sqrt(h / (1 + h)))[:, kept]
        return np.hstack([rq(E[:, FEW:], mode="r"), E[:, :FEW]]) if E.shape[1] > 2 * FEW else E

    def left_vectors(self, rows: slice = slice(None)) -> np.ndarray:
        """Some rows of U."""
        projected = in_blocks(lambda x: self.kernel(x, self.centres) @ self.directions, self.sample.x[rows])
        return projected / np.sqrt(self.h) / np.sqrt(self.noise[rows, None])

    def leave_one_out(self) -> tuple[np.ndarray, np.ndarray]:
        """Each row's residual from the process fitted without it, and that fit's variance (noise aside)."""
        U = self.left_vectors()
        unexplained = (1 - U**2 @ self.process).clip(1e-12)
        residual = self.sample.t - np.sqrt(self.noise) * (U @ (self.process * self.z))
        return residual / unexplained, self.noise / unexplained - self.sample.noise(self.level)


def _descending(hessian: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Eigenvalues, kept positive, and eigenvectors."""
    h, V = np.linalg.eigh(hessian)
    return h[::-1].clip(1e-12), V[:, ::-1]
