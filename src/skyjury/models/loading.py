"""Opening a model file."""

import zipfile
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, cast

from skyjury.errors import InputError
from skyjury.io.writers import WRITERS
from skyjury.models.base import TableModel
from skyjury.storage import archive
from skyjury.storage.codec import NewerFormat

if TYPE_CHECKING:
    from skyjury.models.classify import Classifier
    from skyjury.models.photoz import PhotoZ
    from skyjury.models.regress import Regressor

HOMES = {
    "photoz-model": "skyjury.models.photoz",
    "classify-model": "skyjury.models.classify",
    "regress-model": "skyjury.models.regress",
    "spectrum-columns": "skyjury.models.search.as_table",
}
"""The module that declares a stored type and those within it. It is imported when a file holds that type."""


def load(path: str | PathLike[str]) -> "PhotoZ | Classifier | Regressor":
    """Open a model file of this or any earlier release. None of its author's code is run.

    Parameters
    ----------
    path
        A file from `skyjury fit`, or from a model's `save`.

    Returns
    -------
    PhotoZ, Classifier or Regressor
        The fitted model.

    Raises
    ------
    InputError
        If the file is absent, damaged, or from a later release.
    """
    path = Path(path).expanduser()
    if not path.is_file():
        raise InputError(f"There is no model file {path}. `skyjury fit` makes one.")
    if path.suffix.lower() in WRITERS and not zipfile.is_zipfile(path):
        raise InputError(f"{path} is a table, not a model. The model comes first, and then the catalogue.")
    try:
        files = archive.read(path)
        model = archive.unpack(files, HOMES)
    except NewerFormat as error:
        raise InputError(f"{path} is from a later release: {error}. Upgrade skyjury to open it.") from None
    except (InputError, ImportError, PermissionError):
        raise
    except Exception as error:  # damage can take any form
        raise _damaged(path, error) from error
    try:
        return cast("PhotoZ | Classifier | Regressor", TableModel._opened(model, files, path))
    except Exception as error:
        raise _damaged(path, error) from error


def _damaged(path: Path, error: Exception) -> InputError:
    cause = (str(error) or type(error).__name__).splitlines()[0][:200]
    return InputError(
        f"{path} is damaged or is not a skyjury model ({cause}). Copy it again, or fit it again."
    )
