"""A quick start for `skyjury predict`, most of which would go to libraries that it never calls."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType


def import_leanly() -> None:
    """Import Arrow, XGBoost and scikit-learn without the packages that each can do without.

    That is for a process of our own, since XGBoost's wrappers for scikit-learn are then of no use in it.
    """
    with _absent("pandas"):
        import_module("pyarrow").array([])  # Arrow looks for pandas once, at its first array
        with _absent("sklearn"):
            import_module("xgboost")
        with suppress(ImportError, AttributeError), _deferred("scipy.stats"):
            import_module("sklearn.base")


@dataclass
class _Refusal:
    """A finder for `sys.meta_path`."""

    package: str

    def find_spec(self, name: str, *_: object) -> None:
        if name == self.package:
            raise ModuleNotFoundError(name, name=name)


@contextmanager
def _absent(package: str) -> Iterator[None]:
    sys.meta_path.insert(0, refusal := _Refusal(package))
    try:
        yield
    finally:
        sys.meta_path.remove(refusal)


@contextmanager
def _deferred(name: str) -> Iterator[None]:
    """Meanwhile `import scipy.x` does nothing. SciPy itself imports `scipy.x` when that is first used."""
    empty = ModuleType(name)
    sys.modules.setdefault(name, empty)
    try:
        yield
    finally:
        if sys.modules[name] is empty:
            del sys.modules[name]
