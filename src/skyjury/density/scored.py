"""A model's answers beside the truth: what scores and reports are made from."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from skyjury.density.blend import Blend
from skyjury.density.metrics import RowScores, cde_losses, mean_and_error, point_scores

CHUNK = 8192  # rows whose densities are in memory together
KEPT_DENSITIES = 20_000


@dataclass
class Scored:
    """Every array has one entry per row, but for `grid`, `sample` and `densities`."""

    grid: np.ndarray
    z: np.ndarray
    weight: np.ndarray
    groups: np.ndarray | None
    answers: dict[str, np.ndarray]  # z_phot, z_mean and the other summaries
    rows: RowScores
    member_losses: dict[str, np.ndarray]  # each row's CDE loss under each member alone
    sample: np.ndarray  # the rows whose densities are kept: all, or an even sample of a large table
    densities: np.ndarray

    @classmethod
    def of(
        cls,
        parts: list[tuple[np.ndarray, Blend, str | np.ndarray]],
        X: np.ndarray,
        z: np.ndarray,
        weight: np.ndarray | None = None,
        groups: np.ndarray | None = None,
    ) -> Self:
        """Each of `parts` holds row numbers, the blend that answers them and its `z_phot`. Together they
        must cover every row once. `member_losses` is left for the caller to fill.
        """
        every = -(-len(z) // KEPT_DENSITIES)
        answers: dict[str, np.ndarray] = {}
        scores, densities = (
            np.empty((4, len(z))),
            np.empty((len(z[::every]), len(parts[0][1].grid)), np.float32),
        )
        for rows, blend, z_phot in parts:
            for chunk in chunks(len(rows)):
                at = rows[chunk]
                found = blend.answer(X[at], z_phot if isinstance(z_phot, str) else z_phot[chunk], pdf=True)
                density = found.pop("pdf")
                scores[:, at] = RowScores.of(density, blend.grid, z[at])
                densities[at[at % every == 0] // every] = density[at % every == 0]
                for name, values in found.items():
                    answers.setdefault(name, np.empty(len(z)))[at] = values
        weight = np.ones(len(z)) if weight is None else weight
        sample = np.arange(0, len(z), every)
        return cls(parts[0][1].grid, z, weight, groups, answers, RowScores(*scores), {}, sample, densities)

    def scores(self, weight: np.ndarray | None = None) -> dict[str, Any]:
        """All scores as plain numbers; under other weights than the rows' own if given."""
        weight = self.weight if weight is None else weight
        members = {
            name: mean_and_error(loss, weight, self.groups) for name, loss in self.member_losses.items()
        }
        return (
            self.rows.means(weight, self.groups)
            | point_scores(self.answers["z_phot"], self.z, weight, self.groups)
            | {
                "members": {
                    name: {"cde_loss": mean, "cde_loss_error": error}
                    for name, (mean, error) in members.items()
                }
            }
        )


def chunks(rows: int) -> list[slice]:
    return [slice(start, start + CHUNK) for start in range(0, rows, CHUNK)]


def member_losses(
    members: Mapping[str, Any], grid: np.ndarray, X: np.ndarray, z: np.ndarray
) -> dict[str, np.ndarray]:
    """Each row's CDE loss under each member alone."""
    return {
        name: np.concatenate(
            [cde_losses(Blend([member], grid).densities(X[at]), grid, z[at]) for at in chunks(len(z))]
        )
        for name, member in members.items()
    }
