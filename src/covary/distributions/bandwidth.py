"""A kernel's covariance from what the user gave: numbers, a matrix, or the name of a rule."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from covary.data.arrays import Floats
from covary.data.errors import DataError, check_choice
from covary.data.names import preview
from covary.distributions.arguments import as_finite, named
from covary.distributions.bandwidth_search import Search, reference_factor
from covary.distributions.bulk import Bulk, require_spread
from covary.distributions.kde_pilot import Pilot, is_affordable
from covary.distributions.kde_tails import tail_scales
from covary.distributions.observations import Observations
from covary.distributions.per_variable import by_position
from covary.distributions.sharpening import sharpening_moves
from covary.numerics.covariance import Covariance
from covary.numerics.moments import Moments

RULES = ("auto", "scott", "silverman", "plugin", "cv")
_MOSTLY_TAILS = 0.25


def given_bandwidth(bandwidth: Any, names: Sequence[str]) -> Covariance:
    """The covariance for one standard deviation, one for each variable, or a covariance matrix."""
    width = len(names)
    if isinstance(bandwidth, Mapping):
        bandwidth = by_position(bandwidth, names, 0)
    numbers = as_finite("bandwidth=", bandwidth)
    if numbers.shape not in ((), (width,), (width, width)):
        raise DataError(
            f"bandwidth= needs one number, one for each of {preview(names)}, a {width} x {width} covariance "
            f"matrix or one of {preview(RULES)}, but has shape {numbers.shape}."
        )
    if numbers.ndim < 2:
        numbers = np.diag(np.broadcast_to(np.maximum(numbers, 0) ** 2, width))
    kernel = Covariance(numbers, names)
    if kernel.singular:
        flat = named(names, kernel.degenerate)
        raise DataError(f"bandwidth= must be above zero in every direction, but is not for {flat}.")
    return kernel


class Placement(NamedTuple):
    """The kernels' covariance, means and multiples of its width. Only "auto" moves or scales them."""

    kernel: Covariance
    centres: Floats
    scales: Floats | None = None


def apply_rule(
    rule: str, rows: Observations, bounds: Floats, factor: float | None, *, sharpen: bool
) -> Placement:
    """The kernels under a rule. Without `sharpen`, "auto" takes the plug-in's covariance."""
    check_choice("bandwidth", rule, RULES)
    if rule in ("scott", "silverman"):
        return Placement(Covariance(_normal_reference(rule, rows, factor)), rows.values)
    bulk, multiple = Bulk.of(rows), (factor or 1) ** 2
    search = Search(bulk, bounds)
    if rule != "auto" or not is_affordable(rows, search.walls):
        matrix = search.cross_validated() if rule == "cv" else search.plug_in()
        return Placement(Covariance(multiple * matrix), rows.values)
    kernel = Covariance(multiple * (search.for_sharpening() if sharpen else search.plug_in()))
    pilot = Pilot(rows, kernel, search.centre, search.walls)
    scales = tail_scales(pilot, bulk.size / bulk.kept)
    if scales is not None and pilot.shares @ (scales > 1) > _MOSTLY_TAILS:
        # A shape that was fitted to a narrow peak does not suit all these wider kernels.
        rounder = search.rounded(kernel.matrix)
        if not np.allclose(rounder.diagonal(), kernel.matrix.diagonal(), rtol=0.05, atol=0):
            kernel = Covariance(rounder)
            pilot = Pilot(rows, kernel, search.centre, search.walls)
            scales = tail_scales(pilot, bulk.size / bulk.kept)
    moves = np.zeros_like(pilot.points)
    # Among few neighbours the slope is noise, so widened kernels stay where they are.
    crowded = slice(None) if scales is None else scales == 1
    if sharpen and len(moves[crowded]):
        moves[crowded] = sharpening_moves(pilot.density, pilot.points[crowded]) @ pilot.to_data
    centres = pilot.for_rows(moves)
    centres += rows.values
    return Placement(kernel, centres, None if scales is None else pilot.for_rows(scales))


def _normal_reference(rule: str, rows: Observations, factor: float | None) -> Floats:
    cov, size, width = Moments.of(rows.values, rows.weights).cov, rows.size, len(rows.names)
    require_spread(rows, cov)
    if size <= 1:
        raise DataError(f"The weights or counts amount to {size:g} rows; {rule!r} needs more than one.")
    constant = factor or (1 if rule == "scott" else reference_factor(1, width))
    cov *= size / (size - 1) * (constant * size ** (-1 / (width + 4))) ** 2
    return cov if rule == "scott" else np.diag(cov.diagonal())
