"""Variables and their margins on a GPU. The CPU's own routines describe whole columns."""

from typing import Any, NamedTuple

import numpy as np

from covary.data.arrays import Array, Bools, Ints
from covary.dependence.binned import Binned, bin_count, bin_span
from covary.dependence.binning import BINS
from covary.dependence.margins import (
    ALL,
    DEGREES,
    EVEN,
    LUMPIEST,
    REACHES,
    ROWS,
    THINNEST,
    as_margin,
    margin_height,
)
from covary.dependence.strata import Strata
from covary.dependence.tally import fill_margin
from covary.numerics.jit import kernel
from covary.numerics.lanes import WIDTH, aligned_zeros, as_lanes


class Margins(NamedTuple):
    """`Margin` as arrays whose first axes are [x, y], either of which may broadcast."""

    freedom: Any
    rows: Any
    even: Any
    inverse: Any
    scores: Any
    spread: Any
    counts: Any
    shares: Any


class Columns(NamedTuple):
    """Arrays on the device, each with one entry for a column along its first axis.

    Attributes:
        codes: [column, row] the row's bin, or -1 for a gap.
        complete: Whether it has no gaps.
        margins: Over its own rows, so they hold for a pair if both columns are complete.
    """

    codes: Any
    complete: Any
    margins: Margins

    def part(self, chosen: slice) -> "Columns":
        margins = Margins(*(field[chosen, ...] for field in self.margins))
        return Columns(self.codes[chosen, ...], self.complete[chosen], margins)


def upload(xp: Any, binned: Binned, strata: Strata, columns: Ints) -> Columns:
    rows, bins = len(strata.of_row), int(binned.bins[columns].max())
    storage = aligned_zeros(-(-len(columns) // WIDTH), margin_height(strata), BINS + 1)
    codes = np.repeat(binned.common[columns, None].astype(np.int8), rows, axis=1)
    _describe(binned, strata, columns, np.zeros(rows, dtype=bool), storage, codes)
    by_height = np.moveaxis(storage, 0, 2).reshape(*storage.shape[1:3], -1)[..., : len(columns)]
    own = as_margin.py_func(by_height, strata)  # type: ignore[attr-defined]
    facts = own.facts[: ALL + 1], own.facts[ROWS], own.facts[EVEN] > 0
    fields = own.inverse[:bins], own.scores[:, :bins], own.spread, own.counts[:, :bins], own.shares[:, :bins]
    margins = Margins(*(xp.asarray(np.moveaxis(field, -1, 0).copy()) for field in (*facts, *fields)))
    return Columns(xp.asarray(codes), xp.asarray(binned.gaps[columns] == 0), margins)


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


def margins_from_totals(xp: Any, totals: Any) -> Margins:
    """As `complete_margin` with nothing held fixed, for the [x, y, bin] totals of pairs that have gaps."""
    rows = xp.clip(xp.sum(totals, axis=-1, keepdims=True), 1.0, None)
    occupied, shares = xp.clip(totals, 0.0, 1.0), totals / rows
    inverse = occupied / xp.clip(totals, 1.0, None)
    free = xp.clip(xp.sum(occupied, axis=-1, keepdims=True) - 1.0, 0.0, None)
    freedom = xp.minimum(free, xp.asarray(REACHES, dtype=xp.float64))
    lumpiness = xp.sum(shares**2 * xp.clip(rows, 0.0, float(BINS)), axis=-1)
    even = (lumpiness < LUMPIEST) & (xp.max(rows * inverse, axis=-1) < THINNEST * BINS)
    spread = xp.concat([freedom, 1.0 / rows, 1.0 / xp.clip(rows - 1.0, 1.0, None)], axis=-1)
    by_stratum = (field[..., None, :] for field in (spread, totals, shares))
    return Margins(freedom, rows[..., 0], even, inverse, _scores(xp, totals, rows, free), *by_stratum)


def _scores(xp: Any, totals: Any, rows: Any, free: Any) -> Any:
    bins = np.arange(totals.shape[-1])
    positions = totals @ xp.asarray(np.sign(bins - bins[:, None]) + 1.0) / rows - 1.0
    squeeze = xp.maximum(1.0 - positions**2, 1.0 / rows) ** 0.25
    positions = xp.where(2.0 * xp.max(totals, axis=-1, keepdims=True) > rows, positions / squeeze, positions)
    scores = [xp.ones_like(totals) / xp.sqrt(rows)]
    for degree in range(DEGREES):
        score = positions * scores[-1]
        for earlier in (scores[0], *scores[:0:-1]):
            score = score - earlier * xp.sum(totals * score * earlier, axis=-1, keepdims=True)
        length = xp.sqrt(xp.clip(xp.sum(totals * score**2, axis=-1, keepdims=True), 1e-200, None))
        scores.append(xp.where((free > degree) & (totals > 0), score / length, 0.0))
    return xp.stack(scores[1:], axis=-2)
