"""Spearman's rho for chosen pairs, from their binned form: partial, when covariates are held fixed.

Ranks are doubled and measured from the common value's, so that unlisted rows add nothing to any sum. A
variable's *sums* are those of its ranks by stratum, then by trend, and last of their squares.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np

from covary.data.arrays import Array, Bools, Floats, Ints
from covary.dependence.binned import Binned, flag_gaps, gap_span
from covary.dependence.strata import Strata
from covary.numerics.jit import kernel, merged_subroutine, subroutine, vector_kernel
from covary.numerics.threads import available_cores, spans, thread_map

# Dense ranks are multiplied in slabs of rows that fit the cache, from blocks of bounded size.
_SLAB_ENTRIES, _BLOCK_ENTRIES = 2**18, 2**25


def spearman(binned: Binned, strata: Strata, x: Array, y: Array, workers: int | None) -> Floats:
    """Rho for each pair of columns, on the rows where both have values. NaN for a categorical variable."""
    listed, gaps, rows = binned.listed, binned.gaps, len(strata.of_row)
    x, y = x.astype(np.int64), y.astype(np.int64)
    sparser = listed[y] <= listed[x]
    x, y = np.where(sparser, x, y), np.where(sparser, y, x)
    order = np.argsort(x.astype(np.min_scalar_type(len(listed))), kind="stable")
    order = order[~(binned.categorical[x] | binned.categorical[y])[order]]
    gappy = (gaps[x] + gaps[y] > 0)[order]
    rho, products = np.full(len(x), np.nan), np.zeros(len(x))
    size = len(strata.sizes) * (1 + strata.trends.shape[1]) + 1

    def in_parts(function: Callable[[Ints], object], items: Ints) -> None:
        step = min(len(items) // (2 * (workers or available_cores())), 2**26 // rows)
        thread_map(
            function, [items[part] for part in spans(len(items), max(step, 2**20 // rows, 4))], workers
        )

    def with_gaps(pairs: Ints) -> None:
        work = np.zeros((2, rows)), np.zeros(rows, dtype=bool), np.zeros((3, size))
        _correlate_with_gaps(binned, strata, x, y, pairs, *work, rho)

    in_parts(with_gaps, order[gappy])
    if len(whole := order[~gappy]):
        columns, sums = _distinct(x[whole], y[whole])[0], np.zeros((len(listed) + 1, size))
        in_parts(lambda part: _column_sums(binned, strata, part, sums), columns)
        dense = (4 * listed[y[whole]] > rows) & (len(whole) > 4 * len(columns))
        in_parts(lambda pairs: _walk_products(binned, x, y, pairs, np.zeros(rows), products), whole[~dense])
        for pairs, ranks, left, right in (
            _dense_blocks(binned, rows, x, y, whole[dense]) if dense.any() else ()
        ):
            found = np.zeros(len(pairs))
            in_parts(lambda part: _dense_products(ranks, left, right, part, found), np.arange(len(pairs)))  # noqa: B023
            products[pairs] = found
        _finish(strata, x, y, whole, columns, products, sums, rho)
    return np.clip(rho, -1, 1, out=rho)


def _dense_blocks(
    binned: Binned, rows: int, x: Ints, y: Ints, pairs: Ints
) -> Iterator[tuple[Ints, Array, Ints, Ints]]:
    """Groups of pairs, each with a matrix of its variables' ranks and their places in it."""
    columns, left, right = _distinct(x[pairs], y[pairs])
    width = max(_BLOCK_ENTRIES // rows, 16)
    if len(columns) <= 2 * width:
        ranks = np.zeros((len(columns), rows), dtype=np.int32)
        _spread_ranks(binned, columns, ranks)
        yield pairs, ranks, left, right
        return
    blocks = np.minimum(left, right) // width * len(columns) + np.maximum(left, right) // width
    for block in np.unique(blocks):
        yield from _dense_blocks(binned, rows, x, y, pairs[blocks == block])


def _distinct(x: Ints, y: Ints) -> tuple[Ints, Ints, Ints]:
    """The columns in some pairs, and the places of `x` and `y` among them."""
    used = np.bincount(np.concatenate([x, y])) > 0
    places = used.cumsum() - 1
    return np.flatnonzero(used), places[x], places[y]


@kernel
def _spread_ranks(binned: Binned, columns: Ints, ranks: Array) -> None:
    for place in range(len(columns)):
        start, stop = _listed(binned, columns[place])
        own, origin = ranks[place], binned.common_rank[columns[place]]
        for at in range(np.uint64(start), np.uint64(stop)):
            own[binned.rows[at]] = np.int64(binned.ranks[at]) - origin


@vector_kernel
def _dense_products(ranks: Array, left: Ints, right: Ints, pairs: Ints, products: Floats) -> None:
    rows = ranks.shape[1]
    step = max(_SLAB_ENTRIES // len(ranks), 1024)
    for start in range(0, rows, step):
        for pair in pairs:
            one, other, total = left[pair], right[pair], 0.0
            for row in range(np.uint64(start), np.uint64(min(start + step, rows))):
                total += np.float64(ranks[one, row]) * np.float64(ranks[other, row])
            products[pair] += total


@kernel
def _walk_products(binned: Binned, xs: Ints, ys: Ints, pairs: Ints, by_row: Floats, products: Floats) -> None:
    """Spread each x over the rows once, and walk the listed rows of its partners."""
    spread = -1
    for pair in pairs:
        x, y = xs[pair], ys[pair]
        if x != spread:
            start, stop = _listed(binned, spread) if spread >= 0 else (0, 0)
            for at in range(start, stop):
                by_row[binned.rows[at]] = 0.0
            spread, (start, stop) = x, _listed(binned, x)
            for at in range(start, stop):
                by_row[binned.rows[at]] = np.int64(binned.ranks[at]) - binned.common_rank[x]
        (start, stop), total = _listed(binned, y), 0.0
        for at in range(np.uint64(start), np.uint64(stop)):
            total += by_row[binned.rows[at]] * (np.int64(binned.ranks[at]) - binned.common_rank[y])
        products[pair] = total


@kernel
def _column_sums(binned: Binned, strata: Strata, columns: Ints, sums: Floats) -> None:
    for column in columns:
        start, stop = _listed(binned, column)
        _sum(
            strata,
            binned.rows[start:stop],
            binned.ranks[start:stop],
            binned.common_rank[column],
            sums[column],
        )


@kernel
def _finish(
    strata: Strata,
    xs: Ints,
    ys: Ints,
    pairs: Ints,
    columns: Ints,
    products: Floats,
    sums: Floats,
    rho: Floats,
) -> None:
    squares, none = np.empty(len(sums)), len(sums) - 1
    for column in columns:
        squares[column] = _unexplained(strata, sums, column, none)
    for pair in pairs:
        x, y = xs[pair], ys[pair]
        rho[pair] = (products[pair] - _explained(strata, sums, x, y, none)) / math.sqrt(
            squares[x] * squares[y]
        )


@kernel
def _correlate_with_gaps(
    binned: Binned,
    strata: Strata,
    xs: Ints,
    ys: Ints,
    pairs: Ints,
    work: Floats,
    absent: Bools,
    sums: Floats,
    rho: Floats,
) -> None:
    """Both variables are ranked afresh on the rows that they share."""
    by_row, ranks = work[0], work[1]
    lost, spread = np.empty(len(absent), dtype=np.uint32), -1
    for pair in pairs:
        x, y, count, product = xs[pair], ys[pair], 0, 0.0
        for column in (x, y):
            start, stop = gap_span(binned, column)
            for at in range(start, stop):
                row = binned.rows[at]
                if not absent[row]:
                    absent[row], lost[count], ranks[count] = True, row, 1.0
                    count += 1
        _sum(strata, lost[:count], ranks, 0, sums[2])
        # Each pair with this x overwrites the same rows, and a common value's must hold zero.
        if x != spread:
            spread, by_row[:] = x, 0.0
        for side, column in enumerate((x, y)):
            start, stop = _listed(binned, column)
            rows, origin = binned.rows[start:stop], binned.common_rank[column] * (binned.common[column] >= 0)
            sums[side, 0], sums[side, -1], product = _rank(
                rows, binned.ranks[start:stop], origin, absent, len(absent) - count, side == 0, ranks, by_row
            )
            if sums.shape[1] > 2:
                _sum(strata, rows, ranks, 0, sums[side])
        squares = _unexplained(strata, sums, 0, 2) * _unexplained(strata, sums, 1, 2)
        rho[pair] = (product - _explained(strata, sums, 0, 1, 2)) / math.sqrt(squares)
        for column in (x, y):
            flag_gaps(binned, column, absent, False)


@subroutine
def _listed(binned: Binned, column: int) -> tuple[int, int]:
    return binned.edges[binned.first[column]], gap_span(binned, column)[0]


@subroutine
def _rank(
    rows: Array,
    ranks: Array,
    common_rank: int,
    absent: Bools,
    shared: int,
    spread: bool,
    out: Floats,
    by_row: Floats,
) -> tuple[float, float, float]:
    """The listed rows' new ranks among the `shared` rows that are not absent; 0 for those that are.

    Returns their sum, their squares' and, unless it is to `spread` them there, their products' with `by_row`.
    `common_rank` is 0 if there is no common value.
    """
    lower = present = 0 if common_rank else shared
    for at in range(len(rows) if common_rank else 0):
        here = 1 - int(absent[rows[at]])
        present, lower = present + here, lower + here * (ranks[at] < common_rank)
    in_common, twice_below, one = shared - present, -2 * lower, np.uint64(1)
    total = squares = product = 0.0
    stop, rank = np.uint64(0), 0
    for at in range(np.uint64(0), np.uint64(len(rows))):
        here = 1 - int(absent[rows[at]])
        if at == stop:
            stop, tied = at + one, here
            while stop < np.uint64(len(rows)) and ranks[stop] == ranks[at]:
                stop, tied = stop + one, tied + 1 - int(absent[rows[stop]])
            rank = twice_below + tied + (in_common if twice_below >= 0 else -in_common)
            twice_below += 2 * tied
        out[at] = value = np.float64(rank * here)
        total, squares = total + value, squares + value * value
        if spread:
            by_row[rows[at]] = value
        else:
            product += by_row[rows[at]] * value
    return total, squares, product


@subroutine
def _sum(strata: Strata, rows: Array, values: Array, origin: int, sums: Floats) -> None:
    for at in range(len(sums)):
        sums[at] = 0.0
    total = squares = 0.0
    for at in range(len(rows)):
        value = np.float64(values[at]) - origin
        total, squares = total + value, squares + value * value
        if len(sums) > 2:
            stratum = np.uint64(strata.of_row[rows[at]])
            sums[stratum] += value
            for trend in range(strata.trends.shape[1]):
                sums[stratum + np.uint64((1 + trend) * len(strata.sizes))] += (
                    value * strata.trends[rows[at], trend]
                )
    sums[-1] = squares
    if len(sums) == 2:
        sums[0] = total


@subroutine
def _unexplained(strata: Strata, sums: Floats, one: int, left_out: int) -> float:
    """The sum of squares that the strata leave, or NaN if that is only rounding."""
    squares = sums[one, -1] - _explained(strata, sums, one, one, left_out)
    return float(squares if squares > 1e-9 * sums[one, -1] else math.nan)


@merged_subroutine
def _explained(strata: Strata, sums: Floats, one: int, other: int, left_out: int) -> float:
    """The part of two rows' sum of products that the strata's means and trends account for.

    Row `left_out` is the sums of a variable that is 1 on the rows with gaps.
    """
    total, groups = 0.0, len(strata.sizes)
    for stratum in range(groups):
        rows = max(strata.sizes[stratum] - sums[left_out, stratum], 1.0)
        total += sums[one, stratum] * sums[other, stratum] / rows
        for at in range(stratum + groups, sums.shape[1] - 1, groups):
            mean = -sums[left_out, at] / rows
            slopes = (sums[one, at] - mean * sums[one, stratum]) * (
                sums[other, at] - mean * sums[other, stratum]
            )
            total += slopes * strata.sizes[stratum] / rows
    return total
