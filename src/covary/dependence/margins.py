"""What the test needs to know about one variable of a pair: its margins, and the scores built on them."""

from typing import NamedTuple

import numpy as np

from covary.data.arrays import Floats
from covary.dependence.binning import BINS
from covary.dependence.strata import Strata
from covary.numerics.jit import inline, merged_subroutine, subroutine
from covary.numerics.lane_math import reciprocal
from covary.numerics.lanes import (
    LaneArray,
    Lanes,
    any_positive,
    if_positive,
    largest,
    like,
    maximum,
    minimum,
    one_lane,
    sqrt,
)

DEGREES = 8
#: A block of the test takes the polynomials up to one of these degrees on each side. The last means all.
REACHES = (1, 2, 4, 6, DEGREES, 1_000_000)
ALL = len(REACHES) - 1

# Positions in `Margin.facts`, after the degrees of freedom at each reach.
ROWS, CATEGORICAL, HOMOGENEOUS, EVEN = range(ALL + 1, ALL + 5)
# Positions in a row of `Margin.spread`, after the spread at each reach.
PER_ROW, PER_FREEDOM = ALL + 1, ALL + 2
_HEAD = 3 + DEGREES
#: *Even* bins are close enough to an untied variable's to share its null distribution: their mean square is
#: under `LUMPIEST` times its, and none is `THINNEST` times smaller.
LUMPIEST, THINNEST = 1.301, 3.01


class Margin(NamedTuple):
    """One variable in each lane, over the rows that its pair has in common.

    Attributes:
        facts: See the positions above.
        totals: The count in each bin.
        inverse: One over that, or 0 for an empty bin.
        scores: (degree, bin) polynomials of the mid-rank, orthonormal under `totals`.
        spread: (stratum, reach) the scores' summed squares about their means in the stratum.
        counts: (stratum, bin) counts, followed by each bin's slope on each trend in each stratum.
        shares: The same with the counts divided by the stratum's size.
    """

    facts: LaneArray
    totals: LaneArray
    inverse: LaneArray
    scores: LaneArray
    spread: LaneArray
    counts: LaneArray
    shares: LaneArray


def margin_height(strata: Strata) -> int:
    """The rows of storage that a `Margin` takes, with three spare for `row_products` to round up into."""
    return _HEAD + len(strata.sizes) * (3 + 2 * int(strata.trends.shape[1])) + 3


@inline
def as_margin(storage: LaneArray, strata: Strata) -> Margin:
    counts = _HEAD + len(strata.sizes)
    shares = counts + len(strata.sizes) * (1 + strata.trends.shape[1])
    return Margin(
        storage[0],
        storage[1],
        storage[2],
        storage[3:_HEAD],
        storage[_HEAD:counts],
        storage[counts:shares],
        storage[shares:-3],
    )


@merged_subroutine
def copy_lane(
    source: LaneArray, lane: int, target: LaneArray, strata: Strata, bins: int, with_scores: bool
) -> None:
    """Put one lane of a margin's storage in every lane of another's, but for `shares`, which only y needs."""
    chosen, counts = one_lane(source, lane), _HEAD + len(strata.sizes)
    _copy_rows(chosen, target, 0, 1, EVEN + 1)
    _copy_rows(chosen, target, 1, _HEAD if with_scores else _HEAD - DEGREES, bins)
    _copy_rows(chosen, target, _HEAD, counts, PER_FREEDOM + 1)
    _copy_rows(chosen, target, counts, counts + len(strata.sizes) * (1 + strata.trends.shape[1]), bins)


@merged_subroutine
def _copy_rows(source: Floats, target: LaneArray, start: int, stop: int, width: int) -> None:
    """Rows are short and many, so they make the inner loop."""
    for column in range(width):
        for row in range(np.uint64(start), np.uint64(stop)):
            target[row, column] = like(target, source[row, column])


@subroutine
def complete_margin(margin: Margin, strata: Strata, bins: int) -> None:
    """Derive everything from `counts` and the facts CATEGORICAL and HOMOGENEOUS."""
    rows = occupied = squares = thinnest = like(margin.facts, 0.0)
    for a in range(bins):
        total = like(margin.facts, 0.0)
        for stratum in range(len(strata.sizes)):
            total += margin.counts[stratum, a]
        margin.totals[a], margin.inverse[a] = total, reciprocal(total)
        rows, squares, occupied = rows + total, squares + total * total, occupied + minimum(total, 1.0)
        thinnest = maximum(thinnest, margin.inverse[a])
    facts = margin.facts
    facts[ROWS] = rows
    for reach in range(ALL + 1):
        facts[reach] = maximum(minimum(occupied - 1.0, REACHES[reach] + facts[CATEGORICAL] * bins), 0.0)
    lumpiness = squares * minimum(rows, BINS) / (rows * rows)
    even = if_positive(LUMPIEST - lumpiness, if_positive(THINNEST * BINS - rows * thinnest, 1.0, 0.0), 0.0)
    facts[EVEN] = even * facts[HOMOGENEOUS] * (1.0 - facts[CATEGORICAL])
    _fill_scores(margin, bins)
    _fill_spread(margin, strata, bins)


@subroutine
def _fill_scores(margin: Margin, bins: int) -> None:
    """Each score is the last one times the mid-rank, less its parts along the constant and earlier scores."""
    scores, totals, per_row = margin.scores, margin.totals, reciprocal(margin.facts[ROWS])
    positions, below = margin.shares[0], like(margin.facts, 0.0)
    fullest = below
    for a in range(bins):
        positions[a] = (2.0 * below + totals[a]) * per_row - 1.0
        below, fullest = below + totals[a], maximum(totals[a], fullest)
    # Beside a common value, mid-ranks barely tell a count of one from five, so the ends are stretched.
    for a in range(bins if any_positive(2.0 * fullest - below) else 0):
        squeeze = sqrt(sqrt(maximum(1.0 - positions[a] * positions[a], per_row)))
        positions[a] = if_positive(2.0 * fullest - below, positions[a] / squeeze, positions[a])
    for degree in range(DEGREES):
        mean = like(margin.facts, 0.0)
        for a in range(bins):
            scores[degree, a] = positions[a] * scores[degree - 1, a] if degree else positions[a]
            mean += totals[a] * scores[degree, a] * per_row
        for a in range(bins):
            scores[degree, a] -= mean
        # The three-term recurrence would do, but it loses orthogonality when one bin holds most rows.
        for earlier in range(degree - 1, -1, -1):
            overlap = _inner(margin, degree, earlier, bins)
            for a in range(bins):
                scores[degree, a] -= overlap * scores[earlier, a]
        scale = if_positive(margin.facts[ALL] - degree, 1.0 / sqrt(_inner(margin, degree, degree, bins)), 0.0)
        for a in range(bins):
            scores[degree, a] *= scale * minimum(totals[a], 1.0)


@subroutine
def _inner(margin: Margin, one: int, other: int, bins: int) -> Lanes:
    total = like(margin.facts, 0.0)
    for a in range(bins):
        total += margin.totals[a] * margin.scores[one, a] * margin.scores[other, a]
    return total


@subroutine
def _fill_spread(margin: Margin, strata: Strata, bins: int) -> None:
    counts, spread, facts = margin.counts, margin.spread, margin.facts
    for stratum in range(len(spread)):
        size = everything = so_far = like(margin.facts, 0.0)
        for a in range(bins):
            size += counts[stratum, a]
        per_row = reciprocal(size)
        spread[stratum, PER_ROW] = per_row
        spread[stratum, PER_FREEDOM] = 1.0 / maximum(size - 1.0 - strata.spent[stratum], 1.0)
        for a in range(bins):
            margin.shares[stratum, a] = counts[stratum, a] * per_row
            everything += counts[stratum, a] * (1.0 - margin.shares[stratum, a]) * margin.inverse[a]
        spread[stratum, ALL] = everything
        for reach in range(ALL):
            if len(spread) == 1:
                so_far = facts[reach]
            elif reach == 0 or largest(facts[ALL]) > REACHES[reach - 1]:
                for degree in range(REACHES[reach - 1] if reach else 0, REACHES[reach]):
                    first = second = like(margin.facts, 0.0)
                    for a in range(bins):
                        term = counts[stratum, a] * margin.scores[degree, a]
                        first, second = first + term, second + term * margin.scores[degree, a]
                    so_far += second - first * first * per_row
            spread[stratum, reach] = if_positive(facts[CATEGORICAL], everything, so_far)
    for row in range(len(spread), len(counts)):
        for a in range(bins):
            margin.shares[row, a] = counts[row, a]
