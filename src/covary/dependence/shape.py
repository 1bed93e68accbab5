"""A word for the shape of a dependence, read from the components of its table."""

import math

from covary.data.arrays import Floats
from covary.dependence.blocks import BLOCKS, Tables, freedom
from covary.dependence.margins import ALL, CATEGORICAL, DEGREES, ROWS, Margin
from covary.numerics.jit import merged_subroutine, subroutine
from covary.numerics.lanes import Lanes, if_positive, lane_of, minimum, one_lane

SHAPES = ("increasing", "decreasing", "curved", "spread", "complex", "groups")
INCREASING, DECREASING, CURVED, SPREAD, COMPLEX, GROUPS = range(len(SHAPES))

# A component whose square is below this many times its null variance is taken for noise.
_NOISE = 4.5
# A mean that turns back is curved when no monotone curve can explain this share of it.
_TURNING = 0.25


#: A pair is plainly monotone if that block exceeds this share of each other block's excess over chance.
RIVALS = (0.0, 0.3, 0.0, 0.1, *[1 - _TURNING] * 4)


@merged_subroutine
def monotone_lead(pair: Tables, x: Margin, y: Margin) -> Lanes:
    """Positive where the monotone component leaves too little for any other shape, as in most pairs."""
    lead = pair.statistics[0]
    for block in range(1, BLOCKS):
        lead = minimum(
            lead, pair.statistics[0] - RIVALS[block] * (pair.statistics[block] - freedom(x, y, block))
        )
    return if_positive(x.facts[CATEGORICAL] + y.facts[CATEGORICAL], 0.0, lead)


@subroutine
def direction(pair: Tables, lane: int) -> int:
    return INCREASING if lane_of(pair.components[0, 0], lane) >= 0 else DECREASING


@subroutine
def shape_of(
    pair: Tables,
    x: Margin,
    y: Margin,
    x_bins: int,
    y_bins: int,
    lane: int,
    peaks: tuple[float, float],
    work: Floats,
) -> int:
    """One lane's position in `SHAPES`. `peaks` are the two variables' `Binned.peak`."""
    if lane_of(x.facts[CATEGORICAL] + y.facts[CATEGORICAL], lane):
        return GROUPS
    components, observed = one_lane(pair.components, lane), one_lane(pair.observed, lane)
    x_degrees, y_degrees = (
        min(int(lane_of(x.facts[ALL], lane)), DEGREES),
        min(int(lane_of(y.facts[ALL], lane)), DEGREES),
    )
    squares = inner = strongest = 0.0
    for j in range(x_degrees):
        for k in range(y_degrees):
            square = components[j, k] ** 2
            squares += square
            if j and k:
                inner, strongest = inner + square, max(strongest, square)
    # From here on, sums of squares are in units of one component's null variance.
    scale = lane_of(pair.statistics[3], lane) / max(squares, 1e-100)
    inside = (x_degrees - 1) * (y_degrees - 1)
    rest = max(scale * strongest - _NOISE, 0.25 * (scale * inner - inside - 2 * math.sqrt(2 * inside)))
    along_x = _mean_curve(components[:, 0], one_lane(pair.by_x, lane)[0], x, x_bins, lane, scale, work)
    along_y = _mean_curve(components[0], one_lane(pair.by_y, lane)[0], y, y_bins, lane, scale, work)
    by_x = along_x[1] >= along_y[1]
    energy, turning, bowl = along_x if by_x else along_y
    if turning > _TURNING * energy and energy >= 0.7 * rest:
        # In ranks, a bowl in y's mean along x is also a change in x's spread along y.
        if bowl == 0:
            return CURVED
        if by_x:
            return CURVED if _hollow(observed, x, y, x_bins, y_bins, lane, bowl, peaks[0]) else SPREAD
        return CURVED if _hollow(observed.T, y, x, y_bins, x_bins, lane, bowl, peaks[1]) else SPREAD
    if max(along_x[0] - along_x[1], along_y[0] - along_y[1]) >= 0.5 * rest:
        return direction(pair, lane)
    if min(x_degrees, y_degrees) < 2 or components[1, 1] < math.sqrt(strongest) * (1 - 1e-9):
        return COMPLEX
    hollow = _hollow(observed, x, y, x_bins, y_bins, lane, 0.0, peaks[0])
    return COMPLEX if hollow or _hollow(observed.T, y, x, y_bins, x_bins, lane, 0.0, peaks[1]) else SPREAD


@subroutine
def _mean_curve(
    components: Floats, by_bin: Floats, margin: Margin, bins: int, lane: int, scale: float, work: Floats
) -> tuple[float, float, float]:
    """For the partner's mean rank along a variable, without its noise: the sum of squares, the part that no
    monotone curve explains, and the quadratic component if that is the main bend, else 0."""
    totals, scores = one_lane(margin.totals, lane), one_lane(margin.scores, lane)
    free = int(lane_of(margin.facts[ALL], lane))
    curve, energy, bends, statistic = work[0], 0.0, 0.0, 0.0
    for a in range(bins):
        curve[a], statistic = 0.0, statistic + scale * by_bin[a] ** 2 / max(totals[a], 1.0)
    for degree in range(min(free, DEGREES)):
        square = scale * components[degree] ** 2
        statistic -= square
        if degree == 0 or square > _NOISE + 0.5 * (degree - 1):
            energy, bends = energy + square, bends + (square if degree else 0.0)
            for a in range(bins):
                curve[a] += components[degree] * scores[degree, a] * math.copysign(1.0, components[0])
    beyond = max(free - DEGREES, 0)
    ripples = statistic - beyond if statistic > 2.5 * beyond + _NOISE else 0.0
    turning = energy - scale * _rising_part(curve, totals, bins, work[1]) + ripples
    is_bowl = free > 1 and bends > 0 and scale * components[1] ** 2 > 0.6 * (bends + ripples)
    return energy + ripples, turning, components[1] if is_bowl else 0.0


@subroutine
def _rising_part(curve: Floats, totals: Floats, bins: int, weights: Floats) -> float:
    """The weighted sum of squares of the nearest rising curve, by pooling adjacent violators in place."""
    pools = 0
    for a in range(bins):
        value, weight = curve[a], totals[a]
        if weight > 0:
            while pools and curve[pools - 1] > value:
                pools -= 1
                value = (value * weight + curve[pools] * weights[pools]) / (weight + weights[pools])
                weight += weights[pools]
            curve[pools], weights[pools], pools = value, weight, pools + 1
    squares = 0.0
    for pool in range(pools):
        squares += weights[pool] * curve[pool] ** 2
    return squares


@subroutine
def _hollow(
    observed: Floats, x: Margin, y: Margin, x_bins: int, y_bins: int, lane: int, end: float, peak: float
) -> bool:
    """Whether x has two humps, rather than one wide one, in y's top quarter (`end` > 0), its bottom quarter
    (`end` < 0) or both together."""
    rows, x_totals, y_totals = (
        lane_of(x.facts[ROWS], lane),
        one_lane(x.totals, lane),
        one_lane(y.totals, lane),
    )
    in_centre = of_centre = in_flanks = of_flanks = x_below = 0.0
    for a in range(x_bins):
        count = y_below = 0.0
        for b in range(y_bins):
            low, y_below = y_below, y_below + y_totals[b]
            if (end >= 0 and y_below > 0.8 * rows) or (end <= 0 and low < 0.2 * rows):
                count += observed[a, b]
        outward = abs(2 * x_below + x_totals[a] - rows)
        x_below += x_totals[a]
        if 2 * outward < rows:
            in_centre, of_centre = in_centre + count, of_centre + x_totals[a]
        elif 8 * outward < 7 * rows:
            in_flanks, of_flanks = in_flanks + count, of_flanks + x_totals[a]
    if in_flanks == 0 or 5 * in_centre * of_flanks < in_flanks * of_centre:
        return True
    return peak * in_centre * of_flanks < 0.9 * in_flanks * of_centre
