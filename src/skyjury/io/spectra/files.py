"""Reading one file of spectra, whatever its kind."""

import re
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from os import PathLike
from pathlib import Path

import numpy as np

from skyjury.errors import InputError
from skyjury.io.arrow import detail, is_text
from skyjury.io.catalog import open_catalog
from skyjury.io.columns import numbers
from skyjury.io.files import reading
from skyjury.io.spectra.arrays import open_arrays, read_arrays, spectral_arrays
from skyjury.io.spectra.base import About, Rows, Spectra
from skyjury.io.spectra.hdus import SMALL_BYTES, file_content
from skyjury.io.spectra.names import find_id, find_parts
from skyjury.io.spectra.surveys import read_survey
from skyjury.io.spectra.tables import Columns, read_table, spectral_parts
from skyjury.io.spectra.units import UnreadableSpectrum

SUFFIX = re.compile(
    r"\.(fits?|fts|npz|h5|hdf5?|txt|dat|csv|tsv|ecsv|asc|ascii|spec|flm|tbl|vot)(\.gz|\.fz)?$", re.I
)
FEWEST_PIXELS = 20


def read_all_spectra(path: str | PathLike[str], rows: Rows = slice(None)) -> list[Spectra]:
    """The spectra in a file, or those that `rows` picks, in float32 and in runs that share an axis.

    A lone spectrum's id is the file's name without its suffixes, unless the file gives one.
    """
    path = Path(path)
    with reading(path):
        try:
            if holds_arrays(path):
                with open_arrays(path) as arrays:
                    return [block.in_float32() for block in read_arrays(arrays, path, rows)]
            blocks = [block.in_float32() for block in _read_whole(path)]
        except (TypeError, ArithmeticError, StopIteration, zipfile.BadZipFile) as error:
            raise ValueError(str(error) or "it has no header") from error  # such as text in a card for a size
    count = sum(map(len, blocks))
    if count == 1:
        blocks[0].about.setdefault("id", [stem(path.name)])
        return [blocks[0][rows]]
    return list(_picked(_merged(list(_named(blocks, stem(path.name)))), np.arange(count)[rows]))


def read_spectra(path: str | PathLike[str], rows: Rows = slice(None)) -> Spectra:
    """Of `read_all_spectra`, the first run: all of them, unless their wavelengths differ."""
    first, *others = read_all_spectra(path, rows)
    return first.noting("The file's other spectra have other wavelengths.") if others else first


def _named(blocks: list[Spectra], file: str) -> Iterator[Spectra]:
    """Several spectra of a file have the ids that it gives, or else FILE:OBJECT or FILE:NUMBER from 1."""
    start = 1
    for block in blocks:
        places = block.about.pop("extension", range(start, start + len(block)))
        ids = block.about[name] if (name := find_id(block.about)) else [f"{file}:{at}" for at in places]
        yield replace(block, about=block.about | {"id": ids})
        start += len(block)


def _merged(blocks: list[Spectra]) -> Iterator[Spectra]:
    for _, same in groupby(blocks, lambda b: (b.wavelength.tobytes(), b.error is None, list(b.about))):
        first, *rest = run = list(same)
        if rest:
            about: About = {name: np.concatenate([b.about[name] for b in run]) for name in first.about}
            error = None if first.error is None else np.vstack([b.error for b in run])  # type: ignore[misc]
            notes = list(dict.fromkeys(note for block in run for note in block.notes))
            first = replace(
                first, flux=np.vstack([b.flux for b in run]), error=error, about=about, notes=notes
            )
        yield first


def _picked(blocks: Iterator[Spectra], rows: np.ndarray) -> Iterator[Spectra]:
    for block in blocks:
        own = rows[(rows >= 0) & (rows < len(block))]
        if len(own) or not len(rows):
            yield block if len(own) == len(block) else block[own]
        rows = rows - len(block)


def holds_arrays(path: str | PathLike[str]) -> bool:
    return str(path).lower().endswith((".npz", ".h5", ".hdf5", ".hdf"))


def stem(name: str) -> str:
    """A file's name without a suffix that spectra have. The dots in J1234.5+06 stay."""
    return SUFFIX.sub("", name)


def count_spectra(path: str | PathLike[str]) -> int:
    """How many spectra a file holds. Quick for an array file of any size."""
    if not holds_arrays(path):
        return sum(map(len, read_all_spectra(path)))
    with reading(path), open_arrays(Path(path)) as arrays:
        shape = arrays[spectral_arrays(arrays, path)["flux"]].shape
    return shape[0] if len(shape) > 1 else 1


def is_spectrum(path: str | PathLike[str]) -> bool:
    """Whether a file is meant as spectra, as opposed to a catalogue or anything else."""
    try:
        return len(read_spectra(path, slice(1)).wavelength) >= FEWEST_PIXELS
    except InputError as error:
        return isinstance(error, UnreadableSpectrum)


def _read_whole(path: Path) -> list[Spectra]:
    content = file_content(path)
    if content[:6] != b"SIMPLE":
        if len(content) > SMALL_BYTES:
            raise InputError(f"{path} is too large to be one spectrum as text.")
        return _read_text(path)
    if (spectra := read_survey(content, path)) is not None:
        return [spectra]
    from skyjury.io.spectra.fits import read_fits

    return read_fits(path)


def _read_text(path: Path) -> list[Spectra]:
    """Named columns; or without names, the wavelength, the flux and perhaps its error."""
    catalog, notes = open_catalog(path), []
    fields = {field.name.lower(): field for field in catalog.schema}
    first, *others = fields
    if len(fields) <= 5 and all(re.fullmatch(r"col\d+", name) for name in fields):
        fields = dict(zip(["wavelength", "flux", "error"], fields.values(), strict=False))
        notes = ["Its columns have no names. The third is taken as the error."] * (len(fields) > 2)

    def values(name: str) -> np.ndarray:
        column = catalog.read([fields[name].name])
        if name == find_id(fields) and (is_text(fields[name].type) or not column[0].null_count):
            return np.array(column[0].to_pylist())
        try:
            return numbers(column, fields[name].name)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None

    table = Columns(list(fields), values, lambda name: detail(fields[name], "unit"))
    parts = spectral_parts(table)
    if not parts and len(others) in (1, 2) and (named := find_parts(fields)).get("wavelength") == first:
        parts, notes = {"flux": others[0]} | named, [f"The column {others[0]!r} is taken as the flux."]
    if not parts:
        raise InputError(
            f"{path} holds no spectrum: it needs columns of wavelength and flux, and has "
            f"{', '.join(catalog.schema.names[:8])}. Name them so, and start any title with #."
        )
    return [spectra.noting(*notes) for spectra in read_table(table, parts, "text", path)]
