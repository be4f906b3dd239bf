"""Reading one file of spectra, whatever its kind."""

import gzip
import mmap
import re
import zipfile
from os import PathLike
from pathlib import Path

import numpy as np

from skyjury.errors import InputError
from skyjury.io.arrow import detail
from skyjury.io.catalog import open_catalog
from skyjury.io.columns import numbers
from skyjury.io.files import reading
from skyjury.io.formats.base import open_bytes
from skyjury.io.spectra.arrays import open_arrays, read_arrays, spectral_roles
from skyjury.io.spectra.base import Spectra, assemble, find_roles, in_angstrom
from skyjury.io.spectra.fits import read_fits

SUFFIX = re.compile(r"\.(fits?|fts|npz|h5|hdf5?|txt|dat|csv|tsv|ecsv|asc|ascii|spec|flm|tbl)(\.gz)?$", re.I)
SMALL_BYTES = 8 << 20
"""A larger FITS file is mapped instead of read, and a larger text file is no spectrum."""
FEWEST_PIXELS = 20


def read_spectra(path: str | PathLike[str], rows: slice | np.ndarray = slice(None)) -> Spectra:
    """The spectra in a file, or those that a slice or rising row numbers pick.

    A lone spectrum's id is the file's name without its suffixes, unless the file gives one.
    """
    path = Path(path)
    with reading(path):
        try:
            if holds_arrays(path):
                with open_arrays(path) as arrays:
                    return read_arrays(arrays, path, rows)
            spectra = _read_whole(path)
        except (TypeError, ArithmeticError, StopIteration, zipfile.BadZipFile) as error:
            raise ValueError(str(error) or "it has no header") from error  # such as text in a card for a size
    if len(spectra) == 1 and "id" not in spectra.about:
        spectra.about["id"] = [stem(path.name)]
    return spectra[rows]


def holds_arrays(path: str | PathLike[str]) -> bool:
    return str(path).lower().endswith((".npz", ".h5", ".hdf5", ".hdf"))


def stem(name: str) -> str:
    """A file's name without a suffix that spectra have. The dots in J1234.5+06 stay."""
    return SUFFIX.sub("", name)


def count_spectra(path: str | PathLike[str]) -> int:
    """How many spectra a file holds. Quick for an array file of any size."""
    if not holds_arrays(path):
        return len(read_spectra(path))
    with reading(path), open_arrays(Path(path)) as arrays:
        shape = arrays[spectral_roles(arrays, path)["flux"]].shape
    return shape[0] if len(shape) > 1 else 1


def is_spectrum(path: str | PathLike[str]) -> bool:
    """Whether a file holds spectra that can be read, as opposed to a catalogue or anything else."""
    try:
        return len(read_spectra(path, slice(1)).wavelength) >= FEWEST_PIXELS
    except InputError:
        return False


def _read_whole(path: Path) -> Spectra:
    small = path.stat().st_size <= SMALL_BYTES
    with path.open("rb", buffering=0) as file:
        content = file.readall() if small else mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    if content[:2] == b"\x1f\x8b":
        with open_bytes(path) as stream:
            content = gzip.decompress(content) if stream.read(6) == b"SIMPLE" else b""
    if content[:6] == b"SIMPLE":
        return read_fits(content, path)
    if not small:
        raise InputError(f"{path} is too large to be one spectrum as text.")
    return _read_text(path)


def _read_text(path: Path) -> Spectra:
    """Named columns; or without names, the wavelength, the flux and perhaps its error."""
    catalog = open_catalog(path)
    names = catalog.schema.names
    unnamed = len(names) <= 5 and all(re.fullmatch(r"col\d+", name) for name in names)
    roles = dict(zip(["wavelength", "flux", "error"], names, strict=False)) if unnamed else find_roles(names)
    if "wavelength" in roles and len(names) in (2, 3) and names[0] == roles["wavelength"]:
        roles.setdefault("flux", names[1])
    if not {"wavelength", "flux"} <= roles.keys():
        raise InputError(f"{path} holds no spectrum: it needs columns of wavelength and flux.")
    table, axis = catalog.read(list(roles.values())), roles.pop("wavelength")
    wavelength = in_angstrom(numbers(table, axis), axis, detail(table.field(axis), "unit"))
    return assemble(path, "text", wavelength, {}, **{r: numbers(table, name) for r, name in roles.items()})
