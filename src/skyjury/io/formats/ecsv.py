"""ECSV. astropy reads and writes the header; pyarrow does the rows, many times faster."""

import io
import warnings
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as pcsv

from skyjury.io.formats.layout import Layout
from skyjury.io.formats.text import vectors_as_text
from skyjury.io.frames import to_astropy
from skyjury.io.spool import Spool


def ecsv_layout(lines: list[str]) -> Layout | None:
    """The layout of an ECSV file, or None for any other file and for one with arrays in its cells."""
    if not lines[0].startswith("# %ECSV"):
        return None
    from astropy.table.meta import get_header_from_yaml

    names_line = next((i for i, line in enumerate(lines) if not line.startswith("#")), len(lines))
    header = get_header_from_yaml(line[2:] for line in lines[1:names_line] if not line.startswith("##"))
    columns = header["datatype"]
    if any("subtype" in column for column in columns):
        return None
    return Layout(
        header.get("delimiter", " "),
        [column["name"] for column in columns],
        names_line + 1,
        units=[column.get("unit", "") for column in columns],
        descriptions={column["name"]: column.get("description", "") for column in columns},
        verbatim={column["name"] for column in columns if column["datatype"] == "string"},
    )


def write_ecsv(path: Path, spool: Spool, provenance: dict[str, str]) -> None:
    fields = [f.with_type(pa.string()) if pa.types.is_temporal(f.type) else f for f in spool.schema]
    header = io.StringIO()
    with warnings.catch_warnings(action="ignore"):  # about units that are not in astropy's lists
        to_astropy(pa.schema(fields, provenance).empty_table()).write(
            header, format="ascii.ecsv", delimiter=","
        )
    with pa.OSFile(str(path), "wb") as file:
        file.write(header.getvalue().encode())
        for table in spool:
            cells = pa.table({name: _cells(name, table[name]) for name in table.column_names})
            pcsv.write_csv(cells, file, pcsv.WriteOptions(include_header=False, batch_size=8192))


def _cells(name: str, column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_nested(column.type):
        return pc.binary_join_element_wise("[", vectors_as_text(name, column, ","), "]", "")
    return pc.if_else(column, "True", "False") if pa.types.is_boolean(column.type) else column
