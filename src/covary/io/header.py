"""Finding the header among titles, comments and rows of units."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from covary.data.arrays import Array, Bools, Ints
from covary.io.labels import names_ids
from covary.io.numbers import EMPTY, NUMBER, WORD, Parsed

_SEARCHED_ROWS = 1000
_SAMPLED_ROWS = 200
_DASHES = ("-", "\N{EN DASH}", "\N{EM DASH}")


@dataclass(frozen=True)
class Profile:
    """What the rows of data look like, judged from the lower part of the file.

    Attributes:
        parsed: The cells.
        rows: The rows that are neither blank nor comments.
        width: The number of cells in a typical row.
    """

    parsed: Parsed
    rows: Ints
    width: int

    @cached_property
    def sample(self) -> Ints:
        rows: Ints = self.rows[self.parsed.grid.widths[self.rows] == self.width]
        rows = rows[max(len(rows) // 3, min(len(rows) - 1, 1)) :]
        return rows[:: 1 + len(rows) // _SAMPLED_ROWS]

    @cached_property
    def kinds(self) -> Array:
        return self.parsed.grid.rectangle(self.parsed.kinds, self.sample, self.width)

    @cached_property
    def numeric(self) -> Bools:
        """The columns that hold numbers."""
        return np.asarray((self.kinds == NUMBER).sum(axis=0) > (self.kinds == WORD).sum(axis=0))

    @cached_property
    def used(self) -> Ints:
        """The columns that are filled in most rows."""
        share = (self.kinds != EMPTY).mean(axis=0)
        return np.flatnonzero(share > share.max() / 2)

    def is_short(self, row: int) -> bool:
        """Whether a row lacks just the corner cell, as the header does in R's `write.table`."""
        return bool(self.parsed.grid.widths[row] == self.width - 1 >= 2 and self.kinds[:, -1].any())

    def aligned(self, per_cell: Array, row: int) -> Array:
        """A row's entries in an array with one per cell, padded with zeros to stand above their columns."""
        cells = per_cell[self.parsed.grid.cells(row)][: self.width]
        before = int(self.is_short(row))
        return np.pad(cells, (before, self.width - len(cells) - before))

    def count(self, row: int, kind: int) -> int:
        """How many of a row's cells in the numeric columns are of a kind."""
        return int(np.sum(self.aligned(self.parsed.kinds, row)[self.numeric] == kind))

    def is_full(self, row: int) -> bool:
        """Whether a row spans the table, as a title does not. The corner may be empty."""
        spanned = self.used[1:] if len(self.used) > 1 else self.used
        return bool(np.mean(self.aligned(self.parsed.kinds, row)[spanned] != EMPTY) >= 0.75)


def first_table_row(profile: Profile) -> int:
    """The position among `profile.rows` of the first row below any titles."""
    rows, parsed = profile.rows[:_SEARCHED_ROWS], profile.parsed
    first = next((at for at, row in enumerate(rows) if profile.is_full(row)), 0)
    is_spaced = parsed.grid.delimiter == " "
    if len(profile.used) > 3 and not is_spaced:
        return first
    # Lines of "key, value" span a narrow table too, as a sentence spans one that is split at spaces.
    # A blank line sets them off from its header.
    for at in range(first + 1, len(rows) - 1):
        above = parsed.kinds[parsed.grid.cells(rows[at - 1])]
        above = above[above != EMPTY]
        if above[0] != WORD or (np.mean(above == WORD) < 0.7 if is_spaced else len(above) > 2):
            break
        wordy = profile.count(rows[at], WORD) == profile.numeric.sum() > 0
        if rows[at] > rows[at - 1] + 1 and wordy and profile.is_full(rows[at]):
            return at
    return first


def heading_rows(profile: Profile, first: int) -> list[int]:
    """The row at position `first`, and the rows of words that follow it, such as units or groups."""
    found = [int(profile.rows[first])]
    for row in profile.rows[first + 1 : -1][:_SEARCHED_ROWS]:
        if profile.count(row, NUMBER):
            break
        if profile.count(row, WORD) < max(2, profile.numeric.sum() / 3) and not _has_unitless(profile, row):
            break
        found.append(int(row))
    return found


def _has_unitless(profile: Profile, row: int) -> bool:
    """Whether a row has dashes where a row of data has its labels, as a row of units does."""
    cells = profile.parsed.grid.row(row)[: profile.width]
    dashes = np.array([cell in _DASHES for cell in cells] + [False] * (profile.width - len(cells)))
    blank = profile.aligned(profile.parsed.kinds, row) == EMPTY
    return bool(dashes.any() and profile.numeric.any() and np.all((dashes | blank)[~profile.numeric]))


def best_heading(profile: Profile, rows: list[int]) -> int:
    """The row that names the columns. Units and group names repeat; names do not."""

    def merit(row: int) -> tuple[bool, int, bool]:
        cells = profile.parsed.grid.row(row)
        below = profile.numeric[int(profile.is_short(row)) :]
        names = {name for name, numeric in zip(cells, below, strict=False) if name and numeric}
        return (
            not any(cells[profile.width :]),
            len(names),
            not profile.is_short(row) and not cells[0].endswith(":"),
        )

    return max(rows, key=merit) if len(rows) > 1 else rows[0]


def is_header(profile: Profile, row: int) -> bool:
    """Whether the table's first row holds names, which may look like numbers."""
    parsed = profile.parsed
    if not profile.numeric.any() or profile.count(row, WORD) or profile.is_short(row):
        return True
    cells = parsed.grid.row(row)
    corner = cells[profile.used[0]] if len(cells) > profile.used[0] else ""
    labelled = not profile.numeric[profile.used[0]]
    if (labelled and names_ids(corner)) or sum(bool(re.fullmatch(r"0\d+", cell)) for cell in cells[1:]):
        return True
    top = profile.aligned(parsed.numbers, row)[profile.numeric]
    below = parsed.grid.rectangle(parsed.numbers, profile.sample, profile.width)[:, profile.numeric]
    if not corner and not labelled:
        # An empty corner above row numbers, as pandas writes, is not a missing value.
        if np.all(np.diff(below[:, 0]) > 0) and len(below) > 2:
            return True
        top, below = top[1:], below[:, 1:]
    if len(top) < 2 or len(np.unique(top)) < len(top) or np.isnan(top).any():
        return False
    whole = np.all(top == np.floor(top)) and np.mean(below > np.floor(below)) > 0.8
    rising = np.all(np.diff(top) > 0) and np.mean(np.all(np.diff(below, axis=1) > 0, axis=1)) < 0.2
    low, high = np.fmin.reduce(below), np.fmax.reduce(below)
    apart = len(below) > 5 and np.mean((top < 2 * low - high) | (top > 2 * high - low)) > 0.5
    counting = np.array_equal(top, np.arange(len(top)))
    return bool(apart or (rising and (whole or counting or len(top) >= 8)) or (whole and len(top) >= 4))
