"""One panel of two variables, and one of a single variable, as several plots use them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable

from covary.data.arrays import Floats
from covary.data.errors import DataError
from covary.distributions.distribution import Distribution
from covary.distributions.histogram import Histogram
from covary.distributions.levels import LevelSet
from covary.plot import marks, regions
from covary.plot.arguments import MASSES
from covary.plot.scene import Model, Scene
from covary.plot.style import BLUE, INK, MUTED, PALE, RED, group_styles, percent
from covary.plot.variable import Variable

KINDS = ("auto", "scatter", "density", "histogram", "contour")
_MOST_PLAIN_DOTS, _MOST_COLOURED_DOTS = 1500, 50_000
_FEWEST_FOR_CONTOURS = 10


@dataclass
class Drawn:
    """What a panel came to show: its distributions, what its colours mean, and what it had to leave out."""

    models: dict[str, Distribution] = field(default_factory=dict)
    colours: tuple[ScalarMappable, str] | None = None
    regions: list[LevelSet] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def settle_kind(scene: Scene, kind: str = "auto") -> str:
    """What "auto" stands for."""
    if kind != "auto":
        return kind
    if scene.distribution is not None:
        return "histogram" if isinstance(scene.distribution, Histogram) else "contour"
    count = len(scene.points)
    if scene.groups or (count <= _MOST_PLAIN_DOTS and not all(variable.tied for variable in scene.variables)):
        return "scatter"
    return "density" if count <= _MOST_COLOURED_DOTS and not scene.tied and scene.has_density else "histogram"


def pair_panel(
    ax: Axes,
    scene: Scene,
    kind: str,
    *,
    model: Model | None = None,
    masses: Sequence[float] | None = None,
    bins: Sequence[int] | None = None,
    label: bool = True,
) -> Drawn:
    """Draw two variables as `kind`, with contours if it, `model` or `masses` asks for them."""
    if masses is None:
        masses = MASSES if kind == "contour" or model is not None else ()
    if scene.groups:
        return _grouped(ax, scene, kind, model, masses, label)
    drawn = Drawn()
    if kind == "scatter":
        scene.need_data("kind='scatter'")
        marks.dots(ax, scene)
    elif kind == "density" and scene.distribution is None:
        drawn.models["density"] = scene.density
        drawn.colours = marks.density_dots(ax, scene, scene.density), "Density"
    elif kind != "contour" and scene.distribution is None:
        edges = marks.cell_edges(scene, bins)
        drawn.models["histogram"] = scene.histogram(edges)
        drawn.colours = marks.count_tiles(ax, scene, edges), "Count"
    elif kind != "contour":
        drawn.models["density"] = scene.density
        drawn.colours = density_tiles(ax, scene, scene.density, bins), "Density"
    if masses:
        fit = drawn.models["model" if model is not None else "density"] = scene.fitted(model)
        sets = drawn.regions = regions.level_sets(fit, masses)
        filled = kind == "contour" and (model is None or scene.distribution is None)
        if filled and scene.distribution is None:
            outside = scene.rows(~sets[-1].contains(scene.points))
            marks.dots(ax, outside, among=max(len(scene.points) // 2, 200))
        elif kind == "contour" and not filled:
            regions.contours(
                ax, scene, regions.level_sets(scene.density, masses), BLUE, fill=True, label=False
            )
        colour = BLUE if filled else INK if model is None and kind == "scatter" else RED
        regions.contours(ax, scene, sets, colour, fill=filled, label=label)
    return drawn


def density_tiles(
    ax: Axes, scene: Scene, model: Distribution, bins: Sequence[int] | None = None
) -> ScalarMappable:
    """A heat map of a distribution: a histogram's own cells, or a fine grid."""
    if isinstance(model, Histogram):
        values = np.where(model.density > 0, model.density, np.nan)
        return marks.tiles(ax, scene, model.edges, values, norm=marks.shading(model.density))
    grid = model.grid(bins or 256, limits=scene.view)
    return marks.tiles(ax, scene, list(map(marks.around, grid.axes)), grid.density, vmin=0)


def margin_panel(ax: Axes, scene: Scene, at: int, drawn: Drawn, *, upright: bool = True) -> None:
    """One variable's own distribution: bars for data, and a curve for each smooth model of it."""
    single = scene.part(at)
    (variable,), top = single.variables, None
    if scene.groups:
        for (name, group), (colour, _) in zip(
            single.each_group().items(), group_styles(len(scene.groups)), strict=True
        ):
            if name in drawn.models and not isinstance(drawn.models[name], Histogram):
                marks.curve(ax, variable, drawn.models[name].marginal(at), colour, upright=upright, fill=True)
            elif not variable.tied and len(group.points) >= _FEWEST_FOR_CONTOURS and group.has_density:
                marks.curve(ax, variable, group.density, colour, upright=upright, fill=True)
            else:
                marks.bars(ax, group, colour, upright=upright, fill=False)
    elif single.distribution is not None:
        marks.curve(ax, variable, single.distribution, BLUE, upright=upright, fill=True)
    else:
        edges, heights = marks.bars(ax, single, PALE, upright=upright)
        if variable.tied and len(heights) > 5:
            top = _cut_spike(ax, variable, edges, heights, upright)
        density = drawn.models.get("density")
        if density is not None and not isinstance(density, Histogram) and "model" not in drawn.models:
            marks.curve(ax, variable, density.marginal(at), BLUE, upright=upright)
    if not scene.groups and "model" in drawn.models:
        marks.curve(ax, variable, drawn.models["model"].marginal(at), RED, upright=upright)
    (ax.set_ylim if upright else ax.set_xlim)(0, top)
    (ax.yaxis if upright else ax.xaxis).set_visible(False)
    ax.spines["left" if upright else "bottom"].set_visible(False)


def _cut_spike(ax: Axes, variable: Variable, edges: Floats, heights: Floats, upright: bool) -> float | None:
    """Where to cut off a first bar that would flatten all the others. It is broken, and labelled instead."""
    top = 1.6 * heights[1:].max()
    if not 0 < 3 * top < heights[0]:
        return None
    ends = variable.scale.inverse(edges[:2])
    gap = ends, top * np.array([0.72, 0.8])
    ax.plot(*(gap if upright else gap[::-1]), color="white", linewidth=2, scalex=False, scaley=False)
    place, offset = ((ends[1], top), (2, 0)) if upright else ((top, ends[1]), (0, 2))
    corner: dict[str, Any] = {"ha": "left", "va": "top"} if upright else {"ha": "right", "va": "bottom"}
    style: dict[str, Any] = {
        "textcoords": "offset points",
        "fontsize": "x-small",
        "color": MUTED,
        "usetex": False,
    }
    ax.annotate(percent(heights[0] * (edges[1] - edges[0])), place, offset, **corner, **style).set_in_layout(
        False
    )
    return float(top)


def _grouped(
    ax: Axes, scene: Scene, kind: str, model: Model | None, masses: Sequence[float], label: bool
) -> Drawn:
    if kind not in ("scatter", "contour"):
        raise DataError(
            f"Colour cannot show both groups and kind={kind!r}; use 'scatter' or 'contour' with by=."
        )
    scene.need_family(model)
    drawn, shown = Drawn(), np.ones(len(scene.points), dtype=bool)
    styles = group_styles(len(scene.groups)) if masses else []
    for (name, group), (colour, _) in zip(scene.each_group().items(), styles, strict=False):
        if len(group.points) < _FEWEST_FOR_CONTOURS or not group.has_density:
            drawn.notes.append(f"Group {name!r} has too few distinct points for contours.")
            continue
        drawn.models[name] = group.fitted(model)
        sets = regions.level_sets(drawn.models[name], masses)
        drawn.regions += sets
        regions.contours(ax, scene, sets, colour, label=label and scene.tied)
        if kind == "contour":
            shown[scene.groups[name]] = ~sets[-1].contains(group.points)
    if drawn.models and not scene.tied:
        drawn.notes.append(f"Contours hold {regions.listed(masses)} of each group.")
    marks.dots(ax, scene.rows(shown), among=len(scene.points) if kind == "contour" else None)
    return drawn
