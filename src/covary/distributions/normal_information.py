"""Closed forms for the information in normals, singular ones included."""

import numpy as np

from covary.data.arrays import Floats
from covary.numerics.covariance import Covariance


def kl(mean: Floats, covariance: Covariance, other_mean: Floats, other: Covariance) -> float:
    """Infinite unless both normals live on the same subspace."""
    spread = (
        other.squared_distance(covariance.root.T, np.zeros_like(mean)).sum()
        if other.singular
        else np.square(other.whitener @ covariance.root).sum()
    )
    shift = other.squared_distance(mean[None], other_mean)[0]
    if covariance.rank != other.rank:
        return np.inf
    return max(0.0, float(spread + shift - other.rank + other.log_det - covariance.log_det) / 2)


def mutual_information(covariance: Covariance, x: list[int], y: list[int], given: list[int]) -> float:
    """From the canonical correlations, which unlike determinants keep their accuracy near independence."""
    joint = covariance.regress(x + y, given)[1] if given else covariance.take(x + y)
    first, second = joint.take(range(len(x))), joint.take(range(len(x), len(x + y)))
    if joint.rank < first.rank + second.rank:
        return np.inf
    cross = first.whitener @ joint.matrix[: len(x), len(x) :] @ second.whitener.T
    canonical = np.linalg.svd(cross, compute_uv=False)
    return np.inf if (canonical >= 1).any() else 0.0 - float(np.log1p(-(canonical**2)).sum()) / 2
