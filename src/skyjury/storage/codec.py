"""Objects to JSON, arrays and boosters, and back. No step runs code that the file names."""

import json
import math
from collections.abc import Callable, Mapping
from importlib import import_module
from io import BytesIO
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from skyjury.errors import InputError
from skyjury.storage.boosters import booster_from_json, booster_to_json
from skyjury.storage.migrations import from_format_1, upgraded
from skyjury.storage.schema import BY_CLASS, BY_TAG, Record

if TYPE_CHECKING:
    from xgboost import Booster


class NewerFormat(ValueError):
    """The file was written by a later release."""


def encode(value: object, files: dict[str, bytes]) -> object:
    """JSON in which every object has one key, which says what it stands for. Arrays are added to `files`."""
    kind = type(value)
    if isinstance(value, np.generic):
        return encode(value.item(), files)
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, str | int | float):
        return value
    if kind in BY_CLASS:
        record = BY_CLASS[kind].record(value)
        return {"record": [record.tag, record.version, encode(record.fields, files)]}
    if isinstance(value, list | tuple):
        items = [encode(item, files) for item in value]
        return items if isinstance(value, list) else {"tuple": items}
    if isinstance(value, dict):
        return {"dict": [[encode(key, files), encode(item, files)] for key, item in value.items()]}
    if isinstance(value, np.ndarray):
        name, data = f"arrays/{len(files)}.npy", BytesIO()
        np.save(data, value.astype(str) if value.dtype == object else value, allow_pickle=False)
        files[name] = data.getvalue()
        return {"array": name}
    if (kind.__module__, kind.__name__) == ("xgboost.core", "Booster"):
        name = f"boosters/{len(files)}.json"
        files[name] = booster_to_json(cast("Booster", value))
        return {"booster": name}
    raise InputError(
        f"This model holds a {kind.__name__}, which a model file cannot store without running code when it "
        "is opened. Use the model in memory, or fit it with built-in members only."
    )


def decode(text: bytes, files: dict[str, bytes]) -> object:
    """The stored state: what `encode` was given, with a `Record` in place of each object."""
    builders: dict[str, Callable[[Any], object]] = {
        "float": float,
        "tuple": tuple,
        "dict": dict,
        "array": lambda name: np.lib.format.read_array(BytesIO(files[name]), allow_pickle=False),
        "booster": lambda name: booster_from_json(files[name]),
        "record": lambda content: Record(*content),
        "object": lambda content: from_format_1(*content),
    }

    def build(tagged: dict[str, object]) -> object:
        ((kind, content),) = tagged.items()
        return builders[kind](content)

    return json.loads(text, object_hook=build)


def rebuild(state: object, homes: Mapping[str, str] | None = None) -> object:
    """The objects of a stored state, each migrated to its present version.

    Their modules must be imported, or stand under their tags in `homes`.
    """
    state = upgraded(state)
    if isinstance(state, list | tuple):
        return type(state)(rebuild(item, homes) for item in state)
    if isinstance(state, dict):
        return {key: rebuild(value, homes) for key, value in state.items()}
    if not isinstance(state, Record):
        return state
    if homes and state.tag in homes:
        import_module(homes[state.tag])
    if (kind := BY_TAG.get(state.tag)) is None:
        raise ValueError(f"it holds a {state.tag!r} that is no part of skyjury")
    if state.version != kind.version:
        problem = NewerFormat if state.version > kind.version else ValueError
        raise problem(f"its {state.tag} has version {state.version}, and this skyjury reads {kind.version}")
    return kind.rebuild({name: rebuild(value, homes) for name, value in state.fields.items()})
