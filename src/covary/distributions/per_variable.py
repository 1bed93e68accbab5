"""Options that take one setting for each variable, such as bounds, bins and bandwidths."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from covary.data.arrays import Floats
from covary.data.errors import DataError
from covary.data.names import positions, preview
from covary.distributions.arguments import as_numbers


def by_position(settings: Mapping[Any, Any], names: Sequence[str], default: Any) -> list[Any]:
    """A mapping's values in the variables' order."""
    given = dict(zip(positions(names, list(settings)), settings.values(), strict=True))
    return [given.get(at, default) for at in range(len(names))]


def as_intervals(argument: str, given: Any, names: Sequence[str]) -> Floats:
    """(d, 2) limits from one (low, high) for all, one for each variable, or a mapping. None is no limit."""
    if isinstance(given, Mapping):
        pairs = by_position(given, names, None)
    elif given is None or not np.iterable(given) or not any(map(np.iterable, given)):
        pairs = [given] * len(names)
    else:
        pairs = list(given)
    pairs = [(None, None) if pair is None else pair for pair in pairs]
    if len(pairs) != len(names) or not all(np.iterable(pair) and len(list(pair)) == 2 for pair in pairs):
        raise DataError(f"{argument}= needs one (low, high) for all of {preview(names)}, or one for each.")
    filled = [(-np.inf if low is None else low, np.inf if high is None else high) for low, high in pairs]
    limits = as_numbers(f"{argument}=", filled)
    for name, (low, high) in zip(names, limits, strict=True):
        if not low < high:
            raise DataError(f"{argument}= for {name!r} is ({low:g}, {high:g}); the first must be the lower.")
    return limits
