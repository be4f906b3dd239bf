"""From fitted members to answers: mix their densities, calibrate and summarise, as one row-wise function."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, reduce
from operator import add
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from skyjury.density.calibration import Calibration, remap
from skyjury.density.grid import TINY, cumulate, integrate, normalise, odds, quantiles, summarise
from skyjury.density.metrics import RowScores, cde_losses
from skyjury.density.weights import Weights
from skyjury.learning.arrays import Array, Nest
from skyjury.learning.blocks import map_rows
from skyjury.storage.schema import stored

Answers = dict[str, np.ndarray]
COMPILED_VALUES = 8e6  # rows times points, from which compiling saves more time than it takes
MEMBERS_WRONG = 0.1  # the chance that, for a fainter galaxy, the members rule out its true redshift


class Term(NamedTuple):
    """One member's densities, not yet worked out, so that all members compile as one function.

    `expand(xp, arrays, rows, grid)` gives non-negative values (rows, points) of any normalisation.
    """

    expand: Callable[..., Array]  # the same object from call to call, or it is compiled again
    arrays: Nest  # any nest of the fitted arrays
    rows: np.ndarray  # float32, one for each object


class Member(Protocol):
    takes_fluxes: ClassVar[bool]

    def term(self, X: np.ndarray, grid: np.ndarray) -> Term: ...


class Extrapolation(NamedTuple):
    """Densities for what the labelled rows do not show, which take the members' place as far as needed."""

    terms: list[Term]  # their mean is the density
    spare: Sequence[Member]  # members without weight, which have a say for fainter rows
    grid: np.ndarray  # on which all densities are worked out
    weight: np.ndarray  # (rows,): its part of the whole density, which the calibration does not touch
    pooled: np.ndarray  # (rows,): the part of that in which the members have a say, as far as they agree
    least_weight: float  # its part of the rest; what exceeds a half is pooled likewise
    unlabelled: np.ndarray  # (points,): 1 at redshifts that labels do not reach, where it alone speaks
    doubt: float  # a lesser probability there is mostly the prior's, and is played down
    odds: float  # a factor on the odds that the redshift lies there


@stored("blend", 1, "members grid weights calibration")
@dataclass
class Blend:
    """The weighted mean of some members' densities."""

    members: Sequence[Member]
    grid: np.ndarray
    weights: Weights | None = None  # equal by default
    calibration: Calibration | None = None

    def densities(self, X: np.ndarray) -> np.ndarray:
        """(rows, points)."""
        return self.answer(X, None, pdf=True)["pdf"]

    def answer(
        self,
        X: np.ndarray,
        z_phot: str | np.ndarray | None = "z_mode",
        *,
        pdf: bool = False,
        levels: Sequence[float] = (),
        truth: np.ndarray | None = None,
        extrapolation: Extrapolation | None = None,
    ) -> Answers:
        """The summaries of `grid.summarise`, `z_phot` and `odds`; on request `pdf` and `quantiles`.

        `z_phot` names one of the summaries, or gives the values, with NaN where the mean will do. None asks
        for no summaries. With the true redshifts there are also `scores`, the columns of `RowScores`, and
        `member_losses`, each member's CDE loss. With an extrapolation there is `unlabelled`, the probability
        that it added at redshifts which labels do not reach.
        """
        grid = extrapolation.grid if extrapolation else self.grid
        terms = [member.term(X, grid) for member in self.members]
        fixed: dict[str, Nest] = {"grid": grid}
        rows = {
            "weights": self.weights.at(X) if self.weights else np.full((len(X), len(terms)), 1 / len(terms))
        }
        if self.calibration:
            rows["calibration"] = self.calibration.at(X, 1 - extrapolation.weight if extrapolation else 1)
            fixed["least_factor"] = np.float32(self.calibration.least_factor)
        if extrapolation:
            terms += [member.term(X, grid) for member in extrapolation.spare]
            terms += extrapolation.terms
            weight = extrapolation.weight
            rows["extrapolated"] = weight + extrapolation.least_weight * (1 - weight)
            # Few labels favour the extrapolator, which alone has more outliers than the pool.
            excess = max(extrapolation.least_weight - 0.5, 0)
            rows["pooled"] = (weight + excess * (1 - weight)) * extrapolation.pooled
            for name in ("unlabelled", "doubt", "odds"):
                fixed[name] = np.float32(getattr(extrapolation, name))
        if truth is not None:
            rows["truth"] = truth
        if isinstance(z_phot, np.ndarray):
            rows["z_phot"], z_phot = z_phot.clip(*self.grid[[0, -1]]), "z_mean"
        expansions, spare = (
            tuple(term.expand for term in terms),
            len(extrapolation.spare) if extrapolation else 0,
        )
        function = _row_function(expansions, spare, tuple(rows), z_phot, pdf, tuple(levels))
        arrays = [term.rows for term in terms] + [np.asarray(values, np.float32) for values in rows.values()]
        fixed["terms"] = [term.arrays for term in terms]
        return map_rows(function, fixed, *arrays, compile_from=COMPILED_VALUES / len(grid))


@cache  # so that equal requests share one compilation
def _row_function(
    expansions: tuple[Callable[..., Array], ...],
    spare: int,
    names: tuple[str, ...],
    z_phot: str | None,
    pdf: bool,
    levels: tuple[float, ...],
) -> Callable[..., Answers]:
    def answer(xp: Any, fixed: dict[str, Nest], *arrays: Array) -> dict[str, Array]:
        rows = dict(zip(names, arrays[len(expansions) :], strict=True))
        grid, members, answers = fixed["grid"], rows["weights"].shape[1], {}

        densities = [
            normalise(expand(xp, fitted, own, grid), grid)
            for expand, fitted, own in zip(expansions, fixed["terms"], arrays, strict=False)
        ]
        each = densities[:members]
        density = reduce(add, (rows["weights"][:, k, None] * own for k, own in enumerate(each)))
        if "truth" in rows:
            losses = [cde_losses(xp, own, grid, rows["truth"]) for own in each]
            answers["member_losses"] = xp.stack(losses, axis=1)
        if "extrapolated" in rows:
            means = _mean(densities[: members + spare]), _mean(densities[members + spare :])
            density, answers["unlabelled"] = _extrapolated(xp, density, *means, rows, fixed)
        if "calibration" in rows:
            cdf = cumulate(xp, density, grid)
            density = remap(xp, density, cdf, rows["calibration"], fixed["least_factor"])
        density = normalise(density, grid)
        if pdf:
            answers["pdf"] = density
        if z_phot:
            cdf = cumulate(xp, density, grid)
            answers |= summarise(xp, density, cdf, grid)
            given = rows.get("z_phot", answers[z_phot])
            answers["z_phot"] = xp.where(xp.isnan(given), answers[z_phot], given)
            answers["odds"] = odds(xp, density, cdf, grid, answers["z_phot"])
            if levels:
                answers["quantiles"] = quantiles(xp, density, cdf, grid, np.array(levels, np.float32))
        if "truth" in rows:
            answers["scores"] = xp.stack(RowScores.of(density, grid, rows["truth"], xp), axis=1)
        return answers

    return answer


def _mean(densities: list[Array]) -> Array:
    return reduce(add, densities) * (1 / len(densities))


def _extrapolated(
    xp: Any, density: Array, plain: Array, other: Array, rows: dict[str, Array], fixed: dict[str, Nest]
) -> tuple[Array, Array]:
    """The members' `density` mixed with the `other`, and the probability that this adds beyond the labels.

    For a fainter galaxy the members' weights mean little, so their `plain` mean speaks. Among the labelled
    redshifts its geometric mean with the `other` takes the latter's place, as far as the two overlap.
    """
    grid, unlabelled, weight = fixed["grid"], fixed["unlabelled"], rows["extrapolated"]
    beyond = integrate(other * unlabelled, grid)
    credence = fixed["odds"] / (fixed["odds"] * beyond + xp.maximum(1 - beyond, 0))
    kept = (1 - weight) * credence * xp.minimum(credence * beyond / fixed["doubt"], 1) ** 2

    geometric = xp.sqrt(((1 - MEMBERS_WRONG) * plain + MEMBERS_WRONG * other) * other) * (1 - unlabelled)
    overlap = integrate(geometric, grid) + TINY  # Bhattacharyya's: 1 if they are equal
    pooled = rows["pooled"] * xp.minimum(overlap, 1)
    mixed = (1 - weight - kept * beyond)[:, None] * density
    mixed += other * ((weight - pooled)[:, None] + (kept + pooled)[:, None] * unlabelled)
    mixed += (pooled * xp.maximum(1 - beyond, 0) / overlap)[:, None] * geometric
    return mixed, (weight + kept) * beyond
