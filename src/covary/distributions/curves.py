"""Quantiles, and how one variable's mean and quantiles move with another."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from covary.data.arrays import Floats
from covary.distributions.arguments import as_finite, as_fractions

if TYPE_CHECKING:
    from covary.distributions.distribution import Distribution

_MOST_STEPS = 200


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


def invert_cdf(model: "Distribution", shares: Floats, start: Floats | None = None) -> Floats:
    """Quantiles of one variable by Newton's method on the nearer tail's log mass, kept within a bracket."""
    mean, sd = model.mean[0], model.sd[0]
    # Cantelli's inequality brackets every quantile; the margin covers moments that are themselves estimates.
    low, high = mean - 1.1 * sd * np.sqrt(1 / shares), mean + 1.1 * sd * np.sqrt(1 / (1 - shares))
    x = np.full(len(shares), mean) if start is None else np.clip(start, low, high)
    upper = shares > 0.5
    target, sign = np.log(np.where(upper, 1 - shares, shares)), np.where(upper, -1, 1)
    at = np.arange(len(shares))
    for _ in range(_MOST_STEPS):
        here = x[at]
        box = np.where(upper[at], here, -np.inf), np.where(upper[at], np.inf, here)
        log_tail = model._log_probability(box[0][:, None], box[1][:, None])[0]
        excess = sign[at] * (log_tail - target[at])
        low[at], high[at] = np.where(excess < 0, here, low[at]), np.where(excess < 0, high[at], here)
        with np.errstate(over="ignore", invalid="ignore"):
            newton = here - excess * np.exp(log_tail - model._logpdf(here[:, None]))
        middle = (low[at] + high[at]) / 2
        settled = (np.abs(excess) < 1e-11) | (middle <= low[at]) | (middle >= high[at])
        x[at] = np.where(settled, here, np.where((newton > low[at]) & (newton < high[at]), newton, middle))
        at = at[~settled]
        if not len(at):
            break
    return x
