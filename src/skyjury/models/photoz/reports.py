"""The scores and report sections of a photo-z model."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from skyjury.density.grid import evenly
from skyjury.density.metrics import cde_loss, point_scores
from skyjury.density.scored import Scored
from skyjury.density.stack import DensityStack
from skyjury.features.redshift import Observed, RedshiftInputs
from skyjury.io.strict_json import PlainData
from skyjury.learning.averages import effective_rows
from skyjury.learning.scaling import thin
from skyjury.models.labelled import Labelled
from skyjury.models.photoz.evidence import ForCatalog
from skyjury.models.photoz.fitting import Fit
from skyjury.models.photoz.outputs import in_words
from skyjury.models.photoz.pipeline import Pipeline
from skyjury.report.bars import importance_section
from skyjury.report.document import Block, Caution, Section, Tabulation
from skyjury.report.features_used import column_section, some
from skyjury.report.opening import checks_section, with_summary
from skyjury.report.photoz import beyond
from skyjury.report.photoz.beyond import beyond_reach
from skyjury.report.photoz.checks import CHECKED, concerns
from skyjury.report.photoz.paper import PaperResults, paper_sections
from skyjury.report.photoz.scores import member_section, quality, score_table
from skyjury.report.photoz.sections import accuracy_sections

MOST_SUSPECTS = 20_000
_SPELLINGS = {
    "mean stack": "mean of all",
    "median stack": "median of all",
    "mean densities": "plain mean",
    "weighted densities": "weighted mean",
    "gated densities": "weights that vary",
    "flexcode": "FlexCode",
    "xgboost": "XGBoost",
    "gpz": "GPz",
    "knn": "neighbours",
    " z_": ", ",
}


def on_fit(
    fit: Fit,
    inputs: RedshiftInputs,
    rows: Labelled,
    roles: Sequence[str],
    scored: Scored,
    for_catalog: ForCatalog | None,
    catalog: Observed | None,
) -> tuple[PlainData, list[Section]]:
    held, stack = fit.held_out, fit.stack
    scored = _with_magnitudes(fit.pipeline, inputs, scored, held.observed)
    measured = _scores(stack, scored)
    scores: PlainData = measured | {"held_out_rows": len(scored.z), "combiner": stack.validation_.kind}
    scores |= {"sed_model": not fit.without_sed, "suspects": _suspects(fit, rows)}
    scores["zero_points"] = {inputs.bands[one.band]: one.magnitudes for one in fit.zero_points.offsets}
    columns, caption = (
        {"value": scores},
        f"On {len(scored.z):,} rows that neither the members nor the combiner saw.",
    )
    summary = quality(scores, f"For {len(scored.z):,} labelled objects that were held out of the fit")
    lead: list[Block] = []
    if for_catalog:
        scores |= for_catalog.scores | {"members": measured["members"]}
        scores["unweighted"] = scored.scores(fit.labels.weight[held.rows])
        scores |= {"effective_rows": effective_rows(scored.weight), "unreachable": for_catalog.unreachable}
        scores["expected_fraction"] = for_catalog.expected
        columns = {"for the whole catalogue": scores, "for rows like the training rows": scores["unweighted"]}
        caption = beyond.catalog_caption(len(scored.z), scores["effective_rows"], for_catalog.expected)
        summary = quality(scores, "For the whole catalogue") + beyond.catalog_basis(for_catalog.expected)
        reach = beyond_reach(for_catalog.unreachable, "the catalogue's objects", scores["sed_model"])
        lead.append(Caution(reach) if for_catalog.unreachable > 0.05 else reach)
    lead += beyond.zero_point_notes(fit.zero_points, inputs.bands) if for_catalog and inputs.bands else []
    if (fit.trust < 1).any():
        cleaned = point_scores(scored.z_phot, scored.z, scored.weight * fit.trust[held.rows])["outliers"]
        lead.append(beyond.wrong_label_caution(float(fit.wrong.mean()), measured["outliers"], cleaned))

    part = max(held.blind, key=lambda part: len(part.rows))
    blind = np.concatenate([other.rows for other in held.blind if other.fold == part.fold])
    pipeline = replace(held.pipeline(part), z_phot=lambda _: "z_mode")
    checks, scored_in, members, *rest = _sections(
        pipeline, stack, inputs, scored, measured, score_table(columns, caption), held.observed, blind
    )
    checks.blocks[:0] = lead
    sections = [checks, scored_in, *rest, members, _beyond(fit, inputs, catalog)]
    sections += [beyond.suspect_section(scores["suspects"])] if scores["suspects"]["id"] else []
    sections += _paper(stack, scored) if stack.validation_.points else []
    return scores, with_summary(summary, [*sections, _columns(inputs, rows, roles)])


def on_evaluation(
    pipeline: Pipeline,
    stack: DensityStack,
    inputs: RedshiftInputs,
    scored: Scored,
    observed: Observed,
    of_fit: PlainData,
) -> tuple[PlainData, list[Section]]:
    scored = _with_magnitudes(pipeline, inputs, scored, observed)
    scores, rows = _scores(stack, scored), np.arange(len(scored.z))
    table = score_table({"these rows": scores, "as the fit expected": of_fit})
    checks, scored_in, members, *rest = _sections(
        pipeline, stack, inputs, scored, scores, table, observed, rows
    )
    summary = quality(scores, f"For {len(rows):,} objects that the model did not see")
    return scores, with_summary(summary, [checks, scored_in, *rest, replace(members, brief=False)])


def _names(inputs: RedshiftInputs) -> list[str]:
    return [*inputs.bands, *inputs.extras.names]


def _with_magnitudes(
    pipeline: Pipeline, inputs: RedshiftInputs, scored: Scored, observed: Observed
) -> Scored:
    reference = pipeline.features.colours.reference
    magnitude = np.hstack([observed.magnitude, observed.extra])[:, reference]
    return replace(
        scored, band=_names(inputs)[reference], magnitude=magnitude, outside=scored.answers["outside"] > 0
    )


def _scores(stack: DensityStack, scored: Scored) -> PlainData:
    scores: PlainData = scored.scores() | {"z_phot": stack.z_phot_}
    for name, own in scores["members"].items():
        own["weight"] = stack.weights_[name]
    return scores


def _suspects(fit: Fit, rows: Labelled) -> PlainData:
    at = np.argsort(-fit.wrong, kind="stable")[: min(np.count_nonzero(fit.wrong > 0.5), MOST_SUSPECTS)]
    ids = rows.table[rows.id].take(at).to_pylist() if rows.id else at.tolist()
    ids = [one if isinstance(one, int | float | str | None) else str(one) for one in ids]
    return {"id": ids, "redshift": fit.labels.z[at].tolist(), "probability": fit.wrong[at].round(3).tolist()}


def _beyond(fit: Fit, inputs: RedshiftInputs, catalog: Observed | None) -> Section:
    if fit.without_sed:
        return Section(beyond.TITLE, [f"The SED model was left out: {fit.without_sed}."])
    rows, reference = catalog or fit.labels.observed, fit.pipeline.features.colours.reference
    rows = rows.take(thin(np.arange(len(rows.extra)), 6000))
    return beyond.sed_section(
        fit.sed_models,
        inputs.bands,
        reference,
        rows.magnitude,
        lambda: fit.pipeline.answer(rows)["extrapolated"],
    )


def _sections(
    pipeline: Pipeline,
    stack: DensityStack,
    inputs: RedshiftInputs,
    scored: Scored,
    scores: PlainData,
    table: Tabulation,
    observed: Observed,
    unseen: np.ndarray,
) -> list[Section]:
    """The checks, the scores, and the rest. `pipeline` is blind to the scored rows numbered `unseen`."""
    blend, grid = stack.blend_, evenly(pipeline.grid)
    about = f"z_phot is {in_words(stack.z_phot_)}."
    about += f" The grid has {len(grid)} points from 0 to {grid[-1]:.3g}."
    about += " The members' weights vary with the features." * bool(blend.weights and blend.weights.scaler)
    about += " The densities are recalibrated." * bool(blend.calibration)
    if pipeline.extrapolator and (part := pipeline.extrapolator.least_weight) >= 0.005:
        about += (
            f" Among the labelled rows, the extrapolating network gives about {part:.0%} of each density."
        )
    return [
        checks_section(concerns(scored, scores), CHECKED),
        Section("Scores", [table, about]),
        member_section(scored, stack.weights_),
        *accuracy_sections(scored, scores),
        importance_section(
            partial(_importances, pipeline, _names(inputs), scored, observed, unseen),
            len(_names(inputs)),
            "rise in CDE loss",
            "How much worse the densities become when one input is taken from another object; a band is "
            "swapped as a colour, or as overall brightness. Inputs that repeat each other can each look "
            "unimportant.",
        ),
    ]


def _importances(
    pipeline: Pipeline, names: list[str], scored: Scored, observed: Observed, rows: np.ndarray
) -> dict[str, float]:
    """The rise in CDE loss when one band or other feature is taken from another row.

    A band is swapped as its colour against the reference band, and the reference band as the brightness of
    all: swapping one bare magnitude would make objects that do not exist.
    """
    rows = thin(rows, np.clip(15_000 // len(names), 300, 1500))
    own, other = observed.take(rows), observed.take(np.random.default_rng(0).permutation(rows))
    bands, reference = own.magnitude.shape[1], pipeline.features.colours.reference

    def loss(slot: int) -> float:
        magnitude, extra = own.magnitude.copy(), own.extra.copy()
        if slot >= bands:
            extra[:, slot - bands] = other.extra[:, slot - bands]
        elif slot >= 0:
            fainter = np.nan_to_num(other.magnitude[:, reference] - magnitude[:, reference])
            magnitude[:, slot] = other.magnitude[:, slot] - fainter
            magnitude += fainter[:, None] * (slot == reference)
        densities = pipeline.answer(own._replace(magnitude=magnitude, extra=extra), pdf=True)["pdf"]
        return cde_loss(densities, pipeline.grid, scored.z[rows], scored.weight[rows])

    before = loss(-1)
    return {name: loss(slot) - before for slot, name in enumerate(names)}


def _columns(inputs: RedshiftInputs, rows: Labelled, roles: Sequence[str]) -> Section:
    photometry, extras = inputs.photometry, inputs.extras
    blocks: list[Block] = (
        [*photometry.notes] if photometry else ["No photometry was recognised among the features."]
    )
    blocks += map(Caution, photometry.warnings if photometry else ())
    blocks += column_section(extras).blocks if extras.columns else []
    used = {*inputs.columns, *roles}
    if unused := [name for name in rows.table.column_names if name not in used]:
        blocks.append(f"Left out, as not part of this photometry (--extra adds a column): {some(unused)}.")
    blocks += [f"Id: {rows.id}."] if rows.id else []
    return Section("Columns", blocks)


def _paper(stack: DensityStack, scored: Scored) -> list[Section]:
    validation = stack.validation_
    stacks = validation.combiner.stacks
    points = {_readable(name): z for name, z in validation.points.items()}
    combiners = {name: points.pop(name) for name in (_readable(f"{method} stack") for method in stacks)}
    losses = scored.member_losses | {f"{kind} densities": v for kind, v in validation.combiner_losses.items()}
    gains, coefficients = (np.asarray(stacks[method].importances_) for method in ("xgboost", "lasso"))
    results = PaperResults(
        points,
        combiners,
        gains=dict(zip(points, gains, strict=True)),
        coefficients=dict(zip(points, coefficients, strict=True)),
        losses={_readable(name): values for name, values in losses.items()},
        weights={_readable(name): weight for name, weight in stack.weights_.items()},
    )
    return paper_sections(results, scored)


def _readable(name: str) -> str:
    for short, spelt in _SPELLINGS.items():
        name = name.replace(short, spelt)
    return name
