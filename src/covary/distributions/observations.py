"""The rows that a distribution is fitted to, with their weights and counts."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from covary.data.adapter import as_table, numeric_values, pick
from covary.data.arrays import Bools, Data, Floats
from covary.data.errors import DataError
from covary.data.table import Table
from covary.distributions.arguments import named
from covary.numerics.ordering import row_order

#: A covariance of this many variables takes 800 MB.
MOST_VARIABLES = 10_000


@dataclass(frozen=True, eq=False)
class Observations:
    """Rows of float64 values. They may share memory with the user's data, so copy whatever a fit keeps.

    Attributes:
        values: An (n, d) array in any memory order. Until `complete` is called it may hold NaN or infinity.
        names: One per column.
        importance: Each row's positive `weights=`, or None. Only their ratios matter.
        counts: How many times each row was seen (positive, perhaps fractional), or None.
        notes: What was changed or dropped, one sentence each.
    """

    values: Floats
    names: tuple[str, ...]
    importance: Floats | None = None
    counts: Floats | None = None
    notes: tuple[str, ...] = ()

    @cached_property
    def weights(self) -> Floats | None:
        """Importance times counts; None if all rows weigh the same."""
        if self.importance is None or self.counts is None:
            return self.counts if self.importance is None else self.importance
        return self.importance * self.counts

    @cached_property
    def total(self) -> float:
        """The sum of the weights."""
        return float(len(self.values) if self.weights is None else self.weights.sum())

    @property
    def shares(self) -> Floats:
        """Each row's share of the total weight."""
        return (
            np.full(len(self.values), 1 / self.total) if self.weights is None else self.weights / self.total
        )

    @cached_property
    def size(self) -> float:
        """The effective sample size: repeats count in full, and importance weights by Kish's formula."""
        if self.importance is None:
            return self.total
        return 1 / float(self.shares @ (self.importance / self.total))

    def take(self, rows: Bools, note: str | None = None) -> "Observations":
        """The rows that a mask chooses."""
        return replace(
            self,
            values=self.values[rows],
            importance=None if self.importance is None else self.importance[rows],
            counts=None if self.counts is None else self.counts[rows],
            notes=self.notes if note is None else (*self.notes, note),
        )

    def missing(self, *, allow_empty: bool = False) -> Bools | None:
        """A mask of the missing cells, or None if none are. Infinities and empty columns are refused."""
        with np.errstate(invalid="ignore", over="ignore"):
            if np.isfinite(self.values.sum()):
                return None
        infinite = np.isinf(self.values).sum(axis=0)
        if infinite.any():
            raise DataError(
                f"There are {infinite.sum():,} infinite values, in {self.named(infinite > 0)}. If they are "
                "logarithms of zero, use log1p; otherwise remove them or set them to NaN."
            )
        gaps: Bools = np.isnan(self.values)
        empty = np.asarray(gaps.all(axis=0))
        if empty.any() and not allow_empty:
            raise DataError(f"These variables have no values: {self.named(empty)}. Leave them out.")
        return gaps if gaps.any() else None

    def complete(self) -> "Observations":
        """The rows that have every value, with a note of how many were left out."""
        gaps = self.missing()
        if gaps is None:
            return self
        kept = np.asarray(~gaps.any(axis=1))
        where = self.named(np.asarray(gaps.any(axis=0)))
        if not kept.any():
            raise DataError(f"Every row has a missing value, in {where}. Choose fewer variables.")
        return self.take(
            kept, f"Left out {(~kept).sum():,} of {len(kept):,} rows for missing values in {where}."
        )

    def representatives(self, most: int) -> Floats:
        """Up to `most` equally weighted rows that stand for these, whatever order these came in.

        Whole counts are simply repeated, if they fit. Otherwise rows are taken at even steps of weight
        through a fixed shuffle.
        """
        order = row_order(self.values)
        repeats = np.ones(len(order)) if self.counts is None else self.counts
        if self.importance is None and self.total <= most and (repeats % 1 == 0).all():
            return np.repeat(self.values[order], repeats[order].astype(int), axis=0)
        order = np.random.default_rng(0).permutation(order)
        count = int(min(most, max(self.size, len(order))))
        steps = (np.arange(count) + 0.5) / count
        return self.values[order[np.searchsorted(np.cumsum(self.shares[order]), steps)]]

    def named(self, columns: Iterable[bool]) -> str:
        return named(self.names, columns)


def as_observations(
    data: Data,
    *,
    weights: ArrayLike | None = None,
    counts: ArrayLike | None = None,
    allow_empty: bool = False,
) -> Observations:
    """Any kind of data as numeric rows, without those of zero weight. The values are not scanned.

    `weights` and `counts` hold one number per row, or name the column that does.
    Most fits want `as_observations(...).complete()`.
    """
    table = as_table(data)
    importance, repeats = _per_row("weights", weights, table), _per_row("counts", counts, table)
    used = [column for column in (weights, counts) if isinstance(column, str)]
    if used:
        table = table.take_columns([name for name in table.names if name not in used])
    if not table.shape[1] or not (table.shape[0] or allow_empty):
        raise DataError(f"There is nothing to fit: the data has shape {table.shape}.")
    if table.shape[1] > MOST_VARIABLES:
        raise DataError(
            f"A distribution of {table.shape[1]:,} variables is too large; choose at most "
            f"{MOST_VARIABLES:,}. If the variables are in rows, transpose the data."
        )
    rows = Observations(numeric_values(table), table.names, importance, repeats, table.notes)
    if rows.weights is None or rows.weights.all():
        return rows
    if not rows.weights.any() and not allow_empty:
        raise DataError("Every row has a weight or count of zero, so there is nothing to fit.")
    return rows.take(rows.weights > 0)


def _per_row(argument: str, given: ArrayLike | None, table: Table) -> Floats | None:
    if given is None:
        return None
    column = numeric_values(pick(table, given) if isinstance(given, str) else as_table(given))
    if column.shape != (table.shape[0], 1):
        raise DataError(
            f"{argument}= needs one number for each of {table.shape[0]:,} rows, not {column.size:,}."
        )
    numbers = np.ascontiguousarray(column[:, 0])
    bad = np.flatnonzero(~((numbers >= 0) & (numbers < np.inf)))
    if len(bad):
        raise DataError(
            f"{argument}= must be finite and not negative, but row {bad[0]} has {numbers[bad[0]]}."
        )
    return numbers
