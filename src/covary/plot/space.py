"""Three-dimensional views: a density as a surface, and ellipsoids around data."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps, ticker

from covary.data.arrays import Floats
from covary.data.errors import DataError
from covary.distributions.distribution import Distribution
from covary.distributions.ellipse import Ellipse
from covary.distributions.histogram import Histogram
from covary.plot.canvas import Canvas, Plot, Target
from covary.plot.marks import dot_style
from covary.plot.scene import Scene
from covary.plot.style import BLUE, MUTED, PLAIN, RED, SEQUENTIAL, group_styles, shortened, wrapped

_MOST_DOTS = 5000
_SCALED_NAMES = {"linear": "{}", "log": "log10 {}", "log1p": "log(1 + {})"}


def surface(scene: Scene, model: Distribution, marginals: bool, target: Target) -> Plot:
    """The density as a height. The margins stand on the back walls, scaled to the same height."""
    if scene.groups:
        raise DataError("A surface shows one distribution, so it does not go with by=.")
    with Canvas(target, (5.4, 4.6)) as canvas:
        ax = space_panel(canvas, scene)
        peak = _columns(ax, scene, model) if isinstance(model, Histogram) else _sheet(ax, scene, model)
        (left, _), (_, back) = scene.view
        for at in range(2 * marginals):
            margin = model.marginal(at).grid(400, limits=scene.view[at])
            along, heights = margin.axes[0], peak * margin.density / (margin.density.max() or 1)
            floor = (along, np.full_like(along, back)) if at == 0 else (np.full_like(along, left), along)
            ax.plot(*floor, heights, color=MUTED, linewidth=1, zorder=0)
        ax.set_zlim(0, 1.02 * peak or 1)
        ax.set_zlabel("Density")
        return canvas.finish({"density": model}, scene.notes)


def ellipsoids(ax: Any, scene: Scene, shapes: Mapping[str, Sequence[Ellipse]]) -> list[str]:
    """Draw each group's points and ellipsoids, and say what was left out."""
    count = len(scene.points)
    shown = scene.in_view & (np.random.default_rng(0).permutation(count) < _MOST_DOTS)
    groups = scene.rows(shown).each_group()
    for (name, group), (colour, marker) in zip(groups.items(), group_styles(len(groups)), strict=True):
        style = dot_style(4 * int(shown.sum()), ax)
        ax.scatter(*group.points.T, color=colour, marker=marker, depthshade=False, **style)
        shell = colour if scene.groups else RED if count else BLUE
        for shape in shapes.get(name, ()):
            mesh = np.moveaxis(shape.outline(49), -1, 0)
            ax.plot_surface(*mesh, color=shell, alpha=0.09, linewidth=0, shade=False, rstride=2, cstride=2)
            ax.plot_wireframe(*mesh, color=shell, alpha=0.45, linewidth=0.5, rstride=6, cstride=6)
    return [f"The dots are {_MOST_DOTS:,} of {count:,} points, at random."] * (count > _MOST_DOTS)


def space_panel(canvas: Canvas, scene: Scene) -> Any:
    ax: Any = canvas.panel("joint", projection="3d")
    ax.computed_zorder = False
    ax.view_init(elev=24, azim=-58)
    ax.set_box_aspect((4, 4, 3), zoom=0.88)
    ax.tick_params(labelsize="small", pad=1)
    for axis in (ax.xaxis, ax.yaxis, ax.zaxis):
        axis.set_pane_color((0.97, 0.97, 0.97, 1))
        axis.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 5, 10]))
    for letter, variable in zip("xyz", scene.variables, strict=False):
        axis = getattr(ax, f"{letter}axis")
        axis.set_label_text(wrapped(_SCALED_NAMES[variable.scale.name].format(variable.name), 30), **PLAIN)
        if variable.labels is not None:
            axis.set_ticks(range(len(variable.labels)), map(shortened, variable.labels), **PLAIN)
        getattr(ax, f"set_{letter}lim")(variable.view)
    return ax


def _sheet(ax: Any, scene: Scene, model: Distribution) -> float:
    grid = model.grid(90, limits=scene.view)
    x, y = np.moveaxis(grid.points, -1, 0)
    style = {"cmap": SEQUENTIAL, "linewidth": 0, "antialiased": False, "rasterized": True}
    ax.plot_surface(x, y, grid.density, rstride=1, cstride=1, zorder=1, **style)
    return float(grid.density.max())


def _columns(ax: Any, scene: Scene, model: Histogram) -> float:
    """A column on each filled cell, since a sheet would invent slopes between them."""
    x, y = (np.clip(edges, *view) for edges, view in zip(model.edges, scene.view, strict=True))
    i, j = np.nonzero(model.density * np.outer(np.diff(x), np.diff(y)))
    heights: Floats = model.density[i, j]
    if not len(heights):
        raise DataError("limits= leaves none of the histogram in view.")
    colours = colormaps[SEQUENTIAL](0.15 + 0.85 * heights / heights.max())
    ax.bar3d(x[i], y[j], 0, np.diff(x)[i], np.diff(y)[j], heights, color=colours, zorder=1)
    return float(heights.max())
