"""Turning the arguments that all plots share into a scene."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from covary.data.adapter import as_table, pick
from covary.data.arrays import Bools, Data, Floats
from covary.data.errors import DataError
from covary.data.names import Key, as_keys, preview, unique_names
from covary.data.table import Table
from covary.dependence.arguments import paired_tables
from covary.distributions.arguments import as_fractions, as_groups
from covary.distributions.distribution import Distribution
from covary.distributions.histogram import Histogram
from covary.distributions.observations import Observations
from covary.distributions.per_variable import as_intervals, by_position
from covary.plot.scales import LINEAR, as_scale, natural_scale
from covary.plot.scene import Scene
from covary.plot.variable import Variable

#: "linear", "log" or "log1p": one for all variables, one for each, or by name.
Scales: TypeAlias = str | Sequence[str] | Mapping[Any, str]
Variables: TypeAlias = Key | Iterable[Key] | None

MASSES = (0.5, 0.8, 0.95)
_MOST_GROUPS, _MOST_CATEGORIES = 30, 100


def pair_scene(
    data: Data, x: Data, y: Key | None, scale: Scales = "linear", limits: Any = None, by: Data = None
) -> Scene:
    """The scene of `(data, x, y)`, of `(data)` with two variables, or of two columns of values.

    A scene stands for itself, so that the plots of one figure can share its fitted density.
    """
    if isinstance(data, Scene):
        return data
    if x is not None and y is None and not isinstance(x, str | Integral):
        first, second, _ = paired_tables(data, x, None)
        names = unique_names(first.names + second.names)
        known = [table.levels.get(name) for table in (first, second) for name in table.names]
        levels = {name: labels for name, labels in zip(names, known, strict=True) if labels}
        data, x = Table(np.hstack([first.values, second.values]), names, levels, first.row_labels), None
    if (x is None) != (y is None) or not all(isinstance(key, str | Integral | None) for key in (x, y)):
        raise DataError("Give data and the names of two variables, or two columns of values.")
    return as_scene(data, None if y is None else [x, y], (2, 2), scale, limits, by)


def natural_scene(table: Table, x: str, y: str, by: str | None = None) -> Scene:
    """A pair, with each variable on the scale that shows it best."""
    scales = [natural_scale(column) for column in pick(table, [x, y]).to_numpy().T]
    return pair_scene(table, x, y, scales, by=by)


def as_scene(
    data: Data,
    variables: Variables,
    widths: tuple[int, int],
    scale: Scales = "linear",
    limits: Any = None,
    by: Data = None,
    *,
    keep_gaps: bool = False,
) -> Scene:
    """The chosen variables, of which there must be from `widths[0]` to `widths[1]`."""
    if isinstance(data, Distribution):
        if by is not None or scale != "linear":
            raise DataError("by= and scale= need data; a distribution is drawn whole and in its own units.")
        model = data if variables is None else data.marginal(as_keys(variables))
        _check_width(model.names, widths)
        spans = (_span(model.marginal(at)) for at in range(model.dimensions))
        shown = tuple(Variable(name, span, span) for name, span in zip(model.names, spans, strict=True))
        scene = Scene(shown, np.empty((0, model.dimensions)), model)
    else:
        table = as_table(data)
        if variables is None:
            variables = [name for name in table.names if not (isinstance(by, str) and name == by)]
            _check_width(variables, widths)
        chosen = pick(table, variables)
        as_groups(chosen.names, chosen.names)
        _check_width(chosen.names, widths)
        scene = _of_table(chosen, scale, None if by is None else _grouping(table, by), keep_gaps)
    return _limited(scene, limits)


def flattened(variables: tuple[Any, ...]) -> Variables:
    """Names that were passed one by one or as one list; None if there were none."""
    return variables[0] if len(variables) == 1 else variables or None


def as_masses(masses: ArrayLike) -> list[float]:
    return sorted(set(as_fractions("masses", masses).ravel().tolist()))


def _span(margin: Distribution) -> Floats:
    bulk = margin.grid(2).axes[0]
    inner = np.clip(margin.quantile([0.0002, 0.9998]), *bulk)
    return bulk if isinstance(margin, Histogram) or inner[0] == inner[1] else inner


def _check_width(names: Sequence[Any], widths: tuple[int, int]) -> None:
    fewest, most = widths
    if not fewest <= len(names) <= most:
        wanted = f"{fewest}" if fewest == most else f"{fewest} to {most}"
        raise DataError(f"This plot shows {wanted} variables, not {len(names):,}. Name those to show.")


def _of_table(table: Table, scale: Scales, grouping: Table | None, keep_gaps: bool) -> Scene:
    if not table.shape[0]:
        raise DataError("There are no rows to draw.")
    rows = Observations(table.to_numpy(), table.names)
    gaps, notes = rows.missing(), []
    kept = np.ones(table.shape[0], dtype=bool)
    if gaps is not None and not keep_gaps:
        notes, kept = list(rows.complete().notes), np.asarray(~gaps.any(axis=1))
    elif gaps is not None:
        notes = [
            f"Each panel leaves out rows that miss its values, in {rows.named(np.asarray(gaps.any(axis=0)))}."
        ]
    groups: dict[str, Bools] = {}
    if grouping is not None:
        codes = grouping.to_numpy()[:, 0]
        if lost := np.count_nonzero(np.isnan(codes[kept])):
            notes.append(f"Left out {lost:,} rows that have no group.")
            kept &= ~np.isnan(codes)
        groups = _groups(grouping, codes[kept])
    points, variables = np.array(rows.values if kept.all() else rows.values[kept], order="F"), []
    for at, (name, setting) in enumerate(zip(table.names, _settings(scale, table.names), strict=True)):
        labels = table.levels.get(name)
        if labels is not None and len(labels) > _MOST_CATEGORIES:
            raise DataError(
                f"{name!r} is text with {len(labels):,} values; an axis has room for {_MOST_CATEGORIES}."
            )
        own = as_scale(setting) if labels is None else LINEAR
        column = points[:, at] = own.apply(points[:, at], repr(name))
        if np.isnan(column).all():
            raise DataError(f"{name!r} has no values in the rows that have a group.")
        variables.append(Variable.of(name, column[~np.isnan(column)], own, labels))
    title = "" if grouping is None or grouping.names == ("x0",) else grouping.names[0]
    return Scene(tuple(variables), points, None, groups, title, tuple(notes))


def _settings(scale: Scales, names: Sequence[str]) -> Sequence[str]:
    if isinstance(scale, Mapping):
        return by_position(scale, names, "linear")
    settings = [scale] * len(names) if isinstance(scale, str) or not np.iterable(scale) else list(scale)
    if len(settings) != len(names):
        raise DataError(f"scale= needs one setting for all of {preview(names)}, or one for each.")
    return settings


def _grouping(table: Table, by: Data) -> Table:
    grouping = pick(table, by) if isinstance(by, str | Integral) else as_table(by)  # type: ignore[arg-type]
    if grouping.shape != (table.shape[0], 1):
        raise DataError(f"by= needs a column's name, or one label for each of {table.shape[0]:,} rows.")
    return grouping


def _groups(grouping: Table, codes: Floats) -> dict[str, Bools]:
    name, values = grouping.names[0], np.unique(codes)
    if not 0 < len(values) <= _MOST_GROUPS:
        raise DataError(
            f"by= has {len(values):,} different values, but colours can show 1 to {_MOST_GROUPS}."
        )
    labels = grouping.levels.get(name)
    return {labels[int(value)] if labels else f"{value:.15g}": codes == value for value in values}


def _limited(scene: Scene, limits: Any) -> Scene:
    """The scene with its view set by `limits`, which are in the data's units and change no density."""
    variables = []
    for variable, ends in zip(scene.variables, as_intervals("limits", limits, scene.names), strict=True):
        view, given = variable.span.copy(), np.isfinite(ends)
        view[given] = variable.scale.apply(ends[given], "limits=")
        if view[0] >= view[1]:
            raise DataError(f"limits= leaves nothing of {variable.name!r} in view.")
        variables.append(replace(variable, view=view))
    scene = replace(scene, variables=tuple(variables))
    if limits is not None and len(scene.points) and not scene.in_view.any():
        raise DataError("limits= leaves every point out of view.")
    return scene
