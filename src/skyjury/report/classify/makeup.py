"""What a classifier is made of: what the guards found, its members, and the class priors that it assumes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from skyjury.classification.base import Settings
from skyjury.classification.jury import JuryClassifier
from skyjury.classification.missingness import Hiding, missing_by_class
from skyjury.classification.tuning import Subset, TunedClassifier
from skyjury.report.classify.plots import plot_members
from skyjury.report.classify.scores import MEANINGS, OVERALL, Report, Scored, overall_cells
from skyjury.report.document import Block, Caution, Section, Tabulation
from skyjury.report.features_used import some
from skyjury.report.plot import HALF, Plot

MOST_LISTED, MOST_CLASSES = 15, 8


@dataclass(frozen=True)
class MissingValues:
    """For each feature: how often it is missing, and what training did about that."""

    by_class: np.ndarray  # (classes, features)
    uneven: np.ndarray  # whether those differ by more than chance
    unlabelled: np.ndarray | None
    hidden: np.ndarray  # the fraction of its values
    guarded: bool

    @classmethod
    def of(
        cls, X: np.ndarray, y: np.ndarray, catalog: np.ndarray | None, hiding: Hiding | None, guarded: bool
    ) -> Self:
        markers, hidden = (hiding.markers, hiding.chance) if hiding else (np.nan, np.zeros(X.shape[1]))
        unlabelled = None if catalog is None else np.mean(np.isnan(catalog) | (catalog == markers), axis=0)
        return cls(*missing_by_class(np.where(markers == X, np.nan, X), y), unlabelled, hidden, guarded)

    def blocks(self, names: list[str], sources: Sequence[str]) -> list[Block]:
        listed = np.flatnonzero(self.uneven | (self.hidden > 0))
        if not len(listed):
            return []
        if self.hidden.any():
            text = (
                "The unlabelled rows lack some values, or have a placeholder, for other reasons than the "
                "labelled rows do. Training hid those at random, whatever the class, to match."
            )
        else:
            text = "Missing values differ between the classes, and count as evidence. "
            if self.unlabelled is not None and self.guarded:
                text += "The unlabelled rows give no reason to doubt them."
            else:
                text += "The scores hold for objects that lack values for the same reasons."
        columns = dict(zip(names, self.by_class, strict=True))
        if len(names) > MOST_CLASSES:
            columns = {"least in a class": self.by_class.min(axis=0), "most": self.by_class.max(axis=0)}
        if self.unlabelled is not None:
            columns |= {"(unlabelled)": self.unlabelled} | (
                {"(hidden)": self.hidden} if self.hidden.any() else {}
            )
        order = listed[np.argsort(-(np.ptp(self.by_class, axis=0) + self.hidden)[listed], kind="stable")]
        rows: dict[str, list[str]] = {}
        for j in order:  # a vector column is shown by its most uneven element
            rows.setdefault(sources[j], [f"{rates[j]:.0%}" for rates in columns.values()])
        more = f"And {len(rows) - MOST_LISTED} more." if len(rows) > MOST_LISTED else ""
        return [
            f"{text} The columns concerned: {some(rows, 5)}.",
            Tabulation(
                ["missing in", *columns],
                [[n, *row] for n, row in rows.items()][:MOST_LISTED],
                more,
                brief_rows=0,
            ),
        ]


def guards(
    names: list[str],
    sources: Sequence[str],
    missing: MissingValues,
    leaks: dict[str, tuple[float, int]],
    differing: dict[str, float],
) -> Report:
    blocks = missing.blocks(names, sources)
    if leaks:
        found = some((f"{name} ({names[c]}, AUC {area:.3f})" for name, (area, c) in leaks.items()), 5)
        blocks.append(
            Caution(
                f"A single column nearly separates a class from the rest: {found}. If it comes from the "
                "follow-up that gave the labels, leave it out with --features or --apply-to."
            )
        )
    if differing:
        found = some((f"{name} ({distance:.2f})" for name, distance in differing.items()), 8)
        blocks.append(
            f"These differ most between labelled and unlabelled rows (Kolmogorov-Smirnov distance): {found}. "
            "Leave out any that describe the follow-up rather than the object."
        )
    scores = {
        "uneven_gaps": list(dict.fromkeys(sources[j] for j in np.flatnonzero(missing.uneven).tolist())),
        "hidden": {sources[j]: float(missing.hidden[j]) for j in np.flatnonzero(missing.hidden).tolist()},
        "giveaways": list(leaks),
        "differing": differing,
    }
    return {"guards": scores}, [Section("Guards", blocks)] if blocks else []


def members(
    scored: Scored,
    votes: dict[str, np.ndarray],
    weights: np.ndarray | None,
    held_out: str,
    *,
    brief: bool = True,
) -> Report:
    """Each member's probabilities, in `votes`, against their combination."""
    found = {name: replace(scored, p=p).overall for name, p in votes.items()}
    rows = [[name, *overall_cells(one)] for name, one in (found | {"combination": scored.overall}).items()]
    header = ["member", *OVERALL]
    if weights is not None:
        header.append("weight")
        rows = [[*row, cell] for row, cell in zip(rows, [*(f"{w:.2f}" for w in weights), ""], strict=True)]
        found = {name: found[name] | {"weight": float(w)} for name, w in zip(found, weights, strict=True)}
    table = Tabulation(
        header, rows, f"Scored on {held_out}, unseen by the members and their combiner.", MEANINGS
    )
    plot = Plot(
        partial(plot_members, votes=votes, scored=scored),
        "How much higher each member's log loss is than the combination's, with the paired standard error.",
        (HALF, 0.9 + 0.3 * len(votes)),
    )
    return {"members": found}, [Section("Members", [table, plot], brief)]


def tuning(jury: JuryClassifier, sources: Sequence[str]) -> Report:
    """The settings that held-out rows chose for each member."""
    chosen = jury.held_out_.settings
    found = [f"{name}: {_listed(settings)}" for name, settings in chosen.items() if settings]
    blocks: list[Block] = [f"Held-out folds chose these settings. {'; '.join(found)}."] if found else []
    rows = []
    for name, member in zip(jury.kept_names_, jury.estimators_, strict=True):
        if isinstance(member, TunedClassifier):
            if not isinstance(member.space_, Subset):
                space = f"{len(member.space_.axes)} principal components"
            elif len(member.space_.columns) < len(sources):
                space = some(dict.fromkeys(sources[j] for j in member.space_.columns))
            else:
                space = "all"
            rows.append([name, _listed(member.settings_), space])
    table = Tabulation(
        ["member", "settings", "features"], rows, "Each fold made its own choice; these are the last fit's."
    )
    blocks += [table] if rows else []
    return {"settings": chosen}, [Section("Tuning", blocks, brief=False)] if blocks else []


def _listed(settings: Settings) -> str:
    return ", ".join(f"{key} = {value}" for key, value in settings.items() if value is not None)


def priors(names: list[str], training: np.ndarray, assumed: np.ndarray) -> Report:
    scores = {"shares": dict(zip(names, assumed.tolist(), strict=True))}
    if np.array_equal(training, assumed):
        return scores, []
    rows = [
        [name, f"{old:.1%}", f"{new:.1%}"] for name, old, new in zip(names, training, assumed, strict=True)
    ]
    table = Tabulation(
        ["class", "from training", "assumed"], rows, "The probabilities hold for the assumed priors."
    )
    return scores, [Section("Class priors", [table])]
