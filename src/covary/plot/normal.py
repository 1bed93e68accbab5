"""How well a model fits: error ellipses, draws beside the data, and the chi-square Q-Q plot."""

from typing import Any

import numpy as np
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike
from scipy import special

from covary.data.arrays import Data
from covary.data.errors import DataError, check_choice
from covary.data.names import Key
from covary.distributions.arguments import as_finite
from covary.distributions.distribution import Seed
from covary.distributions.ellipse import Ellipse
from covary.distributions.normal import Normal
from covary.distributions.normality import normality
from covary.plot import marks, regions, space
from covary.plot.arguments import MASSES, Scales, Variables, as_masses, as_scene, flattened, pair_scene
from covary.plot.canvas import Canvas, Plot, Target
from covary.plot.panel import pair_panel, settle_kind
from covary.plot.scene import Model, Scene
from covary.plot.style import (
    BLUE,
    MUTED,
    PALE,
    RED,
    beside,
    colour_bar,
    dress,
    group_styles,
    legend,
    percent,
    title,
)

_HOLDS = {
    "prediction": "hold {} of new points, if the data is normal",
    "fitted": "hold {} of the normal",
    "mean": "are {} confidence regions for the mean",
}


def ellipses(
    data: Data,
    *variables: Variables,
    masses: ArrayLike | None = None,
    sigmas: ArrayLike | None = None,
    region: str | None = None,
    by: Data = None,
    model: Normal | None = None,
    scale: Scales = "linear",
    limits: Any = None,
    ax: Target = None,
) -> Plot:
    """A normal's ellipses over two variables, or its ellipsoids over three.

    Args:
        data: A table or a `Normal`.
        masses: What each ellipse holds; by default 50% and 95%, or 95% alone for groups and ellipsoids.
        sigmas: Mahalanobis radii to draw instead, each labelled with the mass that it holds.
        region: "prediction" holds that share of new points, allowing for the error of the fit, and is the
            default when fitting here. "fitted" holds it of the normal as it stands. "mean" is the
            confidence region of the mean.
        model: A normal to draw over the data, in place of fitting one.
    """
    scene = as_scene(data, flattened(variables), (2, 3), scale, limits, by)
    given = scene.distribution if model is None else model
    if given is not None and (not isinstance(given, Normal) or scene.groups):
        raise DataError(
            "Ellipses need data, or one Normal without by=; joint(kind='contour') draws any family."
        )
    region = region or ("prediction" if given is None and sigmas is None else "fitted")
    check_choice("region", region, _HOLDS)
    if sigmas is not None and (masses is not None or region != "fitted"):
        raise DataError(
            "sigmas= are radii of the fitted normal, so they go with neither masses= nor region=."
        )
    flat = len(scene.variables) == 2
    shares = as_masses(((0.5, 0.95) if flat and not scene.groups else 0.95) if masses is None else masses)
    fits, notes = _normals(scene, given)
    shapes = {name: _shapes(fit, shares, sigmas, region) for name, fit in fits.items()}
    scene = scene if limits is not None else _widened(scene, [own[-1] for own in shapes.values() if own])
    texts = [
        percent(shape.mass)
        if sigmas is None
        else f"{shape.sigma:g}\N{GREEK SMALL LETTER SIGMA}: {percent(shape.mass)}"
        for shape in next(iter(shapes.values()))
    ]
    held = regions.listed([shape.mass for shape in next(iter(shapes.values()))])
    notes.append(f"{'Ellipses' if flat else 'Ellipsoids'} {_HOLDS[region].format(held)}.")
    kind = settle_kind(scene) if flat and len(scene.points) else ""
    with Canvas(
        ax, (4.4 + 1.3 * bool(scene.groups) + 0.8 * (kind != "scatter"), 4.2 if flat else 4.8)
    ) as canvas:
        if flat:
            main = canvas.panel("joint")
            dress(main, *scene.variables)
            if kind and (colours := pair_panel(main, scene, kind).colours):
                colour_bar(*colours, beside(main))
            looks = dict(zip(scene.groups, group_styles(len(scene.groups)), strict=True))
            for name, own in shapes.items():
                nested = [(text, [shape.outline()]) for text, shape in zip(texts, own, strict=True)]
                colour = looks[name][0] if looks else RED if kind else BLUE
                regions.outlines(main, scene, nested, colour, fill=not kind, label=not looks)
        else:
            main = space.space_panel(canvas, scene)
            notes += space.ellipsoids(main, scene, shapes)
        if scene.groups:
            marks.group_key(main, scene, loc="upper left", bbox_to_anchor=(1, 1))
        return canvas.finish({name or "model": fit for name, fit in fits.items()}, [*scene.notes, *notes])


def draws(
    data: Data,
    x: Data = None,
    y: Key | None = None,
    *,
    model: Model = "normal",
    masses: ArrayLike = MASSES[::2],
    rng: Seed = 0,
    scale: Scales = "linear",
    limits: Any = None,
    ax: Target = None,
) -> Plot:
    """The data beside as many draws from a model, both under the model's contours.

    If the model fits, the eye cannot tell the two panels apart.
    """
    scene = pair_scene(data, x, y, scale, limits)
    scene.need_data("A plot of draws")
    fit = scene.fitted(model)
    drawn = marks.with_points(scene, fit.sample(len(scene.points), rng))
    if limits is None:
        reach = np.quantile(drawn.points, [0.001, 0.999], axis=0).T
        scene, drawn = scene.reaching(reach), drawn.reaching(reach)
    sets, kind = regions.level_sets(fit, as_masses(masses)), settle_kind(scene)
    family = "KDE" if fit.family == "kde" else fit.family
    with Canvas(ax, (7.2, 3.6), (1, 1)) as canvas:
        left = canvas.panel("data")
        right = canvas.panel("draws", 0, 1, sharex=left, sharey=left)
        dress(left, *scene.variables)
        dress(right, scene.variables[0], None)
        right.tick_params(which="both", labelleft=False)
        colours, edges = [], list(map(marks.filling, marks.cell_edges(scene), scene.view))
        for panel, shown, heading in ((left, scene, "Data"), (right, drawn, f"Draws from the {family}")):
            if kind == "histogram":
                # The same cells on both sides, so that their counts compare.
                colours.append(marks.count_tiles(panel, shown, edges))
            elif kind == "density":
                colours.append(marks.density_dots(panel, shown, shown.density))
            else:
                marks.dots(panel, shown)
            regions.contours(panel, scene, sets, RED)
            title(panel, heading)
        if colours:
            colours[0].set_clim(vmax=max(shading.get_clim()[1] for shading in colours))
            colours[1].set_norm(colours[0].norm)
            colour_bar(colours[0], "Count" if kind == "histogram" else "Density", beside(right))
        unseen = [note.replace("points", "draws") for note in drawn.notes if limits is not None]
        return canvas.finish({"model": fit}, [*scene.notes, *unseen])


def qq(data: Data, *variables: Variables, scale: Scales = "linear", ax: Target = None) -> Plot:
    """Squared Mahalanobis distances against the chi-square quantiles that normal data would give.

    The band holds each point of a sample from a known normal with probability 95%. `covary.normality` gives
    the plotted numbers and the tests.
    """
    scene = as_scene(data, flattened(variables), (1, 1000), scale)
    scene.need_data("A Q-Q plot")
    result = normality(scene.columns)
    expected, observed = result.qq.expected, result.qq.observed
    count, width = scene.points.shape
    # Where points merge into a line, a few thousand draw the same line; the tail keeps every one.
    ranks = (
        np.unique(count - np.rint(np.geomspace(1, count, 4000)).astype(int))
        if count > 2000
        else np.arange(count)
    )
    band = special.chdtri(width, special.betaincinv(count - ranks, ranks + 1, [[0.975], [0.025]]))
    with Canvas(ax, (4.2, 4)) as canvas:
        main = canvas.panel("qq")
        shade = main.fill_between(expected[ranks], *band, color=PALE, alpha=0.5, linewidth=0)
        main.plot(expected[[0, -1]], expected[[0, -1]], color=MUTED, linewidth=1)
        main.scatter(expected[ranks], observed[ranks], s=12, color=BLUE, linewidths=0, zorder=3)
        main.set(xlim=(0, None), ylim=(0, None), ylabel="Squared Mahalanobis distance")
        main.set_xlabel(f"Chi-square quantile, {width} degree{'s' * (width > 1)} of freedom")
        verdict = "p < 1e-10" if result.pvalue < 1e-10 else f"p = {result.pvalue:.2g}"
        handles = [Line2D([], [], color=MUTED, linewidth=1), shade]
        legend(main, handles, ["Normal", "95% pointwise band"], f"Normality: {verdict}", loc="upper left")
        return canvas.finish({}, scene.dropped)


def _normals(scene: Scene, given: Model | None) -> tuple[dict[str, Any], list[str]]:
    fits, notes, width = {}, [], len(scene.variables)
    for name, group in scene.each_group().items():
        if given is not None or len(group.points) > width:
            fits[name] = group.fitted(given or "normal")
        else:
            notes.append(f"Group {name!r} has too few points for an ellipse.")
    if not fits:
        raise DataError(f"An ellipse of {width} variables needs more than {width} points.")
    return fits, notes


def _shapes(fit: Normal, masses: list[float], sigmas: ArrayLike | None, region: str) -> list[Ellipse]:
    if sigmas is not None:
        return [fit.ellipse(sigma=float(sigma)) for sigma in np.unique(as_finite("sigmas=", sigmas))]
    maker = {"prediction": fit.prediction_region, "fitted": fit.ellipse, "mean": fit.confidence_region}[
        region
    ]
    return [maker(mass) for mass in masses]


def _widened(scene: Scene, shapes: list[Ellipse]) -> Scene:
    for shape in shapes:
        scene = scene.reaching(
            shape.centre[:, None] + 1.06 * shape.sigma * np.outer(shape.covariance.sd, [-1, 1])
        )
    return scene
