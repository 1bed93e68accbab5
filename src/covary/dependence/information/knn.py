"""The nearest-neighbour estimate, corrected for smoothing, and its blend with the normal copula's."""

import math
from functools import lru_cache

import numpy as np
from scipy import special

from covary.data.arrays import Array, Floats, Ints
from covary.dependence.information.neighbours import neighbour_terms
from covary.dependence.information.normal import normal_terms
from covary.dependence.information.sample import Sample
from covary.dependence.information.scores import Scores, score_columns
from covary.dependence.information.tree import MOST_NEIGHBOURS
from covary.distributions.estimate import Estimate
from covary.numerics.jit import vector_kernel

_NEIGHBOURS = np.array([1, 2, 4, MOST_NEIGHBOURS])
# Neighbouring rows share their balls. In simulations the estimate's standard deviation was 1.2 to 1.4 times
# what independent terms would give; rows that are only counted at an atom need no such allowance.
_OVERLAP = 0.35
# A variable counts as continuous when no value holds more than this share of the rows.
_LARGEST_ATOM = 0.1
# The estimate's rise per unit fall of log k is 1 for a curve without noise, 1 / d for a d-dimensional
# surface, and 0 once the density is resolved.
_UNRESOLVED_SLOPE = 0.2
# Information I confines a partner to about n / exp(I) ranks. When strong dependence leaves fewer than this,
# the evenness of ranks inflates the estimate at k = 1, and extrapolating from it would overshoot.
_STRONG, _FEW_RANKS = 2.0, 200
# The power of k in the smoothing loss is approximate, which leaves this relative error in the correction.
_TREND_ERROR = 1 / 3
# Dependence alone makes equal rows this much more common only at a correlation of 0.9 or more.
_COPIES = 5
_TINY = 1e-300
_NORMAL = "normal copula"


def knn_information(sample: Sample, *, towards_normal: bool) -> Estimate:
    """I(x; y | given) from neighbours among the normal scores.

    With `towards_normal`, the estimate moves to the normal copula's as far as the data agree with that model.
    The interval never relies on the model being right.
    """
    columns = score_columns(sample.values, sample.categorical, sample.held)
    ks = _NEIGHBOURS[: max(2, sum(4 * k**2 <= sample.size for k in _NEIGHBOURS.tolist()))]
    x, y, z = ([columns[at] for at in block] for block in sample.blocks)
    terms = neighbour_terms(x, y, z, ks)
    if _has_copies(columns, terms.repeats):
        return knn_information(sample.varying(sample.values[terms.rows]), towards_normal=towards_normal)
    means, covariance = _moments(terms.values, terms.repeats)
    dimensions = sum(_is_continuous(column) for column in columns)
    normal = None
    if towards_normal and dimensions == len(columns):
        normal = normal_terms(np.array([column.values for column in columns]), sample.blocks)

    unresolved = _is_unresolved(means, covariance, ks)
    strong = unresolved or means[-1] > max(_STRONG, math.log(sample.size / _FEW_RANKS))
    if normal is not None and not z and len(columns) > 2 and normal.value > means[0]:
        # Neighbours fall short in many dimensions. The normal copula does so only when the noise in the ranks
        # themselves is all that is left, just below half of log n for each variable.
        at_ceiling = normal.value > max(_STRONG, (math.log(sample.size) / 2 - 1) * min(len(x), len(y)))
        if strong or at_ceiling:
            limits = sample.limits(normal.value, normal.variance)
            return sample.estimate(normal.value, _NORMAL, *limits, at_ceiling=at_ceiling)
    if strong:
        return _without_extrapolation(sample, means, covariance, unresolved)
    correction, correction_variance = _smoothing_loss(means, covariance, ks, dimensions, sample.size)
    value = means[-1] + correction
    low, high = sample.limits(value, covariance[-1, -1] + correction_variance)
    if normal is None:
        return sample.estimate(value, "knn", low, high)

    # Both estimates move together with the sample, so much of their error cancels in the difference.
    noise = _moments(terms.values[-1:] - normal.terms[terms.rows], terms.repeats)[1].item() + _TINY
    raw, corrected = means[-1] - normal.value, value - normal.value
    normal_low, normal_high = sample.limits(normal.value, normal.variance)
    if not z:
        # No distribution with normal margins has less information than the normal; given covariates, one can.
        raw, corrected, low = max(raw, 0), max(corrected, 0), max(low, normal_low)
    weight = 1 - (2 / max(raw**2 / noise, corrected**2 / (noise + correction_variance), 2)) ** 2
    blend = normal.value + weight * (value - normal.value)
    if weight > 0.5:
        return sample.estimate(blend, "knn", low, high)
    return sample.estimate(blend, _NORMAL, min(low, normal_low), max(high, normal_high))


def _without_extrapolation(sample: Sample, means: Floats, covariance: Floats, unresolved: bool) -> Estimate:
    """The estimate where neighbours are at or near the most that they can show."""
    widest, second, first = (sample.limits(means[at], covariance[at, at]) for at in (-1, 1, 0))
    if unresolved:
        return sample.estimate(means[0], "knn", *widest, at_ceiling=True)
    return sample.estimate(means[1], "knn", min(first[0], second[0]), max(first[1], second[1]))


def _has_copies(columns: list[Scores], repeats: Array) -> bool:
    """Whether a few rows repeat far more than rounding explains, as duplicated genes or records do.

    They are counted once, since neighbours at no distance would pass for fine structure in all the data.
    """
    size = len(columns[0].codes)
    if not 0 < size - len(repeats) < _LARGEST_ATOM * size or not all(map(_is_continuous, columns)):
        return False
    by_chance = size**2 * math.prod(
        float(column.sizes @ (column.sizes - 1.0)) / size**2 for column in columns
    )
    return bool(repeats @ (repeats - 1.0) > _COPIES * by_chance)


def _is_continuous(column: Scores) -> bool:
    if column.categorical or not column.has_ties:
        return not column.categorical
    return bool(column.sizes.max() <= max(2, _LARGEST_ATOM * len(column.codes)))


@vector_kernel
def _moments(terms: Floats, repeats: Array) -> tuple[Floats, Floats]:
    """The mean of each row of terms, and the covariance of those means."""
    total, in_balls = 0, 0
    for count in repeats:
        total, in_balls = total + count, in_balls + count * (count <= MOST_NEIGHBOURS)
    scale = ((1 + _OVERLAP * in_balls / total) / total) ** 2
    means, covariance = np.empty(len(terms)), np.empty((len(terms), len(terms)))
    for one in range(len(terms)):
        mean = 0.0
        for point in range(len(repeats)):
            mean += repeats[point] * terms[one, point]
        means[one] = mean / total
        for other in range(one + 1):
            products = 0.0
            for point in range(len(repeats)):
                products += (
                    repeats[point] * (terms[one, point] - means[one]) * (terms[other, point] - means[other])
                )
            covariance[one, other] = covariance[other, one] = scale * products
    return means, covariance


def _is_unresolved(means: Floats, covariance: Floats, ks: Ints) -> bool:
    """Whether the estimate still rises clearly as the balls shrink to their smallest."""
    far = min(2, len(ks) - 1)
    error = math.sqrt(max(covariance[0, 0] + covariance[far, far] - 2 * covariance[0, far], 0))
    # psi(k) - psi(1) plays the part of log k.
    return bool(means[0] - means[far] - 2 * error > _UNRESOLVED_SLOPE * sum(1 / k for k in range(1, ks[far])))


def _smoothing_loss(
    means: Floats, covariance: Floats, ks: Ints, dimensions: int, size: int
) -> tuple[float, float]:
    """What the estimate at the largest k has lost by smoothing, judged by its trend in k, and the variance.

    The loss goes as (k / n) ^ (2 / d), or as the square root of k / n where the density has sharp edges.
    """
    contrast, typical = _trend_contrast(len(ks), 2 / max(dimensions, 4), size)
    correction, noise = contrast.dot(means), max(float(contrast.dot(covariance).dot(contrast)), _TINY)
    # Empirical Bayes: the loss to expect is that of a typical density, or more if the data clearly show it.
    expected = (typical * means[-1]) ** 2 + max(correction**2 - 2 * noise, 0)
    trust = expected / (expected + noise)
    return trust * correction, trust * noise + (_TREND_ERROR * trust * correction) ** 2


@lru_cache
def _trend_contrast(count: int, power: float, size: int) -> tuple[Floats, float]:
    """Weights on the estimates that give the last one's loss, and the share that a typical density loses."""
    ks = _NEIGHBOURS[:count]
    loss = special.poch(ks, power)
    # Steps from one k to the next are independent, with variances in proportion to the step in 1 / k.
    weights = np.diff(loss) / -np.diff(1 / ks)
    contrast = np.diff(weights, prepend=0, append=0) * loss[-1] / (weights @ np.diff(loss))
    return contrast, 2 * loss[-1] / size**power
