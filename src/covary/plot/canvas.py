"""Figures, their panels, and saving them."""

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Self, TypeAlias

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.gridspec import GridSpec, GridSpecBase

from covary.data.errors import DataError
from covary.distributions.distribution import Distribution
from covary.io.atomic import replacing
from covary.io.write import FIGURE_SUFFIXES, check_output
from covary.plot.style import MUTED, PLAIN, readable

#: Where to draw: an axes, which a plot of several panels divides, or a figure. None makes a new figure.
Target: TypeAlias = Axes | Figure | SubFigure | None

# Without dates, the same plot is the same file.
_METADATA: dict[str, dict[str, Any]] = {".png": {}, ".svg": {"Date": None}, ".pdf": {"CreationDate": None}}


@dataclass(frozen=True, eq=False, repr=False)
class Plot:
    """A drawn plot.

    Attributes:
        figure: The matplotlib figure.
        axes: Each panel by name, the main one first.
        models: The distributions that were drawn, by group or by role. Their methods give the plot's numbers.
        notes: What the plot leaves out, as printed beneath it.
    """

    figure: Figure
    axes: Mapping[str, Axes]
    models: Mapping[str, Distribution]
    notes: tuple[str, ...]

    @property
    def ax(self) -> Axes:
        """The main panel."""
        return next(iter(self.axes.values()))

    def save(self, path: str | PathLike[str], *, dpi: float = 300) -> None:
        """Write a PNG, SVG or PDF. In the last two, text stays editable."""
        check_output(path, FIGURE_SUFFIXES)
        suffix = f".{Path(path).name.rpartition('.')[2].lower()}"
        settings: Any = {"svg.fonttype": "none", "svg.hashsalt": "covary", "pdf.fonttype": 42}
        with mpl.rc_context(settings), replacing(path) as temporary:
            self.figure.savefig(temporary, format=suffix[1:], dpi=dpi, metadata=_METADATA[suffix])

    def __repr__(self) -> str:
        return f"Plot({len(self.axes)} panel{'s' * (len(self.axes) > 1)})"


class Canvas:
    """A grid of panels in a figure, or in the place of an axes, which then becomes the first panel."""

    def __init__(
        self,
        target: Target,
        size: tuple[float, float],
        widths: Sequence[float] = (1,),
        heights: Sequence[float] = (1,),
    ) -> None:
        """`size` is in inches, for a new figure. `widths` and `heights` are the grid's proportions."""
        self.axes: dict[str, Axes] = {}
        self._given = target if isinstance(target, Axes) else None
        self._holder = _holder(target, size)
        self._whole = self._given is None
        self._own = target is None
        self._grid = self._divided(list(widths), list(heights))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        """After an error, close a figure that was made here, so that no half-drawn plot is shown."""
        if error is not None and self._own:
            from matplotlib import pyplot

            pyplot.close(self._holder.get_figure(root=True))

    def panel(self, name: str, row: int = 0, column: int = 0, **options: Any) -> Axes:
        """Add a panel. `options` go to `add_subplot`."""
        ax, self._given = self._given, None
        if ax is not None and ax.name != options.get("projection", "rectilinear"):
            ax.remove()
            ax = None
        if ax is None:
            ax = self._holder.add_subplot(self._grid[row, column], **options)
        elif self._grid.get_geometry() != (1, 1):
            ax.set_subplotspec(self._grid[row, column])
        ax.spines[["top", "right"]].set_visible(False)
        self.axes[name] = ax
        return ax

    def finish(self, models: Mapping[str, Distribution], notes: Sequence[str]) -> Plot:
        """Print the notes beneath the panels."""
        figure = self._holder.get_figure(root=True)
        assert figure is not None
        if notes:
            style: dict[str, Any] = {"fontsize": "x-small", "color": MUTED, **PLAIN}
            if self._whole:
                self._holder.supxlabel(_caption(notes, self._holder.bbox.width / figure.dpi), **style)
            else:
                ax = min(self.axes.values(), key=lambda panel: (panel.bbox.y0, panel.bbox.x0))
                caption = _caption(notes, ax.bbox.width / figure.dpi)
                place: dict[str, Any] = {"xycoords": ax.xaxis.label, "textcoords": "offset points"}
                ax.annotate(caption, (0.5, 0), (0, -3), ha="center", va="top", **place, **style)
        return Plot(figure, self.axes, dict(models), tuple(notes))

    def _divided(self, widths: list[float], heights: list[float]) -> GridSpecBase:
        shape = len(heights), len(widths)
        options: dict[str, Any] = {"width_ratios": widths, "height_ratios": heights}
        if self._given is None:
            return self._holder.add_gridspec(*shape, **options)
        if (place := self._given.get_subplotspec()) is not None:
            return place.subgridspec(*shape, **options)
        left, bottom, right, top = self._given.get_position().extents
        return GridSpec(*shape, self._holder, left, bottom, right, top, **options)  # type: ignore[arg-type]


def _holder(target: Target, size: tuple[float, float]) -> Figure | SubFigure:
    if target is None:
        from matplotlib import pyplot

        return pyplot.figure(figsize=size, layout="constrained")
    if isinstance(target, Axes):
        return target.figure
    if not isinstance(target, Figure | SubFigure):
        raise DataError(f"ax= needs one matplotlib axes or figure, not {type(target).__name__}.")
    if isinstance(target, Figure) and target.get_layout_engine() is None and not target.axes:
        target.set_layout_engine("constrained")
    return target


def _caption(notes: Sequence[str], inches: float) -> str:
    return textwrap.fill(readable(" ".join(notes)), max(30, int(17 * inches)))
