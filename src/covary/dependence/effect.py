"""How much two variables depend on each other: mutual information from their table, with its bias removed."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import special

from covary.data.arrays import Floats, Ints
from covary.dependence.binning import BINS, equal_part
from covary.dependence.blocks import Tables, contingency
from covary.dependence.margins import ALL, CATEGORICAL, HOMOGENEOUS, ROWS, Margin
from covary.numerics.jit import merged_subroutine, subroutine
from covary.numerics.lane_math import log, sum_of_lanes
from covary.numerics.lanes import WIDTH, LaneArray, Lanes, if_positive, lane_of, lanes, maximum, one_lane

_STEPS_PER_COUNT = 256
_LARGEST_BIASED_COUNT, _TABULATED_COUNTS = 16, 8192


class CellTerms(NamedTuple):
    """Look-up tables for a cell's part in the information.

    For a Poisson count c with mean m, the mean of c digamma(c) is m log(m) + m E1(m).

    Attributes:
        observed: c digamma(c) for whole c.
        bias: m E1(m), in steps of 1 / `_STEPS_PER_COUNT`.
    """

    observed: Floats
    bias: Floats


@cache
def cell_terms() -> CellTerms:
    counts = np.arange(1.0, _TABULATED_COUNTS)
    means = np.arange(1, _LARGEST_BIASED_COUNT * _STEPS_PER_COUNT + 2) / _STEPS_PER_COUNT
    return CellTerms(np.r_[0, counts * special.digamma(counts)], np.r_[0, means * special.exp1(means)])


#: The fewest rows for each number of bins behind the information, which is 2 rows^0.3 when rounded.
ROWS_FOR_BINS = (0, 0, 0, *(math.ceil(((count - 0.5) / 2) ** (1 / 0.3)) for count in range(3, BINS + 1)))
#: [count, bin] which of `count` groups each of sixteen occupied bins is merged into.
GROUP = np.array([[equal_part(2 * a + 1, BINS, count) for a in range(BINS)] for count in range(BINS + 1)])


@subroutine
def information_bins(rows: float) -> int:
    """5 for 23 rows, 8 for 100, and all 16 from about 1,000."""
    count = BINS
    while ROWS_FOR_BINS[count] > rows:
        count -= 1
    return count


class Merged(NamedTuple):
    """Working space for one pair's table with its bins merged.

    Attributes:
        groups: The group of each bin, for x and for y.
        cells: Observed and expected counts, each flat, followed by the totals of x and of y.
        vectors: The same memory, eight cells to a vector.
        fitted: A square for the expected counts before they are merged.
    """

    groups: Ints
    cells: Floats
    vectors: LaneArray
    fitted: Floats


@subroutine
def information(
    pair: Tables, x: Margin, y: Margin, x_bins: int, y_bins: int, lane: int, terms: CellTerms, work: Merged
) -> tuple[float, float]:
    """The divergence in nats of one lane's observed table from its expected one, and that over the
    geometric mean of the two entropies. With one stratum the divergence is the mutual information."""
    rows, cells = lane_of(x.facts[ROWS], lane), work.cells
    x_count = _group(x, x_bins, lane, work.groups[0], cells[2])
    y_count = _group(y, y_bins, lane, work.groups[1], cells[3])
    x_entropy, y_entropy = _entropy(cells[2], x_count, rows), _entropy(cells[3], y_count, rows)
    observed = one_lane(pair.observed, lane)
    _merge(observed, work.groups, x_bins, y_bins, x_count, y_count, cells[0])
    # Fitting the margins has used up some of the noise that the cells' terms remove.
    total = (x_count + y_count - 1) / 2 + _observed_terms(cells[0], x_count * y_count, rows, terms)
    # If either variable has the same margin in every stratum, fitting the strata would only add noise.
    if len(x.counts) == 1 or lane_of(x.facts[HOMOGENEOUS] + y.facts[HOMOGENEOUS], lane):
        total += rows * (x_entropy + y_entropy - math.log(rows))
        total -= _product_bias(cells[2], cells[3], x_count, y_count, rows, terms)
    else:
        excess, expected = one_lane(pair.excess, lane), one_lane(pair.expected, lane)
        for a in range(x_bins):
            for b in range(y_bins):
                # A straight trend within a stratum can predict a count below zero.
                work.fitted[a, b] = max(observed[a, b] - excess[a, b], 0.25 * expected[a, b])
        _merge(work.fitted, work.groups, x_bins, y_bins, x_count, y_count, cells[1])
        total -= _expected_terms(work, x_count * y_count, terms)
    nats = max(total / rows, 0.0)
    return nats, min(nats / math.sqrt(x_entropy * y_entropy), 1.0)


@subroutine
def _merge(
    table: Floats, groups: Ints, x_bins: int, y_bins: int, x_count: int, y_count: int, out: Floats
) -> None:
    """Sum a table by groups into a flat array, and pad that with zeros to whole vectors."""
    size, unmerged = x_count * y_count, x_count == x_bins and y_count == y_bins
    for at in range(size if unmerged else 0, size + WIDTH - 1):
        out[np.uint64(at)] = 0.0
    # With x innermost, consecutive additions seldom wait for the same cell.
    for b in range(y_bins):
        for a in range(x_bins):
            if unmerged:
                out[np.uint64(a * y_count + b)] = table[a, b]
            else:
                out[np.uint64(groups[0, a] * y_count + groups[1, b])] += table[a, b]


@subroutine
def _observed_terms(counts: Floats, size: int, rows: float, terms: CellTerms) -> float:
    even = odd = 0.0
    for at in range(np.uint32(0), np.uint32(size), np.uint32(2)):
        even += _digamma_term(counts[at], rows, terms)
        odd += _digamma_term(counts[at + np.uint32(1)], rows, terms)
    return even + odd


@merged_subroutine
def _digamma_term(count: float, rows: float, terms: CellTerms) -> float:
    if rows < _TABULATED_COUNTS or count < _TABULATED_COUNTS:
        return float(terms.observed[np.uint32(np.int32(count))])
    return count * math.log(count) - 0.5 - 1 / (12 * count)


@subroutine
def _bias(mean: float, terms: CellTerms) -> float:
    step = min(mean, _LARGEST_BIASED_COUNT) * _STEPS_PER_COUNT + 0.5 + 1e-7
    return float(terms.bias[np.uint32(np.int32(step))])


@subroutine
def _product_bias(
    x_totals: Floats, y_totals: Floats, x_count: int, y_count: int, rows: float, terms: CellTerms
) -> float:
    """Even bins have just two sizes, so the last two rows' sums are remembered."""
    total = last = in_last = earlier = in_earlier = 0.0
    for a in range(x_count):
        if x_totals[a] != last:
            last, in_last, earlier, in_earlier = earlier, in_earlier, last, in_last
        if x_totals[a] != last:
            last, in_last, share = x_totals[a], 0.0, x_totals[a] / rows
            for b in range(y_count):
                in_last += _bias(share * y_totals[b], terms)
        total += in_last
    return total


@subroutine
def _expected_terms(work: Merged, size: int, terms: CellTerms) -> float:
    sums = lanes(0.0)
    for at in range((size + WIDTH - 1) // WIDTH):
        sums += work.vectors[0, at] * log(maximum(work.vectors[1, at], 1e-100))
    total = sum_of_lanes(sums)
    for at in range(size):
        total += _bias(work.cells[1, at], terms)
    return total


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
        if count == occupied:
            groups[a] = min(seen, count - 1)
        elif occupied == bins == BINS:
            groups[a] = GROUP[count, a]
        else:
            groups[a] = min(equal_part(2 * seen + 1, occupied, count), count - 1)
        totals[groups[a]] += in_bin[a]
        seen += in_bin[a] > 0
    return count


@subroutine
def _entropy(totals: Floats, count: int, rows: float) -> float:
    entropy = last = term = earlier = earlier_term = 0.0
    for group in range(count):
        if totals[group] != last:
            last, term, earlier, earlier_term = earlier, earlier_term, last, term
        if totals[group] != last:
            last = totals[group]
            term = last / rows * math.log(rows / last)
        entropy += term
    return entropy


@subroutine
def most_information(pair: Tables, x: Margin, y: Margin, x_bins: int, y_bins: int) -> Lanes:
    """A cheap upper bound on `information`.

    By Jensen's inequality the divergence is at most the log of the mean ratio of observed to expected, and
    merging bins only lowers it. Removing the bias can add at most half a nat for each bin.
    """
    ratio, alike = lanes(0.0), x.facts[HOMOGENEOUS] + y.facts[HOMOGENEOUS]
    if len(x.counts) == 1:
        ratio = 1.0 + contingency(pair, x, y, x_bins, y_bins)
    else:
        for a in range(x_bins):
            for b in range(y_bins):
                count = pair.observed[a, b]
                fitted = maximum(count - pair.excess[a, b], 0.25 * pair.expected[a, b])
                fitted = if_positive(alike, x.totals[a] * y.totals[b] / x.facts[ROWS], fitted)
                ratio += count * count / maximum(fitted, 1e-100)
        ratio /= x.facts[ROWS]
    return log(maximum(ratio, 1.0)) + 0.5 * (x.facts[ALL] + y.facts[ALL]) / x.facts[ROWS] + 1e-9
