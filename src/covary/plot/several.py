"""The corner plot: every pair of several variables."""

from itertools import combinations
from typing import Any

from matplotlib import ticker
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from covary.data.arrays import Data
from covary.data.errors import check_choice
from covary.distributions.distribution import Distribution
from covary.plot import marks, regions
from covary.plot.arguments import MASSES, Scales, Variables, as_masses, as_scene, flattened
from covary.plot.canvas import Canvas, Plot, Target
from covary.plot.panel import KINDS, Drawn, margin_panel, pair_panel, settle_kind
from covary.plot.scene import Model
from covary.plot.style import dress

_MOST_VARIABLES = 15


def corner(
    data: Data,
    *variables: Variables,
    kind: str = "auto",
    by: Data = None,
    model: Model | None = None,
    masses: ArrayLike | None = None,
    scale: Scales = "linear",
    limits: Any = None,
    ax: Target = None,
) -> Plot:
    """A joint plot of each pair of up to 15 variables, below each variable's own distribution.

    The options are those of `joint`. Each panel uses the rows that have its two values. Panels and models
    are named "x, y".
    """
    check_choice("kind", kind, KINDS)
    scene = as_scene(data, flattened(variables), (2, _MOST_VARIABLES), scale, limits, by, keep_gaps=True)
    shares, width = None if masses is None else as_masses(masses), len(scene.variables)
    side = max(4.6, 0.7 + 1.45 * width)
    models: dict[str, Distribution] = {}
    notes = list(scene.notes)
    with Canvas(ax, (side, side), [1] * width, [1] * width) as canvas:
        for column, row in combinations(range(width), 2):
            pair = scene.part(column, row)
            panel = canvas.panel(name := ", ".join(pair.names), row, column)
            dress(panel, *pair.variables, width=18)
            _tidy(panel, row, column, width)
            if len(pair.points) or pair.distribution is not None:
                drawn = pair_panel(
                    panel, pair, settle_kind(pair, kind), model=model, masses=shares, label=False
                )
                models |= {f"{name}: {role}": fit for role, fit in drawn.models.items()}
                notes += drawn.notes + ["Yellow is densest within each panel."] * (drawn.colours is not None)
                if drawn.regions and not scene.groups:
                    notes.append(f"Contours hold {regions.listed(shares or MASSES)}{' or more' * pair.tied}.")
        for at, variable in enumerate(scene.variables):
            single, panel = scene.part(at), canvas.panel(variable.name, at, at)
            dress(panel, variable, None, width=18)
            fitted = {} if model is None or scene.groups else {"model": single.fitted(model)}
            margin_panel(panel, single, 0, Drawn(fitted))
            _tidy(panel, at, at, width)
        if scene.groups:
            key = canvas.panel("key", 0, width - 1)
            key.set_axis_off()
            marks.group_key(key, scene, loc="upper right")
            key.set_in_layout(False)
        return canvas.finish(models, list(dict.fromkeys(notes)))


def _tidy(panel: Axes, row: int, column: int, width: int) -> None:
    """Label only the outer edge, with few enough ticks for a small panel."""
    panel.tick_params(labelsize="small", labelbottom=row == width - 1, labelleft=column == 0)
    for axis, outer in ((panel.xaxis, row == width - 1), (panel.yaxis, column == 0)):
        axis.label.set(visible=outer, fontsize="small")
        axis.get_offset_text().set_visible(outer)
        if isinstance(locator := axis.get_major_locator(), ticker.MaxNLocator):
            locator.set_params(nbins=4)
