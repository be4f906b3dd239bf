"""What the members say of rows that they did not see, in the compact form that the combiners need."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from skyjury.density.blend import Blend
from skyjury.density.gpz import GPz
from skyjury.density.grid import cdf_at, cumulate, density_at, summarise, trapezoid
from skyjury.learning.blocks import chunks
from skyjury.learning.folds import take
from skyjury.learning.parallel import run_all

CHUNK = 4096  # rows whose densities are in memory together
POINTS = ("z_mean", "z_median", "z_mode")


@dataclass
class HeldOut:
    """Every array has one entry per row."""

    X: np.ndarray
    z: np.ndarray
    weight: np.ndarray
    groups: np.ndarray | None
    fold: np.ndarray  # which fit of the members is blind to the row
    B: np.ndarray  # (rows, members, members): the integrals of f_k f_l
    b: np.ndarray  # (rows, members): the densities at the truth
    pit: np.ndarray  # (rows, members)
    points: np.ndarray  # (rows, estimates): the columns of `point_names`, or none

    @classmethod
    def of(
        cls,
        fits: list[dict[str, Any]],
        mixed: list[str],
        grid: np.ndarray,
        rows: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray | None, np.ndarray],
        *,
        points: bool,
    ) -> Self:
        """`rows` holds X, z, weight, groups and fold, in the order of the folds. `fits[k]` holds the members
        that are blind to fold k, and `mixed` names those whose densities are to be combined.
        """
        X, z, _, _, fold = rows

        def compact(members: dict[str, Any], at: np.ndarray) -> tuple[np.ndarray, ...]:
            found = {name: Blend([members[name]], grid).densities(X[at]) for name in mixed}
            cdfs = {name: cumulate(np, density, grid) for name, density in found.items()}
            f = np.stack(list(found.values()), axis=1)
            b = [density_at(np, density, grid, z[at]) for density in found.values()]
            pit = [cdf_at(np, found[name], cdfs[name], grid, z[at, None])[:, 0] for name in mixed]
            summaries = {name: summarise(np, found[name], cdfs[name], grid) for name in mixed if points}
            estimates = member_points(members, point_names(members) if points else [], grid, X[at], summaries)
            return (f * trapezoid(grid)) @ f.mT, np.transpose(b), np.transpose(pit), estimates

        own = [np.flatnonzero(fold == k) for k in range(len(fits))]
        tasks = [
            lambda members=members, at=at[chunk]: compact(members, at)
            for members, at in zip(fits, own, strict=True)
            for chunk in chunks(len(at), CHUNK)
        ]
        return cls(
            *rows, *(np.concatenate(part, dtype=np.float64) for part in zip(*run_all(tasks), strict=True))
        )

    def __getitem__(self, rows: np.ndarray) -> "HeldOut":
        return HeldOut(*(take(values, rows) for values in vars(self).values()))


def point_names(members: Mapping[str, Any]) -> list[tuple[str, str]]:
    """(member, estimate) for each point estimate. A Gaussian's three are one, so GPz gives its mean alone."""
    return [
        (name, estimate)
        for name, member in members.items()
        for estimate in (POINTS[:1] if isinstance(member, GPz) else POINTS)
    ]


def member_points(
    members: Mapping[str, Any],
    names: list[tuple[str, str]],
    grid: np.ndarray,
    X: np.ndarray,
    known: Mapping[str, Any] | None = None,
) -> np.ndarray:
    """(rows, names): those point estimates. `known` holds members' summaries that are already worked out."""
    summaries = dict(known or {})
    for name in {name for name, _ in names} - summaries.keys():
        member = members[name]
        gaussian = isinstance(member, GPz)
        summaries[name] = {"z_mean": member.moments(X)[:, 0]} if gaussian else Blend([member], grid).answer(X)
    return np.array([summaries[name][estimate] for name, estimate in names]).reshape(len(names), len(X)).T
