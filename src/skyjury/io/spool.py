"""Batches set aside on disk until the last has come.

A FITS header needs the row count and the longest text, and any format needs one type for a column whose
early batches held integers and whose later ones hold fractions or names. None of that is known at the start.
"""

from collections.abc import Iterator
from typing import IO

import pyarrow as pa

from skyjury.io.arrow import CommonSchema

# Below this, batches wait in memory.
HELD_BYTES = 16 << 20


class Spool:
    """Tables written one by one, and read back as often as needed with a common schema."""

    def __init__(self, file: IO[bytes]) -> None:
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
