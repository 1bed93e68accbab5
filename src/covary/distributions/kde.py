"""Kernel density estimates with Gaussian kernels."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, reduce
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from covary.data.arrays import Data, Floats
from covary.data.errors import DataError
from covary.distributions import grids
from covary.distributions.arguments import as_number, frozen
from covary.distributions.bandwidth import apply_rule, given_bandwidth
from covary.distributions.distribution import Distribution
from covary.distributions.gaussian_sum import GaussianSum
from covary.distributions.observations import Observations, as_observations
from covary.distributions.per_variable import as_intervals
from covary.numerics.covariance import Covariance
from covary.numerics.devices import device_namespace
from covary.numerics.gaussian import Components
from covary.numerics.grid_sums import binned_density
from covary.numerics.kernel_sums import KernelSum, by_scale

# Adaptive kernels come in sizes 2^(k / 4), so that kernels of one size can be summed together.
_SIZES_PER_OCTAVE, _MOST_OCTAVES = 4, 3
_TYPICAL_CENTRES = 4000


class KDE(GaussianSum):
    """A weighted sum of Gaussian kernels, one for each row. Make one with `KDE.fit`.

    Its marginals and conditionals are exact, and are again of this class.
    """

    family = "kde"

    def __init__(self, kernels: Components, names: Sequence[str], notes: Sequence[str] = ()) -> None:
        super().__init__([kernels], names, notes)
        self._kernels = kernels

    @staticmethod
    def fit(
        data: Data,
        *,
        bandwidth: str | ArrayLike | Mapping[Any, float] = "auto",
        factor: float | None = None,
        adaptive: bool | float = False,
        bounds: Any = None,
        weights: ArrayLike | None = None,
        counts: ArrayLike | None = None,
    ) -> "KDE":
        """Estimate the density of the complete rows of `data`.

        Args:
            bandwidth: The kernel's sd in data units (one number, or one for each variable), its covariance
                matrix, or a rule. "auto" fits a full matrix, sharpens the data against bias (Choi and Hall,
                1999) and widens the kernels in heavy tails. "plugin" and "cv" fit a full matrix for a plain
                estimate. "scott" scales the data's covariance and "silverman" its diagonal.
            factor: Replaces the rule's constant, which is 1 except in "silverman".
            adaptive: Widen kernels where data are sparse, by the density to the power -1/2 (Abramson,
                1982), or to minus this number.
            bounds: (low, high) for all variables, for each, or by name; None leaves a side open. Kernels
                are reflected at the bounds.
            weights: Each row's importance, or the column that holds it.
            counts: How many times each row was seen, or the column that holds that.

        Example:
            >>> KDE.fit([0.0], bandwidth=1).pdf(2).round(4)
            np.float64(0.054)
        """
        rows = as_observations(data, weights=weights, counts=counts).complete()
        limits, sensitivity = _as_bounds(bounds, rows), _as_sensitivity(adaptive)
        factor = None if factor is None else as_number("factor=", factor)
        if factor is not None and (factor <= 0 or not isinstance(bandwidth, str)):
            raise DataError(
                f"factor={factor!r} must be a number above zero, and goes only with a rule's name."
            )
        if isinstance(bandwidth, str):
            kernel, centres, scales = apply_rule(bandwidth, rows, limits, factor, sharpen=not sensitivity)
        else:
            kernel, centres, scales = given_bandwidth(bandwidth, rows.names), rows.values, None
        log_weights = _equal_weights(len(centres)) if rows.weights is None else np.log(rows.shares)
        kernels = Components(np.array(centres, order="C"), kernel, log_weights, scales)
        fitted = build(kernels, limits, rows.names, rows.notes)
        if not sensitivity:
            return fitted
        logs = fitted._logpdf(rows.values)
        octaves = np.clip(
            sensitivity * (rows.shares @ logs - logs) / np.log(2), -_MOST_OCTAVES, _MOST_OCTAVES
        )
        adapted = 2 ** (np.rint(octaves * _SIZES_PER_OCTAVE) / _SIZES_PER_OCTAVE)
        if scales is not None:
            adapted = np.maximum(adapted, scales * (scales > 1))
        return build(replace(kernels, scales=adapted), limits, rows.names, rows.notes)

    @property
    def bandwidth(self) -> Floats:
        """The kernel's standard deviation along each variable, in data units."""
        return self._kernels.covariance.sd

    @property
    def bandwidth_matrix(self) -> Floats:
        """The kernel's covariance, in data units."""
        return self._kernels.covariance.matrix

    @cached_property
    def centres(self) -> Floats:
        """The kernels' (n, d) means: the rows themselves, unless "auto" sharpened them."""
        return frozen(self._kernels.means)

    @cached_property
    def weights(self) -> Floats:
        """Each kernel's share of the mass."""
        return frozen(np.exp(self._kernels.log_weights))

    @cached_property
    def scales(self) -> Floats:
        """Each kernel's width as a multiple of `bandwidth`; all 1 unless adaptive, or in heavy tails."""
        return frozen(np.broadcast_to(self._kernels.scale_column[:, 0], len(self._kernels)))

    @property
    def bounds(self) -> Floats:
        """Each variable's (low, high), infinite where it has no bound."""
        return self._support()

    def logpdf(self, points: Data, *, exact: bool = False) -> Floats:
        """The log density, within 0.001 of the plain sum's at every point. `exact` takes the plain sum."""
        if xp := device_namespace(points):
            return self._on_device(xp, points)
        return self._at_points(lambda rows: self._logpdf(rows, exact=exact), points, -np.inf)

    def pdf(self, points: Data, *, exact: bool = False) -> Floats:
        """The density, within 0.1% of the plain sum at every point. `exact` takes the plain sum."""
        return np.exp(self.logpdf(points, exact=exact))

    def _logpdf(self, points: Floats, *, exact: bool = False) -> Floats:
        evaluate = self._sum.exact_log_density if exact else self._sum.log_density
        return evaluate(self._whitened(points)) - self._kernels.covariance.log_det / 2

    def _grid_density(self, axes: Sequence[Floats]) -> Floats:
        kernels, parts = self._kernels, []
        unbinned = np.zeros(len(kernels), dtype=bool)
        for scale, rows in by_scale(kernels.scales):
            weights = None if self._equal and kernels.scales is None else np.exp(kernels.log_weights[rows])
            part = binned_density(kernels.means[rows], weights, kernels.covariance, scale, axes)
            if part is None:
                unbinned[rows] = True
            else:
                parts.append(part)
        if unbinned.any():
            rest = self if unbinned.all() else KDE(kernels.take(unbinned), self.names)
            logs = rest._sum.log_density(rest._whitened(grids.mesh(axes)), tails=False)
            parts.append(np.exp(logs - kernels.covariance.log_det / 2).reshape([len(axis) for axis in axes]))
        return reduce(np.add, parts)

    def _extent(self) -> Floats:
        typical = self._kernels.take(self._typical_rows)
        # The few widest kernels would fill the view with their faint skirts.
        reach = 3 * np.minimum(typical.scale_column, 2) * self.bandwidth
        return grids.bulk_limits(np.vstack([typical.means - reach, typical.means + reach]), self._support())

    def _rebuilt(self, batches: list[Components], names: tuple[str, ...]) -> Distribution:
        return KDE(batches[0], names)

    def _details(self) -> dict[str, str]:
        sizes = ", ".join(f"{sd:.3g}" for sd in self.bandwidth) + " (adaptive)" * (
            self._kernels.scales is not None
        )
        return {"kernels": f"{len(self._kernels):,}", "bandwidth": sizes}

    def _state(self) -> dict[str, Any]:
        kernels = self._kernels
        return {
            "centres": kernels.means,
            "bandwidth": kernels.covariance.matrix,
            "log_weights": None if self._equal else kernels.log_weights,
            "scales": kernels.scales,
            "bounds": self._support(),
        }

    @classmethod
    def _from_state(cls, state: Mapping[str, Any], names: tuple[str, ...], notes: tuple[str, ...]) -> Self:
        centres, log_weights = state["centres"].reshape(-1, len(names)), state["log_weights"]
        log_weights = _equal_weights(len(centres)) if log_weights is None else log_weights
        kernels = Components(centres, Covariance(state["bandwidth"], names), log_weights, state["scales"])
        return build(kernels, state["bounds"], names, notes)  # type: ignore[return-value]

    @property
    def _equal(self) -> bool:
        return self._kernels.log_weights.strides == (0,)

    @cached_property
    def _typical_rows(self) -> Any:
        """Rows drawn by weight, in steps of the golden ratio, which no pattern in the data follows."""
        count = len(self._kernels)
        if self._equal and count <= _TYPICAL_CENTRES:
            return slice(None)
        uniform = np.arange(0.5, _TYPICAL_CENTRES) * (np.sqrt(5) - 1) / 2 % 1
        if self._equal:
            return (uniform * count).astype(int)
        cumulative = np.cumsum(np.exp(self._kernels.log_weights))
        return np.searchsorted(cumulative / cumulative[-1], uniform)

    @cached_property
    def _origin(self) -> Floats:
        return np.median(self._kernels.means[:: 1 + len(self._kernels) // 100], axis=0)

    @cached_property
    def _sum(self) -> KernelSum:
        return KernelSum(self._whitened(self._kernels.means), self._kernels.log_weights, self._kernels.scales)

    def _whitened(self, points: Floats) -> Floats:
        return (points - self._origin) @ self._kernels.covariance.whitener.T


def build(kernels: Components, bounds: Floats, names: Sequence[str], notes: Sequence[str] = ()) -> KDE:
    """The density of these kernels, reflected at whichever of the (d, 2) bounds are finite."""
    from covary.distributions.kde_bounded import BoundedKDE

    return KDE(kernels, names, notes) if np.isinf(bounds).all() else BoundedKDE(kernels, bounds, names, notes)


def _equal_weights(count: int) -> Floats:
    # One number stands for all, which saves memory and marks them as equal.
    return np.broadcast_to(-np.log(count), count)


def _as_sensitivity(adaptive: bool | float) -> float:
    if isinstance(adaptive, bool | np.bool_):
        return 0.5 * bool(adaptive)
    if not isinstance(adaptive, int | float | np.number) or not 0 <= adaptive <= 1:
        raise DataError(f"adaptive={adaptive!r} must be True, False or a number from 0 to 1.")
    return float(adaptive)


def _as_bounds(bounds: Any, rows: Observations) -> Floats:
    limits = as_intervals("bounds", bounds, rows.names)
    for at in np.flatnonzero(np.isfinite(limits).any(axis=1)):
        column, (low, high) = rows.values[:, at], limits[at]
        outside = column[(column < low) | (column > high)]
        if len(outside):
            raise DataError(
                f"{rows.names[at]!r} has {len(outside):,} values outside its bounds ({low:g}, {high:g}), "
                f"such as {float(outside[0])}. Widen the bounds or leave those rows out."
            )
    return limits
