"""Where the bulk of some data lies and how finely it was recorded, whatever its outliers and ties."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from covary.data.arrays import Floats, Ints

_NORMAL_IQR = 1.3489795003921634


@dataclass(frozen=True, eq=False)
class Tally:
    """One variable's distinct `values`, rising, and the share of the weight at each."""

    values: Floats
    shares: Floats

    @classmethod
    def of(cls, column: Floats, weights: Floats | None) -> "Tally":
        order = None if weights is None else np.argsort(column)
        ranked = np.sort(column) if order is None else column[order]
        rises = ranked[1:] != ranked[:-1]
        if weights is None and rises.all():
            return cls(ranked, np.full(len(ranked), 1 / len(ranked)))
        starts = np.flatnonzero(np.r_[True, rises])
        totals = (
            np.diff(starts, append=len(column))
            if weights is None
            else np.add.reduceat(weights[order], starts)
        )
        return cls(ranked[starts], totals / totals.sum())

    def quantile(self, shares: Floats) -> Floats:
        """Observed values. Where a share falls between two, their midpoint, so that signs do not matter."""
        below, above = (np.searchsorted(self._cumulative, shares + nudge) for nudge in (-1e-10, 1e-10))
        return (self.values[below] + self.values[np.minimum(above, len(self.values) - 1)]) / 2

    @cached_property
    def median(self) -> float:
        return float(self.quantile(np.array([0.5]))[0])

    @cached_property
    def scale(self) -> float:
        """The standard deviation, or that of a normal with the same quartiles if it is smaller."""
        low, high = self.quantile(np.array([0.25, 0.75]))
        if low == high and len(self.values) > 1:
            # Most values are one value, so the others must tell the scale.
            others = self.values != low
            distances = Tally.of(np.abs(self.values[others] - low), self.shares[others])
            return distances.median * float(np.sqrt(self.shares[others].sum()))
        offsets = self.values - self.values @ self.shares
        offsets *= offsets
        return float(min(np.sqrt(offsets @ self.shares), (high - low) / _NORMAL_IQR))

    def resolution(self) -> float:
        """The typical step between values that were rounded or counted; 0 if they are irregularly spaced."""
        gaps = np.diff(self.values)
        if len(gaps) < 2:
            return float(gaps.sum())
        near, far = np.minimum(gaps[:-1], gaps[1:]), np.maximum(gaps[:-1], gaps[1:])
        shares = self.shares[1:-1]
        # Between random values, the nearer neighbour is this far only four times in ten.
        if shares @ (near > 0.43 * far) < 0.75 * shares.sum():
            return 0.0
        # Ties grow as the square of a share, so on an uneven scale this is the step where most of them are.
        return Tally.of(near, shares**2).median

    def spikes(self, least: float) -> tuple[Floats, Floats]:
        """Values that hold over `least` and tower above both neighbours, and the factors that level them."""
        at = np.flatnonzero(self.shares > least)
        below, above = self.shares[at - 1] * (at > 0), self.shares.take(at + 1, mode="wrap")
        factors = np.maximum(below, above * (at + 1 < len(self.shares))) / self.shares[at]
        return self.values[at][factors < 0.19], factors[factors < 0.19]

    @cached_property
    def _cumulative(self) -> Floats:
        cumulative = np.cumsum(self.shares)
        cumulative /= cumulative[-1]
        return cumulative


def bulk_covariance(points: Floats, weights: Floats | None, tallies: list[Tally]) -> Floats:
    """The covariance with far rows weighed down, which is still singular only if the data are flat."""
    median, scale = np.array([(tally.median, tally.scale or 1) for tally in tallies]).T
    # Measured from the median, a far outlier costs the other rows no precision.
    columns = np.subtract(points.T, median[:, None], order="C")
    columns /= scale[:, None]
    shares = np.einsum("ij,ij->j", columns, columns)
    np.maximum(shares, (np.sqrt(len(tallies)) + 4) ** 2, out=shares)
    np.divide(1 if weights is None else weights, shares, out=shares)
    shares /= shares.sum()
    columns -= (columns @ shares)[:, None]
    columns *= np.sqrt(shares, out=shares)
    return columns @ columns.T * np.outer(scale, scale)  # type: ignore[no-any-return]


def row_groups(points: Floats) -> Ints:
    """Numbers from 0 that are equal for equal rows."""
    groups = np.zeros(len(points), dtype=np.int64)
    for column in points.T:
        codes, distinct = pd.factorize(column)
        groups = pd.factorize(groups * len(distinct) + codes)[0]
    return groups
