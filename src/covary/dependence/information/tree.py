"""A k-d tree that finds and counts neighbours in the maximum norm.

The distance between two points is max_c min(|a_c - b_c|, cap_c). A cap makes all levels of a categorical
column equally far apart. Queries go through the tree a block at a time, so that the inner loops vectorise.
"""

from typing import NamedTuple

import numpy as np

from covary.data.arrays import Array
from covary.numerics.jit import inline, kernel
from covary.numerics.threads import spans, thread_map

_LEAF = 32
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
    lower, upper = np.empty((2, nodes, columns), np.float32)
    _split(points, caps, order, ranges, lower, upper)
    return Tree(points, repeats[order], caps, order, ranges, lower, upper)


def neighbour_distances(tree: Tree, neighbours: int) -> Array:
    """Row k holds each of the tree's points' distance to its k-th nearest other row, from 0 to `neighbours`."""
    count = tree.points.shape[1]
    distances = np.empty((neighbours + 1, count), np.float32)
    tasks = spans(count, _LEAF * _LEAVES_PER_TASK)
    thread_map(lambda task: _nearest(tree, task.start, task.stop, _LEAF, distances), tasks)
    return distances


def count_within(tree: Tree, queries: Array, radii: Array) -> Array:
    """How many rows lie strictly within each radius, (radii, queries). Nearby queries should be adjacent."""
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
                low, high = min(low, points[column, at]), max(high, points[column, at])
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
    for row in range(len(block)):
        for lane in range(block.shape[1]):
            block[row, lane] = source[row, min(first + lane, source.shape[1] - 1)]


@inline
def _store(block: Array, first: int, target: Array) -> None:
    for row in range(len(block)):
        for lane in range(min(block.shape[1], target.shape[1] - first)):
            target[row, first + lane] = block[row, lane]


@inline
def _widen(gaps: Array, block: Array, column: int, low: float, high: float, cap: float) -> None:
    """Take one more column into each query's distance from the interval [low, high]."""
    for lane in range(len(gaps)):
        below, above = low - block[column, lane], block[column, lane] - high
        gap = below if below > above else above
        gap = gap if gap < cap else cap
        gaps[lane] = gap if gap > gaps[lane] else gaps[lane]


@inline
def _to_box(tree: Tree, node: int, block: Array, gaps: Array) -> None:
    for lane in range(len(gaps)):
        gaps[lane] = 0
    for column in range(len(block)):
        _widen(gaps, block, column, tree.lower[node, column], tree.upper[node, column], tree.caps[column])


@inline
def _to_point(points: Array, caps: Array, at: int, block: Array, gaps: Array) -> None:
    for lane in range(len(gaps)):
        gaps[lane] = 0
    for column in range(len(block)):
        _widen(gaps, block, column, points[column, at], points[column, at], caps[column])


@inline
def _any_within(gaps: Array, radii: Array) -> bool:
    found = False
    for lane in range(len(gaps)):
        found |= gaps[lane] < radii[lane]
    return found


@kernel
def _nearest(tree: Tree, start: int, stop: int, lanes: int, distances: Array) -> None:
    points, repeats, caps, ranges = tree.points, tree.repeats, tree.caps, tree.ranges
    block, best = np.empty((len(points), lanes), np.float32), np.empty((len(distances), lanes), np.float32)
    gaps, stack, worst = np.empty(lanes, np.float32), np.empty(_DEEPEST, np.int64), best[-1]
    for first in range(start, stop, lanes):
        _load(points, first, block)
        best.fill(np.inf)
        stack[0], pending = 0, 1
        while pending:
            pending -= 1
            node = stack[pending]
            _to_box(tree, node, block, gaps)
            if not _any_within(gaps, worst):
                continue
            if ranges[node, 1] - ranges[node, 0] > _LEAF:
                # The child on the block's own side goes first, to tighten the radii early.
                right_first = first >= ranges[2 * node + 1, 1]
                stack[pending], stack[pending + 1] = 2 * node + 2 - right_first, 2 * node + 1 + right_first
                pending += 2
                continue
            for at in range(ranges[node, 0], ranges[node, 1]):
                _to_point(points, caps, at, block, gaps)
                if _any_within(gaps, worst):
                    for _ in range(min(repeats[at], len(best))):
                        _insert(gaps, best)
        _store(best, first, distances)


@inline
def _insert(gaps: Array, best: Array) -> None:
    """Insert into each query's sorted list without branching."""
    for rank in range(len(best) - 1, 0, -1):
        for lane in range(len(gaps)):
            shifted = gaps[lane] if gaps[lane] > best[rank - 1, lane] else best[rank - 1, lane]
            best[rank, lane] = shifted if shifted < best[rank, lane] else best[rank, lane]
    for lane in range(len(gaps)):
        best[0, lane] = gaps[lane] if gaps[lane] < best[0, lane] else best[0, lane]


@kernel
def _count(tree: Tree, queries: Array, radii: Array, start: int, stop: int, lanes: int, counts: Array) -> None:
    points, repeats, caps, ranges = tree.points, tree.repeats, tree.caps, tree.ranges
    block, reach = np.empty((len(points), lanes), np.float32), np.empty((len(radii), lanes), np.float32)
    gaps, stack = np.empty(lanes, np.float32), np.empty(_DEEPEST, np.int64)
    found, widest = np.empty((len(radii), lanes), np.int32), reach[-1]
    for first in range(start, stop, lanes):
        _load(queries, first, block)
        _load(radii, first, reach)
        found.fill(0)
        stack[0], pending = 0, 1
        while pending:
            pending -= 1
            node = stack[pending]
            _to_box(tree, node, block, gaps)
            if not _any_within(gaps, widest):
                continue
            if ranges[node, 1] - ranges[node, 0] > _LEAF:
                stack[pending], stack[pending + 1] = 2 * node + 1, 2 * node + 2
                pending += 2
                continue
            for at in range(ranges[node, 0], ranges[node, 1]):
                _to_point(points, caps, at, block, gaps)
                rows = repeats[at]
                for radius in range(len(reach)):
                    for lane in range(lanes):
                        found[radius, lane] += rows * (gaps[lane] < reach[radius, lane])
        _store(found, first, counts)
