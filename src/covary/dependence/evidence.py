"""From the blocks' statistics to one p-value, held as *evidence*: minus its natural log.

Weighted Bonferroni picks among the blocks. Pairs with even bins use tabulated null distributions. All others
use the deviance, of the monotone block and of the most promising other one.
"""

import math

from covary.data.arrays import Floats
from covary.dependence.blocks import (
    BLOCKS,
    SHARES,
    X_REACH,
    Y_REACH,
    Tables,
    best_other_block,
    monotone_weight,
    rough_evidence,
)
from covary.dependence.deviance import Scratch, deviance
from covary.dependence.margins import ALL, EVEN, PER_FREEDOM, ROWS, Margin
from covary.dependence.tails import NullCurves, chi_square_evidence, tabulated_evidence
from covary.numerics.jit import merged_subroutine, subroutine
from covary.numerics.lanes import (
    WIDTH,
    Lanes,
    any_positive,
    if_positive,
    lane_of,
    lanes,
    like,
    maximum,
    minimum,
    one_lane,
    rounded,
)

# Rough evidence never falls short of the true evidence by more than this, up to a true evidence of 3.
_SLACK = 0.7


@subroutine
def fill_evidence(
    pair: Tables,
    x: Margin,
    y: Margin,
    x_bins: int,
    y_bins: int,
    wanted: Lanes,
    least: float,
    null: NullCurves,
    work: Scratch,
    evidence: Floats,
) -> None:
    """Each `wanted` lane's evidence. Where it is plainly below `least`, it may be given as 0."""
    even = wanted * x.facts[EVEN] * y.facts[EVEN]
    tabulated = tabulated_evidence(null, pair.statistics, free_rows(x), even, least)
    for lane in range(WIDTH):
        evidence[lane] = lane_of(tabulated, lane)
    if any_positive(wanted - even):
        _fill_uneven(pair, x, y, x_bins, y_bins, wanted - even, least, work, evidence)
    for lane in range(WIDTH):
        if evidence[lane] > 1:
            evidence[lane] = _capped(evidence[lane], x, y, x_bins, y_bins, lane)


@merged_subroutine
def free_rows(x: Margin) -> Lanes:
    """How many rows the strata leave free. An even pair takes the null distribution for that many."""
    free = like(x.facts, 1.01)
    for stratum in range(len(x.spread)):
        free += 1.0 / x.spread[stratum, PER_FREEDOM]
    return rounded(free)


@subroutine
def _fill_uneven(
    pair: Tables,
    x: Margin,
    y: Margin,
    x_bins: int,
    y_bins: int,
    wanted: Lanes,
    least: float,
    work: Scratch,
    evidence: Floats,
) -> None:
    statistic, x_reach, y_reach, bar = pair.statistics[0], x.facts[0], y.facts[0], min(least, 3.0) - _SLACK
    monotone = rough_evidence(statistic, x_reach * y_reach)
    block, other = best_other_block(pair, x, y)
    wanted = if_positive(maximum(monotone, other) - bar, wanted, 0.0)
    if not any_positive(wanted):
        return
    other_statistic = other_x = other_y = lanes(0.0)
    for candidate in range(1, BLOCKS):
        reached = block - (candidate - 0.5)
        other_statistic = if_positive(reached, pair.statistics[candidate], other_statistic)
        other_x = if_positive(reached, x.facts[X_REACH[candidate]], other_x)
        other_y = if_positive(reached, y.facts[Y_REACH[candidate]], other_y)
    # The deviance only lowers a statistic, so a block that cannot matter need not be repaired.
    repair = if_positive(monotone - bar, wanted, 0.0)
    if any_positive(repair):
        repaired = minimum(deviance(pair, x, y, x_bins, y_bins, x_reach, y_reach, work), statistic)
        statistic = if_positive(repair, repaired, statistic)
    repair = if_positive(other_x * other_y - x_reach * y_reach, wanted, 0.0)
    repair = if_positive(
        other + 1.5 - maximum(rough_evidence(statistic, x_reach * y_reach), bar + 1.5), repair, 0.0
    )
    repaired = lanes(0.0)
    if any_positive(repair):
        repaired = repair * minimum(
            deviance(pair, x, y, x_bins, y_bins, other_x, other_y, work), other_statistic
        )
    for lane in range(WIDTH):
        if lane_of(wanted, lane):
            evidence[lane] = _uneven_evidence(
                x, y, lane, int(lane_of(block, lane)), lane_of(statistic, lane), lane_of(repaired, lane)
            )


@subroutine
def _uneven_evidence(x: Margin, y: Margin, lane: int, block: int, monotone: float, other: float) -> float:
    x_freedom, y_freedom, best = one_lane(x.facts, lane), one_lane(y.facts, lane), 0.0
    for chosen, statistic in ((0, monotone), (block, other)):
        if statistic > 0:
            degrees = int(x_freedom[X_REACH[chosen]] * y_freedom[Y_REACH[chosen]])
            weight = block_weight(x_freedom, y_freedom, x_freedom[ROWS], chosen)
            best = max(best, chi_square_evidence(statistic, degrees) + math.log(weight))
    return best


@subroutine
def block_weight(x_freedom: Floats, y_freedom: Floats, rows: float, block: int) -> float:
    """A block's share of the error rate in an uneven pair, from each side's degrees of freedom by reach."""
    # Few bins, like few rows, can show little but a trend.
    monotone, pooled = max(monotone_weight(rows), 0.8 - 0.032 * min(x_freedom[ALL], y_freedom[ALL])), 0.0
    size = x_freedom[X_REACH[block]], y_freedom[Y_REACH[block]]
    # With few bins several blocks are the same test, and pool their weights.
    for same in range(BLOCKS):
        if (x_freedom[X_REACH[same]], y_freedom[Y_REACH[same]]) == size:
            pooled += (1 - monotone) * SHARES[same] if same else monotone
    return pooled


@subroutine
def _capped(evidence: float, x: Margin, y: Margin, x_bins: int, y_bins: int, lane: int) -> float:
    """No permutation p-value is below one over the number of ways to arrange either variable's bins."""
    rows = lane_of(x.facts[ROWS], lane)
    many_bins = min(lane_of(x.facts[ALL], lane), lane_of(y.facts[ALL], lane)) > 8
    even = lane_of(x.facts[EVEN] * y.facts[EVEN], lane)
    if (many_bins and even and evidence < rows) or evidence < math.log(rows):
        return evidence
    x_ways = y_ways = math.lgamma(rows + 1)
    for a in range(x_bins):
        x_ways -= math.lgamma(lane_of(x.totals[a], lane) + 1)
    for b in range(y_bins):
        y_ways -= math.lgamma(lane_of(y.totals[b], lane) + 1)
    return min(evidence, x_ways, y_ways)
