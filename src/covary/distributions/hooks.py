"""What a family of distributions supplies, and the general answers that it may replace with exact ones."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self, cast

import numpy as np

from covary.data.arrays import Floats
from covary.distributions import contours, curves, grids, information, modes
from covary.distributions.estimate import Estimate
from covary.numerics import lattice
from covary.numerics.polygon import Polygon

if TYPE_CHECKING:
    from covary.distributions.distribution import Distribution

#: Every family that has been imported, by the name that it is saved under.
FAMILIES: dict[str, type["Hooks"]] = {}


class Hooks(ABC):
    """The inner side of `Distribution`, which is the class that a family derives from.

    Arguments arrive checked: points are finite (m, d) float64 arrays with m >= 1, in any memory order, and
    must not be written to; variables are distinct positions. A public attribute can be set only once.

    Attributes:
        family: The name in saved files. Set it on each concrete class, and never change it.
        names: The variables.
        notes: What fitting changed or dropped, one sentence each.
    """

    family: ClassVar[str]

    def __init__(self, names: Sequence[str], notes: Sequence[str] = ()) -> None:
        self.names = tuple(names)
        self.notes = tuple(notes)

    def __init_subclass__(cls) -> None:
        if "family" in vars(cls):
            FAMILIES[cls.family] = cls

    def __setattr__(self, name: str, value: Any) -> None:
        if not name.startswith("_") and (name in vars(self) or hasattr(type(self), name)):
            raise AttributeError(f"A distribution is immutable, so {name!r} cannot be set; make a new one.")
        super().__setattr__(name, value)

    @property
    def dimensions(self) -> int:
        return len(self.names)

    # What every family supplies.

    @abstractmethod
    def _logpdf(self, points: Floats) -> Floats:
        """The (m,) log densities."""

    @abstractmethod
    def _from_uniform(self, uniform: Floats) -> Floats:
        """(m, d) draws made from (m, `_uniforms_needed`) numbers strictly between 0 and 1.

        Random numbers give samples and fixed quasi-random ones give integrals. Use the first column to
        choose a component or cell by its cumulative weight, and the rest to place the draw.
        """

    @abstractmethod
    def _marginal(self, kept: list[int]) -> "Distribution":
        """The distribution of these variables, in this order. It may be a reordering of them all."""

    @abstractmethod
    def _condition(self, kept: list[int], given: list[int], values: Floats) -> "Distribution | None":
        """The distribution of `kept`, all the others, where `given` equals `values`; None at zero density."""

    @abstractmethod
    def _state(self) -> dict[str, Any]:
        """What to save beside the names and notes: numeric arrays, distributions, and whatever JSON holds."""

    @classmethod
    @abstractmethod
    def _from_state(cls, state: Mapping[str, Any], names: tuple[str, ...], notes: tuple[str, ...]) -> Self:
        """The distribution that `_state` described. Tuples come back as lists."""

    # What a family overrides if it applies.

    @property
    def _uniforms_needed(self) -> int:
        return self.dimensions + 1

    @property
    def _rank(self) -> int:
        """The dimension of the set that holds the mass."""
        return self.dimensions

    def _support(self) -> Floats:
        """The (d, 2) limits of the smallest box that holds all the mass."""
        return np.tile([-np.inf, np.inf], (self.dimensions, 1))

    def _details(self) -> dict[str, str]:
        """Short facts for `repr` and `summary`, such as {"components": "3"}."""
        return {}

    def _tables(self) -> list[list[list[str]]]:
        """Further tables for `summary` and notebooks, each a list of rows of text with its header first."""
        return []

    # General answers, most from fixed quasi-random draws. Override them with exact or faster ones.

    def _sample(self, n: int, rng: np.random.Generator) -> Floats:
        return self._from_uniform(np.maximum(rng.random((n, self._uniforms_needed)), 1e-17))

    def _moments(self) -> tuple[Floats, Floats]:
        """The mean and covariance."""
        return self._draws.mean(axis=0), np.atleast_2d(np.cov(self._draws.T, ddof=0))

    def _log_probability(self, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
        """Each box's log mass, and a bound on its relative error. lower <= upper; either may be infinite."""
        inside = (
            ((self._draws >= low) & (self._draws <= high)).all(axis=1)
            for low, high in zip(lower, upper, strict=True)
        )
        mass, error = np.transpose([_share(mask) for mask in inside])
        with np.errstate(divide="ignore"):
            return np.log(mass), error / np.maximum(mass, error)

    def _polygon_probability(self, polygon: Polygon) -> tuple[float, float]:
        """The mass inside, and a bound on its absolute error."""
        return _share(
            polygon.contains(self._from_uniform(lattice.uniform_points(self._uniforms_needed, 32401)))
        )

    def _quantile(self, shares: Floats) -> Floats:
        """The quantiles of a distribution of one variable."""
        return curves.invert_cdf(self._whole, shares)

    def _extent(self) -> Floats:
        """The (d, 2) default limits of a grid. `grids.bulk_limits` finds them from any typical points."""
        return grids.bulk_limits(self._draws, self._support())

    def _grid_density(self, axes: Sequence[Floats]) -> Floats:
        """The density on evenly spaced axes, with one array axis per variable."""
        return np.exp(self._logpdf(grids.mesh(axes))).reshape([len(axis) for axis in axes])

    def _level_holding(self, mass: float) -> float:
        """The log density whose level set holds `mass`."""
        return float(np.quantile(self._draw_logpdf, 1 - mass, method="lower"))

    def _mass_below(self, log_density: Floats) -> Floats:
        """The mass that lies at a lower density than each of these."""
        # Draws cannot resolve less than one draw's share, so only an impossible point gets zero.
        lower = np.searchsorted(np.sort(self._draw_logpdf), log_density)
        return np.maximum(lower, log_density > -np.inf) / len(self._draws)

    def _outline(self, log_density: float) -> contours.Outline:
        """The boundary of a two-dimensional level set."""
        return contours.trace(self._whole, log_density)

    def _modes(self) -> Floats:
        """The (k, d) local maxima, in any order."""
        return modes.search(self._whole)

    def _product(self, blocks: list[list[int]]) -> "Distribution":
        """The product of the marginals of these blocks, which cover the variables, in the present order."""
        from covary.distributions.product import Product

        return Product([self._marginal(block) for block in blocks], self.names)

    def _entropy(self) -> Estimate:
        return information.expectation(-self._draw_logpdf)

    def _kl(self, other: "Distribution") -> Estimate:
        """The divergence from a distribution of the same variables in the same order."""
        return information.kl(self._whole, other)

    def _mutual_information(self, x: list[int], y: list[int], given: list[int]) -> Estimate:
        return information.mutual_information(self._whole, x, y, given)

    # For use by the above.

    @cached_property
    def _draws(self) -> Floats:
        return self._from_uniform(lattice.uniform_points(self._uniforms_needed))

    @cached_property
    def _draw_logpdf(self) -> Floats:
        return self._logpdf(self._draws)

    @property
    def _whole(self) -> "Distribution":
        return cast("Distribution", self)

    def _names_at(self, chosen: Sequence[int]) -> tuple[str, ...]:
        return tuple(self.names[at] for at in chosen)


def _share(inside: Any) -> tuple[float, float]:
    """The share of quasi-random draws that a mask chooses, and a bound on its error."""
    mass, error = lattice.mean_and_error(inside)
    return mass, lattice.ERROR_BOUND * error + 1 / len(inside)
