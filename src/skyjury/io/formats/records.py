"""Rows of fixed width, as FITS and HDF5 store them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skyjury.io.columns import vectors
from skyjury.io.formats.base import PIECE_BYTES, only_parquet
from skyjury.io.spool import Spool

NULL_INTEGER = -(2**63)


@dataclass
class Records:
    """A spool as NumPy records. A gap is NaN, empty text, or NULL_INTEGER in the `nullable` columns."""

    spool: Spool

    def __post_init__(self) -> None:
        schema = self.spool.schema
        plain = {field.name: _plain_dtype(field) for field in schema}
        survey = [name for name, dtype in plain.items() if dtype.kind != "f" and not dtype.shape]
        widths = dict.fromkeys(survey, 1)
        gaps, too_large = set(), set()
        for table in self.spool:
            for name in survey:
                column = table[name]
                if plain[name].kind == "S":
                    longest = pc.max(pc.binary_length(column.cast(pa.string()))).as_py()
                    widths[name] = max(widths[name], longest or 0)
                    continue
                if column.null_count:
                    gaps.add(name)
                if any(abs(value or 0) >= 2**63 for value in pc.min_max(column).as_py().values()):
                    too_large.add(name)
        # Integers that leave no value free to mark a gap are kept as text.
        self.nullable = gaps - too_large
        plain |= {name: np.dtype(f"S{widths[name]}") for name in survey if plain[name].kind == "S"}
        plain |= dict.fromkeys(self.nullable, np.dtype(np.int64))
        plain |= dict.fromkeys(gaps & too_large, np.dtype("S20"))
        self.dtype = np.dtype(list(plain.items()))

    def columns(self) -> Iterator[dict[str, np.ndarray]]:
        """The rows in pieces, each a dictionary of arrays."""
        step = max(1, PIECE_BYTES // self.dtype.itemsize)
        for table in self.spool:
            for start in range(0, len(table), step):
                piece = table.slice(start, step)
                yield {name: self._values(name, piece[name]) for name in piece.column_names}

    def _values(self, name: str, column: pa.ChunkedArray) -> np.ndarray:
        dtype = self.dtype[name]
        if dtype.shape:
            return vectors(column, dtype.base)
        if dtype.kind == "S":
            return column.cast(pa.string()).fill_null("").cast(pa.binary()).to_numpy().astype(dtype)
        if name in self.nullable:
            column = column.cast(pa.int64()).fill_null(NULL_INTEGER)
        return column.to_numpy()


def _plain_dtype(field: pa.Field) -> np.dtype:
    kind = field.type
    if pa.types.is_fixed_size_list(kind) and _is_number(kind.value_type):
        return np.dtype((kind.value_type.to_pandas_dtype(), (kind.list_size,)))
    if pa.types.is_nested(kind):
        raise only_parquet(field.name, kind)
    return np.dtype(kind.to_pandas_dtype() if _is_number(kind) else "S")


def _is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind)


def pack(columns: dict[str, np.ndarray], dtype: np.dtype) -> np.ndarray:
    rows = np.empty(len(next(iter(columns.values()))), dtype)
    for name, values in columns.items():
        rows[name] = values
    return rows
