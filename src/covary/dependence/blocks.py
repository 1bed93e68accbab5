"""The test's statistics: sums of squares of a pair's table over blocks of polynomial components."""

import math
from typing import Any, NamedTuple

from covary.data.arrays import Floats
from covary.dependence.binning import BINS
from covary.dependence.margins import ALL, CATEGORICAL, DEGREES, PER_FREEDOM, REACHES, Margin
from covary.numerics.jit import merged_subroutine, subroutine
from covary.numerics.lane_math import log, row_products
from covary.numerics.lanes import LaneArray, Lanes, any_positive, if_positive, lanes, like, maximum, sqrt

# Blocks 1x1 (monotone), 2x2, 4x4, 8x8, 6x1, 1x6, all x 1 and 1 x all, as positions in REACHES.
X_REACH = (0, 1, 2, 4, 3, 0, ALL, 0)
Y_REACH = (0, 1, 2, 4, 0, 3, 0, ALL)
BLOCKS = len(X_REACH)
#: How the blocks divide whatever weight the monotone one leaves.
SHARES = (0.0, 0.42, 0.15, 0.09, 0.11, 0.11, 0.06, 0.06)


class Tables(NamedTuple):
    """One pair in each lane. All but `statistics` are square, and indexed [bin of x, bin of y] unless said.

    Attributes:
        observed: The counts.
        expected: What independence within each stratum predicts.
        excess: Observed, less expected, less what trends within the strata explain.
        by_y: [degree in x, bin of y], `excess` summed against the scores of x.
        by_x: [degree in y, bin of x], likewise.
        components: [degree in x, degree in y].
        statistics: Each block's sum of squares, scaled so that its null mean is its degrees of freedom.
    """

    observed: LaneArray
    expected: LaneArray
    excess: LaneArray
    by_y: LaneArray
    by_x: LaneArray
    components: LaneArray
    statistics: LaneArray


@merged_subroutine
def as_tables(observed: LaneArray, squares: LaneArray, uncentred: bool) -> Tables:
    """The rest takes the first six `squares`. If `uncentred`, the counts stand in for their excess."""
    excess = observed if uncentred else squares[1]
    return Tables(observed, squares[0], excess, squares[2], squares[3], squares[4], squares[5, 0, :BLOCKS])


@subroutine
def monotone_weight(rows: Any) -> Any:
    """The monotone block's share of the error rate. Few rows can show little else."""
    return 0.33 + 0.5 / (1 + (rows / 25) ** 3)


@merged_subroutine
def fill_excess(pair: Tables, x: Margin, y: Margin, x_bins: int, y_bins: int, with_expected: bool) -> None:
    """Fill `excess`, and `expected` if it is asked for or anything is held fixed."""
    strata, trends = len(x.spread), len(x.counts) - len(x.spread)
    if len(x.counts) == 1:
        for a in range(x_bins):
            total = x.totals[a]
            for b in range(y_bins):
                pair.excess[a, b] = pair.observed[a, b] - total * y.shares[0, b]
            for b in range(y_bins if with_expected else 0):
                pair.expected[a, b] = total * y.shares[0, b]
        return
    row_products(x.counts.T, y.shares.T, pair.expected, x_bins, y_bins, strata)
    if trends:
        row_products(x.counts[strata:].T, y.shares[strata:].T, pair.excess, x_bins, y_bins, trends)
    for a in range(x_bins):
        for b in range(y_bins):
            excess = pair.observed[a, b] - pair.expected[a, b]
            pair.excess[a, b] = excess - pair.excess[a, b] if trends else excess


@subroutine
def contingency(pair: Tables, x: Margin, y: Margin, x_bins: int, y_bins: int) -> Lanes:
    """Pearson's chi-square over the number of rows."""
    everything = like(x.facts, 0.0)
    for a in range(x_bins):
        in_row = like(x.facts, 0.0)
        for b in range(y_bins):
            in_row += pair.excess[a, b] * pair.excess[a, b] * y.inverse[b]
        everything += in_row * x.inverse[a]
    return everything


@merged_subroutine
def fill_by_y(pair: Tables, x_scores: LaneArray, x_bins: int, y_bins: int) -> None:
    """The scores may be plain numbers, if x is the same in all lanes."""
    row_products(x_scores, pair.excess.T, pair.by_y, min(x_bins - 1, DEGREES), y_bins, x_bins)


@merged_subroutine
def is_mirrored(margin: Margin) -> bool:
    """Whether sixteen bins have the same sizes from either end, as those of an untied variable do."""
    squares = like(margin.totals, 0.0)
    for a in range(BINS // 2):
        difference = margin.totals[a] - margin.totals[BINS - 1 - a]
        squares += difference * difference
    return not any_positive(squares)


@merged_subroutine
def fill_mirrored_by_y(pair: Tables, scores: Floats) -> None:
    """`fill_by_y` in half the products. The scores of a mirrored x are odd and even functions by turns."""
    out = pair.by_y
    for b in range(BINS):
        d0 = d1 = d2 = d3 = d4 = d5 = d6 = d7 = like(out, 0.0)
        for a in range(BINS // 2):
            low, high, s = pair.excess[a, b], pair.excess[BINS - 1 - a, b], scores[:, a]
            odd, even = low - high, low + high
            d0, d1, d2, d3 = d0 + s[0] * odd, d1 + s[1] * even, d2 + s[2] * odd, d3 + s[3] * even
            d4, d5, d6, d7 = d4 + s[4] * odd, d5 + s[5] * even, d6 + s[6] * odd, d7 + s[7] * even
        out[0, b], out[1, b], out[2, b], out[3, b] = d0, d1, d2, d3
        out[4, b], out[5, b], out[6, b], out[7, b] = d4, d5, d6, d7


@merged_subroutine
def fill_statistics(pair: Tables, x: Margin, y: Margin, x_bins: int, y_bins: int) -> None:
    """Fill the rest of `pair`. A categorical variable has no order, so every block takes all of it."""
    x_degrees, y_degrees = min(x_bins - 1, DEGREES), min(y_bins - 1, DEGREES)
    x_unordered, everything = any_positive(x.facts[CATEGORICAL]), like(x.facts, 0.0)
    if x_unordered or any_positive(y.facts[CATEGORICAL]):
        everything = contingency(pair, x, y, x_bins, y_bins)
    row_products(y.scores, pair.excess, pair.by_x, y_degrees if x_unordered else 1, x_bins, y_bins)
    row_products(pair.by_y, y.scores, pair.components, x_degrees, y_degrees, y_bins)
    for block in range(BLOCKS):
        x_reach, y_reach = X_REACH[block], Y_REACH[block]
        in_x, in_y = min(REACHES[x_reach], x_degrees), min(REACHES[y_reach], y_degrees)
        all_x = x_unordered or x_reach == ALL
        squares = like(x.facts, 0.0)
        if all_x:
            squares = everything if y_reach == ALL else _squares(pair.by_x, in_y, x.inverse, x_bins)
        elif y_reach != ALL:
            for j in range(in_x):
                in_row = like(x.facts, 0.0)
                for k in range(in_y):
                    in_row += pair.components[j, k] * pair.components[j, k]
                squares += in_row
        all_y = y.facts[CATEGORICAL] + (1.0 if y_reach == ALL else 0.0)
        if any_positive(all_y):
            squares = if_positive(
                all_y, everything if all_x else _squares(pair.by_y, in_x, y.inverse, y_bins), squares
            )
        mean = like(x.facts, 0.0)
        for stratum in range(len(x.spread)):
            mean += x.spread[stratum, x_reach] * x.spread[stratum, PER_FREEDOM] * y.spread[stratum, y_reach]
        # Below the threshold, the two variables vary in no common stratum, and only rounding is left.
        pair.statistics[block] = if_positive(mean - 1e-14, squares * freedom(x, y, block) / mean, 0.0)


@merged_subroutine
def freedom(x: Margin, y: Margin, block: int) -> Lanes:
    return x.facts[X_REACH[block]] * y.facts[Y_REACH[block]]


@merged_subroutine
def _squares(sums: LaneArray, degrees: int, inverse: LaneArray, bins: int) -> Lanes:
    total = like(sums, 0.0)
    for degree in range(degrees):
        for b in range(bins):
            total += sums[degree, b] * sums[degree, b] * inverse[b]
    return total


@subroutine
def rough_evidence(statistic: Lanes, degrees: Lanes) -> Lanes:
    """Minus the log of the chi-square tail, within about 0.5: enough to choose among blocks."""
    degrees = maximum(degrees, 1.0)
    above = maximum(statistic - degrees, 0.0)
    return 0.5 * (above - degrees * log(1.0 + above / degrees)) + log(2.5 + above * sqrt(math.pi / degrees))


@subroutine
def best_other_block(pair: Tables, x: Margin, y: Margin) -> tuple[Lanes, Lanes]:
    """The most promising block besides the monotone one, and its rough evidence after weighting."""
    best, most = lanes(1.0), lanes(-math.inf)
    for block in range(1, BLOCKS):
        evidence = rough_evidence(pair.statistics[block], freedom(x, y, block)) + math.log(SHARES[block])
        best, most = if_positive(evidence - most, block, best), maximum(evidence, most)
    return best, most
