"""Coordinates that keep only each variable's order, or for a categorical variable only its levels."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import special

from covary.data.arrays import Array, Bools, Floats, Ints
from covary.numerics.jit import kernel
from covary.numerics.threads import thread_map

#: Scores are multiples of this, so differences are exact in float32 and equal distances compare equal.
QUANTUM = 2.0**-20
# Beyond the distance between any two normal scores.
_FAR = 16.0
_ROWS_FOR_THREADS = 20_000


@dataclass(frozen=True)
class Scores:
    """One variable's coordinates.

    Attributes:
        codes: Each row's level.
        positions: Each level's coordinate, increasing.
        sizes: The number of rows at each level.
        categorical: Whether the levels have no order.
        cap: The greatest distance between two levels; a categorical variable's are all this far apart.
    """

    codes: Ints
    positions: Array
    sizes: Ints
    categorical: bool
    cap: float

    @property
    def values(self) -> Array:
        return self.positions.take(self.codes)

    @property
    def has_ties(self) -> bool:
        return len(self.sizes) < len(self.codes)


def score_columns(values: Floats, categorical: Bools, held: Bools) -> list[Scores]:
    """Normal scores of the mid-ranks for numeric columns, and far-apart levels for categorical ones.

    Caps differ, so that a neighbourhood which is short of rows gives up one categorical variable at a time:
    the most finely divided first, and those `held` fixed last.
    """
    levels = thread_map(_levels, values.T, workers_for(len(values)))
    turn = sorted(
        categorical.nonzero()[0].tolist(), key=lambda at: (held[at], int(levels[at][1] @ levels[at][1]))
    )
    scores = []
    for at, (codes, sizes) in enumerate(levels):
        if categorical[at]:
            positions, cap = (_FAR + len(levels)) * np.arange(len(sizes)), _FAR + turn.index(at)
        else:
            positions, cap = (
                _normal_scores(sizes) if len(sizes) < len(codes) else _untied_scores(len(codes)),
                _FAR,
            )
        scores.append(
            Scores(codes, positions.astype(np.float32, copy=False), sizes, bool(categorical[at]), cap)
        )
    return scores


def distinct_rows(columns: list[Scores]) -> tuple[Ints, Ints]:
    """One row for each combination of levels that occurs, and how many rows have that combination."""
    every_row = np.arange(len(columns[0].codes))
    if not all(column.has_ties for column in columns):
        return every_row, np.ones(len(every_row), np.int64)
    groups, sizes = group_rows([column.codes for column in columns])
    rows = np.empty(len(sizes), np.int64)
    rows[groups] = every_row
    return rows, sizes


def group_rows(codes: Iterable[Array]) -> tuple[Ints, Ints]:
    """Each row's group among the combinations of some columns' codes, and the groups' sizes."""
    groups: Array = np.zeros(1, np.int64)
    for column in codes:
        groups, sizes = _levels(groups * (column.max() + 1) + column)
    return groups, sizes


def workers_for(rows: int) -> int | None:
    """One worker, unless there are enough rows to repay starting threads."""
    return 1 if rows < _ROWS_FOR_THREADS else None


def _levels(column: Array) -> tuple[Ints, Ints]:
    """As `np.unique`'s inverse and counts, in half the time."""
    column = np.ascontiguousarray(column, dtype=np.float64)
    return _number_levels(column, column.argsort())


@kernel
def _number_levels(column: Floats, order: Ints) -> tuple[Ints, Ints]:
    codes, sizes = np.empty(len(column), np.int64), np.zeros(len(column), np.int64)
    level, previous = 0, column[order[0]]
    for row in order:
        level += column[row] != previous
        codes[row], previous = level, column[row]
        sizes[level] += 1
    return codes, sizes[: level + 1]


@lru_cache(maxsize=1)
def _untied_scores(rows: int) -> Array:
    return _normal_scores(np.ones(rows, np.int64))


def _normal_scores(sizes: Ints) -> Array:
    # Both halves come from the lower tail, so that reversing a variable negates its scores exactly.
    rows = sizes.sum()
    offset = 2 * np.cumsum(sizes) - sizes - rows
    lower_tail = special.ndtri((rows - np.abs(offset)) / (2 * rows))
    return np.asarray(np.copysign(np.rint(lower_tail / QUANTUM) * QUANTUM, offset), np.float32)
