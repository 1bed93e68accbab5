"""Walking through a matrix in pieces of bounded size."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from scipy import sparse

from covary.data.arrays import Array, Matrix
from covary.data.stored import Stored

# A piece from a file must repay the cost of a read; one from memory should stay in the cache.
_ENTRIES, _CACHED = 2_000_000, 400_000


def pieces(values: Matrix, entries: int = _ENTRIES) -> Iterator[tuple[slice, slice, Matrix]]:
    """(rows, columns, their values in float64), cut along whichever axis the storage makes cheap."""
    if isinstance(values, Stored):
        for rows, columns, piece in values.pieces(entries):
            yield rows, columns, piece.astype(np.float64)
        return
    by_column = values.format == "csc" if sparse.issparse(values) else values.flags.f_contiguous
    length = values.shape[1 if by_column else 0]
    step = max(1, min(entries, _CACHED) * length // max(values.size, 1))
    for start in range(0, length, step):
        cut, everything = slice(start, start + step), slice(None)
        rows, columns = (everything, cut) if by_column else (cut, everything)
        yield rows, columns, values[rows, columns].astype(np.float64)


def column_groups(values: Matrix, entries: int) -> Iterator[tuple[int, Matrix]]:
    """(first column, columns in memory). A stored matrix comes in groups of about `entries` values."""
    if not isinstance(values, Stored):
        yield 0, values
        return
    sizes = np.full(values.shape[1], values.line_entries if values.by_column else 0.0)
    for _, _, piece in () if values.by_column else values.pieces(_ENTRIES):
        sizes += np.bincount(piece.indices, minlength=len(sizes)) if sparse.issparse(piece) else len(piece)
    for run in runs(sizes, entries):
        yield run.start, values[:, run].load()


def runs(sizes: Array, total: int) -> list[slice]:
    """Consecutive items whose sizes add up to about `total`."""
    starts = np.flatnonzero(np.diff(np.cumsum(sizes) // total, prepend=-1)).tolist()
    return [slice(*ends) for ends in pairwise([*starts, len(sizes)])]


def stored(piece: Matrix) -> Matrix:
    """The values that a dense or sparse piece holds, as an array that shares its memory."""
    return piece.data if sparse.issparse(piece) else piece


def storing(piece: Matrix, entries: Array) -> Matrix:
    """A matrix like the piece, with `entries` in place of its `stored` values."""
    if sparse.issparse(piece):
        return type(piece)((entries, piece.indices, piece.indptr), piece.shape)
    return entries
