"""Recognising sequencing data by its values, and finding each row's depth."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from covary.data.arrays import Array, Floats, Ints, Matrix
from covary.data.pieces import pieces, stored

# What Scanpy, Seurat, scater, Monocle and edgeR call the total count.
_RECORDED = (
    "n_counts", "total_counts", "ncount_rna", "ncount_spatial", "n_umi", "numi", "n_umis", "umi_count",
    "library_size", "lib.size",
)  # fmt: skip
_FEWEST_GENES = 200
ESTIMATED = "total estimated counts"

#: Turns stored values back into the counts that they came from.
Unlog = Callable[[Array], Array]
_UNLOGS: tuple[Unlog, ...] = (np.asarray, np.expm1, lambda logs: 2.0**logs - 1, lambda logs: 10.0**logs - 1)


class Scaling(NamedTuple):
    """A transform of some variables, and its inverse."""

    names: frozenset[str]
    forward: Callable[[Array], Array]
    inverse: Callable[[Array], Array]


@dataclass(frozen=True)
class Depth:
    """Each row's sequencing depth.

    Attributes:
        totals: The total count or, for values that came normalised, a stand-in that rises with it.
        balanced: A weighted total, built so that holding it fixed does not tie any two genes together.
        source: Where the depth came from, in words.
        unlog: The map from the values as read back to counts; None if they are normalised.
        scalings: The transforms since then.
    """

    totals: Floats
    balanced: Floats
    source: str
    unlog: Unlog | None = None
    scalings: tuple[Scaling, ...] = ()

    def take(self, rows: Array) -> "Depth":
        return replace(self, totals=self.totals[rows], balanced=self.balanced[rows])


def find_depth(values: Matrix, numeric: Sequence[bool], annotations: pd.DataFrame | None) -> Depth | None:
    """The depth of sequencing data, or None for any other kind."""
    genes = np.asarray(numeric, dtype=bool)
    found, unlog = None, None
    if has_genes := genes.sum() >= _FEWEST_GENES and values.shape[0] > 0:
        unlog = as_counts(values)
        found = _from_counts(values, genes, unlog) if unlog else _from_normalised(values, genes)
        if found is None and unlog is None and _is_nonnegative_with_zeros(values):
            found = _from_counts(values, genes, np.asarray, estimated=True)
    for name, column in () if annotations is None else annotations.items():
        if str(name).lower() in _RECORDED and pd.api.types.is_numeric_dtype(column):
            totals = column.to_numpy(dtype=np.float64, na_value=np.nan)
            matrix_is_whole = found is not None and np.allclose(found.totals, totals, rtol=0.05)
            if matrix_is_whole:
                return found
            return Depth(totals, totals, str(name), unlog if has_genes else as_counts(values))
    return found


def as_counts(values: Matrix) -> Unlog | None:
    """The map back to counts if the values are counts or log(1 + counts), and otherwise None."""
    candidates = list(_UNLOGS)
    fractions = entries = 0
    for _, _, piece in pieces(values):
        held = stored(piece)
        if np.any(held < 0):
            return None
        rounded = np.rint(held)
        fractions += int(np.count_nonzero(np.abs(held - rounded) > 1e-6))
        entries += int(np.count_nonzero(rounded))
        if fractions:
            candidates = [unlog for unlog in candidates if unlog is np.asarray or _gives_counts(unlog, held)]
        # A few columns of measurements, such as age, may stand among the genes.
        if fractions > entries / 20 and len(candidates) == 1:
            return None
    return candidates[1] if fractions and len(candidates) > 1 else candidates[0]


def _gives_counts(unlog: Unlog, held: Array) -> bool:
    counts = unlog(np.minimum(held, 50))
    # Large values pass for whole numbers whatever they are, so some must be small.
    telling = np.count_nonzero((counts > 0) & (counts < 50)) >= 0.005 * np.count_nonzero(counts > 0)
    return bool(telling and not np.any((np.abs(counts - np.rint(counts)) > 2e-3 * counts) | (held > 30)))


def _gene_pieces(values: Matrix, genes: Array, unlog: Unlog) -> Iterator[tuple[slice, slice, Matrix]]:
    """Pieces in which gaps, and columns that are not genes, hold zero."""
    for rows, columns, piece in pieces(values):
        held = stored(piece)
        held[...] = unlog(np.nan_to_num(held, copy=False, posinf=0))
        yield (
            rows,
            columns,
            piece if genes[columns].all() else piece @ sparse.diags_array(1.0 * genes[columns]),
        )


def _is_nonnegative_with_zeros(values: Matrix) -> bool:
    filled = 0
    for _, _, piece in pieces(values):
        if not np.all(stored(piece) >= 0):
            return False
        filled += int(np.count_nonzero(stored(piece)))
    return bool(0 < filled < 0.999 * values.shape[0] * values.shape[1])


def _outsized(sums: Floats) -> Ints:
    """Up to ten columns that each dwarf all the rest together, as a column of read totals does."""
    order = np.argsort(-sums)
    rest = np.cumsum(sums[order][::-1])[::-1][1:11]
    dwarfing = np.flatnonzero((sums[order[:10]] > 0.99 * rest) & (rest > 0))
    return order[: dwarfing.max(initial=-1) + 1]


def _from_counts(values: Matrix, genes: Array, unlog: Unlog, estimated: bool = False) -> Depth | None:
    """`estimated` counts are fractional, as from Salmon or RSEM, and must show that they follow a depth."""
    (totals, plain), (sums, squares, peaks, with_plain) = (
        np.zeros((2, values.shape[0])),
        np.zeros((4, len(genes))),
    )
    for _, columns, piece in _gene_pieces(values, genes, unlog):
        sums[columns] += piece.sum(axis=0)
        squares[columns] += (piece * piece).sum(axis=0)
        peaks[columns] = np.maximum(peaks[columns], _dense(piece.max(axis=0)))
    # Genotypes, ratings and pixels are whole numbers too, but their columns share a ceiling.
    if np.mean(peaks[genes] == peaks.max()) > 0.25:
        return None
    if not sums.any():
        return None
    counted = ~np.isin(np.arange(len(sums)), _outsized(sums))
    # A large column is bound to follow a total that it is part of, so it is judged by the others.
    small = counted & (sums <= max(0.05 * sums[counted].sum(), np.sort(sums)[-11]))
    for rows, columns, piece in _gene_pieces(values, genes, unlog):
        totals[rows] += piece @ (1.0 * counted[columns])
        plain[rows] += piece @ (1.0 * small[columns])
    for rows, columns, piece in _gene_pieces(values, genes, unlog):
        with_plain[columns] += plain[rows] @ piece
    if not plain.any() or (estimated and not _follow(plain, sums, squares, with_plain)):
        return None
    share, slope = counted * sums / totals.sum(), sums / plain.sum()
    scatter = squares - 2 * slope * with_plain + slope**2 * (plain @ plain)
    weights = _gene_weights(share, counted * sums / np.maximum(np.maximum(scatter, sums), 1), len(totals))
    balanced = np.zeros_like(totals)
    for rows, columns, piece in _gene_pieces(values, genes, unlog):
        balanced[rows] += piece @ weights[columns]
    # Rounding keeps equal rows equal, in whatever order their terms were added.
    balanced = np.round(balanced / (weights @ share), 6)
    return Depth(totals, balanced, ESTIMATED if estimated else "total counts", unlog)


def _follow(totals: Floats, sums: Floats, squares: Floats, with_totals: Floats) -> bool:
    """Whether abundances span orders of magnitude, and the more abundant half rises with the totals."""
    rows, abundant = len(totals), sums > np.median(sums[sums > 0])
    spread = np.sqrt(np.maximum(squares - sums**2 / rows, 0) * totals.var() * rows)
    correlations = ((with_totals - sums * totals.mean()) / np.maximum(spread, 1e-300))[abundant]
    low, high = np.quantile(sums[sums > 0], [0.05, 0.99])
    return bool(high > 30 * low and np.median(correlations) > 0.2)


def _gene_weights(share: Floats, steadiness: Floats, rows: int) -> Floats:
    """Weights for a total that, when held fixed, leaves independent genes independent.

    Weighting by mean over variance gives the least noisy depth. Given a total with those weights times c, two
    genes with shares i and j of the information have correlation sqrt(ij) (sum c^2 i / sum c i - c_i - c_j).
    That matters only for the genes with the largest shares, so they get the c that makes it zero.
    """
    information = share * steadiness / (share @ steadiness)
    descending = np.sort(information)[::-1]
    limit = max(0.25 / np.sqrt(rows), descending[np.searchsorted(np.cumsum(descending), 0.6)])
    large = information > limit * (1 + 1e-9)
    return np.where(large, 1 / (1 + 1 / np.sqrt(information[~large].sum())), 1) * steadiness


def _from_normalised(values: Matrix, genes: Array) -> Depth | None:
    """Depth for counts that were divided by it, and perhaps logged."""
    smallest, (detected, at_smallest, sums) = np.full(values.shape[0], np.inf), np.zeros((3, values.shape[0]))
    for rows, _, piece in _gene_pieces(values, genes, np.asarray):
        if np.any(stored(piece) < 0):
            return None
        detected[rows] += (piece > 0).sum(axis=1)
        sums[rows] += piece.sum(axis=1)
    if not 0 < detected.sum() < 0.99 * len(detected) * genes.sum():
        return None
    for rows, _, piece in _gene_pieces(values, genes, np.asarray):
        entries = sparse.coo_array(piece)
        row, held = entries.row[entries.data > 0] + (rows.start or 0), entries.data[entries.data > 0]
        before = smallest.copy()
        np.minimum.at(smallest, row, held)
        at_smallest *= smallest == before
        at_smallest += np.bincount(row[held == smallest[row]], minlength=len(smallest))
    seen = detected > 0
    # A row's smallest value is then a count of one: many genes share it, and it falls as depth rises.
    repeated = (at_smallest[seen] - 1).sum() > 0.02 * detected.sum()
    if repeated and np.mean(smallest[seen] == np.median(smallest[seen])) < 0.5:
        return Depth(1 / smallest, 1 / smallest, "each row's value for a count of one")
    if np.allclose(sums[seen], sums[seen][0], rtol=1e-3):
        return Depth(detected, detected, "the number of genes detected")
    return None


def _dense(vector: Matrix) -> Array:
    return np.ravel(vector.toarray() if sparse.issparse(vector) else vector)
