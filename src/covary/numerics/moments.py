"""The mean and covariance of rows, in one stable pass that can take them a chunk at a time."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce

import numpy as np

from covary.data.arrays import Floats
from covary.numerics.jit import vector_kernel
from covary.numerics.row_blocks import FEWEST_FOR_KERNEL, blocks, fixed, gather, map_blocks

_TILE = 128
# With more variables BLAS is faster, and has threads of its own.
_WIDEST_KERNEL = 24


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
            whole = reduce(cls.merged, _by_blocks(points, weights))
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


def _by_blocks(points: Floats, weights: Floats | None) -> Iterable[Moments]:
    """The moments of each block of rows, measured from the first row of all."""
    origin = fixed(points[0])

    def by_kernel(rows: slice) -> Moments:
        mean, scatter = np.zeros(len(origin)), np.zeros((len(origin), len(origin)))
        _scatter(fixed(points[rows]), origin, mean, scatter)
        return Moments(rows.stop - rows.start, mean, scatter)

    def by_blas(rows: slice) -> Moments:
        offsets = np.subtract(points[rows], origin, order="F" if narrow else "K")
        each = np.ones(len(offsets)) if weights is None else weights[rows]
        mean = each @ offsets / each.sum()
        offsets -= mean
        if weights is not None:
            offsets *= np.sqrt(each)[:, None]
        return Moments(float(each.sum()), mean, offsets.T @ offsets)

    narrow = points.shape[1] <= _WIDEST_KERNEL
    if narrow and weights is None and points.size >= FEWEST_FOR_KERNEL:
        return map_blocks(by_kernel, points)
    return map(by_blas, blocks(points))


@vector_kernel
def _scatter(points: Floats, origin: Floats, mean: Floats, scatter: Floats) -> None:
    """Centre each tile on its own mean, and merge it into the running moments (Chan, Golub and LeVeque)."""
    width = len(origin)
    tile, step = np.zeros((width, _TILE)), np.zeros(width)
    for seen in range(0, len(points), _TILE):
        count = min(_TILE, len(points) - seen)
        gather(points[seen : seen + _TILE], origin, tile)
        share = count / (seen + count)
        for i in range(width):
            row, middle = tile[i], 0.0
            for t in range(count):
                middle += row[t]
            middle /= count
            for t in range(count):
                row[t] -= middle
            step[i] = middle - mean[i]
            mean[i] += share * step[i]
            for j in range(i + 1):
                other, product = tile[j], seen * share * step[i] * step[j]
                for t in range(count):
                    product += row[t] * other[t]
                scatter[i, j] += product
                scatter[j, i] = scatter[i, j]
