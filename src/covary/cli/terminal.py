"""Messages on the terminal, in which users' text stays text."""

import sys
from contextvars import ContextVar

#: The command as it was typed, for reports to quote.
COMMAND_LINE: ContextVar[str] = ContextVar("command_line", default="")


def printable(text: object) -> str:
    """The text with line breaks, escapes and other control characters spelled out."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in str(text))


def say(text: object) -> None:
    """Print one line on standard error, which leaves standard output to results."""
    print(printable(text), file=sys.stderr, flush=True)
