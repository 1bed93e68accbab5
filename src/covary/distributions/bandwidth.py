"""A kernel's covariance from what the user gave: numbers, a matrix, or the name of a rule."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from covary.data.arrays import Floats
from covary.data.errors import DataError, check_choice
from covary.data.names import preview
from covary.distributions.arguments import as_finite
from covary.distributions.bandwidth_search import Search, reference_factor
from covary.distributions.bulk import Bulk, require_spread
from covary.distributions.observations import Observations
from covary.distributions.per_variable import by_position
from covary.distributions.sharpening import can_sharpen, sharpened
from covary.numerics.bulk import covariance
from covary.numerics.covariance import Covariance

RULES = ("auto", "scott", "silverman", "plugin", "cv")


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
        flat = preview([name for name, bad in zip(names, kernel.degenerate, strict=True) if bad])
        raise DataError(f"bandwidth= must be above zero in every direction, but is not for {flat}.")
    return kernel


def apply_rule(
    rule: str, rows: Observations, bounds: Floats, factor: float | None, *, sharpen: bool
) -> tuple[Covariance, Floats]:
    """The kernel's covariance under a rule, and the kernels' centres, which only "auto" moves."""
    check_choice("bandwidth", rule, RULES)
    if rule in ("scott", "silverman"):
        return Covariance(_normal_reference(rule, rows, factor)), rows.values
    search = Search(Bulk.of(rows), bounds)
    multiple = (factor or 1) ** 2
    if rule == "auto" and sharpen and can_sharpen(rows, search.walls):
        kernel = Covariance(multiple * search.for_sharpening())
        return kernel, sharpened(rows, kernel, search.centre, search.walls)
    return Covariance(
        multiple * (search.cross_validated() if rule == "cv" else search.plug_in())
    ), rows.values


def _normal_reference(rule: str, rows: Observations, factor: float | None) -> Floats:
    cov, size, width = covariance(rows.values, rows.weights), rows.size, len(rows.names)
    require_spread(rows, cov)
    if size <= 1:
        raise DataError(f"The weights or counts amount to {size:g} rows; {rule!r} needs more than one.")
    constant = factor or (1 if rule == "scott" else reference_factor(1, width))
    cov *= size / (size - 1) * (constant * size ** (-1 / (width + 4))) ** 2
    return cov if rule == "scott" else np.diag(cov.diagonal())
