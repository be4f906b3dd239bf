"""Which rows a classifier's reports score, and the order of their sections."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from skyjury.classification.guards import differences
from skyjury.classification.jury import JuryClassifier
from skyjury.classification.metrics import log_loss
from skyjury.classification.priors import adjust
from skyjury.classification.validation import Splits
from skyjury.errors import InputError
from skyjury.features.bands import magnitude_columns
from skyjury.features.naming import words
from skyjury.io.columns import find_column
from skyjury.io.strict_json import PlainData
from skyjury.learning.folds import take
from skyjury.learning.importance import importances
from skyjury.models.classify.catalog import Unlabelled
from skyjury.models.classify.decision import Decision
from skyjury.models.classify.explanation import Explainer
from skyjury.models.classify.features import ClassifierFeatures
from skyjury.models.classify.training import Training, weights
from skyjury.models.classify.undecided import Undecided
from skyjury.models.labelled import Labelled
from skyjury.report.bars import importance_section
from skyjury.report.bins import Bins, column_bins
from skyjury.report.classify import answers, checks, makeup
from skyjury.report.classify.bins import binned
from skyjury.report.classify.scores import Report, Scored
from skyjury.report.document import Section
from skyjury.report.features_used import column_section
from skyjury.report.opening import with_summary

EXPLAINED = 30  # disagreements


@dataclass(frozen=True)
class Findings:
    """What a fit found out about its rows and about the catalogue."""

    weight: np.ndarray  # with which the held-out rows are scored
    unlabelled: Unlabelled | None
    unreachable: float | None  # if those weights stand for the unlabelled rows: the fraction that they miss
    outside: float  # the fraction of the unlabelled rows that lie outside the training data
    leaks: dict[str, tuple[float, int]]
    undecided: Undecided | None


def choose_bins(
    rows: Labelled, features: ClassifierFeatures, by: str | None, edges: Sequence[float | str] | None
) -> Bins | None:
    """Bins of the column `by`, or else of the r or i magnitude, or of any magnitude that is a feature."""
    table, asked = rows.table, bool(by or edges)
    if by is None:
        used = table.select(features.columns.columns)
        plain = [
            name for name in sorted(magnitude_columns(used)) if not hasattr(used[name].type, "list_size")
        ]
        by = min(plain, key=lambda name: ("r" not in words(name), "i" not in words(name)), default=None)
        if by is None and edges:
            raise InputError(f"{rows.name} has no magnitude for --bins. Name a column with --by.")
        if by is None:
            return None
    return replace(column_bins(table, find_column(table.column_names, by, rows.name), edges), asked=asked)


def fit(
    training: Training, jury: JuryClassifier, decision: Decision, found: Findings, bins: Bins | None
) -> Report:
    held, y, names, features = jury.held_out_, training.y, training.classes.names, training.features
    opinions, sources = adjust(held.opinions, decision.ratio), features.sources
    scored = Scored(names, y, opinions[:, -1], found.weight, training.rows.groups)
    if found.unlabelled and found.unreachable is not None:
        scored = replace(scored, unreachable=found.unreachable, catalog_rows=len(found.unlabelled.X))
    votes = dict(zip(jury.names_, adjust(held.votes, decision.ratio).swapaxes(0, 1), strict=True))
    differing = {} if training.catalog is None else differences(training.X, training.catalog, sources)
    missing = makeup.MissingValues.of(training.X, y, training.catalog, held.hiding, jury.guard_gaps)
    few = _few(np.flatnonzero(held.fold == 0), features)
    lead = f"For {len(y):,} labelled objects, each held out of the fit in turn"
    if scored.catalog_rows < np.inf:
        lead = f"For {training.applied_to or 'the unlabelled rows'}, as the weighted held-out rows predict"
    return _joined(
        answers.quality(scored, lead, decision.rule.decide(opinions)),
        *_scores(training, scored, decision, found),
        makeup.guards(names, sources, missing, found.leaks, differing),
        *_answers(scored, opinions, decision, bins),
        makeup.members(scored, votes, jury.final_estimator_.weights_, f"{len(held.juries)} folds"),
        makeup.tuning(jury, sources),
        _importance(held.juries[0], sources, held.X[few], y[few], training.weight[few]),
        ({}, [column_section(features.columns, features.colours.names if features.colours else [])]),
    )


def evaluation(
    rows: Labelled,
    opinions: np.ndarray,
    outside: float,
    features: ClassifierFeatures,
    jury: JuryClassifier,
    decision: Decision,
    explainer: Explainer | None,
    bins: Bins | None,
    of_fit: PlainData,
) -> Report:
    y, opinions = decision.classes.codes(rows.table[rows.target]), adjust(opinions, decision.ratio)
    scored = Scored(decision.classes.names, y, opinions[:, -1], weights(rows), rows.groups)
    votes = dict(zip(jury.kept_names_, opinions[:, :-1].swapaxes(0, 1), strict=True))
    counted, ids = jury.final_estimator_.weights_, rows.table[rows.id] if rows.id else None
    few = _few(np.arange(len(y)), features)

    def explain(wrong: np.ndarray) -> list[PlainData]:
        X = features.transform(rows.table.take(wrong[:EXPLAINED]))
        return explainer.entries(X, scored.likeliest[wrong]) if explainer else []

    called = decision.rule.decide(opinions)
    return _joined(
        answers.quality(scored, f"For {len(y):,} objects that the model did not see", called),
        checks.section([*checks.of_scores(scored), *checks.of_range(outside, "these rows")], compared=True),
        answers.overall("Scores", "these rows", scored, {"as the fit expected": of_fit}),
        *_answers(scored, opinions, decision, bins),
        answers.disagreements(scored, called, ids, rows.id, explain),
        makeup.members(scored, votes, take(counted, jury.kept_), "these rows", brief=False),
        _importance(
            jury, features.sources, features.transform(rows.table.take(few)), y[few], scored.weight[few]
        ),
    )


def nested(
    training: Training,
    weight: np.ndarray,
    splits: Splits,
    results: list[tuple[np.ndarray, np.ndarray]],
    bins: Bins | None,
) -> Report:
    def scored(rows: np.ndarray, p: np.ndarray) -> Scored:
        return Scored(
            training.classes.names, training.y[rows], p, weight[rows], take(training.rows.groups, rows)
        )

    # A row counts once, or repeats would shrink the error bars.
    rows, first = np.unique(np.concatenate([rows for rows, _ in results]), return_index=True)
    pooled = scored(rows, np.concatenate([p for _, p in results])[first])
    label = f"weighted to {training.applied_to}" if training.applied_to else "all splits"
    return _joined(
        answers.quality(pooled, f"For {len(rows):,} labelled objects that the whole fit did not see"),
        checks.section([*checks.of_scores(pooled)], compared=False),
        answers.overall("Scores", label, pooled),
        answers.outer_splits([scored(*result) for result in results], str(splits)),
        answers.classes(pooled),
        binned(pooled, bins and bins.of(rows)),
        ({}, [Section("Rows", [*training.rows.account()])]),
    )


def _scores(training: Training, scored: Scored, decision: Decision, found: Findings) -> list[Report]:
    """The checks and the headline scores. Whatever the report scores after them is weighted as they are."""
    concerns = [str(found.undecided)] if found.undecided else []
    concerns += checks.of_scores(scored)
    name = training.applied_to or "the unlabelled rows"
    if found.unlabelled is None:
        return [checks.section(concerns, compared=False), answers.overall("Held-out scores", "value", scored)]
    priors = found.unlabelled.priors
    concerns += checks.of_range(found.outside, name)
    if priors.differ and np.array_equal(decision.priors, decision.base):
        concerns.append(checks.other_priors(name, scored.names, priors.found))
    if found.unreachable is None:
        if not found.undecided:  # or else these probabilities are not the ones that the rows get
            concerns += checks.of_confidence(scored, adjust(found.unlabelled.p, decision.ratio))
        return [checks.section(concerns, compared=True), answers.overall("Held-out scores", "value", scored)]
    plain = Scored(scored.names, scored.y, scored.p, training.weight, scored.groups)
    scores, sections = answers.overall(
        f"Expected scores on {name}", "the catalogue", scored, {"unweighted": plain.with_errors}
    )
    selected = None if priors.feature is None else training.features.sources[priors.feature]
    sections[0].blocks.append(answers.weighting(scored, selected))
    scores |= {"unweighted": plain.with_errors, "unreachable": found.unreachable, "outside": found.outside}
    return [checks.section(concerns, compared=True), (scores, sections)]


def _answers(scored: Scored, opinions: np.ndarray, decision: Decision, bins: Bins | None) -> list[Report]:
    return [
        makeup.priors(scored.names, decision.base, decision.priors),
        answers.classes(scored),
        answers.verdicts(scored, opinions, decision.rule, str(decision)),
        binned(scored, bins),
    ]


def _few(rows: np.ndarray, features: ClassifierFeatures) -> np.ndarray:
    """Enough rows to judge importance by. Each column costs an answer for all, so many get fewer rows."""
    return np.random.default_rng(0).permutation(rows)[: np.clip(100_000 // len(features.sources), 200, 2000)]


def _importance(
    jury: JuryClassifier, sources: list[str], X: np.ndarray, y: np.ndarray, weight: np.ndarray
) -> Report:
    section = importance_section(
        partial(importances, lambda X: log_loss(y, jury.predict_proba(X), weight), X, sources),
        len(set(sources)),
        "rise in log loss",
        "The rise in log loss when a column is shuffled among unseen rows. Columns that repeat each other "
        "split the credit.",
    )
    return {}, [section]


def _joined(quality: str, *reports: Report) -> Report:
    scores = {name: value for part, _ in reports for name, value in part.items()}
    return scores, with_summary(quality, [section for _, sections in reports for section in sections])
