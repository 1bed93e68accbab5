"""What a page needs to draw one pair. Positions run from 0 to 1 across the view."""

import base64
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from covary.data.arrays import Floats
from covary.data.errors import DataError
from covary.data.table import Table
from covary.distributions.histogram import Histogram
from covary.numerics.ordering import shuffled
from covary.plot.arguments import natural_scene
from covary.plot.scales import LINEAR
from covary.plot.scene import Scene
from covary.plot.style import round_numbers, shortened, tick_label
from covary.plot.variable import Variable

_GRID, _FINER, _MOST_DOTS, _ELLIPSE_MASSES = 56, 4, 500, (0.5, 0.95)


def pair_view(table: Table, x: str, y: str) -> dict[str, Any]:
    """The pair's axes, a sample of its points, its fitted ellipses, and its joint distribution as cells."""
    try:
        scene = natural_scene(table, x, y)
        smooth = scene.has_density and not isinstance(scene.density, Histogram)
        edges, masses = _smooth_cells(scene) if smooth else _counted_cells(scene)
    except DataError as error:
        return {"error": str(error)}
    low, extent = scene.view[:, 0], np.ptp(scene.view, axis=1)
    dots = shuffled(scene.points[scene.in_view])[: _MOST_DOTS * (not scene.tied)]
    return {
        "axes": [_axis(variable, cuts) for variable, cuts in zip(scene.variables, edges, strict=True)],
        "smooth": smooth,
        "rows": len(scene.points),
        "cells": _packed(np.sqrt(masses / masses.max())),
        "dots": _packed((dots - low) / extent),
        "ellipses": [((ring - low) / extent).round(3).tolist() for ring in _ellipses(scene)],
        "notes": list(scene.notes),
    }


def _smooth_cells(scene: Scene) -> tuple[list[Floats], Floats]:
    # A thin ridge would slip between the middles of the cells.
    half = np.ptp(scene.view, axis=1)[:, None] / (2 * _GRID * _FINER)
    density = scene.density.grid(_GRID * _FINER, limits=scene.view + half * [1, -1]).density
    density = density.reshape(_GRID, _FINER, _GRID, _FINER).sum(axis=(1, 3))
    return [np.linspace(low, high, _GRID + 1) for low, high in scene.view], np.maximum(density, 0)


def _counted_cells(scene: Scene) -> tuple[list[Floats], Floats]:
    # Cells must hold several rows each for their ratios to mean anything.
    bins = int(np.clip(2.2 * len(scene.points) ** 0.25, 6, 40))
    edges = [variable.edges(bins, variable.view) for variable in scene.variables]
    return edges, scene.histogram(edges).masses


def _ellipses(scene: Scene) -> list[Floats]:
    if not scene.has_density or scene.has_categories:
        return []
    normal: Any = scene.fitted("normal")
    return [normal.ellipse(mass).outline(49) for mass in _ELLIPSE_MASSES]


def _axis(variable: Variable, edges: Floats) -> dict[str, Any]:
    low, high = variable.scale.inverse(variable.view)
    if variable.labels is not None:
        ticks, labels = np.arange(len(variable.labels), dtype=np.float64), list(variable.labels)
    else:
        if variable.scale is LINEAR or high < 8 * max(low, 1e-300):
            locator = MaxNLocator(5, steps=[1, 2, 5, 10], integer=variable.tied and variable.step >= 0.999)
            ticks = np.asarray(locator.tick_values(low, high))
        else:
            ticks = np.r_[[0.0] * int(low <= 0), round_numbers(low if low > 0 else 1, high)]
        ticks = ticks[(ticks >= low) & (ticks <= high)]
        labels = [tick_label(tick, high) for tick in ticks]
    start, extent = variable.view[0], np.ptp(variable.view)
    return {
        "scale": variable.scale.name,
        "named": variable.labels is not None,
        "ticks": ((variable.scale.forward(ticks) - start) / extent).round(4).tolist(),
        "labels": [shortened(label, 14) for label in labels],
        "edges": ((edges - start) / extent).round(4).tolist(),
        "values": _cell_names(variable, edges),
    }


def _cell_names(variable: Variable, edges: Floats) -> list[str]:
    """Each cell's value in words: its middle or, in tied data, the values that it holds."""
    names = [f"{value:,.4g}" for value in variable.scale.inverse((edges[1:] + edges[:-1]) / 2)]
    if variable.tied and variable.tally is not None:
        values = variable.scale.inverse(variable.tally.values)
        for cell, held in enumerate(np.split(values, np.searchsorted(variable.tally.values, edges))[1:-1]):
            if len(held):
                labels = variable.labels
                ends = [shortened(labels[round(end)]) if labels else f"{end:,.4g}" for end in held[[0, -1]]]
                names[cell] = " to ".join(dict.fromkeys(ends))
    return names


def _packed(shares: Floats) -> str:
    """Numbers from 0 to 1, as sixteen bits each in base 64."""
    return base64.b64encode(np.rint(np.clip(shares, 0, 1) * 65535).astype("<u2").tobytes()).decode()
