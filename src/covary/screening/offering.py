"""Counting a panel's p-values, and describing the pairs that could still make one of the lists."""

import math

from covary.data.arrays import Array, Floats, Ints
from covary.dependence.binned import Binned
from covary.dependence.blocks import Tables
from covary.dependence.effect import CellTerms, Merged, information, most_information
from covary.dependence.margins import ROWS, Margin
from covary.dependence.shape import CURVED, GROUPS, direction, monotone_lead, shape_of
from covary.numerics.jit import merged_subroutine, subroutine
from covary.numerics.lanes import Lanes, if_positive, lane_of, lanes
from covary.screening.candidates import (
    BANDS,
    BY_MI,
    BY_NONLINEAR,
    BY_NORMALIZED,
    CELLS,
    CELLS_PER_BAND,
    NOT_MONOTONE,
    STEP,
    Bars,
)


@subroutine
def offer(
    binned: Binned,
    xs: Ints,
    panel: Ints,
    pair: Tables,
    x: Margin,
    y: Margin,
    x_bins: int,
    y_bins: int,
    wanted: Lanes,
    evidence: Floats,
    bars: Bars,
    terms: CellTerms,
    merged: Merged,
    histogram: Array,
    found: Array,
    count: int,
) -> int:
    """Add the `wanted` lanes to the histogram and to `found`, and return how many that now holds.

    `xs` has one variable for all lanes, or one for each.
    """
    prepared, monotone, ceiling = False, lanes(0.0), lanes(0.0)
    for lane in range(len(panel)):
        if evidence[lane] < bars.least or not lane_of(wanted, lane):
            continue
        if not prepared:
            monotone = if_positive(monotone_lead(pair, x, y), 1.0, 0.0)
            ceiling = most_information(pair, x, y, x_bins, y_bins)
            prepared = True
        column, partner, cell = xs[min(lane, len(xs) - 1)], panel[lane], cell_of(evidence[lane])
        histogram[cell] += 1
        band, bar = bar_of(bars, column, partner, cell)
        strong, most = evidence[lane] >= bars.strongest, lane_of(ceiling, lane)
        best_case = most if lane_of(monotone, lane) else most + NOT_MONOTONE
        if not (strong or reaches(bars, band, bar, most, 1.0, best_case, evidence[lane])):
            continue
        shape = direction(pair, lane)
        if not lane_of(monotone, lane):
            peaks = binned.peak[column], binned.peak[partner]
            shape = shape_of(pair, x, y, x_bins, y_bins, lane, peaks, merged.cells)
        bonus = NOT_MONOTONE if CURVED <= shape < GROUPS else 0.0
        if not (strong or reaches(bars, band, bar, most, 1.0, most + bonus, evidence[lane])):
            continue
        nats, normalized = information(pair, x, y, x_bins, y_bins, lane, terms, merged)
        # What a normal pair with the same rank correlation would show.
        correlation = 2 * math.sin(math.pi / 6 * min(abs(lane_of(pair.components[0, 0], lane)), 0.999))
        explained = 0.0 if shape == GROUPS else -0.5 * math.log1p(-(correlation**2))
        nonlinear = max(nats - explained, 0.0) + bonus
        if strong or reaches(bars, band, bar, nats, normalized, nonlinear, evidence[lane]):
            kept = found[count]
            kept["x"], kept["y"], kept["n"], kept["shape"] = (
                column,
                partner,
                lane_of(x.facts[ROWS], lane),
                shape,
            )
            kept["mi"], kept["normalized"], kept["nonlinear"] = nats, normalized, nonlinear
            kept["evidence"] = evidence[lane]
            count += 1
    return count


@subroutine
def cell_of(evidence: float) -> int:
    return int(min(evidence * (1 / STEP), CELLS - 1))


@merged_subroutine
def lowest_listed(bars: Bars) -> float:
    """The evidence at which the first band with any room in the lists begins."""
    band = 0
    while band < BANDS and bars.nonlinear[band] == math.inf:
        band += 1
    return bars.least + band * CELLS_PER_BAND * STEP


@subroutine
def bar_of(bars: Bars, column: int, partner: int, cell: int) -> tuple[int, float]:
    """A pair's band of evidence, and the score that it needs in the main ranking."""
    band = min((cell - int(bars.least * (1 / STEP))) // CELLS_PER_BAND, BANDS - 1)
    if len(bars.main) > 1:
        return band, min(bars.main[column, band], bars.main[partner, band])
    return band, bars.main[0, band]


@subroutine
def reaches(
    bars: Bars, band: int, bar: float, mi: float, normalized: float, nonlinear: float, evidence: float
) -> bool:
    score = evidence
    if bars.ranking == BY_MI:
        score = mi
    elif bars.ranking == BY_NORMALIZED:
        score = normalized
    elif bars.ranking == BY_NONLINEAR:
        score = nonlinear
    return score >= bar or nonlinear >= max(bars.nonlinear[band], NOT_MONOTONE)
