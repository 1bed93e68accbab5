"""Entropy, KL divergence and mutual information for any family, as means over quasi-random draws."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from covary.data.arrays import Floats
from covary.data.errors import DataError
from covary.data.names import preview
from covary.distributions.arguments import unnamed
from covary.distributions.estimate import CLOSED_FORM, INTEGRATED, Estimate
from covary.numerics import lattice

if TYPE_CHECKING:
    from covary.distributions.distribution import Distribution


def expectation(values: Floats) -> Estimate:
    """The mean of a function, from its values at a distribution's `_draws`."""
    mean, error = lattice.mean_and_error(values)
    return Estimate(mean, INTEGRATED, error)


def aligned(other: "Distribution", names: Sequence[str]) -> "Distribution":
    """`other` with its variables in the order of `names`; as it is if either side has no names of its own."""
    if not hasattr(other, "_logpdf"):
        raise DataError(
            f"Expected a distribution, such as covary.Normal.fit(data), not {type(other).__name__}."
        )
    if set(other.names) == set(names):
        return other.marginal(names)
    if len(names) == other.dimensions and (unnamed(names) or unnamed(other.names)):
        return other
    raise DataError(
        f"The distributions must have the same variables, but one has {preview(names)} and the other "
        f"{preview(other.names)}."
    )


def kl(first: "Distribution", second: "Distribution") -> Estimate:
    inner, outer = first._support(), second._support()
    # Draws would miss the thin tail that falls outside the second's support.
    if first._rank != second._rank or (inner[:, 0] < outer[:, 0]).any() or (inner[:, 1] > outer[:, 1]).any():
        return Estimate(np.inf, CLOSED_FORM)
    ratio = expectation(first._draw_logpdf - second._logpdf(first._draws))
    return _not_negative(ratio.value, ratio.method, ratio.uncertainty)


def mutual_information(model: "Distribution", x: list[int], y: list[int], given: list[int]) -> Estimate:
    """The KL from the product of the marginals; with `given`, I(x; y, given) - I(x; given)."""

    def with_x(others: list[int]) -> Estimate:
        joint = model.marginal(x + others)
        return joint.kl(joint.product_of_marginals(range(len(x)), range(len(x), joint.dimensions)))

    whole = with_x(y + given)
    if not given:
        return whole
    if (part := with_x(given)).value == np.inf:
        raise DataError(
            "Those held fixed determine part of x exactly. Leave that part out, or hold fewer fixed."
        )
    return _not_negative(
        whole.value - part.value, whole.method, np.hypot(whole.uncertainty, part.uncertainty)
    )


def _not_negative(value: float, method: str, error: float) -> Estimate:
    low, high = Estimate(value, method, error).interval
    return Estimate(max(value, 0), method, error, (max(low, 0), max(high, 0)))
