"""Spearman's rho for chosen pairs, from their binned form: partial, when covariates are held fixed."""

import math

import numpy as np

from covary.data.arrays import Array, Bools, Floats, Ints
from covary.dependence.binned import Binned, flag_gaps, gap_span, has_gaps
from covary.dependence.strata import Strata
from covary.numerics.jit import kernel, subroutine
from covary.numerics.threads import available_cores, spans, thread_map


def spearman(binned: Binned, strata: Strata, x: Array, y: Array, workers: int | None) -> Floats:
    """Rho for each pair of columns, on the rows where both have values. NaN for a categorical variable."""
    listed = binned.listed
    sparser = listed[y] <= listed[x]
    spread, walked = np.where(sparser, x, y).astype(np.int64), np.where(sparser, y, x).astype(np.int64)
    order = np.argsort(spread)
    order = order[~(binned.categorical[x] | binned.categorical[y])[order]]
    rho, rows = np.full(len(x), np.nan), len(strata.of_row)
    size = len(strata.sizes) * (1 + strata.trends.shape[1]) + 1

    def correlate(part: slice) -> None:
        pairs = order[part]
        sums, found = np.zeros((len(listed) + 3, size)), np.empty(len(pairs))
        absent = np.zeros(rows, dtype=bool)
        _correlate(binned, strata, spread[pairs], walked[pairs], np.zeros((2, rows)), absent, sums, found)
        rho[pairs] = found

    per_part = min(len(order) // (2 * (workers or available_cores())), 2**28 // rows)
    thread_map(correlate, spans(len(order), max(per_part, 2**20 // rows, 16)), workers)
    return np.clip(rho, -1, 1, out=rho)


@kernel
def _correlate(
    binned: Binned,
    strata: Strata,
    xs: Ints,
    ys: Ints,
    ranks: Floats,
    absent: Bools,
    sums: Floats,
    rho: Floats,
) -> None:
    """Ranks are measured from the common value's, so that unlisted rows add nothing to any sum.

    `sums` keeps those of each column without gaps, and its last three rows serve pairs with gaps.
    """
    x_ranks, y_ranks, left_out, spread = ranks[0], ranks[1], sums[-3], False
    for pair in range(len(xs)):
        x, y = xs[pair], ys[pair]
        gappy = has_gaps(binned, x) or has_gaps(binned, y)
        x_sums, y_sums = sums[-1 if gappy else x], sums[-2 if gappy else y]
        for at in range(len(left_out)):
            left_out[at] = 0.0
        for column in (x, y):
            start, stop = gap_span(binned, column)
            for at in range(start, stop):
                if not absent[binned.rows[at]]:
                    absent[binned.rows[at]] = True
                    _add(strata, binned.rows[at], 1.0, left_out)
        rows = len(absent) - left_out[-1]
        if gappy or not spread:
            _rank(binned, x, strata, absent, rows, x_ranks, x_sums)
        if gappy or y_sums[-1] == 0:
            _rank(binned, y, strata, absent, rows, y_ranks, y_sums)
        start, stop = _listed(binned, y)
        product = 0.0
        if gappy:
            for at in range(start, stop):
                product += x_ranks[binned.rows[at]] * y_ranks[binned.rows[at]]
        else:
            product = _product(
                binned.rows[start:stop], binned.ranks[start:stop], binned.common_rank[y], x_ranks
            )
        x_squares = x_sums[-1] - _explained(strata, x_sums, x_sums, left_out)
        y_squares = y_sums[-1] - _explained(strata, y_sums, y_sums, left_out)
        varies = x_squares > 1e-9 * x_sums[-1] and y_squares > 1e-9 * y_sums[-1]
        product -= _explained(strata, x_sums, y_sums, left_out)
        rho[pair] = product / math.sqrt(x_squares * y_squares) if varies else np.nan
        spread = not gappy and pair + 1 < len(xs) and xs[pair + 1] == x
        start, stop = _listed(binned, x)
        for at in range(start, start if spread else stop):
            x_ranks[binned.rows[at]] = 0.0
        for column in (x, y):
            flag_gaps(binned, column, absent, False)


@subroutine
def _listed(binned: Binned, column: int) -> tuple[int, int]:
    return binned.edges[binned.first[column]], gap_span(binned, column)[0]


@subroutine
def _product(rows: Array, ranks: Array, origin: int, partner: Floats) -> float:
    """Two running sums, so that neither waits for the last addition."""
    even = odd = 0.0
    for at in range(len(rows) // 2):
        even += partner[rows[2 * at]] * (np.int64(ranks[2 * at]) - origin)
        odd += partner[rows[2 * at + 1]] * (np.int64(ranks[2 * at + 1]) - origin)
    if len(rows) % 2:
        even += partner[rows[-1]] * (np.int64(ranks[-1]) - origin)
    return even + odd


@subroutine
def _rank(
    binned: Binned, column: int, strata: Strata, absent: Bools, rows: float, by_row: Floats, sums: Floats
) -> None:
    """Rank a column among the `rows` that are not absent, and sum its ranks by stratum and by trend."""
    start, stop = _listed(binned, column)
    lower = present = 0
    for at in range(start, stop):
        present += not absent[binned.rows[at]]
        lower += not absent[binned.rows[at]] and binned.ranks[at] < binned.common_rank[column]
    for at in range(len(sums)):
        sums[at] = 0.0
    in_common, below, tie = rows - present, 0, start
    for end in range(start + 1, stop + 1):
        if end < stop and binned.ranks[end] == binned.ranks[tie]:
            continue
        tied = 0
        for at in range(tie, end):
            tied += not absent[binned.rows[at]]
        rank = 2.0 * (below - lower) + tied + (in_common if below >= lower else -in_common)
        for at in range(tie, end):
            by_row[binned.rows[at]] = value = 0.0 if absent[binned.rows[at]] else rank
            _add(strata, binned.rows[at], value, sums)
        below, tie = below + tied, end


@subroutine
def _add(strata: Strata, row: int, value: float, sums: Floats) -> None:
    stratum = strata.of_row[row]
    sums[stratum] += value
    sums[-1] += value * value
    for trend in range(strata.trends.shape[1]):
        sums[stratum + (1 + trend) * len(strata.sizes)] += value * strata.trends[row, trend]


@subroutine
def _explained(strata: Strata, one: Floats, other: Floats, left_out: Floats) -> float:
    """The part of a sum of products that the strata's means and trends account for."""
    total, groups = 0.0, len(strata.sizes)
    for stratum in range(groups):
        rows = max(strata.sizes[stratum] - left_out[stratum], 1.0)
        total += one[stratum] * other[stratum] / rows
        for at in range(stratum + groups, len(one) - 1, groups):
            mean = -left_out[at] / rows
            slopes = (one[at] - mean * one[stratum]) * (other[at] - mean * other[stratum])
            total += slopes * strata.sizes[stratum] / rows
    return total
