"""Level sets: the regions where a density is highest."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from covary.data.arrays import Bools, Data, Floats
from covary.data.errors import DataError
from covary.distributions.arguments import as_fraction, as_number
from covary.distributions.contours import Outline

if TYPE_CHECKING:
    from covary.distributions.distribution import Distribution


@dataclass(frozen=True, eq=False)
class LevelSet:
    """Everywhere that a distribution's density is at least `density`; the region holds `mass`."""

    distribution: "Distribution"
    mass: float
    log_density: float

    @property
    def density(self) -> float:
        return float(np.exp(self.log_density))

    def contains(self, points: Data) -> Bools:
        return self.distribution.logpdf(points) >= self.log_density

    @property
    def paths(self) -> list[Floats]:
        """The boundary in two dimensions: closed (k, 2) rings, anticlockwise except around holes."""
        return self._outline.paths

    @property
    def area(self) -> float:
        return self._outline.area

    @cached_property
    def _outline(self) -> Outline:
        self.distribution._need_two("An outline")
        return self.distribution._outline(self.log_density)

    def __repr__(self) -> str:
        return f"LevelSet(mass={self.mass:.4g}, density={self.density:.4g}, of {self.distribution!r})"


def level_set(model: "Distribution", mass: float | None, density: float | None) -> LevelSet:
    if density is None:
        share = as_fraction("mass", 0.95 if mass is None else mass)
        return LevelSet(model, share, model._level_holding(share))
    if mass is not None:
        raise DataError("Give either mass= or density=, not both.")
    if (density := as_number("density=", density)) <= 0:
        raise DataError(f"density={density!r} must be above zero.")
    level = np.log([density])
    return LevelSet(model, 1 - float(model._mass_below(level)[0]), float(level[0]))
