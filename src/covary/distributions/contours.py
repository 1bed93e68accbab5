"""Tracing the boundary of a two-dimensional level set.

An even grid cannot resolve both a narrow peak and a region far away, so the lines of this grid crowd where
the level set lies and skip the gaps between its parts. No view or plotting limit takes part.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from covary.data.arrays import Floats
from covary.distributions.grids import mesh
from covary.numerics.polygon import signed_area

if TYPE_CHECKING:
    from covary.distributions.distribution import Distribution

_LINES = 128
_MOST_WIDENINGS = 40


class Outline(NamedTuple):
    """Closed rings, anticlockwise except around holes, and the area within them."""

    paths: list[Floats]
    area: float


def trace(model: "Distribution", level: float) -> Outline:
    from contourpy import contour_generator

    # Draws from a little below the level surround the set, so that lines fall on both sides of its edge.
    logs, support = model._draw_logpdf, model._support()
    near = model._draws[logs >= min(level - 0.7, np.quantile(logs, 0.98))]
    slope = 0.0 if np.isfinite(support).any() else _shear(near)
    frame = np.array([[1, slope], [0, 1]])
    sheared = near @ np.linalg.inv(frame)
    axes = [_lines(column, limits) for column, limits in zip(sheared.T, support, strict=True)]
    axes = _widened(model, level, axes, frame)
    heights = model._logpdf(mesh(axes) @ frame).reshape(len(axes[0]), -1)
    generator = contour_generator(
        axes[0], axes[1], np.maximum(heights.T - level, -50), fill_type="OuterOffset"
    )
    rings = [
        ring @ frame
        for points, offsets in zip(*generator.filled(0, np.inf), strict=True)
        for ring in np.split(np.asarray(points), np.asarray(offsets)[1:-1])
    ]
    return Outline(rings, sum(map(signed_area, rings), 0.0))


def _shear(points: Floats) -> float:
    """The slope of the ridge that the points lie along, which an upright grid would break into beads."""
    low, middle, high = np.quantile(points, [0.1, 0.5, 0.9], axis=0)
    core = points[(np.abs(points - middle) <= 2 * (high - low)).all(axis=1)]
    (xx, xy), (_, yy) = np.cov(core.T)
    return float(xy / xx) if xy * xy > 0.5 * xx * yy else 0.0


def _lines(values: Floats, limits: Floats) -> Floats:
    """Grid lines spread evenly over the stretches that `values` occupy, and more where they are dense."""
    values = np.sort(values)
    gaps = np.diff(values)
    # Between the even spacing that tails need and the quantiles that peaks need; wide gaps count for little.
    step = max(1, len(values) // (8 * _LINES))
    knots = np.unique(
        np.r_[
            values[::step],
            values[-1],
            values[:-1][gaps > np.ptp(values) / _LINES],
            values[1:][gaps > np.ptp(values) / _LINES],
        ]
    )
    widths = np.diff(knots)
    effort = (
        np.r_[0, np.cumsum(np.minimum(widths, 30 * np.median(widths)) ** 0.7)] if len(widths) else np.zeros(1)
    )
    lines = np.interp(np.linspace(0, effort[-1], _LINES), effort, knots)
    # Each side of a wide gap gets a few close lines, in case the set reaches into it.
    spacing = np.diff(lines)
    usual = np.median(spacing) or 1.0
    wide = np.flatnonzero(widths > 8 * usual)
    steps = usual * np.array([0, 1, 2, 4])
    extra = np.r_[(knots[wide, None] + steps).ravel(), (knots[wide + 1, None] - steps).ravel()]
    return np.unique(np.clip(np.r_[lines, extra[: 4 * _LINES], lines[0] - steps, lines[-1] + steps], *limits))


def _widened(model: "Distribution", level: float, axes: list[Floats], frame: Floats) -> list[Floats]:
    """The axes, extended until every side of the grid lies outside the set or on the support's edge."""
    support = model._support()
    for _ in range(_MOST_WIDENINGS):
        before = sum(map(len, axes))
        for at, side in np.ndindex(2, 2):
            axis = axes[at]
            edge = [axis[[-side]] if k == at else axes[k] for k in range(2)]
            if model._logpdf(mesh(edge) @ frame).max() >= level:
                steps = (2 * side - 1) * np.ptp(axis) * np.linspace(0, 0.25, 16)
                axes[at] = np.unique(np.clip(np.r_[axis, axis[-side] + steps], *support[at]))
        if sum(map(len, axes)) == before:
            break
    return axes
