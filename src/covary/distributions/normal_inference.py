"""What a fitted normal knows about its own uncertainty."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from covary.data.arrays import Floats
from covary.data.errors import DataError
from covary.numerics.covariance import correlation


@dataclass(frozen=True, eq=False)
class Parameters:
    """One entry per parameter: `mean` and `sd` (d,), `corr` (d, d). Intervals add a last axis (low, high)."""

    mean: Floats
    sd: Floats
    corr: Floats


@dataclass(frozen=True, eq=False)
class Fit:
    """How a normal was fitted.

    Attributes:
        n: The effective number of rows.
        ddof: The covariance was divided by n - ddof.
        method: The estimator's name.
        biased: Whether the estimator is shrunk or robust, so that classical errors do not describe it.
        log_likelihood: Of the rows; None if it is not known for these variables.
        mean_sizes, pair_sizes: With missing values, how many complete rows would give each mean (d,), and
            each sd and correlation (d, d), the precision that it has.
    """

    n: float
    ddof: float
    method: str
    biased: bool = False
    log_likelihood: float | None = None
    mean_sizes: Floats | None = None
    pair_sizes: Floats | None = None

    def marginal(self, kept: list[int]) -> "Fit":
        if self.mean_sizes is None or self.pair_sizes is None:
            return replace(self, log_likelihood=None)
        sizes = self.pair_sizes[np.ix_(kept, kept)]
        return replace(self, log_likelihood=None, mean_sizes=self.mean_sizes[kept], pair_sizes=sizes)

    @property
    def least_size(self) -> float:
        """The size behind the least precise parameter, which makes joint statements err on the wide side."""
        if self.mean_sizes is None or self.pair_sizes is None:
            return self.n
        return float(min(self.mean_sizes.min(), self.pair_sizes.min()))

    @property
    def unbiasing(self) -> float:
        """The factor that turns the fitted covariance into the n - 1 covariance."""
        return (self.n - self.ddof) / (self.n - 1)

    def standard_errors(self, cov: Floats) -> Parameters:
        for_mean, for_pair = self._sizes(len(cov))
        sd = np.sqrt(cov.diagonal() * self.unbiasing)
        corr = (1 - correlation(cov) ** 2) / np.sqrt(for_pair - 1)
        return Parameters(sd / np.sqrt(for_mean), sd / np.sqrt(2 * (for_pair.diagonal() - 1)), corr)

    def intervals(self, mean: Floats, cov: Floats, level: float) -> Parameters:
        """Student's t for means, chi-square for standard deviations, and Fisher's z for correlations."""
        for_mean, for_pair = self._sizes(len(cov))
        tails, sd = np.array([1 - level, 1 + level]) / 2, np.sqrt(cov.diagonal() * self.unbiasing)[:, None]
        dof = for_pair.diagonal()[:, None] - 1
        reach = special.stdtrit(for_mean[:, None] - 1, tails) * sd / np.sqrt(for_mean)[:, None]
        with np.errstate(divide="ignore"):
            z_reach = special.ndtri(tails) / np.sqrt(np.maximum(for_pair - 3, 1e-12))[..., None]
            corr = np.tanh(np.arctanh(correlation(cov))[..., None] + z_reach)
        return Parameters(mean[:, None] + reach, sd * np.sqrt(dof / special.chdtri(dof, tails)), corr)

    def hotelling_radius(self, rank: int, level: float, *, new_point: bool) -> float:
        """The Mahalanobis radius that holds the true mean, or a new point, with probability `level`."""
        n = self.least_size
        if n <= rank:
            raise DataError(f"A region in {rank} dimensions needs more than {rank} rows, but n = {n:g}.")
        squared = rank * (n - 1) / (n - rank) * special.fdtri(rank, n - rank, level) if rank else 0
        return float(np.sqrt(squared * self.unbiasing * (new_point + 1 / n)))

    def _sizes(self, width: int) -> tuple[Floats, Floats]:
        if self.mean_sizes is None or self.pair_sizes is None:
            return np.full(width, self.n), np.full((width, width), self.n)
        return self.mean_sizes, self.pair_sizes
