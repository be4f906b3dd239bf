"""Covariance functions with one width per feature."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from skyjury.learning.blocks import chunks
from skyjury.learning.distances import squared_distances
from skyjury.learning.parallel import run_all
from skyjury.storage.schema import stored

BLOCK = 512  # rows whose kernel values are held at once
CACHED = 2**16  # kernel values whose intermediate arrays stay in a core's cache


def in_blocks(function: Callable[[np.ndarray], np.ndarray], x: np.ndarray) -> np.ndarray:
    """A row-wise `function` on all cores, in memory that does not grow with the rows times the centres."""
    return np.concatenate(run_all([partial(function, x[rows]) for rows in chunks(len(x), BLOCK)]))


def gaussian(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """exp(-r^2 / 2) between the rows of two arrays."""
    r2 = squared_distances(a, b)
    r2 *= -0.5
    return _exp(r2, r2)


@stored("kernel", 1, "shape widths amplitude trend")
@dataclass(frozen=True)
class Kernel:
    """K(x, x') = amplitude k(r) + trend sum_f x_f x'_f / l_f^2 + 1, with r^2 = sum_f (x_f - x'_f)^2 / l_f^2.

    k is exp(-r^2 / 2) ("gaussian") or (1 + b + b^2 / 3) exp(-b) with b = sqrt(5) r ("matern"). The second
    term is a linear trend and the third the intercept.
    """

    shape: str
    widths: np.ndarray  # (p,), or (1,) if the features share one
    amplitude: float
    trend: float

    def __call__(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        K = self.linear(a, b)
        K += 1
        for rows, k, _ in self.strips(a, b):
            K[rows] += self.amplitude * k
        return K

    def times(self, x: np.ndarray, centres: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """(rows,): K(x, centres) @ weights, without holding K."""
        plane, local = self.plane(centres) @ weights, [k @ weights for _, k, _ in self.strips(x, centres)]
        return plane[0] + x @ plane[1:] + self.amplitude * np.concatenate([[], *local])

    def gradient(self, x: np.ndarray, centres: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """(rows, p): of `times`, in x."""
        weighted = weights[:, None] * np.column_stack([np.ones(len(centres)), centres])
        sums = np.concatenate([slope @ weighted for _, _, slope in self.strips(x, centres)])
        local = (sums[:, 1:] - x * sums[:, :1]) / self.widths**2
        return self.amplitude * self._slope_factor * local + (self.plane(centres) @ weights)[1:]

    def plane(self, centres: np.ndarray) -> np.ndarray:
        """(1 + p, centres): the intercept and the trend are [1, x] times this."""
        return np.vstack([np.ones(len(centres)), (centres * (self.trend / self.widths**2)).T])

    def diagonal(self, x: np.ndarray) -> np.ndarray:
        return self.amplitude + self.trend * ((x / self.widths) ** 2).sum(axis=1) + 1

    def linear(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return (a * (self.trend / self.widths**2)) @ b.T

    def local(self, a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """k and -2 dk/d(r^2), each (len(a), len(b))."""
        _, k, slope = next(self.strips(a, b, len(a)))
        return k, slope * self._slope_factor if self._slope_factor != 1 else slope

    def strips(
        self, a: np.ndarray, b: np.ndarray, size: int = 0
    ) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
        """`local` for a few rows of `a` at a time, with the second array lacking `_slope_factor`."""
        # One product gives -r^2 / 2, or b^2 / 3.
        factor = -0.5 if self.shape == "gaussian" else 5 / 3
        a, b = a / self.widths, b / self.widths
        left = np.column_stack([a, (a * a).sum(axis=1), np.ones(len(a))])
        right = factor * np.vstack([-2 * b.T, np.ones(len(b)), (b * b).sum(axis=1)])
        # Exponents need a floor only if some points lie far apart.
        far = (np.sqrt(left[:, -2].max(initial=0)) + np.sqrt((b * b).sum(axis=1).max(initial=0))) ** 2
        exp: Callable[..., np.ndarray] = _exp if far > (120 if self.shape == "gaussian" else 720) else np.exp
        for rows in chunks(len(a), size or max(CACHED // max(len(b), 1), 1)) or [slice(0)]:
            k = left[rows] @ right
            if self.shape == "gaussian":
                yield rows, exp(k, k), k
                continue
            slope = np.sqrt(np.abs(k, out=k))
            slope *= -np.sqrt(3)
            decay = exp(slope, np.empty_like(slope))
            np.subtract(1, slope, out=slope)
            slope *= decay
            k *= decay
            k += slope
            yield rows, k, slope

    @property
    def _slope_factor(self) -> float:
        return 1 if self.shape == "gaussian" else 5 / 3


def _exp(exponent: np.ndarray, out: np.ndarray) -> np.ndarray:
    """The floor keeps later products clear of subnormal numbers, which are many times slower."""
    return np.exp(np.maximum(exponent, -60, out=out), out=out)
