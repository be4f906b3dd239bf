"""FlexCode: a density as a series whose coefficients are regressions (Izbicki and Lee 2017)."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone
from sklearn.utils import get_tags

from skyjury.density.base import DensityEstimator, Seed
from skyjury.density.blend import Term
from skyjury.density.grid import normalise
from skyjury.density.metrics import cde_loss
from skyjury.density.regressors import REGRESSORS
from skyjury.errors import check_choice
from skyjury.learning.arrays import Array, Nest
from skyjury.learning.folds import assign_folds, draw_seed, fit_rows
from skyjury.learning.scaling import thin
from skyjury.storage.schema import stored

LEVELS = (0.0, 0.02, 0.05, 0.1, 0.2)  # bumps below this fraction of the peak are removed
POWERS = (0.8, 1.0, 1.25, 1.5, 1.8, 2.2)


@stored(
    "flexcode",
    1,
    "regressor basis max_terms tuning_share colours z_max random_state n_features_in_ grid_ regressor_ "
    "terms_ power_ level_",
)
class FlexCode(DensityEstimator):
    """f(z | x) = sum_j b_j(x) phi_j(z) in an orthonormal basis, where b_j is the regression of phi_j(z) on x.

    Held-out rows tune the regressor, and then choose by CDE loss the number of terms (`terms_`), the level
    below which bumps are cut away (`level_`) and a sharpening power (`power_`).

    Parameters
    ----------
    regressor
        "xgboost", "forest", "lasso" or "knn" for the fast paths, or any scikit-learn regressor.
    basis, max_terms
        "cosine" or "fourier", and the most terms beside the constant.
    tuning_share
        The fraction of the rows that is held out for tuning.
    colours
        How many leading features are colours of neighbouring bands. Trees then also get the sums and
        differences of neighbouring colours, along which they could not split otherwise.
    z_max
        The end of `grid_`; by default 5% beyond the training redshifts.
    random_state
        Fixes every random choice.
    """

    def __init__(
        self,
        regressor: str | BaseEstimator = "xgboost",
        *,
        basis: str = "cosine",
        max_terms: int = 64,
        tuning_share: float = 0.1,
        colours: int = 0,
        z_max: float | None = None,
        random_state: Seed = 0,
    ) -> None:
        self.regressor, self.basis, self.max_terms = regressor, basis, max_terms
        self.tuning_share, self.colours = tuning_share, colours
        self.z_max, self.random_state = z_max, random_state

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        score_weight: ArrayLike | None = None,
    ) -> Self:
        """Fit the coefficients, and tune on some held-out rows.

        Parameters
        ----------
        X, y, sample_weight
            Features (rows, features), redshifts (rows,) and weights (rows,).
        groups
            Shape (rows,). Rows with equal values are one object.
        score_weight
            Replaces `sample_weight` on the rows that are held out for tuning.

        Returns
        -------
        self
        """
        X, z, weight, groups, score_weight = self._prepare(X, y, sample_weight, groups, score_weight)
        seed = draw_seed(self.random_state)
        folds = assign_folds(len(X), round(1 / self.tuning_share), seed=seed, groups=groups)
        tuning, fitting = np.flatnonzero(folds == 0), (folds > 0) | (folds.max() == 0)
        tuning_weight = weight if score_weight is None else score_weight
        X, Y = self._widen(X), self._terms(z, self.max_terms)
        if isinstance(self.regressor, str):
            self.regressor_ = REGRESSORS[self.regressor](seed).fit(X[fitting], Y[fitting], weight[fitting])
            self.regressor_.tune(X[tuning], Y[tuning], tuning_weight[tuning])
        else:
            from sklearn.multioutput import MultiOutputRegressor

            own = clone(self.regressor)
            own = own if get_tags(own).target_tags.multi_output else MultiOutputRegressor(own)
            self.regressor_ = fit_rows(own, X, Y, fitting, None if sample_weight is None else weight)
        tuning = thin(tuning, 4000)
        self._choose_shape(self.regressor_.predict(X[tuning]), z[tuning], tuning_weight[tuning])
        return self

    def _choose_shape(self, coefficients: np.ndarray, z: np.ndarray, weight: np.ndarray) -> None:
        def loss(terms: int, level: float, power: float) -> float:
            arrays = (self._series(self.grid_, terms), level, power)
            density = _series_density(np, arrays, coefficients[:, :terms].astype(np.float32), self.grid_)
            return cde_loss(normalise(density, self.grid_), self.grid_, z, weight)

        counts = sorted(
            {-(-self.max_terms * sixteenths // 16) for sixteenths in (1, 2, 3, 4, 6, 8, 10, 12, 14, 16)}
        )
        self.terms_ = min(counts, key=lambda terms: loss(terms, 0.0, 1.0))
        self.power_ = min(POWERS, key=lambda power: loss(self.terms_, 0.0, power))
        # The loss hardly feels a low floor of ripples, but means and n(z) do: cut as high as is nearly free.
        losses = np.array([loss(self.terms_, level, self.power_) for level in LEVELS])
        self.level_ = LEVELS[np.flatnonzero(losses <= losses.min() + 0.005 * abs(losses.min()))[-1]]

    def _terms(self, z: np.ndarray, count: int) -> np.ndarray:
        """(len(z), count): the basis after its constant, orthonormal over the grid taken as 0 to 1."""
        check_choice("basis", self.basis, ("cosine", "fourier"))
        j, place = np.arange(1, count + 1), (z[:, None] - self.grid_[0]) / (self.grid_[-1] - self.grid_[0])
        angle = (
            np.pi * j * place if self.basis == "cosine" else np.pi * (2 * ((j + 1) // 2) * place - j % 2 / 2)
        )
        return np.cos(angle.astype(np.float32)) * np.float32(np.sqrt(2))

    def _series(self, grid: np.ndarray, count: int) -> np.ndarray:
        """(1 + count, points). The series repeats beyond the fitted range, so there it is set to zero."""
        inside = (grid >= self.grid_[0]) & (grid <= self.grid_[-1])
        return np.vstack([inside, self._terms(grid, count).T * inside])

    def _widen(self, X: np.ndarray) -> np.ndarray:
        if self.colours < 2 or self.regressor not in ("xgboost", "forest"):
            return X
        bluer, redder = X[:, : self.colours - 1], X[:, 1 : self.colours]
        return np.hstack([X, bluer + redder, bluer - redder])

    def term(self, X: np.ndarray, grid: np.ndarray) -> Term:
        coefficients = np.asarray(self.regressor_.predict(self._widen(X))[:, : self.terms_], np.float32)
        arrays = self._series(grid, self.terms_), np.float32(self.level_), np.float32(self.power_)
        return Term(_series_density, arrays, coefficients)


def _series_density(xp: Any, arrays: Nest, coefficients: Array, grid: Array) -> Array:
    basis, level, power = arrays
    series = basis[0] + coefficients @ basis[1:]
    above = series - level * xp.max(series, axis=1, keepdims=True)
    return xp.exp(power * xp.log(xp.maximum(above, 1e-12)))
