"""Replacing a continuous variable by its rank among rows with like covariates."""

import threading
from collections.abc import Callable

import numpy as np
from scipy import special

from covary.data.arrays import Array, Bools, Floats
from covary.data.errors import DataError
from covary.dependence.ranking import Ranked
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

    def rank_afresh(self, ranked: Ranked, numeric: Bools) -> Bools:
        """Reorder in place the `numeric` columns that have few ties. Returns which are now homogeneous."""
        total, done, whole = len(self._design.groups), np.zeros_like(numeric), []
        for column in np.flatnonzero(numeric & (np.diff(ranked.starts) == total)):
            start = ranked.starts[column]
            present = int(np.searchsorted(ranked.values[start : start + total], np.inf))
            done[column] = _ties_are_rare(ranked.values[start : start + present])
            if done[column] and present < total:
                self._reorder(ranked, [start], present)
            elif done[column]:
                whole.append(start)
        if whole:
            self._reorder(ranked, whole, total)
        return done & self._fills_bins

    def _reorder(self, ranked: Ranked, starts: list[int], length: int) -> None:
        """Sort columns that have values in the same rows by their new mid-ranks within strata."""
        strata, spans = self._design.strata, [slice(start, start + length) for start in starts]
        rows = np.stack([ranked.rows[span] for span in spans])
        values = _shares(
            np.zeros_like(strata.of_row), 1, rows, np.stack([ranked.values[span] for span in spans])
        )
        if self._design.scores.size:
            seen, by_row = np.zeros(len(strata.of_row), dtype=bool), np.zeros((len(strata.of_row), len(rows)))
            seen[rows[0]], by_row[rows, np.arange(len(rows))[:, None]] = True, special.ndtri(values)
            residuals = np.ascontiguousarray(self._residuals(by_row, seen).T)
            rows, values = np.flatnonzero(seen)[np.argsort(residuals)], np.sort(residuals)
        positions = _shares(strata.of_row, len(strata.sizes), rows, values)
        for span, own, order, ascending in zip(
            spans, rows, np.argsort(positions), np.sort(positions), strict=True
        ):
            ranked.rows[span], ranked.values[span] = own[order], ascending

    def _residuals(self, columns: Floats, seen: Bools) -> Floats:
        """What the covariates leave of the `seen` rows. The others hold zero."""
        _centre(columns, self._design.groups, seen)
        for block, basis in self._bases():
            weights: Array = basis.T @ columns[block]
            if not seen[block].all():
                part = basis[seen[block]]
                # The ridge keeps the fit from passing through every point of a column that is mostly gaps.
                ridge = 0.05 * (1 - len(part) / len(basis)) ** 2 + 1e-9
                weights = np.linalg.solve(part.T @ part + ridge * np.eye(len(weights)), weights)
            columns[block] -= basis @ weights
        if self._design.steps is not None:
            _centre(columns, self._design.steps, seen)
        # Rounding keeps equal rows tied, in whatever order their terms were added.
        return np.asarray(columns[seen].round(9))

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
    centred = np.array(columns, dtype=np.float64, order="C")
    _centre(centred, groups, np.ones(len(groups), dtype=bool))
    return centred


@kernel
def _centre(columns: Floats, groups: Array, seen: Bools) -> None:
    """Take from the `seen` rows their means in each group."""
    sums, sizes = np.zeros((groups.max() + 1, columns.shape[1])), np.zeros(groups.max() + 1)
    for row in range(len(columns)):
        sizes[groups[row]] += seen[row]
        for column in range(columns.shape[1] * seen[row]):
            sums[groups[row], column] += columns[row, column]
    for row in range(len(columns)):
        for column in range(columns.shape[1] * seen[row]):
            columns[row, column] -= sums[groups[row], column] / sizes[groups[row]]


@kernel
def _shares(stratum_of: Array, strata: int, rows: Array, values: Floats) -> Floats:
    """For [column, place] values in ascending order, each one's mid-rank in its stratum, between 0 and 1."""
    shares = np.empty(values.shape)
    for column in range(len(values)):
        below, own, ascending, start = np.zeros(strata), shares[column], values[column], 0
        stratum = stratum_of[rows[column]]
        for stop in range(1, len(ascending) + 1):
            if stop == len(ascending) or ascending[stop] != ascending[start]:
                for at in range(start, stop):
                    own[at] = below[stratum[at]]
                for at in range(start, stop):
                    below[stratum[at]] += 1
                for at in range(start, stop):
                    own[at] += below[stratum[at]]
                start = stop
        for at in range(len(own)):
            own[at] /= 2 * below[stratum[at]]
    return shares
