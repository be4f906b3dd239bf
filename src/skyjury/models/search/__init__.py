"""The search for rare objects, on tables and on files of spectra."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from skyjury.models.search.model import Search

__all__ = ["Search"]


def __getattr__(name: str) -> object:
    """Imports `Search` on first use, so that a worker which prepares spectra starts without the rankers."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from skyjury.models.search.model import Search

    return Search
