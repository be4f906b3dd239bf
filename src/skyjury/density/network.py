"""An ensemble of mixture density networks (Bishop 1994)."""

from functools import partial
from typing import Any, Self

import numpy as np

from skyjury.density.base import DensityEstimator
from skyjury.density.grid import spacing
from skyjury.learning.blocks import sum_over
from skyjury.learning.folds import draw_seed
from skyjury.learning.network import Layers, forward, log_softmax, log_sum_exp, new_layers
from skyjury.learning.parallel import run_all
from skyjury.learning.scaling import SoftScaler
from skyjury.learning.trainer import train
from skyjury.storable import storable

# The components are Student's t. With 31 degrees of freedom it is nearly Gaussian, a little heavier in the
# tails, and three times cheaper on a grid: (1 + u^2/31)^-16 is four squarings, with no exponential.
FREEDOM = 31
LEAST_LOG_WIDTH = -6.0  # in standard deviations of the training redshifts


@storable
class MixtureNetwork(DensityEstimator):
    """f(z | x) is the mean over networks of sum_k w_k(x) t((z - m_k(x)) / s_k(x)) / s_k(x).

    Each network is trained by AdamW on the log likelihood, from its own random start.

    Parameters
    ----------
    networks, depth, width, components
        How many networks; their hidden layers, units per layer, and mixture components.
    steps
        Batches of 256 rows per network. By default 55 sqrt(objects), times `effort`.
    smoothing
        The weight decay is 0.1 times this for 10,000 objects, and falls with the root of their number.
    rescale, gain
        Whether to scale and whiten the features (turn it off if they are already of order one), and a factor
        on them. A larger gain lets the densities change faster with the features.
    noise_share
        How much of `fit`'s `noise` to shake the rows by. Beyond 10,000 objects it falls as objects^-1/4.
    noise_directions
        (sources, features): how each column of `fit`'s `noise` moves the features. By default, one source
        for each feature.
    """

    def __init__(
        self,
        *,
        networks: int = 2,
        depth: int = 4,
        width: int = 64,
        components: int = 8,
        steps: int | None = None,
        effort: float = 1.0,
        smoothing: float = 2.0,
        rescale: bool = True,
        gain: float = 1.0,
        noise_share: float = 0.4,
        noise_directions: np.ndarray | None = None,
        z_max: float | None = None,
        random_state: Any = 0,
    ) -> None:
        self.networks, self.depth, self.width, self.components = networks, depth, width, components
        self.steps, self.effort, self.smoothing = steps, effort, smoothing
        self.rescale, self.gain = rescale, gain
        self.noise_share, self.noise_directions = noise_share, noise_directions
        self.z_max, self.random_state = z_max, random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, noise: Any = None) -> Self:
        """`noise` (rows, sources) holds standard deviations, by which each row is shaken anew whenever it is
        drawn. That keeps the networks from learning the noise of the training rows by heart.
        """
        X, z, weight, groups, noise = self._prepare(X, y, sample_weight, groups, noise)
        self.scaler_ = SoftScaler().fit(X) if self.rescale else None
        self.centre_, self.scale_ = float(z.mean()), float(z.std() or 1)
        rng = np.random.default_rng(draw_seed(self.random_state))
        self.layers_ = []
        for _ in range(self.networks):
            layers = new_layers([X.shape[1], *[self.width] * self.depth, 3 * self.components], rng)
            _, centres, log_widths = layers[-1]["bias"].reshape(3, -1)
            centres[:] = np.quantile(z - self.centre_, (np.arange(self.components) + 0.5) / self.components)
            centres /= self.scale_
            log_widths[:] = -1
            self.layers_.append(layers)
        return self._train(X, z, weight, groups, noise, rng, share=1.0, rate=1e-2)

    def continue_fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, noise: Any = None
    ) -> Self:
        """Go on from the fitted networks, on more rows, for a part of the time of a fit."""
        rng = np.random.default_rng([1, draw_seed(self.random_state)])
        X, z, weight, groups, noise = self._prepare(X, y, sample_weight, groups, noise)
        return self._train(X, z, weight, groups, noise, rng, share=0.4, rate=6e-3)

    def _train(
        self, X: Any, z: Any, weight: Any, groups: Any, noise: Any, rng: Any, *, share: float, rate: float
    ) -> Self:
        objects = len(X) if groups is None else len(np.unique(groups))
        steps = self.steps or int(self.effort * np.clip(min(55 * objects**0.5, 0.7 * objects), 150, 40_000))
        scarcity = (10_000 / objects) ** 0.5
        decay, shake = 0.1 * self.smoothing * scarcity, self.noise_share * min(scarcity, 1) ** 0.5
        t = ((z - self.centre_) / self.scale_).astype(np.float32)
        noise = None if noise is None or not shake else (shake * noise).astype(np.float32)
        data = (self.encode(X, self.grid_), t) if noise is None else (X, t, noise)
        run = partial(train, steps=int(steps * share), rate=rate, decay=decay, sample_weight=weight)
        if noise is not None:
            run = partial(
                run, augment=partial(self._shake, rng.standard_normal((1 << 17, noise.shape[1]), "f4"))
            )
        starts = zip(self.layers_, rng.spawn(self.networks), strict=True)
        self.layers_ = run_all([partial(run, _loss, layers, data, rng=own) for layers, own in starts])
        return self

    def _shake(self, normals: np.ndarray, rng: Any, X: np.ndarray, t: np.ndarray, noise: np.ndarray) -> Any:
        start = rng.integers(len(normals) - len(X))  # a window on one pool is far cheaper than new draws
        moves = noise * normals[start : start + len(X)]
        if self.noise_directions is not None:
            moves = moves @ self.noise_directions
        return self.encode(X + moves, self.grid_), t

    def encode(self, X: np.ndarray, grid: np.ndarray) -> np.ndarray:
        return np.float32(self.gain) * (self.scaler_.transform(X) if self.scaler_ else X)

    def arrays(self, grid: np.ndarray) -> Any:
        return self.layers_, np.float32(self.centre_), np.float32(self.scale_)

    @staticmethod
    def density(xp: Any, arrays: Any, code: Any, grid: Any) -> Any:
        networks, centre, scale = arrays
        parts = zip(*[_mixture(xp, layers, code) for layers in networks], strict=True)
        log_shares, centres, log_widths = (xp.concatenate(part, axis=1).T for part in parts)
        centres = xp.clip(centre + scale * centres, 2 * grid[0] - grid[-1], 2 * grid[-1] - grid[0])
        # A peak narrower than half a step could fall between the grid's points.
        sharpness = 1 / xp.maximum(scale * xp.exp(xp.minimum(log_widths, 10)), spacing(grid) / 2)

        def component(height: Any, centre: Any, sharpness: Any) -> Any:
            fall = grid - centre[:, None]
            fall *= sharpness[:, None]
            fall *= fall
            fall += 1
            for _ in range(4):
                fall *= fall
            return height[:, None] / fall

        with np.errstate(over="ignore"):  # far from the centre the divisor is infinite, and rightly so
            return sum_over(xp, component, xp.exp(log_shares) * sharpness, centres, sharpness * FREEDOM**-0.5)


def _mixture(xp: Any, layers: Layers, x: Any) -> tuple[Any, Any, Any]:
    logits, centres, log_widths = xp.split(forward(xp, layers, x), 3, axis=1)
    return log_softmax(xp, logits), centres, xp.maximum(log_widths, LEAST_LOG_WIDTH)


def _loss(xp: Any, layers: Layers, x: Any, t: Any) -> Any:
    log_shares, centres, log_widths = _mixture(xp, layers, x)
    u = (t[:, None] - centres) * xp.exp(-log_widths)
    return -xp.mean(
        log_sum_exp(xp, log_shares - log_widths - (FREEDOM + 1) / 2 * xp.log(1 + u * u / FREEDOM))
    )
