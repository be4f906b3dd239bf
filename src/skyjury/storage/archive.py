"""The model file: a zip of a JSON manifest, plain arrays and XGBoost's own format. No pickle.

Opening one runs none of its author's code: only the types that `schema.stored` declares are rebuilt.
"""

import hashlib
import json
import zipfile
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path

from skyjury import __version__
from skyjury.errors import InputError
from skyjury.io.atomic import atomic_path
from skyjury.io.strict_json import strict_json
from skyjury.storage.codec import NewerFormat, decode, encode, rebuild

FORMAT_VERSION = 2
MAX_UNPACKED_BYTES = 2 << 30
LIBRARIES = ("numpy", "scipy", "scikit-learn", "jax", "xgboost")
MANIFEST, STATE, CHECKSUMS = "manifest.json", "state.json", "checksums.json"
# When and by what command it was fitted. It is left out of the checksums, so that equal fits have equal ones.
ORIGIN = "origin.json"


def pack(model: object, manifest: Mapping[str, object]) -> dict[str, bytes]:
    """The files of the zip, by name."""
    files: dict[str, bytes] = {}
    files[STATE] = json.dumps(encode(model, files)).encode()
    versions = {"skyjury": __version__} | {name: version(name) for name in LIBRARIES}
    manifest = {"format_version": FORMAT_VERSION, **manifest, "versions": versions}
    files[MANIFEST] = strict_json(manifest).encode()
    files[CHECKSUMS] = json.dumps({name: _digest(data) for name, data in files.items()}, indent=1).encode()
    return files


def checksum(files: dict[str, bytes]) -> str:
    return _digest(files[CHECKSUMS])


def write(path: Path, files: dict[str, bytes], *, overwrite: bool) -> None:
    if sum(map(len, files.values())) > MAX_UNPACKED_BYTES:
        raise InputError(
            f"The model is larger than the limit of {MAX_UNPACKED_BYTES >> 30} GB; use fewer members."
        )
    with atomic_path(path, overwrite=overwrite) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        for name, data in reversed(files.items()):
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED, compresslevel=1)


def read(path: Path) -> dict[str, bytes]:
    """The files of a model's zip, checked against their checksums."""
    with zipfile.ZipFile(path) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise InputError(f"{path} unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 30} GB.")
        files = {entry.filename: archive.open(entry).read(entry.file_size) for entry in archive.infolist()}
    if (found := json.loads(files[MANIFEST])["format_version"]) > FORMAT_VERSION:
        raise NewerFormat(f"it has model format {found}, and this skyjury reads up to {FORMAT_VERSION}")
    if json.loads(files[CHECKSUMS]) != {
        name: _digest(data) for name, data in files.items() if name not in (CHECKSUMS, ORIGIN)
    }:
        raise ValueError("a checksum does not match")
    return files


def unpack(files: dict[str, bytes], homes: Mapping[str, str] | None = None) -> object:
    """The model. `homes` is as in `rebuild`."""
    return rebuild(decode(files[STATE], files), homes)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
