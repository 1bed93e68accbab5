"""Data sharpening: moving each kernel uphill by as much as smoothing would spread it downhill.

Half a mean-shift step removes the leading term of a kernel estimate's bias (Choi and Hall, 1999). Peaks and
ridges that are not much wider than the kernel need more, so the move grows with the log density's curvature,
which shows in how much shorter a second step would be. The estimate is still a plain sum of Gaussians.
"""

import numpy as np

from covary.data.arrays import Floats
from covary.numerics.kernel_sums import KernelSum

# About what restores the variance of a normal that is 1.5 to 3 times as wide as the kernel.
_CURVATURE_GAIN = 0.8
_NUDGE = 0.05


def sharpening_moves(pilot: KernelSum, points: Floats) -> Floats:
    """How far to move each point, in units where the kernel is a standard normal."""
    first = _slopes(pilot, points)
    second = _slopes(pilot, points + first)
    # In a valley the second step is the longer, which is no reason to move downhill.
    first_length, second_length = np.linalg.norm([first, second], axis=2, keepdims=True)
    second *= np.minimum(1, first_length / np.maximum(second_length, 1e-300))
    return 0.5 * first + _CURVATURE_GAIN * (first - second)


def _slopes(pilot: KernelSum, points: Floats) -> Floats:
    """The gradient of the log density, which is also the mean-shift step."""
    count, width = points.shape
    nudges = _NUDGE * np.vstack([np.eye(width), -np.eye(width)])
    above, below = pilot.log_density((points + nudges[:, None]).reshape(-1, width)).reshape(2, width, count)
    return (above - below).T / (2 * _NUDGE)
