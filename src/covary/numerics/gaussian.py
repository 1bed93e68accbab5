"""The Gaussian algebra that normals, mixtures and kernel densities share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from covary.data.arrays import Array, Floats
from covary.numerics.covariance import Covariance
from covary.numerics.threads import spans

#: How many (point, component) pairs to hold in memory at once.
PAIRS_AT_ONCE = 1 << 18


@dataclass(frozen=True, eq=False)
class Components:
    """n weighted Gaussians that share a covariance, up to a scale each.

    Component i is exp(log_weights[i]) * N(means[i], scales[i]^2 * covariance). A normal is one batch of one,
    a kernel density is one batch of n, and a mixture is k batches of one.

    Attributes:
        means: (n, d).
        covariance: What they share.
        log_weights: (n,).
        scales: (n,) multiples of the standard deviations; None means that all are 1.
    """

    means: Floats
    covariance: Covariance
    log_weights: Floats
    scales: Floats | None = None

    def __len__(self) -> int:
        return len(self.means)

    @property
    def scale_column(self) -> Floats:
        """The scales in a shape that broadcasts against `means`."""
        return np.ones((1, 1)) if self.scales is None else self.scales[:, None]

    def take(self, rows: Array | slice) -> "Components":
        """Some of the components, with their weights unchanged."""
        scales = None if self.scales is None else self.scales[rows]
        return Components(self.means[rows], self.covariance, self.log_weights[rows], scales)

    def marginal(self, kept: Sequence[int]) -> "Components":
        return replace(self, means=self.means[:, list(kept)], covariance=self.covariance.take(kept))

    def condition(self, kept: Sequence[int], given: Sequence[int], values: Floats) -> "Components":
        """Each component's distribution of `kept` where `given` equals `values`.

        Each weight is multiplied by the component's own density at `values`, and left unnormalised.
        """
        slopes, residual, known = self.covariance.regress(kept, given)
        expected = self.means[:, list(given)]
        evidence = self._log_kernels(known.squared_distance(expected, values), known)
        means = self.means[:, list(kept)] + (values - expected) @ slopes.T
        return Components(means, residual, self.log_weights + evidence, self.scales)

    def log_density(self, points: Floats) -> Floats:
        """The log of the weighted sum of the densities at (m, d) points: plain, and right in the tails."""
        covariance = self.covariance
        if len(self) == 1:
            squared = covariance.squared_distance(points, self.means[0])
            return self._log_kernels(squared, covariance, self.log_weights[0])
        total = np.empty(len(points))
        for rows in spans(len(points), max(1, PAIRS_AT_ONCE // self.means.size)):
            offsets = (points[rows, None] - self.means).reshape(-1, points.shape[1])
            squared = covariance.squared_distance(offsets, np.zeros(points.shape[1])).reshape(-1, len(self))
            total[rows] = log_sum_exp(self._log_kernels(squared, covariance) + self.log_weights)
        return total

    def draw(self, chosen: Array, standard: Floats) -> Floats:
        """One draw from each `chosen` component, made from an (m, d) array of standard normal values."""
        offsets = standard @ self.covariance.cholesky.T
        return self.means.take(chosen, axis=0) + (
            offsets if self.scales is None else offsets * self.scales[chosen, None]
        )

    def _log_kernels(self, squared: Floats, covariance: Covariance, shift: float = 0.0) -> Floats:
        """Log densities plus `shift`, overwriting `squared`, whose last axis runs over the components."""
        if self.scales is None:
            squared *= -0.5
            squared += covariance.log_peak + shift
        else:
            squared *= -0.5 / self.scales**2
            squared += covariance.log_peak + shift - covariance.rank * np.log(self.scales)
        return squared


def log_sum_exp(terms: Floats, axis: int = -1) -> Floats:
    """log(sum(exp(terms))) along an axis, without SciPy's overhead of some hundred microseconds a call."""
    largest = terms.max(axis=axis, keepdims=True)
    largest[~np.isfinite(largest)] = 0
    with np.errstate(divide="ignore"):
        total: Floats = np.log(np.exp(terms - largest).sum(axis=axis)) + largest.squeeze(axis)
    return total
