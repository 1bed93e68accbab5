"""Putting points on grids: counts in histogram cells, and smooth weights at nodes."""

from collections.abc import Callable, Sequence

import numpy as np

from covary.data.arrays import Floats, Ints
from covary.numerics.jit import inline, kernel, vector_kernel
from covary.numerics.threads import spans, thread_map

#: The variance, in squared steps, that `spread` adds along each axis wherever a point lies.
SPREAD_VARIANCE = 0.25

_BLOCK, _COUNTING_BLOCK = 512, 4096
_UNWEIGHTED = np.empty(0)


def locate(edges: Floats, values: Floats) -> Ints:
    """Each value's bin, or -1 outside them. Bins hold their lower edge, and the last its upper edge too."""
    bins = np.minimum(np.searchsorted(edges, values, side="right"), len(edges) - 1) - 1
    return np.where(values <= edges[-1], bins, -1)


def count_cells(
    points: Floats, edges: Sequence[Floats], weights: Floats | None = None
) -> tuple[Floats, float, bool]:
    """The weight in each cell under the rule of `locate`, that in none, and whether all points are finite."""
    shape = np.array([len(axis) - 1 for axis in edges])
    padded = np.full((len(edges), shape.max() + 1), np.inf)
    for row, axis in zip(padded, edges, strict=True):
        row[: len(axis)] = axis
    # Arithmetic finds a value's bin unless it is as near to an edge as the edges are to even spacing.
    doubts = np.array([_unevenness(axis) + 1e-9 for axis in edges])
    counts = _accumulate(
        lambda rows, shares, total: _count(rows, shares, padded, shape, doubts, total),
        points,
        weights,
        int(shape.prod()) + 2,
    )
    return counts[:-2].reshape(shape), float(counts[-2]), not counts[-1]


def spread(
    points: Floats,
    weights: Floats | None,
    origin: Floats,
    to_steps: Floats,
    shape: Sequence[int],
    *,
    wrap: bool,
) -> Floats:
    """Each point's weight shared among the 3^d nodes nearest to `to_steps @ (point - origin)`, for d <= 3.

    The shares are a quadratic B-spline's, so they keep every point's mean and add `SPREAD_VARIANCE`.
    Points off the grid are dropped or, with `wrap`, taken modulo its shape.
    """
    sizes = np.array(shape)
    origin, to_steps = np.array(origin), np.array(to_steps, order="C")
    nodes = _accumulate(
        lambda rows, shares, total: _spread(rows, shares, origin, to_steps, sizes, wrap, total),
        points,
        weights,
        int((sizes + 2).prod()),
    ).reshape(sizes + 2)
    for axis in range(len(shape) if wrap else 0):
        ends = np.moveaxis(nodes, axis, 0)
        ends[1] += ends[-1]
        ends[-2] += ends[0]
    return nodes[(slice(1, -1),) * len(shape)]


def _accumulate(
    add: Callable[[Floats, Floats, Floats], None], points: Floats, weights: Floats | None, size: int
) -> Floats:
    def part(rows: slice) -> Floats:
        total = np.zeros(size)
        add(points[rows], _UNWEIGHTED if weights is None else weights[rows], total)
        return total

    # The split depends on the data alone, so rounding does not depend on the number of cores.
    tasks = 1 << int(np.log2(np.clip(len(points) // max(2**17, 16 * size), 1, 16)))
    first, *others = thread_map(part, spans(len(points), len(points) // tasks + 1) or [slice(0)])
    for other in others:
        first += other
    return first


def _unevenness(edges: Floats) -> float:
    """How far, in bins, rounding or design puts the edges from even spacing."""
    positions = (edges - edges[0]) * ((len(edges) - 1) / (edges[-1] - edges[0]))
    return float(np.abs(positions - np.arange(len(edges))).max())


@inline
def _settle(edges: Floats, size: int, value: float, guess: int) -> int:
    if not edges[0] <= value <= edges[size]:
        return -1
    if edges[guess] <= value < edges[guess + 1]:
        return guess
    low, high = 0, size
    while high - low > 1:
        middle = (low + high) >> 1
        low, high = (middle, high) if edges[middle] <= value else (low, middle)
    return low


@kernel
def _count(
    points: Floats, weights: Floats, edges: Floats, shape: Ints, doubts: Floats, counts: Floats
) -> None:
    """Add to `counts`, whose last two entries are the weight outside and the number of non-finite values."""
    # Cell numbers are kept as floats, with NaN for outside, so that the loop which finds them vectorises.
    cells, previous, values = np.empty(_COUNTING_BLOCK), np.empty(_COUNTING_BLOCK), np.empty(_COUNTING_BLOCK)
    outside = float(len(counts) - 2)
    for start in range(0, len(points), _COUNTING_BLOCK):
        block = points[start : start + _COUNTING_BLOCK]
        for i in range(len(block)):
            cells[i] = 0.0
        for axis in range(len(shape)):
            cells, previous = previous, cells
            size, low, doubt = shape[axis], edges[axis, 0], doubts[axis]
            scale, doubtful, gaps = size / (edges[axis, size] - low), 0, 0
            for i in range(len(block)):
                values[i] = block[i, axis]
            for i in range(len(block)):
                position = (values[i] - low) * scale
                doubtful += abs(position - np.rint(position)) <= doubt
                gaps += not abs(values[i]) < np.inf
                cells[i] = previous[i] * size + (
                    np.floor(position) if (position >= 0) & (position < size) else np.nan
                )
            counts[-1] += gaps
            for i in range(len(block) if doubtful else 0):
                guess = (values[i] - low) * scale
                found = _settle(edges[axis], size, values[i], int(guess) if 0 <= guess < size else 0)
                cells[i] = previous[i] * size + (found if found >= 0 else np.nan)
        for i in range(len(block)):
            cell = cells[i] if cells[i] < outside else outside
            counts[np.uint32(cell)] += weights[start + i] if len(weights) else 1.0


@inline
def _shares(offset: float) -> tuple[float, float, float]:
    return 0.5 * (0.5 - offset) ** 2, 0.75 - offset**2, 0.5 * (0.5 + offset) ** 2


@inline
def _add(nodes: Floats, start: float, shares: tuple[float, float, float], weight: float) -> None:
    at = np.uint64(start)
    nodes[at] += weight * shares[0]
    nodes[at + np.uint64(1)] += weight * shares[1]
    nodes[at + np.uint64(2)] += weight * shares[2]


@vector_kernel
def _spread(
    points: Floats, weights: Floats, origin: Floats, to_steps: Floats, shape: Ints, wrap: bool, nodes: Floats
) -> None:
    dimensions = len(shape)
    centred, offsets, corners = np.empty((3, _BLOCK)), np.zeros((3, _BLOCK)), np.empty(_BLOCK)
    row_stride = shape[-1] + 2.0
    plane_stride = row_stride * (shape[-2] + 2.0) if dimensions > 2 else 0.0
    for start in range(0, len(points), _BLOCK):
        block = points[start : start + _BLOCK]
        for axis in range(dimensions):
            for i in range(len(block)):
                centred[axis, i] = block[i, axis] - origin[axis]
        corners[:] = 0.0
        for axis in range(dimensions):
            positions, size = offsets[3 - dimensions + axis], float(shape[axis])
            positions[:] = 0.0
            for other in range(dimensions):
                column, factor = centred[other], to_steps[axis, other]
                for i in range(len(block)):
                    positions[i] += factor * column[i]
            for i in range(len(block)):
                node = np.rint(positions[i])
                positions[i] -= node
                node -= size * np.floor((node + 0.5) / size) if wrap else 0.0
                corners[i] = corners[i] * (size + 2) + (node if (node >= 0) & (node < size) else np.nan)
        for i in range(len(block)):
            if not corners[i] >= 0:
                continue
            weight, along = weights[start + i] if len(weights) else 1.0, _shares(offsets[2, i])
            if dimensions == 1:
                _add(nodes, corners[i], along, weight)
                continue
            across = _shares(offsets[1, i])
            for plane in range(3 if dimensions > 2 else 1):
                share = weight * _shares(offsets[0, i])[plane] if dimensions > 2 else weight
                corner = corners[i] + plane * plane_stride
                _add(nodes, corner, along, share * across[0])
                _add(nodes, corner + row_stride, along, share * across[1])
                _add(nodes, corner + 2 * row_stride, along, share * across[2])
