"""Files that appear whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from skyjury.errors import InputError


def check_writable(path: str | Path, overwrite: bool = False) -> None:
    """Refuse an output that cannot or may not be written. Call it before long work."""
    path = Path(path).expanduser()
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file.")
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not an ordinary file. Give another name.")
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists already. Give another name, or --overwrite to replace it.")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"{path} cannot be written, because {folder} is not a writable folder.")


@contextmanager
def atomic_path(path: str | Path, *, overwrite: bool = False) -> Iterator[Path]:
    """A hidden name beside `path`, renamed to it if the block succeeds and removed otherwise."""
    path = Path(path).expanduser()
    check_writable(path, overwrite)
    temporary = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield temporary
        check_writable(path, overwrite)  # another run may have finished meanwhile
        temporary.replace(path)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else error
        raise InputError(f"{path} could not be written: {reason}.") from error
    finally:
        temporary.unlink(missing_ok=True)
