"""Errors on the features: the distribution of their true values, and what it says of each measured row.

Noise spreads the measured values further than the true ones, which flattens a fit. A fit to the expected true
values is not flattened (regression calibration), and what is left unknown of them adds to the target's noise.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import softmax

from skyjury.regression.imputation import Function, Imputer
from skyjury.regression.kernels import in_blocks
from skyjury.regression.sample import Sample, Units
from skyjury.storage.schema import stored

WIDEST = 1e3  # an error bar in standard units; a wider one says no less
MOST_STEPS, TOLERANCE = 50, 0.02  # of the log likelihood
MOST_COMPONENTS = 3
FEW_AXES = 4  # features with errors; beyond, the cost of following each axis outgrows all else
NEGLIGIBLE = 0.2  # under errors of this fraction of the spread, the shape of the distribution does not matter


@stored("feature-population", 1, "noisy exact fractions coefficients covariances typical reach")
@dataclass(frozen=True)
class Population:
    """The true values of the q `noisy` features, in standard units, as a mixture of K normal distributions.

    Component k has the mean `coefficients[k]` @ [1, the `exact` features].
    """

    noisy: np.ndarray  # (q,) numbers of features
    exact: np.ndarray  # (r,)
    fractions: np.ndarray  # (K,)
    coefficients: np.ndarray  # (K, q, 1 + r)
    covariances: np.ndarray  # (K, q, q)
    typical: np.ndarray  # (q,) the variance of a measurement whose error bar is not known
    reach: float = 3.0  # standard deviations; a row further out is pulled in no more than one this far out

    @classmethod
    def fit(cls, sample: Sample, most: int = MOST_COMPONENTS) -> Self | None:
        """With as many components, up to `most`, as the BIC asks for. None if no feature has an error."""
        if sample.x_errors is None or not (has_errors := (sample.x_errors > 0).any(axis=0)).any():
            return None
        noisy, exact = np.flatnonzero(has_errors), np.flatnonzero(~has_errors)
        exact = exact if len(exact) < len(sample) / 4 else exact[:0]  # more would explain the noise too
        squares, q = sample.x_errors[:, noisy].clip(max=WIDEST) ** 2, len(noisy)
        typical = np.nanmean(np.minimum(squares, np.nanquantile(squares, 0.95, axis=0)), axis=0)
        start = cls(noisy, exact, np.ones(1), np.zeros((1, q, 1 + len(exact))), np.eye(q)[None], typical)
        fitted, likelihood = start._climbed(sample)

        parameters = 1 + start.coefficients.size + q * (q + 1) / 2  # of a component
        for count in range(2, most + 1):
            if typical.max() < NEGLIGIBLE**2 or len(sample) < 7 * count * parameters:
                break
            richer, higher = fitted._split()._climbed(sample)
            if higher - likelihood < parameters * np.log(len(sample)) / 2:
                break
            fitted, likelihood = richer, higher
        return fitted

    def design(self, x: np.ndarray) -> np.ndarray:
        """(n, 1 + r): what the `coefficients` multiply."""
        return np.column_stack([np.ones(len(x)), x[:, self.exact]])

    def variances(self, sample: Sample) -> np.ndarray:
        """(n, q): of the training rows' measurements."""
        assert sample.x_errors is not None
        squares = sample.x_errors[:, self.noisy].clip(max=WIDEST) ** 2
        return np.where(np.isnan(squares), self.typical, squares)

    def propagate(self, x: np.ndarray, errors: np.ndarray, function: Function) -> np.ndarray:
        """(n, p + 1): the expected true features, and the variance of `function` that their errors cause.

        A value without an error bar (NaN) stays as it is, with the typical variance. The variance comes from
        two points along each axis of the row's covariance, which is exact for a parabola.
        """
        squares = errors[:, self.noisy].clip(max=WIDEST) ** 2
        likelihood, means, covariances = self._posterior(x, np.nan_to_num(squares))
        chance = softmax(likelihood, axis=0)[..., None]
        mean = (chance * means).sum(axis=0)
        covariance = (chance[..., None] * (covariances + _outer(means - mean))).sum(axis=0)
        extra = np.where(np.isnan(squares), self.typical, 1e-9 * squares + 1e-30)
        axes = np.linalg.cholesky(covariance + extra[:, None] * np.eye(len(self.noisy)))
        x, step, variance = x.copy(), np.zeros_like(x), np.zeros(len(x))
        x[:, self.noisy] = mean
        centre = function(x)
        for axis in np.moveaxis(axes, 2, 0):
            step[:, self.noisy] = np.sqrt(3) * axis
            above, below = function(x + step), function(x - step)
            variance += (above - below) ** 2 / 12 + (above + below - 2 * centre) ** 2 / 18
        return np.column_stack([x, variance])

    def propagate_along(self, x: np.ndarray, errors: np.ndarray, gradient: Function) -> np.ndarray:
        """`propagate` to first order, g' C g, for a function of this `gradient` g. No row's C is formed."""
        squares = errors[:, self.noisy].clip(max=WIDEST) ** 2
        variance, measured, q = np.nan_to_num(squares).T, x[:, self.noisy].T, len(self.noisy)
        likelihood, means, roots = [], [], []
        for fraction, coefficients, covariance in zip(
            self.fractions, self.coefficients, self.covariances, strict=True
        ):
            total = np.repeat(covariance[None], len(x), axis=0)
            total[:, range(q), range(q)] += variance.T
            roots.append(root := np.ascontiguousarray(np.linalg.cholesky(total).transpose(1, 2, 0)))
            white = _forward(root, measured - coefficients @ self.design(x).T)
            square = (white**2).sum(axis=0)
            likelihood.append(np.log(fraction) - square / 2 - np.log(root.diagonal()).sum(axis=1))
            pull = _forward(root.swapaxes(0, 1)[::-1, ::-1], white[::-1])[::-1]
            means.append(
                measured - variance * pull / np.maximum(np.sqrt(square) / (self.reach + np.sqrt(q)), 1)
            )
        chance = softmax(likelihood, axis=0)
        x, mean = x.copy(), (chance[:, None] * means).sum(axis=0)
        x[:, self.noisy] = mean.T
        g = gradient(x)[:, self.noisy].T
        spread = (g**2 * np.where(np.isnan(squares), self.typical, squares).T).sum(axis=0)
        for weight, own, root in zip(chance, means, roots, strict=True):
            spread += weight * (
                ((own - mean) * g).sum(axis=0) ** 2 - (_forward(root, variance * g) ** 2).sum(0)
            )
        return np.column_stack([x, spread.clip(0)])

    def _posterior(self, x: np.ndarray, variance: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each component and row (K, n): the log likelihood, and the true values' mean and covariance."""
        measured, noise = x[:, self.noisy], variance[:, None] * np.eye(len(self.noisy))
        total = self.covariances[:, None] + noise
        precision, offset = np.linalg.inv(total), measured - self.design(x) @ self.coefficients.mT
        pull = (precision @ offset[..., None])[..., 0]
        square = (pull * offset).sum(axis=2).clip(0)
        likelihood = np.log(self.fractions)[:, None] - (square + np.linalg.slogdet(total)[1]) / 2
        pull /= np.maximum(np.sqrt(square) / (self.reach + np.sqrt(len(self.noisy))), 1)[..., None]
        return likelihood, measured - variance * pull, noise - _outer(variance) * precision

    def _climbed(self, sample: Sample) -> tuple[Self, float]:
        """After expectation-maximisation, and the log likelihood there."""
        fitted, before, design, variance = self, -np.inf, self.design(sample.x), self.variances(sample)
        prior = np.diag(self.typical.clip(1e-12, 1))  # one row's worth keeps a covariance from collapsing
        for _ in range(MOST_STEPS):
            likelihood, means, covariances = fitted._posterior(sample.x, variance)
            each = np.logaddexp.reduce(likelihood)
            if abs((now := float(each @ sample.weight)) - before) < TOLERANCE:
                break
            before, weight = now, np.exp(likelihood - each) * sample.weight + 1e-9
            weighted, rows = design.T * weight[:, None], weight.sum(axis=1)
            coefficients = np.linalg.solve(weighted @ design + 1e-6 * np.eye(len(design.T)), weighted @ means)
            total = np.einsum("kn,knij->kij", weight, covariances + _outer(means - design @ coefficients))
            fitted = replace(
                self,
                fractions=rows / rows.sum(),
                coefficients=coefficients.mT,
                covariances=(total + prior) / rows.clip(1)[:, None, None],
            )
        return fitted, now

    def _split(self) -> Self:
        """With the largest component cut in two across its longest axis."""
        k = (self.fractions * np.trace(self.covariances, axis1=1, axis2=2)).argmax()
        sizes, axes = np.linalg.eigh(self.covariances[k])
        step, order = 0.7 * np.sqrt(sizes[-1]) * axes[:, -1], [*range(len(self.fractions)), k]
        fractions, coefficients, covariances = (
            self.fractions[order],
            self.coefficients[order],
            self.covariances[order],
        )
        fractions[[k, -1]] /= 2
        coefficients[[k, -1], :, 0] += [step, -step]
        covariances[[k, -1]] -= _outer(step)
        return replace(self, fractions=fractions, coefficients=coefficients, covariances=covariances)


def _forward(lower: np.ndarray, values: np.ndarray) -> np.ndarray:
    """L^-1 v for each row's triangular L (q, q, n) and v (q, n). SciPy's solver would loop over the rows."""
    solved = np.empty(values.shape)
    for i, row in enumerate(lower):
        solved[i] = (values[i] - np.einsum("jn,jn->n", row[:i], solved[:i])) / row[i]
    return solved


def _outer(vectors: np.ndarray) -> np.ndarray:
    return vectors[..., None] * vectors[..., None, :]


@dataclass(frozen=True)
class Inputs:
    """The way from a user's features, with their missing values and errors, to what a method sees."""

    imputer: Imputer
    units: Units
    population: Population | None

    def propagate(
        self, X: np.ndarray, errors: np.ndarray | None, mean: Function, gradient: Function | None = None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Standard features (n, p), and the shift (n,) and variance (n,) of the fitted `mean` about them."""
        filled, population, p = self.imputer.fill(X), self.population, X.shape[1]
        x = self.units.features(filled)
        shift, variance = self.imputer.effect(X, lambda rows: mean(self.units.features(rows)))
        if population is None:
            return x, shift, variance
        errors = self.units.feature_errors(filled, np.full(X.shape, np.nan) if errors is None else errors)
        both = np.hstack([x, np.where(np.isnan(X), 0, errors)])
        if gradient and len(population.noisy) > FEW_AXES:
            found = in_blocks(
                lambda rows: population.propagate_along(rows[:, :p], rows[:, p:], gradient), both
            )
        else:
            found = in_blocks(lambda rows: population.propagate(rows[:, :p], rows[:, p:], mean), both)
        return found[:, :p], shift, variance + found[:, p]

    def standardise(self, raw: Sample, mean: Function, gradient: Function | None = None) -> Sample:
        """Training rows, each with as much more noise as the uncertainty of its features matters."""
        x, shift, variance = self.propagate(raw.x, raw.x_errors, mean, gradient)
        sample = self.units.standardise(replace(raw, x_errors=None))
        return replace(sample, x=x, known=sample.known + shift**2 + variance)
