"""A whole table in binned form, which is all that the test needs of it."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from covary.data.arrays import Array, Bools, Floats, Ints, Matrix
from covary.data.errors import DataError
from covary.data.pieces import column_groups, stored
from covary.data.table import Table
from covary.dependence.binning import Column, bin_column
from covary.dependence.detrending import Detrender
from covary.dependence.strata import Design
from covary.numerics.jit import subroutine
from covary.numerics.threads import available_cores, spans, thread_map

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
    table: Table, design: Design, workers: int | None, read_at_once: int = 2**24
) -> tuple[Binned | None, list[str], dict[str, str]]:
    """The usable variables in binned form, their names, and why each of the others was skipped.

    A table that is still in its file is read in groups of columns that hold `read_at_once` values.
    """
    total, detrender = table.shape[0], Detrender(design) if design.holds_anything else None

    def bin_block(values: Matrix, names: Sequence[str], block: slice) -> list[Column | str]:
        binned, part = [], values[:, block]
        any_infinite = np.isinf(stored(part)).any()
        for name, (rows, column) in zip(names[block], _columns(part), strict=True):
            if any_infinite and np.isinf(column).any():
                raise DataError(
                    f"Variable {name!r} has infinite values. Make them missing to leave them out; if they "
                    "come from the log of zero, use log1p or the unlogged values."
                )
            binned.append(bin_column(rows, column, total, name in table.levels, detrender))
        return binned

    joiner, outcomes = _Joiner(), []
    for first, values in column_groups(table.values, read_at_once):
        values = sparse.csc_array(values) if sparse.issparse(values) else values
        blocks = spans(values.shape[1], max(2, _BLOCK_ENTRIES * values.shape[1] // max(values.size, 1)))
        with threadpool_limits(1) if detrender and len(blocks) > 1 else np.errstate():
            # A few blocks at a time, so that the columns never exist twice over.
            for batch in spans(len(blocks), 4 * (workers or available_cores())):
                done = thread_map(partial(bin_block, values, table.names[first:]), blocks[batch], workers)
                outcomes += joiner.add([outcome for block in done for outcome in block])
        del values
    named = dict(zip(table.names, outcomes, strict=True))
    usable = [name for name, reason in named.items() if not reason]
    return joiner.joined() if usable else None, usable, {name: why for name, why in named.items() if why}


def _columns(block: Matrix) -> Iterator[tuple[Array | None, Floats]]:
    if sparse.issparse(block):
        for start, stop in zip(block.indptr[:-1], block.indptr[1:], strict=True):
            yield block.indices[start:stop], block.data[start:stop].astype(np.float64)
    else:
        yield from ((None, column) for column in np.array(block.T, dtype=np.float64, order="C"))


class _Joiner:
    """Puts columns end to end. Resizing in place lets the system move the memory without copying it."""

    def __init__(self) -> None:
        self._rows, self._ranks = np.empty(0, np.uint32), np.empty(0, np.uint32)
        self._facts: list[tuple[Any, ...]] = []

    def add(self, outcomes: Sequence[Column | str]) -> list[str]:
        """Returns the reason why each was skipped, which is empty for those that were added."""
        if columns := [outcome for outcome in outcomes if isinstance(outcome, Column)]:
            start = len(self._rows)
            for field, joined in enumerate((self._rows, self._ranks)):
                joined.resize(start + sum(len(column.rows) for column in columns), refcheck=False)
                np.concatenate([column[field] for column in columns], out=joined[start:])
            self._facts += [column[2:] for column in columns]
        return [outcome if isinstance(outcome, str) else "" for outcome in outcomes]

    def joined(self) -> Binned:
        lengths, *facts = zip(*self._facts, strict=True)
        edges, first = np.cumsum(np.concatenate([[0], *lengths])), np.cumsum([0, *map(len, lengths)])
        return Binned(self._rows, self._ranks, edges, first, *map(np.array, facts))
