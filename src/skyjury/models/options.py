"""The options that all four jobs take."""

from collections.abc import Iterable
from typing import Any

from skyjury.errors import InputError


def listed(values: str | Iterable[Any] | None) -> list[Any] | None:
    """A list, from one or from text such as "a,b"."""
    if isinstance(values, str):
        return [name.strip() for name in values.split(",") if name.strip()]
    return None if values is None else list(values)


def check_seed(seed: int) -> None:
    if not 0 <= seed < 2**31:
        raise InputError(f"The seed must be zero or more, and below 2**31, not {seed}.")
