"""Sums of Gaussian kernels taken term by term, which stay right however far a target is from the sources."""

import numpy as np

from covary.data.arrays import Floats
from covary.numerics import lane_math
from covary.numerics.jit import kernel, subroutine
from covary.numerics.lane_math import sum_of_lanes
from covary.numerics.lanes import WIDTH, LaneArray, aligned_zeros, as_lanes, lanes, largest
from covary.numerics.threads import spans, thread_map

_VECTORS = 32
# Terms in a block, and blocks in a group.
_BLOCK, _GROUP = _VECTORS * WIDTH, 32
_TERMS_PER_TASK = 8_000_000
# The largest share of a pruned sum that may be left out.
_PRUNING_ERROR = 1e-4
# Sums within this factor of 1 are untouched by the exponential's clipping.
_RANGE = 1e100


class Terms:
    """sum_j exp(log_peaks[j] - |t - centres[j]|^2 / (2 scales[j]^2)), in blocks with bounding boxes."""

    def __init__(self, centres: Floats, log_peaks: Floats, scales: Floats) -> None:
        count, dimensions = centres.shape
        # Rows: the coordinates, then the factor on the squared distance, then the log peak.
        self._terms = aligned_zeros(dimensions + 2, -(-count // WIDTH))
        rows = self._terms.reshape(dimensions + 2, -1)
        rows[:-2, :count], rows[-2, :count], rows[-1, :count] = centres.T, -0.5 / scales**2, log_peaks
        rows[:-1, count:], rows[-1, count:] = rows[:-1, count - 1 : count], -np.inf
        self._blocks = _boxes(rows, rows, _BLOCK)
        self._groups = _boxes(self._blocks[0], self._blocks[1], _GROUP)

    def log_sums(self, targets: Floats, *, prune: bool = False) -> Floats:
        """The log of the sum at each target. `prune` skips blocks that provably add next to nothing."""
        count, targets, sums = self._terms[0].size, np.array(targets, order="C"), np.empty(len(targets))
        slack = np.log((count + _BLOCK) / _PRUNING_ERROR) if prune else np.inf

        def add(rows: slice) -> None:
            scratch = aligned_zeros(_VECTORS)
            _log_sums(self._terms, self._groups, self._blocks, slack, targets[rows], sums[rows], scratch)

        thread_map(add, spans(len(targets), max(256 if prune else 16, _TERMS_PER_TASK // count)))
        return sums


def _boxes(lows: Floats, highs: Floats, size: int) -> Floats:
    """The least and greatest of each row over each run of `size` columns."""
    starts = np.arange(0, lows.shape[1], size)
    return np.array([np.minimum.reduceat(lows, starts, axis=1), np.maximum.reduceat(highs, starts, axis=1)])


@subroutine
def _block_logs(terms: LaneArray, block: int, target: Floats, logs: LaneArray) -> int:
    """Put the log of each of a block's terms in `logs`, and return how many vectors that fills."""
    start, dimensions = block * _VECTORS, len(target)
    count = min(_VECTORS, terms.shape[1] - start)
    for j in range(count):
        squared, at = lanes(0.0), np.uint64(start + j)
        for axis in range(dimensions):
            gap = terms[axis, at] - target[axis]
            squared += gap * gap
        logs[j] = terms[np.uint64(dimensions + 1), at] + terms[np.uint64(dimensions), at] * squared
    return count


@subroutine
def _shifted_sum(logs: LaneArray, count: int, shift: float) -> float:
    total = lanes(0.0)
    for j in range(count):
        total += lane_math.exp(logs[j] - shift)
    return sum_of_lanes(total)


@subroutine
def _ceilings(boxes: Floats, start: int, count: int, target: Floats, ceilings: Floats) -> int:
    """Fill in the log of the largest term that each of some boxes could hold, and find the highest."""
    dimensions, first, highest = len(target), 0, -np.inf
    for j in range(count):
        squared, box = 0.0, start + j
        for axis in range(dimensions):
            squared += max(boxes[0, axis, box] - target[axis], target[axis] - boxes[1, axis, box], 0.0) ** 2
        ceilings[j] = boxes[1, dimensions + 1, box] + boxes[1, dimensions, box] * squared
        if ceilings[j] > highest:
            first, highest = j, ceilings[j]
    return first


@subroutine
def _added(logs: LaneArray, count: int, total: float, shift: float) -> tuple[float, float]:
    """total * exp(shift) plus the terms in `logs`, in the same form."""
    part = _shifted_sum(logs, count, shift)
    if 1 / _RANGE < total + part < _RANGE:
        return total + part, shift
    # The terms are out of range: measure them from the largest instead.
    top = shift if total else -np.inf
    for j in range(count):
        top = max(top, largest(logs[j]))
    if top == -np.inf:
        return total, shift
    return total * np.exp(min(shift - top, 0.0)) + _shifted_sum(logs, count, top), top


@kernel
def _log_sums(
    rows: Floats, groups: Floats, blocks: Floats, slack: float, targets: Floats, sums: Floats, scratch: Floats
) -> None:
    terms, logs = as_lanes(rows), as_lanes(scratch)
    outer, inner = np.empty(groups.shape[2]), np.empty(_GROUP)
    for i in range(len(targets)):
        # The most promising box comes first at both levels, so that the floor rises early.
        target = targets[i]
        best = _ceilings(groups, 0, len(outer), target, outer)
        shift, total, floor = outer[best], 0.0, -np.inf
        for turn in range(len(outer)):
            group = (best + turn) % len(outer)
            if outer[group] <= floor:
                continue
            size = min(_GROUP, blocks.shape[2] - group * _GROUP)
            first = _ceilings(blocks, group * _GROUP, size, target, inner)
            for step in range(size):
                at = first + step if first + step < size else first + step - size
                if inner[at] <= floor:
                    continue
                before, shifted = total, shift
                total, shift = _added(
                    logs, _block_logs(terms, group * _GROUP + at, target, logs), total, shift
                )
                if total > 2 * before or shift != shifted:
                    floor = shift + np.log(total) - slack
        sums[i] = shift + np.log(total)
