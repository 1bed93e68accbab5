"""Counting one variable's table against a panel of eight partners at once.

Each row of the panel is a vector of 64-bit words, one for each partner, with a 1 in the four bits that stand
for the partner's bin. Adding the rows that fall in one bin of x counts a whole row of eight tables. Rows in a
common bin are never visited, on either side: their counts follow from the margins.
"""

import numpy as np

from covary.data.arrays import Array, Ints
from covary.dependence.binned import Binned, bin_count, bin_span, has_gaps
from covary.numerics.jit import subroutine
from covary.numerics.lane_math import to_lanes
from covary.numerics.lanes import LaneArray, Lanes, if_positive, lanes, largest, like, one_lane

BINS_PER_WORD = 16
_NIBBLES, _BYTES = 0x0F0F0F0F0F0F0F0F, 0x00FF00FF00FF00FF
# How many rows fit in counters of four, eight and sixteen bits.
_PER_NIBBLE, _PER_BYTE, _PER_SHORT = 15, 255, 65535


@subroutine
def mark_panel(binned: Binned, panel: Ints, one_hot: LaneArray, bit: int) -> None:
    """Set (`bit` = 1) or clear the panel's listed rows. Gaps borrow the place of a common bin."""
    for lane in range(len(panel)):
        marks, bins = one_lane(one_hot, lane), bin_count(binned, panel[lane])
        for b in range(bins + (binned.common[panel[lane]] >= 0)):
            place = b if b < bins else binned.common[panel[lane]]
            word, mark = (
                marks[place // BINS_PER_WORD],
                np.uint64(bit) << np.uint64(4 * (place % BINS_PER_WORD)),
            )
            start, stop = bin_span(binned, panel[lane], b)
            for row in binned.rows[start:stop]:
                word[row] = mark


@subroutine
def count_tables(
    binned: Binned,
    x: int,
    one_hot: LaneArray,
    y_bins: int,
    y_common: Lanes,
    y_totals: LaneArray,
    out: LaneArray,
) -> None:
    """Fill `out[bin of x, bin of y]`. `y_common` is each partner's common bin, or -1."""
    x_bins, x_common = bin_count(binned, x), binned.common[x]
    counted = x_bins + (x_common >= 0 and has_gaps(binned, x))
    any_common = largest(y_common) >= 0
    for a in range(counted):
        if a == x_common:
            continue
        start, stop = bin_span(binned, x, a)
        for first in range(0, y_bins, BINS_PER_WORD):
            marks = one_hot[first // BINS_PER_WORD]
            _count_row(binned.rows, start, stop, marks, out[a, first:], min(y_bins - first, BINS_PER_WORD))
        if any_common:
            unmarked = lanes(stop - start)
            for b in range(y_bins):
                unmarked -= out[a, b]
            for b in range(y_bins):
                out[a, b] = if_positive((y_common - b) * (y_common - b), out[a, b], unmarked)
    if x_common >= 0:
        for b in range(y_bins):
            out[x_common, b] = y_totals[b]
        for a in range(counted):
            for b in range(y_bins if a != x_common else 0):
                out[x_common, b] -= out[a, b]


@subroutine
def _count_row(rows: Array, start: int, stop: int, marks: LaneArray, out: LaneArray, bins: int) -> None:
    for shorts in range(start, stop, _PER_SHORT):
        first = second = third = fourth = like(marks, 0)
        for octets in range(shorts, min(shorts + _PER_SHORT, stop), _PER_BYTE):
            even = odd = like(marks, 0)
            for nibbles in range(octets, min(octets + _PER_BYTE, stop), _PER_NIBBLE):
                total = like(marks, 0)
                if nibbles + _PER_NIBBLE <= stop:
                    for step in range(_PER_NIBBLE):
                        total += marks[rows[np.uint64(nibbles + step)]]
                else:
                    for at in range(nibbles, stop):
                        total += marks[rows[np.uint64(at)]]
                even, odd = even + (total & _NIBBLES), odd + ((total >> 4) & _NIBBLES)
            first, second = first + (even & _BYTES), second + (odd & _BYTES)
            third, fourth = third + ((even >> 8) & _BYTES), fourth + ((odd >> 8) & _BYTES)
        for b in range(0, bins, 4):
            counts = (
                to_lanes(first & 0xFFFF),
                to_lanes(second & 0xFFFF),
                to_lanes(third & 0xFFFF),
                to_lanes(fourth & 0xFFFF),
            )
            for step in range(4):
                place = np.uint64(b + step)
                out[place] = counts[step] if shorts == start else out[place] + counts[step]
            first, second, third, fourth = first >> 16, second >> 16, third >> 16, fourth >> 16
