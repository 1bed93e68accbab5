"""A histogram's edges from what the user gave: numbers of bins, edges, or "auto"."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from covary.data.arrays import Floats
from covary.data.errors import DataError, as_count, check_choice
from covary.data.names import preview
from covary.distributions.arguments import as_finite
from covary.distributions.bulk import Bulk
from covary.distributions.observations import Observations
from covary.distributions.per_variable import as_intervals, by_position

MOST_CELLS = 1 << 25
_MOST_EVEN_BINS = 1000
# Even bins reach this many robust sds past the middle 90%; beyond, each is four times as wide as the last.
_EVEN_REACH, _GROWTH, _MOST_GROWING_BINS = 6, 4, 20


def choose_edges(rows: Observations, bins: Any, limits: Any) -> tuple[Observations, list[Floats]]:
    """Each variable's edges, and the rows: the complete ones, if the edges depend on them."""
    settings, ranges = _settings(bins, rows.names), as_intervals("range", limits, rows.names)
    automatic = any(isinstance(setting, str) for setting in settings)
    open_ended = [
        isinstance(s, int) and np.isinf(ends).any() for s, ends in zip(settings, ranges, strict=True)
    ]
    check_cells([setting if isinstance(setting, int) else 1 for setting in settings], rows.names)
    rows = rows.complete() if automatic or any(open_ended) else rows
    bulk = Bulk.of(_within(rows, ranges)) if automatic else None
    edges = []
    for at, (name, setting, ends) in enumerate(zip(rows.names, settings, ranges, strict=True)):
        if isinstance(setting, int):
            edges.append(_even(name, rows.values[:, at], setting, ends))
        elif bulk is not None and isinstance(setting, str):
            edges.append(_automatic(bulk, at, ends))
        elif np.isfinite(ends).any():
            raise DataError(f"{name!r} has both edges and a range=; give one or the other.")
        else:
            edges.append(setting)
    edges = [as_edges(name, axis) for name, axis in zip(rows.names, edges, strict=True)]
    check_cells([len(axis) - 1 for axis in edges], rows.names)
    return rows, edges


def as_edges(name: str, edges: Any) -> Floats:
    numbers = as_finite(f"The edges of {name!r}", edges)
    if numbers.ndim != 1 or len(numbers) < 2 or (np.diff(numbers) <= 0).any():
        raise DataError(f"The edges of {name!r} must be a list of two or more numbers, each above the last.")
    return numbers


def check_cells(shape: Sequence[int], names: Sequence[str]) -> None:
    if math.prod(shape) > MOST_CELLS or len(shape) > 32:
        raise DataError(
            f"A histogram of {preview(names)} would have {math.prod(shape):,} cells in {len(shape)} "
            f"dimensions; the limits are {MOST_CELLS:,} and 32. Use fewer bins or variables, or covary.KDE "
            "or covary.Mixture."
        )


def _settings(bins: Any, names: Sequence[str]) -> list[Any]:
    """For each variable, "auto", a number of bins, or edges."""
    if isinstance(bins, Mapping):
        given = by_position(bins, names, "auto")
    elif isinstance(bins, str) or not np.iterable(bins):
        given = [bins] * len(names)
    else:
        given = list(bins)
        numbers = all(isinstance(item, int | float | np.number) for item in given)
        if numbers and (
            len(given) != len(names) or not all(isinstance(item, int | np.integer) for item in given)
        ):
            given = [given] * len(names)
    if len(given) != len(names):
        raise DataError(
            f"bins= needs one setting for all of {preview(names)}, or one for each, not {len(given)}."
        )
    for setting in given:
        if isinstance(setting, str):
            check_choice("bins", setting, ["auto"])
    return [setting if np.iterable(setting) else as_count("bins", setting, 1) for setting in given]


def _within(rows: Observations, ranges: Floats) -> Observations:
    if np.isinf(ranges).all():
        return rows
    inside = ((rows.values >= ranges[:, 0]) & (rows.values <= ranges[:, 1])).all(axis=1)
    if not inside.any():
        raise DataError("Every row lies outside range=; widen it.")
    return rows.take(np.asarray(inside))


def _even(name: str, column: Floats, count: int, ends: Floats) -> Floats:
    low, high = (
        end if np.isfinite(end) else extreme()
        for end, extreme in zip(ends, (column.min, column.max), strict=True)
    )
    if low >= high:
        fault = "is constant, so no density exists" if np.isinf(ends).all() else "has no spread within range="
        raise DataError(f"{name!r} {fault}. Leave it out, or give it edges or both ends of a range.")
    return np.linspace(low, high, count + 1)


def _automatic(bulk: Bulk, at: int, ends: Floats) -> Floats:
    """Scott's (1992) width at a robust scale, in whole steps of rounded data; wider for far outliers."""
    tally, step, dimensions = bulk.tallies[at], bulk.resolution[at], len(bulk.tallies)
    width = 3.5 * tally.scale * bulk.size ** (-1 / (dimensions + 2))
    lower, upper = tally.quantile(np.array([0.05, 0.95])) + max(
        _EVEN_REACH * tally.scale, 9 * step
    ) * np.array([-1, 1])
    near = tally.values[(tally.values >= lower) & (tally.values <= upper)]
    width = max(width, (near[-1] - near[0]) / _MOST_EVEN_BINS)
    if step and _on_steps(near, step):
        # Edges between the possible values give each bin as many of them.
        width = step * max(1, round(width / step))
        edges = near[0] - step / 2 + width * np.arange(np.ceil((near[-1] - near[0] + step / 2) / width) + 1)
    else:
        low, high = (near[0], near[-1]) if len(near) > 1 else (near[0] - width / 2, near[0] + width / 2)
        edges = np.linspace(low, high, int(np.ceil((high - low) / max(width, step) - 1e-9)) + 1)
    first, last = np.where(
        np.isfinite(ends), ends, [min(tally.values[0], edges[0]), max(tally.values[-1], edges[-1])]
    )
    edges = np.r_[-_growing(-edges[0], -first, width)[::-1], edges, _growing(edges[-1], last, width)]
    return np.r_[first, edges[(edges > first) & (edges < last)], last]  # type: ignore[no-any-return]


def _on_steps(values: Floats, step: float) -> bool:
    multiples = np.diff(values) / step
    return bool(np.abs(multiples - np.rint(multiples)).max(initial=0) < 0.01)


def _growing(start: float, end: float, width: float) -> Floats:
    """Edges between `start` and `end`, ever further apart."""
    if end - start <= 2 * width:
        return np.empty(0)
    count = min(int(np.log((end - start) / width) / np.log(_GROWTH)) + 1, _MOST_GROWING_BINS)
    return start + np.geomspace(width, end - start, count + 1)[:-1]
