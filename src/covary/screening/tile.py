"""Testing every pair in one tile on the CPU, a panel of eight at a time."""

from typing import NamedTuple

import numpy as np

from covary.data.arrays import Array, Bools, Floats, Ints
from covary.dependence.binned import Binned, bin_count, flag_gaps, has_gaps
from covary.dependence.binning import BINS, FEWEST_ROWS
from covary.dependence.blocks import BLOCKS, Tables, fill_excess, fill_statistics
from covary.dependence.deviance import Scratch
from covary.dependence.effect import CellTerms, Merged, cell_terms
from covary.dependence.evidence import fill_evidence
from covary.dependence.margins import (
    ALL,
    CATEGORICAL,
    HOMOGENEOUS,
    ROWS,
    Margin,
    as_margin,
    complete_margin,
    copy_lane,
    margin_height,
)
from covary.dependence.strata import Strata
from covary.dependence.tails import NullCurves, null_curves
from covary.dependence.tally import tally
from covary.numerics.jit import kernel, subroutine
from covary.numerics.lanes import (
    WIDTH,
    LaneArray,
    aligned_zeros,
    as_lanes,
    if_positive,
    lane_of,
    lanes,
    minimum,
    one_lane,
)
from covary.screening.candidates import CANDIDATE, CELLS, Bars, Findings
from covary.screening.counting import BINS_PER_WORD, count_tables, mark_panel
from covary.screening.offering import offer
from covary.screening.plan import Tile


class _Space(NamedTuple):
    """A tile's working memory.

    Attributes:
        margins: x in every lane, the panel, the panel on the rows that x has, then all the x in eights.
        spare: Each lane's number, its partner's common bin, and its evidence.
    """

    margins: Array
    squares: Array
    by_stratum: Array
    one_hot: Array
    spare: Array
    absent: Bools
    groups: Ints
    cells: Floats
    cell_vectors: Array


def screen_tile(
    binned: Binned, strata: Strata, tile: Tile, bars: Bars, null: NullCurves | None = None
) -> Findings:
    """Test a tile's pairs, and return those that reach their bars."""
    columns = np.concatenate([tile.xs, tile.ys])
    bins = max(BINS, int((binned.first[columns + 1] - binned.first[columns]).max()) - 1)
    # One more than a multiple of four: room for the gaps, and rows that do not crowd a few cache sets.
    side, rows = (bins + 3) // 4 * 4 + 1, len(strata.of_row)
    cells = aligned_zeros(4, side * side // WIDTH + 1)
    space = _Space(
        aligned_zeros(3 + -(-len(tile.xs) // WIDTH), margin_height(strata), side),
        aligned_zeros(10, side, side),
        aligned_zeros(3, side, len(strata.sizes) + 3),
        aligned_zeros(-(-bins // BINS_PER_WORD), rows, dtype=np.uint64),
        aligned_zeros(3),
        np.zeros(rows, dtype=bool),
        np.zeros((2, side), dtype=np.int64),
        cells.reshape(4, -1),
        cells,
    )
    histogram, found = np.zeros(CELLS, dtype=np.int32), np.empty(tile.pairs, dtype=CANDIDATE)
    tested, count = _screen_tile(
        binned, strata, tile, bars, null or null_curves(), cell_terms(), space, histogram, found
    )
    occupied = np.flatnonzero(histogram != 0)
    return Findings(tested, occupied, histogram[occupied], found[:count].copy())


@kernel
def _screen_tile(
    binned: Binned,
    strata: Strata,
    tile: Tile,
    bars: Bars,
    null: NullCurves,
    terms: CellTerms,
    space: _Space,
    histogram: Array,
    found: Array,
) -> tuple[int, int]:
    margins, squares, by_stratum = (
        as_lanes(space.margins),
        as_lanes(space.squares),
        as_lanes(space.by_stratum),
    )
    one_hot, spare, evidence = as_lanes(space.one_hot), as_lanes(space.spare), space.spare[2]
    pair = Tables(
        squares[0], squares[1], squares[2], squares[3], squares[4], squares[5], squares[6, 0, :BLOCKS]
    )
    work = Scratch(squares[7], squares[8], squares[9], by_stratum[0], by_stratum[1], by_stratum[2])
    merged = Merged(space.groups, space.cells, as_lanes(space.cell_vectors))
    x, whole_y, shared_y = (
        as_margin(margins[0], strata),
        as_margin(margins[1], strata),
        as_margin(margins[2], strata),
    )
    for start in range(0, len(tile.xs), WIDTH):
        panel = tile.xs[start : start + WIDTH]
        _fill_margin(binned, panel, space.absent, strata, as_margin(margins[3 + start // WIDTH], strata))
    tested = count = 0
    for start in range(0, len(tile.ys), WIDTH):
        panel, panel_has_gaps = tile.ys[start : start + WIDTH], False
        y_bins = _fill_margin(binned, panel, space.absent, strata, whole_y)
        for lane in range(WIDTH):
            space.spare[0, lane] = start + lane
            space.spare[1, lane] = binned.common[panel[lane]] if lane < len(panel) else -1
            panel_has_gaps |= lane < len(panel) and has_gaps(binned, panel[lane])
        mark_panel(binned, panel, one_hot, 1)
        for position in range(start + len(panel) - 1 if tile.triangular else len(tile.xs)):
            column = tile.xs[position]
            x_bins, y = bin_count(binned, column), whole_y
            count_tables(binned, column, one_hot, y_bins, spare[1], whole_y.totals, pair.observed)
            if panel_has_gaps or has_gaps(binned, column):
                y = shared_y
                _shared_margins(
                    binned, column, panel, space.absent, strata, pair.observed, x, y, whole_y, y_bins
                )
            else:
                copy_lane(margins[3 + position // WIDTH], position % WIDTH, margins[0], strata, x_bins)
            everything = fill_excess(pair, x, y, x_bins, y_bins)
            fill_statistics(pair, x, y, x_bins, y_bins, everything)
            wanted = minimum(minimum(x.facts[ALL], y.facts[ALL]), x.facts[ROWS] - (FEWEST_ROWS - 1))
            wanted = if_positive(
                minimum(wanted, spare[0] - position if tile.triangular else wanted), 1.0, 0.0
            )
            fill_evidence(pair, x, y, x_bins, y_bins, wanted, bars.least, null, work, evidence)
            for lane in range(len(panel)):
                tested += int(lane_of(wanted, lane))
            count = offer(
                binned, column, panel, pair, x, y, x_bins, y_bins, wanted, everything, evidence,
                bars, terms, merged, histogram, found, count,
            )  # fmt: skip
        mark_panel(binned, panel, one_hot, 0)
    return tested, count


@subroutine
def _fill_margin(binned: Binned, panel: Ints, absent: Bools, strata: Strata, margin: Margin) -> int:
    """The margins of up to eight variables, each on its own rows. Returns the most bins among them."""
    _clear(margin.counts)
    bins = 0
    for lane in range(len(panel)):
        tally(binned, panel[lane], -1, absent, strata, one_lane(margin.counts, lane))
        one_lane(margin.facts, lane)[CATEGORICAL] = binned.categorical[panel[lane]]
        one_lane(margin.facts, lane)[HOMOGENEOUS] = binned.homogeneous[panel[lane]]
        bins = max(bins, bin_count(binned, panel[lane]))
    complete_margin(margin, strata, bins)
    return bins


@subroutine
def _shared_margins(
    binned: Binned,
    column: int,
    panel: Ints,
    absent: Bools,
    strata: Strata,
    observed: LaneArray,
    x: Margin,
    y: Margin,
    whole_y: Margin,
    y_bins: int,
) -> None:
    """Both margins of each pair, on the rows where both variables have values."""
    x_bins = bin_count(binned, column)
    _clear(x.counts)
    _clear(y.counts)
    if len(x.counts) == 1:
        for a in range(x_bins):
            in_row = lanes(0.0)
            for b in range(y_bins):
                in_row += observed[a, b]
                y.counts[0, b] += observed[a, b]
            x.counts[0, a] = in_row
    else:
        for lane in range(len(panel)):
            for one, other, counts in ((column, panel[lane], x.counts), (panel[lane], column, y.counts)):
                flag_gaps(binned, other, absent, True)
                tally(binned, one, other, absent, strata, one_lane(counts, lane))
                flag_gaps(binned, other, absent, False)
    x.facts[CATEGORICAL] = lanes(1.0 * binned.categorical[column])
    x.facts[HOMOGENEOUS] = lanes(1.0 * binned.homogeneous[column])
    y.facts[CATEGORICAL], y.facts[HOMOGENEOUS] = whole_y.facts[CATEGORICAL], whole_y.facts[HOMOGENEOUS]
    complete_margin(x, strata, x_bins)
    complete_margin(y, strata, y_bins)


@subroutine
def _clear(counts: LaneArray) -> None:
    for row in range(len(counts)):
        for a in range(counts.shape[1]):
            counts[row, a] = lanes(0.0)
