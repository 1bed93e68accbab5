"""Walking through a matrix in pieces of bounded size."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from covary.data.arrays import Matrix

_ENTRIES = 2_000_000


def pieces(values: Matrix) -> Iterator[tuple[slice, slice, Matrix]]:
    """(rows, columns, their values in float64), cut along whichever axis the storage makes cheap."""
    by_column = values.format == "csc" if sparse.issparse(values) else values.flags.f_contiguous
    length = values.shape[1 if by_column else 0]
    step = max(1, _ENTRIES * length // max(values.size, 1))
    for start in range(0, length, step):
        cut, everything = slice(start, start + step), slice(None)
        rows, columns = (everything, cut) if by_column else (cut, everything)
        yield rows, columns, values[rows, columns].astype(np.float64)


def stored(piece: Matrix) -> Matrix:
    """The values that a dense or sparse piece holds, as an array that shares its memory."""
    return piece.data if sparse.issparse(piece) else piece
