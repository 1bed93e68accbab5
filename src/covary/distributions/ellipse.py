"""Error ellipses and ellipsoids: the points centre + L z with |z| at most sigma."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from covary.data.arrays import Bools, Data, Floats
from covary.data.errors import DataError, as_count
from covary.data.names import preview
from covary.distributions.arguments import as_points
from covary.numerics.covariance import Covariance


@dataclass(frozen=True, eq=False)
class Ellipse:
    """The points within Mahalanobis distance `sigma` of `centre`, in any dimension. It holds `mass`."""

    names: Sequence[str]
    centre: Floats
    covariance: Covariance
    sigma: float
    mass: float

    @property
    def semi_axes(self) -> Floats:
        """Half the length of each principal axis, longest first."""
        return self.sigma * self._principal[1]

    @property
    def directions(self) -> Floats:
        """A unit vector along each principal axis, one to a row."""
        return self._principal[0].T

    @property
    def angle(self) -> float:
        """The major axis in degrees anticlockwise from the first variable's axis, within (-90, 90]."""
        self._need("An angle", 2)
        (xx, xy), (_, yy) = self.covariance.matrix
        return float(np.degrees(np.arctan2(2 * xy + 0.0, xx - yy)) / 2)

    @property
    def volume(self) -> float:
        """The length, area or volume, according to the dimension."""
        half = len(self.centre) / 2
        log_ball = special.xlogy(half, np.pi * self.sigma**2) - special.gammaln(half + 1)
        return 0.0 if self.covariance.singular else float(np.exp(log_ball + self.covariance.log_det / 2))

    @property
    def area(self) -> float:
        self._need("An area", 2)
        return self.volume

    def contains(self, points: Data) -> Bools:
        rows, shape = as_points(points, self.names)
        with np.errstate(invalid="ignore"):
            return (self.covariance.squared_distance(rows, self.centre) <= self.sigma**2).reshape(shape)[()]

    def outline(self, size: int = 257) -> Floats:
        """A closed anticlockwise (size, 2) ring, or in three dimensions a (size, size, 3) surface mesh."""
        self._need("An outline", 2, 3)
        size = as_count("size", size, 4)
        around = np.linspace(0, 2 * np.pi, size) % (2 * np.pi)
        unit = np.column_stack([np.cos(around), np.sin(around)])
        if len(self.centre) == 3:
            polar = np.linspace(0, np.pi, size)[:, None, None]
            unit = np.concatenate([np.sin(polar) * unit, np.cos(polar) * np.ones((size, 1))], axis=-1)
        return np.asarray(self.centre + self.sigma * unit @ self.covariance.cholesky.T)

    def __repr__(self) -> str:
        return f"Ellipse({preview(self.names)}; mass={self.mass:.4g}, sigma={self.sigma:.4g})"

    @cached_property
    def _principal(self) -> tuple[Floats, Floats]:
        vectors, lengths, _ = np.linalg.svd(self.covariance.cholesky)
        return vectors * np.where(vectors[0] < 0, -1, 1), lengths

    def _need(self, what: str, *widths: int) -> None:
        if len(self.centre) not in widths:
            allowed = " or ".join(map(str, widths))
            raise DataError(
                f"{what} needs {allowed} variables, not {len(self.centre)}; take a marginal first."
            )
