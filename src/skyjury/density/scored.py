"""A model's answers beside the truth: what scores and reports are made from."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from skyjury.density.blend import Blend
from skyjury.density.metrics import RowScores, cde_losses, point_scores
from skyjury.learning.averages import mean_and_error, quantile
from skyjury.learning.blocks import chunks
from skyjury.learning.folds import take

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
    # What the report sorts the rows by, which a model on tables fills in.
    band: str = ""
    magnitude: np.ndarray = field(default_factory=lambda: np.empty(0))  # in `band`; NaN if not observed
    outside: np.ndarray | None = None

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
            for chunk in chunks(len(rows), CHUNK):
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

    @property
    def z_phot(self) -> np.ndarray:
        return self.answers["z_phot"]

    def mean(self, values: np.ndarray, rows: np.ndarray | None = None) -> tuple[float, float]:
        """The weighted mean of `values` over some rows, and its standard error."""
        rows = np.arange(len(values)) if rows is None else rows
        return mean_and_error(values[rows], self.weight[rows], take(self.groups, rows))

    def equal_bins(self, by: np.ndarray, count: int) -> list[np.ndarray]:
        """The row numbers in up to `count` bins of equal weight. A row whose `by` is NaN is in none."""
        known = np.flatnonzero(np.isfinite(by) & (self.weight > 0))
        if count < 2 or not known.size:
            return [known] * bool(known.size)
        edges = quantile(by[known], [k / count for k in range(1, count)], self.weight[known])
        index = np.searchsorted(edges, by[known])
        return [known[index == k] for k in np.unique(index)]

    def nz_bins(self) -> list[np.ndarray]:
        """Five equally filled bins of z_phot, or fewer for few rows."""
        return self.equal_bins(self.z_phot, min(len(self.z) // 50, 5))

    def nz_scores(self) -> list[dict[str, float]]:
        """Each bin's mean of n(z) and mean true z. The bias is their difference over 1 + the latter."""
        found = []
        for rows in self.nz_bins():
            true = self.mean(self.z, rows)[0]
            excess, error = self.mean(self.answers["z_mean"] - self.z, rows)
            found.append(
                {
                    "z_phot_min": float(self.z_phot[rows].min()),
                    "z_phot_max": float(self.z_phot[rows].max()),
                    "rows": len(rows),
                    "mean": true + excess,
                    "true_mean": true,
                    "bias": excess / (1 + true),
                    "bias_error": error / (1 + true),
                }
            )
        return found

    def scores(self, weight: np.ndarray | None = None) -> dict[str, Any]:
        """All scores as plain numbers; under other weights than the rows' own if given."""
        if weight is not None:
            return replace(self, weight=weight).scores()
        members = {
            name: dict(zip(("cde_loss", "cde_loss_error"), self.mean(loss), strict=True))
            for name, loss in self.member_losses.items()
        }
        return (
            self.rows.means(self.weight, self.groups)
            | point_scores(self.z_phot, self.z, self.weight, self.groups)
            | {"members": members, "nz": self.nz_scores()}
        )


def member_losses(
    members: Mapping[str, Any], grid: np.ndarray, X: np.ndarray, z: np.ndarray
) -> dict[str, np.ndarray]:
    """Each row's CDE loss under each member alone."""
    return {
        name: np.concatenate(
            [cde_losses(Blend([member], grid).densities(X[at]), grid, z[at]) for at in chunks(len(z), CHUNK)]
        )
        for name, member in members.items()
    }
