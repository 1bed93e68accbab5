"""Information under a normal copula, without its small-sample bias."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from covary.data.arrays import Array, Floats, Ints
from covary.dependence.information.sample import Blocks
from covary.numerics.jit import vector_kernel

_SINGULAR = 1e-12


class NormalTerms(NamedTuple):
    value: float
    variance: float
    terms: Floats  # each row's pointwise information, less the mean


def normal_terms(columns: Array, blocks: Blocks) -> NormalTerms | None:
    """I(x; y | z) = H(y | z) - H(y | x, z) from normal scores, (variables, rows); None if collinear."""
    width, size = columns.shape
    if size <= width + 1:
        return None
    x, y, z = blocks
    (wide, alone), (narrow, with_x) = (_whiten(columns, np.array(known + y), len(y)) for known in (z, z + x))
    if math.isnan(wide + narrow):
        return None
    # Each residual variance is chi-square, and knowing x takes len(x) from its degrees of freedom.
    freedoms = range(size - len(z) - len(y), size - len(z))
    bias = sum(special.digamma(freedom / 2) - special.digamma((freedom - len(x)) / 2) for freedom in freedoms)
    terms = (alone - with_x) / 2
    return NormalTerms((wide - narrow - bias) / 2, terms @ terms / size**2, terms)


@vector_kernel
def _whiten(columns: Array, order: Ints, last: int) -> tuple[float, Floats]:
    """Gram-Schmidt: the log determinant of the `last` variables' covariance given those before them, and each
    row's squared Mahalanobis distance under it. The determinant is NaN if a variable has nothing of its own.
    """
    size = columns.shape[1]
    white, distances, log_determinant = np.ones((len(order) + 1, size)), np.zeros(size), 0.0
    for step, column in enumerate(order):
        residual = white[step + 1]
        for row in range(size):
            residual[row] = columns[column, row]
        for earlier in white[: step + 1]:
            slope = _mean_product(residual, earlier)
            for row in range(size):
                residual[row] -= slope * earlier[row]
        variance, counted = _mean_product(residual, residual), step >= len(order) - last
        if variance < _SINGULAR:
            return math.nan, distances
        log_determinant += counted * math.log(variance)
        scale = 1 / math.sqrt(variance)
        for row in range(size):
            residual[row] *= scale
            distances[row] += counted * residual[row] ** 2
    return log_determinant, distances


@vector_kernel
def _mean_product(first: Floats, second: Floats) -> float:
    total = 0.0
    for row in range(len(first)):
        total += first[row] * second[row]
    return total / len(first)
