"""The scores and report sections of a photo-z model."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from skyjury.density.blend import Blend
from skyjury.density.metrics import cde_loss, mean_and_error
from skyjury.density.scored import Scored
from skyjury.features.redshift import Observed
from skyjury.learning.folds import take
from skyjury.learning.scaling import thin
from skyjury.learning.shift import Shift, effective_rows
from skyjury.models.labelled import Labelled
from skyjury.report import photoz_checks
from skyjury.report.columns import some
from skyjury.report.document import Block, Caution, Section, Tabulation
from skyjury.report.photoz import Member, accuracy_sections, importance_section, member_section
from skyjury.report.photoz_paper import PaperResults, paper_sections

if TYPE_CHECKING:
    from skyjury.models.photoz import PhotoZ

SCORES = {
    "cde_loss": ("CDE loss", ".3f"),
    "log_score": ("log score", ".3f"),
    "crps": ("CRPS", ".4f"),
    "bias": ("bias", "+.4f"),
    "nmad": ("NMAD", ".4f"),
    "outliers": ("outliers", ".2%"),
    "outliers_rail": ("outliers, by RAIL's rule", ".2%"),
    "squared_risk": ("squared risk", ".5f"),
    "coverage_68": ("in the 68% interval", ".1%"),
    "coverage_95": ("in the 95% interval", ".1%"),
    "pit_ks": ("PIT KS distance", ".4f"),
    "pit_outliers": ("PIT outliers", ".2%"),
}


def on_fit(
    model: "PhotoZ", rows: Labelled, observed: Observed, shift: Shift | None
) -> tuple[dict[str, Any], list[Section]]:
    validation = model.stack_.validation_
    scored, held = validation.scored, observed.take(validation.rows)
    scores, sections = _scored(model, scored, held, validation.blind)
    scores |= {"held_out_rows": len(scored.z), "combiner": validation.kind}
    columns = {"value": scores}
    if shift:
        own = np.ones(len(scored.z)) if rows.weight is None else rows.weight[validation.rows]
        scores["unweighted"] = scored.scores(own)
        scores |= {"effective_rows": effective_rows(scored.weight), "unreachable": shift.unreachable}
        columns = {"for the catalogue": scores, "for rows like the training rows": scores["unweighted"]}
        sections.insert(1, _selection(scores, len(scored.z)))
    caption = f"On {len(scored.z):,} rows that neither the members nor the combiner saw."
    sections = [_columns(model, rows), sections[0], _scores(model, columns, caption), *sections[1:]]
    if validation.points:
        sections += _point_stacks(model, _for_plots(model, scored, held))
    return scores, sections


def on_evaluation(
    model: "PhotoZ", scored: Scored, observed: Observed
) -> tuple[dict[str, Any], list[Section]]:
    scores, sections = _scored(model, scored, observed, [(np.arange(len(scored.z)), model.stack_.blend_)])
    return scores, [_scores(model, {"value": scores}, ""), *sections]


def _scored(
    model: "PhotoZ", scored: Scored, observed: Observed, blind: Sequence[tuple[np.ndarray, Blend]]
) -> tuple[dict[str, Any], list[Section]]:
    scores, shown = scored.scores() | {"z_phot": model.stack_.z_phot_}, _for_plots(model, scored, observed)
    members = []
    for name, own in scores["members"].items():
        own["weight"] = model.stack_.weights_[name]
        gain_error = mean_and_error(
            scored.member_losses[name] - scored.rows.cde_loss, scored.weight, scored.groups
        )[1]
        members.append(Member(name, own["cde_loss"], own["cde_loss_error"], own["weight"], gain_error))
    stack = Member("stack", scores["cde_loss"], scores["cde_loss_error"])
    names = [*model.reader_.bands, *model.reader_.extras.names]
    importance = importance_section(names, lambda: _importance(model, scored, observed, blind))
    return scores, [member_section(members, stack), *accuracy_sections(shown), importance]


def _for_plots(model: "PhotoZ", scored: Scored, observed: Observed) -> photoz_checks.Scored:
    at, features = scored.sample, model.features_
    observed = observed.take(at)
    outside = model.domain_.outside(features.domain(features.matrix(observed), observed))
    values = np.hstack([observed.magnitude, observed.extra])[:, features.reference]
    band = [*model.reader_.bands, *model.reader_.extras.names][features.reference]
    z_phot, odds = scored.answers["z_phot"][at], scored.answers["odds"][at]
    return photoz_checks.Scored(
        scored.z[at],
        z_phot,
        scored.rows.pit[at],
        model.grid_,
        scored.densities,
        values,
        band,
        scored.weight[at],
        outside,
        odds,
        take(scored.groups, at),
    )


def _importance(
    model: "PhotoZ", scored: Scored, observed: Observed, blind: Sequence[tuple[np.ndarray, Blend]]
) -> np.ndarray:
    """The rise in CDE loss when one band or other feature is taken from another row.

    A band is swapped as its colour against the reference band, and the reference band as the brightness of
    all: swapping one bare magnitude would make objects that do not exist.
    """
    rows, blend = max(blind, key=lambda piece: len(piece[0]))
    rows = thin(rows, 1500)
    own, other = observed.take(rows), observed.take(np.random.default_rng(0).permutation(rows))
    bands, reference = own.magnitude.shape[1], model.features_.reference

    def loss(slot: int) -> float:
        magnitude, extra = own.magnitude.copy(), own.extra.copy()
        if slot >= bands:
            extra[:, slot - bands] = other.extra[:, slot - bands]
        elif slot >= 0:
            fainter = np.nan_to_num(other.magnitude[:, reference] - magnitude[:, reference])
            magnitude[:, slot] = other.magnitude[:, slot] - fainter
            magnitude += fainter[:, None] * (slot == reference)
        X = model.features_.matrix(own._replace(magnitude=magnitude, extra=extra))
        return cde_loss(blend.densities(X), blend.grid, scored.z[rows], scored.weight[rows])

    return np.array([loss(slot) for slot in range(bands + own.extra.shape[1])]) - loss(-1)


def _columns(model: "PhotoZ", rows: Labelled) -> Section:
    photometry, extras = model.reader_.photometry, model.reader_.extras
    blocks: list[Block] = (
        [*photometry.notes] if photometry else ["No photometry was recognised among the features."]
    )
    if extras.columns:
        blocks += [f"Other features: {some(extras.columns)}.", *extras.notes]
    if extras.gaps:
        blocks.append(f"Rows with gaps: {some(f'{name} ({n:,})' for name, n in extras.gaps.items())}.")
    used = {*model.inputs_, *model._not_features(rows)}
    if unused := [name for name in rows.table.column_names if name not in used]:
        blocks.append(f"Left out, as not part of this photometry (--extra adds a column): {some(unused)}.")
    blocks += [f"Id: {rows.id}."] if rows.id else []
    return Section("Columns", blocks)


def _scores(model: "PhotoZ", columns: dict[str, dict[str, Any]], caption: str) -> Section:
    def cell(scores: dict[str, Any], name: str, form: str) -> str:
        error = scores.get(f"{name}_error")
        return f"{scores[name]:{form}}" + ("" if error is None else f" ± {error:{form.lstrip('+')}}")

    rows = [
        [label, *(cell(own, name, form) for own in columns.values())]
        for name, (label, form) in SCORES.items()
    ]
    blend, grid = model.stack_.blend_, model.grid_
    about = f"z_phot is {model._estimate}. The grid has {len(grid)} points from 0 to {grid[-1]:g}."
    about += " The members' weights vary with the features." * bool(blend.weights and blend.weights.scaler)
    about += " The densities are recalibrated." * bool(blend.calibration)
    return Section("Scores", [Tabulation(["score", *columns], rows, caption), about])


def _selection(scores: dict[str, Any], rows: int) -> Section:
    reach = f"{scores['unreachable']:.1%} of the catalogue lies where training rows are too scarce for any weight to reach."
    return Section(
        "Selection bias",
        [
            f"Weighted to look like the catalogue, the {rows:,} held-out rows count as {scores['effective_rows']:,.0f}.",
            Caution(f"{reach} The scores do not describe that part.")
            if scores["unreachable"] > 0.02
            else reach,
            "Weights cannot mend a selection that depends on redshift itself at fixed photometry.",
        ],
    )


def _point_stacks(model: "PhotoZ", shown: photoz_checks.Scored) -> list[Section]:
    validation = model.stack_.validation_
    at, stacks = validation.scored.sample, validation.combiner.stacks
    points = {name: z[at] for name, z in validation.points.items()}
    members = {name: z for name, z in points.items() if not name.endswith(" stack")}
    losses = validation.scored.member_losses | {
        f"{kind} densities": v for kind, v in validation.combiner_losses.items()
    }
    results = PaperResults(
        members,
        {name: z for name, z in points.items() if name not in members},
        dict(zip(members, stacks["xgboost"].importances_, strict=True)),
        dict(zip(members, stacks["lasso"].importances_, strict=True)),
        {name: values[at] for name, values in losses.items()},
        model.stack_.weights_,
    )
    return paper_sections(results, shown)
