"""VOTable. astropy reads it whole, and writes all but the rows."""

import io
import re
import warnings
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from skyjury.errors import InputError
from skyjury.io.formats.base import MemoryReader, Reader, choose_table, read_whole
from skyjury.io.formats.text import vectors_as_text
from skyjury.io.frames import to_arrow, to_astropy
from skyjury.io.spool import Spool

_LACKING = {pa.int8(): pa.int16(), pa.uint16(): pa.int32(), pa.uint32(): pa.int64(), pa.uint64(): pa.string()}


def open_votable(path: Path, table: str | None) -> Reader:
    from astropy.io import votable

    content = read_whole(path, "VOTable")
    if re.search(rb"<(\w+:)?STREAM[^>]*href", content):  # astropy would fetch it
        raise InputError(f"{path} only links to its rows. Save the table with its rows inside.")
    with warnings.catch_warnings(action="ignore"):
        tables = list(votable.parse(io.BytesIO(content), verify="ignore").iter_tables())
        index, notes = choose_table(path, [t.name or t.ID or str(i) for i, t in enumerate(tables, 1)], table)
        return MemoryReader(to_arrow(tables[index].to_table(use_names_over_ids=True)), notes)


def write_votable(path: Path, spool: Spool, provenance: dict[str, str]) -> None:
    from astropy.io import votable

    fields = [
        field.with_type(
            pa.string() if pa.types.is_temporal(field.type) else _LACKING.get(field.type, field.type)
        )
        for field in spool.schema
    ]
    frame = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        document = votable.from_table(to_astropy(pa.schema(fields).empty_table()))
        for field, declared in zip(fields, document.get_first_table().fields, strict=True):
            if pa.types.is_string(field.type):
                declared.arraysize = "*"
        document.infos.extend(votable.tree.Info(name=key, value=value) for key, value in provenance.items())
        document.to_xml(frame)
    start, tag, end = frame.getvalue().rpartition(b"</TABLE>")
    with path.open("wb") as file:
        file.write(start + b"<DATA><TABLEDATA>\n")
        for table in spool:
            for batch in table.to_batches(8192):
                cells = [_cells(name, pa.chunked_array([batch[name]])) for name in table.column_names]
                rows = pc.binary_join_element_wise(*cells, "</TD><TD>", null_handling="replace")
                file.write("".join(f"<TR><TD>{row}</TD></TR>\n" for row in rows.to_pylist()).encode())
        file.write(b"</TABLEDATA></DATA>" + tag + end)


def _cells(name: str, column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_nested(column.type):
        text = vectors_as_text(name, column, " ")
        for ours, theirs in (("Infinity", "Inf"), ("true", "1"), ("false", "0")):
            text = pc.replace_substring(text, ours, theirs)
        return text
    if pa.types.is_boolean(column.type):  # astropy declares these as bits
        column = column.cast(pa.uint8())
    text = column.cast(pa.string())
    if pa.types.is_string(column.type):
        for character, entity in (("&", "&amp;"), ("<", "&lt;"), (">", "&gt;")):
            text = pc.replace_substring(text, character, entity)
        return pc.replace_substring_regex(
            text, r"[\x00-\x08\x0b\x0c\x0e-\x1f]", "?"
        )  # XML has no way to hold these
    if pa.types.is_floating(column.type) and not pc.all(pc.is_finite(column)).as_py():
        return pc.replace_substring(pc.replace_substring(text, "nan", "NaN"), "inf", "Inf")
    return text
