"""The training file's own unlabelled rows, where those lie between the classes."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from skyjury.classification.ambiguity import estimate_separation
from skyjury.classification.jury import JuryClassifier
from skyjury.flags import Flag
from skyjury.models.classify.training import FEWEST_UNLABELLED, Training
from skyjury.models.trained import TrainedRows
from skyjury.storage.schema import stored

MOST_MISTAKEN = 0.01  # the fraction of other objects that may have an undecided row's measurements


@stored("undecided-rows", 1, "rows count coarse separation")
@dataclass(frozen=True)
class Undecided:
    """That its labellers could not decide on an object is evidence about it alone, so others keep theirs."""

    rows: TrainedRows
    count: int
    coarse: int  # how many of them are known only with their id
    separation: float  # the factor on their log odds

    @classmethod
    def find(cls, training: Training, jury: JuryClassifier) -> Self | None:
        """None unless the unlabelled rows are far harder than their features explain."""
        table, features, held = training.left_over, training.features, jury.held_out_
        if table is None:
            return None
        X = features.transform(table)
        measured = ~np.isnan(X).all(axis=1)
        table, X = table.filter(measured), X[measured]
        if len(X) < FEWEST_UNLABELLED:
            return None
        p = (jury.out_of_fold(held.learnt) if held.hiding else held.opinions)[:, -1]
        separation = estimate_separation(
            held.learnt, p, training.y, training.weight, X, jury.predict_proba(X)
        )
        if separation == 1:
            return None
        rows = _recognised(table, training)
        coarse = ~rows.contains(table.select(rows.columns))
        return cls(rows, len(table), int(coarse.sum()), separation)

    def __str__(self) -> str:
        found = (
            f"The {self.count:,} unlabelled rows of the training file lie between the classes, far more than "
            "any one column explains, so the fit's scores do not hold for them."
        )
        by_id, factor = next(iter(self.rows.ties), None), f"log odds are multiplied by {self.separation:g}"
        done = f"{factor} (flag {int(Flag.TEMPERED)}), unless you fit with --no-temper"
        if not self.coarse:
            return f"{found} Their {done}."
        some = self.coarse < self.count
        which = f"{self.coarse:,} of them" if some else "them"
        reason = f"The measurements are too coarse to tell {which} from other objects"
        if by_id:
            return f"{found} Their {done}. {reason}, so that is done only in a table with their {by_id!r}."
        remedy = "Give the file a column of ids, and fit again with --id."
        others = f"For the rest, the {done}. " if some else ""
        return f"{found} {reason}, so their answers stay too sure. {others}{remedy}"


def _recognised(table: pa.Table, training: Training) -> TrainedRows:
    """The unlabelled rows, known by their measurements and ids. That a label is absent is no help.

    Where ids are lacking, coarse measurements are enough if few of the file's own rows repeat them by chance.
    """
    rows = TrainedRows(table, training.features.columns.columns, training.rows.id, None)
    own, labelled = rows.fingerprints(table), rows.fingerprints(training.rows.table)
    coarse, counts = np.unique(own[~np.isin(own, rows.prints)], return_counts=True)
    repeats = counts[counts > 1].sum() + np.isin(labelled, coarse).sum()
    if repeats <= MOST_MISTAKEN * (len(own) + len(labelled)):
        rows.untied = coarse
    return rows
