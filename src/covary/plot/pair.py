"""The joint plot of two variables, with their margins."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from covary.data.arrays import Data, Floats
from covary.data.errors import DataError, as_count, check_choice
from covary.data.names import Key
from covary.plot import marks, space
from covary.plot.arguments import Scales, as_masses, pair_scene
from covary.plot.canvas import Canvas, Plot, Target
from covary.plot.panel import KINDS, margin_panel, pair_panel, settle_kind
from covary.plot.scene import Model
from covary.plot.style import beside, colour_bar, dress

MOST_BINS = 2000


def joint(
    data: Data,
    x: Data = None,
    y: Key | None = None,
    *,
    kind: str = "auto",
    by: Data = None,
    model: Model | None = None,
    masses: ArrayLike | None = None,
    bins: int | tuple[int, int] | None = None,
    scale: Scales = "linear",
    limits: Any = None,
    marginals: bool = True,
    ax: Target = None,
) -> Plot:
    """The joint distribution of two variables, with each one's own along its side.

    Args:
        data: A table or a distribution, followed by two names if it has more variables; or one column of
            values followed by another.
        kind: "scatter", "density" (dots coloured by density), "histogram" (a heat map), "contour" or
            "surface". "auto" chooses by the number of rows and of ties.
        by: A column, or its name, whose groups are shown in colours.
        model: A distribution whose contours to draw, or the family to fit: "normal", "mixture", "kde" or
            "histogram".
        masses: The mass inside each contour; by default 50%, 80% and 95% where there are contours.
        bins: About how many cells a heat map has along each axis.
        scale: "linear", "log" or "log1p": for both variables, for each, or by name.
        limits: The (low, high) in view: for both variables, for each, or by name.
        marginals: Whether to draw the margins.
        ax: A matplotlib axes or figure to draw in.
    """
    check_choice("kind", kind, (*KINDS, "surface"))
    scene = pair_scene(data, x, y, scale, limits, by)
    if kind == "surface":
        return space.surface(scene, scene.fitted(model), marginals, ax)
    kind = settle_kind(scene, "histogram" if kind == "auto" and bins is not None else kind)
    options: dict[str, Any] = {
        "masses": None if masses is None else as_masses(masses),
        "bins": _as_bins(bins),
    }
    keyed = bool(scene.groups) or kind in ("density", "histogram")
    grid = ((5, 1), (1, 5)) if marginals else ()
    with Canvas(
        ax, (4.6 + keyed * (1.3 if scene.groups else 0.7), 4.6 if marginals else 4.2), *grid
    ) as canvas:
        main = edge = canvas.panel("joint", int(marginals), 0)
        dress(main, *scene.variables)
        drawn = pair_panel(main, scene, kind, model=model, **options)
        if limits is None and (rings := [ring for region in drawn.regions for ring in region.paths]):
            scene = scene.reaching(_bounds(np.vstack(rings), scene.view))
            dress(main, *scene.variables)
        if marginals:
            top, edge = canvas.panel("x", 0, 0, sharex=main), canvas.panel("y", 1, 1, sharey=main)
            for at, margin in enumerate((top, edge)):
                margin_panel(margin, scene, at, drawn, upright=not at)
                margin.tick_params(which="both", labelbottom=False, labelleft=False, length=0)
                (margin.xaxis, margin.yaxis)[at].get_offset_text().set_visible(False)
        if scene.groups:
            marks.group_key(edge, scene, loc="upper left", bbox_to_anchor=(1, 1), borderaxespad=0.2)
        elif drawn.colours is not None:
            colour_bar(*drawn.colours, _key_place(edge) if marginals else beside(edge))
        return canvas.finish(drawn.models, [*scene.notes, *drawn.notes])


def _bounds(vertices: Floats, view: Floats) -> Floats:
    """Limits that show the contours whole, unless they run far beyond the view."""
    extent = np.ptp(view, axis=1)[:, None] * [-1, 1]
    bounds = np.column_stack([vertices.min(axis=0), vertices.max(axis=0)]) + 0.02 * extent
    return np.clip(bounds, *np.split(view + 0.3 * extent, 2, axis=1))


def _key_place(margin: Axes) -> Axes:
    return margin.inset_axes((1.15, 0.2, 0.17, 0.6))


def _as_bins(bins: Any) -> list[int] | None:
    if bins is None:
        return None
    counts = [as_count("bins", count, 1) for count in (bins if np.iterable(bins) else (bins, bins))]
    if len(counts) != 2 or max(counts) > MOST_BINS:
        raise DataError(f"bins={bins!r} must be one number or two, each at most {MOST_BINS:,}.")
    return counts
