"""CSV, TSV and whitespace-separated text, parsed by pyarrow a piece at a time."""

import io
import re
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as pcsv

from skyjury.errors import InputError
from skyjury.io.arrow import describe, from_numpy
from skyjury.io.cells import GAPS, escape_formulas, interpret
from skyjury.io.columns import stray_cell, vectors
from skyjury.io.formats.base import MAX_COLUMNS, PIECE_BYTES, only_parquet, open_bytes
from skyjury.io.formats.layout import WHITESPACE, Layout
from skyjury.io.spool import Spool

SAMPLE_BYTES = 1 << 17
MAX_ROW_BYTES = 16 << 20
MAX_THREADS = 8
_SPACED_CELL = re.compile(rb'"[^"]*"|\S+')


class TextReader:
    """The rows that start `offset` bytes into a file, or into `content` if that is given."""

    def __init__(self, path: Path, layout: Layout, offset: int, content: bytes | None = None) -> None:
        self.path, self._layout, self._offset, self._content = path, layout, offset, content
        if len(layout.names) > MAX_COLUMNS:
            raise InputError(
                f"There are {len(layout.names):,} columns in {path}; the limit is {MAX_COLUMNS:,}."
            )
        separator = re.escape(layout.separator.encode())
        self._quoted_cell = re.compile(rb'(?m)(^|%s) *("(?:[^"]|"")*")' % separator)
        self._empty_row = re.compile(rb"(?:\A|\n)[ \t%s]+(?=[\r\n]|\Z)" % separator)
        chunks = self._chunks(SAMPLE_BYTES)
        sample = self._parse_with_care(next(chunks, b""), layout.names)
        whole = next(chunks, None) is None
        self.rows = len(sample) if whole else None
        if whole and len(sample) and str(sample[0][-1]).lower().rstrip(":") in ("total", "sum"):
            raise InputError(f"The last row of {path} holds totals, not an object. Remove it.")
        # A separator at the end of each line makes a last column with neither name nor values.
        names = [
            n
            for n in layout.names
            if not (re.fullmatch(r"col\d+", n) and sample[n].null_count == len(sample))
        ]
        units = dict(zip(layout.names, layout.units, strict=False))
        self.schema = pa.schema(
            describe(n, sample[n].type, units.get(n), layout.descriptions.get(n)) for n in names
        )
        self.notes = layout.notes + [
            f"{path.name}: {stray}" for n in names if (stray := stray_cell(sample, n))
        ]
        # A column that is empty so far could yet hold long ids, which must not pass through a float.
        self._unseen = {name for name in names if sample[name].null_count == len(sample)}
        self._sample = sample if whole else None

    def pieces(self, columns: list[str]) -> Iterator[pa.Table]:
        if self._sample is not None:
            yield self._sample.select(columns)
            return

        def parse(chunk: bytes) -> pa.Table:
            piece = self._parse_quickly(chunk, columns)
            return self._parse_with_care(chunk, columns) if piece is None else piece

        threads = min(pa.cpu_count(), MAX_THREADS)
        with ThreadPoolExecutor(threads) as pool:
            ahead: deque[Future] = deque()
            for chunk in self._chunks(PIECE_BYTES):
                ahead.append(pool.submit(parse, chunk))
                if len(ahead) > threads:
                    yield ahead.popleft().result()
            yield from (future.result() for future in ahead)

    def _chunks(self, size: int) -> Iterator[bytes]:
        """About `size` bytes at a time, ending where a row ends."""
        with open_bytes(self.path) if self._content is None else io.BytesIO(self._content) as stream:
            stream.seek(self._offset)
            while chunk := stream.read(size) + stream.readline(MAX_ROW_BYTES):
                if len(chunk) >= size + MAX_ROW_BYTES:
                    raise InputError(f"{self.path} has a line longer than {MAX_ROW_BYTES >> 20} MB.")
                if self._layout.separator == WHITESPACE:
                    chunk = _squeeze(chunk)
                elif (
                    b'"' in chunk and np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord('"')) % 2
                ):  # a quoted cell may hold line breaks
                    for _ in range(1000):
                        chunk += (line := stream.readline(MAX_ROW_BYTES))
                        if line.count(b'"') % 2:
                            break
                yield chunk

    def _parse(self, chunk: bytes, types: dict[str, pa.DataType], handler: object = None) -> pa.Table:
        layout = self._layout
        return pcsv.read_csv(
            pa.BufferReader(chunk or b"\n"),
            pcsv.ReadOptions(column_names=layout.names, use_threads=False, block_size=len(chunk) + 1),
            pcsv.ParseOptions(
                delimiter=layout.separator, newlines_in_values=b'"' in chunk, invalid_row_handler=handler
            ),
            pcsv.ConvertOptions(
                column_types=types,
                include_columns=list(types),
                null_values=GAPS,
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
                decimal_point="," if layout.decimal_comma else ".",
            ),
        )

    def _parse_quickly(self, chunk: bytes, columns: list[str]) -> pa.Table | None:
        """A clean chunk, whose floats pyarrow can convert as it parses; None for any other."""
        floats = {name for name in columns if self.schema.field(name).type == pa.float64()} - self._unseen
        try:
            table = self._parse(
                chunk, {name: pa.float64() if name in floats else pa.string() for name in columns}
            )
        except pa.ArrowInvalid:
            return None
        texts = (table[name] for name in columns if name not in floats)
        if b'"' in chunk and any(pc.any(pc.starts_with(text, " ")).as_py() for text in texts):
            return None  # pyarrow does not see a quote behind padding
        if all(column.null_count for column in table.columns) and self._empty_row.search(chunk):
            return None
        return pa.table(
            {name: table[name] if name in floats else self._interpret(table, name) for name in columns}
        )

    def _parse_with_care(self, chunk: bytes, columns: list[str]) -> pa.Table:
        """A chunk with comments, empty rows, padding or odd cells. A row of the wrong length is an error."""
        chunk.decode()
        separator, wrong = self._layout.separator, []

        def skip(row: pcsv.InvalidRow) -> str:
            text = row.text.strip(f" \t{separator}")
            if text and not text.startswith("#") and text.strip(f"-= {separator}"):
                wrong.append(row)
            return "skip"

        if separator != WHITESPACE:
            chunk = self._quoted_cell.sub(rb"\1\2", chunk) if b'"' in chunk else chunk
            chunk = self._empty_row.sub(b"", chunk)
        table = self._parse(chunk, dict.fromkeys(columns, pa.string()), skip)
        if wrong:
            row = wrong[0]
            raise InputError(
                f"A row of {self.path} has {row.actual_columns} cells, not {row.expected_columns}: "
                f"{row.text[:60]!r}. Mend that row; if it is the last, the file may be truncated."
            )
        return pa.table({name: self._interpret(table, name) for name in columns})

    def _interpret(self, table: pa.Table, name: str) -> pa.ChunkedArray:
        if name in self._layout.verbatim:
            return table[name]
        return interpret(table[name], decimal_comma=self._layout.decimal_comma)


def _squeeze(chunk: bytes) -> bytes:
    """Whitespace-separated lines with single spaces between the cells, and without comments."""
    split = _SPACED_CELL.findall if b'"' in chunk else bytes.split
    rows = map(split, chunk.splitlines())
    return b"\n".join([b" ".join(cells) for cells in rows if cells and not cells[0].startswith(b"#")]) + b"\n"


def write_csv(path: Path, spool: Spool, provenance: dict[str, str], separator: str = ",") -> None:
    """Plain CSV, which has no room for units or provenance. A vector x becomes x_0, x_1 and so on."""
    with pa.OSFile(str(path), "wb") as file:
        for i, table in enumerate(spool):
            options = pcsv.WriteOptions(include_header=i == 0, delimiter=separator, batch_size=8192)
            pcsv.write_csv(_for_spreadsheets(table), file, options)


def vectors_as_text(name: str, column: pa.ChunkedArray, separator: str) -> pa.ChunkedArray:
    """Each vector as one cell, with gaps and infinities spelled as JSON spells them."""
    if not pa.types.is_fixed_size_list(column.type):
        raise only_parquet(name, column.type)
    values = from_numpy(vectors(column, column.type.value_type.to_pandas_dtype()).ravel()).cast(pa.string())
    values = pc.replace_substring(pc.replace_substring(values, "nan", "NaN"), "inf", "Infinity")
    offsets = range(0, len(values) + 1, column.type.list_size)
    return pc.binary_join(pa.ListArray.from_arrays(offsets, values), separator)


def write_tsv(path: Path, spool: Spool, provenance: dict[str, str]) -> None:
    write_csv(path, spool, provenance, "\t")


def _for_spreadsheets(table: pa.Table) -> pa.Table:
    names, columns = [], []
    for name, column in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_fixed_size_list(column.type):
            names += [f"{name}_{i}" for i in range(column.type.list_size)]
            columns += [pc.list_element(column, i) for i in range(column.type.list_size)]
        elif pa.types.is_nested(column.type):
            raise only_parquet(name, column.type)
        else:
            names.append(name)
            columns.append(escape_formulas(column) if pa.types.is_string(column.type) else column)
    return pa.Table.from_arrays(columns, names=escape_formulas(pa.chunked_array([names])).to_pylist())
