"""ECSV: a header in YAML, then rows that pyarrow reads and writes many times faster than astropy."""

import io
import re
import warnings
from itertools import takewhile
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from skyjury.io.formats.base import astropy_header
from skyjury.io.formats.csv import csv_rows, vectors_as_text, write_rows
from skyjury.io.formats.layout import Layout
from skyjury.io.frames import to_astropy
from skyjury.io.spool import Spool

_is_plain = re.compile(r"string|bool|u?int\d+|float(32|64)").fullmatch


def ecsv_layout(head: str) -> Layout | None:
    """The layout of a file that begins with `head`, if it is ECSV and has no arrays in its cells."""
    if not head.startswith("# %ECSV"):
        return None
    comments = list(takewhile(lambda line: line.startswith("#") or not line.strip(), head.split("\n")))
    header = astropy_header("\n".join(line[2:] for line in comments[1:] if not line.startswith("##")))
    columns = {column["name"]: column for column in header["datatype"]}
    if any("[" in column.get("subtype", "") for column in columns.values()):
        return None
    return Layout(
        header.get("delimiter", " "),
        list(columns),
        len(comments) + 1,
        units=[column.get("unit", "") for column in columns.values()],
        descriptions={name: column.get("description", "") for name, column in columns.items()},
        types={name: column["datatype"] for name, column in columns.items() if _is_plain(column["datatype"])},
    )


def write_ecsv(path: Path, spool: Spool, provenance: dict[str, str]) -> None:
    fields = [f.with_type(pa.string()) if pa.types.is_temporal(f.type) else f for f in spool.schema]
    header = io.StringIO()
    with warnings.catch_warnings(action="ignore"):  # about units that are not in astropy's lists
        to_astropy(pa.schema(fields, provenance).empty_table()).write(
            header, format="ascii.ecsv", delimiter=","
        )
    with path.open("wb") as file:
        file.write(header.getvalue().encode())
        write_rows(file, spool, _rows)


def _rows(table: pa.Table) -> pa.Buffer:
    return csv_rows(pa.table({name: _cells(table[name]) for name in table.column_names}))


def _cells(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_nested(column.type):
        return pc.binary_join_element_wise("[", vectors_as_text(column, ","), "]", "")
    return pc.if_else(column, "True", "False") if pa.types.is_boolean(column.type) else column
