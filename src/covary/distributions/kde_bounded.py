"""A kernel density estimate within bounds: an open one, folded into its box by reflection."""

import itertools
import math
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from covary.data.arrays import Floats
from covary.data.errors import DataError
from covary.distributions.arguments import frozen
from covary.distributions.distribution import Distribution
from covary.distributions.kde import KDE, build
from covary.numerics import folding
from covary.numerics.gaussian import Components, log_sum_exp
from covary.numerics.polygon import Polygon
from covary.numerics.threads import spans

# Images further than this many kernel sds from every centre hold under 1e-12 of the mass.
_REACH = 7.1
_NEGLIGIBLE = np.log(1e-15)
_MOST_IMAGES = 100_000
# Terms of Mehler's series, which only kernels that are tilted between two bounded variables need.
_ORDERS = 200


class BoundedKDE(KDE):
    """The density at a point is the open estimate's, summed over the point's mirror images.

    Each variable folds on its own, so marginals, conditionals, draws and probabilities stay exact.
    """

    def __init__(
        self, kernels: Components, bounds: Floats, names: Sequence[str], notes: Sequence[str] = ()
    ) -> None:
        super().__init__(kernels, names, notes)
        self._open, self._bounds = KDE(kernels, names), frozen(bounds)
        self._widest = self.bandwidth * kernels.scale_column.max()
        self._span = np.array([(column.min(), column.max()) for column in kernels.means.T])
        reach = self._span + _REACH * self._widest[:, None] * [-1, 1]
        widths = np.diff(bounds)[:, 0]
        counts = np.where(
            np.isfinite(widths), np.diff(reach)[:, 0] / widths + 2, 1 + np.isfinite(bounds).sum(axis=1)
        )
        if math.prod(counts) > _MOST_IMAGES:
            raise DataError(
                f"These bounds need over {_MOST_IMAGES:,} reflections of each kernel. Bound fewer "
                "variables, or use a bandwidth that is narrow beside the bounds."
            )
        self._maps = [folding.images(*limits, *ends) for limits, ends in zip(bounds, reach, strict=True)]

    def _support(self) -> Floats:
        return self._bounds

    def _logpdf(self, points: Floats, *, exact: bool = False) -> Floats:
        inside = np.flatnonzero(((points >= self._bounds[:, 0]) & (points <= self._bounds[:, 1])).all(axis=1))
        logs = np.full(len(points), -np.inf)
        for image in self._images():
            mirror = image.of(points[inside])
            matters = self._log_falloff(mirror, mirror) + self._log_peak > logs[inside] + _NEGLIGIBLE
            if matters.any():
                rows = inside[matters]
                logs[rows] = np.logaddexp(logs[rows], self._open._logpdf(mirror[matters], exact=exact))
        return logs

    def _grid_density(self, axes: Sequence[Floats]) -> Floats:
        density = np.zeros([len(axis) for axis in axes])
        for image in self._images():
            mirror = [
                (sign * axis + shift)[:: int(sign)] for axis, sign, shift in zip(axes, *image, strict=True)
            ]
            low, high = np.array([(axis[0], axis[-1]) for axis in mirror]).T
            if self._log_falloff(low, high) > _NEGLIGIBLE:
                density += np.flip(self._open._grid_density(mirror), tuple(np.flatnonzero(image.sign < 0)))
        for at, (axis, (low, high)) in enumerate(zip(axes, self._bounds, strict=True)):
            np.moveaxis(density, at, 0)[(axis < low) | (axis > high)] = 0
        return density

    def _from_uniform(self, uniform: Floats) -> Floats:
        return folding.fold(self._open._from_uniform(uniform), self._bounds)

    def _marginal(self, kept: list[int]) -> Distribution:
        return build(self._kernels.marginal(kept), self._bounds[kept], self._names_at(kept))

    def _condition(self, kept: list[int], given: list[int], values: Floats) -> Distribution | None:
        if (values < self._bounds[given, 0]).any() or (values > self._bounds[given, 1]).any():
            return None
        parts = [self._kernels.condition(kept, given, image.of(values)) for image in self._images(given)]
        log_weights = np.concatenate([part.log_weights for part in parts])
        log_weights -= log_sum_exp(log_weights)
        scales = None if self._kernels.scales is None else np.tile(self._kernels.scales, len(parts))
        kernels = Components(
            np.vstack([part.means for part in parts]), parts[0].covariance, log_weights, scales
        )
        # The nearest image of each kernel is kept whatever its weight, as it may rule a far tail.
        by_image = log_weights.reshape(len(parts), -1)
        matters = (by_image > by_image.max(axis=0) + _NEGLIGIBLE).ravel()
        return (
            build(kernels.take(matters), self._bounds[kept], self._names_at(kept)) if matters.any() else None
        )

    def _log_probability(self, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
        # Summing a variable out is exact, and spares its images and a dimension of the integral.
        cut = np.flatnonzero(((lower > self._bounds[:, 0]) | (upper < self._bounds[:, 1])).any(axis=0))
        if not len(cut):
            return np.zeros(len(lower)), np.zeros(len(lower))
        if len(cut) < self.dimensions:
            return self._marginal(cut.tolist())._log_probability(lower[:, cut], upper[:, cut])
        corners = np.clip([lower, upper], *self._bounds.T)
        logs, log_errors = np.full((2, len(lower)), -np.inf)
        for image in self._images():
            low, high = np.sort(image.of(corners), axis=0)
            rows = (self._log_falloff(low, high) > logs + _NEGLIGIBLE) & (low < high).all(axis=1)
            if rows.any():
                part, errors = self._open._log_probability(low[rows], high[rows])
                logs[rows] = np.logaddexp(logs[rows], part)
                with np.errstate(divide="ignore"):
                    log_errors[rows] = np.logaddexp(log_errors[rows], part + np.log(errors))
        return logs, np.exp(log_errors - np.where(logs > -np.inf, logs, 0))

    def _polygon_probability(self, polygon: Polygon) -> tuple[float, float]:
        return Distribution._polygon_probability(self, polygon)

    def _details(self) -> dict[str, str]:
        return {
            **super()._details(),
            "bounds": ", ".join(f"{low:g} to {high:g}" for low, high in self._bounds),
        }

    def _moments(self) -> tuple[Floats, Floats]:
        tilt = self.bandwidth_matrix / np.outer(self.bandwidth, self.bandwidth) - np.eye(self.dimensions)
        bounded = np.isfinite(self._bounds).any(axis=1)
        steepest = np.abs(tilt[np.ix_(bounded, bounded)]).max()
        orders = 1 if steepest < 1e-9 else int(np.clip(-20 / np.log(steepest), 1, _ORDERS))
        means, within = np.empty(self._kernels.means.shape), np.zeros_like(tilt)
        for rows in spans(len(means), 4096):
            each = [
                folding.folded_normal(column, self.scales[rows] * sd, limits, maps, orders)
                for column, sd, limits, maps in zip(
                    self._kernels.means[rows].T, self.bandwidth, self._bounds, self._maps, strict=True
                )
            ]
            centres, variances, coefficients = map(np.array, zip(*each, strict=True))
            products = np.einsum("ikn,jkn,n->ijk", coefficients, coefficients, self.weights[rows])
            within += (products * tilt[:, :, None] ** np.arange(1, orders + 1)).sum(axis=2) * (
                1 - np.eye(len(tilt))
            )
            within += np.diag(variances @ self.weights[rows])
            means[rows] = centres.T
        return self.weights @ means, np.atleast_2d(np.cov(means.T, aweights=self.weights, ddof=0)) + within

    def _images(self, variables: Sequence[int] | None = None) -> Iterator[folding.Image]:
        """Every image of the box, or of its side along some variables, starting with the box itself."""
        maps = self._maps if variables is None else [self._maps[at] for at in variables]
        return (folding.Image(*np.transpose(choice)) for choice in itertools.product(*maps))

    def _log_falloff(self, low: Floats, high: Floats) -> Floats:
        """At least the log of any kernel's mass in each box, and of its density there over its peak."""
        gaps = np.maximum(self._span[:, 0] - high, low - self._span[:, 1]).clip(0) / self._widest
        return -0.5 * np.square(gaps).max(axis=-1)  # type: ignore[no-any-return]

    @cached_property
    def _log_peak(self) -> float:
        """At least the open estimate's log density anywhere."""
        return self._kernels.covariance.log_peak - self.dimensions * float(
            np.log(self._kernels.scale_column.min())
        )
