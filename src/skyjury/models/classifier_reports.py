"""Which rows a classifier's reports score, and the order of their sections."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from skyjury.classification.jury import JuryClassifier
from skyjury.classification.metrics import importance
from skyjury.classification.shares import adjust
from skyjury.classification.validation import Splits
from skyjury.errors import InputError
from skyjury.features.bands import magnitude_columns
from skyjury.features.gaps import find_markers, plain_text
from skyjury.features.guards import differences
from skyjury.features.naming import is_numeric, words
from skyjury.io.columns import find_column, numbers
from skyjury.models.classifier_inputs import ClassifierInputs
from skyjury.models.classifier_training import Training, weights
from skyjury.models.classifier_verdicts import Decision
from skyjury.models.labelled import Labelled
from skyjury.report import classify as scoring
from skyjury.report import classify_fit
from skyjury.report.classify_bins import Bins, binned, category_bins, number_bins
from skyjury.report.columns import column_section
from skyjury.report.document import Evaluation, Section

IMPORTANCE_ROWS = 2000

Report = tuple[dict[str, Any], list[Section]]  # plain JSON values, and what is shown


def choose_bins(
    rows: Labelled, inputs: ClassifierInputs, by: str | None, edges: Sequence[Any] | None
) -> Bins | None:
    """Bins of the column `by`, or else of the r or i magnitude, or of any magnitude that is a feature."""
    table = rows.table
    if by is None:
        used = table.select(inputs.columns.columns)
        plain = [
            name for name in sorted(magnitude_columns(used)) if not hasattr(used[name].type, "list_size")
        ]
        by = min(plain, key=lambda name: ("r" not in words(name), "i" not in words(name)), default=None)
        if by is None and edges:
            raise InputError(f"{rows.name} has no magnitude for --bins. Name a column with --by.")
        if by is None:
            return None
    by = find_column(table.column_names, by, rows.name)
    if not is_numeric(table[by].type) and not edges:
        return category_bins(by, plain_text(table[by]))
    values = numbers(table, by)
    if values.ndim > 1:
        raise InputError(f"--by needs one value a row, but {by!r} is a vector column.")
    return number_bins(
        by, np.where(np.isin(values, find_markers(values, by, piles=False)), np.nan, values), edges
    )


def fit(
    training: Training,
    jury: JuryClassifier,
    decision: Decision,
    giveaways: dict[str, tuple[float, int]],
    bins: Bins | None,
) -> Report:
    held, y, names, inputs = jury.held_out_, training.y, training.classes.names, training.inputs
    scored = scoring.Scored(
        names, y, adjust(held.opinions, decision.ratio), training.weight * decision.ratio[y]
    )
    votes = dict(zip(jury.names_, adjust(held.votes, decision.ratio).swapaxes(0, 1), strict=True))
    differing = {} if training.catalog is None else differences(training.X, training.catalog, inputs.sources)
    first = held.fold == 0
    return _joined(
        ({}, [column_section(inputs.columns, inputs.colours.names if inputs.colours else [])]),
        classify_fit.guards(names, inputs.sources, held.gaps, jury.guard_gaps, giveaways, differing),
        classify_fit.members(scored, votes, jury.final_estimator_.weights_, f"{len(held.juries)} folds"),
        classify_fit.tuning(jury, inputs.sources),
        *_answers(scored, decision, bins),
        _importance(held.juries[0], inputs, held.X[first], y[first], training.weight[first]),
    )


def evaluation(
    rows: Labelled,
    X: np.ndarray,
    inputs: ClassifierInputs,
    jury: JuryClassifier,
    decision: Decision,
    bins: Bins | None,
) -> Report:
    y, opinions = decision.classes.codes(rows.table[rows.target]), adjust(jury.opinions(X), decision.ratio)
    scored = scoring.Scored(decision.classes.names, y, opinions, weights(rows))
    votes = dict(zip(jury.kept_names_, opinions[:, :-1].swapaxes(0, 1), strict=True))
    shares = jury.final_estimator_.weights_
    return _joined(
        classify_fit.members(scored, votes, None if shares is None else shares[jury.kept_], "these rows"),
        *_answers(scored, decision, bins),
        scoring.disagreements(scored, decision.rule, rows.table[rows.id] if rows.id else None, rows.id),
        _importance(jury, inputs, X, y, scored.weight),
    )


def nested(
    title: str,
    training: Training,
    splits: Splits,
    results: list[tuple[np.ndarray, np.ndarray]],
    bins: Bins | None,
) -> Evaluation:
    def scored(rows: np.ndarray, p: np.ndarray) -> scoring.Scored:
        return scoring.Scored(training.classes.names, training.y[rows], p[:, None], training.weight[rows])

    # A row counts once, or repeats would shrink the error bars.
    rows, first = np.unique(np.concatenate([rows for rows, _ in results]), return_index=True)
    pooled = scored(rows, np.concatenate([p for _, p in results])[first])
    scores, sections = _joined(
        scoring.splits([scored(*result) for result in results], str(splits)),
        scoring.classes(pooled),
        binned(pooled, bins and bins.of(rows)),
    )
    return Evaluation(title, [Section("Rows", [*training.rows.account()]), *sections], scores)


def _answers(scored: scoring.Scored, decision: Decision, bins: Bins | None) -> list[Report]:
    return [
        classify_fit.shares(scored.names, decision.training_shares, decision.shares),
        scoring.classes(scored),
        scoring.verdicts(scored, decision.rule, str(decision), decision.purity),
        binned(scored, bins),
    ]


def _importance(
    jury: JuryClassifier, inputs: ClassifierInputs, X: np.ndarray, y: np.ndarray, weight: np.ndarray
) -> Report:
    rows, blocks = np.random.default_rng(0).permutation(len(y))[:IMPORTANCE_ROWS], inputs.blocks()
    compute = partial(importance, jury.predict_proba, X[rows], y[rows], weight[rows], list(blocks.values()))
    return classify_fit.importance(list(blocks), compute)


def _joined(*reports: Report) -> Report:
    scores = {name: value for part, _ in reports for name, value in part.items()}
    return scores, [section for _, sections in reports for section in sections]
