"""Cutting one variable into bins by rank. Tied values always share a bin."""

from typing import NamedTuple

import numpy as np

from covary.data.arrays import Array, Floats
from covary.dependence.detrending import Detrender
from covary.numerics.jit import kernel, subroutine

BINS = 16
FEWEST_ROWS = 4
MOST_LEVELS = 256


class Column(NamedTuple):
    """One binned variable. A value that fills over half the rows is its *common* bin, and is not listed.

    Attributes:
        rows: The listed rows in ascending order of value, then the rows without a value.
        ranks: Twice the mid-rank of each of those rows.
        lengths: How many of `rows` belong to each bin and, last, how many have no value.
        common: The common bin, or -1.
        common_rank: Twice its mid-rank.
        categorical: Whether the bins are unordered levels.
        homogeneous: Whether the bins have the same shares in every stratum.
        peak: The density of the central half over that of its flanks: 1 if uniform, 1.7 if normal.
    """

    rows: Array
    ranks: Array
    lengths: Array
    common: int
    common_rank: int
    categorical: bool
    homogeneous: bool
    peak: float


def bin_column(
    rows: Array | None, values: Floats, total: int, categorical: bool, detrender: Detrender | None
) -> Column | str:
    """The binned variable, or the reason why it cannot be tested.

    `values` belong to `rows`, and the rest of the `total` rows hold zero. With `rows=None` all are given.
    """
    if rows is not None:
        rows, values = rows[values != 0], values[values != 0]
        if 2 * len(values) >= total + np.isnan(values).sum():
            values, rows = np.asarray(np.bincount(rows, values, total), np.float64), None
    zeros, gaps = total - len(values), np.isnan(values)
    observed = total - int(np.count_nonzero(gaps))
    if observed < FEWEST_ROWS:
        return f"only {observed} values" if observed else "no values"
    # NumPy's vectorised sort is not used on arrays that hold NaN.
    order = np.argsort(values if observed == total else np.where(gaps, np.inf, values))
    ascending = values[order[: observed - zeros]]
    order = order if rows is None else rows[order].astype(np.int64)
    peak, homogeneous = np.inf if zeros else _peak(ascending), detrender is None
    if detrender and not categorical and not zeros and detrender.suits(ascending):
        positions = detrender.positions(order[:observed], ascending)
        again = np.argsort(positions)
        order[:observed], ascending, homogeneous = order[again], positions[again], detrender.fills_bins
    listed, ranks, lengths, common, common_rank = _cut(order, ascending, zeros, categorical)
    bins = len(lengths) - 1
    if bins < 2:
        return "constant"
    if categorical and bins > min(MOST_LEVELS, max(2, observed // 2)):
        return f"text with {bins:,} different values"
    peak = peak if common < 0 else np.inf
    return Column(listed, ranks, lengths, common, common_rank, categorical, homogeneous, peak)


def _peak(ascending: Floats) -> float:
    last = len(ascending) - 1
    low, lower, upper, high = (
        ascending.item(at) for at in (last // 16, last // 4, ~(last // 4), ~(last // 16))
    )
    return (high - upper + lower - low) / (upper - lower) * 4 / 3 if upper > lower else np.inf


@kernel
def _cut(
    order: Array, ascending: Floats, zeros: int, categorical: bool
) -> tuple[Array, Array, Array, int, int]:
    """`Column`'s first five fields. `zeros` further rows hold zero, and if there are any they are common."""
    given = len(ascending)
    observed = given + zeros
    first, last = _common_span(ascending, zeros)
    in_common = last - first + zeros
    rows = np.empty(len(order) - (last - first), dtype=np.uint32)
    ranks = np.zeros(len(rows), dtype=np.uint32)
    lengths = np.zeros((given if categorical else BINS) + 3, dtype=np.int64)
    listed, bins, common = 0, 0, -1
    for side in range(2):
        # The values below the common one, then those above; with no common value, the first side has all.
        begin, end = (last, given) if side else (0, first)
        parts = _side_bins(end - begin, observed, in_common)
        start, previous = begin, -1
        for stop in range(begin + 1, end + 1):
            if stop < end and ascending[stop] == ascending[start]:
                continue
            part = start if categorical else equal_part(start + stop - 2 * begin, end - begin, parts)
            bins += part != previous
            lengths[bins - 1] += stop - start
            for at in range(start, stop):
                rows[listed], ranks[listed] = order[at], start + stop + 1 + 2 * side * zeros
                listed += 1
            start, previous = stop, part
        if side == 0 and in_common:
            common, bins = bins, bins + 1
    for at in range(given, len(order)):
        rows[listed + at - given] = order[at]
    lengths[bins] = len(order) - given
    return rows, ranks, lengths[: bins + 1], common, 2 * first + in_common + 1


@subroutine
def _common_span(ascending: Floats, zeros: int) -> tuple[int, int]:
    """Where the common value starts and stops in `ascending`; an empty span at the end if there is none."""
    value = 0.0 if zeros else ascending[len(ascending) // 2]
    first = last = 0
    for other in ascending:
        first += other < value
        last += other <= value
    common = zeros > 0 or 2 * (last - first) > len(ascending)
    return (first, last) if common else (len(ascending), len(ascending))


@subroutine
def _side_bins(rows: int, observed: int, in_common: int) -> int:
    """How many bins the rows on one side of the common value get. Thin bins add more noise than detail."""
    if in_common == 0:
        return BINS
    share = 1 + (BINS - 3) * rows // max(observed - in_common, 1)
    return max(1, min(share, int(rows / max(8.0, np.sqrt(observed)))))


@subroutine
def equal_part(twice_middle: int, rows: int, parts: int) -> int:
    """Which of `parts` equal parts holds a position. One on a boundary goes to the inner part."""
    return (twice_middle * parts - (twice_middle > rows)) // (2 * rows)
