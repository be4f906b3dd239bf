"""What a regression's reports are made from."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from skyjury.io.strict_json import PlainData
from skyjury.learning.folds import take
from skyjury.learning.scaling import Scaler
from skyjury.regression.jury import RegressionJury, Rows
from skyjury.regression.prediction import Prediction
from skyjury.report.document import Section

Report = tuple[PlainData, list[Section]]
"""Entries of the scores, and the sections that show them."""


class Names(NamedTuple):
    target: str
    label: str  # the target with its unit
    sources: list[str]  # the table's column for each column of the matrix
    numbers: list[str]  # of the matrix's first columns, which are no indicators
    rows: list[str]  # each row's id, or its number


@dataclass(frozen=True)
class Scored:
    """Labelled rows, and answers from a model that did not see them."""

    rows: Rows
    answer: Prediction  # arrays of shape (rows,), or (repeats, rows)
    label: str
    relative: bool  # whether a relative error means something
    outside: np.ndarray | None = None

    @property
    def first(self) -> Prediction:
        """The answers of the first repeat."""
        return self.answer.take(0) if self.answer.std.ndim > 1 else self.answer

    def scores(self) -> PlainData:
        return self.rows.score(self.answer, self.relative)

    def with_errors_like(self, jury: RegressionJury, X: np.ndarray, errors: np.ndarray | None) -> "Scored":
        """As if the features had the `errors` of a catalogue's rows X, which reweighting alone cannot reach.

        Each row takes those of the catalogue's row nearest to it. Its residual and its error bar both change
        by the factor by which the jury's error bar does.
        """
        from scipy.spatial import KDTree

        rows, scaler = self.rows, Scaler.robust(self.rows.X)
        nearest = KDTree(scaler.transform(X)).query(scaler.transform(rows.X))[1]
        own, theirs = (
            jury.predict(rows.X, rows.errors, one).std for one in (rows.feature_errors, take(errors, nearest))
        )
        ratio, (mean, std, lower, upper) = theirs / own, self.answer
        moved = rows.y + ratio * (mean - rows.y)
        return replace(
            self,
            answer=Prediction(
                moved, ratio * std, moved + ratio * (lower - mean), moved + ratio * (upper - mean)
            ),
        )

    def of(self, rows: np.ndarray) -> "Scored":
        answer = Prediction(*(values[..., rows] for values in self.answer))
        return replace(self, rows=self.rows[rows], answer=answer, outside=take(self.outside, rows))
