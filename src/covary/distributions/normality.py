"""Checking whether data is multivariate normal."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from covary.data.arrays import Data, Floats, Ints
from covary.data.errors import DataError
from covary.distributions.observations import Observations, as_observations
from covary.numerics.covariance import Covariance
from covary.numerics.moments import Moments
from covary.numerics.threads import spans, thread_map

# Henze and Zirkler's statistic sums over all pairs of rows, so larger data is represented by this many.
_MOST_PAIRED_ROWS = 20_000
_TILE = 256


@dataclass(frozen=True)
class Test:
    """A test's statistic, its p-value under normality, and the number of rows that it used."""

    statistic: float
    pvalue: float
    n: int


@dataclass(frozen=True, eq=False)
class QQ:
    """The sorted squared Mahalanobis distances, the chi-square quantiles to plot them against, and which
    complete row each one is."""

    expected: Floats
    observed: Floats
    rows: Ints


@dataclass(frozen=True, eq=False, repr=False)
class Normality:
    """Evidence against normality: small p-values mean that the data is not normal.

    Attributes:
        skewness: Mardia's (1970) chi-square statistic, with his small-sample correction below 20 rows.
        kurtosis: Mardia's z, which is positive for heavy tails; with his exact moments below d (d + 2) rows.
        henze_zirkler: The test of Henze and Zirkler (1990), which given enough rows detects any departure.
    """

    skewness: Test
    kurtosis: Test
    henze_zirkler: Test
    qq: QQ
    notes: tuple[str, ...]

    @property
    def pvalue(self) -> float:
        """The three tests combined, by Bonferroni's bound."""
        return min(1.0, 3 * min(self.skewness.pvalue, self.kurtosis.pvalue, self.henze_zirkler.pvalue))

    def __repr__(self) -> str:
        tests = {
            "Mardia skewness": self.skewness,
            "kurtosis": self.kurtosis,
            "Henze-Zirkler": self.henze_zirkler,
        }
        parts = (f"{name} {test.statistic:.4g}, p = {test.pvalue:.2g}" for name, test in tests.items())
        return f"Normality(n = {self.skewness.n:,}; {'; '.join(parts)})"


def normality(data: Data) -> Normality:
    """Mardia's tests, the Henze-Zirkler test and chi-square Q-Q data for the complete rows of `data`."""
    every = as_observations(data)
    rows = every.complete()
    n, width = rows.values.shape
    if n <= width + 1:
        raise DataError(
            f"Testing {width:,} variables needs more than {width + 1:,} complete rows, not {n:,}."
        )
    white = _whitened(rows.values, rows)
    squared = np.square(white).sum(axis=1)
    order = np.argsort(squared, kind="stable")
    complete = np.flatnonzero(~np.isnan(every.values).any(axis=1))
    qq = QQ(special.chdtri(width, (n - 0.5 - np.arange(n)) / n), squared[order], complete[order])
    paired = white if n <= _MOST_PAIRED_ROWS else _whitened(rows.representatives(_MOST_PAIRED_ROWS), rows)
    return Normality(_skewness(white), _kurtosis(squared, width), _henze_zirkler(paired), qq, rows.notes)


def _whitened(values: Floats, rows: Observations) -> Floats:
    moments = Moments.of(values)
    covariance = Covariance(moments.cov)
    if covariance.singular and values is rows.values:
        raise DataError(
            f"These are constant or exactly related: {rows.named(covariance.degenerate)}. Leave one out."
        )
    return (values - moments.mean) @ covariance.whitener.T


def _kurtosis(squared: Floats, d: int) -> Test:
    n, moment, limit = len(squared), np.mean(squared**2), d * (d + 2)
    if n >= limit:
        z = (moment - limit) / np.sqrt(8 * limit / n)
    else:
        # The limiting mean is too high by more than 0.7 standard errors here, so use the exact moments.
        variance = 8 * limit * (n - 3) * (n - d - 1) * (n - d + 1) / ((n + 1) ** 2 * (n + 3) * (n + 5))
        z = (moment - limit * (n - 1) / (n + 1)) / np.sqrt(variance) if variance else 0.0
    return Test(float(z), float(2 * special.ndtr(-abs(z))), n)


def _skewness(white: Floats) -> Test:
    n, d = white.shape
    # The sum of cubed inner products over pairs of rows equals the sum of squared third moments.
    if d * d < n:
        total = sum(np.square((white * column[:, None]).T @ white).sum() for column in white.T)
    else:
        total = sum(np.vdot((inner := white[rows] @ white.T) * inner, inner) for rows in spans(n, _TILE))
    correction = (d + 1) * (n + 1) * (n + 3) / (n * ((n + 1) * (d + 1) - 6)) if n < 20 else 1
    statistic = float(correction * total / (6 * n))
    return Test(statistic, float(special.chdtrc(d * (d + 1) * (d + 2) / 6, statistic)), n)


def _henze_zirkler(white: Floats) -> Test:
    n, d = white.shape
    b = (n * (2 * d + 1) / 4) ** (2 / (d + 4)) / 2  # the square of their beta
    squared = np.square(white).sum(axis=1)
    # One matrix product gives every -b |x - y|^2 / 2.
    left = b * np.column_stack([white, -squared / 2, np.ones(n)])
    right = np.vstack([white.T, np.ones(n), -squared / 2])
    tiles = spans(n, _TILE)

    def with_earlier(at: int) -> float:
        own = np.tril(np.exp(left[tiles[at]] @ right[:, tiles[at]]), -1).sum()
        return float(own + sum(np.exp(left[tiles[at]] @ right[:, other]).sum() for other in tiles[:at]))

    pairs = 2 * sum(thread_map(with_earlier, range(len(tiles))))
    a, w = 1 + 2 * b, (1 + b) * (1 + 3 * b)
    singles = np.exp(-b * squared / (2 * (1 + b))).sum() * (1 + b) ** (-d / 2)
    # The statistic and its mean are kept less 1: with many variables, rounding would swamp the rest.
    statistic = float(pairs / n - 2 * singles + n * a ** (-d / 2))
    mean = -(a ** (-d / 2)) * (1 + d * b / a + d * (d + 2) * b**2 / (2 * a**2))
    variance = (
        2 * (1 + 4 * b) ** (-d / 2)
        + 2 * a**-d * (1 + 2 * d * b**2 / a**2 + 3 * d * (d + 2) * b**4 / (4 * a**4))
        - 4 * w ** (-d / 2) * (1 + 3 * d * b**2 / (2 * w) + d * (d + 2) * b**4 / (2 * w**2))
    )
    # It is about lognormal.
    spread = np.log1p(variance / (1 + mean) ** 2)
    z = (np.log1p(statistic) - np.log1p(mean) + spread / 2) / np.sqrt(spread) if spread else -np.inf
    return Test(1 + statistic, float(special.ndtr(-z)), n)
