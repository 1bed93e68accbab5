"""Quantiles, and how one variable's mean and quantiles move with another."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from covary.data.arrays import Floats
from covary.distributions.arguments import as_finite, as_fractions
from covary.numerics.quantiles import invert

if TYPE_CHECKING:
    from covary.distributions.distribution import Distribution


@dataclass(frozen=True, eq=False)
class Curve:
    """The distribution of variable `of` at each value of `given`; NaN where that value cannot occur.

    Attributes:
        at: The (m,) values of `given`.
        mean, sd: (m,).
        levels: The (k,) probabilities asked for.
        quantiles: (k, m), one curve per level.
    """

    of: str
    given: str
    at: Floats
    mean: Floats
    sd: Floats
    levels: Floats
    quantiles: Floats


def conditional_curve(pair: "Distribution", at: ArrayLike | None, quantiles: ArrayLike) -> Curve:
    """The curve of a two-variable distribution's second variable along its first."""
    levels = as_fractions("quantiles", quantiles).ravel()
    if at is None:
        margin = pair.marginal(0)
        low, high = np.clip(margin._quantile(np.array([0.005, 0.995])), *margin._extent()[0])
        at = np.linspace(low, high, 100)
    values = as_finite("at=", at).ravel()
    table = np.full((2 + len(levels), len(values)), np.nan)
    for column, value in enumerate(values):
        sliced = pair._condition([1], [0], np.array([value]))
        if sliced is not None:
            table[:2, column] = sliced.mean[0], sliced.sd[0]
            table[2:, column] = sliced._quantile(levels) if len(levels) else ()
    return Curve(pair.names[1], pair.names[0], values, table[0], table[1], levels, table[2:])


def invert_cdf(model: "Distribution", shares: Floats) -> Floats:
    """The quantiles of any distribution of one variable."""
    return invert(
        lambda low, high: model._log_probability(low[:, None], high[:, None])[0],
        lambda x: model._logpdf(x[:, None]),
        model.mean[0],
        model.sd[0],
        shares,
    )
