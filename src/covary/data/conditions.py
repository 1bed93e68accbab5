"""Choosing rows by a column's value or range, or by a polygon gate on two columns."""

import operator
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np

from covary.data.adapter import numeric_values, pick
from covary.data.arrays import Array, Bools, Floats
from covary.data.errors import DataError
from covary.data.names import as_keys, as_texts, suggestion
from covary.data.table import Table

#: Conditions as text, or each column's value, list of values, or (low, high).
Where: TypeAlias = str | Iterable[str] | Mapping[str, Any]
#: A polygon as text, or the coordinates of its corners under the names of two columns.
Gate: TypeAlias = str | Mapping[str, Sequence[float]]

_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_SIGN = re.compile(r"[<>!=]=|[<>=]")


def conditions(table: Table, where: Where) -> list[tuple[str, Bools]]:
    """Each condition in words, with the rows that meet it. A missing value meets none."""
    if not isinstance(where, Mapping):
        return [(text, _meeting(table, text)) for text in as_texts(where)]
    return [
        (
            f"{name}={wanted}",
            (_between if isinstance(wanted, tuple) else _among)(pick(table, name).loaded(), as_keys(wanted)),
        )
        for name, wanted in where.items()
    ]


def inside_gate(table: Table, gate: Gate) -> tuple[str, Bools]:
    """The gate in words, and the rows inside its polygon. Gates that share an edge share no row."""
    names, corners = _polygon(gate)
    x, y = numeric_values(pick(table, names)).T
    inside = np.zeros(len(x), dtype=bool)
    for (x0, y0), (x1, y1) in zip(corners, np.roll(corners, 1, axis=0), strict=True):
        if y0 != y1:
            inside ^= ((y0 > y) != (y1 > y)) & (x < x0 + (y - y0) * (x1 - x0) / (y1 - y0))
    return f"the gate on {names[0]!r} and {names[1]!r}", inside


def _meeting(table: Table, text: str) -> Bools:
    # Names may hold signs too, so the sign is the last one that has a whole name before it.
    splits = [
        (text[: sign.start()].strip(), sign[0], text[sign.end() :].strip()) for sign in _SIGN.finditer(text)
    ]
    if not splits:
        raise DataError(f"{text!r} is not a condition; write NAME=A, NAME=A,B, NAME!=A, NAME>1 or NAME=1..5.")
    known = table.all_names
    name, sign, wanted = next((split for split in reversed(splits) if split[0] in known), splits[0])
    column = pick(table, name).loaded()
    if sign in _ORDERINGS:
        return np.asarray(_ORDERINGS[sign](*_comparable(column, [wanted])))
    if wanted in column.levels.get(name, ()):
        chosen = _among(column, [wanted])
    elif ".." in wanted:
        chosen = _between(column, [bound.strip() or None for bound in wanted.split("..")])
    else:
        chosen = _among(column, [value.strip() for value in wanted.split(",")])
    return ~chosen & ~np.isnan(column.to_numpy()[:, 0]) if sign == "!=" else chosen


def _among(column: Table, wanted: Sequence[Any]) -> Bools:
    (name,) = column.names
    if not column.levels:
        values, *numbers = _comparable(column, wanted)
        return np.isin(values, numbers)
    labels = column.levels[name]
    for label in map(str, wanted):
        if label not in labels:
            raise DataError(f"{name!r} is never {label!r}. {suggestion(label, labels)}")
    return np.isin(column.to_numpy()[:, 0], [labels.index(str(label)) for label in wanted])


def _between(column: Table, bounds: Sequence[Any]) -> Bools:
    if len(bounds) != 2:
        raise DataError(
            f"A range of {column.names[0]!r} needs a low and a high end; put several values in a list."
        )
    ends = [far if end is None else end for end, far in zip(bounds, (-np.inf, np.inf), strict=True)]
    values, low, high = _comparable(column, ends)
    return np.asarray((low <= values) & (values <= high))


def _comparable(column: Table, numbers: Sequence[Any]) -> list[Array]:
    """A column's values, then the numbers at the same precision, so that 0.1 equals a float32 0.1."""
    if column.levels:
        raise DataError(
            f"{column.names[0]!r} holds categories, which have no order; choose them with = or !=."
        )
    dtype = column.values.dtype if column.values.dtype.kind == "f" else np.float64
    comparable = [column.to_numpy()[:, 0].astype(dtype)]
    for number in numbers:
        try:
            comparable.append(
                np.array(float({"true": 1, "false": 0}.get(str(number).lower(), number)), dtype)
            )
        except (TypeError, ValueError):
            raise DataError(f"{column.names[0]!r} is numeric, but {number!r} is not a number.") from None
    return comparable


def _polygon(gate: Gate) -> tuple[list[str], Floats]:
    with suppress(ValueError):
        if isinstance(gate, str):
            heading, _, points = gate.rpartition(":")
            names = [name.strip() for name in heading.split(",")]
            corners = np.array(re.findall(r"[^\s,;()]+", points), dtype=np.float64).reshape(-1, 2)
        else:
            names, corners = list(gate), np.array(list(gate.values()), dtype=np.float64).T
        if len(names) == corners.ndim == 2 and len(corners) >= 3 and np.isfinite(corners).all():
            return names, corners
    raise DataError(
        f"A gate needs two names and three or more corners, as in 'CD4,CD8: 0,0 9,0 9,9'; got {gate!r}."
    )
