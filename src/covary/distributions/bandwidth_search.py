"""Full-matrix bandwidths that follow the data's structure: the plug-in, its sharpened kin, cross-validation.

A kernel should keep the frequencies at which the data stand out from sampling noise, and no others. The
search reshapes a pilot kernel until, in every direction, the roughness that it sees is a set multiple of the
noise. At order 1 this solves the equation for the least asymptotic MISE, as Sheather and Jones (1991) do for
one variable. A sharpened estimate's bias involves higher derivatives, so its search uses order 3.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from covary.data.arrays import Bools, Floats
from covary.distributions.bulk import Bulk
from covary.numerics.folding import mirrored
from covary.numerics.kernel_sums import KernelSum
from covary.numerics.matrices import bounded, matrix_power
from covary.numerics.roughness import SIDES, binned_roughness, pairwise_roughness

# For sharpened estimates: roughness over noise, and the kernel's width over the pilot's at 1,000 rows, with
# its growth. Chosen by simulation, on normal mixtures and on curved, skewed and heavy-tailed densities.
_ORDER, _TARGET, _RATIO, _RATIO_GROWTH = 3, 3.0, 0.565, 0.045
# The kernel's least and greatest width, as multiples of the bulk's normal-reference bandwidth.
_NARROWEST, _WIDEST, _WIDEST_SHARPENED = 0.001, 1.15, 2.5
# Data that are mostly spikes, such as normalised counts, also have streaks off them that are no density.
_NARROWEST_BESIDE_SPIKES = 0.8
_MOST_ECCENTRIC = 2
# Kernels half a step wide leave a ripple of 1.4% over rounded values.
_LEAST_STEPS = 0.5
_MOST_ROUNDS, _SETTLED = 40, 0.005
_MOST_PAIRED_ROWS, _MOST_MIRRORED_ROWS = 800, 200_000
_PILOT_REACH = 6
# Data reach a bound if their density beside it, per standard deviation, is above this. A uniform's is 0.29.
_DENSITY_AT_WALL = 0.12


def reference_factor(size: float, dimensions: int) -> float:
    """The best bandwidth for normal data, in standard deviations."""
    return float((4 / ((dimensions + 2) * size)) ** (1 / (dimensions + 4)))


class _Sample(NamedTuple):
    points: Floats
    shares: Floats
    size: float


class Search:
    """Each rule returns a kernel covariance in the data's units. The work is done in units of the bulk's sd.

    Attributes:
        centre: The data's median.
        walls: The (d, 2) bounds that the data reach, and infinity for the others. A kernel is not tilted
            against a wall, as its reflection would pile mass into one corner.
    """

    def __init__(self, bulk: Bulk, bounds: Floats) -> None:
        self._bulk, self._dimensions, self._unit = bulk, len(bounds), np.sqrt(bulk.cov.diagonal())
        self.centre = bulk.median
        self.walls = np.where(self._reached(bounds), bounds, [-np.inf, np.inf])
        free = np.isinf(self.walls).all(axis=1)
        self._coupled = np.outer(free, free) | np.eye(len(bounds), dtype=np.bool_)
        self._shape = bulk.cov / np.outer(self._unit, self._unit) * self._coupled
        # Beyond three dimensions images are too many, and a wall only makes the kernel a little narrower.
        self._mirrors = not free.all() and self._dimensions in SIDES

    def plug_in(self) -> Floats:
        return self._for_all_rows(self._plug_in(), order=1)

    def for_sharpening(self) -> Floats:
        ratio = _RATIO * np.clip(self._sample.size / 1000, 0.1, 100) ** _RATIO_GROWTH
        return self._for_all_rows(self._solve(_ORDER, _TARGET, ratio, _WIDEST_SHARPENED), order=_ORDER)

    def cross_validated(self) -> Floats:
        """The plug-in's shape, at the largest scale where the least-squares score has a local minimum."""
        start, size = self._plug_in(), self._sample.size
        scales = 2 ** (np.arange(8, -10, -1) / 4)
        means = np.array([self._mean_density(start * scale**2) for scale in scales])
        volumes = scales**self._dimensions
        left_out = (means - (2 * np.pi) ** (-self._dimensions / 2) / size) * size / (size - 1)
        # The integral of the estimate's square is its mean at the data under a kernel sqrt(2) times as wide.
        scores = (means / volumes)[:-2] - 2 * (left_out / volumes)[2:]
        best = int(np.argmax(np.r_[np.diff(scores) > 0, True]))
        scale = scales[2 + best]
        if 0 < best < len(scores) - 1:
            before, at, after = scores[best - 1 : best + 2]
            scale *= 2 ** ((after - before) / (8 * (before - 2 * at + after)))
        return self._for_all_rows(start * scale**2, order=1)

    def rounded(self, kernel: Floats) -> Floats:
        """The kernel, widened where it is far thinner beside the bulk than in its widest direction."""
        shape = self._shape * np.outer(self._unit, self._unit)
        whitener = matrix_power(self._shape, -0.5) / self._unit
        values, vectors = np.linalg.eigh(whitener @ kernel @ whitener.T)
        root = shape @ whitener.T @ vectors
        return (root * np.maximum(values, values[-1] / _MOST_ECCENTRIC**2)) @ root.T * self._coupled  # type: ignore[no-any-return]

    def _plug_in(self) -> Floats:
        size, width = max(self._sample.size, 4), self._dimensions
        reference = reference_factor(size, width)
        # The target follows from the pilot that suits normal data (Chacon and Duong, 2010). In small samples
        # noise alone would meet it, so it is raised, and the ratio is set to keep normal data's bandwidth.
        pilot = np.sqrt(2) * (2 / (size * (width + 4))) ** (1 / (width + 6))
        target = max(2, (pilot / reference) ** (width + 4) / (2 ** (width / 2) * (width + 2)))
        ratio = reference * np.sqrt((((size - 1) / (target - 1)) ** (2 / (width + 4)) - 1) / 2)
        return self._solve(1, target, ratio, _WIDEST)

    def _solve(self, order: int, target: float, ratio: float, widest: float) -> Floats:
        """The kernel, `ratio` times as wide as a pilot that sees `target` times the noise all round."""
        size = self._sample.size
        reference = reference_factor(size, self._dimensions)
        # Sharpening cannot undo a kernel that is about as wide as the data.
        ceiling = self._shape * min(widest * reference, max(_WIDEST * reference, 0.8)) ** 2
        kernel, power = ceiling, -2 / (2 * order + 2 + self._dimensions)
        for _ in range(_MOST_ROUNDS):
            root, whitener = matrix_power(kernel, 0.5), matrix_power(kernel, -0.5)
            excess = self._roughness(kernel / ratio**2, order) * self._coupled * (size / target)
            kernel = root @ matrix_power(excess, power, least=0.25 / target) @ root
            kernel = self._floored(bounded(kernel, ceiling, np.minimum))
            if np.abs(whitener @ kernel @ whitener - np.eye(self._dimensions)).max() < 2 * _SETTLED:
                break
        return kernel  # type: ignore[no-any-return]

    def _roughness(self, pilot: Floats, order: int) -> Floats:
        (points, shares, _), whitener = self._sample, matrix_power(pilot, -0.5)
        if self._dimensions not in SIDES:
            return pairwise_roughness(points @ whitener, shares, order)
        return binned_roughness(
            points, shares, self._with_images(pilot) if self._mirrors else None, whitener, order
        )

    def _mean_density(self, kernel: Floats) -> float:
        """The estimate's mean over the data, in whitened units."""
        (points, shares, _), whitener = self._sample, matrix_power(kernel, -0.5)
        centres, weights = self._with_images(kernel) if self._mirrors else (points, shares)
        return float(
            shares @ np.exp(KernelSum(centres @ whitener, np.log(weights)).log_density(points @ whitener))
        )

    def _with_images(self, kernel: Floats) -> tuple[Floats, Floats]:
        walls = (self.walls - self.centre[:, None]) / self._unit[:, None]
        points, rows = mirrored(self._sample.points, walls, _PILOT_REACH * np.sqrt(kernel.diagonal()))
        return points, self._sample.shares[rows]

    def _floored(self, kernel: Floats) -> Floats:
        steps = _LEAST_STEPS * np.minimum(self._bulk.resolution / self._unit, 1)
        least = _NARROWEST + _NARROWEST_BESIDE_SPIKES * (1 - self._bulk.kept)
        narrowest = least * reference_factor(self._bulk.size, self._dimensions)
        floor = np.diag(steps**2) + narrowest**2 * self._shape
        return np.asarray(bounded(kernel, floor, np.maximum) * self._coupled)

    def _for_all_rows(self, kernel: Floats, order: int) -> Floats:
        shrinkage = (self._sample.size / self._bulk.size) ** (2 / (2 * order + 2 + self._dimensions))
        return self._floored(kernel * shrinkage) * np.outer(self._unit, self._unit)  # type: ignore[no-any-return]

    @cached_property
    def _sample(self) -> _Sample:
        """The standardised rows; if they are too many, every so-many-th by distance from the centre."""
        rows = self._bulk.rows
        points = np.column_stack(
            [(x - at) / unit for x, at, unit in zip(rows.values.T, self.centre, self._unit, strict=True)]
        )
        most = (
            _MOST_MIRRORED_ROWS
            if self._mirrors
            else len(points)
            if self._dimensions in SIDES
            else _MOST_PAIRED_ROWS
        )
        if len(points) <= most:
            return _Sample(points, rows.shares, self._bulk.size)
        kept = np.argsort(np.square(points).sum(axis=1))[
            ((np.arange(most) + 0.5) * len(points) / most).astype(int)
        ]
        shares = rows.shares[kept] / rows.shares[kept].sum()
        return _Sample(points[kept], shares, min(self._bulk.size, max(2, 1 / (shares @ shares))))

    def _reached(self, bounds: Floats) -> Bools:
        reference, densities = reference_factor(self._bulk.size, self._dimensions), np.zeros(bounds.shape)
        for at, side in np.argwhere(np.isfinite(bounds)):
            tally = self._bulk.tallies[at]
            reach = max(reference * tally.scale, self._bulk.resolution[at])
            densities[at, side] = (
                tally.shares[np.abs(tally.values - bounds[at, side]) < reach].sum() * tally.scale / reach
            )
        return densities > _DENSITY_AT_WALL
