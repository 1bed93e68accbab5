"""A k-d tree that finds and counts neighbours in the maximum norm.

The distance between two points is max_c min(|a_c - b_c|, cap_c). A cap makes all levels of a categorical
column equally far apart. Queries go through the tree a block at a time, so that the inner loops vectorise.
"""

from typing import Any, NamedTuple

import numpy as np

from covary.data.arrays import Array
from covary.numerics.jit import inline, kernel
from covary.numerics.threads import spans, thread_map

#: The furthest neighbour that is tracked.
MOST_NEIGHBOURS = 8
# A leaf's points, and the queries in a block. Each query has a lane, and scratch arrays are flat, with rows
# this far apart: given a constant stride, the compiler can see that lanes do not interfere. The kernels also
# take it as the argument `lanes`, because loops of a constant length would be unrolled and not vectorised.
_LEAF = 32
# Points are compared with a block this many at a time, in loops that the compiler unrolls.
_GROUP = 8
_DEEPEST = 64
_LEAVES_PER_TASK = 128


class Tree(NamedTuple):
    """Node i has children 2i + 1 and 2i + 2, and holds the points from `ranges[i, 0]` to `ranges[i, 1]`."""

    points: Array  # (columns, points), float32, in tree order
    repeats: Array  # how many rows lie on each point
    caps: Array
    order: Array  # where each point stood in the input
    ranges: Array
    lower: Array
    upper: Array


def build_tree(points: Array, repeats: Array, caps: Array) -> Tree:
    """A tree over `points`, of shape (columns, points), each standing for `repeats` rows."""
    points = np.array(points, dtype=np.float32, order="C")
    columns, count = points.shape
    nodes = 2 << ((count - 1) // _LEAF).bit_length()
    order, ranges = np.arange(count), np.zeros((nodes, 2), np.int64)
    lower, upper = np.empty((nodes, columns), np.float32), np.empty((nodes, columns), np.float32)
    _split(points, caps, order, ranges, lower, upper)
    return Tree(points, repeats[order], caps, order, ranges, lower, upper)


def neighbour_distances(tree: Tree) -> Array:
    """Row k holds the distance from each of the tree's points to its k-th nearest other row."""
    count = tree.points.shape[1]
    distances = np.empty((MOST_NEIGHBOURS + 1, count), np.float32)
    tasks = spans(count, _LEAF * _LEAVES_PER_TASK)
    thread_map(lambda task: _nearest(tree, task.start, task.stop, _LEAF, distances), tasks)
    return distances


def count_within(tree: Tree, queries: Array, radii: Array) -> Array:
    """How many rows lie strictly within each radius, (radii, queries).

    The last radius must be the largest. Queries that are near each other should be adjacent, for speed.
    """
    counts = np.empty(radii.shape, np.int32)
    tasks = spans(queries.shape[1], _LEAF * _LEAVES_PER_TASK)
    thread_map(lambda task: _count(tree, queries, radii, task.start, task.stop, _LEAF, counts), tasks)
    return counts


@kernel
def _split(points: Array, caps: Array, order: Array, ranges: Array, lower: Array, upper: Array) -> None:
    ranges[0, 1] = points.shape[1]
    for node in range(len(ranges)):
        start, stop = ranges[node, 0], ranges[node, 1]
        if start == stop:
            continue
        axis, widest = 0, -1.0
        for column in range(len(points)):
            low = high = points[column, start]
            for at in range(start, stop):
                low, high = _less(low, points[column, at]), _more(high, points[column, at])
            lower[node, column], upper[node, column] = low, high
            if min(high - low, caps[column]) > widest:
                axis, widest = column, min(high - low, caps[column])
        if stop - start > _LEAF:
            middle = start + _LEAF * ((stop - start + _LEAF - 1) // _LEAF // 2)
            _select(points, order, axis, start, stop - 1, middle)
            ranges[2 * node + 1, 0], ranges[2 * node + 1, 1] = start, middle
            ranges[2 * node + 2, 0], ranges[2 * node + 2, 1] = middle, stop


@inline
def _select(points: Array, order: Array, axis: int, first: int, last: int, middle: int) -> None:
    """Hoare's selection: no point before `middle` is higher on `axis` than any from there on."""
    while first < last:
        pivot, left, right = points[axis, middle], first, last
        while left <= right:
            while points[axis, left] < pivot:
                left += 1
            while points[axis, right] > pivot:
                right -= 1
            if left <= right:
                for column in range(len(points)):
                    points[column, left], points[column, right] = points[column, right], points[column, left]
                order[left], order[right] = order[right], order[left]
                left, right = left + 1, right - 1
        if right < middle:
            first = left
        if middle < left:
            last = right


@inline
def _load(source: Array, first: int, block: Array) -> None:
    """Copy a block of columns from `source`, repeating the last one where they run out."""
    for row in range(len(source)):
        for lane in range(_LEAF):
            block[row, lane] = source[row, min(first + lane, source.shape[1] - 1)]


@inline
def _store(block: Array, first: int, target: Array) -> None:
    for row in range(len(target)):
        for lane in range(min(_LEAF, target.shape[1] - first)):
            target[row, first + lane] = block[row * _LEAF + lane]


@inline
def _less(a: Any, b: Any) -> Any:
    # Unlike min() and max(), these ignore NaN, and so compile to single vector instructions.
    return a if a < b else b


@inline
def _more(a: Any, b: Any) -> Any:
    return a if a > b else b


@inline
def _reaches_box(tree: Tree, node: int, block: Array, radii: Array, gaps: Array) -> bool:
    """Whether any query's ball overlaps a node."""
    found = False
    for column in range(len(block)):
        low, high, cap = tree.lower[node, column], tree.upper[node, column], tree.caps[column]
        found, limit = False, np.float32(np.inf if column else 0)
        for lane in range(len(radii)):
            gap = _less(_more(low - block[column, lane], block[column, lane] - high), cap)
            gaps[lane] = _more(gap, _less(gaps[lane], limit))
            found |= gaps[lane] < radii[lane]
    return found


@inline
def _measure_group(points: Array, caps: Array, at: int, block: Array, gaps: Array, group: Array) -> None:
    """The distances from each query to the group of points that starts `at`."""
    for column in range(len(block)):
        cap, limit = caps[column], np.float32(np.inf if column else 0)
        for member in range(_GROUP):
            group[member] = points[column, min(at + member, points.shape[1] - 1)]
        for lane in range(block.shape[1]):
            query = block[column, lane]
            for member in range(_GROUP):
                gap = _less(abs(query - group[member]), cap)
                gaps[member * _LEAF + lane] = _more(gap, _less(gaps[member * _LEAF + lane], limit))


@inline
def _reaches_group(gaps: Array, radii: Array) -> bool:
    found = False
    for lane in range(len(radii)):
        nearest = gaps[lane]
        for member in range(1, _GROUP):
            nearest = _less(nearest, gaps[member * _LEAF + lane])
        found |= nearest < radii[lane]
    return found


@inline
def _insert(gaps: Array, member: int, best: Array, lanes: int) -> None:
    """Insert one point's distances into each query's sorted list, without branching."""
    for lane in range(lanes):
        gap = gaps[np.uint64(member * _LEAF + lane)]
        for rank in range(MOST_NEIGHBOURS + 1):
            held = best[rank * _LEAF + lane]
            best[rank * _LEAF + lane], gap = _less(held, gap), _more(held, gap)


@kernel
def _nearest(tree: Tree, start: int, stop: int, lanes: int, distances: Array) -> None:
    points, repeats, caps, ranges = tree.points, tree.repeats, tree.caps, tree.ranges
    block, best = np.empty((len(points), lanes), np.float32), np.empty(len(distances) * _LEAF, np.float32)
    gaps, group = np.zeros(_GROUP * _LEAF, np.float32), np.empty(_GROUP, np.float32)
    stack, worst = np.empty(_DEEPEST, np.int64), best[-lanes:]
    for first in range(start, stop, lanes):
        _load(points, first, block)
        best.fill(np.inf)
        stack[0], pending = 0, 1
        while pending:
            pending -= 1
            node = stack[pending]
            if not _reaches_box(tree, node, block, worst, gaps):
                continue
            if ranges[node, 1] - ranges[node, 0] > _LEAF:
                # The child on the block's own side goes first, to tighten the radii early.
                right_first = first >= ranges[2 * node + 1, 1]
                stack[pending], stack[pending + 1] = 2 * node + 2 - right_first, 2 * node + 1 + right_first
                pending += 2
                continue
            for at in range(ranges[node, 0], ranges[node, 1], _GROUP):
                _measure_group(points, caps, at, block, gaps, group)
                if _reaches_group(gaps, worst):
                    for member in range(min(_GROUP, len(repeats) - at)):
                        for _ in range(min(repeats[at + member], MOST_NEIGHBOURS + 1)):
                            _insert(gaps, member, best, lanes)
        _store(best, first, distances)


@kernel
def _count(
    tree: Tree, queries: Array, radii: Array, start: int, stop: int, lanes: int, counts: Array
) -> None:
    points, repeats, caps, ranges = tree.points, tree.repeats, tree.caps, tree.ranges
    block, reach = np.empty((len(points), lanes), np.float32), np.empty((len(radii), lanes), np.float32)
    gaps, group = np.zeros(_GROUP * _LEAF, np.float32), np.empty(_GROUP, np.float32)
    found, rows = np.empty((len(radii), lanes), np.int32), np.empty(_GROUP, np.int32)
    stack, widest = np.empty(_DEEPEST, np.int64), reach[-1]
    for first in range(start, stop, lanes):
        _load(queries, first, block)
        _load(radii, first, reach)
        found.fill(0)
        stack[0], pending = 0, 1
        while pending:
            pending -= 1
            node = stack[pending]
            if not _reaches_box(tree, node, block, widest, gaps):
                continue
            if ranges[node, 1] - ranges[node, 0] > _LEAF:
                stack[pending], stack[pending + 1] = 2 * node + 1, 2 * node + 2
                pending += 2
                continue
            for at in range(ranges[node, 0], ranges[node, 1], _GROUP):
                _measure_group(points, caps, at, block, gaps, group)
                if not _reaches_group(gaps, widest):
                    continue
                for member in range(_GROUP):
                    rows[member] = repeats[at + member] if at + member < len(repeats) else 0
                for radius in range(len(reach)):
                    for lane in range(lanes):
                        total, limit = found[radius, lane], reach[radius, lane]
                        for member in range(_GROUP):
                            total += rows[member] * (gaps[member * _LEAF + lane] < limit)
                        found[radius, lane] = total
        _store(found.ravel(), first, counts)
