"""Filling margins: counting a variable's bins within strata, over the rows that its partner has too."""

import math

from covary.data.arrays import Bools, Floats, Ints
from covary.dependence.binned import Binned, bin_count, bin_span, flag_gaps, gap_span
from covary.dependence.margins import CATEGORICAL, HOMOGENEOUS, Margin, complete_margin
from covary.dependence.strata import Strata
from covary.numerics.jit import subroutine
from covary.numerics.lanes import LaneArray, like, one_lane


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
    binned: Binned, xs: Ints, panel: Ints, observed: LaneArray, x: Margin, y: Margin, strata: Strata
) -> None:
    """Both margins of each pair, when nothing is held fixed. `xs` has one variable, or one for each lane."""
    x_bins, y_bins = _begin(binned, xs, len(panel), x), _begin(binned, panel, len(panel), y)
    for a in range(x_bins):
        in_row = like(observed, 0.0)
        for b in range(y_bins):
            in_row += observed[a, b]
            y.counts[0, b] += observed[a, b]
        x.counts[0, a] = in_row
    complete_margin(x, strata, x_bins)
    complete_margin(y, strata, y_bins)


@subroutine
def fill_margins_from_rows(
    binned: Binned, xs: Ints, panel: Ints, absent: Bools, x: Margin, y: Margin, strata: Strata
) -> None:
    """The same within strata, on the rows where both variables have values."""
    x_bins, y_bins = _begin(binned, xs, len(panel), x), _begin(binned, panel, len(panel), y)
    for lane in range(len(panel)):
        column = xs[min(lane, len(xs) - 1)]
        for one, other, counts in ((column, panel[lane], x.counts), (panel[lane], column, y.counts)):
            flag_gaps(binned, other, absent, True)
            _tally(binned, one, other, absent, strata, one_lane(counts, lane))
            flag_gaps(binned, other, absent, False)
    complete_margin(x, strata, x_bins)
    complete_margin(y, strata, y_bins)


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
        for at in range(start, stop):
            if not absent[binned.rows[at]]:
                _add(strata, binned.rows[at], counts, a)
    start, stop = gap_span(binned, partner) if partner >= 0 else (0, 0)
    for at in range(start, stop):
        _add(strata, binned.rows[at], counts, bins)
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
def _add(strata: Strata, row: int, counts: Floats, a: int) -> None:
    stratum = strata.of_row[row]
    counts[stratum, a] += 1.0
    for trend in range(strata.trends.shape[1]):
        counts[stratum + (1 + trend) * len(strata.sizes), a] += strata.trends[row, trend]
