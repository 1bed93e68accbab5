"""Expectation-maximisation (EM) for a mixture of normals on weighted rows, one pass over them a step."""

from typing import NamedTuple

import numpy as np

from covary.data.arrays import Floats
from covary.numerics.intervals import LOG_PEAK
from covary.numerics.jit import kernel
from covary.numerics.lane_math import exp, log
from covary.numerics.lanes import WIDTH, aligned_zeros, as_lanes, if_positive, lanes, maximum
from covary.numerics.threads import spans, thread_map

_PRODUCTS_PER_TASK = 2_000_000


class Parts(NamedTuple):
    """A mixture's (k,) weights, (k, d) means and (k, d, d) covariances."""

    weights: Floats
    means: Floats
    covs: Floats


class Rows:
    """Rows and their shares of the weight, stored so that vectors run along the rows."""

    def __init__(self, values: Floats, shares: Floats) -> None:
        extra = -len(values) % WIDTH
        padded = np.pad(values, ((0, extra), (0, 0)), mode="edge")
        self._points = aligned_zeros(len(padded) // WIDTH, values.shape[1])
        self._points[:] = padded.reshape(-1, WIDTH, values.shape[1]).transpose(0, 2, 1)
        self._shares = np.pad(shares, (0, extra)).reshape(-1, WIDTH)

    def step(self, parts: Parts) -> tuple[float, Parts]:
        """The mean log density of the rows under `parts`, and the parts after one step."""
        (count, width), sds = parts.means.shape, np.sqrt(parts.covs.diagonal(axis1=1, axis2=2))
        # Inverting the factors of the correlations keeps units out of it.
        inverses = np.linalg.inv(np.linalg.cholesky(parts.covs / sds[:, None] / sds[:, :, None]))
        whiteners = np.ascontiguousarray(inverses / sds[:, None])
        log_peaks = np.log(parts.weights) + np.log(whiteners.diagonal(axis1=1, axis2=2)).sum(axis=1)

        def summed(at: slice) -> tuple[float, Floats]:
            sums, work = aligned_zeros(count, width + 1, width + 1), aligned_zeros(count + 1, width + 1)
            _sums(self._points[at], self._shares[at], parts.means, whiteners, log_peaks, work, sums)
            return work[-1, -1].sum(), sums.sum(axis=-1)

        size = max(64, _PRODUCTS_PER_TASK // (count * (width + 1) ** 2 * WIDTH))
        likelihoods, each = zip(*thread_map(summed, spans(len(self._points), size)), strict=True)
        sums = np.sum(each, axis=0)
        # The tiny addition keeps a component that has lost all its rows defined.
        weights = sums[:, -1, -1] + 1e-200
        moves, lower = sums[:, -1, :-1] / weights[:, None], sums[:, :-1, :-1] / weights[:, None, None]
        covs = lower + np.tril(lower, -1).transpose(0, 2, 1) - moves[:, None] * moves[:, :, None]
        return float(sum(likelihoods)) + width * LOG_PEAK, Parts(weights, parts.means + moves, covs)


@kernel
def _sums(
    points: Floats,
    shares: Floats,
    means: Floats,
    whiteners: Floats,
    log_peaks: Floats,
    work: Floats,
    sums: Floats,
) -> None:
    """Add up the lower triangle of each component's products of (x - mean, 1), weighted by responsibility.

    `work` holds each component's offsets and then its density; its last entry gets the log-likelihood.
    """
    x, share, held, out = as_lanes(points), as_lanes(shares), as_lanes(work), as_lanes(sums)
    count, width = means.shape
    for row in range(len(points)):
        highest = lanes(-np.inf)
        for k in range(count):
            squared = lanes(0.0)
            for i in range(width):
                held[k, i] = x[row, i] - means[k, i]
                white = lanes(0.0)
                for j in range(i + 1):
                    white += held[k, j] * whiteners[k, i, j]
                squared += white * white
            held[k, width] = log_peaks[k] - 0.5 * squared
            highest = maximum(highest, held[k, width])
        total = lanes(0.0)
        for k in range(count):
            depth = held[k, width] - highest
            held[k, width] = if_positive(depth + 100.0, exp(depth), 0.0)
            total += held[k, width]
        held[count, width] += share[row] * (highest + log(total))
        scale = share[row] / total
        for k in range(count):
            weight = held[k, width] * scale
            out[k, width, width] += weight
            for i in range(width):
                weighted = weight * held[k, i]
                out[k, width, i] += weighted
                for j in range(i + 1):
                    out[k, i, j] += weighted * held[k, j]
