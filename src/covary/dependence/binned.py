"""A whole table in binned form, which is all that the test needs of it."""

from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from covary.data.arrays import Array, Bools, Floats, Ints, Matrix
from covary.data.errors import DataError
from covary.data.pieces import column_groups, runs, stored
from covary.data.table import Table
from covary.dependence.binning import Cut, cut_columns
from covary.dependence.detrending import Detrender
from covary.dependence.ranking import rank_columns
from covary.dependence.strata import Design
from covary.numerics.jit import merged_subroutine, subroutine
from covary.numerics.threads import available_cores, spans, thread_map

# Values in a block that stays in the processor's cache, and in one worker's share of a batch.
_CACHED, _BATCHED = 60_000, 2_000_000


class Binned(NamedTuple):
    """Binned variables, end to end. A value that fills over half the rows is a *common* bin, and unlisted.

    Bin `a` of column `c` lists `rows[edges[first[c] + a] : edges[first[c] + a + 1]]`, in ascending order of
    value, and the rows without a value follow as one more bin.

    Attributes:
        ranks: Twice the mid-rank of each of `rows`.
        common: Each column's common bin, or -1.
        common_rank: Twice its mid-rank.
        categorical: Whether the bins are unordered levels.
        homogeneous: Whether the bins have the same shares in every stratum.
        peak: The density of the central half over that of its flanks: 1 if uniform, 1.7 if normal.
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


@merged_subroutine
def has_gaps(binned: Binned, column: int) -> bool:
    start, stop = gap_span(binned, column)
    return stop > start


@subroutine
def flag_gaps(binned: Binned, column: int, flags: Bools, value: bool) -> None:
    start, stop = gap_span(binned, column)
    for at in range(start, stop):
        flags[binned.rows[at]] = value


class Allowance(NamedTuple):
    """How many values to read from a file at once, and the bytes to spare for removing covariates' trends."""

    values: int
    spare: float


UNLIMITED = Allowance(2**24, np.inf)


def bin_table(
    table: Table, design: Design, workers: int | None, allowed: Allowance = UNLIMITED, xp: Any = np
) -> tuple[Binned, list[str], dict[str, str]]:
    """The usable variables in binned form, their names, and why each of the others was skipped.

    The columns are sorted in the namespace `xp`.
    """
    total, detrender = table.shape[0], Detrender(design, allowed.spare) if design.holds_anything else None

    def bin_block(values: Matrix, names: Sequence[str], block: slice) -> tuple[Cut, list[str]]:
        part = values[:, block]
        if np.isinf(stored(part)).any():
            raise DataError(
                f"Variable {names[block][(abs(part) == np.inf).nonzero()[1].min()]!r} has infinite values. "
                "Make them missing to leave them out; if they come from the log of zero, use log1p or the "
                "unlogged values."
            )
        categorical = np.array([name in table.levels for name in names[block]])
        return cut_columns(rank_columns(xp, part), total, categorical, detrender)

    joiner, reasons = _Joiner(), list[str]()
    for first, values in column_groups(table.values, allowed.values):
        values = sparse.csc_array(values) if sparse.issparse(values) else values
        blocks = _blocks(values, _CACHED if xp is np else _BATCHED)
        per_worker = max(_BATCHED * len(blocks) // max(values.size, 1), 2)
        with threadpool_limits(1) if detrender and len(blocks) > 1 else nullcontext():
            # A few blocks at a time, so that the columns never exist twice over.
            for batch in spans(len(blocks), per_worker * (workers or available_cores())):
                done = thread_map(partial(bin_block, values, table.names[first:]), blocks[batch], workers)
                joiner.add([cut for cut, _ in done])
                reasons += [reason for _, in_block in done for reason in in_block]
        del values
    named = dict(zip(table.names, reasons, strict=True))
    usable = [name for name, reason in named.items() if not reason]
    return joiner.joined(), usable, {name: why for name, why in named.items() if why}


def _blocks(values: Matrix, entries: int) -> list[slice]:
    """Runs of columns that store about so many values."""
    if sparse.issparse(values):
        return runs(np.diff(values.indptr), entries)
    return spans(values.shape[1], max(entries // len(values), 2))


class _Joiner:
    """Puts blocks end to end."""

    def __init__(self) -> None:
        self._rows, self._ranks = np.empty(0, np.uint32), np.empty(0, np.uint32)
        self._facts: list[tuple[Any, ...]] = []

    def add(self, cuts: Sequence[Cut]) -> None:
        rows, ranks, *_ = zip(*cuts, strict=True)
        self._rows, self._ranks = _extended(self._rows, rows), _extended(self._ranks, ranks)
        self._facts += [cut[2:] for cut in cuts]

    def joined(self) -> Binned:
        lengths, slots, *facts = zip(*self._facts, strict=True)
        edges, first = (np.concatenate([[0], *sizes]).cumsum() for sizes in (lengths, slots))
        return Binned(self._rows, self._ranks, edges, first, *map(np.concatenate, facts))


def _extended(joined: Array, parts: Sequence[Array]) -> Array:
    if not (start := len(joined)):
        return np.concatenate(parts)
    # Resizing in place lets the system move the memory without copying it.
    joined.resize(start + sum(map(len, parts)), refcheck=False)
    np.concatenate(parts, out=joined[start:])
    return joined
