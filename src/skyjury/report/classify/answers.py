"""How good a classifier's answers are."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa

from skyjury.classification.metrics import confusion
from skyjury.classification.verdicts import UNCERTAIN, VerdictRule
from skyjury.io.strict_json import PlainData
from skyjury.learning.averages import effective_rows
from skyjury.report.classify import plots
from skyjury.report.classify.scores import (
    MEANINGS,
    OVERALL,
    PER_CLASS,
    ClassScores,
    Report,
    Scored,
    cells_with_errors,
    overall_cells,
)
from skyjury.report.document import Block, Caution, Section, Tabulation
from skyjury.report.plot import HALF, Plot

SWEEP = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
SHOWN, ON_THE_PAGE, LISTED = 10, 300, 10_000  # disagreements in print, on the page and in the JSON


def quality(scored: Scored, lead: str, called: np.ndarray | None = None) -> str:
    """Two sentences, which `lead` begins, as in "For 100 objects". The second is on the verdicts `called`."""
    accuracy, classes = scored.overall["accuracy"], scored.per_class(scored.likeliest)
    found = np.where(classes.rows >= 10, classes.proportions["completeness"].value, 1)
    weakest = f", but for {found.min():.0%} of {scored.names[found.argmin()]}" * int(
        found.min() < accuracy - 0.1
    )
    text = (
        f"{lead}, the likeliest class is the true one for {accuracy:.1%}{weakest}; always naming the "
        f"commonest class would give {scored.guessing['accuracy']:.1%}."
    )
    if called is None:
        return text
    if not (right := _right(scored, called)):
        return f"{text} The model is sure enough of none to give a verdict."
    return (
        f"{text} The model is sure enough of {np.average(called != UNCERTAIN, weights=scored.weight):.1%} to "
        f"give a verdict, and {right} of those verdicts are right."
    )


def _right(scored: Scored, called: np.ndarray) -> str:
    """The percentage of the verdicts that are right, if there are any."""
    weight = (called != UNCERTAIN) * scored.weight
    return f"{np.average(called == scored.y, weights=weight):.1%}" if weight.any() else ""


def overall(title: str, label: str, scored: Scored, beside: dict[str, PlainData] | None = None) -> Report:
    """The scores in a column called `label`, `beside` others and those of guessing."""
    columns = {label: scored.with_errors} | (beside or {}) | {"by guessing": scored.guessing}
    rows = [[*row] for row in zip(OVERALL, *map(cells_with_errors, columns.values()), strict=True)]
    table = Tabulation(["score", *columns], rows, meanings=MEANINGS)
    return dict(scored.with_errors), [Section(title, [table])]


def weighting(scored: Scored, selected: str | None) -> str:
    differs = f", which is selected differently on {selected}" if selected else ""
    return (
        f"The held-out rows are weighted to look like the catalogue{differs}, and so count as "
        f"{effective_rows(scored.weight):,.0f}. No weight reaches {scored.unreachable:.1%} of the catalogue. "
        "All scores and thresholds below are weighted too."
    )


def classes(scored: Scored) -> Report:
    found, counts = scored.per_class(scored.likeliest), confusion(scored.y, scored.p, scored.weight)
    side = min(3.0 + 0.22 * len(scored.names), 8.2)
    blocks: list[Block] = [
        Tabulation(
            ["class", *PER_CLASS], found.cells(), "Every object counted as its likeliest class.", MEANINGS
        ),
        Plot(
            partial(plots.plot_confusion, names=scored.names, counts=counts),
            "What each true class is called. A perfect model has everything on the diagonal.",
            (max(side + 0.8, HALF), side),
        ),
        Plot(
            partial(plots.plot_roc, scored=scored),
            "The ROC curve of each class against the rest: the nearer to the upper left corner, the better.",
        ),
        Plot(
            partial(plots.plot_reliability, scored=scored),
            "Calibration. Probabilities mean what they say if the points follow the diagonal, within their "
            f"68% intervals.{plots.omitted(len(scored.names))}",
        ),
    ]
    scores = {"classes": found.json(), "confusion": counts.tolist()}
    return scores, [Section("Classes", blocks)]


def verdicts(scored: Scored, opinions: np.ndarray, rule: VerdictRule, wording: str) -> Report:
    """The rule in force, and what other thresholds would give."""

    def outcome(tried: VerdictRule) -> tuple[float, ClassScores]:
        called = tried.decide(opinions)
        return float(np.average(called == UNCERTAIN, weights=scored.weight)), scored.per_class(called)

    uncertain, found = outcome(rule)
    blocks: list[Block] = [
        f"{wording} That leaves {uncertain:.1%} uncertain.",
        Tabulation(
            ["class", *PER_CLASS],
            found.cells(),
            "Each class's verdicts. An uncertain object counts as missed.",
            MEANINGS,
            brief_rows=None if len(scored.names) <= 4 else 0,
            open_rows=None if len(scored.names) <= 20 else 0,
        ),
    ]
    if unreached := [name for name, t in zip(scored.names, rule.thresholds, strict=True) if t > 1]:
        blocks.append(Caution(f"No threshold gives {', '.join(unreached)} that purity: no such verdict."))
    sweep = [(threshold, *outcome(rule.at(threshold))) for threshold in SWEEP]
    table = Tabulation(
        ["threshold", "uncertain", "class", *PER_CLASS],
        [row for t, left, other in sweep for row in other.cells(f"{t:g}", f"{left:.1%}")],
        "Each class under each threshold.",
        MEANINGS,
        open_rows=0,
    )
    overview = Tabulation(
        ["threshold", "uncertain", "right verdicts"],
        [[f"{t:g}", f"{left:.1%}", _right(scored, rule.at(t).decide(opinions))] for t, left, _ in sweep],
        meanings=MEANINGS,
    )
    plot = Plot(
        partial(plots.plot_sweep, sweep={t: other for t, _, other in sweep}, chosen=found),
        "A higher threshold of probability buys purity with completeness. The upper right corner is best.",
        (5.5, 4.0),
    )
    thresholds = [None if t > 1 else float(t) for t in rule.thresholds]
    scores = {
        "verdicts": {"thresholds": thresholds, "uncertain": uncertain, "classes": found.json()},
        "sweep": [{"threshold": t, "uncertain": left, "classes": other.json()} for t, left, other in sweep],
    }
    return scores, [
        Section("Verdicts", blocks),
        Section("Other thresholds", [plot, overview, table], brief=False),
    ]


def disagreements(
    scored: Scored,
    verdict: np.ndarray,
    ids: pa.ChunkedArray | None,
    id: str | None,
    explain: Callable[[np.ndarray], list[PlainData]],
) -> Report:
    """The objects whose likeliest class is not their label, the most confident first.

    `explain` takes their row numbers, and gives the explanation and the nearest objects of the first few.
    """
    names, wrong = [*scored.names, "uncertain"], np.flatnonzero(scored.likeliest != scored.y)
    rows = wrong[np.argsort(-scored.p[wrong].max(axis=1), kind="stable")][:LISTED]
    listed: list[PlainData] = [
        {
            "id": name,
            "label": names[scored.y[row]],
            "predicted_class": names[scored.likeliest[row]],
            "probability": float(scored.p[row].max()),
            "verdict": names[verdict[row]],
        }
        for name, row in zip(rows.tolist() if ids is None else ids.take(rows).to_pylist(), rows, strict=True)
    ]
    header = [id or "scored row", "label", "predicted class", "probability", "verdict"]
    cells = [
        [f"{value:.3f}" if key == "probability" else str(value) for key, value in entry.items()]
        for entry in listed[:ON_THE_PAGE]
    ]
    count = f"The likeliest class differs from the label for {len(wrong):,} of {len(verdict):,} objects."
    sections = [Section("Disagreements", [count])]
    if cells:
        caption = f"The most confident first. --json lists up to {LISTED:,}." * (len(wrong) > 3)
        sections[0].blocks.append(Tabulation(header, cells, caption, brief_rows=3, open_rows=SHOWN))
    why = []
    for entry, more in zip(listed, explain(rows), strict=False):
        entry |= more
        near = ", ".join(f"{one['id']} ({one['class']})" for one in more["nearest"])
        why.append([str(entry["id"]), entry["label"], entry["predicted_class"], more["explanation"], near])
    if why:
        header = [*header[:3], "largest contributions", "nearest training objects"]
        caption = "A contribution is to the log odds of the predicted class."
        table = Tabulation(header, why, caption, open_rows=SHOWN // 2)
        sections.append(Section("Why they disagree", [table], brief=False))
    return {"disagreements": listed}, sections


def outer_splits(parts: list[Scored], how: str) -> Report:
    """The scores of each outer split of a nested cross-validation."""
    found = [part.overall for part in parts]
    rows = [[str(number), *overall_cells(one)] for number, one in enumerate(found, 1)]
    values = np.array([list(one.values()) for one in found])
    for label, summary in {"mean": values.mean(axis=0), "scatter": values.std(axis=0)}.items():
        rows.append([label, *overall_cells(dict(zip(found[0], summary, strict=True)))])
    caption = f"The whole fit, repeated without the rows that score it: {how}."
    table = Tabulation(["split", *OVERALL], rows, caption, MEANINGS)
    return {"splits": found}, [Section("Outer splits", [table])]
