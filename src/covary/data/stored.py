"""A matrix that stays in its file, and is read a piece at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from covary.data.arrays import Array, Ints, Matrix


@dataclass(frozen=True, eq=False)
class Stored:
    """Some rows and columns of a matrix in a file. Indexing chooses among them, and reads nothing.

    Attributes:
        read: Returns the file's columns at some positions if `by_column`, and otherwise a slice of its rows.
        rows: The file's rows that are meant, ascending.
        columns: The file's columns that are meant.
        line_entries: How many values a typical row of the file stores, or a column if `by_column`.
    """

    read: Callable[[Any], Matrix]
    by_column: bool
    rows: Ints
    columns: Ints
    line_entries: float

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), len(self.columns)

    def __getitem__(self, key: Array | tuple[slice, Any]) -> Matrix:
        if isinstance(key, tuple):
            return replace(self, columns=self.columns[key[1]])
        rows = self.rows[key]
        return replace(self, rows=rows) if np.all(np.diff(rows) > 0) else self.load()[key]

    def pieces(self, entries: int) -> Iterator[tuple[slice, slice, Matrix]]:
        """(rows, columns, their values), reading about `entries` values for each."""
        step, everything = max(int(entries / max(self.line_entries, 1)), 1), slice(None)
        if self.by_column:
            for start in range(0, len(self.columns), step):
                cut = slice(start, start + step)
                yield everything, cut, _take(self.read(self.columns[cut]), self.rows, 0)
            return
        starts = np.flatnonzero(np.diff(self.rows // step, prepend=-1)).tolist()
        for cut in map(slice, starts, [*starts[1:], len(self.rows)]):
            rows = self.rows[cut]
            piece = _take(self.read(slice(int(rows[0]), int(rows[-1]) + 1)), rows - rows[0], 0)
            yield cut, everything, _take(piece, self.columns, 1)

    def load(self) -> Matrix:
        """The whole in memory."""
        parts = [piece for _, _, piece in self.pieces(2**22)]
        if not parts:
            return np.empty(self.shape)
        library: Any = sparse if sparse.issparse(parts[0]) else np
        return library.hstack(parts) if self.by_column else library.vstack(parts)


def _take(piece: Matrix, chosen: Ints, axis: int) -> Matrix:
    if len(chosen) == piece.shape[axis] and np.all(np.diff(chosen) > 0):
        return piece
    return piece[:, chosen] if axis else piece[chosen]


def whole(read: Callable[[Any], Matrix], by_column: bool, shape: tuple[int, int], entries: int) -> Stored:
    """All of a file's matrix, which stores `entries` values."""
    return Stored(
        read, by_column, np.arange(shape[0]), np.arange(shape[1]), entries / max(shape[by_column], 1)
    )


def anndata_matrix(matrix: Any) -> Stored:
    """An h5py dataset or one of anndata's sparse datasets, whose file must stay open."""
    by_column = getattr(matrix, "format", None) == "csc"

    def read(chosen: Any) -> Matrix:
        piece = matrix[:, chosen] if by_column else matrix[chosen]
        if sparse.issparse(piece):
            piece = (sparse.csc_array if by_column else sparse.csr_array)(piece)
            piece.check_format(full_check=True)
            piece.sum_duplicates()
        return piece

    entries = matrix.group["data"].size if hasattr(matrix, "group") else matrix.size
    return whole(read, by_column, matrix.shape, entries)
