"""Filling margins: counting a variable's bins within strata, over the rows that its partner has too."""

import math
from typing import NamedTuple

import numpy as np

from covary.data.arrays import Array, Bools, Floats, Ints
from covary.dependence.binned import Binned, bin_count, bin_span, flag_gaps, gap_span, has_gaps
from covary.dependence.margins import CATEGORICAL, HOMOGENEOUS, ROWS, Margin, complete_margin
from covary.dependence.strata import Strata
from covary.numerics.jit import subroutine
from covary.numerics.lanes import LaneArray, any_positive, like, one_lane


class Memo(NamedTuple):
    """Variables' counts on all their rows. `slots` has each one's place from 1, then the number in use."""

    slots: Array
    counts: Floats


def make_memo(binned: Binned, strata: Strata, columns: int, side: int) -> Memo:
    height = len(strata.sizes) * (1 + strata.trends.shape[1])
    return Memo(np.zeros(len(binned.first), dtype=np.int32), np.empty((columns, height, side)))


@subroutine
def fill_margin(binned: Binned, panel: Ints, absent: Bools, strata: Strata, margin: Margin) -> int:
    """The margins of a variable in each lane, on its own rows. Returns the most bins among them."""
    bins = _begin(binned, panel, len(panel), margin)
    for lane in range(len(panel)):
        _tally(binned, panel[lane], -1, absent, strata, one_lane(margin.counts, lane))
    complete_margin(margin, strata, bins)
    return bins


@subroutine
def fill_margins_from_table(
    binned: Binned,
    xs: Ints,
    panel: Ints,
    observed: LaneArray,
    x: Margin,
    y: Margin,
    strata: Strata,
    reuse: bool,
) -> tuple[int, int]:
    """Both margins of each pair if nothing is held fixed, and their most bins. `xs` may be one for all.

    Untied variables all have the same margin. So the last is kept, if `reuse` says that it is of their kind.
    """
    x_bins, y_bins = _begin(binned, xs, len(panel), x), _begin(binned, panel, len(panel), y)
    for a in range(x_bins):
        in_row = like(observed, 0.0)
        for b in range(y_bins):
            in_row += observed[a, b]
            y.counts[0, b] += observed[a, b]
        x.counts[0, a] = in_row
    for margin, bins in ((x, x_bins), (y, y_bins)):
        if not reuse or _has_changed(margin, bins):
            complete_margin(margin, strata, bins)
    return x_bins, y_bins


@subroutine
def _has_changed(margin: Margin, bins: int) -> bool:
    squares, rows_left = like(margin.facts, 0.0), margin.facts[ROWS]
    for a in range(bins):
        change = margin.counts[0, a] - margin.totals[a]
        squares, rows_left = squares + change * change, rows_left - margin.totals[a]
    return bool(any_positive(squares + rows_left * rows_left))


@subroutine
def fill_margins_from_rows(
    binned: Binned, xs: Ints, panel: Ints, absent: Bools, memo: Memo, x: Margin, y: Margin, strata: Strata
) -> tuple[int, int]:
    """The same within strata, on the rows where both variables have values."""
    x_bins, y_bins = _begin(binned, xs, len(panel), x), _begin(binned, panel, len(panel), y)
    for lane in range(len(panel)):
        column = xs[min(lane, len(xs) - 1)]
        for one, other, counts in ((column, panel[lane], x.counts), (panel[lane], column, y.counts)):
            if not has_gaps(binned, other):
                _recall(binned, one, absent, memo, strata, one_lane(counts, lane))
                continue
            flag_gaps(binned, other, absent, True)
            _tally(binned, one, other, absent, strata, one_lane(counts, lane))
            flag_gaps(binned, other, absent, False)
    complete_margin(x, strata, x_bins)
    complete_margin(y, strata, y_bins)
    return x_bins, y_bins


@subroutine
def _recall(binned: Binned, column: int, absent: Bools, memo: Memo, strata: Strata, counts: Floats) -> None:
    is_new = memo.slots[column] == 0
    if is_new:
        _tally(binned, column, -1, absent, strata, counts)
        memo.slots[column] = memo.slots[-1] = memo.slots[-1] + 1
    kept, bins = memo.counts[memo.slots[column] - 1], bin_count(binned, column)
    source, target = (counts, kept) if is_new else (kept, counts)
    for row in range(len(counts)):
        for a in range(bins):
            target[row, a] = source[row, a]


@subroutine
def _begin(binned: Binned, columns: Ints, lanes_used: int, margin: Margin) -> int:
    """Clear the counts, set each lane's kind of variable, and return the most bins among them."""
    for row in range(len(margin.counts)):
        for a in range(margin.counts.shape[1]):
            margin.counts[row, a] = like(margin.counts, 0.0)
    bins = 0
    for lane in range(lanes_used):
        column, facts = columns[min(lane, len(columns) - 1)], one_lane(margin.facts, lane)
        facts[CATEGORICAL], facts[HOMOGENEOUS] = binned.categorical[column], binned.homogeneous[column]
        bins = max(bins, bin_count(binned, column))
    return bins


@subroutine
def _tally(binned: Binned, column: int, partner: int, absent: Bools, strata: Strata, counts: Floats) -> None:
    """Fill a cleared lane of `Margin.counts`. `absent` flags the gaps of `partner`, or -1 for none."""
    bins, common, groups = bin_count(binned, column), binned.common[column], len(strata.sizes)
    # The column after the last bin takes the rows that are left out.
    for a in range(bins + 1):
        start, stop = bin_span(binned, column, a)
        if len(counts) == 1 and partner < 0:
            counts[0, a] = stop - start
            continue
        _add(binned.rows[start:stop], absent, strata, partner >= 0, counts[:, a])
    start, stop = gap_span(binned, partner) if partner >= 0 else (0, 0)
    _add(binned.rows[start:stop], absent, strata, False, counts[:, bins])
    if common >= 0:
        for row in range(len(counts)):
            rest = strata.sizes[row] if row < groups else 0.0
            for a in range(bins + 1):
                rest -= counts[row, a]
            counts[row, common] = rest
    for row in range(len(counts) - 1, -1, -1):
        stratum = row % groups
        left = strata.sizes[stratum] - counts[stratum, bins]
        if row >= groups and left < strata.sizes[stratum]:
            # The trends were centred and scaled for the whole stratum.
            mean, scale = -counts[row, bins] / max(left, 1), math.sqrt(strata.sizes[stratum] / max(left, 1))
            for a in range(bins):
                counts[row, a] = (counts[row, a] - mean * counts[stratum, a]) * scale
        counts[row, bins] = 0.0


@subroutine
def _add(rows: Array, absent: Bools, strata: Strata, skip: bool, counts: Floats) -> None:
    """Add rows to one bin's counts and slopes, but not those that are absent if `skip`."""
    for row in rows:
        if not (skip and absent[row]):
            stratum = np.uint64(strata.of_row[row])
            counts[stratum] += 1.0
            for trend in range(strata.trends.shape[1]):
                counts[stratum + np.uint64((1 + trend) * len(strata.sizes))] += strata.trends[row, trend]
