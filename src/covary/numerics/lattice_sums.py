"""Sums of Gaussian kernels in time linear in the number of points, with a bound on the relative error.

A unit Gaussian is the convolution of two Gaussians of variance 1/2. Sources are spread onto a lattice with
the first, and targets gather with the second: the trapezoid rule for that convolution. By Poisson summation
its relative error on every term, near or far, is at most 2 exp(-pi^2 / (2 step^2)) = 8.5e-5 per axis.
Cutting both Gaussians off after `WIDTH` nodes loses under 3e-13 of the sum of the kernels' peaks.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from covary.data.arrays import Floats, Ints
from covary.numerics import lane_math
from covary.numerics.jit import kernel
from covary.numerics.lane_math import sum_of_lanes
from covary.numerics.lanes import as_lanes, lanes
from covary.numerics.threads import spans, thread_map

MOST_DIMENSIONS, WIDTH = 3, 16
#: Below this share of `Lattice.total`, the cut-off may matter to a sum.
TRUSTED_SHARE = 1e-9

_STEP = 0.7
# A target this many nodes inside the lattice is out of reach of any source that is too near the edge to fit.
_BORDER = 19
_MARGIN = _BORDER + 12
_MOST_NODES = 2**23
_POINTS_PER_TASK = 2**15
# Two vectors for each axis's weights, which stay 1 if it is absent, and two for the nodes' places.
_WINDOWS = np.r_[np.ones(3 * WIDTH), _STEP * (np.arange(WIDTH) - (WIDTH // 2 - 1))].reshape(4, 2, -1)


class Lattice:
    """sum_j peaks[j] exp(-|t - centres[j]|^2 / (2 scale^2)), on a lattice of bounded size."""

    def __init__(self, centres: Floats, peaks: Floats, scale: float) -> None:
        centres = np.ascontiguousarray(centres)
        self.total, self._step = float(peaks.sum()), _STEP * scale
        self._origin, self._shape, self._whole = _cover(centres, self._step)
        self._runs = sliding_window_view(np.zeros(self._shape.prod()), WIDTH // 2, writeable=True)
        self._exchange(centres, peaks * (_STEP * np.sqrt(2 / np.pi)) ** centres.shape[1], True)

    def sums(self, targets: Floats) -> Floats:
        """The sum at each target; NaN off a lattice that could not take in every centre."""
        targets, sums = (
            np.ascontiguousarray(targets),
            np.full(len(targets), 0 if self._whole else np.nan, float),
        )
        thread_map(
            lambda rows: self._exchange(targets[rows], sums[rows], False),
            spans(len(targets), _POINTS_PER_TASK),
        )
        return sums

    def _exchange(self, points: Floats, values: Floats, spread: bool) -> None:
        _exchange(self._runs, self._shape, self._origin, self._step, points, values, spread, _WINDOWS.copy())


def _cover(centres: Floats, step: float) -> tuple[Floats, Ints, bool]:
    """The origin and shape of a lattice round the centres, or their middle, and whether it holds all."""
    low, high = np.array([(column.min(), column.max()) for column in centres.T]).T
    middle, reach = None, _MOST_NODES * step
    while (shape := np.ceil((high - low) / step) + 2 * _MARGIN).prod() > _MOST_NODES:
        middle = np.median(centres[:: 1 + len(centres) // 2000], axis=0) if middle is None else middle
        low, high, reach = np.maximum(low, middle - reach), np.minimum(high, middle + reach), 0.8 * reach
    return low - _MARGIN * step, shape.astype(np.int64), middle is None


@kernel
def _exchange(
    runs: Floats,
    shape: Ints,
    origin: Floats,
    step: float,
    points: Floats,
    values: Floats,
    spread: bool,
    windows: Floats,
) -> None:
    """Add each point's value to the nodes round it if `spread`; otherwise read its value from them.

    `runs[i]` is the vector of nodes from the i-th on. `windows` starts as a copy of `_WINDOWS`.
    """
    dimensions, lattice, halves = len(shape), as_lanes(runs), as_lanes(windows)
    near_nodes, far_nodes = halves[3, 0], halves[3, 1]
    planes, rows = (WIDTH if dimensions > 2 else 1), (WIDTH if dimensions > 1 else 1)
    row_stride = shape[-1]
    plane_stride = row_stride * shape[-2] if dimensions > 2 else 0
    border = WIDTH // 2 if spread else _BORDER
    shares = windows.reshape(4, WIDTH)
    for i in range(len(points)):
        corner, inside = 0, True
        for axis in range(dimensions):
            position = (points[i, axis] - origin[axis]) / step
            inside &= border <= position < shape[axis] - border
            if inside:
                corner = corner * shape[axis] + int(position) - (WIDTH // 2 - 1)
                offset = _STEP * (position - int(position))
                halves[3 - dimensions + axis, 0] = lane_math.exp(
                    (near_nodes - offset) * (offset - near_nodes)
                )
                halves[3 - dimensions + axis, 1] = lane_math.exp((far_nodes - offset) * (offset - far_nodes))
        if not inside:
            continue
        if spread:
            near, far = halves[2, 0] * values[i], halves[2, 1] * values[i]
        else:
            near = far = lanes(0.0)
        for plane in range(planes):
            for row in range(rows):
                start = np.uint64(corner + plane * plane_stride + row * row_stride)
                share, middle = shares[0, plane] * shares[1, row], start + np.uint64(WIDTH // 2)
                if spread:
                    lattice[start] += share * near
                    lattice[middle] += share * far
                else:
                    near += share * lattice[start]
                    far += share * lattice[middle]
        if not spread:
            values[i] = sum_of_lanes(near * halves[2, 0] + far * halves[2, 1])
