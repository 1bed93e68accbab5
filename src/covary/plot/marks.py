"""Showing rows of data and densities: dots, tiles and the margins' bars and curves."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, LogNorm, Normalize, to_rgba_array
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from covary.data.arrays import Floats, Ints
from covary.distributions.distribution import Distribution
from covary.distributions.histogram import Histogram
from covary.numerics.binning import count_cells
from covary.numerics.bulk import row_groups
from covary.plot.scene import Scene
from covary.plot.style import BLUE, SEQUENTIAL, group_styles, legend
from covary.plot.variable import Variable

# Above this many marks, an SVG or PDF holds them as one image.
MOST_VECTORS = 3000
# Dots closer than one part in this many of the view cover each other, so only the top one is drawn.
_PIXELS = 500
GREYS = LinearSegmentedColormap.from_list("greys", ["#E6E6E6", "#606060"])


def dot_style(count: int, ax: Axes) -> dict[str, Any]:
    """Dots that shrink and fade as they multiply, and as the panel shrinks."""
    room = min(1.0, ax.bbox.width / ax.figure.dpi / 3)
    return {
        "s": float(np.clip(320 * room / np.sqrt(max(count, 1)), 1.5, 26)),
        "alpha": float(np.clip(9 * max(count, 1) ** -0.36, 0.3, 0.85)),
        "linewidths": 0,
        "rasterized": count > MOST_VECTORS,
    }


def dots(ax: Axes, scene: Scene, colour: Any = BLUE, *, among: int | None = None) -> None:
    """A dot for each row, coloured by group. Rows with the same values make one dot of greater area.

    `among` is the number of rows to size the dots for, if not these.
    """
    scene = scene.rows(scene.in_view)
    if not len(scene.points):
        return
    codes = (
        np.argmax(list(scene.groups.values()), axis=0) if scene.groups else np.zeros(len(scene.points), int)
    )
    looks = group_styles(len(scene.groups)) if scene.groups else [(colour, "o")]
    points, repeats = _jittered(scene), np.ones(len(codes), dtype=np.int64)
    if scene.tied or len(points) <= MOST_VECTORS:
        _, first, repeats = np.unique(
            row_groups(np.column_stack([points, codes])), return_index=True, return_counts=True
        )
        points, codes = points[first], codes[first]
    # The shuffle keeps any one group from lying on top, and large dots go underneath.
    order = np.random.default_rng(0).permutation(len(points))
    order = order[np.argsort(-repeats[order], kind="stable")]
    style = dot_style(among or len(order), ax)
    order = order[_uppermost(points[order], scene.view)] if len(order) > 50_000 else order
    points, codes = _spread(scene, points[order], codes[order]), codes[order]
    sizes = _sizes(ax, scene, repeats[order], style.pop("s"))
    colours, markers = to_rgba_array([look[0] for look in looks]), np.array([look[1] for look in looks])
    for marker in dict.fromkeys(markers.tolist()):
        own = markers[codes] == marker
        # One colour and size lets matplotlib stamp a single marker, which is many times as fast.
        colouring = colours[codes[own]] if scene.groups else colours
        size = sizes[own] if np.ptp(sizes) else sizes[0]
        ax.scatter(*scene.unscaled(points[own]), s=size, c=colouring, marker=marker, **style)  # type: ignore[misc]


def group_key(ax: Axes, scene: Scene, **place: Any) -> None:
    handles = [key_dot(*look) for look in group_styles(len(scene.groups))]
    legend(ax, handles, list(scene.groups), scene.grouping, handlelength=1, **place)


def key_dot(colour: Any, marker: str) -> Line2D:
    return Line2D([], [], color=colour, marker=marker, linestyle="", markeredgewidth=0)


def swatch(colour: Any, alpha: float) -> Patch:
    return Patch(color=colour, alpha=alpha, linewidth=0)


def density_dots(ax: Axes, scene: Scene, model: Distribution) -> ScalarMappable:
    """Dots coloured by the density where they lie, with the densest on top."""
    points = scene.points[scene.in_view]
    style = dot_style(len(points), ax)
    style["alpha"] = 1
    if len(points) > 20_000:
        points = points[_uppermost(points, scene.view)]
    density = model.pdf(points)
    order = np.argsort(density)
    x, y = scene.unscaled(points[order])
    return ax.scatter(x, y, c=density[order], cmap=SEQUENTIAL, vmin=0, **style)


def usual_bins(scene: Scene) -> int:
    return int(np.clip(1.8 * len(scene.points) ** (1 / 3), 10, 160))


def cell_edges(scene: Scene, bins: Sequence[int] | None = None) -> list[Floats]:
    """The edges of a heat map of the view: finer with more rows, and one cell for each of a few counts."""
    counts = bins or [variable.enough(usual_bins(scene)) for variable in scene.variables]
    return [v.edges(count, v.view) for v, count in zip(scene.variables, counts, strict=True)]


def filling(edges: Floats, view: Floats) -> Floats:
    """The edges, continued to the ends of the view by cells like their outermost."""
    below = np.arange(edges[0], view[0] - (edges[1] - edges[0]), edges[0] - edges[1])[:0:-1]
    above = np.arange(edges[-1], view[1] + (edges[-1] - edges[-2]), edges[-1] - edges[-2])[1:]
    return np.concatenate([below, edges, above])


def count_tiles(ax: Axes, scene: Scene, edges: Sequence[Floats], **options: Any) -> ScalarMappable:
    """Each cell coloured by its number of rows, on a log scale if a few cells would outshine the rest."""
    counts = count_cells(scene.points, edges)[0]
    return tiles(ax, scene, edges, np.where(counts > 0, counts, np.nan), norm=shading(counts), **options)


def shading(amounts: Floats) -> Normalize:
    filled = amounts[amounts > 0]
    if len(filled) and filled.max() > 15 * np.median(filled):
        return LogNorm(max(filled.min(), 1e-7 * filled.max()), filled.max())
    return Normalize(0, filled.max(initial=0) or 1)


def tiles(ax: Axes, scene: Scene, edges: Sequence[Floats], values: Floats, **options: Any) -> ScalarMappable:
    """A heat map in which NaN is left blank."""
    x, y = (variable.scale.inverse(axis) for variable, axis in zip(scene.variables, edges, strict=True))
    return ax.pcolormesh(x, y, values.T, **{"cmap": SEQUENTIAL, "rasterized": values.size > 400, **options})


def around(centres: Floats) -> Floats:
    """The edges of cells centred on an even axis."""
    half = (centres[1] - centres[0]) / 2
    return np.append(centres - half, centres[-1] + half)


def bars(
    ax: Axes, scene: Scene, colour: Any, *, upright: bool = True, fill: bool = True
) -> tuple[Floats, Floats]:
    """A histogram of one variable, as a density. Returns its edges and heights."""
    (variable,), count = scene.variables, len(scene.points)
    usual = int(np.clip(2.5 * count ** (1 / 3), 10, 100))
    edges = variable.edges(variable.enough(usual), variable.view)
    heights = count_cells(scene.points, [edges])[0] / np.diff(edges) / max(count, 1)
    _steps(ax, variable, edges, heights, upright, color=colour, fill=fill, linewidth=0 if fill else 1.1)
    return edges, heights


def curve(
    ax: Axes,
    variable: Variable,
    model: Distribution,
    colour: Any,
    *,
    upright: bool = True,
    fill: bool = False,
) -> None:
    """The density of a distribution of one variable."""
    if isinstance(model, Histogram):
        _steps(ax, variable, model.edges[0], model.density, upright, color=colour, linewidth=1.2)
        if fill:
            _steps(ax, variable, model.edges[0], model.density, upright, color=colour, fill=True, alpha=0.15)
        return
    grid = model.grid(400, limits=variable.view)
    along = variable.scale.inverse(grid.axes[0])
    ax.plot(*((along, grid.density) if upright else (grid.density, along)), color=colour, linewidth=1.2)
    if fill:
        shade = ax.fill_between if upright else ax.fill_betweenx
        shade(along, grid.density, color=colour, alpha=0.15, linewidth=0)


def with_points(scene: Scene, points: Floats) -> Scene:
    """Other points, such as a model's draws, on the same axes. They need not fall on the data's steps."""
    variables = tuple(replace(variable, tally=None, tied=False) for variable in scene.variables)
    return Scene(variables, points)


def _steps(ax: Axes, variable: Variable, edges: Floats, heights: Floats, upright: bool, **style: Any) -> None:
    orientation: Any = "vertical" if upright else "horizontal"
    ax.stairs(heights, variable.scale.inverse(edges), orientation=orientation, **style)


def _uppermost(points: Floats, view: Floats) -> Ints:
    """The last of the points in each pixel, in their own order."""
    cells = np.clip((points - view[:, 0]) * (_PIXELS / np.ptp(view, axis=1)), 0, _PIXELS).astype(int)
    top = np.full((_PIXELS + 1) ** 2, -1)
    np.maximum.at(top, cells[:, 0] * (_PIXELS + 1) + cells[:, 1], np.arange(len(points)))
    return np.sort(top[top >= 0])


def _jittered(scene: Scene) -> Floats:
    """Points spread within their category, where position means nothing, if the other axis is smooth."""
    categorical = np.array([variable.labels is not None for variable in scene.variables])
    if not categorical.any() or all(variable.tied for variable in scene.variables):
        return scene.points
    return scene.points + categorical * np.random.default_rng(0).uniform(-0.2, 0.2, scene.points.shape)  # type: ignore[no-any-return]


def _spread(scene: Scene, points: Floats, codes: Ints) -> Floats:
    """Groups stand in a ring around a pair of tied values, so that none hides another."""
    if len(scene.groups) < 2 or not all(variable.tied for variable in scene.variables):
        return points
    turn = 2 * np.pi * codes / len(scene.groups)
    reach = 0.25 * np.minimum(list(map(_pitch, scene.variables)), 0.2 * np.ptp(scene.view, axis=1))
    return points + reach * np.column_stack([np.cos(turn), np.sin(turn)])  # type: ignore[no-any-return]


def _sizes(ax: Axes, scene: Scene, repeats: Ints, single: float) -> Floats:
    """Areas in proportion to the repeats, or to the power of them that lets the largest fit its place."""
    room = min(0.08, *(np.array(list(map(_pitch, scene.variables))) / np.ptp(scene.view, axis=1)))
    largest = max((72 * ax.bbox.width / ax.figure.dpi * room) ** 2 / (1 + bool(scene.groups)), 6 * single)
    return single * repeats ** min(1.0, np.log(largest / single) / np.log(max(repeats.max(), 2)))


def _pitch(variable: Variable) -> float:
    """The gap between the two lowest values of a tied variable."""
    if variable.tally is None or not variable.tied or len(variable.tally.values) < 2:
        return float(np.ptp(variable.view))
    return float(np.ptp(variable.tally.values[:2]))
