"""What the methods as published share: their own error bars, on a basis that cross-validation chooses."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from skyjury.errors import InputError, check_choice
from skyjury.regression.base import FITTED_FIELDS, BayesianRegressor
from skyjury.regression.basis import Basis
from skyjury.regression.evidence import LinearPosterior, no_signal
from skyjury.regression.kernels import Kernel, in_blocks
from skyjury.regression.model_selection import PILOT_ROWS, select
from skyjury.regression.sample import Sample, Units

BASES = ("auto", "linear", "kernel")
WIDTHS = (0.1, 0.2, 0.5, 1.0, 2.0)  # times the square root of the number of features
FOLDS = 5
MOST_CENTRES = 1500
PUBLISHED_FIELDS = (
    f"basis width noise logs random_state {FITTED_FIELDS} "
    "basis_ posterior_ evidence_ directions_ centre_rows_"
)


class PublishedRegressor(BayesianRegressor):
    """A method of Vetrov and Kropotov, with the posterior variance of its own weights.

    With as many basis functions as rows, REVR and IREVR interpolate the noise. So the basis is chosen by
    5-fold cross-validation among those with under half as many: linear ones, and Gaussians on some rows.

    Parameters
    ----------
    basis
        "linear", "kernel", or "auto" for either.
    width
        Of the Gaussians, in standard deviations of the features. By default it is cross-validated too.
    noise, logs
        As for the guarded methods. Error bars, limits, logarithms and noise that is not constant call for a
        pilot fit, which then decides them. No row is left out as an outlier.
    random_state
        Picks the rows that carry a basis function.

    Attributes
    ----------
    basis_, posterior_
        The basis functions, and the distribution of their weights.
    evidence_, log_features_, log_target_, scatter_
        As for the guarded methods.
    """

    def __init__(
        self,
        *,
        basis: str = "auto",
        width: float | None = None,
        noise: str = "constant",
        logs: bool = False,
        random_state: int | None = 0,
    ) -> None:
        self.basis = basis
        self.width = width
        self.noise = noise
        self.logs = logs
        self.random_state = random_state

    @abstractmethod
    def _solve(self, basis: Basis, sample: Sample, noise: np.ndarray, scale: float | None) -> LinearPosterior:
        """The posterior under noise of `scale` times `noise`. A scale of None is fitted."""

    def _sizes(self, rows: int) -> list[int]:
        """The numbers of kernel centres to try."""
        return _ladder(rows)

    def _fit(self, raw: Sample, rows: np.ndarray) -> None:
        check_choice("basis", self.basis, BASES)
        if self.width is not None and not self.width > 0:
            raise InputError(f"The width must be positive, not {self.width}.")
        scale = None
        exact = raw.x_errors is None and raw.side is None and not (raw.known.any() or np.isnan(raw.x).any())
        if self.logs or self.noise != "constant" or not exact:
            chosen = select(raw, self.imputer_, self.noise, self.logs, MOST_CENTRES, robust=False)
            self.units_, self.population_, self.profile_ = chosen.units, chosen.population, chosen.profile
            sample, level = chosen.sample, chosen.level
            if sample.known.any() or self.profile_:
                scale = 1.0
        else:
            self.units_, self.population_ = Units.of(raw), None
            sample, level, self.profile_ = self.units_.standardise(raw), 1.0, None
        noise = sample.noise(level)

        bases = list(self._candidates(sample.x))
        basis = self._choose_basis(bases, sample[:PILOT_ROWS], noise[:PILOT_ROWS], scale)
        posterior = self._solve(basis, sample, noise, scale)
        self.basis_, columns = basis.pruned(posterior.weights)
        self.posterior_ = replace(posterior, weights=posterior.weights[columns], root=posterior.root[columns])
        self.scatter_ = float(np.sqrt(level * posterior.scale) * self.units_.target_scale)
        jacobian = self.units_.log_jacobian(raw[raw.detected])
        self.evidence_ = no_signal(sample.t, noise * posterior.scale) + posterior.gain + jacobian
        self.directions_, self.outliers_ = posterior.root.shape[1], rows[:0]
        self.centre_rows_ = rows[basis.used_centres(posterior.weights)]

    def _candidates(self, x: np.ndarray) -> Iterator[Basis]:
        rows, p = x.shape
        kernels = [
            Kernel("gaussian", np.array([width]), 1, 0)
            for width in ([self.width] if self.width else np.sqrt(p) * np.array(WIDTHS))
        ]
        if self.basis != "kernel":
            if p < min(rows, PILOT_ROWS) / 2:
                yield Basis(np.eye(p), kernels[0], x[:0])
            else:
                components = np.linalg.svd(x[:PILOT_ROWS], full_matrices=False)[2].T
                yield from (Basis(components[:, :k], kernels[0], x[:0]) for k in _ladder(rows))
        if self.basis != "linear":
            yield from (Basis(np.empty((p, 0)), k, x[:size]) for k in kernels for size in self._sizes(rows))

    def _choose_basis(
        self, bases: list[Basis], sample: Sample, noise: np.ndarray, scale: float | None
    ) -> Basis:
        """The smallest basis whose held-out error is within one standard error of the least.

        A larger one that wins by chance may be wild just beyond the training rows.
        """
        if len(bases) == 1 or len(sample) == 1:
            return bases[0]
        squares = np.array([self._held_out_squares(basis, sample, noise, scale) for basis in bases])
        excess = squares - squares[squares.mean(axis=1).argmin()]
        margin = np.minimum(excess.std(axis=1), squares.std(axis=1).min()) / np.sqrt(len(sample))
        close = np.flatnonzero(excess.mean(axis=1) <= margin)
        return bases[min(close, key=lambda i: (len(bases[i]), excess[i].mean()))]

    def _held_out_squares(
        self, basis: Basis, sample: Sample, noise: np.ndarray, scale: float | None
    ) -> np.ndarray:
        """Squared residuals in units of the noise. Held-out rows carry no centre, as new rows carry none."""
        squares, fold = np.empty(len(sample)), np.arange(len(sample)) % FOLDS
        for k in range(min(FOLDS, len(sample))):
            held = fold == k
            blind = replace(basis, centres=sample.x[~held][: len(basis.centres)])
            weights = self._solve(blind, sample[~held], noise[~held], scale).weights
            squares[held] = (sample.t[held] - blind(sample.x[held]) @ weights) ** 2 / noise[held]
        return squares

    def _mean(self, x: np.ndarray) -> np.ndarray:
        return self.basis_(x) @ self.posterior_.weights

    def _moments(self, x: np.ndarray) -> np.ndarray:
        def of_block(x: np.ndarray) -> np.ndarray:
            design = self.basis_(x)
            mean = design @ self.posterior_.weights
            noise = self._noise(x, mean)
            return np.column_stack([mean, ((design @ self.posterior_.root) ** 2).sum(axis=1) + noise, noise])

        return in_blocks(of_block, x)


def _ladder(rows: int) -> list[int]:
    """Sizes of basis, none of which comes near the number of rows."""
    return [size for size in (2, 4, 8, 16, 32, 64, 128) if size < rows / 2] or [0]
