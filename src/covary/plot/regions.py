"""Contours, each labelled with the mass that it holds."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.patheffects import withStroke

from covary.data.arrays import Floats
from covary.distributions.distribution import Distribution
from covary.distributions.levels import LevelSet
from covary.plot.scene import Scene
from covary.plot.style import INK, percent

_LABEL_BOX = {"boxstyle": "round,pad=0.12", "facecolor": "white", "edgecolor": "none", "alpha": 0.92}


def level_sets(model: Distribution, masses: Sequence[float]) -> list[LevelSet]:
    """The distinct regions, smallest first. One cell of a histogram may hold several of the masses."""
    return list({region.log_density: region for region in map(model.level_set, masses)}.values())


def contours(
    ax: Axes,
    scene: Scene,
    regions: Sequence[LevelSet],
    colour: Any,
    *,
    fill: bool = False,
    label: bool = True,
) -> None:
    outlines(
        ax,
        scene,
        [(percent(region.mass), region.paths) for region in regions],
        colour,
        fill=fill,
        label=label,
    )


def outlines(
    ax: Axes,
    scene: Scene,
    nested: Sequence[tuple[str, Sequence[Floats]]],
    colour: Any,
    *,
    fill: bool = False,
    label: bool = True,
) -> None:
    """Draw nested regions, given smallest first as (label, rings). The view plays no part in their shape."""
    nested = [(text, rings) for text, rings in nested if len(rings)]
    for depth, (text, rings) in enumerate(reversed(nested)):
        path = Path.make_compound_path(
            *(Path(np.column_stack(scene.unscaled(ring)), closed=True) for ring in rings)
        )
        strength = 0.14 + 0.56 * depth / max(len(nested) - 1, 1)
        face = tuple(1 - strength * (1 - np.array(to_rgb(colour)))) if fill else "none"
        # A pale casing keeps the line visible over a heat map.
        casing = [] if fill else [withStroke(linewidth=2.2, foreground="white", alpha=0.6)]
        style: dict[str, Any] = {
            "facecolor": face,
            "edgecolor": colour,
            "linewidth": 0.8 if fill else 1.2,
            "path_effects": casing,
        }
        # add_artist, unlike add_patch, does not walk every segment to widen the axes' limits.
        ax.add_artist(PathPatch(path, zorder=2, label=f"_region {text}", **style))
    if label:
        _label(ax, scene, nested)


def _label(ax: Axes, scene: Scene, nested: Sequence[tuple[str, Sequence[Floats]]]) -> None:
    """Put each label on its longest ring in view, as far as can be from other lines and labels."""
    low, extent = scene.view[:, 0], np.ptp(scene.view, axis=1)
    stops = [[_along((ring - low) / extent) for ring in rings] for _, rings in nested]
    placed = np.empty((0, 2))
    for at, (text, _) in enumerate(nested):
        spots = max((ring[(np.abs(ring - 0.5) < 0.46).all(axis=1)] for ring in stops[at]), key=len)
        if not len(spots):
            continue
        others = np.vstack(
            [np.empty((0, 2)), *(ring for k, rings in enumerate(stops) if k != at for ring in rings)]
        )
        clearance = np.minimum(_nearest(spots, others), 0.06) + 2 * np.minimum(_nearest(spots, placed), 0.13)
        best = spots[np.argmax(clearance + 0.005 * spots.sum(axis=1))]
        placed = np.vstack([placed, best])
        x, y = scene.unscaled(low + best * extent)
        style: dict[str, Any] = {"fontsize": "x-small", "color": INK, "bbox": _LABEL_BOX, "usetex": False}
        ax.text(float(x), float(y), text, ha="center", va="center", clip_on=True, zorder=4, **style)


def _along(ring: Floats) -> Floats:
    """Points at even steps of a hundredth of the view, or fewer along a ring that is far larger."""
    distance = np.r_[0, np.cumsum(np.linalg.norm(np.diff(ring, axis=0), axis=1))]
    steps = np.linspace(0, distance[-1], int(np.clip(100 * distance[-1], 1, 1000)))
    return np.column_stack([np.interp(steps, distance, column) for column in ring.T])


def _nearest(spots: Floats, others: Floats) -> Floats:
    others = others[:: 1 + len(others) // 1000]
    return np.linalg.norm(spots[:, None] - others, axis=2).min(axis=1, initial=np.inf)  # type: ignore[no-any-return]


def listed(masses: Sequence[float]) -> str:
    *first, last = map(percent, masses)
    return f"{', '.join(first)} and {last}" if first else last
