"""A standard normal variable within an interval, accurate in both tails."""

import numpy as np
from scipy import special

from covary.data.arrays import Floats

LOG_PEAK = -0.5 * float(np.log(2 * np.pi))
# Beyond this, the normal's tail mass underflows unless it is kept as a logarithm.
_FAR = -35.0


def log_interval(lower: Floats, upper: Floats) -> Floats:
    """log P(lower < Z < upper); minus infinity if the interval is empty."""
    # Reflecting into the lower tail keeps both masses away from 1.
    low, high = special.log_ndtr(np.minimum(lower, -upper)), special.log_ndtr(np.minimum(upper, -lower))
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where((lower < upper) & (high > -np.inf), high + np.log(-np.expm1(low - high)), -np.inf)


def truncated_moments(lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
    """The mean and variance of Z within each interval."""
    log_mass = log_interval(lower, upper)
    a, b = np.clip(lower, -1e100, 1e100), np.clip(upper, -1e100, 1e100)
    with np.errstate(over="ignore", invalid="ignore"):
        at_a, at_b = np.exp(LOG_PEAK - a * a / 2 - log_mass), np.exp(LOG_PEAK - b * b / 2 - log_mass)
        mean = np.clip(np.nan_to_num(at_a - at_b), a, b)
        return mean, np.clip(np.nan_to_num(1 + a * at_a - b * at_b - mean * mean), 1e-12, 1)


def truncated_draw(lower: Floats | None, upper: Floats, uniform: Floats | None) -> tuple[Floats, Floats]:
    """Each interval's log mass, and its quantile at `uniform` (0 without one). None is no lower limit."""
    sign: Floats | float
    below: Floats | float
    with np.errstate(divide="ignore", invalid="ignore"):
        if lower is None:
            sign, high, below = 1.0, upper, 0.0
        else:
            sign = np.where(lower > -upper, -1.0, 1.0)
            high, below = np.minimum(upper, -lower), special.ndtr(np.minimum(lower, -upper))
            uniform = None if uniform is None else np.where(sign < 0, 1 - uniform, uniform)
        if high.min() > _FAR:
            mass = np.maximum(special.ndtr(high) - below, 0)
            log_mass = np.log(mass)
            draw = (
                0.0 if uniform is None else special.ndtri(np.clip(below + uniform * mass, 1e-300, 1 - 1e-16))
            )
            return log_mass, sign * np.asarray(draw)
        log_mass = log_interval(np.full(1, -np.inf) if lower is None else lower, upper)
        if uniform is None:
            return log_mass, np.zeros(())
        log_high = special.log_ndtr(high)
        log_share = log_high + np.log1p((uniform - 1) * np.exp(log_mass - log_high))
        return log_mass, sign * np.nan_to_num(special.ndtri_exp(log_share), posinf=0, neginf=0)
