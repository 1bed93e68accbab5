"""Densities side by side: the joint against independence, and one estimate against smoother ones."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from covary.data.arrays import Bools, Data, Floats
from covary.data.errors import DataError, check_choice
from covary.data.names import Key
from covary.distributions.arguments import as_finite
from covary.distributions.distribution import Distribution
from covary.distributions.histogram import Histogram
from covary.distributions.kde import KDE
from covary.plot import marks, regions
from covary.plot.arguments import MASSES, Scales, as_masses, pair_scene
from covary.plot.canvas import Canvas, Plot, Target
from covary.plot.pair import MOST_BINS
from covary.plot.panel import density_tiles
from covary.plot.scene import Model, Scene
from covary.plot.style import BLUE, DIVERGING, beside, colour_bar, dress, percent, title

# The log ratio is shown within either side's region of this mass, or in cells with this many rows.
_RATIO_MASS, _FEWEST_IN_CELL = 0.95, 5
# Colours saturate between these log ratios, so that noise stays pale and empty corners do not set the scale.
_PALEST, _DEEPEST = 1.0, 3.0
_MOST_STEPS = 12
_TIMES = "\N{MULTIPLICATION SIGN}"


def independence(
    data: Data,
    x: Data = None,
    y: Key | None = None,
    *,
    model: Model | None = None,
    masses: ArrayLike = MASSES,
    scale: Scales = "linear",
    limits: Any = None,
    ax: Target = None,
) -> Plot:
    """The joint density, the product of its marginals, and the log of their ratio: where the dependence lies.

    Red is more common than independence predicts, and blue less. The ratio is left blank where both
    densities are too low to estimate it.
    """
    scene = pair_scene(data, x, y, scale, limits)
    fit, shares = scene.fitted(model), as_masses(masses)
    product = fit.product_of_marginals()
    with Canvas(ax, (9.4, 3.3), (1, 1, 1)) as canvas:
        panels = _row(canvas, scene, ("joint", "product", "ratio"))
        if isinstance(fit, Histogram) and isinstance(product, Histogram):
            first, second = (
                density_tiles(panel, scene, own) for panel, own in zip(panels, (fit, product), strict=False)
            )
            second.set_norm(first.norm)
            colour_bar(first, "Density", beside(panels[1]))
            edges, (ratio, shown, blank) = list(fit.edges), _cell_ratio(scene, fit, product)
        else:
            for panel, own in zip(panels, (fit, product), strict=False):
                regions.contours(panel, scene, regions.level_sets(own, shares), BLUE, fill=True)
            edges, ratio, shown = _grid_ratio(scene, fit, product)
            blank = f"The ratio is blank outside both {percent(_RATIO_MASS)} regions."
        finite = np.abs(ratio[shown & np.isfinite(ratio)])
        reach = float(np.clip(np.quantile(finite, 0.95) if finite.size else 0, _PALEST, _DEEPEST))
        # matplotlib leaves infinities blank, but an empty cell where rows were expected is a finding.
        values = np.where(shown, np.clip(ratio, -1e3, 1e3), np.nan)
        colours = marks.tiles(panels[2], scene, edges, values, cmap=DIVERGING, vmin=-reach, vmax=reach)
        colour_bar(colours, "ln(joint / independent)", beside(panels[2]), extend="both")
        for panel, heading in zip(panels, ("Joint", "If independent", "Log ratio"), strict=True):
            title(panel, heading)
        return canvas.finish({"joint": fit, "product": product}, [*scene.notes, *filter(None, [blank])])


def sweep(
    data: Data,
    x: Data = None,
    y: Key | None = None,
    *,
    model: str | None = None,
    factors: ArrayLike = (0.25, 0.5, 1, 2, 4),
    scale: Scales = "linear",
    limits: Any = None,
    ax: Target = None,
) -> Plot:
    """The same data from noisy to oversmoothed. Trust a feature that lasts through several panels.

    Args:
        model: "kde" varies the bandwidth, and "histogram" the bins. Tied data gets the latter by default.
        factors: Multiples of the plug-in bandwidth, or of the heat map's usual bin width.
    """
    scene = pair_scene(data, x, y, scale, limits)
    scene.need_data("A sweep")
    model = model or ("histogram" if scene.tied else "kde")
    check_choice("model", model, ("kde", "histogram"))
    multiples = np.unique(as_finite("factors=", factors))
    if not 0 < len(multiples) <= _MOST_STEPS or multiples[0] <= 0:
        raise DataError(f"factors={factors!r} must be 1 to {_MOST_STEPS} numbers above zero.")
    fits = (_kernels if model == "kde" else _histograms)(scene, multiples)
    with Canvas(ax, (0.6 + 2.1 * len(fits), 2.8), [1] * len(fits)) as canvas:
        for panel, (heading, fit) in zip(_row(canvas, scene, tuple(fits)), fits.items(), strict=True):
            density_tiles(panel, scene, fit)
            panel.set_title(heading, fontsize="small", usetex=False)
        return canvas.finish(fits, [*scene.notes, "Each panel has its own colour scale; yellow is densest."])


def _row(canvas: Canvas, scene: Scene, names: tuple[str, ...]) -> list[Axes]:
    first = canvas.panel(names[0])
    dress(first, *scene.variables, width=28)
    others = [canvas.panel(name, 0, at, sharex=first, sharey=first) for at, name in enumerate(names) if at]
    for panel in others:
        dress(panel, scene.variables[0], None, width=28)
        panel.tick_params(which="both", labelleft=False)
    return [first, *others]


def _cell_ratio(scene: Scene, fit: Histogram, product: Histogram) -> tuple[Floats, Bools, str]:
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = np.log(fit.masses / product.masses)
    if not len(scene.points):
        return ratio, product.masses > 0, ""
    blank = f"The ratio is blank where fewer than {_FEWEST_IN_CELL} rows are seen or expected."
    return ratio, np.maximum(fit.counts, product.counts) >= _FEWEST_IN_CELL, blank


def _grid_ratio(scene: Scene, fit: Distribution, product: Distribution) -> tuple[list[Floats], Floats, Bools]:
    both = [own.grid(400, limits=scene.view) for own in (fit, product)]
    shown = [
        grid.density >= own.level_set(_RATIO_MASS).density
        for grid, own in zip(both, (fit, product), strict=True)
    ]
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = np.log(both[0].density / both[1].density)
    return list(map(marks.around, both[0].axes)), ratio, shown[0] | shown[1]


def _kernels(scene: Scene, multiples: Floats) -> dict[str, Distribution]:
    usual = KDE.fit(scene.columns, bandwidth="plugin").bandwidth_matrix
    fits = [KDE.fit(scene.columns, bandwidth=usual * multiple**2) for multiple in multiples]
    return {
        f"{multiple:g} {_TIMES} bandwidth\n({fit.bandwidth[0]:.2g}, {fit.bandwidth[1]:.2g})": fit
        for multiple, fit in zip(multiples, fits, strict=True)
    }


def _histograms(scene: Scene, multiples: Floats) -> dict[str, Distribution]:
    fits: dict[str, Distribution] = {}
    for multiple in multiples:
        count = int(np.clip(round(marks.usual_bins(scene) / multiple), 1, MOST_BINS))
        fit = scene.histogram(marks.cell_edges(scene, [count, count]))
        # Counts cannot be cut finer than whole numbers, so several factors may give the same panel.
        fits.setdefault(f" {_TIMES} ".join(map(str, fit.counts.shape)) + " bins", fit)
    return fits
