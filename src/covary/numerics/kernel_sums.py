"""Weighted sums of round Gaussian kernels, by the quickest route that keeps a stated accuracy."""

from functools import cached_property

import numpy as np

from covary.data.arrays import Array, Floats
from covary.numerics.lattice_sums import MOST_DIMENSIONS, TRUSTED_SHARE, WIDTH, Lattice
from covary.numerics.term_sums import Terms

#: No value of `KernelSum.log_density` is further than this from the plain sum, in relative terms.
RELATIVE_ERROR = 1e-3

# This many terms take under a millisecond, so no shortcut is worth its error.
_FEW_TERMS = 2_000_000


class KernelSum:
    """sum_j exp(log_weights[j]) N(centres[j], scales[j]^2 I). Callers whiten first.

    `scales` should take few distinct values, as each has a lattice of its own.
    """

    def __init__(self, centres: Floats, log_weights: Floats, scales: Floats | None = None) -> None:
        self._centres, self._scales = centres, scales
        self._log_peaks = log_weights - centres.shape[1] / 2 * np.log(2 * np.pi)
        if scales is not None:
            self._log_peaks -= centres.shape[1] * np.log(scales)

    def exact_log_density(self, targets: Floats) -> Floats:
        """The log of the plain sum at (m, d) targets."""
        return self._all_terms.log_sums(targets)

    def log_density(self, targets: Floats, *, tails: bool = True) -> Floats:
        """The same within `RELATIVE_ERROR`. Without `tails`, values under 1e-9 of a peak may be 0."""
        (sources, dimensions), count = self._centres.shape, len(targets)
        lattice_cost = (sources + count) * max(150, WIDTH**dimensions / 4)
        if dimensions > MOST_DIMENSIONS or sources * count < max(_FEW_TERMS, lattice_cost):
            return self._term_by_term(targets)
        sums = sum((lattice.sums(targets) for lattice in self._lattices), np.zeros(1))
        least = TRUSTED_SHARE * sum(lattice.total for lattice in self._lattices) if tails else 0
        doubtful = np.flatnonzero(~(sums >= least))
        with np.errstate(divide="ignore"):
            logs: Floats = np.log(sums) + self._log_peaks.max()
        if len(doubtful):
            logs[doubtful] = self._term_by_term(targets[doubtful])
        return logs

    def _term_by_term(self, targets: Floats) -> Floats:
        # Sorting the sources costs about as much as summing them for a few hundred targets.
        worth_sorting = len(targets) > 300 and len(self._centres) > 5000
        return (
            self._sorted_terms.log_sums(targets, prune=True)
            if worth_sorting
            else self.exact_log_density(targets)
        )

    @cached_property
    def _all_terms(self) -> Terms:
        return self._terms(slice(None))

    @cached_property
    def _sorted_terms(self) -> Terms:
        from scipy.spatial import KDTree

        # A k-d tree's order puts neighbours in the same block, which makes the blocks' boxes small.
        return self._terms(
            KDTree(self._centres, leafsize=64, compact_nodes=False, balanced_tree=False).indices
        )

    def _terms(self, order: Array | slice) -> Terms:
        scales = np.ones(len(self._centres)) if self._scales is None else self._scales[order]
        return Terms(self._centres[order], self._log_peaks[order], scales)

    @cached_property
    def _lattices(self) -> list[Lattice]:
        peaks = np.exp(self._log_peaks - self._log_peaks.max())
        return [Lattice(self._centres[rows], peaks[rows], scale) for scale, rows in by_scale(self._scales)]


def by_scale(scales: Floats | None) -> list[tuple[float, Array | slice]]:
    """Each distinct scale, with the rows that have it."""
    if scales is None:
        return [(1.0, slice(None))]
    return [(float(scale), np.flatnonzero(scales == scale)) for scale in np.unique(scales)]
