"""A covariance matrix, factored once.

Rank is judged on the correlation matrix, so it does not depend on the variables' units.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import lapack

from covary.data.arrays import Bools, Floats
from covary.data.errors import DataError
from covary.data.names import default_names, preview
from covary.numerics.moments import Moments
from covary.numerics.triangular import squared_lengths

# Eigenvalues of the correlations, as shares of the largest: zero below the first, wrong below the second.
_NULL, _NEGATIVE = 1e-13, -1e-9
# A spread this small, as a share of a standard deviation, is rounding.
NEGLIGIBLE_SPREAD = 1e-7
_ROUNDING = 16 * np.finfo(float).eps


class Covariance:
    """A symmetric positive semi-definite matrix of any rank r, with its factors. Arrays are read-only.

    Attributes:
        matrix: The (d, d) matrix.
        sd: The square roots of its diagonal.
        root: (d, r), with root @ root.T = matrix. At full rank it is the lower Cholesky factor.
        whitener: (r, d), with whitener @ root = identity.
        rank: r.
        log_det: The log of the product of the eigenvalues that are not zero.
    """

    def __init__(self, matrix: ArrayLike, names: Sequence[str] | None = None) -> None:
        """Check and factor `matrix`. `names` are for the `DataError` that an invalid one raises."""
        self.matrix = _checked(np.array(matrix, dtype=np.float64, ndmin=2), names)
        self.sd: Floats = np.sqrt(self.matrix.diagonal())
        self._unit = np.where(self.sd > 0, self.sd, 1.0)
        standard = self.matrix / self._unit / self._unit[:, None]
        root, whitener, self._null = _factor(standard, self.sd > 0)
        self.root: Floats = np.ascontiguousarray(root * self.sd[:, None])
        self.whitener: Floats = np.ascontiguousarray(whitener / self._unit)
        self.rank: int = root.shape[1]
        # QR keeps its accuracy in mixed units when the largest rows come first.
        triangle = np.linalg.qr(self.root[np.argsort(-self.sd)]).R if self.singular else self.root
        self.log_det = 2 * float(np.log(np.abs(triangle.diagonal())).sum())
        for array in (self.matrix, self.sd, self.root, self.whitener):
            array.flags.writeable = False

    @property
    def singular(self) -> bool:
        return self.rank < len(self.matrix)

    @property
    def degenerate(self) -> Bools:
        """Which variables are constant, or part of an exact linear relation."""
        return (self.sd == 0) | (np.linalg.norm(self._null, axis=0) > 1e-4)  # type: ignore[no-any-return]

    @cached_property
    def log_peak(self) -> float:
        """The log density, at its mean, of a normal with this covariance."""
        return -(self.rank * float(np.log(2 * np.pi)) + self.log_det) / 2

    @cached_property
    def cholesky(self) -> Floats:
        """A lower triangular (d, d) L with L @ L.T = matrix, at any rank."""
        if not self.singular:
            return self.root
        upper = np.linalg.qr(self.root.T).R
        lower = np.zeros_like(self.matrix)
        lower[:, : self.rank] = upper.T * np.where(upper.diagonal() < 0, -1, 1)
        lower.flags.writeable = False
        return lower

    def take(self, positions: Sequence[int]) -> "Covariance":
        """The covariance of some of the variables."""
        return Covariance(self.matrix[np.ix_(positions, positions)])

    def mapped(self, matrix: Floats) -> "Covariance":
        """The covariance of matrix @ x."""
        return _from_root(matrix @ self.root, np.abs(matrix) @ self.sd)

    def regress(self, kept: Sequence[int], given: Sequence[int]) -> tuple[Floats, "Covariance", "Covariance"]:
        """The (kept, given) slopes, the residual covariance of `kept`, and the covariance of `given`."""
        known = self.take(given)
        # Projecting the root, unlike subtracting covariances, cannot leave a negative variance.
        basis, triangle = np.linalg.qr((known.whitener @ self.root[list(given)]).T)
        root = self.root[list(kept)]
        explained = root @ basis
        slopes = np.linalg.solve(triangle, explained.T).T @ known.whitener
        return slopes, _from_root(root - explained @ basis.T, self.sd[list(kept)]), known

    def squared_distance(self, points: Floats, centre: Floats) -> Floats:
        """Squared Mahalanobis distances of (m, d) points from a centre; infinite off the subspace."""
        if not self.singular:
            return squared_lengths(points, centre, self.whitener)
        offsets = points - centre
        squared = np.square(offsets @ self.whitener.T).sum(axis=1)
        rounding = _ROUNDING * (np.abs(points) + np.abs(centre))
        slack = (rounding / self._unit) @ np.abs(self._null.T)
        slack += 100 * NEGLIGIBLE_SPREAD * np.sqrt(1 + squared)[:, None]
        off = (np.abs((offsets / self._unit) @ self._null.T) > slack).any(axis=1)
        off |= (np.abs(offsets) > rounding)[:, self.sd == 0].any(axis=1)
        return np.where(off, np.inf, squared)

    def mean_log_density(self, centre: Floats, rows: Moments) -> float:
        """The mean log density, under a normal about `centre`, of rows that have these moments."""
        spread = np.vdot(self.whitener @ rows.cov, self.whitener)
        return self.log_peak - float(spread + np.square(self.whitener @ (rows.mean - centre)).sum()) / 2


def correlation(matrix: Floats) -> Floats:
    """A covariance scaled to a unit diagonal. A constant variable's row and column are NaN."""
    sd = np.sqrt(matrix.diagonal())
    with np.errstate(invalid="ignore", divide="ignore"):
        scaled: Floats = np.clip(matrix / np.outer(sd, sd), -1, 1)
    np.fill_diagonal(scaled, np.where(sd > 0, 1, np.nan))
    return scaled


def _from_root(root: Floats, scale: Floats) -> Covariance:
    """root @ root.T, where a row that is mere rounding beside its `scale` becomes a constant."""
    root = root * (np.linalg.norm(root, axis=1) > NEGLIGIBLE_SPREAD * scale)[:, None]
    return Covariance(root @ root.T)


def _checked(matrix: Floats, names: Sequence[str] | None) -> Floats:
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or not matrix.size:
        raise DataError(f"A covariance must be a square matrix, but this has shape {matrix.shape}.")

    def refuse(fault: str, cells: Bools, reason: str) -> None:
        if cells.any():
            i, j = np.argwhere(cells)[0]
            labels = names or default_names(len(matrix))
            pair = preview([labels[i]] if i == j else [labels[i], labels[j]])
            raise DataError(f"The covariance is {fault}: the entry for {pair} is {matrix[i, j]:g}{reason}.")

    refuse("not finite", ~np.isfinite(matrix), "")
    refuse("not positive semi-definite", np.diag(matrix.diagonal() < 0), ", a negative variance")
    bound = np.outer(np.sqrt(matrix.diagonal()), np.sqrt(matrix.diagonal()))
    # The tolerance admits a matrix that was computed in single precision.
    refuse("not symmetric", np.abs(matrix - matrix.T) > 1e-6 * bound, ", unlike its mirror image")
    refuse("not positive semi-definite", np.abs(matrix) > bound * (1 - _NEGATIVE), ", a correlation beyond 1")
    return (matrix + matrix.T) / 2


def _factor(standard: Floats, varies: Bools) -> tuple[Floats, Floats, Floats]:
    """A correlation matrix's root, whitener, and null directions (as rows) among the varying variables."""
    size = len(standard)
    lower, failed = lapack.dpotrf(standard, lower=True)
    if not failed:
        inverse = lapack.dtrtri(lower, lower=True)[0]
        # The inverse's squared norm bounds the smallest eigenvalue, which saves computing it.
        if np.square(inverse).sum() * size * _NULL < 1:
            return lower, inverse, np.zeros((0, size))
    values, packed = np.linalg.eigh(standard[np.ix_(varies, varies)])
    largest, smallest = values.max(initial=1), values.min(initial=0)
    if smallest < _NEGATIVE * largest:
        raise DataError(
            "The covariance is not positive semi-definite: its correlations contradict each other (their "
            f"matrix has the eigenvalue {smallest:.3g}). If it came from data with gaps, fit that data."
        )
    real = values > max(_NULL * largest, -10 * smallest)
    if real.all() and not failed:
        return lower, inverse, np.zeros((0, size))
    vectors = np.zeros((size, len(values)))
    vectors[varies] = packed
    spread = np.sqrt(values[real])
    return vectors[:, real] * spread, (vectors[:, real] / spread).T, vectors[:, ~real].T
