"""Scored rows, and their scores as plain JSON values and as the cells of a table."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import entr

from skyjury.classification import metrics
from skyjury.classification.metrics import Proportions
from skyjury.io.strict_json import PlainData
from skyjury.learning.averages import mean_and_error
from skyjury.report.document import HIGHER, LOWER, Meaning, Section

Report = tuple[PlainData, list[Section]]  # plain JSON values, and what is shown

OVERALL = ["accuracy", "log loss", "AUC", "calibration error"]
PER_CLASS = ["rows", "completeness", "contamination"]
MEANINGS = {
    "accuracy": Meaning("Objects whose likeliest class is the true one.", HIGHER),
    "log loss": Meaning("The mean of -ln(probability of the true class); 0 is perfect.", LOWER),
    "AUC": Meaning("The chance that a class's member outranks an outsider; 0.5 is guessing.", HIGHER),
    "calibration error": Meaning(
        "How far the likeliest class's probability is from how often it is right. Few rows raise it.", LOWER
    ),
    "completeness": Meaning("Of the class's true members, the fraction that is called so.", HIGHER),
    "contamination": Meaning("Of the objects called so, the fraction that is not: 1 - purity.", LOWER),
    "uncertain": Meaning("Objects that get no verdict.", LOWER),
    "right verdicts": Meaning("Of the objects that get a verdict, those whose verdict is true.", HIGHER),
    "weight": Meaning("Each member is one method. This is its part in the combination, which is the model."),
}


@dataclass(frozen=True)
class ClassScores:
    names: list[str]
    rows: np.ndarray  # that truly belong to each class
    proportions: dict[str, Proportions]  # completeness and contamination

    def json(self) -> PlainData:
        columns = {"rows": self.rows}
        for score, found in self.proportions.items():
            columns |= {score: found.value, f"{score}_error": found.error}
        return {name: {key: v[c].item() for key, v in columns.items()} for c, name in enumerate(self.names)}

    def cells(self, *lead: str) -> list[list[str]]:
        """For each class its name and `PER_CLASS`. The first row starts with `lead`, the rest blank."""
        percents = [map(_percent, found.value, found.error) for found in self.proportions.values()]
        return [
            [*("" if c else cell for cell in lead), name, f"{rows:,}", *cells]
            for c, (name, rows, *cells) in enumerate(zip(self.names, self.rows, *percents, strict=True))
        ]


@dataclass(frozen=True)
class Scored:
    """Rows that the model did not see."""

    names: list[str]  # of the classes
    y: np.ndarray
    p: np.ndarray  # (rows, classes)
    weight: np.ndarray
    groups: np.ndarray | None = None
    unreachable: float = 0.0  # the fraction of the catalogue that the weights cannot stand for
    catalog_rows: float = np.inf  # whose true classes are as much a matter of chance as these

    @cached_property
    def likeliest(self) -> np.ndarray:
        return self.p.argmax(axis=1)

    @cached_property
    def overall(self) -> dict[str, float]:
        scores = (metrics.accuracy, metrics.log_loss, metrics.auc, metrics.calibration_error)
        return {score.__name__: score(self.y, self.p, self.weight) for score in scores}

    @cached_property
    def with_errors(self) -> dict[str, float]:
        """The `overall` scores, each with its standard error.

        The unreachable part of a catalogue counts as if its score were known from four rows.
        """
        y, p, weight, scores = self.y, self.p, self.weight, dict[str, float]()
        terms = (
            self.likeliest == y,
            metrics.losses(y, p),
            metrics.auc_terms(y, p, weight),
            metrics.calibration_terms(y, p, weight),
        )
        for (name, value), values in zip(self.overall.items(), terms, strict=True):
            mean, error = mean_and_error(values, weight, self.groups)
            scatter = np.sqrt(np.average((values - mean) ** 2, weights=weight))
            beyond = scatter * np.sqrt(self.unreachable**2 / 4 + 1 / self.catalog_rows)
            scores |= {name: value, f"{name}_error": float(np.hypot(error, beyond))}
        return scores

    @cached_property
    def guessing(self) -> dict[str, float]:
        """The scores of giving every object the class fractions as its probabilities."""
        fractions = np.bincount(self.y, self.weight) / self.weight.sum()
        return {"accuracy": float(fractions.max()), "log_loss": float(entr(fractions).sum())}

    def per_class(self, called: np.ndarray, rows: np.ndarray | slice = slice(None)) -> ClassScores:
        """The scores of some rows, if each is `called` a class or left uncertain."""
        given = self.y[rows], called[rows], self.weight[rows], len(self.names)
        found = {score.__name__: score(*given) for score in (metrics.completeness, metrics.contamination)}
        return ClassScores(self.names, np.bincount(given[0], minlength=len(self.names)), found)


def overall_cells(scores: dict[str, float]) -> list[str]:
    accuracy, *others = scores.values()
    return [f"{accuracy:.2%}", *("" if np.isnan(value) else f"{value:.4f}" for value in others)]


def cells_with_errors(scores: PlainData) -> list[str]:
    """A cell for each of `OVERALL`. Any score or error may be absent."""

    def cell(name: str, factor: float, form: str, unit: str) -> str:
        found = (scores.get(key) for key in (name, f"{name}_error"))
        known = [f"{factor * value:{form}}" for value in found if value is not None and np.isfinite(value)]
        return " ± ".join(known) + unit if known else ""

    others = [cell(name, 1, ".3f", "") for name in ("log_loss", "auc", "calibration_error")]
    return [cell("accuracy", 100, ".1f", "%"), *others]


def _percent(value: float, error: float) -> str:
    return "" if np.isnan(value) else f"{100 * value:.1f} ± {100 * error:.1f}%"
