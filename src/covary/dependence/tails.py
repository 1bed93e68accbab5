"""Tail probabilities of the blocks' statistics, as *evidence*: minus the natural log of p."""

import math
from functools import cache
from importlib import resources
from typing import NamedTuple

import numpy as np

from covary.data.arrays import Floats, Ints
from covary.numerics.jit import subroutine

#: The curve of each block. Mirror-image blocks share one, and the last curve calibrates their combination.
CURVE_OF_BLOCK = (0, 1, 2, 3, 4, 4, 5, 5)
COMBINED = 6


class NullCurves(NamedTuple):
    """The permutation null distribution for untied variables, from `tools/tabulate_null.py`.

    Attributes:
        levels: Values of the evidence.
        sizes: Numbers of rows, ascending. The last is so large that its curves are chi-square.
        thresholds: [size, curve, level], the statistic that reaches each level.
        size_below: For each number of rows, the position of the nearest size that is not above it.
    """

    levels: Floats
    sizes: Floats
    thresholds: Floats
    size_below: Ints


@cache
def null_curves() -> NullCurves:
    with resources.files(__package__).joinpath("null_curves.csv").open() as file:
        return curves_from_rows(np.loadtxt(file, delimiter=","))


def curves_from_rows(rows: Floats) -> NullCurves:
    """The first row holds the levels and the others their thresholds, each after a size and a curve."""
    levels, sizes = rows[0, 2:].copy(), np.unique(rows[1:, 0])
    below = np.maximum(np.searchsorted(sizes, np.arange(sizes[-2] + 1), side="right") - 1, 0)
    return NullCurves(levels, sizes, rows[1:, 2:].reshape(len(sizes), COMBINED + 1, -1).copy(), below)


@subroutine
def tabulated_evidence(null: NullCurves, curve: int, rows: float, statistic: float) -> float:
    """Interpolated between sizes in 1 / rows, and between levels in the statistic."""
    size = null.size_below[min(max(int(rows), 0), len(null.size_below) - 1)]
    smaller, larger = null.sizes[size], null.sizes[size + 1]
    blend = max((rows - smaller) * larger / ((larger - smaller) * rows), 0.0)
    low, high = null.thresholds[size, curve], null.thresholds[size + 1, curve]
    level, span = 0, len(null.levels) - 1
    while span > 1:
        half = span // 2
        level += half * (statistic >= low[level + half] + blend * (high[level + half] - low[level + half]))
        span -= half
    start = low[level] + blend * (high[level] - low[level])
    stop = low[level + 1] + blend * (high[level + 1] - low[level + 1])
    slope = (null.levels[level + 1] - null.levels[level]) / max(stop - start, 1e-9)
    if statistic <= stop or curve == COMBINED:
        return float(null.levels[level] + slope * max(statistic - start, 0.0))
    # Past the table the monotone tail only steepens. The others flatten, as one cell can fill a whole block.
    flattening = 0.4 + 0.6 / (1 + 3 * statistic / rows) if curve else 1.0
    return float(null.levels[-1] + min(slope, 0.5) * flattening * (statistic - stop))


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
