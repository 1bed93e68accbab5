"""Data sharpening: moving each kernel uphill by as much as smoothing would spread it downhill.

Half a mean-shift step removes the leading term of a kernel estimate's bias (Choi and Hall, 1999). Peaks and
ridges that are not much wider than the kernel need more, so the move grows with the log density's curvature,
which shows in how much shorter a second step would be. The estimate is still a plain sum of Gaussians.
"""

import numpy as np

from covary.data.arrays import Floats, Ints
from covary.distributions.observations import Observations
from covary.numerics.bulk import row_groups
from covary.numerics.covariance import Covariance, correlation
from covary.numerics.folding import mirrored
from covary.numerics.kernel_sums import KernelSum
from covary.numerics.lattice_sums import MOST_DIMENSIONS
from covary.numerics.matrices import matrix_power

# About what restores the variance of a normal that is 1.5 to 3 times as wide as the kernel.
_CURVATURE_GAIN = 0.8
# Above this many rows, those in one cell (measured in kernel sds) move together.
_MOST_MOVED_SINGLY, _CELL = 3000, 0.3
_NUDGE, _REACH = 0.05, 6


def can_sharpen(rows: Observations, walls: Floats) -> bool:
    """Whether the cost stays in proportion: in many dimensions it is quadratic, and images abound."""
    return len(walls) <= MOST_DIMENSIONS or (
        len(rows.values) <= _MOST_MOVED_SINGLY and bool(np.isinf(walls).all())
    )


def sharpened(rows: Observations, kernel: Covariance, centre: Floats, walls: Floats) -> Floats:
    """The kernels' centres. The kernel must not be tilted against the (d, 2) walls."""
    whitener = matrix_power(correlation(kernel.matrix), -0.5) / kernel.sd
    points, shares, cells = (rows.values - centre) @ whitener.T, rows.shares, None
    if len(points) > _MOST_MOVED_SINGLY:
        points, shares, cells = _merged(points, shares)
    sources, origins = mirrored(
        points, (walls - centre[:, None]) / kernel.sd[:, None], np.full(len(walls), _REACH)
    )
    pilot = KernelSum(sources, np.log(shares[origins]))
    first = _slopes(pilot, points)
    second = _slopes(pilot, points + first)
    # In a valley the second step is the longer, which is no reason to move downhill.
    first_length, second_length = np.linalg.norm([first, second], axis=2, keepdims=True)
    second *= np.minimum(1, first_length / np.maximum(second_length, 1e-300))
    moves = (0.5 * first + _CURVATURE_GAIN * (first - second)) @ np.linalg.inv(whitener).T
    return rows.values + (moves if cells is None else moves.take(cells, axis=0))  # type: ignore[no-any-return]


def _merged(points: Floats, shares: Floats) -> tuple[Floats, Floats, Ints]:
    """The centroid and weight of each occupied cell, and each point's cell."""
    cells = row_groups(np.rint(points / _CELL))
    totals = np.bincount(cells, shares)
    return (
        np.column_stack([np.bincount(cells, shares * column) / totals for column in points.T]),
        totals,
        cells,
    )


def _slopes(pilot: KernelSum, points: Floats) -> Floats:
    """The gradient of the log density, which is also the mean-shift step."""
    count, width = points.shape
    nudges = _NUDGE * np.vstack([np.eye(width), -np.eye(width)])
    above, below = pilot.log_density((points + nudges[:, None]).reshape(-1, width)).reshape(2, width, count)
    return (above - below).T / (2 * _NUDGE)  # type: ignore[no-any-return]
