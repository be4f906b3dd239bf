"""What the guarded methods share: kernel, noise and error bars all come from the pilot."""

from abc import abstractmethod
from functools import partial
from typing import ClassVar

import numpy as np

from skyjury.errors import InputError
from skyjury.regression.base import FITTED_FIELDS, BayesianRegressor
from skyjury.regression.eigenbasis import Eigenbasis
from skyjury.regression.evidence import no_signal
from skyjury.regression.imputation import Function
from skyjury.regression.kernels import in_blocks
from skyjury.regression.model_selection import select
from skyjury.regression.outliers import widening
from skyjury.regression.projection import Projection, squares
from skyjury.regression.sample import Sample

DOUBT = 1.25  # stands in for an average over the kernels that the data allow, at none of its cost
GUARDED_FIELDS = (
    f"noise logs max_centres random_state {FITTED_FIELDS} kernel_ doubt_ inflation_ centres_ pilot_weights_ "
    "explained_ weights_ evidence_"
)


class GuardedRegressor(BayesianRegressor):
    """A method's mean f within the pilot's error bar.

    The variance of a new value is (1.25 v0 + noise) (n + q) / (n - q) + (f - f0)^2, where f0 and v0 are the
    pilot's mean and variance and q is the number of its settings that the data decided. A sparse model's own
    variance is too small, and with a local kernel it shrinks away from the data.

    Parameters
    ----------
    noise
        "learnt" from the features, if the evidence supports that; "constant"; or "relative" to the value.
    logs
        Take logarithms of positive features, and with learnt noise of the target, where the evidence prefers.
    max_centres
        The most rows that carry a basis function. Beyond it, time and memory are linear in the rows.
    random_state
        Picks the rows of the pilot and the centres.

    Attributes
    ----------
    evidence_
        The log marginal likelihood of the targets, in their own units.
    log_features_, log_target_
        Which logarithms were taken.
    kernel_
        The pilot's; its `widths` are in standard deviations of each feature.
    scatter_
        The typical standard deviation of the noise beyond the error bars (of the logarithm, if taken).
    outliers_
        The numbers of the rows that were left out, as too far from the fit.
    """

    weights_: np.ndarray
    on_pilots_basis: ClassVar[bool] = True  # whether `weights_` are those of `centres_`

    def __init__(
        self,
        *,
        noise: str = "learnt",
        logs: bool = True,
        max_centres: int = 1500,
        random_state: int | None = 0,
    ) -> None:
        self.noise = noise
        self.logs = logs
        self.max_centres = max_centres
        self.random_state = random_state

    @abstractmethod
    def _fit_mean(self, eigenbasis: Eigenbasis, rows: np.ndarray) -> float:
        """Set `weights_`. Returns the log evidence, less that of no signal."""

    def _mean(self, x: np.ndarray) -> np.ndarray:
        return self.kernel_.times(x, self.centres_, self.weights_)

    def _gradient(self) -> Function | None:
        return partial(self.kernel_.gradient, centres=self.centres_, weights=self.weights_)

    def _fit(self, raw: Sample, rows: np.ndarray) -> None:
        if self.max_centres < 1:
            raise InputError(f"max_centres must be 1 or more, not {self.max_centres}.")
        chosen = select(raw, self.imputer_, self.noise, self.logs, self.max_centres, robust=True)
        self.units_, self.kernel_, self.profile_ = chosen.units, chosen.kernel, chosen.profile
        self.scatter_ = float(np.sqrt(chosen.level) * chosen.units.target_scale)
        self.population_, self.outliers_ = chosen.population, np.sort(np.delete(rows, chosen.kept))
        n, q = len(chosen.kept), min(chosen.fitted_settings, len(chosen.kept) / 3)
        self.doubt_, self.inflation_ = DOUBT, (n + q) / (n - q) * widening(1 - n / len(raw))

        eigenbasis = Eigenbasis(chosen.sample, chosen.kernel, chosen.level, self.max_centres)
        self.centres_, self.pilot_weights_ = eigenbasis.centres, eigenbasis.weights(eigenbasis.process)
        self.explained_ = eigenbasis.explained()
        gain = self._fit_mean(eigenbasis, rows[chosen.kept])
        self.evidence_ = no_signal(chosen.sample.t, eigenbasis.noise) + gain + chosen.log_jacobian

    def _moments(self, x: np.ndarray) -> np.ndarray:
        level = (self.scatter_ / self.units_.target_scale) ** 2
        projection = Projection(self.kernel_, self.centres_, self.explained_, level)
        weights = np.column_stack([self.pilot_weights_, *[self.weights_] * self.on_pilots_basis])

        def of_block(x: np.ndarray) -> np.ndarray:
            explained, means = projection(x, weights)
            mean, pilot_mean = means[:, 1] if self.on_pilots_basis else self._mean(x), means[:, 0]
            uncertain = (self.kernel_.diagonal(x) - squares(explained)).clip(0)
            noise = self._noise(x, pilot_mean)
            variance = (self.doubt_ * uncertain + noise) * self.inflation_ + (mean - pilot_mean) ** 2
            return np.column_stack([mean, variance, noise])

        return in_blocks(of_block, x)
