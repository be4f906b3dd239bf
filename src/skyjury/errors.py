"""The one exception for a user's mistake."""

from collections.abc import Collection


class InputError(ValueError):
    """A problem with a file, column or option, told in a sentence or two that name the remedy.

    The command line prints it without a traceback and exits with status 2.
    """


def check_choice(what: str, name: object, choices: Collection[str]) -> None:
    """Refuse a preset, member or other `what` that is not among the `choices`."""
    if name not in choices:
        raise InputError(f"There is no {what} {name!r}. Choose from {', '.join(choices)}.")
