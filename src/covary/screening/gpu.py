"""The sieve for a GPU: tables by matrix products, in the array API so that it also runs on NumPy.

Like the CPU's sieve, it only counts the pairs that are sure to miss every list. The others go back with their
tables to the CPU's float64 pass, which gives every figure.
"""

import math
import threading
from collections.abc import Iterator
from functools import reduce
from typing import Any

import numpy as np
from scipy import special

from covary.data.arrays import Array, Ints
from covary.dependence.binned import Binned
from covary.dependence.binning import BINS, equal_part
from covary.dependence.blocks import BLOCKS, X_REACH, Y_REACH
from covary.dependence.ceiling import AT_ONE, FALL, LAG, PLATEAU, RISE, START
from covary.dependence.effect import information_bins
from covary.dependence.margins import ALL, PER_FREEDOM, REACHES
from covary.dependence.shape import RIVALS
from covary.dependence.strata import Strata
from covary.dependence.tails import CURVE_OF_BLOCK
from covary.numerics.devices import free_bytes, to_host
from covary.numerics.threads import spans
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
from covary.screening.gpu_columns import STATISTIC_STEP, Columns, evidence_table, upload
from covary.screening.plan import Tile
from covary.screening.sieve import Survivors

# Counts up to here are exact in float16.
_ROWS_AT_ONCE = 2048
_BYTES_PER_CELL, _SLACK = 64, 1e-6


def _freedom(x: Columns, y: Columns, block: int) -> Any:
    return x.freedom[:, None, X_REACH[block]] * y.freedom[None, :, Y_REACH[block]]


class DeviceSieve:
    """Keeps each block of columns on the device while there is room. Threads take turns at the device."""

    def __init__(self, xp: Any, binned: Binned, strata: Strata) -> None:
        self.xp, self._binned, self._strata = xp, binned, strata
        self._room, self._blocks, self._turn = free_bytes(xp) // 3, dict[int, Columns](), threading.Lock()
        self._tables: tuple[Any, ...] | None = None

    def __call__(self, tile: Tile, bars: Bars, histogram: Array) -> Iterator[tuple[int, Survivors]]:
        """Batches of survivors, with the number of pairs that were settled instead."""
        x, y = self._block(tile.xs), self._block(tile.ys)
        cells = x.inverse.shape[1] * y.inverse.shape[1] * len(tile.ys)
        for part in spans(len(tile.xs), max(self._room // (_BYTES_PER_CELL * cells), 1)):
            with self._turn:
                found = self._sieve(
                    tile, part, Columns(*(field[part, ...] for field in x)), y, bars, histogram
                )
            yield found

    def _block(self, columns: Ints) -> Columns:
        block = self._blocks.get(int(columns[0])) or upload(self.xp, self._binned, self._strata, columns)
        if (len(self._blocks) + 1) * len(columns) * len(self._strata.of_row) < self._room:
            self._blocks[int(columns[0])] = block
        return block

    def _sieve(
        self, tile: Tile, part: slice, x: Columns, y: Columns, bars: Bars, histogram: Array
    ) -> tuple[int, Survivors]:
        xp, xs = self.xp, tile.xs[part]
        observed = self._count(x, y)
        statistics, rho = self._statistics(observed, x, y)
        after = xp.arange(len(tile.ys)) + (0 if tile.triangular else len(tile.xs))
        wanted = xp.arange(part.start, part.stop)[:, None] < after
        complete = wanted & x.complete[:, None] & y.complete[None, :]
        x_full, y_full = (side.even & (side.freedom[:, ALL] == BINS - 1) for side in (x, y))
        even = complete & x_full[:, None] & y_full[None, :]
        settled = complete & self._plainly_independent(statistics, x, y, bars.least)
        if bool(xp.any(even)):
            low, high = self._evidence(statistics)
            cell = xp.astype(xp.clip(high / STEP, 0.0, CELLS - 1.0), xp.int64)
            sure = even & (low >= xp.astype(cell, xp.float64) * STEP) & (high < len(self._strata.of_row) - 1)
            nats, normalized, unexplained = self._ceilings(observed, rho, x, y)
            nonlinear = xp.where(
                self._plainly_monotone(statistics, x, y), unexplained, unexplained + NOT_MONOTONE
            )
            scores = nats, normalized, nonlinear
            counted = sure & (low >= bars.least) & ~self._reaches(bars, xs, tile.ys, cell, high, *scores)
            cells, counts = xp.unique_counts(cell[counted])
            histogram[to_host(cells)] += to_host(counts).astype(histogram.dtype)
            settled = settled | counted | (even & (high < bars.least))
        left = wanted & ~settled
        i, j = map(to_host, xp.nonzero(left))
        tables = to_host(xp.astype(observed[left], xp.float32))
        return int(xp.count_nonzero(settled)), Survivors(xs[i], tile.ys[j], np.ascontiguousarray(tables))

    def _count(self, x: Columns, y: Columns) -> Any:
        """[x, y, bin of x, bin of y]."""
        xp = self.xp
        narrow = xp.float16 if hasattr(xp, "cuda") else xp.float32

        def one_hot(side: Columns, rows: slice) -> Any:
            marks = side.codes[:, None, rows] == xp.arange(side.inverse.shape[1], dtype=xp.int8)[:, None]
            return xp.reshape(xp.astype(marks, narrow), (-1, rows.stop - rows.start))

        total = xp.zeros((x.inverse.size, y.inverse.size), dtype=xp.float32)
        for rows in spans(x.codes.shape[1], _ROWS_AT_ONCE):
            total += one_hot(x, rows) @ one_hot(y, rows).T
        return xp.permute_dims(xp.reshape(total, (*x.inverse.shape, *y.inverse.shape)), (0, 2, 1, 3))

    def _statistics(self, observed: Any, x: Columns, y: Columns) -> tuple[list[Any], Any]:
        """As `fill_statistics`, with the monotone component."""
        xp = self.xp
        fitted = x.counts[:, None, ...].mT @ y.shares[None, ...]
        excess = xp.astype(observed, xp.float64) - fitted
        by_y = x.scores[:, None, ...] @ excess
        components = by_y @ y.scores[None, ...].mT
        by_x = (excess @ y.scores[None, :, :1, :].mT)[..., 0]
        statistics = []
        for block, (x_reach, y_reach) in enumerate(zip(X_REACH, Y_REACH, strict=True)):
            if x_reach == ALL:
                squares = xp.sum(by_x**2 * x.inverse[:, None, :], axis=-1)
            elif y_reach == ALL:
                squares = xp.sum(by_y[..., 0, :] ** 2 * y.inverse[None, ...], axis=-1)
            else:
                squares = xp.sum(components[..., : REACHES[x_reach], : REACHES[y_reach]] ** 2, axis=(-2, -1))
            mean = (x.spread[..., x_reach] * x.spread[..., PER_FREEDOM]) @ y.spread[..., y_reach].T
            scaled = squares * _freedom(x, y, block) / xp.clip(mean, 1e-14, None)
            statistics.append(xp.where(mean > 1e-14, scaled, 0.0))
        return statistics, components[..., 0, 0]

    def _plainly_independent(self, statistics: list[Any], x: Columns, y: Columns, least: float) -> Any:
        """Uneven pairs that no block's chi-square tail makes significant; the deviance only raises p."""
        xp = self.xp
        needed = xp.asarray(special.chdtri(np.maximum(np.arange(BINS**2), 1), math.exp(-least)) - _SLACK)
        short = ~(x.even[:, None] & y.even[None, :])
        for block in range(BLOCKS):
            freedom = xp.astype(_freedom(x, y, block), xp.int64)
            short = short & (statistics[block] < self._look_up(needed, freedom))
        return short

    def _plainly_monotone(self, statistics: list[Any], x: Columns, y: Columns) -> Any:
        rivals = (RIVALS[block] * (statistics[block] - _freedom(x, y, block)) for block in range(BLOCKS))
        return statistics[0] > reduce(self.xp.maximum, rivals) + _SLACK

    def _evidence(self, statistics: list[Any]) -> tuple[Any, Any]:
        """Bounds on the evidence of even pairs."""
        xp, lows, highs = self.xp, [], []
        if self._tables is None:
            free_rows = round(1.01 + np.maximum(self._strata.sizes - 1 - self._strata.spent, 1).sum())
            self._tables = tuple(map(xp.asarray, evidence_table(free_rows)))
        values, errors = self._tables
        for statistic, curve in zip(statistics, CURVE_OF_BLOCK, strict=True):
            place = xp.clip(statistic / STATISTIC_STEP, 0.0, values.shape[1] - 2.0)
            step = xp.astype(place, xp.int64)
            start, stop = self._look_up(values[curve, :], step), self._look_up(values[curve, :], step + 1)
            found, error = (
                start + (place - xp.floor(place)) * (stop - start),
                self._look_up(errors[curve, :], step),
            )
            lows.append(found - error)
            highs.append(xp.where(place < values.shape[1] - 2, found + error, math.inf))
        return reduce(xp.maximum, lows), reduce(xp.maximum, highs)

    def _ceilings(self, observed: Any, rho: Any, x: Columns, y: Columns) -> tuple[Any, Any, Any]:
        """Upper bounds on MI, on MI over the entropies, and on what correlation misses; see `ceiling`."""
        xp, rows = self.xp, len(self._strata.of_row)
        count = information_bins(rows)
        groups = [equal_part(2 * a + 1, BINS, count) for a in range(BINS)]
        merge = xp.asarray(1.0 * (np.arange(count)[:, None] == groups))
        shares = [
            xp.sum(side.counts[:, : side.spread.shape[1], :], axis=1) @ merge.T / rows for side in (x, y)
        ]
        counts = merge @ xp.astype(observed, xp.float64) @ merge.T
        means = rows * shares[0][:, None, :, None] * shares[1][None, :, None, :]
        ratios = xp.clip(counts - LAG, AT_ONE, None) / xp.clip(means, 1e-100, None)
        bias = xp.clip(xp.minimum(RISE * means, START - FALL * means), 0.0, PLATEAU)
        nats = (
            xp.clip(xp.sum(counts * xp.log(ratios) - bias, axis=(-2, -1)) + count - 0.5, 0.0, None) / rows
            + _SLACK
        )
        x_entropy, y_entropy = (-xp.sum(own * xp.log(xp.clip(own, 1e-100, None)), axis=1) for own in shares)
        correlation = 2 * xp.sin(math.pi / 6 * xp.clip(xp.abs(rho), 0.0, 0.999))
        unexplained = xp.clip(nats + 0.5 * xp.log1p(-(correlation**2)), 0.0, None)
        return nats, nats / xp.sqrt(x_entropy[:, None] * y_entropy[None, :]), unexplained

    def _reaches(
        self,
        bars: Bars,
        xs: Ints,
        ys: Ints,
        cell: Any,
        evidence: Any,
        nats: Any,
        normalized: Any,
        nonlinear: Any,
    ) -> Any:
        xp = self.xp
        band = xp.clip((cell - round(bars.least / STEP)) // CELLS_PER_BAND, 0, BANDS - 1)
        x_bars, y_bars = (xp.asarray(bars.main[side % len(bars.main)]) for side in (xs, ys))
        bar = xp.minimum(
            xp.take_along_axis(x_bars, band, axis=1), xp.take_along_axis(y_bars, band.T, axis=1).T
        )
        score = {BY_MI: nats, BY_NORMALIZED: normalized, BY_NONLINEAR: nonlinear}.get(bars.ranking, evidence)
        missed = nonlinear >= self._look_up(xp.asarray(np.maximum(bars.nonlinear, NOT_MONOTONE)), band)
        return (score >= bar) | missed | (evidence >= bars.strongest)

    def _look_up(self, table: Any, places: Any) -> Any:
        return self.xp.reshape(self.xp.take(table, self.xp.reshape(places, (-1,))), places.shape)
