"""A density on an even grid that shows its bulk, whatever its outliers and tails."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from covary.data.arrays import Floats
from covary.data.errors import DataError, as_count
from covary.distributions.arguments import as_finite

if TYPE_CHECKING:
    from covary.distributions.distribution import Distribution

_MOST_CELLS = 1 << 26
# A view reaches at most this many interquartile ranges past the quartiles, to show a tail.
_FENCE = 12


@dataclass(frozen=True, eq=False)
class Grid:
    """`density[i, j]` is the density at (`axes[0][i]`, `axes[1][j]`); matplotlib wants its transpose."""

    names: tuple[str, ...]
    axes: tuple[Floats, ...]
    density: Floats

    @property
    def points(self) -> Floats:
        """The coordinates, in the shape of `density` with a last axis of variables."""
        return mesh(self.axes).reshape(*self.density.shape, -1)

    @property
    def mass(self) -> float:
        """The mass in view, by the trapezoid rule."""
        total = self.density
        for axis in reversed(self.axes):
            total = np.asarray(np.trapezoid(total, axis))
        return float(total)

    def __repr__(self) -> str:
        sides = (
            f"{n!r}: {len(a)} from {a[0]:.4g} to {a[-1]:.4g}"
            for n, a in zip(self.names, self.axes, strict=True)
        )
        return f"Grid({', '.join(sides)})"


def grid(model: "Distribution", size: int | Sequence[int], limits: ArrayLike | None) -> Grid:
    width = model.dimensions
    sizes = [
        as_count("size", count, 2)
        for count in (size if isinstance(size, Sequence | np.ndarray) else [size] * width)
    ]
    if len(sizes) != width:
        raise DataError(f"size= needs one number, or one for each of {width} variables, not {len(sizes)}.")
    if math.prod(sizes) > _MOST_CELLS:
        raise DataError(
            f"A grid of {width} variables at size={size} has over {_MOST_CELLS:,} points. Lower size=, or "
            "take a marginal first."
        )
    ends = model._extent() if limits is None else np.atleast_2d(as_finite("limits=", limits))
    if ends.shape != (width, 2) or (ends[:, 0] >= ends[:, 1]).any():
        raise DataError(f"limits= needs a rising (low, high) for each of {width} variables, not {limits!r}.")
    axes = tuple(np.linspace(low, high, count) for (low, high), count in zip(ends, sizes, strict=True))
    return Grid(model.names, axes, model._grid_density(axes))


def mesh(axes: Sequence[Floats]) -> Floats:
    """Every combination of the axes' values, one to a row, with the last changing fastest."""
    return np.stack(np.meshgrid(*axes, indexing="ij", copy=False), axis=-1).reshape(-1, len(axes))


def bulk_limits(points: Floats, support: Floats | None = None) -> Floats:
    """(d, 2) limits that take in typical points with a margin, but not far outliers or long thin tails."""
    limits = np.empty((points.shape[1], 2))
    for at, column in enumerate(np.sort(points.T, axis=1)):
        start, low, high, end = column[(np.array([0.05, 0.25, 0.75, 0.95]) * len(column)).astype(int)]
        reach = _FENCE * ((high - low) or (end - start) or (column[-1] - column[0]))
        # A population of a twentieth or more is no outlier, however far away it lies.
        fence = min(low - reach, start - (end - start) / 2), max(high + reach, end + (end - start) / 2)
        near = column[np.searchsorted(column, fence[0]) : np.searchsorted(column, fence[1], side="right")]
        first, last = near[len(near) // 10_000], near[-1 - len(near) // 10_000]
        margin = 0.05 * (last - first) or 0.5 * (abs(first) or 1)
        limits[at] = first - margin, last + margin
    return limits if support is None else np.clip(limits, support[:, :1], support[:, 1:])
