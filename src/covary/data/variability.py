"""How often each variable is detected, and how much it varies."""

import numpy as np
from scipy import sparse

from covary.data.arrays import Floats, Matrix
from covary.data.depth import as_counts
from covary.data.pieces import pieces, stored, storing
from covary.data.table import Table
from covary.data.transforms import divide_rows

# No logarithm of a count comes near this.
_LARGEST_LOG = 50


def detections(table: Table) -> Floats:
    """In how many rows each variable is neither zero nor missing."""
    counts = np.zeros(table.shape[1])
    for _, columns, piece in pieces(table.values):
        held = stored(piece)
        held[...] = np.abs(held) > 0
        counts[columns] += piece.sum(axis=0)
    return counts


def variances(table: Table) -> Floats:
    """Each column's variance over its finite values, of log(1 + normalised counts) for sequencing data."""
    depth = table.depth
    unlog = None if depth is None else as_counts(table.values)
    is_linear = depth is not None and unlog is None and _is_linear(table.values)
    scales = None if depth is None else depth.totals / np.nanmedian(depth.totals[depth.totals > 0])
    counts, means, scatter = np.zeros((3, table.shape[1]))
    for rows, columns, piece in pieces(table.values):
        held = stored(piece)
        if unlog is not None and scales is not None:
            held[...] = unlog(held)
            divide_rows(piece, scales[rows])
        if unlog is not None or is_linear:
            np.log1p(held, out=held)
        count, mean, squares = _moments(piece)
        # Chan's update, which stays exact for values far from zero.
        gap, share = mean - means[columns], count / np.maximum(counts[columns] + count, 1)
        scatter[columns] += squares + gap**2 * counts[columns] * share
        means[columns] += gap * share
        counts[columns] += count
    return scatter / np.maximum(counts - 1, 1)


def _is_linear(values: Matrix) -> bool:
    ends = [
        [end(stored(piece), initial=0) for end in (np.nanmin, np.nanmax)] for _, _, piece in pieces(values)
    ]
    return bool(np.min(ends) >= 0 and np.max(ends) > _LARGEST_LOG)


def _moments(piece: Matrix) -> tuple[Floats, Floats, Floats]:
    """Each column's number of finite values, their mean, and their summed squared deviations."""
    held = stored(piece)
    gaps = ~np.isfinite(held)
    held[gaps] = 0
    count = piece.shape[0] - storing(piece, gaps).sum(axis=0)
    mean = piece.sum(axis=0) / np.maximum(count, 1)
    if sparse.issparse(piece):
        held **= 2
        return count, mean, piece.sum(axis=0) - count * mean**2
    piece -= mean
    piece[gaps] = 0
    return count, mean, np.einsum("ij,ij->j", piece, piece)
