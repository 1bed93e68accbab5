"""Passes over many rows with a triangular matrix: distances, draws and scatter.

Each works on blocks that fit the cache. With few variables a kernel turns a tile of rows on its side, so
that its loops run along the rows and vectorise; with many, BLAS is faster. Blocks depend only on the shape,
so the thread count never changes a result.
"""

from collections.abc import Callable, Iterable
from typing import TypeVar

import numpy as np
from scipy.linalg import blas

from covary.data.arrays import Floats
from covary.numerics.jit import inline, vector_kernel
from covary.numerics.threads import spans, thread_map

Outcome = TypeVar("Outcome")

_TILE, _BLOCK = 128, 1 << 17
_WIDEST_KERNEL = 24
# Smaller jobs are not worth compiling a kernel for, or starting threads for.
_FEWEST_FOR_KERNEL, _FEWEST_FOR_THREADS = 1 << 15, 1 << 20


def squared_lengths(points: Floats, centre: Floats, lower: Floats) -> Floats:
    """|lower @ (x - centre)|^2 for each row x."""
    if points.size < _FEWEST_FOR_KERNEL:
        white = (points - centre) @ lower.T
        return np.einsum("ij,ij->i", white, white)  # type: ignore[no-any-return]
    lengths = np.empty(len(points))

    def fill(rows: slice) -> None:
        if _suits_kernel(points):
            _squared_lengths(_fixed(points[rows]), _fixed(centre), _fixed(lower), lengths[rows])
        else:
            white = _multiply(np.subtract(points[rows], centre, order="C"), lower)
            np.vecdot(white, white, out=lengths[rows])

    _map_blocks(fill, points)
    return lengths


def correlated_normals(count: int, rng: np.random.Generator, centre: Floats, lower: Floats) -> Floats:
    """`count` rows of centre + lower @ y, for independent standard normal y."""
    draws = np.empty((count, len(centre)))
    if draws.size < _FEWEST_FOR_KERNEL:
        return rng.standard_normal(out=draws) @ lower.T + centre
    key = rng.integers(1 << 32, size=4).tolist()

    def fill(rows: slice) -> None:
        stream = np.random.SeedSequence(key, spawn_key=(rows.start,))
        np.random.Generator(np.random.SFC64(stream)).standard_normal(out=draws[rows])
        if _suits_kernel(draws):
            _colour(draws[rows], _fixed(centre), _fixed(lower))

    thread_map(fill, _blocks(draws))
    if not _suits_kernel(draws):
        _map_blocks(lambda rows: np.add(_multiply(draws[rows], lower), centre, out=draws[rows]), draws)
    return draws


def block_scatters(points: Floats, weights: Floats | None) -> Iterable[tuple[float, Floats, Floats]]:
    """For each block of rows: its weight, its mean less the first row of all, and its scatter matrix."""
    origin = _fixed(points[0])

    def summarise(rows: slice) -> tuple[float, Floats, Floats]:
        if weights is None and _suits_kernel(points):
            mean, scatter = np.zeros(len(origin)), np.zeros((len(origin), len(origin)))
            _scatter(_fixed(points[rows]), origin, mean, scatter)
            return rows.stop - rows.start, mean, scatter
        offsets = points[rows] - origin
        each = np.ones(len(offsets)) if weights is None else weights[rows]
        mean = each @ offsets / each.sum()
        offsets -= mean
        if weights is not None:
            offsets *= np.sqrt(each)[:, None]
        return float(each.sum()), mean, offsets.T @ offsets

    return _map_blocks(summarise, points) if _suits_kernel(points) else map(summarise, _blocks(points))


def _map_blocks(function: Callable[[slice], Outcome], points: Floats) -> list[Outcome]:
    # BLAS has threads of its own.
    threaded = _suits_kernel(points) and points.size >= _FEWEST_FOR_THREADS
    return thread_map(function, _blocks(points), None if threaded else 1)


def _blocks(points: Floats) -> list[slice]:
    return spans(len(points), max(_BLOCK // points.shape[1], 2048))


def _suits_kernel(points: Floats) -> bool:
    return points.size >= _FEWEST_FOR_KERNEL and points.shape[1] <= _WIDEST_KERNEL


def _multiply(rows: Floats, lower: Floats) -> Floats:
    """rows @ lower.T, in place."""
    return blas.dtrmm(1.0, lower.T, rows.T, trans_a=True, overwrite_b=True).T  # type: ignore[no-any-return]


def _fixed(array: Floats) -> Floats:
    """A contiguous read-only view, so that each kernel is compiled for one kind of array."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


@inline
def _gather(rows: Floats, centre: Floats, tile: Floats) -> None:
    for j in range(rows.shape[1]):
        shift = centre[j]
        for t in range(len(rows)):
            tile[j, t] = rows[t, j] - shift


@inline
def _combine(tile: Floats, coefficients: Floats, last: int, total: Floats) -> None:
    """total = coefficients[: last + 1] @ tile[: last + 1], two rows at a time."""
    first = coefficients[0] if last % 2 == 0 else 0.0
    for t in range(_TILE):
        total[t] = first * tile[0, t]
    for j in range(1 - last % 2, last, 2):
        a, b, row_a, row_b = coefficients[j], coefficients[j + 1], tile[j], tile[j + 1]
        for t in range(_TILE):
            total[t] += a * row_a[t] + b * row_b[t]


@vector_kernel
def _squared_lengths(points: Floats, centre: Floats, lower: Floats, lengths: Floats) -> None:
    tile, white = np.zeros((len(centre), _TILE)), np.zeros(_TILE)
    for start in range(0, len(points), _TILE):
        _gather(points[start : start + _TILE], centre, tile)
        out = lengths[start : start + _TILE]
        out[:] = 0
        for i in range(len(centre)):
            _combine(tile, lower[i], i, white)
            for t in range(len(out)):
                out[t] += white[t] * white[t]


@vector_kernel
def _colour(points: Floats, centre: Floats, lower: Floats) -> None:
    tile, total, zero = np.zeros((len(centre), _TILE)), np.zeros(_TILE), np.zeros(len(centre))
    for start in range(0, len(points), _TILE):
        rows = points[start : start + _TILE]
        _gather(rows, zero, tile)
        for i in range(len(centre)):
            _combine(tile, lower[i], i, total)
            shift = centre[i]
            for t in range(len(rows)):
                rows[t, i] = shift + total[t]


@vector_kernel
def _scatter(points: Floats, origin: Floats, mean: Floats, scatter: Floats) -> None:
    """Centre each tile on its own mean, and merge it into the running moments (Chan, Golub and LeVeque)."""
    width = len(origin)
    tile, step = np.zeros((width, _TILE)), np.zeros(width)
    for seen in range(0, len(points), _TILE):
        count = min(_TILE, len(points) - seen)
        _gather(points[seen : seen + _TILE], origin, tile)
        share = count / (seen + count)
        for i in range(width):
            row, middle = tile[i], 0.0
            for t in range(count):
                middle += row[t]
            middle /= count
            for t in range(count):
                row[t] -= middle
            step[i] = middle - mean[i]
            mean[i] += share * step[i]
            for j in range(i + 1):
                other, product = tile[j], seen * share * step[i] * step[j]
                for t in range(count):
                    product += row[t] * other[t]
                scatter[i, j] += product
                scatter[j, i] = scatter[i, j]
