"""The kernel times a large matrix, which is most of the arithmetic on many rows."""

import numpy as np

from skyjury.learning.blocks import chunks
from skyjury.regression.kernels import Kernel

COLUMNS = 128  # in each product; more would waste work on the zeros of a triangular matrix
LARGE = 50_000  # entries of a matrix, from which single precision is worth trying
PROBES = 48
ROUNDING = 0.005  # of the noise variance; what single precision may change in a row's sum of squares


class Projection:
    """K(x, centres[:m]) @ `matrix` (m, columns), in single precision where that loses next to nothing.

    That is tried at points between the centres, against the `noise`, a variance. Zeros that end the matrix's
    columns cost nothing.
    """

    def __init__(self, kernel: Kernel, centres: np.ndarray, matrix: np.ndarray, noise: float) -> None:
        self.kernel, self.centres = kernel, centres
        used = centres[: len(matrix)]
        probes = (centres[:PROBES] + centres[-PROBES:]) / 2
        # The terms of the product cancel almost wholly. They are smaller once the kernel's mean is taken out.
        self._level = kernel.local(probes, used)[0].mean(axis=0)
        plane = kernel.plane(used) @ matrix
        plane[0] += kernel.amplitude * self._level @ matrix
        self._matrix = exact = np.vstack([plane, kernel.amplitude * matrix])
        self._parts = [
            (columns, len(plane) + 1 + np.flatnonzero(matrix[:, columns].any(axis=1)).max(initial=-1))
            for columns in chunks(matrix.shape[1], COLUMNS)
        ]
        if matrix.size >= LARGE:
            double = squares(self(probes)[0])
            self._matrix = exact.astype(np.float32)
            if abs(squares(self(probes)[0]) - double).mean() > ROUNDING * noise:
                self._matrix = exact

    def __call__(self, x: np.ndarray, weights: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The product (rows, columns), and in double precision K(x, centres) @ `weights` (centres, k)."""
        weights = np.empty((len(self.centres), 0)) if weights is None else weights
        first, dtype = 1 + x.shape[1], self._matrix.dtype
        design, local = np.empty((len(x), len(self._matrix)), dtype), np.empty((len(x), weights.shape[1]))
        design[:, 0], design[:, 1:first] = 1, x
        for rows, k, _ in self.kernel.strips(x, self.centres):
            local[rows] = k @ weights
            np.subtract(k[:, : len(self._level)], self._level, out=design[rows, first:], casting="same_kind")
        product = np.empty((len(x), self._matrix.shape[1]), dtype)
        for columns, end in self._parts:
            np.matmul(design[:, :end], self._matrix[:end, columns], out=product[:, columns])
        plane = self.kernel.plane(self.centres) @ weights
        return product, plane[0] + x @ plane[1:] + self.kernel.amplitude * local


def squares(product: np.ndarray) -> np.ndarray:
    """The sum of squares of each row, in double precision."""
    return np.einsum("ij,ij->i", product, product, dtype=np.float64)
