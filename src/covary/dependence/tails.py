"""Tail probabilities of the blocks' statistics, as *evidence*: minus the natural log of p."""

import math
from functools import cache
from importlib import resources
from typing import NamedTuple

import numpy as np

from covary.data.arrays import Floats, Ints
from covary.dependence.blocks import BLOCKS, SHARES, monotone_weight
from covary.numerics.jit import merged_subroutine, subroutine
from covary.numerics.lanes import LaneArray, Lanes, any_positive, if_positive, largest, like, maximum, minimum

#: The curve of each block. Mirror-image blocks share one, and the last curve calibrates their combination.
CURVE_OF_BLOCK = (0, 1, 2, 3, 4, 4, 5, 5)
COMBINED = 6


class NullCurves(NamedTuple):
    """The permutation null distribution for untied variables, from `tools/tabulate_null.py`.

    Attributes:
        levels: Values of the evidence.
        sizes: Numbers of rows, ascending. The last is so large that its curves are chi-square.
        thresholds: [size, curve, level], the statistic that reaches each level.
        log_weights: [size, curve], the log of a block's share of the error rate.
        size_below: For each number of rows, the position of the nearest size that is not above it.
    """

    levels: Floats
    sizes: Floats
    thresholds: Floats
    log_weights: Floats
    size_below: Ints


@cache
def null_curves() -> NullCurves:
    with resources.files(__package__).joinpath("null_curves.csv").open() as file:
        return curves_from_rows(np.loadtxt(file, delimiter=","))


def curves_from_rows(rows: Floats) -> NullCurves:
    """The first row holds the levels and the others their thresholds, each after a size and a curve."""
    levels, sizes = rows[0, 2:].copy(), np.unique(rows[1:, 0])
    below = np.maximum(np.searchsorted(sizes, np.arange(sizes[-2] + 1), side="right") - 1, 0)
    weights = np.outer(
        1 - monotone_weight(sizes), [SHARES[CURVE_OF_BLOCK.index(at)] for at in range(COMBINED)]
    )
    weights[:, 0] = monotone_weight(sizes)
    thresholds = rows[1:, 2:].reshape(len(sizes), COMBINED + 1, -1).copy()
    return NullCurves(levels, sizes, thresholds, np.log(weights), below)


@merged_subroutine
def tabulated_evidence(
    null: NullCurves, statistics: LaneArray, rows: Lanes, wanted: Lanes, least: float
) -> Lanes:
    """The calibrated evidence of the best block after weighting, interpolated between sizes in 1 / rows.

    Evidence below `least` may come out too high, but stays below it.
    """
    evidence, waiting = like(statistics, 0.0), if_positive(wanted, maximum(rows, null.sizes[0]), 0.0)
    while any_positive(waiting):
        size = null.size_below[min(int(largest(waiting)), len(null.size_below) - 1)]
        smaller, larger = null.sizes[size], null.sizes[size + 1]
        served = if_positive(waiting - (smaller - 0.5), 1.0, 0.0)
        blend = served * maximum((rows - smaller) * larger / ((larger - smaller) * rows), 0.0)
        best, lowest = like(statistics, -math.inf), _level_below(null, least)
        floor = min(null.thresholds[size, COMBINED, lowest], null.thresholds[size + 1, COMBINED, lowest])
        for curve in range(COMBINED):
            statistic = like(statistics, 0.0)
            for block in range(BLOCKS):
                if CURVE_OF_BLOCK[block] == curve:
                    statistic = maximum(statistics[block] * served, statistic)
            low, high = null.log_weights[size, curve], null.log_weights[size + 1, curve]
            first = _level_below(null, floor - max(low, high)) if lowest else 0
            found = _along_curve(null, size, curve, first, blend, rows, statistic)
            best = maximum(found + low + blend * (high - low), best)
        evidence = if_positive(
            served, _along_curve(null, size, COMBINED, lowest, blend, rows, best), evidence
        )
        waiting = if_positive(served, 0.0, waiting)
    return evidence


@subroutine
def _level_below(null: NullCurves, evidence: float) -> int:
    level = 0
    while level < len(null.levels) - 2 and null.levels[level + 1] < evidence:
        level += 1
    return level


@merged_subroutine
def _along_curve(
    null: NullCurves, size: int, curve: int, first: int, blend: Lanes, rows: Lanes, statistic: Lanes
) -> Lanes:
    """One curve's evidence, interpolated between its levels from the `first` up."""
    low, high, levels = null.thresholds[size, curve], null.thresholds[size + 1, curve], null.levels
    start = low[first] + blend * (high[first] - low[first])
    stop = passed = low[first + 1] + blend * (high[first + 1] - low[first + 1])
    reached, rise = 0.0 * blend + levels[first], 0.0 * blend + (levels[first + 1] - levels[first])
    for level in range(np.uint32(first + 1), np.uint32(len(levels) - 1)):
        beyond, above = statistic - passed, level + np.uint32(1)
        if not any_positive(beyond):
            break
        following = low[above] + blend * (high[above] - low[above])
        start, stop = if_positive(beyond, passed, start), if_positive(beyond, following, stop)
        reached = if_positive(beyond, levels[level], reached)
        rise, passed = if_positive(beyond, levels[above] - levels[level], rise), following
    slope = rise / maximum(stop - start, 1e-9)
    within = reached + slope * maximum(statistic - start, 0.0)
    if curve == COMBINED:
        return within
    # Past the table the monotone tail only steepens. The others flatten, as one cell can fill a whole block.
    slope = minimum(slope, 0.5)
    if curve:
        slope *= 0.4 + 0.6 * rows / (rows + 3.0 * statistic)
    return if_positive(statistic - stop, levels[-1] + slope * (statistic - stop), within)


@subroutine
def chi_square_evidence(statistic: float, degrees: int) -> float:
    """Exact, and free of underflow: with whole degrees of freedom the tail is a finite sum."""
    half = statistic / 2
    if half < 1e-12:
        return 0.0
    order = degrees / 2 - 1
    if half < order - 8 * math.sqrt(abs(order)):
        return 0.0
    # The terms half^order exp(-half) / Gamma(order + 1), for falling order, relative to the first.
    log_first = order * math.log(half) - half - math.lgamma(order + 1)
    term, total = 1.0, 0.0
    while order >= 0 and term > 1e-17 * total:
        total, term, order = total + term, term * order / half, order - 1
    if order == -0.5:
        scaled = 1 - (1 - (3 - 15 / statistic) / statistic) / statistic
        if half < 600:
            scaled = math.erfc(math.sqrt(half)) * math.exp(half) * math.sqrt(math.pi * half)
        total += term * scaled
    return max(-log_first - math.log(total), 0.0)
