"""The model file: a zip of a JSON manifest, plain arrays and XGBoost's own format. No pickle.

Opening one runs none of its author's code: only types listed with `@storable` are rebuilt.
"""

import hashlib
import json
import math
import zipfile
from collections.abc import Callable
from importlib.metadata import version
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from skyjury import __version__
from skyjury.errors import InputError
from skyjury.io.atomic import atomic_path
from skyjury.io.strict_json import strict_json
from skyjury.learning.trees import booster_from_json, booster_to_json
from skyjury.storable import STORABLE

FORMAT_VERSION = 1
MAX_UNPACKED_BYTES = 2 << 30
LIBRARIES = ("numpy", "scipy", "scikit-learn", "jax", "xgboost")
MANIFEST, STATE, CHECKSUMS = "manifest.json", "state.json", "checksums.json"


def pack(model: object, manifest: dict[str, Any]) -> dict[str, bytes]:
    """The files of the zip, by name."""
    files: dict[str, bytes] = {}
    files[STATE] = json.dumps(_encode(model, files)).encode()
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
        raise InputError(
            f"{path} has model format {found}, and this skyjury reads up to {FORMAT_VERSION}. "
            "Upgrade to a newer skyjury to open it."
        )
    if json.loads(files[CHECKSUMS]) != {
        name: _digest(data) for name, data in files.items() if name != CHECKSUMS
    }:
        raise ValueError("a checksum does not match")
    return files


def unpack(files: dict[str, bytes]) -> Any:
    """The model. Its job's module must have been imported, so that its types are listed."""
    builders: dict[str, Callable[[Any], Any]] = {
        "float": float,
        "tuple": tuple,
        "dict": dict,
        "array": lambda name: np.lib.format.read_array(BytesIO(files[name]), allow_pickle=False),
        "booster": lambda name: booster_from_json(files[name]),
        "object": lambda content: _rebuild(*content),
    }

    def decode(tagged: dict[str, Any]) -> Any:
        ((tag, content),) = tagged.items()
        return builders[tag](content)

    return json.loads(files[STATE], object_hook=decode)


def _rebuild(name: str, attributes: dict[str, Any]) -> object:
    if name not in STORABLE or any(key.startswith("_") for key in attributes):
        raise ValueError(f"it holds a {name!r} that is no part of skyjury")
    rebuilt: object = object.__new__(STORABLE[name])
    vars(rebuilt).update(attributes)
    return rebuilt


def _encode(value: Any, files: dict[str, bytes]) -> Any:
    """JSON in which every object has one key, which says what it stands for."""
    kind = type(value)
    if isinstance(value, np.generic):
        return _encode(value.item(), files)
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple):
        items = [_encode(item, files) for item in value]
        return items if isinstance(value, list) else {"tuple": items}
    if isinstance(value, dict):
        return {"dict": [[_encode(key, files), _encode(item, files)] for key, item in value.items()]}
    if isinstance(value, np.ndarray):
        name, data = f"arrays/{len(files)}.npy", BytesIO()
        np.save(data, value.astype(str) if value.dtype == object else value, allow_pickle=False)
        files[name] = data.getvalue()
        return {"array": name}
    if (kind.__module__, kind.__name__) == ("xgboost.core", "Booster"):
        name = f"boosters/{len(files)}.json"
        files[name] = booster_to_json(value)
        return {"booster": name}
    if STORABLE.get(kind.__name__) is kind:
        return {"object": [kind.__name__, _encode(lasting_state(value), files)]}
    raise InputError(
        f"This model holds a {kind.__name__}, which a model file cannot store without running code when it "
        "is opened. Use the model in memory, or fit it with built-in members only."
    )


def lasting_state(value: object) -> dict[str, Any]:
    """An object's attributes, less its caches."""
    return {key: item for key, item in vars(value).items() if not key.startswith("_")}


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
