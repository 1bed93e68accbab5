"""Reflection at the walls of a box, which folds all of space into it."""

from typing import NamedTuple

import numpy as np
from scipy import special

from covary.data.arrays import Floats, Ints


class Image(NamedTuple):
    """The map x -> sign * x + shift, which takes the box to one of its mirror images."""

    sign: Floats
    shift: Floats

    def of(self, points: Floats) -> Floats:
        return self.sign * points + self.shift


def images(low: float, high: float, start: float, end: float) -> Floats:
    """Rows of (sign, shift) for an interval, its neighbouring images, and all others from start to end."""
    if np.isinf(high - low):
        return np.array([(1, 0), *((-1, 2 * wall) for wall in (low, high) if np.isfinite(wall))], dtype=float)
    width = high - low
    cells = np.arange(min(np.floor((start - low) / width), -1), max(np.ceil((end - low) / width), 2))
    cells = cells[np.argsort(np.abs(cells), kind="stable")]
    odd = cells % 2 == 1
    return np.column_stack([np.where(odd, -1, 1), np.where(odd, low + high, 0) + cells * width])


def fold(points: Floats, bounds: Floats) -> Floats:
    """Each point reflected until it lies within the (d, 2) bounds."""
    folded = points.copy()
    for column, (low, high) in zip(folded.T, bounds, strict=True):
        outside = np.flatnonzero((column < low) | (column > high))
        if np.isfinite(high - low):
            inside = high - np.abs((column[outside] - low) % (2 * (high - low)) - (high - low))
        else:
            inside = 2 * (low if np.isfinite(low) else high) - column[outside]
        column[outside] = np.clip(inside, low, high)
    return folded


def mirrored(points: Floats, walls: Floats, reach: Floats) -> tuple[Floats, Ints]:
    """The points, then the mirror images of those within `reach` of the (d, 2) walls, and the row of each."""
    rows = np.arange(len(points))
    for axis in np.flatnonzero(np.isfinite(walls).any(axis=1)):
        near = [np.flatnonzero(np.abs(points[:, axis] - wall) < reach[axis]) for wall in walls[axis]]
        copies = [points[chosen] for chosen in near]
        for copy, wall in zip(copies, walls[axis], strict=True):
            copy[:, axis] = 2 * wall - copy[:, axis]
        points, rows = np.vstack([points, *copies]), np.r_[rows, rows[near[0]], rows[near[1]]]
    return points, rows


def folded_normal(
    means: Floats, sd: Floats, limits: Floats, maps: Floats, orders: int
) -> tuple[Floats, Floats, Floats]:
    """Means, variances and Hermite coefficients of normals folded into `limits`, whose images are `maps`.

    By Mehler's formula, two folded variables whose normals have correlation r have the covariance
    sum_k r^k a_k b_k, where a_k and b_k are their coefficients of order k = 1, 2, ...
    """
    moved, square = np.zeros((2, len(means)))
    coefficients = np.zeros((orders, len(means)))
    for sign, shift in maps:
        ends = np.clip((np.sort(sign * limits + shift)[:, None] - means) / sd, -40, 40)
        heights = np.exp(-0.5 * ends**2) / np.sqrt(2 * np.pi)
        mass, first = np.diff(special.ndtr(ends), axis=0)[0], heights[0] - heights[1]
        second = mass + ends[0] * heights[0] - ends[1] * heights[1]
        # Within this image, the folded value is mean + offset + slope * z for a standard normal z.
        offset, slope = sign * (means - shift) - means, sign * sd
        moved += offset * mass + slope * first
        square += offset**2 * mass + 2 * offset * slope * first + sd**2 * second
        coefficients[0] += slope * mass
        previous = np.zeros_like(heights)
        for order in range(2, orders + 1):
            coefficients[order - 1] += slope * (heights[0] - heights[1]) / np.sqrt(order * (order - 1))
            previous, heights = heights, (ends * heights - np.sqrt(order - 2) * previous) / np.sqrt(order - 1)
    return means + moved, square - moved**2, coefficients
