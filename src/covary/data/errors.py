"""The error that bad input raises, and the checks that every layer needs."""

from collections.abc import Collection
from numbers import Integral
from typing import Any


class DataError(ValueError):
    """Bad input. The message names the variable or line at fault, and the remedy."""


def check_choice(argument: str, value: object, choices: Collection[str]) -> None:
    """Raise a `DataError` that lists the valid choices unless `value` is one of them."""
    if not isinstance(value, str) or value not in choices:
        raise DataError(f"{argument}={value!r} is not valid; choose from {', '.join(map(repr, choices))}.")


def as_count(argument: str, value: Any, least: int = 0) -> int:
    whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
    if not whole or isinstance(value, bool) or value < least:
        raise DataError(f"{argument}={value!r} must be a whole number, at least {least}.")
    return int(value)
