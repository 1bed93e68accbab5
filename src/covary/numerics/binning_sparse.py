"""Merging the points that share a cell of an endless grid, in memory that grows with the occupied cells."""

import numpy as np

from covary.data.arrays import Floats, Ints
from covary.numerics.jit import kernel

_FIRST_SLOTS = 1 << 14
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def merged(
    points: Floats, weights: Floats | None, origin: Floats, to_cells: Floats
) -> tuple[Floats, Floats, Ints]:
    """Each occupied cell's centroid and share of the weight, and each point's cell.

    Centroids are in the coordinates `to_cells @ (point - origin)`, whose nearest integers name the cell.
    """
    weights = np.empty(0) if weights is None else np.array(weights)
    frame, slots = (np.array(origin), np.array(to_cells, order="C")), _FIRST_SLOTS
    cells = np.empty(len(points), dtype=np.int64)
    while not len(sums := _merge(points, weights, *frame, slots, cells)):
        slots *= 8
    return sums[:, 1:] / sums[:, :1], sums[:, 0] / sums[:, 0].sum(), cells


@kernel
def _merge(
    points: Floats, weights: Floats, origin: Floats, to_cells: Floats, slots: int, cells: Ints
) -> Floats:
    """Each cell's weight and weighted coordinates, through a hash table; nothing if that gets half full."""
    dimensions, count = len(origin), 0
    table = np.full(slots, -1, dtype=np.int32)
    names, sums = np.empty((slots // 2, dimensions)), np.empty((slots // 2, dimensions + 1))
    position = np.empty(dimensions)
    for i in range(len(points)):
        key = np.uint64(0)
        for axis in range(dimensions):
            value = 0.0
            for other in range(dimensions):
                value += to_cells[axis, other] * (points[i, other] - origin[other])
            position[axis] = value
            # Adding zero turns -0 into 0.
            key ^= np.float64(np.rint(value) + 0.0).view(np.uint64)
            key = (key ^ (key >> np.uint64(32))) * _MIXER
        slot = key >> np.uint64(32)
        while True:
            slot = (slot + np.uint64(1)) & np.uint64(slots - 1)
            if table[slot] < 0:
                if count == len(sums):
                    return sums[:0]
                table[slot], sums[count, 0] = count, 0.0
                for axis in range(dimensions):
                    names[count, axis], sums[count, axis + 1] = np.rint(position[axis]), 0.0
                count += 1
            cell, same = np.uint32(table[slot]), True
            for axis in range(dimensions):
                same &= names[cell, axis] == np.rint(position[axis])
            if same:
                break
        weight = weights[i] if len(weights) else 1.0
        cells[i] = cell
        sums[cell, 0] += weight
        for axis in range(dimensions):
            sums[cell, axis + 1] += weight * position[axis]
    return sums[:count]
