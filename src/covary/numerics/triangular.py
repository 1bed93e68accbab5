"""Multiplying many rows by a triangular matrix: Mahalanobis distances, and correlated normal draws."""

import numpy as np
from scipy.linalg import blas

from covary.data.arrays import Floats
from covary.numerics.jit import kernel, subroutine
from covary.numerics.lane_math import log
from covary.numerics.lanes import WIDTH, LaneArray, aligned_zeros, as_lanes, lanes, sqrt
from covary.numerics.row_blocks import FEWEST_FOR_KERNEL, blocks, fixed, gather, map_blocks

# With more variables the matrix leaves the cache, and BLAS is faster.
_WIDEST_KERNEL = 320
# A tile holds this many values, so that it stays in the nearest cache.
_TILE_VALUES = 1024


def squared_lengths(points: Floats, centre: Floats, lower: Floats) -> Floats:
    """|lower @ (x - centre)|^2 for each row x."""
    if points.size < FEWEST_FOR_KERNEL:
        white = (points - centre) @ lower.T
        return np.einsum("ij,ij->i", white, white)  # type: ignore[no-any-return]
    lengths = np.empty(len(points))
    if len(centre) > _WIDEST_KERNEL:
        for rows in blocks(points):
            white = _multiply(np.subtract(points[rows], centre, order="C"), lower)
            np.vecdot(white, white, out=lengths[rows])
        return lengths
    centre, padded = fixed(centre), _padded(lower)
    map_blocks(lambda at: _lengths(fixed(points[at]), centre, padded, _tile(padded), lengths[at]), points)
    return lengths


def correlated_normals(count: int, rng: np.random.Generator, centre: Floats, lower: Floats) -> Floats:
    """`count` rows of centre + lower @ y, for independent standard normal y."""
    draws = np.empty((count, len(centre)))
    if draws.size < FEWEST_FOR_KERNEL:
        return rng.standard_normal(out=draws) @ lower.T + centre
    key, padded = rng.integers(1 << 32, size=4).tolist(), _padded(lower)

    def fill(rows: slice) -> None:
        stream = np.random.Generator(np.random.SFC64(np.random.SeedSequence(key, spawn_key=(rows.start,))))
        fill_normal(draws[rows].reshape(-1), stream)
        if len(centre) <= _WIDEST_KERNEL:
            _colour(draws[rows], fixed(centre), padded, _tile(padded))

    map_blocks(fill, draws)
    if len(centre) > _WIDEST_KERNEL:
        np.add(_multiply(draws, lower), centre, out=draws)
    return draws


def fill_normal(values: Floats, rng: np.random.Generator) -> None:
    """Fill a flat array with standard normal values, by the method of Box and Muller, which vectorises."""
    whole = len(values) - len(values) % (2 * WIDTH)
    _box_muller(rng.random(out=values[:whole]).reshape(-1, 2, WIDTH))
    rng.standard_normal(out=values[whole:])


def _multiply(rows: Floats, lower: Floats) -> Floats:
    """rows @ lower.T, in place."""
    return blas.dtrmm(1.0, lower.T, rows.T, trans_a=True, overwrite_b=True).T  # type: ignore[no-any-return]


def _padded(lower: Floats) -> Floats:
    return np.pad(np.ascontiguousarray(lower), (0, -len(lower) % 4))


def _tile(padded: Floats) -> Floats:
    return aligned_zeros(len(padded), 2 * max(1, _TILE_VALUES // (2 * WIDTH * len(padded))))


@kernel
def _box_muller(uniform: Floats) -> None:
    pairs = as_lanes(uniform)
    for at in range(len(uniform)):
        radius = sqrt(-2.0 * log(1.0 - pairs[at, 0]))
        # Taylor's series give the sine and cosine of half the angle to the last digit.
        half = (pairs[at, 1] - 0.5) * np.pi
        square, sine, cosine = half * half, lanes(1.0), lanes(1.0)
        for order in range(20, 0, -2):
            sine = 1.0 - sine * (square * (1.0 / (order * (order + 1))))
            cosine = 1.0 - cosine * (square * (1.0 / (order * (order - 1))))
        sine = sine * half
        pairs[at, 0] = radius * (cosine * cosine - sine * sine)
        pairs[at, 1] = radius * (2.0 * sine * cosine)


@subroutine
def _transform(tile: LaneArray, lower: Floats) -> None:
    """tile = lower @ tile, in blocks of 4 x 2 vectors that stay in registers. Last rows go first."""
    for i in range(len(lower) - 4, -1, -4):
        for t in range(0, tile.shape[1], 2):
            a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = lanes(0.0)
            for j in range(np.uint64(i + 4)):
                a, b = tile[j, t], tile[j, t + 1]
                c0, c1, c2, c3 = lower[i, j], lower[i + 1, j], lower[i + 2, j], lower[i + 3, j]
                a0, a1, a2, a3 = a0 + a * c0, a1 + a * c1, a2 + a * c2, a3 + a * c3
                b0, b1, b2, b3 = b0 + b * c0, b1 + b * c1, b2 + b * c2, b3 + b * c3
            tile[i, t], tile[i + 1, t], tile[i + 2, t], tile[i + 3, t] = a0, a1, a2, a3
            tile[i, t + 1], tile[i + 1, t + 1], tile[i + 2, t + 1], tile[i + 3, t + 1] = b0, b1, b2, b3


@kernel
def _lengths(points: Floats, centre: Floats, lower: Floats, tile: Floats, lengths: Floats) -> None:
    vectors, flat = as_lanes(tile), tile.reshape(len(tile), -1)
    for start in range(0, len(points), flat.shape[1]):
        rows = points[start : start + flat.shape[1]]
        # An infinite coordinate in the last tile may have left NaN in the padding.
        for j in range(len(centre), len(tile)):
            for t in range(tile.shape[1]):
                vectors[j, t] = lanes(0.0)
        gather(rows, centre, flat)
        _transform(vectors, lower)
        for t in range(tile.shape[1]):
            total = lanes(0.0)
            for j in range(len(centre)):
                total += vectors[j, t] * vectors[j, t]
            vectors[0, t] = total
        out = lengths[start : start + len(rows)]
        for t in range(len(rows)):
            out[t] = flat[0, t]


@kernel
def _colour(points: Floats, centre: Floats, lower: Floats, tile: Floats) -> None:
    vectors, flat, zero = as_lanes(tile), tile.reshape(len(tile), -1), np.zeros(len(centre))
    for start in range(0, len(points), flat.shape[1]):
        rows = points[start : start + flat.shape[1]]
        gather(rows, zero, flat)
        _transform(vectors, lower)
        for j in range(len(centre)):
            shift = centre[j]
            for t in range(len(rows)):
                rows[t, j] = shift + flat[j, t]
