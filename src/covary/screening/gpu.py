"""The sieve for a GPU: tables by matrix products, in the array API so that it also runs on NumPy.

Like the CPU's sieve, it only counts the pairs that are sure to miss every list. The others go back with their
tables to the CPU's float64 pass, which gives every figure.
"""

import threading
from collections.abc import Iterator
from typing import Any

import numpy as np

from covary.data.arrays import Array, Ints
from covary.dependence.binned import Binned
from covary.dependence.binning import BINS, FEWEST_ROWS
from covary.dependence.margins import ALL
from covary.dependence.strata import Strata
from covary.numerics.devices import free_bytes, look_up, to_host
from covary.numerics.threads import spans
from covary.screening.candidates import BANDS, BY_NONLINEAR, CELLS, CELLS_PER_BAND, NOT_MONOTONE, STEP, Bars
from covary.screening.gpu_bounds import block_statistics, ceilings, evidence_range, plainly_monotone, short_of
from covary.screening.gpu_margins import Columns, Margins, margins_from_totals, upload
from covary.screening.plan import Tile
from covary.screening.sieve import Survivors

# Counts up to here are exact in float16.
_ROWS_AT_ONCE = 2048
# Working bytes for each cell of a pair's table, and for the pair itself.
_PER_CELL, _PER_PAIR = 72, 2000
# Threads take turns, since one batch may fill all the room.
_TURN = threading.Lock()


class DeviceSieve:
    """Keeps each block of columns on the device while there is room."""

    def __init__(self, xp: Any, binned: Binned, strata: Strata) -> None:
        self.xp, self._binned, self._strata = xp, binned, strata
        self._room, self._blocks = free_bytes(xp) // 4, dict[int, Columns]()

    def __call__(self, tile: Tile, bars: Bars, histogram: Array) -> Iterator[tuple[int, Survivors]]:
        """Batches of survivors, with the number of pairs that were settled instead."""
        x, y = self._block(tile.xs), self._block(tile.ys)
        cells = x.margins.inverse.shape[1] * y.margins.inverse.shape[1]
        for part in spans(
            len(tile.xs), max(self._room // ((_PER_CELL * cells + _PER_PAIR) * len(tile.ys)), 1)
        ):
            with _TURN:
                found = self._sieve(tile, part, x.part(part), y, bars, histogram)
            yield found

    def _block(self, columns: Ints) -> Columns:
        block = self._blocks.get(int(columns[0])) or upload(self.xp, self._binned, self._strata, columns)
        size = block.codes.size + 8 * sum(field.size for field in block.margins)
        if (len(self._blocks) + 1) * size < self._room:
            self._blocks[int(columns[0])] = block
        return block

    def _sieve(
        self, tile: Tile, part: slice, xs: Columns, ys: Columns, bars: Bars, histogram: Array
    ) -> tuple[int, Survivors]:
        xp, observed = self.xp, self._count(xs, ys)
        after = xp.arange(len(tile.ys)) + (0 if tile.triangular else len(tile.xs))
        wanted = xp.arange(part.start, part.stop)[:, None] < after
        x, y, known, rows = self._margins(observed, xs, ys)
        known = known & wanted & (x.rows >= FEWEST_ROWS) & (x.freedom[..., ALL] * y.freedom[..., ALL] > 0)
        statistics, rho = block_statistics(xp, observed, x, y)
        even = x.even & y.even
        settled = known & ~even & short_of(xp, bars.least, statistics, x, y, rows)
        even = even & known & (x.freedom[..., ALL] == BINS - 1) & (y.freedom[..., ALL] == BINS - 1)
        if bool(xp.any(even)):
            low, high = evidence_range(xp, statistics, x)
            cell = xp.astype(xp.clip(high / STEP, 0.0, CELLS - 1.0), xp.int64)
            # From `rows` up, the evidence may be capped by the number of arrangements.
            sure = even & (low >= xp.astype(cell, xp.float64) * STEP) & (high < x.rows - 1)
            sure = sure & (low >= bars.least) & (high < bars.strongest)
            settled = settled | (even & (high < bars.least))
            if bool(xp.any(sure)):
                nats, normalized, rest = ceilings(xp, observed[sure], rho[sure])
                nonlinear = xp.where(plainly_monotone(xp, statistics, x, y)[sure], rest, rest + NOT_MONOTONE)
                scores, cell = (nats, normalized, nonlinear, high[sure]), cell[sure]
                settled[sure] = counted = ~self._reaches(bars, tile.xs[part], tile.ys, sure, cell, scores)
                # The others go to a cell past the last.
                cells, counts = map(to_host, xp.unique_counts(xp.where(counted, cell, CELLS)))
                histogram[cells[cells < CELLS]] += counts[cells < CELLS].astype(histogram.dtype)
        left = wanted & ~settled
        (i, j), tables = map(to_host, xp.nonzero(left)), np.ascontiguousarray(to_host(observed[left]))
        return int(xp.count_nonzero(settled)), Survivors(tile.xs[part][i], tile.ys[j], tables)

    def _count(self, x: Columns, y: Columns) -> Any:
        """[x, y, bin of x, bin of y] in float32."""
        xp, x_shape, y_shape = self.xp, x.margins.inverse.shape, y.margins.inverse.shape
        narrow = xp.float16 if hasattr(xp, "cuda") else xp.float32

        def one_hot(codes: Any, bins: int) -> Any:
            marks = codes[:, None, :] == xp.arange(bins, dtype=xp.int8)[:, None]
            return xp.reshape(xp.astype(marks, narrow), (-1, codes.shape[1]))

        total = xp.zeros((x.margins.inverse.size, y.margins.inverse.size), dtype=xp.float32)
        for rows in spans(x.codes.shape[1], _ROWS_AT_ONCE):
            total += one_hot(x.codes[:, rows], x_shape[1]) @ one_hot(y.codes[:, rows], y_shape[1]).T
        return xp.permute_dims(xp.reshape(total, (*x_shape, *y_shape)), (0, 2, 1, 3))

    def _margins(self, observed: Any, xs: Columns, ys: Columns) -> tuple[Margins, Margins, Any, range]:
        """Both margins, the pairs for which they hold, and the numbers of rows that those may have."""
        xp, rows = self.xp, len(self._strata.of_row)
        complete = xs.complete[:, None] & ys.complete[None, :]
        # Within strata, a pair's table does not give its margins, so the CPU takes those that have gaps.
        if xs.margins.counts.shape[1] > 1 or bool(xp.all(complete)):
            x = Margins(*(field[:, None, ...] for field in xs.margins))
            return x, Margins(*(field[None, ...] for field in ys.margins)), complete, range(rows, rows + 1)
        x, y = (margins_from_totals(xp, xp.sum(observed, axis=axis, dtype=xp.float64)) for axis in (3, 2))
        return x, y, xp.ones_like(complete), range(FEWEST_ROWS, rows + 1)

    def _reaches(
        self, bars: Bars, xs: Ints, ys: Ints, chosen: Any, cell: Any, scores: tuple[Any, ...]
    ) -> Any:
        """As `offering.reaches` for the `chosen` pairs. `scores` are in the order of `RANKINGS`."""
        xp, main = self.xp, self.xp.asarray(bars.main.ravel())
        band = xp.clip((cell - round(bars.least / STEP)) // CELLS_PER_BAND, 0, BANDS - 1)
        x_bar, y_bar = (
            look_up(xp, main, look_up(xp, xp.asarray(side % len(bars.main) * BANDS), places) + band)
            for side, places in zip((xs, ys), xp.nonzero(chosen), strict=True)
        )
        missed = scores[BY_NONLINEAR] >= look_up(
            xp, xp.asarray(np.maximum(bars.nonlinear, NOT_MONOTONE)), band
        )
        return (scores[bars.ranking] >= xp.minimum(x_bar, y_bar)) | missed
