"""Labelled rows on their way into `fit` or `evaluate`, with an account of those dropped."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike

from skyjury.errors import InputError
from skyjury.io.arrow import describe, from_numpy
from skyjury.io.catalog import Catalog
from skyjury.io.columns import find_column, name_key, numbers
from skyjury.learning.folds import take
from skyjury.models.trained import group_copies


@dataclass(frozen=True)
class Labelled:
    name: str  # of the file, for messages
    table: pa.Table
    target: str
    id: str | None = None
    weight: np.ndarray | None = None  # positive
    groups: np.ndarray | None = None  # integer codes
    notes: list[str] = field(default_factory=list)
    dropped: dict[str, int] = field(default_factory=dict)  # reason: rows
    places: np.ndarray | None = None  # in the catalogue, from 0
    stands_for: np.ndarray | None = None  # rows of the catalogue: more than 1 in a sample of unlabelled ones

    def __len__(self) -> int:
        return len(self.table)

    def drop(self, rows: np.ndarray, reason: str) -> Self:
        """Without the rows marked True. `reason` completes "12 rows ...", as in "have no redshift"."""
        kept = ~rows
        if kept.all():
            return self
        count = np.count_nonzero(rows) if self.stands_for is None else round(self.stands_for[rows].sum())
        dropped = self.dropped | {reason: int(count)}
        if not kept.any():
            account = "; ".join(f"{number:,} {why}" for why, number in dropped.items())
            raise InputError(f"{self.name} has no usable rows for the target {self.target!r}: {account}.")
        arrays = {
            name: take(getattr(self, name), kept) for name in ("weight", "groups", "places", "stands_for")
        }
        return replace(self, table=self.table.filter(kept), dropped=dropped, **arrays)

    def number(self, row: int) -> int:
        """The number of a row in the catalogue, from 1."""
        return 1 + int(row if self.places is None else self.places[row])

    def weighted_by(self, column: str | None) -> Self:
        if not column:
            return self
        weight = numbers(self.table, find_column(self.table.column_names, column, self.name))
        bad = np.flatnonzero((weight < 0) | np.isinf(weight))
        if len(bad):
            raise InputError(
                f"The weight column {column!r} of {self.name} holds {weight[bad[0]]:g} in row "
                f"{self.number(bad[0])}. Weights must be finite, and zero or more."
            )
        return replace(self, weight=weight).drop(~(weight > 0), "have a weight of zero, or none")

    def grouped_by(self, column: str | None) -> Self:
        """A row without a value is a group of its own."""
        if not column:
            return self
        values = self.table[find_column(self.table.column_names, column, self.name)]
        if pa.types.is_floating(values.type):
            values = pc.if_else(pc.is_nan(values), None, values)
        codes = values.combine_chunks().dictionary_encode().indices.fill_null(-1).to_numpy()
        return replace(self, groups=np.where(codes < 0, -1 - np.arange(len(self)), codes))

    def with_copies_grouped(self, inputs: Sequence[str]) -> Self:
        """Without given groups, rows with the same measurements are one: no copy may score its twin."""
        return self if self.groups is not None else replace(self, groups=group_copies(self.table, inputs))

    def account(self) -> list[str]:
        """Sentences on the rows used and dropped."""
        dropped = [f"Dropped: {count:,} rows that {reason}." for reason, count in self.dropped.items()]
        return [*self.notes, f"{len(self):,} rows of {self.name}, with the target {self.target}.", *dropped]


def with_values(catalog: Catalog, y: ArrayLike, name: str | None, usual: str) -> tuple[pa.Table, str]:
    """The catalogue with `y` as a column, and that column's name: `name`, or y's own, or the `usual` one.

    A column that holds the same values already is the target, or it would leak into the features.
    """
    table, values = catalog.read(), np.asanyarray(y)
    if isinstance(y, str):
        raise InputError(
            f"`y` takes the target's values. Name a column with target={y!r} in the constructor."
        )
    if values.shape not in ((len(table),), (len(table), 1)):
        raise InputError(
            f"`y` needs one value for each of the {len(table):,} rows, but has shape {values.shape}."
        )
    column = from_numpy(np.asarray(values).ravel(), np.ma.getmaskarray(values).ravel())
    held = [other for other in table.column_names if _same_values(table[other], column)]
    own = getattr(y, "name", None)
    name = name or (held[0] if held else own if isinstance(own, str) else usual)
    if not held and name_key(name) in map(name_key, table.column_names):
        raise InputError(
            f"The table's column {name!r} differs from `y`. Drop it, or give `target` another name."
        )
    field = describe(name, column.type, getattr(y, "unit", None))
    return table.drop_columns(held).append_column(field, column), name


def _same_values(one: pa.ChunkedArray, other: pa.Array) -> bool:
    try:
        ours, theirs = one.cast(other.type).to_numpy(), other.to_numpy(zero_copy_only=False)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return False
    return bool(((ours == theirs) | ((ours != ours) & (theirs != theirs))).all())
