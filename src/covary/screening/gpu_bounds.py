"""Bounds on pairs' evidence and scores, as operations on whole arrays. They only choose candidates."""

import math
from functools import lru_cache, reduce
from typing import Any

import numpy as np
from scipy import special

from covary.data.arrays import Array, Floats
from covary.dependence.binning import BINS
from covary.dependence.blocks import BLOCKS, X_REACH, Y_REACH
from covary.dependence.ceiling import AT_ONE, FALL, LAG, PLATEAU, RISE, START
from covary.dependence.effect import GROUP, ROWS_FOR_BINS, information_bins
from covary.dependence.evidence import block_weight
from covary.dependence.margins import ALL, PER_FREEDOM, REACHES
from covary.dependence.shape import RIVALS
from covary.dependence.tails import COMBINED, CURVE_OF_BLOCK, NullCurves, null_curves, tabulated_evidence
from covary.numerics.devices import look_up, to_host
from covary.numerics.jit import kernel
from covary.numerics.lanes import WIDTH, aligned_zeros, as_lanes, lanes
from covary.screening.gpu_margins import Margins

_SLACK = 1e-6
# For each number of rows, evidence is tabulated in even steps of log(1 + statistic / 8).
_STEPS, _LOG_STEP, _MOST_TABLES = 4096, 1 / 700, 256


def block_statistics(xp: Any, observed: Any, x: Margins, y: Margins) -> tuple[list[Any], Any]:
    """As `fill_statistics`, with the monotone component."""
    excess = xp.astype(observed, xp.float64) - x.counts.mT @ y.shares
    by_y = x.scores @ excess
    components, by_x = by_y @ y.scores.mT, (excess @ y.scores[..., :1, :].mT)[..., 0]
    statistics = []
    for block, (x_reach, y_reach) in enumerate(zip(X_REACH, Y_REACH, strict=True)):
        if x_reach == ALL:
            squares = xp.sum(by_x**2 * x.inverse, axis=-1)
        elif y_reach == ALL:
            squares = xp.sum(by_y[..., 0, :] ** 2 * y.inverse, axis=-1)
        else:
            squares = xp.sum(components[..., : REACHES[x_reach], : REACHES[y_reach]] ** 2, axis=(-2, -1))
        x_spread = x.spread[..., x_reach] * x.spread[..., PER_FREEDOM]
        mean = (x_spread[..., None, :] @ y.spread[..., y_reach, None])[..., 0, 0]
        scaled = squares * _freedom(x, y, block) / xp.clip(mean, 1e-14, None)
        statistics.append(xp.where(mean > 1e-14, scaled, 0.0))
    return statistics, components[..., 0, 0]


def _freedom(x: Margins, y: Margins, block: int) -> Any:
    return x.freedom[..., X_REACH[block]] * y.freedom[..., Y_REACH[block]]


def plainly_monotone(xp: Any, statistics: list[Any], x: Margins, y: Margins) -> Any:
    rivals = (RIVALS[block] * (statistics[block] - _freedom(x, y, block)) for block in range(BLOCKS))
    return statistics[0] > reduce(xp.maximum, rivals) + _SLACK


def short_of(xp: Any, least: float, statistics: list[Any], x: Margins, y: Margins, rows: range) -> Any:
    """Where no block's weighted chi-square tail reaches `least`. The deviance can only lower the evidence."""
    needed = xp.asarray(np.minimum(_needed(least, rows[0]), _needed(least, rows[-1])))
    kind = xp.astype(BINS * x.freedom[..., ALL] + y.freedom[..., ALL], xp.int64)
    return reduce(xp.logical_and, (statistics[at] < look_up(xp, needed[at, :], kind) for at in range(BLOCKS)))


@lru_cache(16)
def _needed(least: float, rows: int) -> Floats:
    """[block, BINS * freedom of x + freedom of y] the statistic that gives this evidence."""
    needed, freedoms = np.zeros((BLOCKS, BINS, BINS)), np.minimum.outer(np.arange(BINS), REACHES)
    for block, x, y in np.ndindex(needed.shape) if least else ():
        freedom = max(freedoms[x, X_REACH[block]] * freedoms[y, Y_REACH[block]], 1)
        chance = block_weight(freedoms[x], freedoms[y], rows, block) * math.exp(-least)
        needed[block, x, y] = special.chdtri(freedom, chance)
    return needed.reshape(BLOCKS, -1) - _SLACK


def evidence_range(xp: Any, statistics: list[Any], x: Margins) -> tuple[Any, Any]:
    """Bounds on the evidence, if the pairs are even."""
    free_rows = xp.astype(xp.round(1.01 + xp.sum(1.0 / x.spread[..., PER_FREEDOM], axis=-1)), xp.int64)
    tabulated = np.sort(to_host(xp.unique_values(free_rows)))[-_MOST_TABLES:]
    tables = xp.asarray(np.stack([_evidence_table(int(rows)) for rows in tabulated], axis=2))
    first = _STEPS * xp.searchsorted(xp.asarray(tabulated), free_rows)
    lows, highs = [], []
    for statistic, curve in zip(statistics, CURVE_OF_BLOCK, strict=True):
        step = xp.floor(xp.clip(xp.log1p(statistic / 8) / _LOG_STEP, 0.0, _STEPS - 1.0))
        place, own = first + xp.astype(step, xp.int64), xp.reshape(tables[:, curve, ...], (3, -1))
        start, slope, error = (look_up(xp, own[at, :], place) for at in range(3))
        found = start + slope * (statistic - 8 * xp.expm1(step * _LOG_STEP))
        lows.append(xp.where(step < _STEPS - 1, found - error, 0.0))
        highs.append(xp.where(step < _STEPS - 1, found + error, math.inf))
    return reduce(xp.maximum, lows), xp.where(
        free_rows < int(tabulated[0]), math.inf, reduce(xp.maximum, highs)
    )


@lru_cache(_MOST_TABLES)
def _evidence_table(free_rows: int) -> Floats:
    """[3, curve, step] the evidence if one block had this statistic, its slope, and how far that may err."""
    ends = 8 * np.expm1(_LOG_STEP * np.arange(_STEPS + 1))
    widths, shares = np.diff(ends), np.array([0, 1e-3, 0.5, 1 - 1e-3, 1])
    table, grid = aligned_zeros(COMBINED, 5 * _STEPS // WIDTH), aligned_zeros(5 * _STEPS // WIDTH)
    grid.flat[:] = ends[:-1, None] + widths[:, None] * shares
    _tabulate(null_curves(), float(free_rows), grid, aligned_zeros(BLOCKS), table)
    values = table.reshape(COMBINED, _STEPS, 5)
    rises = values[..., -1] - values[..., 0]
    # A line with a kink or two strays from its chord by less than its slope at either end would take it.
    errors = np.abs(np.diff(values) / np.diff(shares) - rises[..., None]).max(axis=-1)
    return np.stack([values[..., 0], rises / widths, errors + 1e-8])


@kernel
def _tabulate(null: NullCurves, rows: float, grid: Array, spare: Array, table: Array) -> None:
    statistics, steps, out = as_lanes(spare), as_lanes(grid), as_lanes(table)
    for curve in range(COMBINED):
        for step in range(len(steps)):
            for block in range(BLOCKS):
                statistics[block] = steps[step] * (1.0 if CURVE_OF_BLOCK[block] == curve else 0.0)
            out[curve, step] = tabulated_evidence(null, statistics, lanes(rows), lanes(1.0), 0.0)


def ceilings(xp: Any, tables: Any, rho: Any) -> tuple[Any, Any, Any]:
    """Upper bounds on MI, on MI over the entropies, and on what correlation misses, as in `ceiling`.

    The tables are [pair, bin, bin], and every bin is occupied.
    """
    tables = xp.astype(tables, xp.float64)
    rows = xp.sum(tables, axis=(1, 2))
    nats = normalized = xp.zeros_like(rows)
    for count in sorted(set(map(information_bins, to_host(xp.unique_values(rows))))):
        merge = xp.asarray(1.0 * (np.arange(count)[:, None] == GROUP[count]))
        counts = tables if count == BINS else merge @ tables @ merge.T
        shares = [xp.sum(counts, axis=axis) / rows[:, None] for axis in (2, 1)]
        means = (rows[:, None] * shares[0])[:, :, None] * shares[1][:, None, :]
        bias = xp.clip(xp.minimum(RISE * means, START - FALL * means), 0.0, PLATEAU)
        terms = counts * xp.log(xp.clip(counts - LAG, AT_ONE, None) / means) - bias
        found = xp.clip(xp.sum(terms, axis=(1, 2)) + count - 0.5, 0.0, None) / rows + _SLACK
        x_entropy, y_entropy = (-xp.sum(own * xp.log(own), axis=1) for own in shares)
        served = rows >= float(ROWS_FOR_BINS[count])
        nats = xp.where(served, found, nats)
        normalized = xp.where(served, found / xp.sqrt(x_entropy * y_entropy), normalized)
    correlation = 2 * xp.sin(math.pi / 6 * xp.clip(xp.abs(rho), 0.0, 0.999))
    return nats, normalized, xp.clip(nats + 0.5 * xp.log1p(-(correlation**2)), 0.0, None)
