"""Sorting a block of columns, in the array API so that the processor or a card can do it."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from covary.data.arrays import Array, Floats, Ints, Matrix
from covary.numerics.devices import to_host


class Ranked(NamedTuple):
    """Columns end to end, each in ascending order. A gap is infinite, so it comes last.

    Column `c` runs from `starts[c]` to `starts[c + 1]`. Any rows that it leaves out hold zero, and are over
    half of those that have a value.
    """

    rows: Ints
    values: Floats
    starts: Ints


def rank_columns(xp: Any, block: Matrix) -> Ranked:
    """Sort a dense or CSC block that has no infinite values, in the namespace `xp`."""
    total, width = block.shape
    if not sparse.issparse(block):
        keys = _keys(xp, np.ascontiguousarray(block.T, dtype=np.float64))
        order, ascending = to_host(xp.argsort(keys, axis=1)), to_host(xp.sort(keys, axis=1))
        return Ranked(order.ravel(), ascending.ravel(), total * np.arange(width + 1))
    rows, columns, values = _entries(block)
    xp = xp if len(rows) else np
    keys, starts = _keys(xp, values), np.r_[0, np.cumsum(np.bincount(columns, minlength=width))]
    order = xp.argsort(keys)
    if width > 1:
        # With its place in the low bits, each entry keeps its order when they are sorted by column.
        places = xp.sort(xp.take(xp.asarray(columns), order) << 32 | xp.arange(len(rows))) & 0xFFFFFFFF
        order = xp.take(order, places)
    return Ranked(rows[to_host(order)], to_host(xp.take(keys, order)), starts)


def _keys(xp: Any, values: Floats) -> Any:
    """NumPy's vectorised sort is not used on arrays that hold NaN."""
    keys = xp.asarray(values)
    gaps = xp.isnan(keys)
    return xp.where(gaps, np.inf, keys) if bool(xp.any(gaps)) else keys


def _entries(block: Matrix) -> tuple[Ints, Ints, Array]:
    """The row, column and value of all but the zeros that fill over half of their column."""
    (total, width), kept = block.shape, block.data != 0
    columns, values = np.repeat(np.arange(width), np.diff(block.indptr))[kept], block.data[kept]
    filled = np.flatnonzero(np.bincount(columns, 2 - np.isnan(values), width) >= total)
    zeros, which = np.nonzero(block[:, filled].toarray() == 0)
    return (
        np.concatenate([block.indices[kept], zeros], dtype=np.int64),
        np.concatenate([columns, filled[which]]),
        np.concatenate([values, np.zeros(len(zeros))], dtype=np.float64),
    )
