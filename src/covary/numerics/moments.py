"""The mean and covariance of rows, in one stable pass that can take them a chunk at a time."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from covary.data.arrays import Floats
from covary.numerics.triangular import block_scatters


@dataclass(frozen=True, eq=False)
class Moments:
    """The total weight of some rows, their mean, and the weighted sum of products about that mean."""

    total: float
    mean: Floats
    scatter: Floats

    @classmethod
    def of(cls, points: Floats, weights: Floats | None = None) -> "Moments":
        """The moments of at least one row. A constant column has a scatter of exactly zero."""
        with np.errstate(invalid="ignore", over="ignore"):
            whole = reduce(cls.merged, (cls(*block) for block in block_scatters(points, weights)))
            return cls(whole.total, whole.mean + points[0], whole.scatter)

    @property
    def cov(self) -> Floats:
        """The maximum-likelihood covariance."""
        return self.scatter / self.total

    def merged(self, other: "Moments") -> "Moments":
        """The moments of both sets of rows together."""
        total, step = self.total + other.total, other.mean - self.mean
        share = other.total / total
        between = np.outer(step, step) * (self.total * share)
        return Moments(total, self.mean + share * step, self.scatter + other.scatter + between)
