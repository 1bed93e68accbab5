"""Exact geometry on a grid of cells, each of which spreads its mass evenly."""

from collections.abc import Sequence

import numpy as np

from covary.data.arrays import Bools, Floats, Ints
from covary.numerics.binning import locate
from covary.numerics.threads import spans


def widths(edges: Floats) -> Floats:
    """The bins' widths. Those that differ only by rounding are made equal, so that equal counts tie."""
    gaps = np.diff(edges)
    usual = np.median(gaps)
    return np.where(
        np.abs(gaps - usual) <= 8 * np.spacing(np.abs(edges[:-1]) + np.abs(edges[1:]) + 100 * usual),
        usual,
        gaps,
    )


def overlaps(edges: Floats, lower: Floats, upper: Floats) -> Floats:
    """The (m, bins) share of each bin that lies in each of m intervals."""
    inside = np.minimum(upper[:, None], edges[1:]) - np.maximum(lower[:, None], edges[:-1])
    return np.maximum(inside, 0) / np.diff(edges)  # type: ignore[no-any-return]


def box_masses(masses: Floats, edges: Sequence[Floats], lower: Floats, upper: Floats) -> Floats:
    """The mass in each of the (m, d) boxes."""
    totals = np.empty(len(lower))
    for rows in spans(len(lower), max(1, 2**20 // max(len(masses), masses[0].size))):
        first, *others = (overlaps(axis, lower[rows, at], upper[rows, at]) for at, axis in enumerate(edges))
        left = first @ masses.reshape(len(masses), -1)
        for shares in others:
            left = (shares[:, None] @ left.reshape(*shares.shape, -1))[:, 0]
        totals[rows] = left[:, 0]
    return totals


def common_edges(first: Floats, second: Floats) -> Floats:
    """Both sets of edges, without the slivers between two that differ only by rounding."""
    edges = np.union1d(first, second)
    sliver = 1e-9 * min(np.diff(first).min(), np.diff(second).min()) + 4 * np.spacing(np.abs(edges[1:]))
    return edges[np.r_[True, np.diff(edges) > sliver]]


def regridded(masses: Floats, edges: Sequence[Floats], finer: Sequence[Floats]) -> Floats:
    """The masses on edges that include the present ones."""
    for at, (old, new) in enumerate(zip(edges, finer, strict=True)):
        bins = locate(old, (new[:-1] + new[1:]) / 2)
        shares = np.where(bins >= 0, np.diff(new) / np.diff(old)[bins], 0)
        masses = np.moveaxis(np.moveaxis(masses, at, -1)[..., bins] * shares, -1, at)
    return masses


def enclosed_mass(masses: Floats, edges: Sequence[Floats], starts: Floats, ends: Floats) -> float:
    """The mass within anticlockwise segments, by Green's theorem, whose integrand is linear within a cell."""
    x_edges, y_edges = edges
    to_left, total = np.cumsum(masses, axis=0) - masses, 0.0
    for start, step in zip(starts, ends - starts, strict=True):
        crossings = [(axis - at) / move for axis, at, move in zip(edges, start, step, strict=True) if move]
        times = np.unique(np.clip(np.concatenate([[0, 1], *crossings]), 0, 1))
        x, y = (start + (times[:-1, None] + times[1:, None]) / 2 * step).T
        x = np.clip(x, x_edges[0], x_edges[-1])
        i, j = locate(x_edges, x), locate(y_edges, y)
        swept = to_left[i, j] + masses[i, j] * (x - x_edges[i]) / np.diff(x_edges)[i]
        total += step[1] * np.diff(times) @ np.where(j >= 0, swept / np.diff(y_edges)[j], 0)
    return total


def staircase(chosen: Bools, edges: Sequence[Floats]) -> list[Floats]:
    """Closed rings round the chosen cells of a two-dimensional grid, anticlockwise except around holes."""
    from contourpy import contour_generator

    # With each cell doubled, every contour vertex is nearest to one corner of a cell.
    doubled = np.pad(chosen.T.repeat(2, axis=0).repeat(2, axis=1), 1).astype(float)
    rings = []
    for points, offsets in zip(
        *contour_generator(z=doubled, fill_type="OuterOffset").filled(0.6, 2), strict=True
    ):
        for ring in np.split(np.asarray(points // 2, dtype=int), offsets[1:-1]):
            corners = ring[np.r_[True, np.diff(ring, axis=0).any(axis=1)]]
            rings.append(np.column_stack([axis[at] for axis, at in zip(edges, corners.T, strict=True)]))
    return rings


def peaks(heights: Floats) -> Ints:
    """The (k, d) index of one cell in each plateau that is higher than all its neighbours."""
    from scipy import ndimage

    tops = (heights > 0) & (heights == ndimage.maximum_filter(heights, size=3, mode="constant"))
    # A plateau that leads on to higher ground has a cell at its own height that is not a top.
    shoulders = tops & (
        heights == ndimage.maximum_filter(np.where(tops, 0, heights), size=3, mode="constant")
    )
    # Touching by a corner counts, until the corners are too many to list.
    touching = ndimage.generate_binary_structure(heights.ndim, heights.ndim if heights.ndim <= 4 else 1)
    plateaus, cells = ndimage.label(tops, touching)[0], np.argwhere(tops)
    order = np.argsort(plateaus[tops], kind="stable")
    sizes = np.bincount(plateaus[tops])[1:]
    middles = cells[order[np.cumsum(sizes) - sizes // 2 - 1]]
    return middles[~np.isin(np.arange(1, len(sizes) + 1), plateaus[shoulders])]
