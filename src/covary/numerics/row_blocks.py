"""Cutting many rows into blocks that fit the cache. Blocks depend only on the shape, never on the threads."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from covary.data.arrays import Floats
from covary.numerics.jit import inline
from covary.numerics.threads import spans, thread_map

Outcome = TypeVar("Outcome")

#: Fewer values than this are not worth compiling or loading a kernel for.
FEWEST_FOR_KERNEL = 1 << 15
_BLOCK, _FEWEST_FOR_THREADS = 1 << 17, 1 << 19


def blocks(points: Floats) -> list[slice]:
    return spans(len(points), max(_BLOCK // points.shape[1], 2048))


def map_blocks(function: Callable[[slice], Outcome], points: Floats) -> list[Outcome]:
    """`function` of each block, on several threads if there is enough work."""
    return thread_map(function, blocks(points), None if points.size >= _FEWEST_FOR_THREADS else 1)


def fixed(array: Floats) -> Floats:
    """A contiguous read-only view, so that each kernel is compiled for one kind of array."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


@inline
def gather(rows: Floats, centre: Floats, tile: Floats) -> None:
    """Turn a few rows on their side, less `centre`, so that loops can run along the rows and vectorise."""
    for j in range(rows.shape[1]):
        shift = centre[j]
        for t in range(len(rows)):
            tile[j, t] = rows[t, j] - shift
