"""How much two variables depend on each other: mutual information from their table, with its bias removed."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import special

from covary.data.arrays import Floats, Ints
from covary.dependence.binning import BINS, equal_part
from covary.dependence.blocks import Tables
from covary.dependence.margins import ALL, CATEGORICAL, ROWS, Margin
from covary.numerics.jit import subroutine
from covary.numerics.lane_math import log
from covary.numerics.lanes import WIDTH, LaneArray, Lanes, lane_of, lanes, maximum, one_lane

_STEPS_PER_COUNT = 256
_LARGEST_BIASED_COUNT = 16


class CellTerms(NamedTuple):
    """Look-up tables for a cell's part in the information.

    For a Poisson count c with mean m, the mean of c digamma(c) is m log(m) + m E1(m).

    Attributes:
        shortfall: c (log(c) - digamma(c)) for whole c, which tends to 1/2.
        bias: m E1(m), in steps of 1 / `_STEPS_PER_COUNT`.
    """

    shortfall: Floats
    bias: Floats


@cache
def cell_terms() -> CellTerms:
    counts = np.arange(1.0, 1024)
    means = np.arange(1, _LARGEST_BIASED_COUNT * _STEPS_PER_COUNT + 2) / _STEPS_PER_COUNT
    return CellTerms(
        np.r_[0, counts * (np.log(counts) - special.digamma(counts))], np.r_[0, means * special.exp1(means)]
    )


@subroutine
def information_bins(rows: float) -> int:
    """The bins behind the information: 5 for 23 rows, 8 for 100, and all 16 from about 1,000."""
    return int(min(BINS, max(2, round(2 * rows**0.3))))


class Merged(NamedTuple):
    """Working space for one pair's table with its bins merged.

    Attributes:
        groups: The group of each bin, for x and for y.
        cells: Observed and expected counts, each flat, followed by the totals of x and of y.
        vectors: The same memory, eight cells to a vector.
    """

    groups: Ints
    cells: Floats
    vectors: LaneArray


@subroutine
def information(
    pair: Tables, x: Margin, y: Margin, x_bins: int, y_bins: int, lane: int, terms: CellTerms, work: Merged
) -> tuple[float, float]:
    """The divergence in nats of one lane's observed table from its expected one, and that over the
    geometric mean of the two entropies. With one stratum the divergence is the mutual information."""
    rows, cells = lane_of(x.facts[ROWS], lane), work.cells
    x_count = _group(x, x_bins, lane, work.groups[0], cells[2])
    y_count = _group(y, y_bins, lane, work.groups[1], cells[3])
    vectors = (x_count * y_count + WIDTH - 1) // WIDTH
    for at in range(vectors):
        work.vectors[0, at] = work.vectors[1, at] = lanes(0.0)
    observed, excess = one_lane(pair.observed, lane), one_lane(pair.excess, lane)
    expected = one_lane(pair.expected, lane)
    for a in range(x_bins):
        for b in range(y_bins):
            cell = np.uint64(work.groups[0, a] * y_count + work.groups[1, b])
            cells[0, cell] += observed[a, b]
            # A straight trend within a stratum can predict a count below zero.
            cells[1, cell] += max(observed[a, b] - excess[a, b], 0.25 * expected[a, b])
    # Fitting the margins has used up some of the noise that the cells' terms remove.
    total = (x_count + y_count - 1) / 2
    for at in range(x_count * y_count):
        total -= terms.shortfall[np.uint64(min(cells[0, at], len(terms.shortfall) - 1))]
        total -= terms.bias[
            np.uint64(min(cells[1, at], _LARGEST_BIASED_COUNT) * _STEPS_PER_COUNT + 0.5 + 1e-7)
        ]
    total += _sum_of_logs(work.vectors[0], work.vectors[1], vectors)
    nats = max(total / rows, 0.0)
    x_entropy, y_entropy = _entropy(cells[2], x_count, rows), _entropy(cells[3], y_count, rows)
    return nats, min(nats / math.sqrt(x_entropy * y_entropy), 1.0)


@subroutine
def _group(margin: Margin, bins: int, lane: int, groups: Ints, totals: Floats) -> int:
    """Share the occupied bins out among groups of neighbours, and return how many groups there are."""
    occupied = int(lane_of(margin.facts[ALL], lane)) + 1
    count = min(occupied, information_bins(lane_of(margin.facts[ROWS], lane)))
    count = occupied if lane_of(margin.facts[CATEGORICAL], lane) else count
    in_bin, seen = one_lane(margin.totals, lane), 0
    for group in range(count):
        totals[group] = 0.0
    for a in range(bins):
        groups[a] = min(seen if count == occupied else equal_part(2 * seen + 1, occupied, count), count - 1)
        totals[groups[a]] += in_bin[a]
        seen += in_bin[a] > 0
    return count


@subroutine
def _sum_of_logs(observed: LaneArray, expected: LaneArray, vectors: int) -> float:
    sums = lanes(0.0)
    for at in range(vectors):
        sums += observed[at] * log(maximum(observed[at], 1.0) / maximum(expected[at], 1e-100))
    total = 0.0
    for lane in range(WIDTH):
        total += lane_of(sums, lane)
    return total


@subroutine
def _entropy(totals: Floats, count: int, rows: float) -> float:
    entropy = last = term = 0.0
    for group in range(count):
        if totals[group] != last:
            last = totals[group]
            term = last / rows * math.log(rows / last)
        entropy += term
    return entropy


@subroutine
def most_information(
    pair: Tables, x: Margin, y: Margin, x_bins: int, y_bins: int, everything: Lanes
) -> Lanes:
    """A cheap upper bound on `information`, given Pearson's chi-square over the number of rows.

    By Jensen's inequality the divergence is at most the log of the mean ratio of observed to expected, and
    merging bins only lowers it. Removing the bias can add at most half a nat for each bin.
    """
    ratio = 1.0 + everything
    if len(x.counts) > 1:
        ratio = lanes(0.0)
        for a in range(x_bins):
            for b in range(y_bins):
                count = pair.observed[a, b]
                ratio += (
                    count
                    * count
                    / maximum(maximum(count - pair.excess[a, b], 0.25 * pair.expected[a, b]), 1e-100)
                )
        ratio /= x.facts[ROWS]
    return log(maximum(ratio, 1.0)) + 0.5 * (x.facts[ALL] + y.facts[ALL]) / x.facts[ROWS] + 1e-9
