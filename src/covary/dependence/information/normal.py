"""Information under a fitted normal distribution, without its small-sample bias."""

from typing import NamedTuple

import numpy as np
from scipy import special
from scipy.linalg import lapack

from covary.data.arrays import Floats
from covary.dependence.information.sample import Blocks

_SINGULAR = 1e-12


class NormalTerms(NamedTuple):
    value: float
    variance: float
    terms: Floats  # each row's pointwise information, less the mean


def normal_terms(columns: Floats, blocks: Blocks) -> NormalTerms | None:
    """I(x; y | z) = H(y | z) - H(y | x, z) from (variables, rows); None if their covariance is singular."""
    width, size = columns.shape
    if size <= width + 1:
        return None
    centred = columns - columns.sum(axis=1, keepdims=True) / size
    covariance = centred @ centred.T / size
    x, y, z = blocks
    entropies, distances = [], []
    for known in (z, z + x):
        # The last rows of the Cholesky factor describe y given the variables before it.
        order = known + y
        block = covariance.take(order, 0).take(order, 1)
        factor, failed = lapack.dpotrf(block, lower=True)
        variances = factor.diagonal() ** 2
        if failed or (variances < _SINGULAR * block.diagonal()).any():
            return None
        # Each residual variance is chi-square; constants in its mean log cancel between the two entropies.
        bias = special.digamma((size - 1 - np.arange(len(known), len(order))) / 2)
        entropies.append((np.log(variances[len(known) :]) - bias).sum() / 2)
        residuals = lapack.dtrtri(factor, lower=True)[0][len(known) :].dot(centred.take(order, 0))
        distances.append((residuals**2).sum(axis=0))
    terms = (distances[0] - distances[1]) / 2
    return NormalTerms(entropies[0] - entropies[1], terms @ terms / size**2, terms)
