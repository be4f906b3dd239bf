"""The pilot fit: a Gaussian process whose evidence chooses the kernel and the level of the noise.

With G = K + diag(noise), the log evidence is L = -(n log 2 pi + log det G + t' G^-1 t) / 2 (Rasmussen and
Williams 2006, chapter 5). It is climbed with the average-information matrix in place of the Hessian (Gilmour,
Thompson and Cullis 1995, Biometrics 51, 1440), which costs no more than the gradient.
"""

from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from skyjury.regression.kernels import Kernel, in_blocks
from skyjury.regression.projection import Projection, squares
from skyjury.regression.sample import Sample

MOST_WIDTHS = 300  # more features than this share one width
MOST_STEPS = 30
# Width (over the square root of the number of features), amplitude, trend and noise level.
STARTS = [(0.5, 1, 0.3, 0.1), (1.5, 0.3, 1, 0.1), (1.5, 0.1, 0.5, 0.4), (1.5, 0.1, 0.1, 0.8)]
# A kernel narrower than the spacing of the rows fits noise as well as noise does, and hides the scatter.
NARROW_START, NARROW_MARGIN = (0.1, 1, 0.1, 0.1), 2
TOLERANCE = 0.15  # of the log evidence


class Pilot:
    """The process at one setting: `theta` holds the logs of widths, amplitude, trend and noise level."""

    def __init__(self, sample: Sample, shape: str, theta: np.ndarray) -> None:
        self.sample, self.theta = sample, theta
        values = np.exp(theta)
        amplitude, trend, self.level = values[-3:].tolist()
        # theta's trend is the variance of the whole linear part, so that its prior holds at any widths.
        self._reach = np.broadcast_to(values[:-3] ** -2, sample.x.shape[1])
        self.kernel = Kernel(shape, values[:-3], amplitude, trend / float(self._reach.sum()))
        self.noise = sample.noise(self.level)
        self._k, self._slope = self.kernel.local(sample.x, sample.x)
        G = self.kernel.linear(sample.x, sample.x)
        G += amplitude * self._k
        G += 1
        G.flat[:: len(G) + 1] += self.noise
        try:  # unlike SciPy's, NumPy's factorisation lets the other folds' threads run
            self._factor = np.linalg.cholesky(G).T
        except np.linalg.LinAlgError:
            self.evidence = self.objective = -np.inf
            return
        self.beta = lapack.dpotrs(self._factor, sample.t)[0]
        half_log_det = np.log(self._factor.diagonal()).sum()
        self.evidence = -half_log_det - (len(G) * np.log(2 * np.pi) + sample.t @ self.beta) / 2
        self._prior = _Prior(theta, *sample.x.shape)
        self.objective = self.evidence + self._prior.log_density

    @cached_property
    def _inverse(self) -> np.ndarray:
        upper = lapack.dpotri(self._factor)[0]
        inverse = upper + upper.T
        inverse.flat[:: len(upper) + 1] /= 2
        return inverse

    def mean(self, x: np.ndarray) -> np.ndarray:
        """The posterior mean at new rows."""
        return in_blocks(lambda block: self.kernel.times(block, self.sample.x, self.beta), x)

    def gradient(self, x: np.ndarray) -> np.ndarray:
        """(rows, p): of `mean`."""
        return self.kernel.gradient(x, self.sample.x, self.beta)

    def leave_one_out(self) -> tuple[np.ndarray, np.ndarray]:
        """Each row's residual from a fit without it, and the variance of that fit (noise aside)."""
        variance = 1 / self._inverse.diagonal()
        return self.beta * variance, variance - self.noise

    def held_out(self) -> tuple[np.ndarray, np.ndarray]:
        """Each row's prediction from a fit without it, and the variance of that fit."""
        residual, variance = self.leave_one_out()
        return self.sample.t - residual, variance.clip(0)

    def variance(self, x: np.ndarray) -> np.ndarray:
        """The posterior variance of the mean at new rows."""
        inverse = np.triu(lapack.dtrtri(self._factor)[0])
        projection = Projection(self.kernel, self.sample.x, inverse, self.level)
        return (self.kernel.diagonal(x) - in_blocks(lambda rows: squares(projection(rows)[0]), x)).clip(0)

    @cached_property
    def derivatives(self) -> tuple[np.ndarray, np.ndarray]:
        """The gradient of the evidence in theta, and the average information.

        With D_j = dG/dtheta_j and beta = G^-1 t they are (beta' D_j beta - trace(G^-1 D_j)) / 2 and
        (D_j beta)' G^-1 (D_k beta) / 2. For a width, with X = x / l, the kernel's
        local part gives D_ij = amplitude slope_ij (X_i - X_j)^2. Expanded, that needs only matrix products.
        """
        kernel, beta, inverse = self.kernel, self.beta, self._inverse
        X = self.sample.x / kernel.widths
        X2, column = X * X, beta[:, None]
        slope, M = self._slope, self._slope * inverse
        local = X2 * (slope @ column) - 2 * X * (slope @ (column * X)) + slope @ (column * X2)
        local_trace = 2 * (M.sum(axis=0) @ X2 - (X * (M @ X)).sum(axis=0))
        linear, linear_trace = kernel.trend * X * (beta @ X), kernel.trend * (X * (inverse @ X)).sum(axis=0)
        fraction, trend, trend_trace = self._reach / self._reach.sum(), linear.sum(axis=1), linear_trace.sum()
        widths = kernel.amplitude * local - 2 * (linear - fraction * trend[:, None])
        widths_trace = kernel.amplitude * local_trace - 2 * (linear_trace - fraction * trend_trace)
        if len(kernel.widths) == 1:
            widths, widths_trace = widths.sum(axis=1), widths_trace.sum(keepdims=True)
        fitted_noise = self.level * self.sample.profile / self.sample.weight
        D_beta = np.column_stack([widths, kernel.amplitude * (self._k @ beta), trend, fitted_noise * beta])
        traces = [
            kernel.amplitude * np.vdot(self._k, inverse),
            trend_trace,
            fitted_noise @ inverse.diagonal(),
        ]
        return (beta @ D_beta - np.concatenate([widths_trace, traces])) / 2, D_beta.T @ (inverse @ D_beta) / 2

    def fitted_settings(self) -> float:
        """How many of the numbers in theta the data have decided, rather than the prior."""
        information = self.derivatives[1]
        return float(np.linalg.solve(information + self._prior.precision(), information).trace())

    def on(self, sample: Sample, level: float | None = None) -> "Pilot":
        """The same kernel on other data."""
        theta = self.theta if level is None else np.append(self.theta[:-1], np.log(level))
        return Pilot(sample, self.kernel.shape, theta)

    def climb(self, rival: float = -np.inf) -> "Pilot":
        """The nearest maximum of the objective, or wherever it turns out that `rival` is out of reach."""
        pilot = self
        low, high = np.array([(-4, 7)] * (len(self.theta) - 3) + [(-7, 7), (-14, 7), (-18, 2)]).T
        for _ in range(MOST_STEPS if np.isfinite(self.objective) else 0):
            gradient, information = pilot.derivatives
            gradient = gradient + pilot._prior.gradient()
            free = np.where(gradient < 0, pilot.theta > low, pilot.theta < high)
            curvature = information * free * free[:, None] + pilot._prior.precision()
            step = np.linalg.solve(curvature, gradient * free) * free
            promise = gradient @ step / 2
            if promise < TOLERANCE or pilot.objective + 10 * promise + 1 < rival:
                break
            step *= min(1, 2 / abs(step).max())
            for length in (1, 0.4, 0.1):
                trial = Pilot(self.sample, self.kernel.shape, (pilot.theta + length * step).clip(low, high))
                if trial.objective > pilot.objective:
                    break
            else:
                break
            pilot = trial
        return pilot


def start_pilot(sample: Sample) -> Pilot:
    """The best of a few settings, from which to climb. A narrow kernel must win by a margin."""
    p = sample.x.shape[1]
    count = p if p <= MOST_WIDTHS else 1
    starts = [np.log([width * np.sqrt(p)] * count + rest) for width, *rest in [NARROW_START, *STARTS]]
    pilots = (Pilot(sample, "matern", theta) for theta in starts)
    narrow, wide = next(pilots), max(pilots, key=lambda pilot: pilot.objective)
    if 0 < narrow.objective - wide.objective <= NARROW_MARGIN:  # too close to call before the climbs
        narrow, wide = narrow.climb(), wide.climb()
    return narrow if narrow.objective > wide.objective + NARROW_MARGIN else wide


class _Prior:
    """The log widths follow Student's t about a common value, which is itself N(log sqrt p, 4).

    So the widths stay together, the more so the fewer the rows, while that of a feature which matters can
    break away. The other settings are normal.
    """

    FREEDOM = 3
    MEAN, PRECISION = np.array([-0.5, -1.5, -2]), 1 / np.array([6, 4, 6])

    def __init__(self, theta: np.ndarray, rows: int, features: int) -> None:
        widths, rest = theta[:-3] - np.log(features) / 2, theta[-3:] - self.MEAN
        common, spread = widths.sum() / len(widths), self.FREEDOM * 0.6 * rows / (rows + 40)
        for _ in range(4):  # reweighted least squares for the most probable common value
            weight = (self.FREEDOM + 1) / (spread + (widths - common) ** 2)
            common = weight @ widths / (weight.sum() + 1 / 4)
        self.offset = np.concatenate([widths - common, rest])
        self.weight = np.concatenate([weight, self.PRECISION])
        misfit = (self.FREEDOM + 1) * np.log1p((widths - common) ** 2 / spread).sum()
        self.log_density = -(misfit + common**2 / 4 + rest**2 @ self.PRECISION) / 2

    def gradient(self) -> np.ndarray:
        return -self.weight * self.offset

    def precision(self) -> np.ndarray:
        precision, weight = np.diag(self.weight), self.weight[:-3]
        precision[:-3, :-3] -= weight * weight[:, None] / (weight.sum() + 1 / 4)
        return precision
