"""What a GPU needs of a block of columns, and of the null distribution. The CPU's own routines supply it."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from covary.data.arrays import Array, Bools, Floats, Ints
from covary.dependence.binned import Binned, bin_count, bin_span
from covary.dependence.binning import BINS
from covary.dependence.blocks import BLOCKS
from covary.dependence.margins import ALL, EVEN, as_margin, margin_height
from covary.dependence.strata import Strata
from covary.dependence.tails import COMBINED, CURVE_OF_BLOCK, NullCurves, null_curves, tabulated_evidence
from covary.dependence.tally import fill_margin
from covary.numerics.jit import kernel
from covary.numerics.lanes import WIDTH, aligned_zeros, as_lanes, lanes

#: Statistics are tabulated in steps of this size, up to `_LARGEST_STATISTIC`.
STATISTIC_STEP, _LARGEST_STATISTIC = 1 / 64, 3000


class Columns(NamedTuple):
    """Arrays on the device, each with one entry per column along its first axis. See `Margin`.

    Attributes:
        codes: [column, row] the row's bin, or -1 for a gap.
        complete: Whether it has no gaps, so that these margins hold for its pairs.
        even: Whether its bins are even enough for the tabulated tails.
    """

    codes: Any
    freedom: Any
    inverse: Any
    scores: Any
    spread: Any
    counts: Any
    shares: Any
    complete: Any
    even: Any


def upload(xp: Any, binned: Binned, strata: Strata, columns: Ints) -> Columns:
    rows, bins = len(strata.of_row), int(binned.bins[columns].max())
    storage = aligned_zeros(-(-len(columns) // WIDTH), margin_height(strata), BINS + 1)
    codes = np.repeat(binned.common[columns, None].astype(np.int8), rows, axis=1)
    _describe(binned, strata, columns, np.zeros(rows, dtype=bool), storage, codes)
    by_height = np.moveaxis(storage, 0, 2).reshape(*storage.shape[1:3], -1)[..., : len(columns)]
    margin = as_margin.py_func(by_height, strata)  # type: ignore[attr-defined]
    fields = (
        margin.facts[: ALL + 1],
        margin.inverse[:bins],
        margin.scores[:, :bins],
        margin.spread,
        margin.counts[:, :bins],
        margin.shares[:, :bins],
        binned.gaps[columns] == 0,
        margin.facts[EVEN] > 0,
    )
    return Columns(xp.asarray(codes), *(xp.asarray(np.moveaxis(field, -1, 0).copy()) for field in fields))


@kernel
def _describe(
    binned: Binned, strata: Strata, columns: Ints, absent: Bools, storage: Array, codes: Array
) -> None:
    margins = as_lanes(storage)
    for start in range(0, len(columns), WIDTH):
        fill_margin(
            binned, columns[start : start + WIDTH], absent, strata, as_margin(margins[start // WIDTH], strata)
        )
    for place, column in enumerate(columns):
        for a in range(bin_count(binned, column) + 1):
            start, stop = bin_span(binned, column, a)
            for row in binned.rows[start:stop]:
                codes[place, row] = a if a < bin_count(binned, column) else -1


@cache
def evidence_table(free_rows: int) -> tuple[Floats, Floats]:
    """[curve, step] the evidence if one block had this statistic, and how far interpolation may err there."""
    steps = int(_LARGEST_STATISTIC / STATISTIC_STEP) // WIDTH
    table, grid = aligned_zeros(COMBINED, steps), aligned_zeros(steps)
    grid.flat[:] = STATISTIC_STEP * np.arange(grid.size)
    _tabulate(null_curves(), float(free_rows), grid, aligned_zeros(BLOCKS), table)
    values = table.reshape(COMBINED, -1)
    bends = np.pad(np.abs(np.diff(values, 2)), ((0, 0), (1, 2)), mode="edge")
    return values, bends[:, :-1] + bends[:, 1:] + 1e-8


@kernel
def _tabulate(null: NullCurves, rows: float, grid: Array, spare: Array, table: Array) -> None:
    statistics, steps, out = as_lanes(spare), as_lanes(grid), as_lanes(table)
    for curve in range(COMBINED):
        for step in range(len(steps)):
            for block in range(BLOCKS):
                statistics[block] = steps[step] * (1.0 if CURVE_OF_BLOCK[block] == curve else 0.0)
            out[curve, step] = tabulated_evidence(null, statistics, lanes(rows), lanes(1.0), 0.0)
