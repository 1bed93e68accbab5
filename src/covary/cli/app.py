"""The `covary` command."""

import atexit
import gc
import io
import logging
import os
import shlex
import sys
from collections.abc import Sequence

from cyclopts import App, Parameter

from covary.cli.terminal import COMMAND_LINE, say
from covary.data.errors import DataError

# Each command is the function NAME in covary/cli/NAME.py, imported only when it runs.
COMMANDS: dict[str, str] = {
    "demo": "Screen a small real data set, to see what covary does.",
    "screen": "Find the pairs of variables that depend on each other.",
    "pair": "Say in plain words how two variables depend on each other.",
    "network": "Rank the links between variables, most direct first.",
    "fit": "Fit a joint distribution to some variables, and describe it.",
    "sample": "Draw rows at random from a saved model.",
    "density": "Say how usual each row of a table is under a saved model.",
}

app = App(
    name="covary",
    help="Find how variables depend on each other.",
    default_parameter=Parameter(negative=()),
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)
for position, (name, summary) in enumerate(COMMANDS.items()):
    app.command(f"covary.cli.{name}:{name}", name=name, help=summary, sort_key=position)


class _Messages(logging.Handler):
    def __init__(self, command: str) -> None:
        super().__init__()
        self._command = command

    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())
        if hasattr(record, "compiling"):
            from covary.cli.warming import start_helper

            start_helper(self._command)


def main(argv: Sequence[str] | None = None) -> None:
    """Run a command. Bad input ends it with one line on standard error and a non-zero status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # names in any script, under any locale
    if argv is None:
        # Loading libraries makes many objects but little garbage, and the search is a third of a short run.
        gc.set_threshold(300_000)
        atexit.register(gc.freeze)
    logger = logging.getLogger("covary")
    arguments = list(sys.argv[1:] if argv is None else argv)
    logger.handlers = [_Messages(arguments[0] if arguments else "")]
    logger.setLevel(logging.INFO)
    try:
        COMMAND_LINE.set(shlex.join(["covary", *arguments]))
        app(arguments)
        sys.stdout.flush()
    except KeyboardInterrupt:
        say("covary: Interrupted.")
        os._exit(130)  # a normal exit would wait for the threads that are counting or compiling
    except BrokenPipeError:
        # Python flushes standard output again on its way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except (DataError, OSError, MemoryError) as error:
        say(f"covary: {_describe(error)}")
        sys.exit(1)


def _describe(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "There is not enough memory for this; choose fewer variables or rows."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return str(error)
