"""How good a classifier's answers are, as plain JSON scores and as sections that show them."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from skyjury.classification import metrics
from skyjury.classification.metrics import Share
from skyjury.classification.verdicts import UNCERTAIN, VerdictRule
from skyjury.report import classify_plots as plots
from skyjury.report.document import Block, Caution, Plot, Section, Tabulation

SWEEP = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
SHOWN, ON_THE_PAGE, LISTED = 10, 300, 10_000  # disagreements in the terminal, the page and the JSON

Report = tuple[dict[str, Any], list[Section]]


@dataclass(frozen=True)
class Scored:
    """Rows that the model did not see."""

    names: list[str]  # of the classes
    y: np.ndarray
    opinions: np.ndarray  # (rows, voters, classes), the combination last
    weight: np.ndarray

    @property
    def p(self) -> np.ndarray:
        return self.opinions[:, -1]


def overall(y: np.ndarray, p: np.ndarray, weight: np.ndarray) -> dict[str, float]:
    scores = (metrics.accuracy, metrics.log_loss, metrics.auc, metrics.calibration_error)
    return {score.__name__: score(y, p, weight) for score in scores}


OVERALL_HEADER = ["accuracy", "log loss", "AUC", "calibration error"]


def overall_cells(scores: dict[str, float]) -> list[str]:
    rest = (scores[name] for name in ("log_loss", "auc", "calibration_error"))
    return [f"{scores['accuracy']:.2%}", *("" if np.isnan(value) else f"{value:.4f}" for value in rest)]


def per_class(
    names: list[str], y: np.ndarray, called: np.ndarray, weight: np.ndarray
) -> list[dict[str, Share]]:
    scores = (metrics.completeness, metrics.contamination)
    return [{score.__name__: score(y, called, weight, c) for score in scores} for c in range(len(names))]


def as_json(names: list[str], y: np.ndarray, found: list[dict[str, Share]]) -> dict[str, Any]:
    return {
        name: {"rows": int(np.sum(y == c))}
        | {score: share.value for score, share in found[c].items()}
        | {f"{score}_error": share.error for score, share in found[c].items()}
        for c, name in enumerate(names)
    }


def percent(share: Share) -> str:
    return "" if np.isnan(share.value) else f"{100 * share.value:.1f} ± {100 * share.error:.1f}%"


def classes(scored: Scored) -> Report:
    """Every object counted as its likeliest class."""
    names, y, p, weight = scored.names, scored.y, scored.p, scored.weight
    found, confusion = per_class(names, y, p.argmax(axis=1), weight), metrics.confusion(y, p, weight)
    table = Tabulation(
        ["class", "rows", "completeness", "contamination"],
        [[name, f"{np.sum(y == c):,}", *map(percent, found[c].values())] for c, name in enumerate(names)],
        "Every object counted as its likeliest class.",
    )
    side = min(3.2 + 0.3 * len(names), 9)
    blocks: list[Block] = [
        table,
        Plot(
            partial(plots.confusion, names, confusion),
            "What each true class is called. The colour is the share of its row.",
            (side + 0.6, side),
        ),
        Plot(
            partial(plots.roc_and_reliability, names, y, p, weight),
            "Each class against the rest. Probabilities mean what they say if the points on the right follow "
            "the diagonal.",
        ),
    ]
    scores = {"classes": as_json(names, y, found), "confusion": confusion.tolist()}
    return overall(y, p, weight) | scores, [Section("Classes", blocks)]


def verdicts(scored: Scored, rule: VerdictRule, wording: str, purity: float | None) -> Report:
    """The rule in force, and what other thresholds would give."""
    names, y, weight = scored.names, scored.y, scored.weight

    def outcome(tried: VerdictRule) -> tuple[float, list[dict[str, Share]]]:
        called = tried.decide(scored.opinions)
        return float(np.average(called == UNCERTAIN, weights=weight)), per_class(names, y, called, weight)

    uncertain, found = outcome(rule)
    blocks: list[Block] = [
        f"{wording} That leaves {uncertain:.1%} uncertain.",
        Tabulation(
            ["verdict", "completeness", "contamination"],
            [[name, *map(percent, found[c].values())] for c, name in enumerate(names)],
        ),
    ]
    if unreached := [name for name, t in zip(names, rule.thresholds, strict=True) if t > 1]:
        blocks.append(
            Caution(f"No threshold gives {', '.join(unreached)} a purity of {purity}: no such verdict.")
        )
    sweep = {threshold: outcome(rule.at(threshold)) for threshold in SWEEP}
    table = Tabulation(
        ["threshold", "uncertain", "verdict", "completeness", "contamination"],
        [
            [*([f"{t:g}", f"{left:.1%}"] if c == 0 else ["", ""]), name, *map(percent, shares[c].values())]
            for t, (left, shares) in sweep.items()
            for c, name in enumerate(names)
        ],
    )
    plot = Plot(
        partial(plots.sweep, names, {t: shares for t, (_, shares) in sweep.items()}, found),
        "Purity against completeness as the threshold rises. Stars mark the rule in force.",
        (6.5, 4.0),
    )
    scores = {
        "verdicts": {
            "thresholds": [None if t > 1 else float(t) for t in rule.thresholds],
            "uncertain": uncertain,
            "classes": as_json(names, y, found),
        },
        "sweep": [
            {"threshold": t, "uncertain": left, "classes": as_json(names, y, shares)}
            for t, (left, shares) in sweep.items()
        ],
    }
    return scores, [Section("Verdicts", blocks), Section("Other thresholds", [plot, table], brief=False)]


def disagreements(scored: Scored, rule: VerdictRule, ids: pa.ChunkedArray | None, id: str | None) -> Report:
    """The objects whose likeliest class is not their label, the most confident first."""
    names, best, top = [*scored.names, "uncertain"], scored.p.argmax(axis=1), scored.p.max(axis=1)
    wrong = np.flatnonzero(best != scored.y)
    rows = wrong[np.argsort(-top[wrong], kind="stable")][:LISTED]
    objects = rows.tolist() if ids is None else ids.take(rows).to_pylist()
    listed = [
        {
            "id": name,
            "label": names[scored.y[row]],
            "predicted_class": names[best[row]],
            "probability": float(top[row]),
            "verdict": names[verdict],
        }
        for name, row, verdict in zip(objects, rows, rule.decide(scored.opinions[rows]), strict=True)
    ]
    header = [id or "scored row", "label", "predicted class", "probability", "verdict"]
    cells = [
        [f"{value:.3f}" if key == "probability" else str(value) for key, value in entry.items()]
        for entry in listed[:ON_THE_PAGE]
    ]
    blocks: list[Block] = [
        f"The likeliest class differs from the label for {len(wrong):,} of {len(best):,} objects."
    ]
    more = f"The most confident. The page lists up to {ON_THE_PAGE}, and --json up to {LISTED:,}."
    blocks += [Tabulation(header, cells[:SHOWN], more if cells[SHOWN:] else "")] if cells else []
    rest = (
        [Section("More disagreements", [Tabulation(header, cells[SHOWN:])], brief=False)]
        if cells[SHOWN:]
        else []
    )
    return {"disagreements": listed}, [Section("Disagreements", blocks), *rest]


def splits(parts: list[Scored], how: str) -> Report:
    """The scores of each outer split of a nested cross-validation."""
    found = [overall(part.y, part.p, part.weight) for part in parts]
    mean, spread = (
        {name: float(f([one[name] for one in found])) for name in found[0]} for f in (np.mean, np.std)
    )
    rows = [[str(number), *overall_cells(one)] for number, one in enumerate(found, 1)]
    rows += [["mean", *overall_cells(mean)], ["scatter", *overall_cells(spread)]]
    caption = f"The whole fit, repeated without the rows that score it: {how}."
    return {"splits": found}, [
        Section("Outer splits", [Tabulation(["split", *OVERALL_HEADER], rows, caption)])
    ]
