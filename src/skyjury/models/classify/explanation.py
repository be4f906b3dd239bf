"""Explanations in the terms of a table: its columns, its ids and its classes."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy.special import logit

from skyjury.classification.explanation import contributions, nearest
from skyjury.classification.jury import JuryClassifier
from skyjury.classification.priors import adjust
from skyjury.errors import InputError
from skyjury.io.strict_json import PlainData
from skyjury.models.classify.decision import Decision
from skyjury.models.classify.features import ClassifierFeatures
from skyjury.models.classify.sample import TrainingSample
from skyjury.models.output import Column

NEIGHBOURS, NAMED = 3, 3
FEW_SOURCES = 32  # above which half of the background is used
MOST_CELLS = 5_000_000  # of the features that explaining one object has the jury answer


@dataclass(frozen=True)
class Explainer:
    jury: JuryClassifier
    features: ClassifierFeatures
    decision: Decision
    sample: TrainingSample

    @property
    def sources(self) -> list[str]:
        """The columns and colours, each of which gets a contribution."""
        return list(dict.fromkeys(self.features.sources))

    @property
    def background(self) -> np.ndarray:
        return self.sample.background[:: 1 if len(self.sources) <= FEW_SOURCES else 2]

    @property
    def cells(self) -> int:
        """The work for one object."""
        return self.background.size * len(self.sources)

    def columns(
        self, X: np.ndarray, p: np.ndarray, factor: np.ndarray, unanswered: np.ndarray
    ) -> dict[str, Column]:
        """The output columns of `--explain`, for answers `p` whose log odds were tempered by `factor`."""
        if self.cells > MOST_CELLS:
            raise InputError(
                f"--explain would take seconds an object on this model's {len(self.sources):,} columns and "
                "colours. Fit again on at most 500, with --features."
            )
        base, parts, near = self._explain(X, p.argmax(axis=1))
        parts *= factor[:, None]
        base = np.where(factor == 1, base, logit(p.max(axis=1)) - parts.sum(axis=1))
        base[unanswered], parts[unanswered] = np.nan, np.nan
        origins = self.features.origins()[[self.features.sources.index(name) for name in self.sources]]
        text = pa.array([self._in_words(row) for row in parts], pa.string(), mask=unanswered)
        columns = {
            "explanation": Column(text, "The columns and colours that moved its class's log odds most"),
            "base_log_odds": Column(base, "Log odds of the likeliest class for typical training objects"),
        }
        for name, values in zip(self.features.columns.columns, (parts @ origins).T, strict=True):
            columns[f"contribution_{name}"] = Column(values, f"What {name} adds to those log odds")
        for rank, places in enumerate(near.T, 1):
            ids, classes = (
                self.sample.ids[places],
                pa.array(self.decision.held_out["y"][places], mask=unanswered),
            )
            columns[f"nearest_{rank}"] = Column(pa.array(ids, mask=unanswered), "A near training object's id")
            columns[f"nearest_{rank}_class"] = Column(
                pa.array(self.decision.classes.labels).take(classes), "Its class"
            )
        return columns

    def entries(self, X: np.ndarray, likeliest: np.ndarray) -> list[PlainData]:
        """For a report: as many of the first rows as take a moment."""
        count = min(len(X), MOST_CELLS // self.cells)
        _, parts, near = self._explain(X[:count], likeliest[:count])
        names, y = self.decision.classes.names, self.decision.held_out["y"]
        return [
            {
                "explanation": self._in_words(row),
                "nearest": [{"id": self.sample.ids[k].item(), "class": names[y[k]]} for k in places],
            }
            for row, places in zip(parts, near, strict=True)
        ]

    def _explain(self, X: np.ndarray, likeliest: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The base log odds, each source's contribution, and the places of the nearest training rows."""
        if not len(X):
            return np.empty(0), np.empty((0, len(self.sources))), np.empty((0, NEIGHBOURS), np.intp)
        number = {name: k for k, name in enumerate(self.sources)}
        player = np.array([number[name] for name in self.features.sources])

        def probabilities(rows: np.ndarray) -> np.ndarray:
            return adjust(self.jury.predict_proba(rows), self.decision.ratio)

        found = contributions(probabilities, X, likeliest, player, self.background)
        size = np.abs(found.parts)
        importance = ((size + 0.2 * size.mean(axis=1, keepdims=True) + 1e-6) / np.bincount(player))[:, player]
        return (
            found.base,
            found.parts,
            nearest(self.sample.standardise(X), self.sample.x, importance, NEIGHBOURS),
        )

    def _in_words(self, parts: np.ndarray) -> str:
        sources = self.sources
        return "; ".join(f"{sources[k]}: {parts[k]:+.1f}" for k in np.argsort(-np.abs(parts))[:NAMED])
