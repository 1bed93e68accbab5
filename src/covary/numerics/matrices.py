"""Powers of, and limits on, small symmetric matrices. Unlike a Cholesky factor, these favour no variable."""

from collections.abc import Callable

import numpy as np

from covary.data.arrays import Floats


def matrix_power(matrix: Floats, power: float, least: float = 0.0) -> Floats:
    """The matrix with its eigenvalues raised to `least`, and then to `power`."""
    values, vectors = np.linalg.eigh(matrix)
    return (vectors * np.maximum(values, least) ** power) @ vectors.T  # type: ignore[no-any-return]


def bounded(matrix: Floats, limit: Floats, choose: Callable[[Floats, float], Floats]) -> Floats:
    """The larger (`np.maximum`) or smaller (`np.minimum`) of two covariances, direction by direction."""
    whitener = matrix_power(matrix, -0.5)
    values, vectors = np.linalg.eigh(whitener @ limit @ whitener)
    root = matrix @ whitener @ vectors
    return (root * choose(values, 1.0)) @ root.T  # type: ignore[no-any-return]
