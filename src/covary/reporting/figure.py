"""The figure of one pair: its joint plot, its trend, and where the dependence lies."""

from matplotlib.figure import Figure

from covary.data.adapter import pick
from covary.data.table import Table
from covary.plot.arguments import pair_scene
from covary.plot.canvas import Plot
from covary.plot.comparisons import independence
from covary.plot.conditionals import conditional
from covary.plot.pair import joint
from covary.plot.scales import natural_scale


def pair_scales(table: Table, x: str, y: str) -> list[str]:
    return [natural_scale(column) for column in pick(table, [x, y]).to_numpy().T]


def pair_figure(table: Table, x: str, y: str, by: str | None = None) -> Plot:
    scale = pair_scales(table, x, y)
    scene = pair_scene(table, x, y, scale)
    if not scene.has_density or any(variable.labels for variable in scene.variables):
        return joint(table, x, y, by=by, scale=scale, ax=Figure(figsize=(6, 5)))
    figure = Figure(figsize=(10, 7.8), layout="constrained")
    top, bottom = figure.subfigures(2, 1, height_ratios=[4.5, 3.3], squeeze=False)[:, 0]
    left, right = top.subfigures(1, 2, width_ratios=[5.5, 4.5], squeeze=False)[0]
    conditional(table, x, y, by=by, scale=scale, ax=right)
    independence(table, x, y, scale=scale, ax=bottom)
    return joint(table, x, y, by=by, scale=scale, ax=left)
