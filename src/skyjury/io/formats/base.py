"""What the readers of all formats share."""

import gzip
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from io import BufferedIOBase
from pathlib import Path
from typing import Protocol

import pyarrow as pa

from skyjury.errors import InputError

# Files are read in pieces of about this size, which keeps memory flat and stays within the caches.
PIECE_BYTES = 4 << 20
MAX_COLUMNS = 20_000
# The limit for formats that must be held in memory whole.
MAX_WHOLE_BYTES = 256 << 20


class Reader(Protocol):
    """One table of one file. It holds no open file, so that it can be sent to a worker."""

    schema: pa.Schema
    rows: int | None
    notes: list[str]

    def pieces(self, columns: list[str]) -> Iterator[pa.Table]:
        """These columns, in this order, in tables of whatever length suits the format."""


@dataclass
class MemoryReader:
    table: pa.Table
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.schema = self.table.schema
        self.rows: int | None = len(self.table)

    def pieces(self, columns: list[str]) -> Iterator[pa.Table]:
        yield self.table.select(columns)


def open_bytes(path: Path) -> BufferedIOBase:
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")


def read_whole(path: Path, kind: str) -> bytes:
    with open_bytes(path) as stream:
        content = stream.read(MAX_WHOLE_BYTES + 1)
    if len(content) > MAX_WHOLE_BYTES:
        raise InputError(
            f"{path} is larger than the {MAX_WHOLE_BYTES >> 20} MB allowed for {kind}, which cannot be read "
            "in batches. Split it, or save it as Parquet, FITS, HDF5 or CSV."
        )
    return content


def choose_table(path: Path, names: Sequence[str], wanted: str | None) -> tuple[int, list[str]]:
    """Which of a file's tables to read, by name or by number from 1, and a note if the user did not say."""
    if not names:
        raise InputError(f"{path} holds no table.")
    if wanted is None:
        others = ", ".join(names[1:10]) + (", ..." if len(names) > 10 else "")
        note = f"{path.name} holds {len(names)} tables. Reading {names[0]}; the others are {others}."
        return 0, [f"{note} Choose one as '{path.name}[NAME]'."] if others else []
    keys = [name.strip("/").casefold() for name in names]
    if (key := wanted.strip("/ ").casefold()) in keys:
        return keys.index(key), []
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return int(wanted) - 1, []
    raise InputError(f"{path} has no table '{wanted}'. It holds {', '.join(names)}.")


def only_parquet(name: str, kind: pa.DataType) -> InputError:
    return InputError(f"Column '{name}' holds {kind}, which only Parquet can store. Write .parquet.")


def astropy_details(header: str | bytes) -> dict[str, tuple[str | None, str | None]]:
    """Each column's unit and description, from the YAML that astropy leaves in Parquet and HDF5 files."""
    import yaml

    columns = yaml.load(header, yaml.BaseLoader).get("datatype", [])  # this loader builds only strings
    return {column["name"]: (column.get("unit"), column.get("description")) for column in columns}
