"""From the blocks' statistics to one p-value, held as *evidence*: minus its natural log.

The monotone block and the most promising other block each give a p-value, and weighted Bonferroni picks
between them. Pairs with even bins use tabulated null distributions, and all others use the deviance.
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
from covary.dependence.tails import (
    COMBINED,
    CURVE_OF_BLOCK,
    NullCurves,
    chi_square_evidence,
    tabulated_evidence,
)
from covary.numerics.jit import subroutine
from covary.numerics.lanes import WIDTH, Lanes, if_positive, lane_of, lanes, largest, maximum, minimum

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
    statistic, x_reach, y_reach = pair.statistics[0], x.facts[0], y.facts[0]
    even, bar = x.facts[EVEN] * y.facts[EVEN], min(least, 3.0) - _SLACK
    monotone = rough_evidence(statistic, x_reach * y_reach)
    block, other = best_other_block(pair, x, y)
    wanted = if_positive(maximum(monotone, other) - bar, wanted, 0.0)
    for lane in range(WIDTH):
        evidence[lane] = 0.0
    if largest(wanted) == 0:
        return
    other_statistic = other_x = other_y = lanes(0.0)
    for candidate in range(1, BLOCKS):
        reached = block - (candidate - 0.5)
        other_statistic = if_positive(reached, pair.statistics[candidate], other_statistic)
        other_x = if_positive(reached, x.facts[X_REACH[candidate]], other_x)
        other_y = if_positive(reached, y.facts[Y_REACH[candidate]], other_y)
    uneven = wanted * (1.0 - even)
    # The deviance only lowers a statistic, so a block that cannot matter need not be repaired.
    repair = if_positive(monotone - bar, uneven, 0.0)
    if largest(repair) > 0:
        repaired = minimum(deviance(pair, x, y, x_bins, y_bins, x_reach, y_reach, work), statistic)
        statistic = if_positive(repair, repaired, statistic)
    repair = if_positive(other_x * other_y - x_reach * y_reach, uneven, 0.0)
    repair = if_positive(
        other + 1.5 - maximum(rough_evidence(statistic, x_reach * y_reach), bar + 1.5), repair, 0.0
    )
    repaired = lanes(0.0)
    if largest(repair) > 0:
        repaired = repair * minimum(
            deviance(pair, x, y, x_bins, y_bins, other_x, other_y, work), other_statistic
        )
    other_statistic = if_positive(uneven, repaired, other_statistic)
    free_rows = lanes(1.0)
    for stratum in range(len(x.spread)):
        free_rows += 1.0 / x.spread[stratum, PER_FREEDOM]
    for lane in range(WIDTH):
        if lane_of(wanted, lane):
            statistics = lane_of(statistic, lane), lane_of(other_statistic, lane)
            chosen, rows = int(lane_of(block, lane)), round(lane_of(free_rows, lane))
            if lane_of(even, lane):
                found = _even_evidence(null, float(rows), chosen, statistics[0], statistics[1])
            else:
                found = _uneven_evidence(x, y, lane, chosen, statistics[0], statistics[1])
            evidence[lane] = _capped(max(found, 0.0), x, y, x_bins, y_bins, lane)


@subroutine
def _even_evidence(null: NullCurves, rows: float, block: int, monotone: float, other: float) -> float:
    weight = monotone_weight(rows)
    combined = max(
        tabulated_evidence(null, 0, rows, monotone) + math.log(weight),
        tabulated_evidence(null, CURVE_OF_BLOCK[block], rows, other) + math.log((1 - weight) * SHARES[block]),
    )
    return tabulated_evidence(null, COMBINED, rows, combined)


@subroutine
def _uneven_evidence(x: Margin, y: Margin, lane: int, block: int, monotone: float, other: float) -> float:
    weight, best = monotone_weight(lane_of(x.facts[ROWS], lane)), 0.0
    for chosen, statistic in ((0, monotone), (block, other)):
        if statistic > 0:
            # With few bins several blocks are the same test, and pool their weights.
            size, pooled = _block_size(x, y, lane, chosen), 0.0
            for same in range(BLOCKS):
                if _block_size(x, y, lane, same) == size:
                    pooled += (1 - weight) * SHARES[same] if same else weight
            best = max(best, chi_square_evidence(statistic, int(size[0] * size[1])) + math.log(pooled))
    return best


@subroutine
def _block_size(x: Margin, y: Margin, lane: int, block: int) -> tuple[float, float]:
    return lane_of(x.facts[X_REACH[block]], lane), lane_of(y.facts[Y_REACH[block]], lane)


@subroutine
def _capped(evidence: float, x: Margin, y: Margin, x_bins: int, y_bins: int, lane: int) -> float:
    """No permutation p-value is below one over the number of ways to arrange either variable's bins."""
    rows = lane_of(x.facts[ROWS], lane)
    many_bins = min(lane_of(x.facts[ALL], lane), lane_of(y.facts[ALL], lane)) > 8
    if evidence < math.log(rows) or (
        many_bins and lane_of(x.facts[EVEN] * y.facts[EVEN], lane) and evidence < rows
    ):
        return evidence
    x_ways = y_ways = math.lgamma(rows + 1)
    for a in range(x_bins):
        x_ways -= math.lgamma(lane_of(x.totals[a], lane) + 1)
    for b in range(y_bins):
        y_ways -= math.lgamma(lane_of(y.totals[b], lane) + 1)
    return min(evidence, x_ways, y_ways)
