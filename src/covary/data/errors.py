"""The error that bad input raises."""

from collections.abc import Collection


class DataError(ValueError):
    """Bad input. The message names the variable or line at fault, and the remedy."""


def check_choice(argument: str, value: object, choices: Collection[str]) -> None:
    """Raise a `DataError` that lists the valid choices unless `value` is one of them."""
    if not isinstance(value, str) or value not in choices:
        raise DataError(f"{argument}={value!r} is not valid; choose from {', '.join(map(repr, choices))}.")
