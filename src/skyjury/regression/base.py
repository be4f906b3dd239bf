"""The scikit-learn contract of every regression method: checks, units, and the form of the answer."""

from abc import ABC, abstractmethod
from inspect import cleandoc
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from skyjury.errors import InputError
from skyjury.learning.donors import Donors
from skyjury.learning.parallel import blas_threads
from skyjury.regression.imputation import Function, Imputer
from skyjury.regression.limits import sides
from skyjury.regression.noise import Profile
from skyjury.regression.population import Inputs, Population
from skyjury.regression.prediction import Prediction
from skyjury.regression.sample import Sample, Units, distinct_rows

FITTED_FIELDS = (
    "n_features_in_ imputer_ largest_ units_ population_ profile_ scatter_ outliers_ "
    "log_features_ log_target_"
)


class BayesianRegressor(RegressorMixin, BaseEstimator, ABC):
    """A subclass predicts in standard units, at features that are complete and exact."""

    random_state: int | None
    units_: Units
    population_: Population | None
    profile_: Profile | None
    scatter_: float
    outliers_: np.ndarray

    def __init_subclass__(cls, **options: object) -> None:
        """A method that has its family's constructor gets the family's account of the parameters too."""
        super().__init_subclass__(**options)
        _, heading, rest = (cls.__mro__[1].__doc__ or "").partition("Parameters\n")
        if cls.__doc__ and heading and "__init__" not in vars(cls):
            cls.__doc__ = f"{cleandoc(cls.__doc__)}\n\n{cleandoc(heading + rest)}"

    @abstractmethod
    def _fit(self, raw: Sample, rows: np.ndarray) -> None:
        """Set the attributes above and the method's own. `rows` says where `raw`'s stood in the input."""

    @abstractmethod
    def _mean(self, x: np.ndarray) -> np.ndarray:
        """The prediction at standard features."""

    @abstractmethod
    def _moments(self, x: np.ndarray) -> np.ndarray:
        """(rows, 3): the mean, the whole variance of a new value, and the part of that which is noise."""

    def _gradient(self) -> Function | None:
        """The gradient of `_mean`, if the method knows it."""
        return None

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        errors: ArrayLike | None = None,
        feature_errors: ArrayLike | None = None,
        limits: ArrayLike | None = None,
    ) -> Self:
        """Learn from labelled rows.

        Parameters
        ----------
        X
            Shape (rows, features), with NaN for a missing value.
        y
            Shape (rows,).
        sample_weight
            Shape (rows,). A row of weight 2 counts as two identical rows, and only the ratios matter.
        errors
            Shape (rows,): the standard deviations of y. An intrinsic scatter is fitted on top of them.
        feature_errors
            The standard deviations of X, in its shape or as (features,). NaN stands for a typical one.
        limits
            Shape (rows,): "<" where y is an upper limit, ">" where it is a lower one, and else "".

        Returns
        -------
        self
        """
        x, t = validate_data(
            self, X, y, dtype=np.float64, ensure_all_finite="allow-nan", ensure_min_samples=2, y_numeric=True
        )
        weight = _per_row("sample_weight", sample_weight, len(t), 1)
        if not weight.any():
            raise InputError("Every weight is zero. At least one row must have a positive weight.")
        known, x_errors = _per_row("errors", errors, len(t), 0) ** 2, _per_cell(feature_errors, x)
        given = Sample(
            x, t.astype(np.float64), known, weight, np.ones(len(t)), x_errors, sides(limits, len(t))
        )
        raw, rows = distinct_rows(given, self.random_state)
        self.imputer_ = Imputer(Donors(raw.x))
        # NumPy and SciPy each bring a pool of BLAS threads, and on matrices this small the two only fight.
        with blas_threads(1):
            self._fit(raw, rows)
        self.largest_ = float(raw.t[~np.isin(rows, self.outliers_)].max(initial=raw.t.min()))
        self.log_features_, self.log_target_ = self.units_.log_floor > 0, self.units_.log_target
        return self

    def predict(
        self,
        X: ArrayLike,
        return_std: bool = False,
        errors: ArrayLike | None = None,
        feature_errors: ArrayLike | None = None,
    ) -> np.ndarray | tuple[np.ndarray, np.ndarray]:
        """Predict the target.

        Parameters
        ----------
        X, errors, feature_errors
            As in `predict_interval`.
        return_std
            Also return the standard deviation of a new value about the prediction.

        Returns
        -------
        prediction, or prediction and std
            Each of shape (rows,), in the target's units.
        """
        answer = self.predict_interval(X, errors, feature_errors)
        return (answer.prediction, answer.std) if return_std else answer.prediction

    def predict_interval(
        self, X: ArrayLike, errors: ArrayLike | None = None, feature_errors: ArrayLike | None = None
    ) -> Prediction:
        """Predict the target, with its standard deviation and 90% interval.

        Parameters
        ----------
        X
            Shape (rows, features), with NaN for a missing value.
        errors
            Shape (rows,). With them the answer is for a value measured with these error bars, and without
            them for the true value.
        feature_errors
            As in `fit`, for the features that had errors there. Without them the training rows' typical
            errors are taken; 0 says that the features are exact.

        Returns
        -------
        Prediction
            The arrays `prediction`, `std`, `lower` and `upper`, of shape (rows,), in the target's units.
        """
        check_is_fitted(self)
        given = validate_data(self, X, dtype=np.float64, ensure_all_finite="allow-nan", reset=False)
        units, inputs = self.units_, Inputs(self.imputer_, self.units_, self.population_)
        x, shift, spread = inputs.propagate(
            given, _per_cell(feature_errors, given), self._mean, self._gradient()
        )
        mean, variance, noise = self._moments(x).T
        mean, variance = mean + shift, variance + spread
        square = units.target_scale**2
        if units.log_target:
            shifted = Prediction.log_normal(
                units.target(mean), variance * square, noise * square, self.largest_ + units.offset
            )
            answer = shifted.less(units.offset)
        else:
            answer = Prediction.normal(units.target(mean), np.sqrt(variance) * units.target_scale)
        return answer.widened(None if errors is None else _per_row("errors", errors, len(x), 0))

    def _noise(self, x: np.ndarray, mean: np.ndarray) -> np.ndarray:
        """The variance of the fitted noise, in standard units."""
        profile = np.ones(len(x)) if self.profile_ is None else self.profile_(x, mean)
        return (self.scatter_ / self.units_.target_scale) ** 2 * profile

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _per_row(name: str, given: ArrayLike | None, rows: int, default: float) -> np.ndarray:
    values = np.asarray(default if given is None else given, dtype=np.float64)
    if values.shape not in ((), (rows,)) or not np.all((values >= 0) & np.isfinite(values)):
        raise InputError(f"{name} must hold one finite number, zero or more, for each of the {rows} rows.")
    return np.broadcast_to(values, rows)


def _per_cell(given: ArrayLike | None, X: np.ndarray) -> np.ndarray | None:
    """The features' errors. A missing value has none."""
    if given is None:
        return None
    errors = np.asarray(given, dtype=np.float64)
    errors = errors[:, None] if X.shape[1] == errors.ndim == 1 else errors
    if errors.shape not in ((), (1, 1), X.shape[1:], X.shape) or (errors < 0).any():
        raise InputError(f"feature_errors must be zero or more, and have the shape of X, which is {X.shape}.")
    return np.where(np.isnan(X), 0, errors)
