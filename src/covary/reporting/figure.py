"""The figure of one pair: its joint plot, its trend, and where the dependence lies."""

from matplotlib.figure import Figure

from covary.data.table import Table
from covary.plot.arguments import natural_scene
from covary.plot.canvas import Plot
from covary.plot.comparisons import independence
from covary.plot.conditionals import conditional
from covary.plot.pair import joint
from covary.plot.style import PLAIN, wrapped


def pair_figure(table: Table, x: str, y: str, by: str | None, given: str) -> Plot:
    """`given` is what the test held fixed, in words."""
    plot = _panels(table, x, y, by)
    if given:
        caution = f"These are the values as they stand. The test held fixed {given}, and may differ in shape."
        plot.figure.suptitle(
            wrapped(caution, 10 * int(plot.figure.get_figwidth())), fontsize="small", **PLAIN
        )
    return plot


def _panels(table: Table, x: str, y: str, by: str | None) -> Plot:
    scene = natural_scene(table, x, y)
    grouped = scene if by is None else natural_scene(table, x, y, by)
    if not scene.has_density or scene.has_categories:
        return joint(grouped, ax=Figure(figsize=(6, 5)))
    figure = Figure(figsize=(10, 7.8), layout="constrained")
    top, bottom = figure.subfigures(2, 1, height_ratios=[4.5, 3.3], squeeze=False)[:, 0]
    left, right = top.subfigures(1, 2, width_ratios=[5.5, 4.5], squeeze=False)[0]
    conditional(grouped, ax=right)
    independence(scene, ax=bottom)
    return joint(grouped, ax=left)
