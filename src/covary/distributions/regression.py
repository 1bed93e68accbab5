"""The linear regression that conditioning a normal implies."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from covary.data.arrays import Data, Floats
from covary.data.errors import DataError
from covary.data.names import preview
from covary.distributions.arguments import as_fraction, as_points
from covary.distributions.normal_inference import Fit
from covary.numerics.covariance import Covariance


@dataclass(frozen=True, eq=False)
class Prediction:
    """The expected value at each given point, and the interval that a new value falls in."""

    mean: Floats
    lower: Floats
    upper: Floats
    level: float


class Regression:
    """of = intercept + slopes @ given + residual.

    If `of` was a single name or position, arrays have no axis for it.

    Attributes:
        of, given: The variables' names.
        slopes: (of, given).
        intercept, residual_variance, r_squared: (of,).
        residual_cov: (of, of).
    """

    def __init__(
        self,
        names: tuple[str, ...],
        mean: Floats,
        covariance: Covariance,
        count: int,
        single: bool,
        fit: Fit | None,
    ) -> None:
        """Regress the first `count` variables on the others."""
        self.of, self.given = names[:count], names[count:]
        slopes, residual, self._known = covariance.regress(range(count), range(count, len(names)))
        at: Any = 0 if single else slice(None)
        self._mean, self._centre, self._fit = mean[:count][at], mean[count:], fit
        self.slopes: Floats = slopes[at]
        self.intercept = self._mean - self.slopes @ self._centre
        self.residual_cov = residual.matrix
        self.residual_variance = residual.matrix.diagonal()[at]
        with np.errstate(invalid="ignore"):
            self.r_squared = (1 - (residual.sd / covariance.sd[:count]) ** 2)[at]

    @property
    def slope_errors(self) -> Floats:
        """The slopes' standard errors, as least squares gives them."""
        if self._fit is None:
            raise DataError(
                "Standard errors need a normal from Normal.fit, without shrinkage or robust=True."
            )
        dof = self._sizes()[1]
        precision = np.square(self._known.whitener).sum(axis=0)
        return np.sqrt(np.multiply.outer(self.residual_variance, precision) / dof)  # type: ignore[no-any-return]

    def predict(self, given: Data, *, level: float = 0.95) -> Prediction:
        """Predictions at many points. After a plain fit, intervals allow for the error of the parameters."""
        level = as_fraction("level", level)
        points, shape = as_points(given, self.given)
        mean = self._mean + (points - self._centre) @ self.slopes.T
        n, dof = self._sizes()
        if self._fit is None:
            widening = np.full(len(points), special.ndtri((1 + level) / 2))
        else:
            # The fitted covariance times `divisor` is the sum of products that least squares works with.
            divisor = (n - 1) * self._fit.unbiasing
            leverage = 1 / n + self._known.squared_distance(points, self._centre) / divisor
            widening = special.stdtrit(dof, (1 + level) / 2) * np.sqrt((1 + leverage) * divisor / dof)
        reach = np.multiply.outer(widening, np.sqrt(self.residual_variance))
        centre, low, high = (
            v.reshape(shape + mean.shape[1:])[()] for v in (mean, mean - reach, mean + reach)
        )
        return Prediction(centre, low, high, level)

    def __repr__(self) -> str:
        explained = np.round(self.r_squared, 4)
        return f"Regression({preview(self.of)} on {preview(self.given)}; r_squared={explained})"

    def _sizes(self) -> tuple[float, float]:
        """The number of rows, and the residual degrees of freedom."""
        n = np.inf if self._fit is None else self._fit.least_size
        if n <= self._known.rank + 1:
            raise DataError(f"{n:g} rows are too few to judge a regression on {self._known.rank} variables.")
        return n, n - self._known.rank - 1
