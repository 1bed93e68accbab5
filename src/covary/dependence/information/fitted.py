"""The information of a distribution fitted to the rows: a normal, a kernel density or a histogram."""

import math
from dataclasses import replace

import numpy as np

from covary.data.table import Table
from covary.dependence.information.grouped import GroupedModel, fit_strata
from covary.dependence.information.knn import knn_information
from covary.dependence.information.sample import Sample
from covary.distributions.estimate import Estimate
from covary.distributions.histogram import Histogram
from covary.distributions.kde import KDE
from covary.distributions.normal import Normal

_MOST_DISCRETE_VALUES = 10


def fitted_information(sample: Sample, method: str) -> Estimate:
    """I(x; y | given) under the family that `method` names."""
    # The points that a model is integrated over follow the order of its rows.
    sample = replace(sample, values=sample.values[np.lexsort(sample.values.T)])
    if method == "gaussian":
        return _gaussian(sample)
    # Smoothing and binning bias a fit by more than it varies, which its own scatter cannot show.
    neighbours = knn_information(sample, towards_normal=False)
    if method == "kde" and neighbours.at_ceiling and _gaussian(sample).at_ceiling:
        return _infinite(sample, method)
    value = _histogram(sample) if method == "histogram" else _kernel(sample)
    low, high = sample.limits(value, neighbours.uncertainty**2)
    low = min(low, neighbours.interval[0])
    high = high if neighbours.at_ceiling else max(high, neighbours.interval[1])
    return sample.estimate(value, method, low, high, at_ceiling=neighbours.at_ceiling)


def _infinite(sample: Sample, method: str) -> Estimate:
    return Estimate(math.inf, method, n=sample.size, at_ceiling=True)


def _gaussian(sample: Sample) -> Estimate:
    strata = fit_strata(sample, Normal.fit)
    value = _pooled(strata, sample)
    if math.isinf(value):
        return _infinite(sample, "gaussian")
    scatter = sum(np.square(model.pointwise(model.sample.values) - value).sum() for model in strata)
    # Strata in which x or y is constant have no model, and terms of zero.
    scatter += (sample.size - sum(model.sample.size for model in strata)) * value**2
    low, high = sample.limits(value, scatter / sample.size**2)
    # Under independence, 2n times the value is chi-square.
    freedom = sum(model.linking_parameters for model in strata)
    return sample.estimate(value, "gaussian", low - freedom / (2 * sample.size), high)


def _kernel(sample: Sample) -> float:
    numeric = sample.values[:, ~sample.categorical].T
    if all(len(np.unique(column)) <= min(_MOST_DISCRETE_VALUES, sample.size / 4) for column in numeric):
        # There is nothing to smooth: each value is a cell of its own.
        return _histogram(replace(sample, categorical=np.ones_like(sample.categorical)))
    return _pooled(fit_strata(sample, KDE.fit), sample)


def _histogram(sample: Sample) -> float:
    values, bins = sample.values.copy(), {}
    for at in np.flatnonzero(sample.categorical):
        levels, values[:, at] = np.unique(values[:, at], return_inverse=True)
        bins[int(at)] = np.arange(len(levels) + 1) - 0.5
    numeric = np.flatnonzero(~sample.categorical).tolist()
    if numeric:
        # Automatic bins depend on the margins alone. Shuffling keeps them from being refused for a line.
        apart = np.random.default_rng(0).permuted(values[:, numeric], axis=0)
        edges = Histogram.fit(Table(apart, tuple(sample.names[at] for at in numeric))).edges
        bins.update(zip(numeric, edges, strict=True))
    model = Histogram.fit(Table(values, sample.names), bins=bins)
    return model.mutual_information(*sample.blocks).value


def _pooled(strata: list[GroupedModel], sample: Sample) -> float:
    return math.fsum(model.information() * model.sample.size for model in strata) / sample.size
