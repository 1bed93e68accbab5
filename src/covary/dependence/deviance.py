"""Repairing a block's statistic for tables with thin cells, where chi-square tails are far too light.

A block's excess points in some direction: a weight for each cell. The weighted sum of the counts is a sum of
Poisson jumps, and twice the exponent of its Chernoff bound is a deviance. That equals the block's statistic
when the cells are well filled, and falls below it as single rows come to matter. Its variance is taken from
the strata exactly, so by the Cauchy-Schwarz inequality it cannot exceed the block's true chi-square.
"""

from typing import NamedTuple

from covary.dependence.blocks import Tables
from covary.dependence.margins import ALL, CATEGORICAL, DEGREES, PER_FREEDOM, PER_ROW, ROWS, Margin
from covary.numerics.jit import subroutine
from covary.numerics.lane_math import exp, log, reciprocal, row_products
from covary.numerics.lanes import LaneArray, Lanes, if_positive, lanes, largest, maximum, minimum, sqrt


class Scratch(NamedTuple):
    """Working space: three squares like those of `Tables`, and three arrays indexed [bin, stratum]."""

    jumps: LaneArray
    halfway: LaneArray
    coefficients: LaneArray
    by_x: LaneArray
    by_y: LaneArray
    squared: LaneArray


@subroutine
def deviance(
    pair: Tables,
    x: Margin,
    y: Margin,
    x_bins: int,
    y_bins: int,
    x_reach: Lanes,
    y_reach: Lanes,
    work: Scratch,
) -> Lanes:
    """The deviance of the block that takes `x_reach` by `y_reach` degrees of freedom."""
    _project(pair.excess.T, x, x_reach, x_bins, y_bins, work.coefficients, work.halfway)
    _project(work.halfway, y, y_reach, y_bins, x_bins, work.coefficients, work.jumps.T)
    if len(x.spread) > 1:
        _centre(pair.expected, x, y, x_bins, y_bins, work)
    excess = variance = highest = size = first = second = lanes(0.0)
    for a in range(x_bins):
        for b in range(y_bins):
            jump, observed = work.jumps[a, b], pair.observed[a, b]
            work.jumps[a, b] = jump = if_positive(pair.expected[a, b], jump, 0.0)
            excess += jump * pair.excess[a, b]
            variance += jump * jump * pair.expected[a, b]
            highest, size = maximum(highest, jump), size + maximum(jump, 0.0 - jump)
            once, twice = if_positive(observed, jump, 0.0), if_positive(observed - 1.0, jump, 0.0)
            first, second = maximum(first, once), maximum(maximum(second, twice), minimum(first, once))
    true_variance = _stratified_variance(x, y, x_bins, y_bins, work)
    thinning = true_variance / variance
    # Yates's correction for a 2 x 2 table; it fades as more cells make the sum less discrete.
    x_free, y_free = x.facts[ALL], y.facts[ALL]
    step = 4.0 * size / ((x_free + 1.0) * (y_free + 1.0) * x_free * y_free)
    target = maximum(excess - 0.5 * step, 0.0) / thinning
    found = 2.0 * thinning * _chernoff(pair, work.jumps, x_bins, y_bins, target, variance, highest)
    # Evidence that goes when its two most influential rows go counts for no more than chance.
    influence = maximum(first + second, 2.0 * excess / minimum(_uncommon(x, x_bins), _uncommon(y, y_bins)))
    found = if_positive(excess - influence - sqrt(true_variance), found, minimum(found, 1.0))
    return if_positive(thinning - 1e-9, maximum(found, 0.0), 0.0)


@subroutine
def _uncommon(margin: Margin, bins: int) -> Lanes:
    """How many rows lie outside the fullest bin."""
    fullest = lanes(0.0)
    for a in range(bins):
        fullest = maximum(margin.totals[a], fullest)
    return margin.facts[ROWS] - fullest


@subroutine
def _centre(expected: LaneArray, x: Margin, y: Margin, x_bins: int, y_bins: int, work: Scratch) -> None:
    """Measure each jump from what its strata predict, which changes neither the sum nor its variance.

    A rare gene's cell that lacks its partner is then a large jump, if the partner is usual in that cell type.
    """
    x_means, y_means, mean = work.coefficients[0], work.coefficients[1], lanes(0.0)
    for b in range(y_bins):
        y_means[b] = lanes(0.0)
    for a in range(x_bins):
        in_row = lanes(0.0)
        for b in range(y_bins):
            term = expected[a, b] * work.jumps[a, b]
            in_row, y_means[b] = in_row + term, y_means[b] + term * y.inverse[b]
        x_means[a], mean = in_row * x.inverse[a], mean + in_row / x.facts[ROWS]
    for a in range(x_bins):
        for b in range(y_bins):
            work.jumps[a, b] += mean - x_means[a] - y_means[b]


@subroutine
def _project(
    source: LaneArray, margin: Margin, reach: Lanes, bins: int, others: int, work: LaneArray, out: LaneArray
) -> None:
    """out[bin, other] = the fit to source[other, bin] / totals[bin] by the first `reach` scores."""
    whole = margin.facts[CATEGORICAL] + if_positive(margin.facts[ALL] - reach, 0.0, 1.0)
    degrees = int(min(largest(if_positive(whole, 0.0, reach)), DEGREES))
    if degrees:
        row_products(margin.scores, source, work, degrees, others, bins)
        for degree in range(degrees):
            for other in range(others):
                work[degree, other] = if_positive(reach - degree, work[degree, other], 0.0)
        row_products(margin.scores.T, work.T, out, bins, others, degrees)
    if largest(whole) > 0:
        for a in range(bins):
            for other in range(others):
                out[a, other] = if_positive(whole, source[other, a] * margin.inverse[a], out[a, other])


@subroutine
def _stratified_variance(x: Margin, y: Margin, x_bins: int, y_bins: int, work: Scratch) -> Lanes:
    """The variance of the summed jumps when rows are shuffled within each stratum."""
    strata = len(x.spread)
    for a in range(x_bins):
        for b in range(y_bins):
            work.halfway[a, b] = work.jumps[a, b] * work.jumps[a, b]
    row_products(work.halfway, y.counts, work.squared, x_bins, strata, y_bins)
    row_products(work.jumps, y.counts, work.by_x, x_bins, strata, y_bins)
    row_products(work.jumps.T, x.counts, work.by_y, y_bins, strata, x_bins)
    variance = lanes(0.0)
    for stratum in range(strata):
        squares = margins = total = lanes(0.0)
        for a in range(x_bins):
            term = x.counts[stratum, a] * work.by_x[a, stratum]
            squares += x.counts[stratum, a] * work.squared[a, stratum]
            margins, total = margins + term * work.by_x[a, stratum], total + term
        for b in range(y_bins):
            margins += y.counts[stratum, b] * work.by_y[b, stratum] * work.by_y[b, stratum]
        per_row = x.spread[stratum, PER_ROW]
        variance += (squares - per_row * (margins - per_row * total * total)) * x.spread[stratum, PER_FREEDOM]
    return variance


@subroutine
def _chernoff(
    pair: Tables, jumps: LaneArray, x_bins: int, y_bins: int, target: Lanes, variance: Lanes, highest: Lanes
) -> Lanes:
    """The maximum over t of t target - K(t), with K(t) = sum of expected (exp(t jump) - 1 - t jump).

    Any t gives a lower bound, so two steps are safe, and the last stretch is Bennett's inequality.
    """
    highest = maximum(highest, 1e-100)
    tilt, best = _bennett(target, variance, highest)
    for _ in range(2):
        value = slope = curvature = skew = lanes(0.0)
        for a in range(x_bins):
            for b in range(y_bins):
                jump, expected = jumps[a, b], pair.expected[a, b]
                tilted = expected * exp(tilt * jump)
                value += tilted - expected - expected * tilt * jump
                slope += (tilted - expected) * jump
                curvature, skew = curvature + tilted * jump * jump, skew + tilted * jump * jump * jump
        short = maximum(target - slope, 0.0)
        best = maximum(tilt * target - value + _bennett(short, curvature, highest)[1], best)
        tilt += _bennett(short, curvature, maximum(skew / curvature, 0.25 * highest))[0]
    return best


@subroutine
def _bennett(excess: Lanes, variance: Lanes, jump: Lanes) -> tuple[Lanes, Lanes]:
    """The best tilt and the Chernoff exponent when all jumps have one size."""
    ratio = excess * jump * reciprocal(variance)
    growth = log(1.0 + ratio)
    return growth / jump, ((1.0 + ratio) * growth - ratio) * variance / (jump * jump)
