"""GPz: a sparse Gaussian process with input-dependent noise (Almosallam, Jarvis and Roberts 2016)."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skyjury.density.base import DensityEstimator, Seed
from skyjury.density.blend import Answers, Term
from skyjury.density.grid import local_step
from skyjury.learning.arrays import Array, Nest
from skyjury.learning.blocks import map_rows
from skyjury.learning.folds import draw_seed
from skyjury.learning.scaling import Scaler, thin
from skyjury.learning.trainer import train
from skyjury.storage.schema import stored

MOST_DIRECTIONS = 16  # a basis function has as many parameters as this, squared


@stored(
    "gpz",
    1,
    "bases steps rescale z_max random_state n_features_in_ grid_ scaler_ axes_ centre_ scale_ forms_ "
    "noise_weights_ noise_offset_ precisions_ covariance_ mean_",
)
class GPz(DensityEstimator):
    """z = phi(x).w + noise, with `phi_j = exp(-|G_j (x - p_j)|^2 / 2)` and noise precision exp(phi.u + b).

    The bases and the noise are trained on mini-batches. Given those, w has a Gaussian posterior in closed
    form (`mean_`, `covariance_`), with one prior precision per weight (`precisions_`) set by the evidence.

    Parameters
    ----------
    bases
        How many basis functions, each with a full covariance.
    steps
        Batches of 256 rows; by default from the number of rows.
    rescale
        Whether to scale and whiten the features. Turn it off if they are already of order one.
    z_max
        The end of `grid_`; by default 5% beyond the training redshifts.
    random_state
        Fixes every random choice.
    """

    point_estimates = ("z_mean",)

    def __init__(
        self,
        *,
        bases: int = 50,
        steps: int | None = None,
        rescale: bool = True,
        z_max: float | None = None,
        random_state: Seed = 0,
    ) -> None:
        self.bases, self.steps, self.rescale = bases, steps, rescale
        self.z_max, self.random_state = z_max, random_state

    def predict(self, X: ArrayLike) -> np.ndarray:
        X = self._validate(X)
        return self._moments(X)[:, 0]

    def predict_variance(self, X: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """The two parts of the variance of the redshift.

        Parameters
        ----------
        X
            Shape (rows, features).

        Returns
        -------
        scarcity, noise
            Each of shape (rows,): from the scarcity of training rows (phi' S phi), and from noise.
        """
        _, scarcity, noise = self._moments(self._validate(X)).T
        return scarcity, noise

    def _fit(self, X: np.ndarray, z: np.ndarray, weight: np.ndarray) -> None:
        rng = np.random.default_rng(draw_seed(self.random_state))
        self.scaler_ = Scaler.robust(X, whiten=True) if self.rescale else None
        x = self.scaler_.transform(X) if self.scaler_ else X
        _, spread, axes = np.linalg.svd(thin(x, 5000) - x.mean(axis=0), full_matrices=False)
        self.axes_ = axes[: np.clip(np.sum(spread > 1e-3 * spread[0]), 1, MOST_DIRECTIONS)].T
        x = self._inputs(X)
        self.centre_, self.scale_ = float(z.mean()), float(z.std() or 1)
        t = ((z - self.centre_) / self.scale_).astype(np.float32)

        directions, bases = self.axes_.shape[1], min(self.bases, len(X) // 4 + 1)
        reach = np.sqrt(x.var(axis=0).sum()) or 1
        start = {
            "G": np.tile(np.eye(directions, dtype="f4") / reach, (bases, 1, 1)),
            "p": x[rng.choice(len(x), bases, replace=False), :-1].ravel(),
            "w": np.zeros(bases, "f4"),
            "u": np.zeros((bases, 1), "f4"),
            "b": np.zeros(1, "f4"),
        }
        steps = self.steps or int(np.clip(min(25 * len(X) ** 0.5, len(X)), 200, 20_000))
        decay = min(100 / len(X), 0.5)
        found = train(
            _loss, start, (x, t), steps=steps, rate=3e-2, decay=decay, sample_weight=weight, rng=rng
        )
        self.forms_, self.noise_weights_, self.noise_offset_ = _forms(np, found), found["u"][:, 0], found["b"]
        self._posterior(map_rows(_bases, self.forms_, x, compile_from=np.inf).astype(np.float64), t, weight)

    def _posterior(self, phi: np.ndarray, t: np.ndarray, weight: np.ndarray) -> None:
        weighted = phi.T * (weight * np.exp(_log_precision(np, phi, self.noise_weights_, self.noise_offset_)))
        hessian, pull, self.precisions_ = weighted @ phi, weighted @ t, np.ones(phi.shape[1])
        for remaining in reversed(range(20)):  # MacKay's updates
            self.covariance_ = np.linalg.inv(hessian + np.diag(self.precisions_))
            self.mean_ = self.covariance_ @ pull
            if remaining:
                determined = 1 - self.precisions_ * np.diag(self.covariance_)
                self.precisions_ = (determined / (self.mean_**2 + 1e-12)).clip(1e-4, 1e6)

    def _inputs(self, X: np.ndarray) -> np.ndarray:
        x = (self.scaler_.transform(X) if self.scaler_ else X) @ self.axes_
        return np.column_stack([x, np.ones(len(x), np.float32)])

    def _moments(self, X: np.ndarray) -> np.ndarray:
        """(rows, 3): the mean and both parts of the variance."""
        parameters = (self.forms_, self.mean_, self.covariance_, self.noise_weights_, self.noise_offset_)
        # In float64, on NumPy: the posterior's covariance is ill-conditioned.
        moments = map_rows(_moments, parameters, self._inputs(X), compile_from=np.inf)
        return moments * [self.scale_, self.scale_**2, self.scale_**2] + [self.centre_, 0, 0]

    def term(self, X: np.ndarray, grid: np.ndarray) -> Term:
        mean, scarcity, noise = self._moments(X).T
        width = np.maximum(np.sqrt(scarcity + noise), np.interp(mean, grid, local_step(grid)) / 2)
        centre = mean.clip(grid[0] - 3 * width, grid[-1] + 3 * width)
        return Term(_gaussians, (), np.column_stack([centre, width]).astype(np.float32))

    def _points(self, X: np.ndarray, grid: np.ndarray) -> Answers:
        return {"z_mean": self._moments(X)[:, 0]}


def _gaussians(xp: Any, arrays: Nest, code: Array, grid: Array) -> Array:
    return xp.exp(-0.5 * ((grid - code[:, :1]) / code[:, 1:]) ** 2)


def _forms(xp: Any, parameters: dict[str, Array]) -> Array:
    """Each |G (x - p)|^2 as a quadratic form in (x, 1), so that all bases are one matrix product."""
    G = parameters["G"]
    H = xp.concatenate([G, -G @ parameters["p"].reshape(len(G), -1, 1)], axis=2)
    return (H.mT @ H).reshape(len(G), -1).T


def _bases(xp: Any, forms: Array, x: Array) -> Array:
    return xp.exp(-0.5 * xp.maximum((x[:, :, None] * x[:, None, :]).reshape(len(x), len(forms)) @ forms, 0))


def _log_precision(xp: Any, phi: Array, u: Array, b: Array) -> Array:
    return xp.clip(phi @ u + b, -8, 12)


def _moments(xp: Any, parameters: Nest, x: Array) -> Array:
    forms, mean, covariance, u, b = parameters
    phi = _bases(xp, forms, x.astype(np.float64))
    scarcity = xp.sum(phi @ covariance * phi, axis=1)
    return xp.stack([phi @ mean, xp.maximum(scarcity, 0), xp.exp(-_log_precision(xp, phi, u, b))], axis=1)


def _loss(xp: Any, parameters: dict[str, Array], x: Array, t: Array) -> Array:
    phi = _bases(xp, _forms(xp, parameters), x)
    log_precision = _log_precision(xp, phi, parameters["u"][:, 0], parameters["b"])
    return xp.mean(xp.exp(log_precision) * (t - phi @ parameters["w"]) ** 2 - log_precision) / 2
