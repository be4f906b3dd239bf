"""From fitted members to answers: mix their densities, calibrate and summarise, as one row-wise function."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from skyjury.density.calibration import Calibration, remap
from skyjury.density.grid import cumulate, normalise, odds, quantiles, summarise
from skyjury.density.weights import Weights
from skyjury.learning.blocks import map_rows
from skyjury.storable import storable


@storable
@dataclass
class Blend:
    members: list[Any]  # each has `encode`, `arrays` and `density`, as a `DensityEstimator` does
    grid: np.ndarray
    weights: Weights | None = None  # equal by default
    calibration: Calibration | None = None

    def densities(self, X: np.ndarray) -> np.ndarray:
        return self._run(X, np.zeros(len(X), np.float32), summaries=False, pdf=True)["pdf"]

    def answer(
        self,
        X: np.ndarray,
        z_phot: str | np.ndarray = "z_mode",
        *,
        pdf: bool = False,
        levels: Sequence[float] = (),
    ) -> dict[str, np.ndarray]:
        """The summaries of `grid.summarise`, `z_phot` and `odds`; on request `pdf` and `quantiles`.

        `z_phot` names one of the summaries, or gives the values.
        """
        if isinstance(z_phot, str):
            return self._run(X, np.zeros(len(X), np.float32), point=z_phot, pdf=pdf, levels=tuple(levels))
        return self._run(
            X, z_phot.astype(np.float32).clip(*self.grid[[0, -1]]), pdf=pdf, levels=tuple(levels)
        )

    def _run(self, X: np.ndarray, z_phot: np.ndarray, **wanted: Any) -> dict[str, np.ndarray]:
        weights = self.weights.at(X) if self.weights else np.ones((len(X), len(self.members)), np.float32)
        terms = self.calibration.at(X) if self.calibration else np.ones((len(X), 1), np.float32)
        recipe = _Recipe(tuple(member.density for member in self.members), **wanted)
        parameters = (self.grid, [member.arrays(self.grid) for member in self.members])
        codes = [member.encode(X, self.grid) for member in self.members]
        return map_rows(recipe, parameters, weights, terms, z_phot, *codes)


@dataclass(frozen=True)
class _Recipe:
    """Equal recipes share one compilation."""

    members: tuple[Callable[..., Any], ...]
    summaries: bool = True
    point: str | None = None
    pdf: bool = False
    levels: tuple[float, ...] = ()

    def __call__(
        self, xp: Any, parameters: Any, weights: Any, terms: Any, z_phot: Any, *codes: Any
    ) -> dict[str, Any]:
        grid, arrays = parameters
        density = sum(
            weights[:, k, None] * normalise(member(xp, arrays[k], codes[k], grid), grid)
            for k, member in enumerate(self.members)
        )
        if terms.shape[1] > 1:
            density = remap(xp, density, cumulate(xp, density, grid), terms)
        density = normalise(density, grid)
        answers = {"pdf": density} if self.pdf else {}
        if self.summaries:
            cdf = cumulate(xp, density, grid)
            answers |= summarise(xp, density, cdf, grid)
            answers["z_phot"] = answers[self.point] if self.point else z_phot
            answers["odds"] = odds(xp, density, cdf, grid, answers["z_phot"])
            if self.levels:
                answers["quantiles"] = quantiles(xp, density, cdf, grid, np.array(self.levels, np.float32))
        return answers
