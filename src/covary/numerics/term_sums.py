"""Sums of Gaussian kernels taken term by term, which stay right however far a target is from the sources."""

import numpy as np

from covary.data.arrays import Floats
from covary.numerics.jit import inline, vector_kernel
from covary.numerics.threads import spans, thread_map

_BLOCK = 256
_TERMS_PER_TASK = 4_000_000
# The largest share of a pruned sum that may be left out.
_PRUNING_ERROR = 1e-4


class Terms:
    """sum_j exp(log_peaks[j] - |t - centres[j]|^2 / (2 scales[j]^2)), in blocks with bounding boxes."""

    def __init__(self, centres: Floats, log_peaks: Floats, scales: Floats) -> None:
        # Rows: the coordinates, then the factor on the squared distance, then the log peak.
        self._terms = np.ascontiguousarray(np.vstack([centres.T, -0.5 / scales**2, log_peaks]))
        starts = np.arange(0, len(centres), _BLOCK)
        self._lows = np.minimum.reduceat(self._terms, starts, axis=1)
        self._highs = np.maximum.reduceat(self._terms, starts, axis=1)

    def log_sums(self, targets: Floats, *, prune: bool = False) -> Floats:
        """The log of the sum at each target. `prune` skips blocks that provably add next to nothing."""
        count, targets, sums = self._terms.shape[1], np.array(targets, order="C"), np.empty(len(targets))
        slack = np.log((count + _BLOCK) / _PRUNING_ERROR) if prune else np.inf
        thread_map(
            lambda rows: _log_sums(self._terms, self._lows, self._highs, slack, targets[rows], sums[rows]),
            spans(len(targets), max(16, _TERMS_PER_TASK // count)),
        )
        return sums


@inline
def _exp(x: float) -> float:
    """exp(x) to 1e-13 for x <= 700, and 0 below -700, in operations that vectorise (libm's do not)."""
    doublings = np.rint(max(x, -700.0) * 1.4426950408889634)
    r = max(x, -700.0) - doublings * 0.6931471805599453
    high = 1 / 720 + r * (1 / 5040 + r * (1 / 40320 + r * (1 / 362880 + r * (1 / 3628800 + r / 39916800))))
    series = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * high)))))
    power = np.int64((np.int64(np.int32(doublings)) + 1023) << 52).view(np.float64)
    return series * power if x > -700.0 else 0.0  # type: ignore[no-any-return]


@vector_kernel
def _block_sum(terms: Floats, block: int, target: Floats, shift: float, logs: Floats) -> float:
    """One block's sum divided by exp(shift). Leaves the log of each term in `logs`."""
    start, dimensions = np.uint64(block * _BLOCK), len(target)
    count = np.uint64(min(_BLOCK, terms.shape[1] - block * _BLOCK))
    for j in range(count):
        logs[j] = (terms[0, start + j] - target[0]) ** 2
    for axis in range(1, dimensions):
        at = target[axis]
        for j in range(count):
            logs[j] += (terms[axis, start + j] - at) ** 2
    for j in range(count):
        logs[j] = terms[dimensions + 1, start + j] + terms[dimensions, start + j] * logs[j]
    total = 0.0
    for j in range(count):
        total += _exp(min(logs[j] - shift, 700.0))
    return total


@vector_kernel
def _log_sums(
    terms: Floats, lows: Floats, highs: Floats, slack: float, targets: Floats, sums: Floats
) -> None:
    blocks, dimensions = lows.shape[1], targets.shape[1]
    ceilings, logs = np.empty(blocks), np.empty(_BLOCK)
    for i in range(len(targets)):
        target = targets[i]
        # No term can exceed its block's highest and widest kernel placed at the nearest point of the box.
        ceilings[:] = 0.0
        for axis in range(dimensions):
            at = target[axis]
            for block in range(blocks):
                ceilings[block] += max(max(lows[axis, block] - at, at - highs[axis, block]), 0.0) ** 2
        for block in range(blocks):
            ceilings[block] = highs[dimensions + 1, block] + highs[dimensions, block] * ceilings[block]
        first = int(np.argmax(ceilings))
        shift, total, floor = ceilings[first], 0.0, -np.inf
        for step in range(blocks):
            block = first + step if first + step < blocks else first + step - blocks
            if ceilings[block] <= floor:
                continue
            part = _block_sum(terms, block, target, shift, logs)
            if part > 1e200 or total + part < 1e-200:
                # The terms are out of range: measure them from this block's largest instead.
                largest = logs[: min(_BLOCK, terms.shape[1] - block * _BLOCK)].max()
                if largest == -np.inf:
                    continue
                total, shift, part = total * np.exp(min(shift - largest, 0.0)), largest, 0.0
                for j in range(min(_BLOCK, terms.shape[1] - block * _BLOCK)):
                    part += _exp(logs[j] - shift)
            if part > total:
                floor = shift + np.log(total + part) - slack
            total += part
        sums[i] = shift + np.log(total)
