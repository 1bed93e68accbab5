"""Where the bulk of some data lies and how finely it was recorded, whatever its outliers and ties."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from covary.data.arrays import Array, Floats, Ints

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
        starts = np.flatnonzero(np.r_[True, ranked[1:] != ranked[:-1]])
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
        return float(min(np.sqrt((offsets * offsets) @ self.shares), (high - low) / _NORMAL_IQR))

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
        return Tally.of(near, shares).median

    def spikes(self, least: float) -> tuple[Floats, Floats]:
        """Values that hold over `least` and tower above both neighbours, and the factors that level them."""
        at = np.flatnonzero(self.shares > least)
        padded = np.r_[0, self.shares, 0]
        factors = np.maximum(padded[at], padded[at + 2]) / self.shares[at]
        return self.values[at][factors < 0.19], factors[factors < 0.19]

    @cached_property
    def _cumulative(self) -> Floats:
        cumulative = np.cumsum(self.shares)
        return cumulative / cumulative[-1]  # type: ignore[no-any-return]


def covariance(points: Floats, weights: Floats | None) -> Floats:
    """The weighted covariance, divided by the total weight. A constant column's is exactly 0."""
    shares = np.full(len(points), 1 / len(points)) if weights is None else weights / weights.sum()
    columns = np.subtract(points.T, points[shares.argmax(), :, None], order="C")
    columns -= (columns @ shares)[:, None]
    return (columns * shares) @ columns.T  # type: ignore[no-any-return]


def bulk_covariance(points: Floats, weights: Floats | None, tallies: list[Tally]) -> Floats:
    """The covariance with far rows weighed down, which is still singular only if the data are flat."""
    squared = sum(
        ((column - tally.median) / (tally.scale or 1)) ** 2
        for column, tally in zip(points.T, tallies, strict=True)
    )
    damping = 1 / np.maximum(squared / (np.sqrt(len(tallies)) + 4) ** 2, 1)
    return covariance(points, damping if weights is None else damping * weights)


def row_groups(points: Array) -> Ints:
    """Numbers from 0 that are equal for equal rows."""
    groups = np.zeros(len(points), dtype=np.int64)
    for column in points.T:
        codes, distinct = pd.factorize(column)
        groups = pd.factorize(groups * len(distinct) + codes)[0]
    return groups
