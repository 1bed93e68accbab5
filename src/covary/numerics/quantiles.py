"""Quantiles of one variable, found from its tail masses."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import special

from covary.data.arrays import Floats
from covary.numerics.gaussian import PAIRS_AT_ONCE, Components, log_sum_exp
from covary.numerics.intervals import LOG_PEAK
from covary.numerics.kernel_sums import by_scale
from covary.numerics.threads import spans

_MOST_STEPS = 200
_BINS_PER_SD, _FEWEST_TO_COARSEN = 24, 2000


def invert(
    log_mass: Callable[[Floats, Floats], Floats],
    log_density: Callable[[Floats], Floats],
    mean: float,
    sd: float,
    shares: Floats,
) -> Floats:
    """Newton's method on the log mass of the nearer tail, kept within a bracket.

    `log_mass` takes lower and upper limits, one of each pair infinite.
    """
    # Cantelli's inequality brackets every quantile; the margin covers moments that are themselves estimates.
    low, high = mean - 1.1 * sd * np.sqrt(1 / shares), mean + 1.1 * sd * np.sqrt(1 / (1 - shares))
    x, upper = mean + sd * special.ndtri(shares), shares > 0.5
    target, sign = np.log(np.where(upper, 1 - shares, shares)), np.where(upper, -1, 1)
    at, last_move = np.arange(len(shares)), high - low
    for _ in range(_MOST_STEPS):
        if not len(at):
            break
        here = x[at]
        log_tail = log_mass(np.where(upper[at], here, -np.inf), np.where(upper[at], np.inf, here))
        excess = sign[at] * (log_tail - target[at])
        low[at], high[at] = np.where(excess < 0, here, low[at]), np.where(excess < 0, high[at], here)
        with np.errstate(over="ignore", invalid="ignore"):
            newton = here - excess * np.exp(log_tail - log_density(here))
        middle = (low[at] + high[at]) / 2
        settled = (np.abs(excess) < 1e-11) | (middle <= low[at]) | (middle >= high[at])
        # Steps that do not shrink are cycling between two bumps.
        useful = (newton > low[at]) & (newton < high[at]) & (np.abs(newton - here) < 0.7 * last_move[at])
        x[at] = np.where(settled, here, np.where(useful, newton, middle))
        last_move[at] = np.abs(x[at] - here)
        at = at[~settled]
    return x  # type: ignore[no-any-return]


def sum_quantiles(batches: Sequence[Components], shares: Floats) -> Floats:
    """The quantiles of a sum of Gaussians of one variable."""
    means = np.concatenate([batch.means[:, 0] for batch in batches])
    sds = np.concatenate(
        [np.resize(batch.scale_column * batch.covariance.sd, len(batch)) for batch in batches]
    )
    log_weights = np.concatenate([batch.log_weights for batch in batches])
    weights, log_peaks = np.exp(log_weights), log_weights + LOG_PEAK - np.log(sds)
    mean = weights @ means
    sd = np.sqrt(weights @ ((means - mean) ** 2 + sds**2))

    def log_mass(low: Floats, high: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            reach = np.minimum(high[:, None] - means, means - low[:, None])
            return np.log(special.ndtr(reach / sds) @ weights)  # type: ignore[no-any-return]

    def log_density(x: Floats) -> Floats:
        return log_sum_exp(log_peaks - ((x[:, None] - means) / sds) ** 2 / 2)

    parts = spans(len(shares), max(1, PAIRS_AT_ONCE // len(means)))
    return np.concatenate([[], *(invert(log_mass, log_density, mean, sd, shares[at]) for at in parts)])


def coarsened(batch: Components) -> Components:
    """Far fewer components of one variable, whose cdf is the same to within 1e-6.

    The components in each narrow bin become two that keep their weight, mean and variance.
    """
    if len(batch) < _FEWEST_TO_COARSEN:
        return batch
    parts = []
    for scale, rows in by_scale(batch.scales):
        means, weights = batch.means[rows, 0], np.exp(batch.log_weights[rows])
        origin, step = means[weights.argmax()], scale * batch.covariance.sd[0] / _BINS_PER_SD
        places = (means - origin) / step
        bins = np.floor(places)
        within, first = places - bins, bins.min()
        if bins.max() - first < len(bins):
            edges, index = np.arange(first, bins.max() + 1), (bins - first).astype(np.intp)
        else:
            edges, index = np.unique(bins, return_inverse=True)
        sums = np.array(
            [np.bincount(index, term) for term in (weights, weights * within, weights * within**2)]
        )
        held = sums[0] > 1e-290
        total, (centre, square) = sums[0, held], sums[1:, held] / sums[0, held]
        spread = np.sqrt(np.maximum(square - centre**2, 0))
        for side in -1, 1:
            pair = origin + step * (edges[held] + centre + side * spread)
            parts.append([pair, np.log(total / 2), np.full(len(total), scale)])
    means, log_weights, scales = np.hstack(parts)
    return Components(means[:, None], batch.covariance, log_weights, None if batch.scales is None else scales)
