"""Many spectra in one npz or HDF5 file: `wavelength`, `flux`, and perhaps `error` or `ivar`, and `id`."""

import struct
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from skyjury.errors import InputError
from skyjury.io.spectra.base import Spectra, assemble, find_roles, in_angstrom

MAX_UNPACKED_BYTES = 8 << 30
"""For an array in a compressed npz file, which cannot be read in part."""


@contextmanager
def open_arrays(path: Path) -> Iterator[Mapping[str, Any]]:
    """A file's arrays by name. Their values stay on disk until they are indexed, if the format allows."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            members = [info for info in archive.infolist() if info.filename.endswith(".npy")]
            arrays = {info.filename.removesuffix(".npy"): _Member(path, archive, info) for info in members}
            yield {name: array for name, array in arrays.items() if not array.dtype.hasobject}  # pickles
    else:
        import h5py

        with h5py.File(path) as file:
            yield {name: item for name, item in file.items() if isinstance(item, h5py.Dataset)}


def is_packed(path: str) -> bool:
    """Whether reading any part of a file means unpacking all of it."""
    with open_arrays(Path(path)) as arrays:
        return any(getattr(array, "packed", False) for array in arrays.values())


class _Member:
    """One array of an npz file."""

    def __init__(self, path: Path, archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> None:
        self._path, self._archive, self._info = path, archive, info
        self.packed = info.compress_type != zipfile.ZIP_STORED
        with archive.open(info) as stream:
            old = np.lib.format.read_magic(stream) == (1, 0)
            header = np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
            self.shape, self._by_column, self.dtype = header(stream)
            self._header_bytes = stream.tell()

    def __getitem__(self, rows: Any) -> np.ndarray:
        if self.packed or not all(self.shape):
            if self._info.file_size > MAX_UNPACKED_BYTES:
                raise InputError(
                    f"{self._path} is compressed and unpacks to over {MAX_UNPACKED_BYTES >> 30} GB. "
                    "Save it with numpy.savez or as HDF5, which are read in parts."
                )
            with self._archive.open(self._info) as stream:
                return np.lib.format.read_array(stream)[rows]
        with self._path.open("rb") as file:
            file.seek(self._info.header_offset + 26)  # the lengths of the zip entry's name and tags
            start = sum(struct.unpack("<HH", file.read(4))) + file.tell() + self._header_bytes
            return np.memmap(file, self.dtype, "r", start, self.shape, "F" if self._by_column else "C")[rows]


def spectral_roles(arrays: Mapping[str, Any], source: object) -> dict[str, str]:
    roles = find_roles(arrays)
    if not {"wavelength", "flux"} <= roles.keys():
        raise InputError(
            f"{source} needs arrays named wavelength and flux, and has {', '.join(arrays) or 'none'}."
        )
    flux = arrays[roles["flux"]].shape
    # A `sigma` with one value per spectrum, say, is a property of the objects and not their noise.
    return {r: n for r, n in roles.items() if r in ("wavelength", "flux") or arrays[n].shape == flux}


def read_arrays(arrays: Mapping[str, Any], source: object, rows: slice | np.ndarray) -> Spectra:
    """Some of the spectra, given as a slice or as rising row numbers."""
    roles = spectral_roles(arrays, source)
    shape, axis = arrays[roles["flux"]].shape, roles.pop("wavelength")
    if len(shape) < 2:
        rows = slice(None)
    about = {
        "id" if name.lower() == "id" else name: array[rows]
        for name, array in arrays.items()
        if len(shape) == 2 and array.shape == shape[:1] and name != axis and not array.dtype.names
    }
    unit = str(getattr(arrays[axis], "attrs", {}).get("unit", ""))
    wavelength = in_angstrom(arrays[axis][rows if len(arrays[axis].shape) == 2 else ...], axis, unit)
    return assemble(source, "arrays", wavelength, about, **{r: arrays[n][rows] for r, n in roles.items()})
