"""A first pass in float32, sixteen pairs at a time, over variables whose bins are even.

It runs the test's own routines. A pair that is sure of its cell in the histogram, and sure to miss every
list, is only counted. The rest go on with their tables to the float64 pass, which gives every figure.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from covary.data.arrays import Array, Bools, Ints
from covary.dependence.binned import Binned, has_gaps
from covary.dependence.binning import BINS
from covary.dependence.blocks import (
    Tables,
    as_tables,
    fill_by_y,
    fill_excess,
    fill_mirrored_by_y,
    fill_statistics,
    is_mirrored,
)
from covary.dependence.ceiling import information_ceiling
from covary.dependence.evidence import free_rows
from covary.dependence.margins import ALL, EVEN, ROWS, Margin, as_margin, copy_lane, margin_height
from covary.dependence.shape import monotone_lead
from covary.dependence.strata import Strata
from covary.dependence.tails import NullCurves, tabulated_evidence
from covary.dependence.tally import fill_margin, fill_margins_from_table
from covary.numerics.jit import kernel, merged_subroutine, subroutine
from covary.numerics.lane_math import ROUGH_LOG_ERROR, rough_log
from covary.numerics.lanes import (
    WIDE,
    LaneArray,
    Lanes,
    aligned_zeros,
    any_positive,
    as_lane_rows,
    as_lanes,
    if_positive,
    maximum,
    minimum,
    one_lane,
    sqrt,
)
from covary.screening.candidates import CELLS, NOT_MONOTONE, STEP, Bars
from covary.screening.dense_counting import count_dense, mark_rows
from covary.screening.offering import bar_of, cell_of, lowest_listed, reaches
from covary.screening.plan import Tile

#: Float32 evidence is within `_RELATIVE` of itself, plus `_ABSOLUTE`, of the float64 value. The first grows
#: with the root of the rows from 1,000 on, and doubles with covariates.
_RELATIVE, _ABSOLUTE = 1.5e-6, 3e-5
#: With fewer free rows, tails are so steep that the statistics' own error counts. It is under `_NUDGE`.
_STEEP_BELOW, _NUDGE = 48, 3e-6
_BATCH, _SIDE, _MOST_UNCENTRED = 2048, BINS + 1, 4096


class Survivors(NamedTuple):
    """Pairs of columns, each with its table of counts."""

    xs: Ints
    ys: Ints
    tables: Array


class _Space(NamedTuple):
    """As the tile's own, in float32. `facts` holds what is known of each lane once its pair is measured."""

    margins: Array
    squares: Array
    marks: Array
    facts: Array
    absent: Bools


_STATUS, _LOW, _HIGH, _NATS, _NORMALIZED, _NONLINEAR = range(6)
_UNWANTED, _SURE, _UNSURE = range(3)


def sieve(
    binned: Binned, strata: Strata, null: NullCurves, tile: Tile, bars: Bars, histogram: Array
) -> Iterator[tuple[int, Survivors]]:
    """Batches of survivors, each valid until the next, with the number of pairs that were settled instead."""
    rows, room = len(strata.of_row), _BATCH + 2 * WIDE * len(tile.xs)
    space = _Space(
        aligned_zeros(4 + -(-len(tile.xs) // WIDE), margin_height(strata), _SIDE, dtype=np.float32),
        aligned_zeros(11, _SIDE, _SIDE, dtype=np.float32),
        aligned_zeros(rows + 1, dtype=np.uint16),
        aligned_zeros(_NONLINEAR + 1, dtype=np.float32),
        np.zeros(rows, dtype=bool),
    )
    left = Survivors(
        np.empty(room, np.int64), np.empty(room, np.int64), np.empty((room, BINS, BINS), np.float32)
    )
    start, null = 0, NullCurves._make([*(curves.astype(np.float32) for curves in null[:-1]), null.size_below])
    while start < len(tile.ys):
        start, settled, count = _sieve(binned, strata, tile, bars, null, space, start, histogram, left)
        yield settled, Survivors(*(field[:count] for field in left))


@kernel
def _sieve(
    binned: Binned,
    strata: Strata,
    tile: Tile,
    bars: Bars,
    null: NullCurves,
    space: _Space,
    start: int,
    histogram: Array,
    left: Survivors,
) -> tuple[int, int, int]:
    """Take panels from `start` until a batch is full. Returns the next start and the two counts."""
    margins, squares = as_lane_rows(space.margins, _SIDE), as_lane_rows(space.squares, _SIDE)
    marks = as_lanes(space.marks)
    x, shared_y = as_margin(margins[0], strata), as_margin(margins[1], strata)
    halves = as_margin(margins[2], strata), as_margin(margins[3], strata)
    # Scores are orthogonal to a product of margins, so it need only be taken off large counts, for precision.
    plain = len(x.counts) == 1 and len(space.absent) <= _MOST_UNCENTRED
    pairs = as_tables(squares[0], squares[2:], plain), as_tables(squares[1], squares[2:], plain)
    for first in range(0, len(tile.xs) if start == 0 else 0, WIDE):
        panel = tile.xs[first : first + WIDE]
        fill_margin(binned, panel, space.absent, strata, as_margin(margins[4 + first // WIDE], strata))
    settled = count = 0
    facts, spare_squares = as_lanes(space.facts), squares[8:]
    while start < len(tile.ys) and count <= _BATCH:
        both, panel_has_gaps = tile.ys[start : start + 2 * WIDE], False
        panels = both[:WIDE], both[WIDE:]
        for half in range(2):
            fill_margin(binned, panels[half], space.absent, strata, halves[half])
        mark_rows(binned, both, marks)
        for partner in both:
            panel_has_gaps |= has_gaps(binned, partner)
        for position in range(start + len(both) - 1 if tile.triangular else len(tile.xs)):
            column, stored = tile.xs[position], margins[4 + position // WIDE]
            count_dense(binned, column, marks, squares)
            gappy = panel_has_gaps or has_gaps(binned, column)
            if not gappy:
                copy_lane(stored, position % WIDE, margins[0], strata, BINS, False)
            scores = one_lane(as_margin(stored, strata).scores, position % WIDE)
            mirrored = not gappy and is_mirrored(x)
            for half in range(2):
                pair, panel, y = pairs[half], panels[half], shared_y if gappy else halves[half]
                first = max(position + 1 - start - half * WIDE, 0) if tile.triangular else 0
                if first >= len(panel):
                    continue
                if gappy:
                    xs = tile.xs[position : position + 1]
                    fill_margins_from_table(binned, xs, panel, pair.observed, x, y, strata, False)
                if not plain:
                    fill_excess(pair, x, y, BINS, BINS, False)
                if mirrored:
                    fill_mirrored_by_y(pair, scores)
                elif gappy:
                    fill_by_y(pair, x.scores, BINS, BINS)
                else:
                    fill_by_y(pair, scores, BINS, BINS)
                fill_statistics(pair, x, y, BINS, BINS)
                _measure(pair, x, y, bars, null, spare_squares, facts)
                passed = _sort_out(column, panel, first, facts, pair.observed, bars, histogram, left, count)
                settled, count = settled + len(panel) - first - passed, count + passed
        start += 2 * WIDE
    return start, settled, count


@merged_subroutine
def _sort_out(
    column: int,
    panel: Ints,
    first: int,
    facts: LaneArray,
    observed: LaneArray,
    bars: Bars,
    histogram: Array,
    left: Survivors,
    count: int,
) -> int:
    """Settle the lanes from `first` on, or add them to the `count` in `left`. Returns how many were added."""
    at = count
    for lane in range(first, len(panel) if any_positive(facts[_STATUS]) else 0):
        if not _settle(one_lane(facts, lane), column, panel[lane], bars, histogram):
            left.xs[at], left.ys[at], table, kept = (
                column,
                panel[lane],
                one_lane(observed, lane),
                left.tables[at],
            )
            for a in range(BINS):
                for b in range(BINS):
                    kept[a, b] = table[a, b]
            at += 1
    return at - count


@merged_subroutine
def _measure(
    pair: Tables, x: Margin, y: Margin, bars: Bars, null: NullCurves, work: LaneArray, facts: LaneArray
) -> None:
    """Fill `facts` with each lane's range of evidence, and upper bounds on its scores."""
    rows = x.facts[ROWS]
    sure = if_positive(minimum(x.facts[ALL], y.facts[ALL]) - (BINS - 1.5), x.facts[EVEN] * y.facts[EVEN], 0.0)
    low, high = _evidence_range(pair.statistics, free_rows(x), sure, bars.least, null)
    error = _RELATIVE * high * sqrt(maximum(rows / 1000, 1.0)) * min(len(x.counts), 2) + _ABSOLUTE
    low, high = low - error, high + error
    # From `rows` up, the evidence may be capped by the number of arrangements.
    sure = if_positive(rows - 1.0 - minimum(high, CELLS * STEP), sure, 0.0)
    counted = if_positive(high - bars.least, sure, 0.0)
    facts[_STATUS] = if_positive(counted, _SURE, if_positive(sure, _UNWANTED, _UNSURE))
    facts[_LOW], facts[_HIGH] = low, high
    if any_positive(if_positive(high - lowest_listed(bars), sure, 0.0)):
        nats, facts[_NORMALIZED] = information_ceiling(pair, x, y, counted, work)
        lead = monotone_lead(pair, x, y) - 1e-3 * (1.0 + pair.statistics[0])
        unexplained = maximum(nats - _least_explained(pair.components[0, 0]), 0.0)
        facts[_NATS], facts[_NONLINEAR] = nats, unexplained + if_positive(lead, 0.0, NOT_MONOTONE) + 1e-4


@merged_subroutine
def _evidence_range(
    statistics: LaneArray, rows: Lanes, wanted: Lanes, least: float, null: NullCurves
) -> tuple[Lanes, Lanes]:
    """The evidence twice or, where the tails are steep, with the statistics nudged down and up."""
    steep, low, high = any_positive(wanted * (_STEEP_BELOW - rows)), rows, rows
    for attempt in range(1 + steep):
        for block in range(len(statistics) * steep):
            statistics[block] *= 1 + 2 * _NUDGE if attempt else 1 - _NUDGE
        high = tabulated_evidence(null, statistics, rows, wanted, least)
        low = low if attempt else high
    return low, high


@subroutine
def _least_explained(rho: Lanes) -> Lanes:
    """No more than the information of a normal pair with this rank correlation."""
    squared = minimum(rho * rho, 0.998) * (math.pi / 6) ** 2
    return -0.5 * rough_log(1.0 - 4.0 * squared * (1.0 - squared * (1 / 3))) - ROUGH_LOG_ERROR


@merged_subroutine
def _settle(facts: Array, column: int, partner: int, bars: Bars, histogram: Array) -> bool:
    """Count a pair and say so, unless it needs the float64 pass."""
    if facts[_STATUS] != _SURE:
        return bool(facts[_STATUS] == _UNWANTED)
    cell, most = cell_of(facts[_HIGH]), facts[_HIGH]
    if cell != cell_of(facts[_LOW]) or most >= bars.strongest:
        return False
    band, bar = bar_of(bars, column, partner, cell)
    if reaches(bars, band, bar, facts[_NATS], facts[_NORMALIZED], facts[_NONLINEAR], most):
        return False
    histogram[cell] += 1
    return True
