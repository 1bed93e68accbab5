"""Counting a variable's bins within strata, over the rows that its partner has too."""

import math

from covary.data.arrays import Bools, Floats
from covary.dependence.binned import Binned, bin_count, bin_span, gap_span
from covary.dependence.strata import Strata
from covary.numerics.jit import subroutine


@subroutine
def tally(binned: Binned, column: int, partner: int, absent: Bools, strata: Strata, counts: Floats) -> None:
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
