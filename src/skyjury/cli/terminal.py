"""Results go to standard output; progress and notes go to standard error."""

import shlex
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

from skyjury.io.strict_json import PlainData, strict_json

_arguments: ContextVar[Sequence[str]] = ContextVar("arguments", default=())


def _console(*, stderr: bool) -> Console:
    # A log file has no right margin, and names and paths in it should stay on one line.
    width = None if (sys.stderr if stderr else sys.stdout).isatty() else 1000
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False, width=width)


def show(document: object) -> None:
    _console(stderr=False).print(document)


def show_json(content: PlainData) -> None:
    print(strict_json(content))


def note(text: str) -> None:
    _console(stderr=True).print(text)


@contextmanager
def progress_bar(label: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Yields a function that advances the bar. Without a total, the bar only shows that work goes on."""
    console = _console(stderr=True)
    columns = (
        [*Progress.get_default_columns(), MofNCompleteColumn()]
        if total
        else Progress.get_default_columns()[:2]
    )
    with Progress(
        *columns, TimeElapsedColumn(), console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task(label, total=total)
        yield lambda rows: bar.advance(task, rows)


@contextmanager
def running(arguments: Sequence[str] | None) -> Iterator[None]:
    """Tells `command_line` the arguments, which are not the process's if another program calls ours."""
    token = _arguments.set(sys.argv[1:] if arguments is None else arguments)
    try:
        yield
    finally:
        _arguments.reset(token)


def command_line() -> str:
    """For the files that others will read. A scheduler's address stays out, since it may hold credentials."""
    words = ["skyjury"]
    for word in map(str, _arguments.get()):
        if word.startswith("--scheduler="):
            words.append("--scheduler=ADDRESS")
        else:
            words.append("ADDRESS" if words[-1] == "--scheduler" else word)
    return shlex.join(words)
