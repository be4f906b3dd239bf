"""A model's answers beside the truth: what scores and reports are made from."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from skyjury.density.metrics import RowScores, point_scores
from skyjury.density.routes import Route, follow
from skyjury.learning.averages import mean_and_error, quantile
from skyjury.learning.folds import take
from skyjury.learning.scaling import thin

KEPT_DENSITIES = 10_000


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
        routes: Sequence[Route],
        members: Sequence[str],
        X: np.ndarray,
        z: np.ndarray,
        weight: np.ndarray | None = None,
        groups: np.ndarray | None = None,
    ) -> Self:
        """Each route's blend has the `members`, or a single one whose loss then counts for each of them."""
        grid, sample = routes[0].blend.grid, thin(np.arange(len(z)), KEPT_DENSITIES)
        answers = {name: values.astype(np.float64) for name, values in follow(routes, X, z).items()}
        scores = RowScores(*answers.pop("scores").T)
        losses = np.broadcast_to(answers.pop("member_losses").T, (len(members), len(z)))
        densities = np.empty((len(sample), len(grid)), np.float32)
        for rows, blend, _ in routes:
            kept = np.isin(sample, rows)
            densities[kept] = blend.densities(X[sample[kept]])
        weight, each = np.ones(len(z)) if weight is None else weight, dict(zip(members, losses, strict=True))
        return cls(grid, z, weight, groups, answers, scores, each, sample, densities)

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
