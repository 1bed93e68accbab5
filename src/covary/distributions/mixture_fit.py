"""Fitting a mixture of normals to weighted rows by EM, and choosing how many."""

import warnings
from typing import NamedTuple

import numpy as np

from covary.data.arrays import Floats, Ints
from covary.data.errors import DataError
from covary.distributions import normal_fit
from covary.distributions.observations import Observations
from covary.numerics.covariance import Covariance
from covary.numerics.gaussian import Components, log_sum_exp
from covary.numerics.mixture_steps import Parts, Rows
from covary.numerics.moments import Moments

_STARTING_ROWS, _SEARCH_ROWS = 2000, 20_000
# The search ends once this many more components in a row have not lowered the BIC.
_PATIENCE = 2
# EM ends when a step gains less than this many nats over all rows, a small part of one standard error.
_SEARCH_GAIN, _FINAL_GAIN, _MOST_STEPS = 0.05, 1e-3, 300
_STARTS, _STARTING_STEPS, _STARTING_GAIN = 3, 20, 1e-3
_STEPS_ON_ALL, _TRIAL_STEPS, _SUSPECTS = 3, 15, 100


class Selection(NamedTuple):
    """The effective number of rows, their log-likelihood, and (components, BIC) for each number tried."""

    n: float
    log_likelihood: float
    bics: list[tuple[int, float]]


def parameter_count(components: int, width: int) -> int:
    return components * (normal_fit.parameter_count(width) + 1) - 1


def fit(rows: Observations, components: int | None, most: int) -> tuple[list[Components], Selection]:
    width, n = len(rows.names), rows.size
    single = _one_component(rows)
    sample = rows.representatives(_SEARCH_ROWS)
    floor = _narrowest(sample, np.sqrt(single.covs[0].diagonal()))
    possible = len(np.unique(sample, axis=0))
    if components is not None and components > possible:
        raise DataError(f"components={components} needs as many different rows, but there are {possible}.")
    every = Rows(rows.values, rows.shares)
    few = every if len(rows.values) <= _SEARCH_ROWS else Rows(sample, np.full(len(sample), 1 / len(sample)))

    def bic(count: int, log_likelihood: float) -> float:
        return parameter_count(count, width) * float(np.log(n)) - 2 * log_likelihood

    def fitted(start: Parts) -> tuple[float, Parts]:
        parts = _improved(start, few, floor, _SEARCH_GAIN / min(n, _SEARCH_ROWS))
        if few is not every:
            # Otherwise the sample's own error would count against the larger mixtures.
            parts = _improved(parts, every, floor, 1 / n, _STEPS_ON_ALL)
        return bic(len(parts.weights), n * every.step(parts)[0]), parts

    fits, bics = {1: single}, {} if components and components > 1 else {1: bic(1, n * every.step(single)[0])}
    best, affordable = 1, int(min(most, possible, n / parameter_count(1, width)))
    for count in range(max(2, components or 2), (components or affordable) + 1):
        bics[count], fits[count] = fitted(_started(sample, count, floor))
        # A fresh start misses a rare population, so also look among the rows that fewer components fit worst.
        fewer = fits.get(count - 1) or fitted(_started(sample, count - 1, floor))[1]
        trial = _improved(_with_another(fewer, sample, floor), few, floor, 1 / n, _TRIAL_STEPS)
        if few.step(trial)[0] > few.step(fits[count])[0]:
            score, parts = fitted(trial)
            if score < bics[count] and n * parts.weights[-1] >= _neighbours(width):
                bics[count], fits[count] = score, parts
        best = min(bics, key=bics.__getitem__)
        if count - best >= _PATIENCE:
            break
    # The tolerance grows with large data, whose every step is costly and whose start is already close.
    final = single if best == 1 else _improved(fits[best], every, floor, max(_FINAL_GAIN / n, 1e-7))
    log_likelihood = n * every.step(final)[0]
    bics[best] = bic(best, log_likelihood)
    return _as_batches(final), Selection(n, log_likelihood, list(bics.items()))


def _as_batches(parts: Parts) -> list[Components]:
    """The components, heaviest first."""
    return [
        Components(parts.means[k : k + 1], Covariance(parts.covs[k]), np.log(parts.weights[k : k + 1]))
        for k in np.argsort(-parts.weights, kind="stable")
    ]


def _one_component(rows: Observations) -> Parts:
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
            f"{rows.named(covariance.degenerate)}. Leave one out, or remove any outlier "
            "vast enough to make them seem so."
        )
    return Parts(np.ones(1), moments.mean[None], covariance.matrix[None])


def _narrowest(sample: Floats, sd: Floats) -> Floats:
    """The least sd that a component may have along each variable.

    A normal this narrow peaks at one over the usual gap between values, so it gains nothing by collapsing
    onto one row, or onto one line of rounded or counted data.
    """
    gaps = [np.diff(np.unique(column)) for column in sample.T]
    usual = [np.median(gap) if len(gap) else spread for gap, spread in zip(gaps, sd, strict=True)]
    return np.array(usual) / np.sqrt(2 * np.pi)  # type: ignore[no-any-return]


def _started(sample: Floats, count: int, floor: Floats) -> Parts:
    """The best of a few short fits to some of the rows, each from its own k-means clusters."""
    rng = np.random.default_rng(0)
    low, centre, high = np.quantile(sample, [0.1, 0.5, 0.9], axis=0)
    scale = np.maximum(high - low, floor)
    # Noise as wide as the floor breaks ties, and clipping keeps far outliers from spoiling the arithmetic.
    # Both shape only the start.
    chosen = rng.permutation(sample)[: max(_STARTING_ROWS, 10 * count * len(floor))]
    chosen += floor * rng.normal(size=chosen.shape)
    standard = np.clip((chosen - centre) / scale, -1e4, 1e4)
    rows, fits = Rows(chosen, np.full(len(chosen), 1 / len(chosen))), []
    for _ in range(_STARTS):
        members = _clusters(standard, count, rng) == np.arange(count)[:, None]
        groups = [Moments.of(chosen, member + 1e-200) for member in members]
        start = Parts(
            np.array([group.total / len(chosen) for group in groups]),
            np.array([group.mean for group in groups]),
            _floored(np.array([group.cov for group in groups]), floor),
        )
        fits.append(_improved(start, rows, floor, _STARTING_GAIN, _STARTING_STEPS))
    return max(fits, key=lambda parts: rows.step(parts)[0])


def _clusters(points: Floats, count: int, rng: np.random.Generator) -> Ints:
    """K-means from greedy k-means++ seeds (Arthur and Vassilvitskii, 2007); SciPy's own seeds are plain."""
    from scipy.cluster.vq import kmeans2
    from scipy.spatial.distance import cdist

    seeds = [rng.integers(len(points))]
    nearest = cdist(points[seeds], points, "sqeuclidean")[0] + 1e-100
    while len(seeds) < count:
        drawn = rng.choice(len(points), 2 + int(np.log(count)), p=nearest / nearest.sum())
        trials = np.minimum(cdist(points[drawn], points, "sqeuclidean") + 1e-100, nearest)
        best = trials.sum(axis=1).argmin()
        seeds, nearest = [*seeds, drawn[best]], trials[best]
    # An empty cluster is harmless, as EM leaves it without weight.
    with warnings.catch_warnings(action="ignore"):
        return np.asarray(kmeans2(points, points[seeds], minit="matrix", check_finite=False)[1])


def _neighbours(width: int) -> int:
    """The fewest rows that count as a population."""
    return 4 * (width + 1)


def _with_another(parts: Parts, sample: Floats, floor: Floats) -> Parts:
    """The mixture with a small component added where the rows are densest beside what it expects."""
    from scipy.spatial.distance import cdist

    width, logs = len(floor), log_sum_exp(np.array([b.log_density(sample) for b in _as_batches(parts)]), 0)
    count = min(_neighbours(width), len(sample))
    standard = sample / np.sqrt(parts.weights @ parts.covs.diagonal(axis1=1, axis2=2))
    suspects = np.argsort(logs, kind="stable")[:_SUSPECTS]
    distances = cdist(standard[suspects], standard)
    nearest = np.argpartition(distances, count - 1, axis=1)[:, :count]
    radii = np.take_along_axis(distances, nearest, axis=1).max(axis=1)
    group = Moments.of(sample[nearest[np.argmin(logs[nearest].max(axis=1) + width * np.log(radii + 1e-9))]])
    share = count / (count + len(sample))
    return Parts(
        np.r_[parts.weights * (1 - share), share],
        np.vstack([parts.means, group.mean]),
        np.vstack([parts.covs, _floored(group.cov[None], floor)]),
    )


def _improved(parts: Parts, rows: Rows, floor: Floats, gain: float, steps: int = _MOST_STEPS) -> Parts:
    """EM steps, until one gains less than `gain` nats a row."""
    before = -np.inf
    for _ in range(steps):
        likelihood, following = rows.step(parts)
        if likelihood - before < gain:
            break
        before, parts = likelihood, following._replace(covs=_floored(following.covs, floor))
    return parts


def _floored(covs: Floats, floor: Floats) -> Floats:
    """The most likely covariances that are in no direction narrower than `floor`."""
    units = np.outer(floor, floor)
    values, vectors = np.linalg.eigh(covs / units)
    lift = (vectors * np.maximum(1 - values, 0)[:, None]) @ vectors.transpose(0, 2, 1) * units
    # The last factor keeps a component that stretches to a far outlier from being singular.
    return (covs + lift) * (1 + 1e-11 * np.eye(len(floor)))  # type: ignore[no-any-return]
