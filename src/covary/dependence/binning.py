"""Cutting sorted variables into bins by rank. Tied values always share a bin."""

from typing import NamedTuple

import numpy as np

from covary.data.arrays import Array, Bools, Floats, Ints
from covary.dependence.detrending import Detrender
from covary.dependence.ranking import Ranked
from covary.numerics.jit import kernel, subroutine

BINS = 16
FEWEST_ROWS = 4
MOST_LEVELS = 256


class Cut(NamedTuple):
    """Binned variables, end to end. The fields are those of `Binned`, but for two.

    Attributes:
        lengths: How many of `rows` belong to each bin of a variable and then to its gaps.
        slots: How many `lengths` each variable has.
    """

    rows: Array
    ranks: Array
    lengths: Ints
    slots: Ints
    common: Ints
    common_rank: Ints
    categorical: Bools
    homogeneous: Bools
    peak: Floats


def cut_columns(
    ranked: Ranked, total: int, categorical: Bools, detrender: Detrender | None
) -> tuple[Cut, list[str]]:
    """The variables that can be tested, and for every variable the reason why not, or "". Spoils `ranked`."""
    raw = ranked.values.copy() if detrender else ranked.values
    homogeneous = detrender.rank_afresh(ranked, ~categorical) if detrender else np.ones_like(categorical)
    rows, ranks, lengths, (observed, bins, common, common_rank, usable), peak = _cut_all(
        ranked, raw, total, categorical
    )
    reasons, kept = [""] * len(usable), usable > 0
    for column in np.flatnonzero(~kept):
        reasons[column] = _reason(observed[column], bins[column])
    facts = (fact[kept] for fact in (bins + 1, common, common_rank, categorical, homogeneous, peak))
    return Cut(rows, ranks, lengths, *facts), reasons


def _reason(observed: int, bins: int) -> str:
    if observed < FEWEST_ROWS:
        return f"only {observed} values" if observed else "no values"
    return "constant" if bins < 2 else f"text with {bins:,} different values"


@kernel
def _cut_all(
    ranked: Ranked, raw: Floats, total: int, categorical: Bools
) -> tuple[Array, Array, Ints, Ints, Floats]:
    """`raw` is the values before any detrending. The facts are named where they are unpacked."""
    width = len(categorical)
    rows, ranks = np.empty(len(raw), dtype=np.uint32), np.empty(len(raw), dtype=np.uint32)
    room = (BINS + 3) * width
    for column in range(width):
        room += total * categorical[column]
    lengths, facts, peak = np.zeros(room, dtype=np.int64), np.zeros((5, width), np.int64), np.empty(width)
    listed = slot = 0
    for column in range(width):
        start, stop = ranked.starts[column], ranked.starts[column + 1]
        end, zeros = stop, total - (stop - start)
        while end > start and raw[end - 1] == np.inf:
            end -= 1
        observed = facts[0, column] = end - start + zeros
        if observed < FEWEST_ROWS:
            continue
        count, bins, common, facts[3, column] = _cut(
            ranked.rows[start:stop], ranked.values[start:end], zeros, categorical[column],
            rows[listed:], ranks[listed:], lengths[slot:],
        )  # fmt: skip
        facts[1, column], facts[2, column] = bins, common
        peak[column] = _peak(raw[start:end]) if common < 0 else np.inf
        if bins > 1 and not (categorical[column] and bins > min(MOST_LEVELS, max(2, observed // 2))):
            facts[4, column], listed, slot = 1, listed + count, slot + bins + 1
    return rows[:listed], ranks[:listed], lengths[:slot], facts, peak


@subroutine
def _peak(ascending: Floats) -> float:
    last = len(ascending) - 1
    low, lower = ascending[last // 16], ascending[last // 4]
    upper, high = ascending[last - last // 4], ascending[last - last // 16]
    return float((high - upper + lower - low) / (upper - lower) * 4 / 3 if upper > lower else np.inf)


@subroutine
def _cut(
    order: Ints, ascending: Floats, zeros: int, categorical: bool, rows: Array, ranks: Array, lengths: Ints
) -> tuple[int, int, int, int]:
    """Write one variable, of which `zeros` further rows hold zero.

    Returns how many rows and bins that took, the common bin, and twice its mid-rank.
    """
    given = len(ascending)
    observed = given + zeros
    first, last = _common_span(ascending, zeros)
    in_common = last - first + zeros
    listed, bins, common = 0, 0, -1
    for side in range(2):
        # The values below the common one, then those above; with no common value, the first side has all.
        begin, end = (last, given) if side else (0, first)
        parts = _side_bins(end - begin, observed, in_common)
        start, next_part = begin, 0
        for stop in range(begin + 1, end + 1):
            if stop < end and ascending[np.uint64(stop)] == ascending[np.uint64(start)]:
                continue
            twice_middle = start + stop - 2 * begin
            # This is the least product that could reach the next part, and spares most rows a division.
            if categorical or twice_middle * parts >= 2 * (end - begin) * next_part:
                part = next_part if categorical else equal_part(twice_middle, end - begin, parts)
                if part >= next_part:
                    lengths[bins], bins, next_part = 0, bins + 1, part + 1
            lengths[np.uint64(bins - 1)] += stop - start
            for at in range(np.uint64(start), np.uint64(stop)):
                rows[np.uint64(listed)] = order[at]
                ranks[np.uint64(listed)] = start + stop + 1 + 2 * side * zeros
                listed += 1
            start = stop
        if side == 0 and in_common:
            lengths[bins], common, bins = 0, bins, bins + 1
    lengths[bins] = len(order) - given
    for gap in range(given, len(order)):
        rows[listed], ranks[listed], listed = order[gap], 0, listed + 1
    return listed, bins, common, 2 * first + in_common + 1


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
