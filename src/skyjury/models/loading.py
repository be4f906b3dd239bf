"""Opening a model file."""

import json
import zipfile
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any

from skyjury.errors import InputError
from skyjury.io.writers import WRITERS
from skyjury.models import archive

JOBS = ("photoz", "classify", "regress")


def load(path: str | PathLike[str]) -> Any:
    """The `PhotoZ`, `Classifier` or `Regressor` that was saved at `path`."""
    path = Path(path).expanduser()
    if not path.is_file():
        raise InputError(f"There is no model file {path}. `skyjury fit` makes one.")
    if path.suffix.lower() in WRITERS and not zipfile.is_zipfile(path):
        raise InputError(f"{path} is a table, not a model. The model comes first, and then the catalogue.")
    try:
        files = archive.read(path)
        if (job := json.loads(files[archive.MANIFEST])["job"]) not in JOBS:
            raise ValueError(f"its job is {job!r}")
        import_module(f"skyjury.models.{job}")  # which lists the job's types
        model = archive.unpack(files)
    except (InputError, ImportError, PermissionError):
        raise
    except Exception as error:  # damage can take any form
        raise _damaged(path, error) from error
    try:
        model.check_whole()
    except Exception as error:
        raise _damaged(path, error) from error
    model._checksum = archive.checksum(files)
    return model


def _damaged(path: Path, error: Exception) -> InputError:
    cause = (str(error) or type(error).__name__).splitlines()[0][:200]
    return InputError(
        f"{path} is damaged or is not a skyjury model ({cause}). Copy it again, or fit it again."
    )
