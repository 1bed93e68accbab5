"""Counting one variable's table against 32 partners that have at most sixteen bins and no common one.

A row of the panel has sixteen bits for each partner, with a 1 for its bin. Carry-save adders (Harley and
Seal) sum the rows in one bin of x into eight planes, each holding one binary digit of every count.
"""

import numpy as np

from covary.data.arrays import Array, Ints
from covary.dependence.binned import Binned, bin_count, bin_span
from covary.dependence.binning import BINS
from covary.numerics.jit import merged_subroutine, subroutine
from covary.numerics.lanes import WIDE, LaneArray, Words, like, one_lane, to_pairs, to_singles

# The most rows, in whole groups of eight, whose counts fit in eight planes.
_PER_PASS = 248


@subroutine
def mark_rows(binned: Binned, panel: Ints, marks: LaneArray) -> None:
    """Write the panel's bits, with its two halves interleaved. `marks` has a last row that stays empty."""
    for row in range(len(marks)):
        marks[row] = like(marks, 0)
    for lane in range(len(panel)):
        own = one_lane(marks, 2 * (lane % WIDE) + lane // WIDE)
        for b in range(bin_count(binned, panel[lane])):
            start, stop = bin_span(binned, panel[lane], b)
            for row in binned.rows[start:stop]:
                own[row] = 1 << b


@merged_subroutine
def count_dense(binned: Binned, x: int, marks: LaneArray, out: LaneArray) -> None:
    """Fill `out[half of the panel, bin of x, bin of y]` in float32."""
    for a in range(BINS):
        start, stop = bin_span(binned, x, a)
        for first in range(start, stop, _PER_PASS):
            planes = _transposed(_planes(binned.rows, first, min(first + _PER_PASS, stop), marks))
            for b in range(8):
                four = to_pairs(planes[b])
                for byte in range(4):
                    counts, half, place = (
                        to_singles((four >> (8 * byte)) & 0xFF),
                        byte // 2,
                        b + 8 * (byte % 2),
                    )
                    out[half, a, place] = counts if first == start else out[half, a, place] + counts


@merged_subroutine
def _planes(rows: Array, start: int, stop: int, marks: LaneArray) -> tuple[Words, ...]:
    none, at = like(marks, 0), start
    planes = none, none, none, none, none, none, none, none
    while at + 8 <= stop:
        planes = _with_eight(planes, (
            _row(rows, at, marks), _row(rows, at + 1, marks), _row(rows, at + 2, marks),
            _row(rows, at + 3, marks), _row(rows, at + 4, marks), _row(rows, at + 5, marks),
            _row(rows, at + 6, marks), _row(rows, at + 7, marks),
        ))  # fmt: skip
        at += 8
    if at < stop:
        planes = _with_eight(planes, (
            _row(rows, at, marks), _last(rows, at + 1, stop, marks), _last(rows, at + 2, stop, marks),
            _last(rows, at + 3, stop, marks), _last(rows, at + 4, stop, marks),
            _last(rows, at + 5, stop, marks), _last(rows, at + 6, stop, marks), none,
        ))  # fmt: skip
    return planes


@merged_subroutine
def _with_eight(planes: tuple[Words, ...], m: tuple[Words, ...]) -> tuple[Words, ...]:
    p0, p1, p2, p3, p4, p5, p6, p7 = planes
    twos, p0 = _add(p0, m[0], m[1])
    other, p0 = _add(p0, m[2], m[3])
    fours, p1 = _add(p1, twos, other)
    twos, p0 = _add(p0, m[4], m[5])
    other, p0 = _add(p0, m[6], m[7])
    other, p1 = _add(p1, twos, other)
    carry, p2 = _add(p2, fours, other)
    carry, p3 = p3 & carry, p3 ^ carry
    carry, p4 = p4 & carry, p4 ^ carry
    carry, p5 = p5 & carry, p5 ^ carry
    p7, p6 = p7 ^ (p6 & carry), p6 ^ carry
    return p0, p1, p2, p3, p4, p5, p6, p7


@subroutine
def _row(rows: Array, at: int, marks: LaneArray) -> Words:
    return marks[rows[np.uint64(at)]]


@subroutine
def _last(rows: Array, at: int, stop: int, marks: LaneArray) -> Words:
    """As `_row`, but empty from `stop` on."""
    return marks[max(rows[np.uint64(min(at, stop - 1))], np.uint32((len(marks) - 1) * (at >= stop)))]


@subroutine
def _add(one: Words, other: Words, third: Words) -> tuple[Words, Words]:
    """The carries and the sums of three sets of bits."""
    return (one & other) | ((one | other) & third), one ^ other ^ third


@subroutine
def _transposed(p: tuple[Words, ...]) -> tuple[Words, ...]:
    """Swap the roles of plane and bit, so that the two bytes of the b-th result count bins b and b + 8."""
    (p0, p4), (p1, p5) = _swap(p[0], p[4], 4, 0x0F0F), _swap(p[1], p[5], 4, 0x0F0F)
    (p2, p6), (p3, p7) = _swap(p[2], p[6], 4, 0x0F0F), _swap(p[3], p[7], 4, 0x0F0F)
    (p0, p2), (p1, p3) = _swap(p0, p2, 2, 0x3333), _swap(p1, p3, 2, 0x3333)
    (p4, p6), (p5, p7) = _swap(p4, p6, 2, 0x3333), _swap(p5, p7, 2, 0x3333)
    (p0, p1), (p2, p3) = _swap(p0, p1, 1, 0x5555), _swap(p2, p3, 1, 0x5555)
    (p4, p5), (p6, p7) = _swap(p4, p5, 1, 0x5555), _swap(p6, p7, 1, 0x5555)
    return p0, p1, p2, p3, p4, p5, p6, p7


@subroutine
def _swap(low: Words, high: Words, shift: int, mask: int) -> tuple[Words, Words]:
    rest = 0xFFFF ^ mask
    return (low & mask) | ((high << shift) & rest), ((low >> shift) & mask) | (high & rest)
