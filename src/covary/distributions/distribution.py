"""The contract that every family of distributions shares."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from os import PathLike
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from covary.data.arrays import Data, Floats
from covary.data.errors import DataError, as_count
from covary.data.names import Key, as_keys, positions
from covary.distributions import arguments, curves, display, grids, information, levels, modes, storage
from covary.distributions.estimate import Estimate
from covary.distributions.hooks import Hooks
from covary.numerics.covariance import correlation
from covary.numerics.devices import device_namespace
from covary.numerics.polygon import Polygon

#: A seed, a NumPy Generator, or None for fresh entropy.
Seed: TypeAlias = int | np.random.Generator | np.random.SeedSequence | None
Keys: TypeAlias = Key | Iterable[Key]


class Distribution(Hooks):
    """An immutable joint distribution of named variables.

    Points are arrays with coordinates along the last axis, or tables or mappings, which are matched by name.
    Variables are chosen by name or position. Information is in nats. `Hooks` lists what a family supplies.
    """

    @cached_property
    def mean(self) -> Floats:
        return arguments.frozen(self._mean_and_cov[0])

    @cached_property
    def cov(self) -> Floats:
        return arguments.frozen(self._mean_and_cov[1])

    @cached_property
    def sd(self) -> Floats:
        return arguments.frozen(np.sqrt(self.cov.diagonal()))

    @cached_property
    def corr(self) -> Floats:
        return arguments.frozen(correlation(self.cov))

    def logpdf(self, points: Data) -> Floats:
        """The log density at each point; NaN where a coordinate is missing."""
        if xp := device_namespace(points):
            return self._on_device(xp, points)
        return self._at_points(self._logpdf, points, -np.inf)

    def pdf(self, points: Data) -> Floats:
        return np.exp(self.logpdf(points))

    def logcdf(self, points: Data, *, error: bool = False) -> Any:
        """The log of `cdf`, which stays finite far into the tails. `error` is the error of the logarithm."""
        upper, shape = arguments.as_points(points, self.names)
        logs, errors = self._boxes(np.full_like(upper, -np.inf), upper, shape)
        return (logs, errors) if error else logs

    def cdf(self, points: Data, *, error: bool = False) -> Any:
        """The probability that no variable exceeds its value in the point; with `error`, (values, errors)."""
        logs, relative_errors = self.logcdf(points, error=True)
        return _from_logs(logs, relative_errors, error)

    def probability(
        self, lower: Data = None, upper: Data = None, *, polygon: Data = None, error: bool = False
    ) -> Any:
        """The mass in each box from `lower` to `upper`, or inside a two-dimensional `polygon` of vertices.

        Limits may be infinite, or mappings that name only some variables. With `error`, the result is
        (values, errors), where an error is an estimated bound on the absolute numerical error.
        """
        if polygon is None:
            low, high, shape = arguments.as_box(lower, upper, self.names)
            if upper is None and self.dimensions == 2 and len(low) > 2 and not isinstance(lower, Mapping):
                raise DataError("Pass a gate's vertices as polygon=, or give these lower limits upper=inf.")
            return _from_logs(*self._boxes(low, high, shape), error)
        if lower is not None or upper is not None:
            raise DataError("Give either lower and upper limits or a polygon, not both.")
        self._need_two("A polygon")
        value, bound = self._polygon_probability(Polygon(arguments.as_points(polygon, self.names)[0]))
        return (value, bound) if error else value

    def quantile(self, q: ArrayLike) -> Floats:
        """Each variable's own quantiles, in the shape of `q` with a last axis of variables, if several."""
        shares = arguments.as_fractions("q", q)
        each = [self.marginal(at)._quantile(shares.ravel()) for at in range(self.dimensions)]
        return np.transpose(each).reshape(shares.shape + (self.dimensions,) * (self.dimensions > 1))[()]

    def sample(self, n: int, rng: Seed = None) -> Floats:
        """An (n, dimensions) array of independent draws."""
        return self._sample(as_count("n", n), np.random.default_rng(rng))

    def marginal(self, *variables: Keys) -> "Distribution":
        """The distribution of some variables, in the order given, whatever the others are."""
        (kept,) = arguments.as_groups(self.names, [key for keys in variables for key in as_keys(keys)])
        return self if kept == list(range(self.dimensions)) else self._marginal(kept)

    def condition(self, given: Mapping[Any, float]) -> "Distribution":
        """The distribution of the other variables where these have the given values."""
        if not hasattr(given, "items"):
            raise DataError(f"Give each fixed variable with its value, as in {{{self.names[0]!r}: 2.0}}.")
        given = dict(given.items())
        if not given:
            return self
        (fixed,) = arguments.as_groups(self.names, given)
        values = [arguments.as_finite(f"The value of {key!r}", value) for key, value in given.items()]
        if any(value.size != 1 for value in values):
            raise DataError("Give one value for each fixed variable; conditional_curve takes many.")
        kept = [at for at in range(self.dimensions) if at not in fixed]
        if not kept:
            raise DataError(
                "Every variable is fixed, so nothing is left to vary; pdf gives the density there."
            )
        sliced = self._condition(kept, fixed, np.array([value.item() for value in values]))
        if sliced is None:
            raise DataError(f"The density is zero at {given}; condition on values that can occur.")
        return sliced

    def conditional_curve(
        self, of: Key, given: Key, at: ArrayLike | None = None, *, quantiles: ArrayLike = (0.05, 0.5, 0.95)
    ) -> curves.Curve:
        """The mean and quantiles of one variable `at` each value of another; by default over its range."""
        return curves.conditional_curve(self.marginal(given, of), at, quantiles)

    def level_set(self, mass: float | None = None, *, density: float | None = None) -> levels.LevelSet:
        """The smallest region that holds `mass` (0.95 by default), or where the pdf reaches `density`."""
        return levels.level_set(self, mass, density)

    def enclosed_mass(self, points: Data) -> Floats:
        """The mass of the level set through each point: 0 at the highest mode, near 1 for an outlier."""
        return 1 - self.outlier_pvalue(points)

    def outlier_pvalue(self, points: Data) -> Floats:
        """The probability that a draw lands where the density is lower than at each point."""
        return self._at_points(lambda rows: self._mass_below(self._logpdf(rows)), points, 0.0)

    def grid(self, size: int | Sequence[int] = 256, *, limits: ArrayLike | None = None) -> grids.Grid:
        """The density on even axes. `limits`, a (low, high) per variable, by default span the bulk."""
        return grids.grid(self, size, limits)

    def modes(self) -> modes.Modes:
        """The local maxima of the density, highest first."""
        return modes.ranked(self, self._modes())

    def product_of_marginals(self, *groups: Keys) -> "Distribution":
        """The same variables with the same margins, but independent. Named groups each stay together."""
        blocks = arguments.as_groups(self.names, *groups)
        grouped = {at for block in blocks for at in block}
        blocks += [[at] for at in range(self.dimensions) if at not in grouped]
        return self if len(blocks) == 1 else self._product(blocks)

    def log_ratio(self, points: Data, *groups: Keys) -> Floats:
        """log(joint / product of marginals) at each point: the pointwise mutual information."""
        with np.errstate(invalid="ignore"):
            return self.logpdf(points) - self.product_of_marginals(*groups).logpdf(points)

    def entropy(self) -> Estimate:
        """The differential entropy."""
        return self._entropy()

    def kl(self, other: "Distribution") -> Estimate:
        """The mean of log(this density / `other`'s) under this distribution. `other` is of any family."""
        return self._kl(information.aligned(other, self.names))

    def mutual_information(
        self, x: Keys | None = None, y: Keys | None = None, given: Keys | None = None
    ) -> Estimate:
        """This model's information between two variables or groups, with those `given` held fixed."""
        if x is None or y is None:
            if x is not None or y is not None or self.dimensions != 2:
                raise DataError(
                    "Name the variables on both sides, as in mutual_information('a', ['b', 'c'])."
                )
            x, y = 0, 1
        fixed = [] if given is None else positions(self.names, given)
        first, second, *_ = arguments.as_groups(self.names, x, y, *fixed)
        return self._mutual_information(first, second, fixed)

    def save(self, path: str | PathLike[str]) -> None:
        """Write a file that `covary.load` reads."""
        storage.save(self, path)

    def summary(self) -> str:
        """A few lines of plain text that describe the distribution."""
        return display.as_text(self)

    def __repr__(self) -> str:
        return display.as_line(self)

    def _repr_html_(self) -> str:
        return display.as_html(self)

    @cached_property
    def _mean_and_cov(self) -> tuple[Floats, Floats]:
        return self._moments()

    def _on_device(self, xp: Any, points: Any) -> Floats:
        """The log density at points in an array on a GPU, as another."""
        raise DataError(f"A {type(self).__name__} has no density on a GPU; pass points.get() instead.")

    def _at_points(self, function: Callable[[Floats], Floats], points: Data, at_infinity: float) -> Floats:
        """`function` of the finite points, in the shape that the points came in."""
        return self._at_rows(function, *arguments.as_points(points, self.names), at_infinity)

    def _at_rows(
        self, function: Callable[[Floats], Floats], rows: Floats, shape: tuple[int, ...], at_infinity: float
    ) -> Floats:
        if len(rows) and np.isfinite(rows).all():
            return function(rows).reshape(shape)[()]
        values = np.where(np.isnan(rows).any(axis=1), np.nan, at_infinity)
        finite = np.isfinite(rows).all(axis=1)
        if finite.any():
            values[finite] = function(rows[finite])
        return values.reshape(shape)[()]

    def _boxes(self, lower: Floats, upper: Floats, shape: tuple[int, ...]) -> tuple[Floats, Floats]:
        logs, errors = np.full((2, len(lower)), np.nan)
        known = ~(np.isnan(lower) | np.isnan(upper)).any(axis=1)
        if known.any():
            logs[known], errors[known] = self._log_probability(lower[known], upper[known])
        return np.minimum(logs, 0).reshape(shape)[()], errors.reshape(shape)[()]

    def _need_two(self, what: str) -> None:
        if self.dimensions != 2:
            raise DataError(f"{what} needs two variables, not {self.dimensions}; take marginal(x, y) first.")


def _from_logs(logs: Floats, relative_errors: Floats, error: bool) -> Any:
    values = np.exp(logs)
    return (values, values * relative_errors) if error else values
