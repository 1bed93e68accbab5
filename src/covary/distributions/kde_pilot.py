"""The first, plain estimate that tells the default KDE how to move and widen its kernels."""

import numpy as np

from covary.data.arrays import Floats
from covary.distributions.observations import Observations
from covary.numerics.binning_sparse import merged
from covary.numerics.covariance import Covariance, correlation
from covary.numerics.folding import mirrored
from covary.numerics.kernel_sums import KernelSum
from covary.numerics.lattice_sums import MOST_DIMENSIONS
from covary.numerics.matrices import matrix_power

#: Above this many rows, those in one cell (measured in kernel sds) are treated as one.
MOST_SINGLE_ROWS, CELL = 3000, 0.3
_REACH = 6


def is_affordable(rows: Observations, walls: Floats) -> bool:
    """Whether the cost stays in proportion: in many dimensions it is quadratic, and images abound."""
    return len(walls) <= MOST_DIMENSIONS or (not _are_many(rows) and bool(np.isinf(walls).all()))


class Pilot:
    """The rows in units where the kernel is a standard normal. It must not be tilted against the walls.

    Attributes:
        points, shares: The rows, or the centroids of their cells, and their shares of the weight.
        density: Their estimate, reflected at the (d, 2) walls.
        to_data: Takes a row of steps in these units back to the data's.
    """

    def __init__(self, rows: Observations, kernel: Covariance, centre: Floats, walls: Floats) -> None:
        # A symmetric root favours no variable, so the cells do not depend on the columns' order.
        whitener = matrix_power(correlation(kernel.matrix), -0.5) / kernel.sd
        self.to_data = np.linalg.inv(whitener).T
        self._cells = None
        if _are_many(rows):
            self.points, self.shares, self._cells = merged(rows.values, rows.weights, centre, whitener / CELL)
            self.points *= CELL
        else:
            self.points, self.shares = (rows.values - centre) @ whitener.T, rows.shares
        walls = (walls - centre[:, None]) / kernel.sd[:, None]
        sources, origins = mirrored(self.points, walls, np.full(len(walls), _REACH))
        self.density = KernelSum(sources, np.log(self.shares[origins]))

    def for_rows(self, values: Floats) -> Floats:
        """Values for each of `points`, as values for each row."""
        return values if self._cells is None else values.take(self._cells, axis=0)


def _are_many(rows: Observations) -> bool:
    return max(len(rows.values), 0 if rows.counts is None else rows.counts.sum()) > MOST_SINGLE_ROWS
