"""From measured photometry to answers: what `predict` runs, and what every score is measured on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from skyjury.density.blend import Answers, Blend, Extrapolation, Member
from skyjury.density.sed.fluxes import Fluxes
from skyjury.density.sed.model import as_matrix
from skyjury.features.fluxes import FluxFeatures
from skyjury.features.redshift import Observed, RedshiftFeatures
from skyjury.models.photoz.reach import Reach
from skyjury.storage.schema import stored


class Prepared(NamedTuple):
    """Rows in every form that the steps need."""

    X: np.ndarray  # the members' features
    fluxes: Fluxes | None
    beyond: np.ndarray  # from 0 to 1: see `Reach`
    outside: np.ndarray  # of the labelled rows' domain
    weight: (
        np.ndarray
    )  # the extrapolator's; 1 if a value is missing that the labelled rows hardly ever lacked
    pooled: np.ndarray  # see `Extrapolation`


@stored("photoz-features", 1, "colours fluxes reach")
@dataclass(frozen=True)
class Features:
    colours: RedshiftFeatures
    fluxes: FluxFeatures | None  # a model of format 1 has none
    reach: Reach

    @classmethod
    def learn(cls, colours: RedshiftFeatures, fluxes: FluxFeatures, rows: Observed) -> "Features":
        measures = (
            _measures(fluxes, fluxes.fluxes(rows)) if rows.magnitude.size and not colours.published else None
        )
        return cls(
            colours, fluxes, Reach.learn(colours.domain(colours.matrix(rows), rows), rows.missing, measures)
        )

    def prepare(self, rows: Observed) -> Prepared:
        X, fluxes, measures = self.colours.matrix(rows), None, None
        if self.fluxes:
            fluxes = self.fluxes.fluxes(rows)
            measures = _measures(self.fluxes, fluxes) if len(self.reach.starts) else None
        outside = self.reach.domain.outside(self.colours.domain(X, rows))
        incomplete = rows.missing[:, self.reach.rare].any(axis=1)
        beyond, pooled = self.reach.beyond(outside, measures)
        return Prepared(X, fluxes, beyond, outside, np.maximum(beyond, incomplete), pooled * ~incomplete)


@stored("extrapolator", 1, "networks grid unlabelled bands doubt odds least_weight spare")
@dataclass(frozen=True)
class Extrapolator:
    """Networks that answer where the members cannot, having learnt from simulated and degraded rows."""

    networks: Sequence[Member]
    grid: np.ndarray  # some of the members' points, and perhaps a tail
    unlabelled: np.ndarray  # see `Extrapolation`
    bands: np.ndarray | None  # the numbers of those that they see, if not all
    doubt: float = 0.3  # see `Extrapolation`
    odds: float = 1.0  # likewise
    least_weight: float = 0.0  # which they have even among the labelled rows
    spare: Sequence[Member] = ()  # see `Extrapolation`


@dataclass(frozen=True)
class Pipeline:
    features: Features
    blend: Blend
    z_phot: Callable[[np.ndarray], str | np.ndarray]  # of the members' inputs: what `Blend.answer` takes
    extrapolator: Extrapolator | None

    @property
    def grid(self) -> np.ndarray:
        return self.extrapolator.grid if self.extrapolator else self.blend.grid

    def answer(
        self,
        rows: Observed | Prepared,
        *,
        pdf: bool = False,
        levels: Sequence[float] = (),
        truth: np.ndarray | None = None,
    ) -> Answers:
        """`Blend.answer`, and three more arrays.

        `extrapolated` is the part of each density that no labelled row bears out, `outside` is flag 2, and
        `magnitude` is the reference band's, from a typical one.
        """
        rows = self.features.prepare(rows) if isinstance(rows, Observed) else rows
        X = as_matrix(rows.fluxes) if rows.fluxes and self.blend.members[0].takes_fluxes else rows.X
        z_phot, extrapolation, own = self.z_phot(X), None, self.extrapolator
        weight = rows.weight
        if own and (
            own.least_weight
            or own.unlabelled.any()
            or weight.any()
            or not np.array_equal(own.grid, self.blend.grid)
        ):
            inputs = (
                self.features.fluxes.matrix(rows.fluxes.only(own.bands))
                if self.features.fluxes and rows.fluxes
                else rows.X
            )
            terms = [network.term(inputs, own.grid) for network in own.networks]
            if isinstance(z_phot, np.ndarray):  # a point stack knows no more than its members
                z_phot = np.where(weight > 0.5, np.nan, z_phot)
            extrapolation = Extrapolation(
                terms,
                own.spare,
                own.grid,
                weight,
                rows.pooled,
                own.least_weight,
                own.unlabelled,
                own.doubt,
                own.odds,
            )
        answers = self.blend.answer(
            X, z_phot, pdf=pdf, levels=levels, truth=truth, extrapolation=extrapolation
        )
        distant = answers.pop("unlabelled", 0)
        answers["extrapolated"] = weight + (1 - weight) * distant
        answers["outside"] = rows.outside | (rows.beyond + (1 - rows.beyond) * distant > 0.5)
        answers["magnitude"] = rows.fluxes.magnitude if rows.fluxes else np.zeros(len(X), np.float32)
        return answers


def _measures(features: FluxFeatures, rows: Fluxes) -> np.ndarray:
    excess = features.excess_noise(rows)
    mean = excess.sum(axis=1) / np.count_nonzero(~np.isnan(rows.flux), axis=1).clip(1)
    return np.column_stack([rows.magnitude, excess, mean]).astype(np.float32)
