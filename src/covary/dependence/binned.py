"""A whole table in binned form, which is all that the test needs of it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from covary.data.arrays import Array, Bools, Floats, Ints, Matrix
from covary.data.errors import DataError
from covary.data.table import Table
from covary.dependence.binning import Column, bin_column
from covary.dependence.detrending import Detrender
from covary.dependence.strata import Design
from covary.numerics.jit import subroutine
from covary.numerics.threads import spans, thread_map

_BLOCK_ENTRIES = 500_000


class Binned(NamedTuple):
    """The fields of every `Column`, end to end.

    Bin `a` of column `c` lists `rows[edges[first[c] + a] : edges[first[c] + a + 1]]`, and the rows without a
    value follow as one more bin.
    """

    rows: Array
    ranks: Array
    edges: Ints
    first: Ints
    common: Ints
    common_rank: Ints
    categorical: Bools
    homogeneous: Bools
    peak: Floats

    @property
    def bins(self) -> Ints:
        return np.diff(self.first) - 1

    @property
    def listed(self) -> Ints:
        return np.diff(self.edges[self.first])

    @property
    def gaps(self) -> Ints:
        return self.edges[self.first[1:]] - self.edges[self.first[1:] - 1]


@subroutine
def bin_count(binned: Binned, column: int) -> int:
    return int(binned.first[column + 1] - binned.first[column] - 1)


@subroutine
def bin_span(binned: Binned, column: int, which: int) -> tuple[int, int]:
    """Where a bin starts and stops in `binned.rows`."""
    slot = binned.first[column] + which
    return binned.edges[slot], binned.edges[slot + 1]


@subroutine
def gap_span(binned: Binned, column: int) -> tuple[int, int]:
    """Where the rows without a value start and stop in `binned.rows`."""
    return bin_span(binned, column, bin_count(binned, column))


@subroutine
def has_gaps(binned: Binned, column: int) -> bool:
    start, stop = gap_span(binned, column)
    return stop > start


@subroutine
def flag_gaps(binned: Binned, column: int, flags: Bools, value: bool) -> None:
    start, stop = gap_span(binned, column)
    for at in range(start, stop):
        flags[binned.rows[at]] = value


def bin_table(
    table: Table, design: Design, workers: int | None
) -> tuple[Binned | None, list[str], dict[str, str]]:
    """The usable variables in binned form, their names, and why each of the others was skipped."""
    values = sparse.csc_array(table.values) if table.is_sparse else table.values
    total, detrender = table.shape[0], Detrender(design) if design.holds_anything else None

    def bin_block(block: slice) -> list[Column | str]:
        binned = []
        for name, (rows, column) in zip(table.names[block], _columns(values[:, block]), strict=True):
            if np.isinf(column).any():
                raise DataError(
                    f"Variable {name!r} has infinite values. Make them missing to leave them out; if they "
                    "come from the log of zero, use log1p or the unlogged values."
                )
            binned.append(bin_column(rows, column, total, name in table.levels, detrender))
        return binned

    blocks = spans(table.shape[1], max(8, _BLOCK_ENTRIES * table.shape[1] // max(values.size, 1)))
    with threadpool_limits(1) if detrender and len(blocks) > 1 else np.errstate():
        outcomes = [outcome for block in thread_map(bin_block, blocks, workers) for outcome in block]
    named = dict(zip(table.names, outcomes, strict=True))
    usable = {name: column for name, column in named.items() if isinstance(column, Column)}
    skipped = {name: reason for name, reason in named.items() if isinstance(reason, str)}
    return _join(list(usable.values())) if usable else None, list(usable), skipped


def _columns(block: Matrix) -> Iterator[tuple[Array | None, Floats]]:
    if sparse.issparse(block):
        for start, stop in zip(block.indptr[:-1], block.indptr[1:], strict=True):
            yield block.indices[start:stop], block.data[start:stop].astype(np.float64)
    else:
        yield from ((None, column) for column in np.array(block.T, dtype=np.float64, order="C"))


def _join(columns: Sequence[Column]) -> Binned:
    rows, ranks, lengths, *facts = zip(*columns, strict=True)
    return Binned(
        np.concatenate(rows),
        np.concatenate(ranks),
        np.cumsum(np.concatenate([[0], *lengths])),
        np.cumsum([0, *map(len, lengths)]),
        *map(np.array, facts),
    )
