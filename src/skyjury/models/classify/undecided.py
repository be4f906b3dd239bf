"""The training file's own unlabelled rows, where those lie between the classes."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from skyjury.classification.ambiguity import estimate_separation, temper
from skyjury.classification.jury import JuryClassifier
from skyjury.models.classify.training import FEWEST_UNLABELLED, Training
from skyjury.models.trained import TrainedRows
from skyjury.storage.schema import stored


@stored("undecided-rows", 1, "rows count separation")
@dataclass(frozen=True)
class Undecided:
    """That its labellers could not decide on an object is evidence about it alone, so others keep theirs."""

    rows: TrainedRows
    count: int
    separation: float  # the factor on their log odds

    @classmethod
    def find(cls, training: Training, jury: JuryClassifier) -> Self | None:
        """None unless the unlabelled rows are far harder than their features explain."""
        table, features, held = training.left_over, training.features, jury.held_out_
        if table is None:
            return None
        X = features.transform(table)
        if len(X := X[~np.isnan(X).all(axis=1)]) < FEWEST_UNLABELLED:
            return None
        p = (jury.out_of_fold(held.learnt) if held.hiding else held.opinions)[:, -1]
        separation = estimate_separation(
            held.learnt, p, training.y, training.weight, X, jury.predict_proba(X)
        )
        if separation == 1:
            return None
        rows = TrainedRows(table, features.columns.columns, training.rows.id, training.rows.target)
        return cls(rows, len(table), separation)

    def tempered(self, table: pa.Table, opinions: np.ndarray, priors: np.ndarray) -> np.ndarray:
        """The `opinions` (rows, voters, classes) on a table, less sure for those rows that are undecided."""
        among, opinions = self.rows.contains(table), opinions.copy()
        opinions[among] = temper(opinions[among], priors, self.separation)
        return opinions

    def __str__(self) -> str:
        return (
            f"The {self.count:,} unlabelled rows of the training file lie between the classes, far more than "
            f"any one column explains. Their log odds are multiplied by {self.separation:g}, and the fit's "
            "scores do not hold for them. `fit --no-temper` leaves them as they are."
        )
