"""The one exception for a user's mistake."""


class InputError(ValueError):
    """A problem with a file, column or option, told in a sentence or two that name the remedy.

    The command line prints it without a traceback and exits with status 2.
    """
