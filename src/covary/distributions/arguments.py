"""Checking the points, numbers and variables that users pass to a distribution."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from covary.data.adapter import as_table, numeric_values, pick
from covary.data.arrays import Data, Floats
from covary.data.errors import DataError
from covary.data.names import Key, as_keys, default_names, positions, preview, unique_names

_PLAIN = (np.ndarray, list, tuple, range, float, int, np.number)


def frozen(values: ArrayLike) -> Floats:
    """A read-only float64 copy."""
    array = np.array(values, dtype=np.float64, order="C")
    array.flags.writeable = False
    return array


def as_numbers(argument: str, values: Any) -> Floats:
    """`values` as a float64 array, in which masked values are NaN."""
    try:
        if isinstance(values, np.ma.MaskedArray):
            values = np.ma.filled(values.astype(np.float64), np.nan)
        return np.asarray(values).astype(np.float64, casting=_casting(values), copy=False)
    except (TypeError, ValueError) as error:
        raise DataError(f"{argument} must be an array of real numbers: {error}.") from error


def as_finite(argument: str, values: Any) -> Floats:
    numbers = as_numbers(argument, values)
    if not np.isfinite(numbers).all():
        raise DataError(f"{argument} must be finite, but holds {numbers[~np.isfinite(numbers)][0]}.")
    return numbers


def as_fractions(argument: str, values: Any) -> Floats:
    numbers = as_numbers(argument, values)
    if not ((numbers > 0) & (numbers < 1)).all():
        raise DataError(f"{argument}={values!r} must lie between 0 and 1, as 0.95 does for 95%.")
    return numbers


def as_number(argument: str, value: Any) -> float:
    number = as_finite(argument, value)
    if number.ndim:
        raise DataError(f"{argument} must be one number, not {number.size}.")
    return float(number)


def as_fraction(argument: str, value: Any) -> float:
    return as_number(f"{argument}=", as_fractions(argument, value))


def as_names(names: Iterable[str] | None, count: int) -> tuple[str, ...]:
    labels = default_names(count) if names is None else tuple(map(str, as_keys(names)))
    if len(labels) != count or unique_names(labels) != labels:
        raise DataError(f"names= needs {count} different names, but got {preview(labels)}.")
    return labels


def as_groups(names: Sequence[str], *groups: Key | Iterable[Key]) -> list[list[int]]:
    """The positions of each group of variables. No group may be empty, and no variable may come twice."""
    found = [positions(names, group) for group in groups]
    if not all(found):
        raise DataError(f"Name at least one variable; the choices are {preview(names)}.")
    seen: set[int] = set()
    for position in (position for group in found for position in group):
        if position in seen:
            raise DataError(f"Variable {names[position]!r} was named twice; name each once.")
        seen.add(position)
    return found


def as_points(points: Data, names: Sequence[str]) -> tuple[Floats, tuple[int, ...]]:
    """Points as an (m, d) array, and the shape of a result that has one value for each.

    Arrays hold coordinates along their last axis, which one variable may omit. Tables and mappings are
    matched by name, or by position if either side has no names of its own.
    """
    width = len(names)
    array = as_numbers("Points", points) if isinstance(points, _PLAIN) else _by_name(points, names)
    if width == 1 and (array.ndim < 2):
        return array.reshape(-1, 1), array.shape
    if array.shape[-1:] != (width,):
        raise DataError(
            f"Each point needs {width} value{'s' * (width > 1)}, for {preview(names)}, but the points have "
            f"shape {array.shape}. Put one point in each row."
        )
    return array.reshape(-1, width), array.shape[:-1]


def as_box(lower: Data, upper: Data, names: Sequence[str]) -> tuple[Floats, Floats, tuple[int, ...]]:
    """(m, d) limits and the result's shape. One number serves all variables; an absent limit is infinite."""

    def corner(limit: Data, default: float) -> Floats:
        if isinstance(limit, Mapping):
            given = dict(zip(positions(names, limit), limit.values(), strict=True))
            limit = {name: given.get(position, default) for position, name in enumerate(names)}
        elif limit is None or np.isscalar(limit):
            return np.full(len(names), default if limit is None else as_numbers("A limit", limit))
        rows, shape = as_points(limit, names)
        single = len(names) == 1 and np.shape(limit) == (1,)
        return rows.reshape(*(() if single else shape), len(names))

    low, high = corner(lower, -np.inf), corner(upper, np.inf)
    try:
        low, high = np.broadcast_arrays(low, high)
    except ValueError as error:
        raise DataError(f"The lower limits have shape {low.shape} but the upper {high.shape}.") from error
    crossed = np.argwhere(low > high)
    if len(crossed):
        raise DataError(f"The lower limit of {names[crossed[0, -1]]!r} is above its upper limit; swap them.")
    return low.reshape(-1, len(names)), high.reshape(-1, len(names)), low.shape[:-1]


def unnamed(names: Sequence[str]) -> bool:
    """Whether these are only the names that variables get when they come without any."""
    return tuple(names) in (default_names(len(names)), tuple(map(str, range(len(names)))))


def named(names: Sequence[str], chosen: Iterable[bool]) -> str:
    """The names that a mask chooses, for a message."""
    return preview([name for name, wanted in zip(names, chosen, strict=True) if wanted])


def _casting(values: Any) -> Any:
    return "safe" if np.iscomplexobj(values) else "unsafe"


def _by_name(points: Data, names: Sequence[str]) -> Floats:
    if isinstance(points, pd.Series) and set(names) <= set(points.index):
        points = points.to_dict()
    if isinstance(points, Mapping):
        keys = list(points)
        labels = [key if isinstance(key, str) else names[positions(names, key)[0]] for key in keys]
        columns = [as_numbers(repr(keys[at]), points[keys[at]]) for at in positions(labels, names)]
        try:
            stacked = np.stack(np.broadcast_arrays(*columns), axis=-1)
        except ValueError as error:
            raise DataError(f"The values of {preview(names)} have different lengths.") from error
        return stacked.reshape(()) if stacked.shape == (1,) else stacked
    if isinstance(points, pd.Series):
        return as_numbers("Points", points)
    table = as_table(points)
    if set(names) <= set(table.names) or not (unnamed(names) or unnamed(table.names)):
        table = pick(table, names)
    return numeric_values(table)
