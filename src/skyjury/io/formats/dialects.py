"""Telling text formats apart, and those that describe their columns: IPAC, CDS/MRT, SExtractor, VizieR."""

import re
import warnings
from pathlib import Path

import pyarrow as pa

from skyjury.io.cells import unescape_formulas
from skyjury.io.formats.base import MemoryReader, Reader, choose_table, open_text, read_whole
from skyjury.io.formats.ecsv import ecsv_layout
from skyjury.io.formats.layout import WHITESPACE, Layout, find_layout
from skyjury.io.formats.text import HEAD_BYTES, TextReader
from skyjury.io.frames import to_arrow

# What marks each format that astropy reads whole, and astropy's name for it.
_MARKS = {
    "ECSV with vector columns": (r"\A# %ECSV", "ascii.ecsv"),
    "CDS/MRT": (r"Byte-by-[bB]yte Description", "ascii.cds"),
    "IPAC": (r"(?m)\A(?:\\.*\n|\s*\n)*\|.*\| *\n\|(?: |-)*[a-zA-Z]+(?: |-)*\|", "ascii.ipac"),
}


def open_text_table(path: Path, table: str | None) -> Reader:
    with open_text(path) as stream:
        head = stream.read(HEAD_BYTES) + stream.readline(HEAD_BYTES)
    if "\n#Column\t" in head:
        return _open_vizier(path, table)
    choose_table(path, [path.stem], table)
    if layout := ecsv_layout(head):
        return TextReader(path, layout)
    for kind, (mark, astropy_format) in _MARKS.items():
        if re.search(mark, head[:100_000]):
            return _open_with_astropy(path, kind, astropy_format)
    lines = head.split("\n")
    layout = _sextractor_layout(lines) or find_layout(lines, str(path))
    layout.names = unescape_formulas(pa.chunked_array([layout.names])).to_pylist()
    return TextReader(path, layout)


def _open_with_astropy(path: Path, kind: str, astropy_format: str) -> Reader:
    from astropy.table import Table

    lines = [line for line in read_whole(path, kind, open_text).split("\n") if line.strip()]
    with warnings.catch_warnings(action="ignore"):  # about units that are not in astropy's lists
        return MemoryReader(to_arrow(Table.read(lines, format=astropy_format, guess=False)))


def _sextractor_layout(lines: list[str]) -> Layout | None:
    """The layout of a catalogue whose comments number its columns. astropy spreads the vectors among them."""
    first_row = next((i for i, line in enumerate(lines) if not line.startswith("#")), len(lines))
    numbered = [line for line in lines[:first_row] if re.match(r"#\s+\d+\s+[A-Za-z_]", line)]
    if len(numbered) < 2 or numbered[0].split()[1] != "1":
        return None
    from astropy.table import Table

    with warnings.catch_warnings(action="ignore"):
        first = Table.read(
            numbered + lines[first_row : first_row + 1], format="ascii.sextractor", guess=False
        )
    units = [str(column.unit or "") for column in first.itercols()]
    descriptions = {name: column.description for name, column in first.columns.items()}
    return Layout(WHITESPACE, first.colnames, first_row, units, descriptions)


def _open_vizier(path: Path, table: str | None) -> Reader:
    """A VizieR export: for each table its comments, then names, units, dashes and rows."""
    text = read_whole(path, "VizieR exports", open_text)
    sections = re.split(r"(?m)^#Table\b", text)[1:] or [text]
    names = [[*re.findall(r"(?m)^#Name: *(.+)", section), str(i)][0] for i, section in enumerate(sections, 1)]
    index, notes = choose_table(path, names, table)
    lines = sections[index].split("\n")[1:]
    described = [line.split("\t") for line in lines if line.startswith("#Column\t")]
    rows = [line for line in lines if line.strip() and not line.startswith("#")]
    layout = find_layout(rows, str(path))
    layout.descriptions = {cells[1]: cells[3] for cells in described if len(cells) > 3}
    layout.notes += notes
    return TextReader(path, layout, "\n".join(rows).encode())
