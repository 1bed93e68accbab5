"""Reading a contingency table: its counts, and what its labels say about the cells."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from covary.data.arrays import Floats
from covary.data.errors import DataError
from covary.distributions.arguments import as_finite

Labels = tuple[str, ...] | None

_TOTALS = {"all", "total", "totals", "sum"}


class Contingency(NamedTuple):
    counts: Floats
    edges: list[Floats]
    labels: list[Labels]
    names: list[str] | None
    notes: tuple[str, ...]


def read_table(table: Any) -> Contingency:
    """An array with one axis per variable, or a labelled table such as `pandas.crosstab` makes."""
    counts = as_finite("A contingency table", table)
    if not counts.ndim or (counts < 0).any() or not counts.any():
        raise DataError(
            "A contingency table needs an axis per variable, and counts that are not negative or all zero."
        )
    if not isinstance(table, pd.DataFrame | pd.Series):
        return Contingency(
            counts, [_positions(size) for size in counts.shape], [None] * counts.ndim, None, ()
        )
    axes, notes = list(table.axes), []
    for at, axis in enumerate(axes):
        if len(axis) > 1 and str(axis[-1]).casefold() in _TOTALS:
            cells = np.moveaxis(counts, at, 0)
            if not np.allclose(cells[:-1].sum(axis=0), cells[-1]):
                raise DataError(
                    f"The table's {axis[-1]!r} is not the sum of the entries before it; correct or remove it."
                )
            counts, axes[at] = np.moveaxis(cells[:-1], 0, at), pd.Index(list(axis[:-1]), name=axis.name)
            notes.append(f"The last {('row', 'column')[at]}, {axis[-1]!r}, was read as the margin sums.")
    names = [str(axis.name) for axis in axes] if all(axis.name is not None for axis in axes) else None
    edges, labels = [], []
    for at, axis in enumerate(axes):
        order, cuts = _cells(pd.Index(list(axis)))
        counts = counts.take(order, axis=at)
        edges.append(_positions(len(axis)) if cuts is None else cuts)
        labels.append(tuple(map(str, axis)) if cuts is None else None)
    return Contingency(counts, edges, labels, names, tuple(notes))


def _positions(size: int) -> Floats:
    return np.linspace(-0.5, size - 0.5, size + 1)


def _cells(axis: "pd.Index[Any]") -> tuple[Any, Floats | None]:
    """The cells' rising order and their edges, if the labels are touching intervals or distinct numbers."""
    places = axis.mid if isinstance(axis, pd.IntervalIndex) else axis
    if places.dtype.kind not in "iuf" or places.has_duplicates or not np.isfinite(places).all():
        return np.arange(len(axis)), None
    order = places.argsort()
    if isinstance(axis, pd.IntervalIndex):
        left, right = (ends.to_numpy(dtype=float)[order] for ends in (axis.left, axis.right))
        return (order, np.r_[left, right[-1]]) if (left[1:] == right[:-1]).all() else (np.sort(order), None)
    centres = axis.to_numpy(dtype=float)[order]
    gaps = np.diff(centres) if len(centres) > 1 else np.ones(1)
    return order, np.r_[centres - np.r_[gaps[0], np.diff(centres)] / 2, centres[-1] + gaps[-1] / 2]
