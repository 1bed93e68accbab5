"""Replacing a continuous variable by its rank among rows with like covariates."""

import threading
from collections.abc import Callable

import numpy as np
from scipy import sparse, special

from covary.data.arrays import Array, Floats
from covary.data.errors import DataError
from covary.dependence.strata import FULL_STRATUM, Design, curve_count, curves, orthonormal
from covary.numerics.jit import kernel


class Detrender:
    """Removes a smooth function of the covariates, then ranks what is left within each stratum.

    Strata alone would leave a steep trend in place. Ranking within them also removes changes of spread, and
    gives every stratum the same margin, which is what the tabulated null distribution needs.
    """

    def __init__(self, design: Design, spare_bytes: float) -> None:
        self._design, self._spare_bytes = design, spare_bytes
        self._found: list[tuple[Array, Floats]] | None = None
        self._finding = threading.Lock()
        sizes = design.strata.sizes
        self._fills_bins = bool(sizes[sizes >= FULL_STRATUM].sum() >= 0.9 * sizes.sum())

    def rank_afresh(self, rows: Array, values: Floats) -> bool:
        """Reorder one sorted variable in place, if it has few ties. Returns whether it is now homogeneous."""
        present = np.searchsorted(values, np.inf)
        rows, values = rows[:present], values[:present]
        if not _ties_are_rare(values):
            return False
        positions = self._positions(rows, values)
        order = np.argsort(positions)
        rows[:], values[:] = rows[order], positions[order]
        return self._fills_bins

    def _positions(self, rows: Array, ascending: Floats) -> Floats:
        """For `rows`, whose values are `ascending`: their new mid-ranks, as shares of their strata."""
        strata = self._design.strata
        residuals = _shares(np.zeros(len(rows), dtype=np.int64), 1, ascending)
        if self._design.scores.size:
            residuals = self._residuals(rows, special.ndtri(residuals))
        order = np.argsort(residuals)
        positions = np.empty(len(rows))
        positions[order] = _shares(strata.of_row[rows[order]], len(strata.sizes), residuals[order])
        return positions

    def _residuals(self, rows: Array, values: Floats) -> Floats:
        residuals, seen = np.zeros(len(self._design.groups)), np.zeros(len(self._design.groups), dtype=bool)
        residuals[rows], seen[rows] = _centred(values, self._design.groups[rows]), True
        for block, basis in self._bases():
            weights: Array = residuals[block] @ basis
            if not seen[block].all():
                part = basis[seen[block]]
                # The ridge keeps the fit from passing through every point of a column that is mostly gaps.
                ridge = 0.05 * (1 - len(part) / len(basis)) ** 2 + 1e-9
                weights = np.linalg.solve(part.T @ part + ridge * np.eye(len(weights)), weights)
            residuals[block] -= basis @ weights
        steps = self._design.steps
        left = residuals[rows] if steps is None else _centred(residuals[rows], steps[rows])
        # Rounding keeps equal rows tied, in whatever order their terms were added.
        return np.asarray(left.round(9))

    def _bases(self) -> list[tuple[Array, Floats]]:
        """Found once, by the first variable that needs them. Counts never do."""
        with self._finding:
            if self._found is None:
                self._check_room()
                self._found = _curve_bases(self._design, self._design.groups)
            return self._found

    def _check_room(self) -> None:
        covariates = self._design.scores.shape[1]
        sizes = [8 * len(block) * curve_count(len(block), covariates) for block in self._design.blocks]
        # The decomposition of one block holds four more copies of it.
        if (short := sum(sizes) + 4 * max(sizes) - self._spare_bytes) > 0:
            raise DataError(
                f"Holding continuous covariates fixed would need {short / 1e9:,.2f} GB more than the memory "
                "limit leaves. Choose fewer rows or covariates, or allow more with --memory (memory=)."
            )


def _ties_are_rare(ascending: Floats) -> bool:
    """Detrending would order tied rows by the covariates, in every column."""
    tied, rows = ascending[1:] == ascending[:-1], len(ascending)
    if not tied.any():
        return rows > 1
    others = np.diff(np.flatnonzero(np.r_[True, ~tied, True])) - 1
    return bool(others.max() <= max(1, 0.03 * rows) and others @ (others + 1) <= 0.01 * rows**2)


def trend_remover(design: Design) -> Callable[[Floats], Floats]:
    """A function that takes each stratum's mean, and smooth curves in the covariates, from columns."""
    bases = _curve_bases(design, design.strata.of_row)

    def remove(columns: Floats) -> Floats:
        left = _centred_columns(columns, design.strata.of_row)
        for block, basis in bases:
            left[block] -= basis @ (basis.T @ left[block])
        return left

    return remove


def _curve_bases(design: Design, groups: Array) -> list[tuple[Array, Floats]]:
    """Each block's rows, and an orthonormal basis of its curves less their means in `groups`."""
    return [
        (block, orthonormal(_centred_columns(curves(design.scores[block]), groups[block])))
        for block in design.blocks
    ]


def _centred_columns(columns: Floats, groups: Array) -> Floats:
    members = sparse.csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))))
    return np.asarray(columns - (members @ columns / np.maximum(np.bincount(groups), 1)[:, None])[groups])


def _centred(values: Floats, groups: Array) -> Floats:
    return np.asarray(values - (np.bincount(groups, values) / np.maximum(np.bincount(groups), 1))[groups])


@kernel
def _shares(stratum: Array, strata: int, ascending: Floats) -> Floats:
    """Each value's mid-rank within its stratum, between 0 and 1."""
    below, shares = np.zeros(strata), np.empty(len(ascending))
    start = 0
    for stop in range(1, len(ascending) + 1):
        if stop == len(ascending) or ascending[stop] != ascending[start]:
            for at in range(start, stop):
                shares[at] = below[stratum[at]]
            for at in range(start, stop):
                below[stratum[at]] += 1
            for at in range(start, stop):
                shares[at] += below[stratum[at]]
            start = stop
    for at in range(len(shares)):
        shares[at] /= 2 * below[stratum[at]]
    return shares
