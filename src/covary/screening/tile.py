"""Testing every pair in one tile on the CPU, a panel of eight at a time."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import numpy as np

from covary.data.arrays import Array, Bools, Floats, Ints
from covary.dependence.binned import Binned, bin_count, has_gaps
from covary.dependence.binning import BINS, FEWEST_ROWS
from covary.dependence.blocks import as_tables, fill_by_y, fill_excess, fill_statistics
from covary.dependence.deviance import Scratch
from covary.dependence.effect import CellTerms, Merged, cell_terms
from covary.dependence.evidence import fill_evidence
from covary.dependence.margins import (
    ALL,
    ROWS,
    as_margin,
    copy_lane,
    margin_height,
)
from covary.dependence.strata import Strata
from covary.dependence.tails import NullCurves, null_curves
from covary.dependence.tally import (
    Memo,
    fill_margin,
    fill_margins_from_rows,
    fill_margins_from_table,
    make_memo,
)
from covary.numerics.jit import kernel, subroutine
from covary.numerics.lanes import (
    WIDTH,
    aligned_zeros,
    as_lanes,
    if_positive,
    lane_of,
    minimum,
)
from covary.screening.candidates import CANDIDATE, CELLS, Bars, Findings, joined
from covary.screening.counting import BINS_PER_WORD, count_tables, mark_panel
from covary.screening.offering import offer
from covary.screening.plan import Tile
from covary.screening.sieve import Survivors, sieve

_NO_TABLES = np.empty((0, BINS, BINS), dtype=np.float32)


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
    fitted: Floats
    memo: Memo


def screen_tile(
    binned: Binned,
    strata: Strata,
    tile: Tile,
    bars: Bars,
    null: NullCurves | None = None,
    first_pass: Callable[[Tile, Bars, Array], Iterable[tuple[int, Survivors]]] | None = None,
) -> Findings:
    """Test a tile's pairs, and return those that reach their bars. `first_pass` replaces the CPU's sieve."""
    null, histogram = null or null_curves(), np.zeros(CELLS, dtype=np.int32)
    first_pass = first_pass or (partial(sieve, binned, strata, null) if tile.sieved else None)
    space, tested, found = _make_space(binned, strata, tile, not first_pass), 0, []
    for settled, left in first_pass(tile, bars, histogram) if first_pass else [(0, None)]:
        part, tables = (Tile(left.xs, left.ys, False), left.tables) if left else (tile, _NO_TABLES)
        kept = np.empty(len(tables) if left else tile.pairs, dtype=CANDIDATE)
        examined, count = _screen_tile(
            binned, strata, part, tables, bars, null, cell_terms(), space, histogram, kept
        )
        tested += settled + examined
        found.append(kept[:count])
    occupied = np.flatnonzero(histogram != 0)
    return Findings(tested, occupied, histogram[occupied], joined(found))


def _make_space(binned: Binned, strata: Strata, tile: Tile, counts_itself: bool) -> _Space:
    columns = np.concatenate([tile.xs, tile.ys])
    bins = max(BINS, int((binned.first[columns + 1] - binned.first[columns]).max()) - 1)
    # One more than a multiple of four: room for the gaps, and rows that do not crowd a few cache sets.
    side, rows = (bins + 3) // 4 * 4 + 1, len(strata.of_row)
    cells = aligned_zeros(4, side * side // WIDTH + 2)
    return _Space(
        aligned_zeros(3 + counts_itself * -(-len(tile.xs) // WIDTH), margin_height(strata), side),
        aligned_zeros(10, side, side),
        aligned_zeros(3, side, len(strata.sizes) + 3),
        aligned_zeros(-(-bins // BINS_PER_WORD), counts_itself * rows, dtype=np.uint64),
        aligned_zeros(3),
        np.zeros(rows, dtype=bool),
        np.zeros((2, side), dtype=np.int64),
        cells.reshape(4, -1),
        cells,
        np.zeros((side, side)),
        make_memo(binned, strata, len(columns), side),
    )


@kernel
def _screen_tile(
    binned: Binned,
    strata: Strata,
    tile: Tile,
    tables: Array,
    bars: Bars,
    null: NullCurves,
    terms: CellTerms,
    space: _Space,
    histogram: Array,
    found: Array,
) -> tuple[int, int]:
    """The numbers of pairs tested and found. With `tables`, the tile lists the pairs that they belong to."""
    margins, squares, by_stratum = (
        as_lanes(space.margins),
        as_lanes(space.squares),
        as_lanes(space.by_stratum),
    )
    one_hot, spare, evidence = as_lanes(space.one_hot), as_lanes(space.spare), space.spare[2]
    pair = as_tables(squares[0], squares[1:], False)
    work = Scratch(squares[7], squares[8], squares[9], by_stratum[0], by_stratum[1], by_stratum[2])
    merged = Merged(space.groups, space.cells, as_lanes(space.cell_vectors), space.fitted)
    x, whole_y, shared_y = (
        as_margin(margins[0], strata),
        as_margin(margins[1], strata),
        as_margin(margins[2], strata),
    )
    listed = len(tables) > 0
    for start in range(0, 0 if listed else len(tile.xs), WIDTH):
        panel = tile.xs[start : start + WIDTH]
        fill_margin(binned, panel, space.absent, strata, as_margin(margins[3 + start // WIDTH], strata))
    tested = count = 0
    for start in range(0, len(tile.ys), WIDTH):
        panel, panel_has_gaps, y_bins, positions = tile.ys[start : start + WIDTH], False, BINS, 1
        if not listed:
            y_bins = fill_margin(binned, panel, space.absent, strata, whole_y)
            for lane in range(WIDTH):
                space.spare[0, lane] = start + lane
                space.spare[1, lane] = binned.common[panel[lane]] if lane < len(panel) else -1
                panel_has_gaps |= lane < len(panel) and has_gaps(binned, panel[lane])
            mark_panel(binned, panel, one_hot, 1)
            positions = start + len(panel) - 1 if tile.triangular else len(tile.xs)
        for position in range(positions):
            xs = tile.xs[start : start + WIDTH] if listed else tile.xs[position : position + 1]
            x_bins, y = bin_count(binned, xs[0]), shared_y
            if listed:
                _load_tables(tables[start : start + WIDTH], space.squares[0])
            else:
                count_tables(binned, xs[0], one_hot, y_bins, spare[1], whole_y.totals, pair.observed)
            if not (listed or panel_has_gaps or has_gaps(binned, xs[0])):
                y = whole_y
                copy_lane(margins[3 + position // WIDTH], position % WIDTH, margins[0], strata, x_bins, True)
            elif len(x.counts) == 1:
                x_bins, y_bins = fill_margins_from_table(
                    binned, xs, panel, pair.observed, x, y, strata, listed
                )
            else:
                x_bins, y_bins = fill_margins_from_rows(
                    binned, xs, panel, space.absent, space.memo, x, y, strata
                )
            fill_excess(pair, x, y, x_bins, y_bins, True)
            fill_by_y(pair, x.scores, x_bins, y_bins)
            fill_statistics(pair, x, y, x_bins, y_bins)
            wanted = minimum(minimum(x.facts[ALL], y.facts[ALL]), x.facts[ROWS] - (FEWEST_ROWS - 1))
            wanted = if_positive(
                minimum(wanted, spare[0] - position if tile.triangular else wanted), 1.0, 0.0
            )
            fill_evidence(pair, x, y, x_bins, y_bins, wanted, bars.least, null, work, evidence)
            for lane in range(len(panel)):
                tested += int(lane_of(wanted, lane))
            count = offer(
                binned, xs, panel, pair, x, y, x_bins, y_bins, wanted, evidence,
                bars, terms, merged, histogram, found, count,
            )  # fmt: skip
        if not listed:
            mark_panel(binned, panel, one_hot, 0)
    return tested, count


@subroutine
def _load_tables(tables: Array, observed: Array) -> None:
    for a in range(tables.shape[1]):
        for b in range(tables.shape[2]):
            for lane in range(WIDTH):
                observed[a, b, lane] = tables[min(lane, len(tables) - 1), a, b]
