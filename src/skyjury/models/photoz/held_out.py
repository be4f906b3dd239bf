"""The labelled rows that a pipeline is scored on, and the last settings that they choose."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from skyjury.density.blend import Answers
from skyjury.density.calibration import Calibration
from skyjury.density.combining import Blind, blindly
from skyjury.density.grid import cdf_at, cumulate, density_at, integrate
from skyjury.density.nz import LABELS_END
from skyjury.features.redshift import Observed
from skyjury.learning.averages import mean_and_error, quantile
from skyjury.learning.blocks import chunks
from skyjury.learning.folds import take
from skyjury.learning.scaling import thin
from skyjury.models.photoz.pipeline import Extrapolator, Features, Pipeline

LEEWAY = 0.25  # how far the weight is expected to lie from a half; few rows cannot show more
ODDS = 1.0, 0.3, 0.1, 0.03, 0.01, 0.003, 0.001
FALSE_CLAIMS = 0.1  # tolerated, for each galaxy that is expected beyond the labels
EDGE = 0.05  # of the labels' range of redshift: at least as many are expected beyond its end as lie this near


class HeldOut(NamedTuple):
    """The labelled rows that were scored, with what answers each of them without having seen it."""

    rows: np.ndarray
    observed: Observed
    blind: list[Blind]
    features: Features
    extrapolator: Extrapolator | None  # whose network k is blind to the folds k, k + 2 and so on
    least_weight: np.ndarray  # for each of these rows

    def pipeline(self, part: Blind) -> Pipeline:
        own = self.extrapolator
        if own:
            own = replace(
                own, networks=[own.networks[part.fold % 2]], least_weight=self.least_weight[part.rows[0]]
            )
        return Pipeline(self.features, part.blend, lambda _: part.z_phot, own)

    def answer(self, rows: np.ndarray, **options: Any) -> Answers:
        """For some of these rows, by their rising numbers."""

        def answer(part: Blind, **options: Any) -> Answers:
            return self.pipeline(part).answer(self.observed.take(part.rows), **options)

        return blindly(self.blind, answer, rows, **options)


def odds_of_distant(
    held: HeldOut, own: Extrapolator, z: np.ndarray, weight: np.ndarray, catalog: Observed | None
) -> float:
    """The highest `Extrapolator.odds` at which held-out rows are seldom put beyond the labels wrongly.

    Labels that stop at some redshift cannot confirm such a claim, but they show how often it is false.
    """
    rows, beyond = np.arange(len(held.rows)), held.features.prepare(held.observed).weight
    nearer = 1 - np.interp(z[held.rows], own.grid, own.unlabelled)
    end = quantile(z, LABELS_END, weight)
    at_edge = np.average((z > (1 - EDGE) * end) & (z <= end), weights=weight)
    others = (
        None
        if catalog is None
        else held.features.prepare(catalog.take(thin(np.arange(len(catalog.extra)), 5000)))
    )
    for odds in ODDS:
        held = held._replace(extrapolator=replace(own, odds=odds))
        false, error = mean_and_error(
            (held.answer(rows)["extrapolated"] - beyond) * nearer, weight[held.rows]
        )
        claimed = 0.0
        if others is not None:
            pipeline = replace(held.pipeline(held.blind[0]), z_phot=lambda _: "z_mean")
            claimed = np.sum(pipeline.answer(others)["extrapolated"] - others.weight) / np.sum(
                1.001 - others.weight
            )
        if not false - error > FALSE_CLAIMS * max(at_edge, claimed):
            break
    return odds


def join_extrapolator(
    held: HeldOut, z: np.ndarray, weight: np.ndarray, groups: np.ndarray | None
) -> tuple[HeldOut, float, Calibration | None]:
    """The extrapolator's weight of least CDE loss among labelled rows, and the calibration of that mixture.

    Each held-out row gets those that the others choose. The arrays have an entry for each labelled row.
    """
    z, weight, groups, rows = (
        z[held.rows],
        weight[held.rows],
        take(groups, held.rows),
        np.arange(len(held.rows)),
    )
    plain = [part._replace(blend=replace(part.blend, calibration=None)) for part in held.blind]
    ends = [held._replace(blind=plain, least_weight=np.full(len(rows), end)) for end in (0.0, 0.5)]
    grid, X = held.pipeline(plain[0]).grid, held.features.prepare(held.observed).X
    curve, rise, pit = np.empty(len(rows)), np.empty(len(rows)), np.empty((2, len(rows)))
    for at in chunks(len(rows), 8192):
        both = [end.answer(rows[at], pdf=True)["pdf"] for end in ends]
        both[1] = 2 * both[1] - both[0]  # the extrapolator's own, which a weight of 1 would pool
        curve[at] = integrate((both[1] - both[0]) ** 2, grid)  # the loss is quadratic in the weight
        first, last = (integrate(own * own, grid) - 2 * density_at(np, own, grid, z[at]) for own in both)
        rise[at] = last - first  # by the same rule of integration
        pit[:, at] = [cdf_at(np, own, cumulate(np, own, grid), grid, z[at, None])[:, 0] for own in both]

    def choose(at: np.ndarray) -> tuple[float, Calibration | None]:
        bend = curve[at] @ weight[at] * 2 + 1e-12
        lean = -rise[at] @ weight[at] / bend  # from equal weights
        error = np.linalg.norm(weight[at] * (rise[at] + 2 * lean * curve[at])) / bend
        least = float(np.clip(0.5 + lean / (1 + (error / LEEWAY) ** 2), 0, 1))
        mixed, along = [1 - least, least] @ pit[:, at], held.features.colours.colours
        return least, Calibration.learn(mixed, X[at], along, weight[at], take(groups, at))

    least, blind = np.zeros(len(rows)), []
    for part in held.blind:
        least[part.rows], calibration = choose(np.setdiff1d(rows, part.rows) if len(held.blind) > 1 else rows)
        blind.append(part._replace(blend=replace(part.blend, calibration=calibration)))
    return held._replace(blind=blind, least_weight=least), *choose(rows)
