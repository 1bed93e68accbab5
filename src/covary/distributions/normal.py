"""The multivariate normal distribution."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict
from functools import cached_property
from typing import Any, Self, TypeAlias, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from covary.data.arrays import Data, Floats
from covary.data.errors import DataError, as_count, check_choice
from covary.data.names import Key, default_names, preview
from covary.distributions import arguments, display, normal_fit, normal_information
from covary.distributions.contours import Outline
from covary.distributions.distribution import Distribution, Keys, Seed
from covary.distributions.ellipse import Ellipse
from covary.distributions.estimate import CLOSED_FORM, Estimate
from covary.distributions.gaussian_sum import GaussianSum
from covary.distributions.normal_inference import Fit
from covary.distributions.normal_results import FitResults
from covary.distributions.regression import Regression
from covary.numerics.covariance import Covariance, correlation
from covary.numerics.gaussian import Components
from covary.numerics.triangular import correlated_normals

#: Takes a Generator and a shape, and returns independent values of mean 0 and variance 1.
Source: TypeAlias = Callable[[np.random.Generator, tuple[int, int]], ArrayLike]
_SOURCES: dict[str, Source] = {
    "uniform": lambda rng, shape: rng.uniform(-np.sqrt(3), np.sqrt(3), shape),
    "laplace": lambda rng, shape: rng.laplace(0, np.sqrt(0.5), shape),
    "signs": lambda rng, shape: rng.choice([-1.0, 1.0], shape),
}


class Normal(GaussianSum, FitResults):
    """The normal distribution with a given mean and covariance, which may be singular.

    >>> heights = Normal.bivariate(175, 176, 7, 7, 0.5, names=["father", "son"])
    >>> heights.condition({"father": 189}).mean
    array([183.])
    """

    family = "normal"

    def __init__(
        self, mean: ArrayLike, cov: ArrayLike | Covariance, names: Iterable[str] | None = None
    ) -> None:
        """A pandas `mean` or `cov` brings its own names."""
        mean, cov, names = _matched_by_label(mean, cov, names)
        centre = np.atleast_1d(arguments.as_finite("The mean", mean))
        matrix = (
            cov.matrix
            if isinstance(cov, Covariance)
            else np.atleast_2d(arguments.as_numbers("The covariance", cov))
        )
        if centre.ndim != 1 or matrix.shape != (len(centre),) * 2:
            raise DataError(
                f"The mean has shape {centre.shape} and the covariance {matrix.shape}, but d variables need "
                "(d,) and (d, d)."
            )
        names = arguments.as_names(names, len(centre))
        self._covariance = cov if isinstance(cov, Covariance) else Covariance(matrix, names)
        self._centre = arguments.frozen(centre)
        self._fit: Fit | None = None
        super().__init__([Components(self._centre[None], self._covariance, np.zeros(1))], names)

    @classmethod
    def bivariate(
        cls,
        mean_x: float,
        mean_y: float,
        sd_x: float,
        sd_y: float,
        rho: float,
        names: Iterable[str] | None = None,
    ) -> Self:
        """The normal of two variables with these means, standard deviations and correlation."""
        sd_x, sd_y, rho = map(arguments.as_number, ("sd_x", "sd_y", "rho"), (sd_x, sd_y, rho))
        if sd_x < 0 or sd_y < 0:
            raise DataError(f"Standard deviations must be zero or more, but sd_x={sd_x} and sd_y={sd_y}.")
        if not -1 <= rho <= 1:
            raise DataError(f"rho={rho} is not a correlation: it must lie from -1 to 1.")
        return cls([mean_x, mean_y], np.outer([sd_x, sd_y], [sd_x, sd_y]) * [[1, rho], [rho, 1]], names)

    @classmethod
    def fit(
        cls,
        data: Data,
        *,
        weights: ArrayLike | None = None,
        counts: ArrayLike | None = None,
        ddof: float = 0,
        missing: str = "em",
        shrinkage: str | float | None = None,
        robust: bool = False,
    ) -> Self:
        """The normal that fits rows of data, or an iterator over chunks of rows.

        Args:
            weights: Each row's importance, or the name of the column that holds it.
            counts: How many times each row was seen, or the name of that column.
            ddof: The covariance divides by n - ddof: 0 is maximum likelihood and 1 is unbiased.
            missing: "em" uses every value that is present; "drop" uses only complete rows.
            shrinkage: Shrinks correlations towards 0, for few rows: "auto" (Ledoit and Wolf, 2004), "oas"
                (Chen and others, 2010), or a share from 0 to 1.
            robust: Ignores outliers, by the reweighted minimum covariance determinant (Rousseeuw, 1984).
        """
        found = normal_fit.fit(data, weights, counts, ddof, missing, shrinkage, robust)
        return cls(found.mean, found.covariance, found.names)._with_record(found.record, found.notes)

    @property
    def rank(self) -> int:
        return self._covariance.rank

    @property
    def cholesky(self) -> Floats:
        """The lower triangular L with L @ L.T = cov."""
        return self._covariance.cholesky

    @cached_property
    def precision(self) -> Floats:
        """The inverse of the covariance."""
        if self._covariance.singular:
            tied = arguments.named(self.names, self._covariance.degenerate)
            raise DataError(
                f"The covariance has no inverse: {tied} are constant or exactly related. Drop one."
            )
        return arguments.frozen(self._covariance.whitener.T @ self._covariance.whitener)

    @cached_property
    def partial_corr(self) -> Floats:
        """The correlation of each pair with all the other variables held fixed."""
        return arguments.frozen(2 * np.eye(self.dimensions) - correlation(self.precision))

    def mahalanobis(self, points: Data) -> Floats:
        """Each point's distance from the mean in standard deviations; `outlier_pvalue` is its tail."""
        return np.sqrt(
            self._at_points(
                lambda rows: self._covariance.squared_distance(rows, self._centre), points, np.inf
            )
        )

    def whiten(self, points: Data) -> Floats:
        """Points as `rank` uncorrelated coordinates of unit variance: the y in mean + L y."""
        rows, shape = arguments.as_points(points, self.names)
        return ((rows - self._centre) @ self._covariance.whitener.T).reshape(*shape, self.rank)

    def unwhiten(self, white: ArrayLike) -> Floats:
        """mean + L y for each y: the inverse of `whiten`."""
        rows, shape = arguments.as_points(arguments.as_numbers("Points", white), default_names(self.rank))
        return (self._centre + rows @ self._covariance.root.T).reshape(*shape, self.dimensions)

    def sample(self, n: int, rng: Seed = None, *, source: str | Source = "normal") -> Floats:
        """An (n, dimensions) array of draws mean + L y.

        Another `source` of y keeps the mean and covariance but not normality: "uniform", "laplace", "signs",
        or a function of a Generator and a shape that returns values of mean 0 and variance 1.
        """
        if not callable(source):
            check_choice("source", source, ["normal", *_SOURCES])
            if source == "normal":
                return super().sample(n, rng)
            source = _SOURCES[source]
        shape = as_count("n", n), self.rank
        white = arguments.as_finite("The source's values", source(np.random.default_rng(rng), shape))
        if white.shape != shape:
            raise DataError(f"source= was asked for shape {shape} but returned {white.shape}.")
        return self._centre + white @ self._covariance.root.T

    def marginal(self, *variables: Keys) -> "Normal":
        return cast(Normal, super().marginal(*variables))

    def condition(self, given: Mapping[Any, float]) -> "Normal":
        return cast(Normal, super().condition(given))

    def affine(
        self, matrix: ArrayLike, offset: ArrayLike = 0, names: Iterable[str] | None = None
    ) -> "Normal":
        """The distribution of matrix @ x + offset."""
        linear, shift = (
            np.atleast_2d(arguments.as_finite("matrix", matrix)),
            arguments.as_finite("offset", offset),
        )
        if linear.shape[1:] != (self.dimensions,) or shift.shape not in ((), linear.shape[:1]):
            raise DataError(
                f"The matrix needs shape (k, {self.dimensions}) and the offset (k,), not {linear.shape} and "
                f"{shift.shape}."
            )
        return Normal(linear @ self._centre + shift, self._covariance.mapped(linear), names)

    def regression(self, of: Keys, given: Keys | None = None) -> Regression:
        """The regression of some variables on others; by default on all the others."""
        (targets,) = arguments.as_groups(self.names, of)
        part = self.marginal(
            targets, [at for at in range(self.dimensions) if at not in targets] if given is None else given
        )
        if part.dimensions == len(targets):
            raise DataError("A regression needs at least one given variable.")
        fit = None if part._fit is None or part._fit.biased else part._fit
        return Regression(
            part.names, part.mean, part._covariance, len(targets), isinstance(of, Key | np.integer), fit
        )

    def ellipse(self, mass: float | None = None, *, sigma: float | None = None) -> Ellipse:
        """The ellipse or ellipsoid that holds `mass` (0.95 by default), or of Mahalanobis radius `sigma`."""
        if sigma is None:
            mass = arguments.as_fraction("mass", 0.95 if mass is None else mass)
            sigma = float(np.sqrt(2 * special.gammaincinv(self.rank / 2, mass))) if self.rank else 0.0
        elif mass is not None or (sigma := arguments.as_number("sigma=", sigma)) <= 0:
            raise DataError(f"Give either mass= or a positive sigma=, not mass={mass} and sigma={sigma}.")
        else:
            mass = float(special.gammainc(self.rank / 2, sigma**2 / 2))
        return Ellipse(self.names, self._centre, self._covariance, sigma, mass)

    def __repr__(self) -> str:
        return display.as_line(self, with_moments=self.dimensions <= 3)

    def _at_points(self, function: Callable[[Floats], Floats], points: Data, at_infinity: float) -> Floats:
        # At full rank a gap or an infinity shows in the result, which is quicker to scan than the points.
        rows, shape = arguments.as_points(points, self.names)
        if len(rows) > 100 and not self._covariance.singular:
            with np.errstate(invalid="ignore"):
                values = function(rows)
            if np.isfinite(values).all():
                return values.reshape(shape)
        return self._at_rows(function, rows, shape, at_infinity)

    def _with_record(self, fit: Fit | None, notes: Sequence[str]) -> Self:
        """Finish a normal that has just been made."""
        vars(self).update(_fit=fit, notes=tuple(notes))
        return self

    # The contract's hooks.

    def _rebuilt(self, batches: list[Components], names: tuple[str, ...]) -> "Normal":
        return Normal(batches[0].means[0], batches[0].covariance, names)

    def _marginal(self, kept: list[int]) -> "Normal":
        marginal = cast(Normal, super()._marginal(kept))
        return marginal._with_record(None if self._fit is None else self._fit.marginal(kept), self.notes)

    def _state(self) -> dict[str, Any]:
        return {"mean": self.mean, "cov": self.cov, "fit": None if self._fit is None else asdict(self._fit)}

    @classmethod
    def _from_state(cls, state: Mapping[str, Any], names: tuple[str, ...], notes: tuple[str, ...]) -> Self:
        fit = None if state["fit"] is None else Fit(**state["fit"])
        return cls(state["mean"], state["cov"], names)._with_record(fit, notes)

    @property
    def _rank(self) -> int:
        return self.rank

    def _details(self) -> dict[str, str]:
        details = {"rank": str(self.rank)} if self._covariance.singular else {}
        return (
            details
            if self._fit is None
            else {**details, "n": f"{round(self._fit.n, 1):,.12g}", "fit": self._fit.method}
        )

    def _sample(self, n: int, rng: np.random.Generator) -> Floats:
        return correlated_normals(n, rng, self._centre, self.cholesky)

    def _moments(self) -> tuple[Floats, Floats]:
        return self._centre, self._covariance.matrix

    def _quantile(self, shares: Floats) -> Floats:
        return self._centre + self.sd * special.ndtri(shares)  # type: ignore[no-any-return]

    def _extent(self) -> Floats:
        return np.asarray(self._centre[:, None] + np.outer(np.where(self.sd > 0, self.sd, 1), [-4.5, 4.5]))

    def _level_holding(self, mass: float) -> float:
        return self._covariance.log_peak - self.ellipse(mass).sigma ** 2 / 2

    def _mass_below(self, log_density: Floats) -> Floats:
        depth = np.maximum(self._covariance.log_peak - log_density, 0)
        return special.gammaincc(self.rank / 2, depth) if self.rank else 1.0 * (depth == 0)  # type: ignore[no-any-return]

    def _outline(self, log_density: float) -> Outline:
        if log_density >= self._covariance.log_peak:
            return Outline([], 0.0)
        ellipse = self.ellipse(sigma=np.sqrt(2 * (self._covariance.log_peak - log_density)))
        return Outline([ellipse.outline()], ellipse.area)

    def _modes(self) -> Floats:
        return self._centre[None]

    def _product(self, blocks: list[list[int]]) -> "Normal":
        labels = np.empty(self.dimensions)
        for label, block in enumerate(blocks):
            labels[block] = label
        return Normal(self._centre, np.where(labels == labels[:, None], self.cov, 0), self.names)

    def _entropy(self) -> Estimate:
        return Estimate(self.rank / 2 - self._covariance.log_peak, CLOSED_FORM)

    def _kl(self, other: Distribution) -> Estimate:
        if not isinstance(other, Normal):
            return super()._kl(other)
        return Estimate(
            normal_information.kl(self._centre, self._covariance, other._centre, other._covariance),
            CLOSED_FORM,
        )

    def _mutual_information(self, x: list[int], y: list[int], given: list[int]) -> Estimate:
        return Estimate(normal_information.mutual_information(self._covariance, x, y, given), CLOSED_FORM)


def _matched_by_label(
    mean: Any, cov: Any, names: Iterable[str] | None
) -> tuple[Any, Any, Iterable[str] | None]:
    labels = list(mean.index) if isinstance(mean, pd.Series) else None
    if isinstance(cov, pd.DataFrame):
        labels, own = labels or list(cov.columns), list(cov.columns)
        if set(labels) == set(own) and cov.columns.is_unique and len(cov) == len(own):
            cov = (cov if set(cov.index) == set(labels) else cov.set_axis(own)).loc[labels, labels]
        elif arguments.unnamed(list(map(str, labels))):
            labels = own
        elif set(labels) != set(own) and not arguments.unnamed(list(map(str, own))):
            raise DataError(f"The mean is of {preview(labels)} but the covariance is of {preview(own)}.")
    return mean, cov, labels if names is None else names
