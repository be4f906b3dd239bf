"""The list of types that a model file may hold. Nothing else is ever rebuilt from one."""

from typing import TypeVar

T = TypeVar("T", bound=type)

STORABLE: dict[str, type] = {}


def storable(cls: T) -> T:
    """List a class for the model file, under its bare name.

    An instance is stored as its attributes, which must be numbers, strings, None, NumPy arrays, XGBoost
    boosters, other listed types, or lists, tuples and string-keyed dicts of those. Attributes whose names
    start with an underscore are caches: they are left out, so the class must work without them
    (`functools.cached_property` does). The class's name and its attributes' names are part of the file
    format.
    """
    STORABLE[cls.__name__] = cls
    return cls
