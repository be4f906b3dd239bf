"""Scores for anyone's photometric redshifts."""

from skyjury.io.frames import TableSource
from skyjury.io.renaming import Rename
from skyjury.io.strict_json import PlainData
from skyjury.learning.parallel import blas_threads
from skyjury.models.given import Answers, SeveralAnswers, each_given, one_given
from skyjury.models.judge.entries import Entry
from skyjury.models.judge.panel import UNANSWERED, Panel, Truth, assemble_panel
from skyjury.models.judge.scores import differences, keep_densities, scored_entry, scores_of
from skyjury.models.options import check_column_names
from skyjury.models.origin import rows_of
from skyjury.models.photoz.outputs import Bins, edges_of
from skyjury.report.document import Block, Caution, Evaluation, Section
from skyjury.report.features_used import some
from skyjury.report.opening import in_prose, this_run, with_summary
from skyjury.report.photoz.comparison import checks_of, comparison_section, point_sections, ranking
from skyjury.report.photoz.scores import quality, score_table
from skyjury.report.photoz.sections import accuracy_sections


def evaluate(
    answers: Answers,
    labelled: "TableSource | None" = None,
    *,
    z_phot: str | None = None,
    compare: "SeveralAnswers | Answers" = (),
    where: str | None = None,
    labels: "TableSource | None" = None,
    radius: float = 1.0,
    target: str | None = None,
    id: str | None = None,
    weight: str | None = None,
    bins: Bins = 5,
    by: str | None = None,
    rename: Rename = None,
) -> Evaluation:
    """Score photometric redshifts from any code, alone or beside others.

    Parameters
    ----------
    answers
        A qp file or a folder of them, a `qp.Ensemble`, a table, or a `PhotoZ` model or its file. Answers are
        read in batches, and matched with the labelled rows by id, by sky position, or else by their order.
    labelled
        A table with the true redshifts, and for a model the photometry. By default, `answers` itself.
    z_phot
        The column of point estimates, for all answers that have it; a path written ``"FILE:COLUMN"`` names
        its own. By default z_phot, zmode or the density's mode. "z_mean", "z_median", "z_mode" and "z_peak"
        are worked out from the densities if there is no such column.
    compare
        Other answers, as a list or as a mapping by name. All are scored on the rows that all answer.
    where
        A condition on the labelled table's columns or on the outputs of `answers`, such as ``"odds > 0.9"``.
    labels, radius
        Another table that holds the true redshifts, and the arcseconds within which positions match.
    target, id, weight
        The columns of `labelled` with the true redshifts, the ids and the rows' weights.
    bins
        For the check of n(z): how many bins of equal weight, or their edges in z_phot.
    by
        The column along which the report looks for trends; by default an i or r magnitude.
    rename
        Columns of `labelled` to read under other names, as ``{new: old}``.

    Returns
    -------
    Evaluation
        A report whose `scores` are those of `PhotoZ.evaluate`, as far as the answers allow. Under "compare"
        are each other's scores, with their "difference" from these and its paired standard errors.
    """
    check_column_names(by=by)
    edges_of(bins)  # refused before the work
    given = [one_given(answers), *each_given(compare)]
    with blas_threads(1):
        panel = assemble_panel(
            given, Truth(labelled, where, labels, radius, target, id, weight, rename), z_phot
        )
        scores, sections = judged(panel, bins, by)
    title = f"Photometric redshifts: {some((entry.name for entry in panel.entries), 3)}"
    return Evaluation(title, sections, scores, about=facts(panel, panel.entries) | this_run())


def facts(panel: Panel, entries: list[Entry]) -> dict[str, str]:
    """The head of a report. Only a model says how it was trained; a file of answers does not."""
    found = {"Answers": [entry.about for entry in entries]}
    files = [entry.name for entry in entries if not entry.source.facts]
    for entry in entries:
        for label, text in entry.source.facts.items():
            shared = len(entries) - len(files) > 1 or (files and label == "Training data")
            found.setdefault(label, []).append(f"{entry.name}: {text}" if shared else text)
    if files:
        unknown = f"not known for {in_prose(files)}, so the scores flatter if it held these rows"
        found.setdefault("Training data", []).append(unknown)
    found["Scored on"] = [rows_of(panel.rows, panel.where, panel.labels)]
    return {label: "\n".join(lines) for label, lines in found.items()}


def judged(
    panel: Panel, bins: Bins, by: str | None, weights: Section | None = None
) -> tuple[PlainData, list[Section]]:
    """The scores and the report of the panel's first entry, with the others beside it.

    With `weights` the others are its members, whose own faults are not the report's concern.
    """
    first, *others = panel.entries
    scored = {entry.name: scored_entry(panel, entry, edges_of(bins), by) for entry in panel.entries}
    scores = {e.name: scores_of(scored[e.name]) | {"z_phot": e.estimate} for e in panel.entries}
    main, own = scored[first.name], scores[first.name]
    apart = {e.name: differences(scored[e.name], scores[e.name], main, own) for e in others}

    if first.source.has_densities:
        keep_densities(main, first)
    details = accuracy_sections(main, own) if first.source.has_densities else point_sections(main, own)
    checks = checks_of({first.name: main} if weights else scored, scores)
    checks.blocks[:0] = _cautions(panel)
    table = score_table(scores if others else {"value": own})
    sections = [checks, Section("Scores", [table])]
    sections += [weights] if weights else []
    summary = quality(
        own, f"For {len(panel.rows):,} objects" + f", as answered by {first.name}" * bool(others)
    )
    if others:
        summary += f" {ranking(scores, apart)}"
        sections.append(comparison_section(scored, apart))
        for section in details:
            section.title += f": {first.name}"
    content = {"job": "photoz", "rows": len(panel.rows), "dropped": panel.rows.dropped} | own
    if others:
        content["compare"] = {name: scores[name] | {"difference": apart[name]} for name in apart}
    return content, with_summary(
        summary,
        [*sections, *details, Section("Rows", [*(e.about for e in panel.entries), *panel.rows.account()])],
    )


def _cautions(panel: Panel) -> list[Block]:
    failed = sum(count for reason, count in panel.rows.dropped.items() if reason.startswith(UNANSWERED))
    if failed <= 0.01 * (failed + len(panel.rows)):
        return []
    return [Caution("Rows without an answer are often the hard ones, so the scores of the rest may flatter.")]
