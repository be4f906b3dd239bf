"""Recognising the rows that a model was trained on."""

from collections.abc import Sequence
from functools import cached_property
from zlib import crc32

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skyjury.io.arrow import is_numeric
from skyjury.io.columns import numbers
from skyjury.learning.scaling import centre_and_scale, thin
from skyjury.storable import storable

MIX = np.uint64(0x9E3779B97F4A7C15)


@storable
class TrainedRows:
    """64-bit fingerprints of the training rows' measurements.

    Ids alone would mislead, since many files number their rows from zero. Where measurements cannot tell
    objects apart (one or two features, or a designed grid), a tie-breaking column must match too, if the
    table has one. A row that was saved again with fewer digits is known by its id and nearly equal values.
    """

    rounded: "RoundedRows | None" = None

    def __init__(self, table: pa.Table, inputs: Sequence[str], id: str | None, target: str) -> None:
        self.columns = [name for name in inputs if is_numeric(table[name].type)]
        values = _values(table, self.columns)
        prints = _fingerprint(values, len(table))
        self.prints = np.unique(prints)
        distinctive = len(values) > 2 and _log_possible_rows(values) > np.log(1e4 * len(table))
        self.ties = {
            name: np.unique(prints + _hash(table[name])) for name in ([] if distinctive else [id or target])
        }
        if id and len(values) > 1:
            self.rounded = RoundedRows(table, id, values)

    @property
    def labels(self) -> list[str]:
        """The columns, beside the measurements, that help if a table has them."""
        return [*self.ties, *([self.rounded.id] if self.rounded else [])]

    def contains(self, table: pa.Table) -> np.ndarray:
        values = _values(table, self.columns)
        prints = _fingerprint(values, len(table))
        found = _among(prints, self.prints)
        for name, tied in self.ties.items():
            if name in table.column_names and found.any():
                found[found] = _among(prints[found] + _hash(table[name].filter(found)), tied)
        if self.rounded and self.rounded.id in table.column_names:
            found |= self.rounded.contains(table, values)
        return found


@storable
class RoundedRows:
    """The training rows' ids, with the four measurements that rounding harms least."""

    def __init__(self, table: pa.Table, id: str, values: list[np.ndarray]) -> None:
        scale = centre_and_scale(np.column_stack([thin(column).clip(-1e30, 1e30) for column in values]))[1]
        self.id, self.columns = id, np.argsort(-scale)[:4]
        self.tolerance = 0.01 * scale[self.columns]
        self.values = np.column_stack([values[k] for k in self.columns])
        ids = table[id].cast(pa.string()).fill_null("").to_pylist()
        self.ids = np.frombuffer("\0".join(ids).encode(), np.uint8)

    @cached_property
    def _ids(self) -> pa.Array:
        return pa.array(self.ids.tobytes().decode().split("\0"))

    def contains(self, table: pa.Table, values: list[np.ndarray]) -> np.ndarray:
        place = pc.index_in(table[self.id].cast(pa.string()), self._ids).fill_null(-1).to_numpy()
        found = place >= 0
        theirs = np.column_stack([values[k][found] for k in self.columns])
        close = np.isclose(theirs, self.values[place[found]], rtol=0, atol=self.tolerance, equal_nan=True)
        found[found] = close.all(axis=1) & (np.isfinite(theirs).sum(axis=1) > 1)
        return found


def group_copies(table: pa.Table, inputs: Sequence[str]) -> np.ndarray | None:
    """One code for rows with the same measurements; None if there are none, or they may match by chance."""
    values = _values(table, [name for name in inputs if is_numeric(table[name].type)])
    objects, codes = np.unique(_fingerprint(values, len(table)), return_inverse=True)
    copied = len(objects) < len(table) and _log_possible_rows(values) > np.log(10 * len(objects))
    return codes if copied else None


def _values(table: pa.Table, names: Sequence[str]) -> list[np.ndarray]:
    with np.errstate(over="ignore"):  # float32, so that a change of file format does not hide a row
        arrays = [numbers(table, name).astype(np.float32) for name in names]
    return [column for array in arrays for column in np.atleast_2d(array.T)]


def _log_possible_rows(values: list[np.ndarray]) -> float:
    """Two objects match by chance about rows / (the number of possible rows) of the time."""
    return sum(np.log(len(np.unique(column[:5000]))) for column in values)


def _fingerprint(columns: list[np.ndarray], rows: int) -> np.ndarray:
    prints = np.zeros(rows, np.uint64)
    for column in columns:
        prints += np.where(np.isnan(column), np.float32(np.nan), column).view(np.uint32)
        prints *= MIX
        prints ^= prints >> np.uint64(29)
    return prints


def _hash(column: pa.ChunkedArray) -> np.ndarray:
    texts = (f"{v:.6g}" if isinstance(v, float) else str(v).strip().casefold() for v in column.to_pylist())
    return np.array([crc32(text.encode()) for text in texts], dtype=np.uint64)


def _among(values: np.ndarray, ordered: np.ndarray) -> np.ndarray:
    return ordered[np.searchsorted(ordered, values).clip(max=len(ordered) - 1)] == values
