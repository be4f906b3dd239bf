"""The command line. Each command's module is imported only when it is run."""

import sys
import warnings
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Parameter, UnusedCliTokensError

from skyjury import __version__
from skyjury.cli.startup import import_leanly
from skyjury.cli.terminal import running
from skyjury.errors import InputError
from skyjury.run.interrupts import Terminated, sigterm_as_interrupt

COMMANDS = {
    "demo": "Run every job on a simulated survey, and write reports.",
    "inspect": "Show what a catalogue, spectrum or model holds, and what fit would use.",
    "predict": "Write a model's answers for a catalogue.",
    "evaluate": "Score a model, or any code's photometric redshifts, on labelled rows.",
    "stack": "Average several codes' redshift densities, with weights learnt from labelled rows.",
    "nz": "Sum redshift densities into n(z) per tomographic bin, with errors.",
    "search": "Rank an archive by similarity to a few examples.",
}
JOBS = {
    "photoz": "Redshift densities from photometry.",
    "classify": "Class probabilities and verdicts.",
    "regress": "A value with an error bar, from few rows.",
}

app = App(
    name="skyjury",
    help="From a few labelled objects and a large sky survey to a catalogue that can be published.",
    version=__version__,
    help_format="plaintext",
    default_parameter=Parameter(negative=()),
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)
fit = App(name="fit", help="Learn a model from labelled rows.")
app.command(fit)
for name, summary in COMMANDS.items():
    app.command(f"skyjury.cli.{name}:{name}", name=name, help=summary)
for name, summary in JOBS.items():
    fit.command(f"skyjury.cli.fit_{name}:{name}", name=name, help=summary)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status: 2 for a user's mistake, 130 or 143 if it was stopped."""
    try:
        with warnings.catch_warnings(), sigterm_as_interrupt(), running(arguments):
            warnings.showwarning = lambda message, *_, **__: print(message, file=sys.stderr)
            if arguments is None and sys.argv[1:2] == ["predict"] and "--help" not in sys.argv:
                import_leanly()
            app(arguments, exit_on_error=False, print_error=False)
    except UnusedCliTokensError as error:
        print(
            f"skyjury: {' '.join(error.unused_tokens or ())} was not expected. Join a list with commas, as "
            "in --keep ra,dec, and put quotes around anything that holds spaces.",
            file=sys.stderr,
        )
        return 2
    except (CycloptsError, InputError, OSError) as error:
        hint = " `--help` lists the options." if isinstance(error, CycloptsError) else ""
        print(f"skyjury: {str(error).strip()}{hint}", file=sys.stderr)
        return 2
    except KeyboardInterrupt as stop:
        print("skyjury: Stopped before the end.", file=sys.stderr)
        return 143 if isinstance(stop, Terminated) else 130
    return 0
