"""Fitting a mixture of normals, and choosing how many.

scikit-learn finds each fit on a sample of standardised rows. It takes no weights and its regulariser is
absolute, so a few more EM steps here finish the fit on the weighted rows, in their own units.
"""

import warnings
from typing import NamedTuple

import numpy as np

from covary.data.arrays import Floats
from covary.data.errors import DataError
from covary.distributions import normal_fit
from covary.distributions.observations import Observations
from covary.numerics.covariance import Covariance
from covary.numerics.gaussian import Components, log_sum_exp
from covary.numerics.moments import Moments

_STARTING_ROWS, _SEARCH_ROWS = 2000, 20_000
# The search ends once this many more components in a row have not lowered the BIC.
_PATIENCE = 2
# EM ends when a step gains less than this many nats over all rows, a small part of one standard error.
_SEARCH_GAIN, _FINAL_GAIN, _MOST_STEPS = 0.05, 1e-3, 300


class Selection(NamedTuple):
    """The effective number of rows, their log-likelihood, and (components, BIC) for each number tried."""

    n: float
    log_likelihood: float
    bics: list[tuple[int, float]]


def parameter_count(components: int, width: int) -> int:
    return components * (normal_fit.parameter_count(width) + 1) - 1


def fit(rows: Observations, components: int | None, most: int) -> tuple[list[Components], Selection]:
    width = len(rows.names)
    single = _one_component(rows)
    sample = rows.representatives(_SEARCH_ROWS)
    few = rows if len(rows.values) <= _SEARCH_ROWS else Observations(sample, rows.names)
    floor = _narrowest(sample, single.covariance.sd)
    possible = len(np.unique(sample, axis=0))
    if components is not None and components > possible:
        raise DataError(f"components={components} needs as many different rows, but there are {possible}.")

    def likelihood(batches: list[Components]) -> float:
        return rows.size * float(rows.shares @ log_sum_exp(_log_terms(batches, rows), 0))

    def bic(count: int, log_likelihood: float) -> float:
        return parameter_count(count, width) * float(np.log(rows.size)) - 2 * log_likelihood

    fits, bics = {}, {}
    affordable = int(min(most, possible, max(1, rows.size / parameter_count(1, width))))
    for count in [components] if components else range(1, affordable + 1):
        fits[count] = (
            [single] if count == 1 else _improved(_started(sample, count, floor), few, floor, _SEARCH_GAIN)
        )
        bics[count] = bic(count, likelihood(fits[count]))
        best = min(bics, key=bics.__getitem__)
        if count - best >= _PATIENCE:
            break
    # The tolerance grows with large data, whose every step is costly and whose start is already close.
    final = (
        fits[best] if best == 1 else _improved(fits[best], rows, floor, max(_FINAL_GAIN, 1e-6 * rows.size))
    )
    log_likelihood = likelihood(final)
    bics[best] = bic(best, log_likelihood)
    return sorted(final, key=lambda batch: -batch.log_weights[0]), Selection(
        rows.size, log_likelihood, list(bics.items())
    )


def _one_component(rows: Observations) -> Components:
    n, width = rows.values.shape
    if n <= width:
        raise DataError(
            f"A mixture of {width:,} variables needs more than {n:,} rows. Choose fewer variables, or use "
            "Normal.fit(data, shrinkage='auto')."
        )
    moments = Moments.of(rows.values, rows.weights)
    covariance = Covariance(moments.cov, rows.names)
    if covariance.singular:
        raise DataError(
            f"No density exists, because these are constant or exactly related: "
            f"{rows.named(covariance.degenerate)}. Leave one out."
        )
    return Components(moments.mean[None], covariance, np.zeros(1))


def _narrowest(sample: Floats, sd: Floats) -> Floats:
    """The least sd that a component may have along each variable.

    A normal this narrow peaks at one over the usual gap between values, so it gains nothing by collapsing
    onto one row, or onto one line of rounded or counted data.
    """
    gaps = [np.diff(np.unique(column)) for column in sample.T]
    usual = [np.median(gap) if len(gap) else spread for gap, spread in zip(gaps, sd, strict=True)]
    return np.array(usual) / np.sqrt(2 * np.pi)  # type: ignore[no-any-return]


def _started(sample: Floats, count: int, floor: Floats) -> list[Components]:
    from sklearn.mixture import GaussianMixture

    rng = np.random.default_rng(0)
    low, centre, high = np.quantile(sample, [0.1, 0.5, 0.9], axis=0)
    scale = np.maximum(high - low, floor)
    # Noise as wide as the floor stands in for it here, and clipping keeps far outliers from spoiling the
    # arithmetic. Both shape only the start.
    chosen = rng.permutation(sample)[: max(_STARTING_ROWS, 10 * count * len(floor))]
    standard = np.clip((chosen + floor * rng.normal(size=chosen.shape) - centre) / scale, -1e4, 1e4)
    with warnings.catch_warnings(action="ignore"):
        found = GaussianMixture(count, n_init=3, random_state=0).fit(standard)
    return [
        Components(
            (centre + scale * mean)[None], _floored(cov * np.outer(scale, scale), floor), np.log([weight])
        )
        for weight, mean, cov in zip(found.weights_, found.means_, found.covariances_, strict=True)
    ]


def _improved(batches: list[Components], rows: Observations, floor: Floats, gain: float) -> list[Components]:
    """EM steps on the weighted rows, until one gains too little."""
    shares, before = rows.shares, -np.inf
    for _ in range(_MOST_STEPS):
        terms = _log_terms(batches, rows)
        total = log_sum_exp(terms, 0)
        if (shares @ total - before) * rows.size < gain:
            break
        before = shares @ total
        # The tiny addition keeps a component that has lost all its rows defined.
        parts = [Moments.of(rows.values, weights) for weights in np.exp(terms - total) * shares + 1e-200]
        batches = [
            Components(part.mean[None], _floored(part.cov, floor), np.log([part.total])) for part in parts
        ]
    return batches


def _log_terms(batches: list[Components], rows: Observations) -> Floats:
    return np.array([batch.log_density(rows.values) for batch in batches])


def _floored(cov: Floats, floor: Floats) -> Covariance:
    """The most likely covariance that is in no direction narrower than `floor`."""
    units = np.outer(floor, floor)
    values, vectors = np.linalg.eigh(cov / units)
    lift = (vectors * np.maximum(1 - values, 0)) @ vectors.T * units
    # The last term keeps a component that stretches to a far outlier from being singular.
    return Covariance(cov + lift + 1e-11 * np.diag(cov.diagonal()))
