"""The scikit-learn contract, written once for every density estimator."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from skyjury.density.blend import Blend
from skyjury.density.grid import make_grid

GRID_POINTS = 301


class DensityEstimator(RegressorMixin, BaseEstimator):
    """An estimator of f(z | x). `predict_density` gives the densities, and `predict` their means.

    A subclass writes `_fit`, and splits prediction in two so that a whole stack compiles as one function:
    `encode` does whatever cannot be compiled, such as walking trees, and `density` does the rest.
    """

    z_max: float | None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from features `X` (rows, features) and redshifts `y` (rows,)."""
        self._fit(*self._prepare(X, y, sample_weight))
        return self

    def predict_density(self, X: Any, grid: np.ndarray | None = None) -> np.ndarray:
        """Densities (rows, points) with unit integral over an evenly spaced `grid`, by default `grid_`."""
        X = self._validate(X)
        return self._blend(self.grid_ if grid is None else np.asarray(grid, np.float32)).densities(X)

    def summarise(self, X: Any) -> dict[str, np.ndarray]:
        """Point estimates, widths and quantiles, under the names of the output columns."""
        X = self._validate(X)
        return self._blend(self.grid_).answer(X)

    def predict(self, X: Any) -> np.ndarray:
        return self.summarise(X)["z_mean"].astype(np.float64)

    def encode(self, X: np.ndarray, grid: np.ndarray) -> np.ndarray:
        """A float32 row for each row of `X`."""
        raise NotImplementedError

    def arrays(self, grid: np.ndarray) -> Any:
        """The fitted float32 arrays that `density` needs."""
        return ()

    @staticmethod
    def density(xp: Any, arrays: Any, code: Any, grid: Any) -> Any:
        """Non-negative values (rows, points), of any normalisation."""
        return code

    def _fit(self, X: np.ndarray, z: np.ndarray, weight: np.ndarray) -> None:
        raise NotImplementedError

    def _blend(self, grid: np.ndarray) -> Blend:
        return Blend([self], grid)

    def _prepare(self, X: Any, y: Any, sample_weight: Any, *per_row: Any) -> tuple[Any, ...]:
        """Checked arrays, without the rows that carry no weight. Sets `grid_`."""
        X, z = validate_data(self, X, y, dtype=np.float32, y_numeric=True)
        z = z.astype(np.float64)
        weight = _check_sample_weight(sample_weight, X, dtype=np.float64, ensure_non_negative=True)
        used = weight > 0
        if self.z_max is not None and z[used].max() > self.z_max:
            raise ValueError(f"A redshift of {z[used].max():g} lies beyond z_max = {self.z_max:g}.")
        start = min(z[used].min(), 0)
        end = self.z_max or z[used].max() + 0.05 * (z[used].max() - start or 1)
        self.grid_ = make_grid(end, GRID_POINTS, start)
        kept = [None if values is None else np.asarray(values)[used] for values in per_row]
        return X[used], z[used], weight[used] / weight[used].mean(), *kept

    def _validate(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return validate_data(self, X, reset=False, dtype=np.float32)
