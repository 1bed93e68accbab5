"""What a normal can say because it was fitted: its likelihood, and the errors of its parameters."""

import numpy as np
import pandas as pd

from covary.data.errors import DataError
from covary.distributions import arguments, normal_fit
from covary.distributions.distribution import Distribution
from covary.distributions.ellipse import Ellipse
from covary.distributions.normal_inference import Fit, Parameters
from covary.numerics.covariance import Covariance


class FitResults(Distribution):
    """The part of `Normal` that needs the record of a fit."""

    _covariance: Covariance
    _fit: Fit | None

    @property
    def n(self) -> float | None:
        """The effective number of rows that were fitted; None if the parameters were given."""
        return None if self._fit is None else self._fit.n

    @property
    def log_likelihood(self) -> float:
        fit = self._record("A log-likelihood", classical=False)
        if fit.log_likelihood is not None:
            return fit.log_likelihood
        if fit.biased or fit.mean_sizes is not None:
            raise DataError(
                f"The {fit.method} fit has no log-likelihood for these variables; fit them alone."
            )
        return fit.n * self._covariance.log_peak - self._covariance.rank * (fit.n - fit.ddof) / 2

    @property
    def aic(self) -> float:
        self._record("AIC")
        return 2 * normal_fit.parameter_count(self.dimensions) - 2 * self.log_likelihood

    @property
    def bic(self) -> float:
        penalty = float(np.log(self._record("BIC").n))
        return penalty * normal_fit.parameter_count(self.dimensions) - 2 * self.log_likelihood

    @property
    def standard_errors(self) -> Parameters:
        return self._record("A standard error").standard_errors(self.cov)

    def confidence_intervals(self, level: float = 0.95) -> Parameters:
        """An interval for each mean, standard deviation and correlation, assuming that the data is normal."""
        level = arguments.as_fraction("level", level)
        return self._record("A confidence interval").intervals(self.mean, self.cov, level)

    def parameter_table(self, level: float = 0.95) -> pd.DataFrame:
        """A row for each mean, standard deviation and correlation, with its standard error and interval."""
        each, (first, second) = np.arange(self.dimensions), np.triu_indices(self.dimensions, 1)
        estimates, errors, intervals = (
            np.concatenate([part.mean, part.sd, part.corr[first, second]])
            for part in (self, self.standard_errors, self.confidence_intervals(level))
        )
        names = np.array([*self.names, ""], dtype=object)
        return pd.DataFrame(
            {
                "parameter": np.repeat(["mean", "sd", "corr"], [len(each), len(each), len(first)]),
                "x": names[np.r_[each, each, first]],
                "y": names[np.r_[np.full(2 * len(each), -1), second]],
                "estimate": estimates,
                "standard_error": errors,
                "lower": intervals[:, 0],
                "upper": intervals[:, 1],
            }
        )

    def confidence_region(self, mass: float = 0.95) -> Ellipse:
        """The ellipse that holds the true mean in this share of samples (Hotelling)."""
        return self._hotelling(mass, new_point=False)

    def prediction_region(self, mass: float = 0.95) -> Ellipse:
        """The ellipse that holds a new point with this probability, allowing for the error of the fit."""
        return self._hotelling(mass, new_point=True)

    def _hotelling(self, mass: float, new_point: bool) -> Ellipse:
        mass = arguments.as_fraction("mass", mass)
        radius = self._record("This region").hotelling_radius(
            self._covariance.rank, mass, new_point=new_point
        )
        return Ellipse(self.names, self.mean, self._covariance, radius, mass)

    def _record(self, what: str, classical: bool = True) -> Fit:
        if self._fit is None:
            raise DataError(f"{what} needs a normal that came from Normal.fit, or a marginal of one.")
        if classical and self._fit.biased:
            raise DataError(
                f"{what} has no formula for a fit by {self._fit.method}; bootstrap the fit instead."
            )
        return self._fit
