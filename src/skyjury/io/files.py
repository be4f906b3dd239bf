"""From what a user names (a file, FILE[TABLE], a pattern, a folder) to files and their readers."""

import glob
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from skyjury.errors import InputError
from skyjury.io.formats.base import Reader, open_bytes

# In a folder, plain text counts only when there is nothing else: it is often a README or a checksum list.
_TABLE_SUFFIXES = (
    r"\.(parquet|pq|parq|fits?|hdf5|h5|e?csv|tsv|vot|votable)(\.gz)?$",
    r"\.(cat|tbl|dat|txt|xml|ldac)(\.gz)?$",
)
# A folder of results holds the first while it is being written, and the second once it is whole.
UNFINISHED = "_unfinished.json"
MANIFEST = "_manifest.json"


@dataclass(frozen=True)
class TableFile:
    """A file, the table wanted from it, and the `key=value` folders of a partitioned data set above it."""

    path: Path
    table: str | None = None
    partition: tuple[tuple[str, str], ...] = ()
    folder: Path | None = None  # that the user named, and in which the file was found


def find_files(source: str | Path, table: str | None = None) -> list[TableFile]:
    path = Path(source).expanduser()
    if path.is_dir():
        return _in_folder(path, table)
    if path.is_file():
        return [TableFile(path, table)]
    if path.exists():
        raise InputError(f"{source} is not an ordinary file. Save the table to one.")
    if chosen := re.fullmatch(r"(.+)\[([^][]+)\]", str(source)):
        return find_files(chosen[1], chosen[2])
    if "*" in str(path) and (matches := sorted(map(Path, glob.glob(str(path))), key=_natural)):  # noqa: PTH207
        return [file for match in matches for file in find_files(match, table)]
    raise InputError(f"{source} does not exist.")


def _natural(path: Path) -> list[str | int]:
    """A sort key that puts part2 before part10."""
    return [int(piece) if piece.isdecimal() else piece for piece in re.split(r"(\d+)", str(path))]


def _in_folder(folder: Path, table: str | None) -> list[TableFile]:
    if (folder / UNFINISHED).exists():
        raise InputError(f"{folder} is unfinished. Run the command that began it again, to complete it.")
    if (folder / MANIFEST).exists():
        with reading(folder / MANIFEST):
            listed = json.loads((folder / MANIFEST).read_text()).get("parts", [])
            if lost := [part["name"] for part in listed if not (folder / part["name"]).exists()]:
                raise InputError(f"{folder} has lost {lost[0]}. Run the command that made it again.")
    collection = folder / "collection.properties"
    if collection.exists():  # HATS: a catalogue beside its margins and indexes
        primary = re.search(r"^hats_primary_table_url\s*=(.+)", collection.read_text(), re.MULTILINE)
        if primary:
            return find_files(folder / Path(primary[1].strip()).name)
    hats = (folder / "dataset").is_dir() and any(folder.glob("*properties"))
    root = folder / "dataset" if hats else folder
    visible = [
        path
        for path in sorted(root.rglob("*"), key=_natural)
        if path.is_file() and not any(part[0] in "._" for part in path.relative_to(root).parts)
        if not (hats and path.parent == root)  # a thumbnail repeats some rows
    ]
    for suffixes in _TABLE_SUFFIXES:
        if paths := [path for path in visible if re.search(suffixes, path.name.lower())]:
            return [TableFile(p, table, () if hats else _partition(p.relative_to(root)), root) for p in paths]
    raise InputError(f"The folder {folder} holds no catalogue files.")


def _partition(relative: Path) -> tuple[tuple[str, str], ...]:
    pairs = (part.partition("=") for part in relative.parent.parts)
    return tuple(
        (key, unquote(value).replace("__HIVE_DEFAULT_PARTITION__", "")) for key, sign, value in pairs if sign
    )


@contextmanager
def reading(name: object) -> Iterator[None]:
    """Turn whatever a parser makes of a bad file into an error that names the file."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except UnicodeDecodeError as error:
        raise InputError(f"{name} is not UTF-8 text or another known format. Save it as UTF-8.") from error
    except (PermissionError, FileNotFoundError) as error:
        raise InputError(f"{name} cannot be opened: {error.strerror}.") from error
    except Exception as error:  # six parsers, each with exceptions of its own
        reason = (str(error) or repr(error)).strip().partition("\n")[0].rstrip(".")[:200]
        raise InputError(f"{name} cannot be read and may be truncated or damaged: {reason}.") from error


def open_reader(file: TableFile) -> Reader:
    """The reader for a file, chosen by its first bytes. Each format's library is imported only if needed."""
    path = file.path
    with open_bytes(path) as stream:
        start = stream.read(1024)
    if not start:
        raise InputError(f"{path} is empty.")
    if start.startswith(b"SIMPLE  "):
        from skyjury.io.formats.fits import open_fits

        return open_fits(path, file.table)
    if start.startswith(b"\x89HDF") or path.suffix.lower() in (".hdf5", ".h5"):
        from skyjury.io.formats.hdf5 import Hdf5Reader

        return Hdf5Reader(path, file.table)
    if start.startswith(b"PAR1") or path.suffix.lower() == ".parquet":
        from skyjury.io.formats.parquet import ParquetReader

        return ParquetReader(path)
    if b"<?xml" in start[:10] or b"<VOTABLE" in start:
        from skyjury.io.formats.votable import open_votable

        return open_votable(path, file.table)
    if start.startswith(b"PK\x03\x04"):
        raise InputError(
            f"{path} is a zip archive, such as a model or a workbook, and not a table. "
            "Save a workbook as CSV UTF-8."
        )
    from skyjury.io.formats.dialects import open_text_table

    return open_text_table(path, file.table)
