"""How one variable's distribution changes with another: slices, and the mean with a band."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from covary.data.arrays import Data, Floats
from covary.data.errors import DataError
from covary.data.names import Key
from covary.distributions.arguments import as_finite, as_fractions
from covary.distributions.curves import Curve
from covary.distributions.distribution import Distribution
from covary.distributions.histogram import Histogram
from covary.numerics.binning import locate
from covary.plot import marks, regions
from covary.plot.arguments import MASSES, Scales, pair_scene
from covary.plot.canvas import Canvas, Plot, Target
from covary.plot.scene import Model, Scene
from covary.plot.style import BLUE, MUTED, PALE, RED, dress, group_styles, legend, percent

_MOST_SLICES = 10
# A mean and a band need this many rows near each value.
_FEWEST_ROWS = 5


def slices(
    data: Data,
    x: Data = None,
    y: Key | None = None,
    *,
    at: ArrayLike | None = None,
    model: Model | None = None,
    scale: Scales = "linear",
    limits: Any = None,
    ax: Target = None,
) -> Plot:
    """The distribution of `y` `at` some values of `x`: by default its 10%, 50% and 90% quantiles.

    If the variables are independent, every slice has the shape of the margin, which is shaded.
    """
    scene = pair_scene(data, x, y, scale, limits)
    fit, (across, along) = scene.fitted(model), scene.variables
    values = _usual_slices(scene) if at is None else across.scale.apply(as_finite("at=", at).ravel(), "at=")
    if not 0 < len(values) <= _MOST_SLICES:
        raise DataError(f"at= needs 1 to {_MOST_SLICES} values, not {len(values):,}.")
    sliced = [fit.condition({0: value}) for value in values]
    with Canvas(ax, (7.4, 3.6), (1.25, 1)) as canvas:
        left = canvas.panel("joint")
        right = canvas.panel("slices", 0, 1, sharey=left)
        dress(left, across, along)
        _backdrop(left, scene, fit)
        marks.curve(right, along, fit.marginal(1), PALE, upright=False, fill=True)
        for value, conditional, (colour, _) in zip(values, sliced, group_styles(len(values)), strict=True):
            left.axvline(float(across.scale.inverse(value)), color=colour, linewidth=1.4, zorder=3)
            marks.curve(right, along, conditional, colour, upright=False)
        right.set(xlim=(0, None), xlabel="Density")
        right.tick_params(which="both", labelleft=False)
        handles = [*left.lines[-len(values) :], marks.swatch(PALE, 0.5)]
        labels = [*(_slice_label(scene, fit, value) for value in values), "any"]
        legend(right, handles, labels, across.name, loc="upper left", bbox_to_anchor=(1, 1))
        return canvas.finish({"density": fit}, scene.notes)


def conditional(
    data: Data,
    x: Data = None,
    y: Key | None = None,
    *,
    band: float = 0.9,
    by: Data = None,
    model: Model | None = None,
    scale: Scales = "linear",
    limits: Any = None,
    ax: Target = None,
) -> Plot:
    """The mean of `y` at each `x`, in a band that holds the middle share `band` of `y` there.

    The band shows the spread of `y`, not the error of its mean. For counts and other tied data, the mean and
    quantiles are those of the rows in each of the histogram's bins of `x`.
    """
    scene = pair_scene(data, x, y, scale, limits, by)
    scene.need_family(model)
    share = float(as_fractions("band", band))
    levels, models, notes = np.array([1 - share, 1 + share]) / 2, {}, list(scene.notes)
    colours = [colour for colour, _ in group_styles(len(scene.groups))] or [
        RED if len(scene.points) else BLUE
    ]
    with Canvas(ax, (4.8 + 1.2 * bool(scene.groups), 4)) as canvas:
        main = canvas.panel("joint")
        dress(main, *scene.variables)
        for (name, group), colour in zip(scene.each_group().items(), colours, strict=True):
            if name and not (len(group.points) >= _FEWEST_ROWS and group.has_density):
                notes.append(f"Group {name!r} has too few distinct points for a curve.")
                continue
            fit = models[name or "density"] = group.fitted(model)
            if isinstance(fit, Histogram) and len(group.points) and not isinstance(model, Distribution):
                _band(main, scene, binned_curve(group, fit.edges[0], levels), colour, joined=False)
            else:
                _band(main, scene, _smooth_curve(group, fit, levels), colour, joined=True)
        if scene.groups:
            marks.dots(main, scene)
            marks.group_key(main, scene, loc="upper left", bbox_to_anchor=(1, 1))
            notes.append(f"Lines are means, and bands hold the middle {percent(share)}.")
        else:
            _backdrop(main, scene, models["density"])
            mean = "Mean" if scene.variables[1].scale.name == "linear" else "Mean on this scale"
            handles = [main.lines[-1], marks.swatch(colours[0], 0.2)]
            place: dict[str, Any] = {
                "loc": "lower left",
                "bbox_to_anchor": (0, 1),
                "ncols": 2,
                "borderaxespad": 0,
            }
            legend(main, handles, [mean, f"Middle {percent(share)}"], **place)
        return canvas.finish(models, notes)


def binned_curve(scene: Scene, edges: Floats, levels: Floats) -> Curve:
    """The mean and quantiles of the rows in each bin. The quantiles are values that occur."""
    x, y = scene.points.T
    bins = locate(edges, x)
    columns = [bins == at for at in np.flatnonzero(np.bincount(bins[bins >= 0]) >= _FEWEST_ROWS)]
    table = np.array(
        [
            [
                x[rows].mean(),
                y[rows].mean(),
                y[rows].std(),
                *np.quantile(y[rows], levels, method="inverted_cdf"),
            ]
            for rows in columns
        ]
    ).reshape(-1, 3 + len(levels))
    return Curve(
        scene.names[1], scene.names[0], table[:, 0], table[:, 1], table[:, 2], levels, table[:, 3:].T
    )


def _smooth_curve(scene: Scene, fit: Distribution, levels: Floats) -> Curve:
    """The model's curve, only as far as there are rows to support it."""
    if len(scene.points):
        tail = min(0.1, max(0.002, 2 / len(scene.points)))
        ends = np.quantile(scene.points[:, 0], [tail, 1 - tail])
    else:
        ends = fit.marginal(0).quantile([0.002, 0.998])
    low, high = np.clip(ends, *scene.view[0])
    return fit.conditional_curve(1, 0, np.linspace(low, high, 60), quantiles=levels)


def _band(ax: Axes, scene: Scene, curve: Curve, colour: Any, *, joined: bool) -> None:
    at = scene.variables[0].scale.inverse(curve.at)
    mean, low, high = scene.variables[1].scale.inverse(np.vstack([curve.mean, curve.quantiles]))
    if joined:
        ax.fill_between(at, low, high, color=colour, alpha=0.16, linewidth=0, zorder=2)
        ax.plot(at, mean, color=colour, linewidth=1.8, zorder=3)
    else:
        ax.vlines(at, low, high, color=colour, alpha=0.3, linewidth=4, zorder=2)
        ax.plot(
            at,
            mean,
            "D",
            color=colour,
            markersize=4.5,
            markeredgecolor="white",
            markeredgewidth=0.5,
            zorder=3,
        )


def _backdrop(ax: Axes, scene: Scene, fit: Distribution) -> None:
    """The data, or else the distribution, in grey."""
    if len(scene.points) > 20_000 or (scene.tied and len(scene.points) > 1500):
        marks.count_tiles(ax, scene, marks.cell_edges(scene), cmap=marks.GREYS)
    elif len(scene.points):
        marks.dots(ax, scene, MUTED)
    else:
        regions.contours(ax, scene, regions.level_sets(fit, MASSES), PALE, fill=True)


def _usual_slices(scene: Scene) -> Floats:
    shares, across = [0.1, 0.5, 0.9], scene.variables[0]
    if scene.distribution is not None:
        values = scene.distribution.marginal(0).quantile(shares)
    else:
        column = scene.points[:, 0]
        values = np.unique(np.quantile(column, shares, method="inverted_cdf"))
        if len(values) < len(shares) and (above := column[column > values[0]]).size:
            # Most rows are zero, so compare the zeros with the rest.
            values = np.unique(np.r_[values[0], np.quantile(above, [0.25, 0.9], method="inverted_cdf")])
    if across.tied:
        return values
    digits = 2 - int(np.log10(np.ptp(values) or 1) // 1)
    return np.round(values, digits) if across.scale.name == "linear" else values


def _slice_label(scene: Scene, fit: Distribution, value: float) -> str:
    """The value, or for a histogram the range of values in its bin."""
    across, ends = scene.variables[0], np.array([value, value])
    if isinstance(fit, Histogram):
        (at,) = locate(fit.edges[0], ends[:1])
        ends = fit.edges[0][at : at + 2]
        if (held := scene.points[locate(fit.edges[0], scene.points[:, 0]) == at, 0]).size:
            ends = np.array([held.min(), held.max()])
    if across.labels is not None:
        return across.labels[round(float(ends[0]))]
    shown = (
        float(f"{end:.{6 if across.scale.name == 'linear' else 3}g}") for end in across.scale.inverse(ends)
    )
    return " to ".join(dict.fromkeys(f"{end:,.7g}" for end in shown))
