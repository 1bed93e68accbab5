"""The mass of a standard bivariate normal in a rectangle, with a small relative error however far out."""

import numpy as np
from scipy import special

from covary.data.arrays import Floats
from covary.numerics.gaussian import log_sum_exp
from covary.numerics.intervals import LOG_PEAK, log_interval
from covary.numerics.threads import spans, thread_map

#: A bound on the relative error.
ERROR = 1e-9
# The integrand is dropped where it has fallen this many nats below its peak.
_DEPTH = 34.0
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(20)
# Limits are clipped to this many standard deviations, which keeps infinities out of the arithmetic.
_HUGE = 1e12


def log_rectangle(lower: Floats, upper: Floats, rho: float, log_weights: Floats) -> Floats:
    """The log mass within (m, n, 2) limits, for |rho| < 1.

    The error bound holds for each row's sum under the `log_weights`, so that terms which add nothing to
    that sum need not be integrated.
    """
    shape = lower.shape[:-1]
    low, high = (np.clip(limit.reshape(-1, 2).T, -_HUGE, _HUGE, order="C") for limit in (lower, upper))
    parts = thread_map(lambda at: _by_corners(low[:, at], high[:, at], rho), spans(low.shape[1], 16384))
    logs, log_errors = np.concatenate(parts, axis=1).reshape(2, *shape)
    total = logs if shape[1] == 1 else log_sum_exp(logs + log_weights)[:, None] - log_weights
    rough = np.flatnonzero(log_errors > total + np.log(ERROR / shape[1]))
    chunks = [rough[at] for at in spans(len(rough), 1024)]
    exact = thread_map(lambda at: _by_quadrature(low[:, at], high[:, at], rho), chunks)
    logs.flat[rough] = np.concatenate([[], *exact])
    return logs  # type: ignore[no-any-return]


def _by_corners(low: Floats, high: Floats, rho: float) -> Floats:
    """The logs of the mass and of its rounding error, from the cdf at each corner."""
    flip = low > -high
    low, high = np.where(flip, -high, low), np.where(flip, -low, high)
    signed = np.where(flip[0] == flip[1], rho, -rho)
    mass, size = _cdf(high[0], high[1], signed)
    for sign, h, k in ((-1, low[0], high[1]), (-1, high[0], low[1]), (1, low[0], low[1])):
        at = np.flatnonzero(np.minimum(h, k) > -_HUGE)
        corner, corner_size = _cdf(h[at], k[at], signed[at])
        mass[at] += sign * corner
        size[at] += corner_size
    with np.errstate(divide="ignore"):
        return np.log([np.maximum(mass, 0), 1e-14 * size + 1e-290])


def _cdf(h: Floats, k: Floats, rho: Floats) -> tuple[Floats, Floats]:
    """Owen's (1956) formula, and the size of the terms that cancel in it."""
    h, k = np.where(h == 0, -1e-150, h), np.where(k == 0, -1e-150, k)
    spread = np.sqrt((1 - rho) * (1 + rho))
    tail_h, tail_k = special.ndtr(-np.abs(h)) / 2, special.ndtr(-np.abs(k)) / 2
    owen = special.owens_t(h, (k - rho * h) / (h * spread)) + special.owens_t(k, (h - rho * k) / (k * spread))
    whole = (h > 0) & (k > 0)
    return whole - np.copysign(tail_h, h) - np.copysign(tail_k, k) - owen, whole + tail_h + tail_k


def _by_quadrature(low: Floats, high: Floats, rho: float) -> Floats:
    """The log mass as an integral of positive terms.

    With x, y = a (u + s v), a (u - s v) for independent u and v, and slope s <= 1, the rectangle is an
    interval of u whose ends move slowly with v. The integrand in v is log-concave and smooth between corners.
    """
    if rho < 0:
        low, high = np.array([low[0], -high[1]]), np.array([high[0], -low[1]])
    slope, a = np.sqrt((1 - abs(rho)) / (1 + abs(rho))), np.sqrt((1 + abs(rho)) / 2)
    ends = np.vstack([low, high])[:, :, None] / a
    l1, l2, h1, h2 = ends

    def section(v: Floats, ends: Floats = ends) -> tuple[Floats, Floats]:
        shift = slope * v
        return np.maximum(ends[0] - shift, ends[1] + shift), np.minimum(ends[2] - shift, ends[3] + shift)

    def nearest_u(v: Floats) -> Floats:
        start, stop = section(v)
        return np.maximum(np.maximum(start, -stop), 0)

    def depth(v: Floats) -> Floats:
        return (v * v + nearest_u(v) ** 2) / 2

    first, last = (l1 - h2) / (2 * slope), (h1 - l2) / (2 * slope)
    corners = np.hstack([l1 - l2, h1 - h2]) / (2 * slope)
    feet = np.hstack([l1, -l2, h1, -h2]) * slope / (1 + slope**2)
    candidates = np.clip(np.hstack([corners, feet, np.zeros_like(l1)]), first, last)
    peak = np.take_along_axis(candidates, depth(candidates).argmin(axis=1)[:, None], axis=1)

    # Bisect, on a log scale, for how far to each side the integrand matters.
    reach, floor, sides = (
        np.full((len(peak), 2), np.sqrt(2 * _DEPTH)),
        depth(peak) + _DEPTH,
        np.array([-1, 1]),
    )
    for factor in np.exp(-16 / 2.0 ** np.arange(9)):
        reach = np.where(depth(peak + sides * reach * factor) > floor, reach * factor, reach)
    window = np.clip(peak + sides * reach, first, last)

    # Where the interval opens far out in u, the integrand rises within a thin layer.
    layer = _DEPTH / (2 * slope * np.maximum(nearest_u(peak), 1))
    cuts = np.hstack([window, peak, corners, first + layer, last - layer])
    cuts = np.sort(np.clip(cuts, window[:, :1], window[:, 1:]), axis=1)
    half = np.diff(cuts, axis=1) / 2
    row, panel = np.nonzero(half > 0)
    v = cuts[row, panel, None] + half[row, panel, None] * (1 + _NODES)
    terms = log_interval(*section(v, ends[:, row])) - v * v / 2 + np.log(_WEIGHTS)
    panels = np.full(half.shape, -np.inf)
    panels[row, panel] = log_sum_exp(terms) + np.log(half[row, panel])
    empty = (low >= high).any(axis=0)
    return np.where(empty, -np.inf, log_sum_exp(panels) + LOG_PEAK)
