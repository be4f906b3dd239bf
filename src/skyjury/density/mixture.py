"""Mixture density networks (Bishop 1994)."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from skyjury.density.blend import Term
from skyjury.density.grid import steps_along
from skyjury.density.network import NETWORK_FIELDS, DensityNetwork, with_network_parameters
from skyjury.learning.arrays import Array, Nest
from skyjury.learning.blocks import sum_over
from skyjury.learning.network import Layers, forward, log_softmax, log_sum_exp
from skyjury.storage.schema import stored

# The components are Student's t. With 31 degrees of freedom it is nearly Gaussian, a little heavier in the
# tails, and three times cheaper on a grid: (1 + u^2/31)^-16 is four squarings, with no exponential.
SQUARINGS = 4
FREEDOM = 2 ** (SQUARINGS + 1) - 1
LEAST_LOG_WIDTH = -6.0  # in standard deviations of the training redshifts


@with_network_parameters
@stored("mixture-network", 2, f"{NETWORK_FIELDS} centre_ scale_ squarings_ least_log_width_")
class MixtureNetwork(DensityNetwork):
    """f(z | x) = sum_k w_k(x) t((z - m_k(x)) / s_k(x)) / s_k(x), over `components` peaks, 8 by default.

    {parameters}
    """

    def _start(self, z: np.ndarray) -> np.ndarray:
        components, self.squarings_, self.least_log_width_ = self.components or 8, SQUARINGS, LEAST_LOG_WIDTH
        self.centre_, self.scale_ = float(z.mean()), float(z.std() or 1)
        centres = (np.quantile(z, (np.arange(components) + 0.5) / components) - self.centre_) / self.scale_
        return np.r_[np.zeros(components), centres, np.full(components, -1)]

    def _target(self, z: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return (z - self.centre_) / self.scale_

    @staticmethod
    def _loss(xp: Any, layers: Layers, x: Array, t: Array) -> Array:
        log_weights, centres, log_widths = _mixture(xp, layers, x, LEAST_LOG_WIDTH)
        u = (t[:, None] - centres) * xp.exp(-log_widths)
        log_heights = log_weights - log_widths - (FREEDOM + 1) / 2 * xp.log(1 + u * u / FREEDOM)
        return -xp.mean(log_sum_exp(xp, log_heights))

    def term(self, X: np.ndarray, grid: np.ndarray) -> Term:
        numbers = np.array([self.centre_, self.scale_, self.least_log_width_], np.float32)
        return Term(_peaks(self.squarings_), (self.layers_, numbers, steps_along(grid)), self._inputs(X))


@cache
def _peaks(squarings: int) -> Callable[..., Array]:
    def expand(xp: Any, arrays: Nest, x: Array, grid: Array) -> Array:
        networks, (centre, scale, least_log_width), steps = arrays
        parts = zip(*[_mixture(xp, layers, x, least_log_width) for layers in networks], strict=True)
        log_weights, centres, log_widths = (xp.concatenate(part, axis=1).T for part in parts)
        centres = xp.clip(centre + scale * centres, 2 * grid[0] - grid[-1], 2 * grid[-1] - grid[0])
        # A peak narrower than half a step could fall between the grid's points.
        place = xp.clip((centres - grid[0]) * (len(steps) / (grid[-1] - grid[0])), 0, len(steps) - 1)
        least = xp.take(steps, place.astype(np.int32), mode="clip") / 2
        sharpness = 1 / xp.maximum(scale * xp.exp(xp.minimum(log_widths, 10)), least)

        def component(height: Array, centre: Array, sharpness: Array) -> Array:
            fall = grid - centre[:, None]
            fall *= sharpness[:, None]
            fall *= fall
            fall += 1
            for _ in range(squarings):
                fall *= fall
            return height[:, None] / fall

        narrowing = (2 ** (squarings + 1) - 1) ** -0.5
        with np.errstate(over="ignore"):  # far from the centre the divisor is infinite, and rightly so
            return sum_over(xp, component, xp.exp(log_weights) * sharpness, centres, sharpness * narrowing)

    return expand


def _mixture(xp: Any, layers: Layers, x: Array, least_log_width: float) -> tuple[Array, Array, Array]:
    logits, centres, log_widths = xp.split(forward(xp, layers, x), 3, axis=1)
    return log_softmax(xp, logits), centres, xp.maximum(log_widths, least_log_width)
