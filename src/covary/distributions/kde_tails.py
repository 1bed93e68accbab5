"""Wider kernels for heavy tails.

The bandwidth with the least squared error suits the peak. In a long tail it leaves each row a bump of its
own, so contours break into islands and fresh data fall between them. Where that befalls a fair share of the
rows, each kernel is doubled in width until it has enough neighbours.
"""

import numpy as np

from covary.data.arrays import Floats
from covary.distributions.bandwidth_search import reference_factor
from covary.distributions.kde_pilot import CELL, Pilot
from covary.numerics.binning_sparse import merged
from covary.numerics.kernel_sums import KernelSum

# Tails are heavy if this share of the rows has no neighbours, or under a quarter of enough.
_HEAVY_SHARE = 0.015
# In more dimensions, even normal rows are alone.
_MOST_DIMENSIONS_ALONE = 5
_MOST_DOUBLINGS = 10


def tail_scales(pilot: Pilot, size: float) -> Floats | None:
    """The multiple of the bandwidth for each of the pilot's points; None if the tails are not heavy."""
    points, shares, width = pilot.points, pilot.shares, pilot.points.shape[1]
    # A neighbour counts by its kernel's height, so a row alone has 1.
    log_unit = np.log(size) + width / 2 * np.log(2 * np.pi)
    among_normal = size * (1 + 2 / reference_factor(size, width) ** 2) ** (-width / 2)
    enough = np.log(1 + 1.5 * np.sqrt(among_normal)) - log_unit
    logs = pilot.density.log_density(points)
    alone = logs + width / 2 * np.log(2 * np.pi) < np.log(1.01 * shares)
    alone &= width <= _MOST_DIMENSIONS_ALONE
    if shares[logs < enough - np.log(4) * ~alone].sum() < _HEAVY_SHARE:
        return None
    scales, lonely = np.ones(len(points)), np.flatnonzero(logs < enough)
    for scale in 2.0 ** np.arange(1, _MOST_DOUBLINGS + 1):
        scales[lonely] = scale
        centroids, totals, _ = merged(points, shares, np.zeros(width), np.eye(width) / (scale * CELL))
        logs = KernelSum(centroids * CELL, np.log(totals)).log_density(points[lonely] / scale)
        # A kernel that spans most of the data gains nothing by growing.
        lonely = lonely[logs < min(enough, np.log(size / 4) - log_unit)]
        if not len(lonely):
            break
    return scales
