"""Batches set aside on disk until the last has come.

A FITS header needs the row count and the longest text, and any format needs one type for a column whose
early batches held integers and whose later ones hold fractions or names. None of that is known at the start.
"""

from collections.abc import Iterator
from typing import IO

import pyarrow as pa

from skyjury.errors import InputError
from skyjury.io.arrow import CommonSchema, is_numeric

# Below this, batches wait in memory.
HELD_BYTES = 16 << 20


class Spool:
    """Tables written one by one, and read back as often as needed with a common schema.

    With `any_type`, columns may hold more than numbers, vectors of numbers, text and times.
    """

    def __init__(self, file: IO[bytes], *, any_type: bool = False) -> None:
        self._any_type = any_type
        self.rows = 0
        self._file = file
        self._common = CommonSchema()
        self._held: list[pa.Table] = []
        self._held_bytes = 0
        self._stored = 0

    @property
    def schema(self) -> pa.Schema:
        return self._common.schema

    def write(self, table: pa.Table) -> None:
        if not self._any_type:  # now, and not when all the work is done
            _check_plain(table.schema)
        if self._held_bytes > HELD_BYTES:
            for held in self._held:
                with pa.ipc.new_stream(self._file, held.schema) as stream:
                    stream.write_table(held)
            self._stored += len(self._held)
            self._held, self._held_bytes = [], 0
        self._common.add(table)
        self._held.append(table)
        self._held_bytes += table.nbytes
        self.rows += len(table)

    def __iter__(self) -> Iterator[pa.Table]:
        self._file.seek(0)
        for _ in range(self._stored):
            yield self._common.cast(pa.ipc.open_stream(self._file).read_all())
        yield from map(self._common.cast, self._held)

    def pieces(self, rows: int) -> Iterator[pa.Table]:
        """The tables in slices of at most `rows`."""
        return (table.slice(start, rows) for table in self for start in range(0, len(table), rows))


def _check_plain(schema: pa.Schema) -> None:
    for field in schema:
        if (pa.types.is_nested(field.type) and not is_numeric(field.type)) or "binary" in str(field.type):
            raise InputError(
                f"Column '{field.name}' holds {field.type}, which only Parquet can store. Write .parquet."
            )
