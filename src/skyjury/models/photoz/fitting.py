"""The steps of a photo-z fit, from measured photometry to a pipeline and the evidence for it."""

from collections.abc import Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from skyjury.density.grid import thinned
from skyjury.density.sed.misfit import Misfit
from skyjury.density.sed.model import FEWEST_BANDS, SedModel, as_matrix
from skyjury.density.sed.spectra import highest_redshift
from skyjury.density.splits import split_rows
from skyjury.density.stack import DensityStack
from skyjury.density.wrong_labels import chance_of_wrong_label
from skyjury.density.zero_points import Offset, ZeroPoints, find_offsets
from skyjury.errors import InputError
from skyjury.features.fluxes import FluxFeatures
from skyjury.features.redshift import Observed, RedshiftFeatures, RedshiftInputs
from skyjury.learning.members import MemberChoice
from skyjury.learning.parallel import blas_threads, run_all
from skyjury.learning.shift import estimate_shift
from skyjury.models.photoz.extrapolation import Lesson, Teacher, beyond_labels, fit_sed_models, halves
from skyjury.models.photoz.held_out import HeldOut, join_extrapolator, odds_of_distant
from skyjury.models.photoz.pipeline import Extrapolator, Features, Pipeline, Prepared
from skyjury.models.photoz.presets import new_members, protocol_for, rounded_up

SHORTEST, LONGEST = 1300, 50_000  # angstrom: the filters in which galaxies shine by starlight
FEWEST_FOR_SED = 30  # labelled rows
FEWEST_UNLABELLED = 200  # fewer rows would say less about the population than the labelled ones
FEWEST_IN_REACH = 30  # rows of the catalogue, for the labelled ones to be weighted toward them
NEGLIGIBLE_WRONG = 0.02  # a smaller fraction of suspects is as likely to be the models' own failures
PRECISE = 0.15, 0.5  # magnitudes: a smaller error always helps to find zero points, and a larger one never


class Labels(NamedTuple):
    """The labelled rows."""

    observed: Observed
    z: np.ndarray
    weight: np.ndarray
    groups: np.ndarray | None  # objects
    patches: np.ndarray | None  # of sky


@dataclass(frozen=True)
class Settings:
    """The options of `PhotoZ` that shape a fit."""

    preset: str
    members: Sequence[MemberChoice] | None
    z_max: float | None
    grid_points: int | None
    stack: dict[str, Any]  # arguments of `DensityStack` that replace the preset's
    all_folds: bool
    zero_points: bool
    seed: int


@dataclass(frozen=True)
class Fit:
    labels: Labels  # on the catalogue's zero points
    pipeline: Pipeline
    stack: DensityStack
    misfit: Misfit | None
    held_out: HeldOut
    toward_catalog: np.ndarray | None  # weights that make the labelled rows look like its part in reach
    sed_models: list[SedModel]
    without_sed: str  # why there is none, or why it was left out
    wrong: np.ndarray  # the chance that each label is wrong
    trust: np.ndarray  # the factor on each row's weight that follows
    zero_points: ZeroPoints


def fit_pipeline(
    inputs: RedshiftInputs,
    labels: Labels,
    catalog: Observed | None,
    unlabelled: Observed,
    settings: Settings,
    executor: Executor | None,
) -> Fit:
    """`catalog` is what the model is meant for. The SED model learns from it and from `unlabelled`."""
    seed, protocol, published = (
        settings.seed,
        protocol_for(settings.preset, len(labels.z)),
        settings.preset == "paper",
    )
    colours, zero_points = (
        RedshiftFeatures(inputs, labels.observed, labels.z, published=published),
        ZeroPoints([], []),
    )
    if catalog and settings.zero_points and inputs.bands:
        ours, theirs = _precise(labels.observed, catalog)
        zero_points = find_offsets(ours, theirs, colours.reference, seed)
    if offsets := zero_points.offsets:
        labels, unlabelled = (
            labels._replace(observed=shifted(labels.observed, offsets)),
            shifted(unlabelled, offsets),
        )
        colours = RedshiftFeatures(inputs, labels.observed, labels.z, published=published)
    observed, z, weight, groups, patches = labels
    flux_features = FluxFeatures(inputs, colours, observed)
    features = Features.learn(colours, flux_features, observed)
    rows, fluxes = features.prepare(observed), flux_features.fluxes(observed)
    others = flux_features.fluxes(unlabelled).joined(*([flux_features.fluxes(catalog)] if catalog else []))
    others = others if len(others.flux) >= FEWEST_UNLABELLED else others.take(slice(0))
    prepared = features.prepare(catalog) if catalog else None
    toward = _toward(rows, prepared, labels, seed, executor) if prepared else None
    scoring = weight if toward is None else toward
    split = split_rows(
        scoring,
        groups,
        seed,
        patches=patches,
        fractions=protocol.stack.get("shares"),
        everyone=settings.all_folds,
    )

    noise, directions = colours.noise(observed, rows.X.shape[1])
    bands, curves = _filters(inputs)
    members = new_members(
        protocol,
        settings.members,
        seed,
        noise_directions=directions,
        rescale=published,
        colours=colours.colours,
        **curves,
    )
    spectral = {name: member for name, member in members.items() if member.takes_fluxes}
    alone = len(spectral) == len(members)
    if alone and len(bands) < max(len(inputs.bands), FEWEST_BANDS):
        raise InputError(
            f"Alone, the SED model needs {FEWEST_BANDS} or more bands, each with its filter. See --filters."
        )

    seen, everything, seds = [] if alone else halves(split.fold), Lesson(fluxes, z, weight), []
    without_sed = "" if alone else _why_no_sed(bool(spectral), len(bands), len(z))
    if seen and not without_sed:
        seds = fit_sed_models(
            next(iter(spectral.values())), bands, [everything.take(own) for own in seen], others, executor
        )
        without_sed = _why_unsuited(seds)
    wrong = np.zeros(len(z))
    if seen and not without_sed:
        wrong = chance_of_wrong_label(
            seds[0].population_, fluxes.in_bands(bands), z, np.random.default_rng(seed)
        )
    trust = (1 - wrong).clip(1e-3) if wrong.mean() > NEGLIGIBLE_WRONG else np.ones(len(z))

    teacher, everything = (
        Teacher(
            flux_features, bands, others, settings.z_max, float(prepared.weight.mean()) if prepared else 0
        ),
        Lesson(fluxes, z, weight * trust),
    )
    lessons = [
        partial(
            teacher.teach,
            everything.take(own),
            everything if len(seen) > 1 else None,
            None if without_sed else seds[k],
            seed + k,
        )
        for k, own in enumerate(seen)
    ]
    z_max = max(1.05 * z.max() + 0.01, highest_redshift(curves["filters"]) if alone else 0)
    with blas_threads(1), ThreadPoolExecutor(1) as beside:  # fills the pauses between the stack's own steps
        teaching = beside.submit(run_all, lessons, executor)
        if settings.grid_points:  # so many even steps must then cover everything
            z_max = max([z_max, *(one.highest for one in teaching.result())])
        stack = DensityStack(
            [(name, member) for name, member in members.items() if alone or name not in spectral],
            calibrate_along=-1 if alone else colours.colours,
            z_max=settings.z_max or rounded_up(z_max),
            grid_points=settings.grid_points,
            random_state=seed,
            **protocol.stack | settings.stack,
        )
        X, score_weight = as_matrix(fluxes) if alone else rows.X, None if toward is None else toward * trust
        stack.fit(X, z, weight * trust, groups, score_weight, noise, executor, split, as_matrix(others))

    taught, scored, extrapolator = teaching.result(), stack.validation_.rows, None
    held_out = HeldOut(
        scored, observed.take(scored), stack.validation_.blind, features, None, np.zeros(len(scored))
    )
    if taught:
        grid, highest = stack.grid_, 0 if settings.z_max else max(one.highest for one in taught)
        if not settings.grid_points and (highest or not published):
            grid = thinned(grid, stack.validation_.scored.densities, highest)
        beyond = beyond_labels(grid, z, weight * trust)
        extrapolator = Extrapolator(
            [one.blind for one in taught], grid, beyond * (not without_sed), None if without_sed else bands
        )
        held_out = held_out._replace(extrapolator=extrapolator)
        if beyond.any() and not without_sed:
            odds = odds_of_distant(held_out, extrapolator, z, weight * trust, catalog)
            extrapolator = replace(extrapolator, odds=odds)
            held_out = held_out._replace(extrapolator=extrapolator)
        if not published:
            held_out, least, calibration = join_extrapolator(held_out, z, scoring * trust, groups)
            extrapolator, stack.blend_ = (
                replace(extrapolator, least_weight=least),
                replace(stack.blend_, calibration=calibration),
            )
        tried = zip(held_out.blind[0].blend.members, stack.weights_.values(), strict=True)
        spare = [member for member, own in tried if protocol.spare and not (own or settings.members)]
        extrapolator = replace(extrapolator, networks=[one.final for one in taught], spare=spare)
    fitted = stack.members_.values() if alone else [one.sed for one in taught]
    seds = [one for one in fitted if isinstance(one, SedModel)]
    misfit = Misfit.learn(seds[0].population_, bands, fluxes, others) if seds else None
    pipeline = Pipeline(features, stack.blend_, stack._point_estimate, extrapolator)
    return Fit(
        labels, pipeline, stack, misfit, held_out, toward, seds, without_sed, wrong, trust, zero_points
    )


def _precise(labelled: Observed, catalog: Observed) -> list[np.ndarray]:
    """The magnitudes of both, without those that are much noisier than most labelled rows' in that band."""
    largest = np.quantile(np.nan_to_num(labelled.error), 0.8, axis=0).clip(*PRECISE)
    return [
        np.where(rows.undetected | (rows.error > largest), np.nan, rows.magnitude)
        for rows in (labelled, catalog)
    ]


def shifted(rows: Observed, offsets: list[Offset]) -> Observed:
    magnitude = rows.magnitude.copy()
    for offset in offsets:
        magnitude[:, offset.band] += offset.magnitudes
    return rows._replace(magnitude=magnitude)


def _toward(
    rows: Prepared, catalog: Prepared, labels: Labels, seed: int, executor: Executor | None
) -> np.ndarray | None:
    in_reach = np.random.default_rng(seed).random(len(catalog.X)) >= catalog.weight
    if in_reach.sum() < FEWEST_IN_REACH:
        return None
    options: dict[str, Any] = {"sample_weight": labels.weight, "groups": labels.groups, "executor": executor}
    return estimate_shift(rows.X, catalog.X[in_reach], seed=seed, **options).weight


def _filters(inputs: RedshiftInputs) -> tuple[np.ndarray, dict[str, Any]]:
    """The numbers of the bands in which the SED model can work, and its arguments for them."""
    known = {
        number: band.filter
        for number, band in enumerate(inputs.photometry.bands if inputs.photometry else ())
        if band.filter
        and SHORTEST < np.average(band.filter.wavelength, weights=band.filter.transmission) < LONGEST
    }
    return np.array(list(known), np.intp), {
        "filters": [(one.wavelength, one.transmission) for one in known.values()],
        "leeway": [0.03 if one.typical else 0.005 for one in known.values()],
    }


def _why_no_sed(wanted: bool, bands: int, rows: int) -> str:
    if not wanted:
        return "it is not among the members"
    if bands < FEWEST_BANDS:
        return f"it needs the filters of {FEWEST_BANDS} bands, and {bands} are known (--filters adds curves)"
    return f"it needs {FEWEST_FOR_SED} labelled rows" if rows < FEWEST_FOR_SED else ""


def _why_unsuited(seds: list[SedModel]) -> str:
    tests = [sed.inner_test_ for sed in seds]
    if any(test.suits for test in tests):
        return ""
    ours, theirs = np.mean([(test.outliers, test.neighbours_outliers) for test in tests], axis=0)
    return (
        f"it does not suit these objects. Of faint rows that it did not see, {ours:.0%} were outliers, "
        f"against {theirs:.0%} for their nearest neighbours. Quasars, wrong filters and mixed apertures "
        "cause that"
    )
