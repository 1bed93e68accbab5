"""Locating the table among a file's rows: its header, its body, and what is neither."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow.compute as pc

from covary.data.arrays import Bools, Ints
from covary.data.errors import DataError
from covary.data.names import default_names
from covary.io.grid import Grid
from covary.io.header import Profile, best_heading, first_table_row, heading_rows, is_header
from covary.io.numbers import EMPTY, NUMBER, WORD, Parsed
from covary.io.options import flag

_SUMMARY = re.compile(r"((grand )?totals?|sum|mean|average)\s*:?", re.IGNORECASE)
# These are also names of genes and places, so they count only below a summary.
_STATISTIC = re.compile(r"(median|s\.?d\.?|std|stdev|sem?|min|max|n|count)\s*:?", re.IGNORECASE)


@dataclass(frozen=True)
class Block:
    """Where the table lies in a grid.

    Attributes:
        headings: One per column, as typed; an unnamed column has "".
        rows: The rows of data.
        facts: Further rows that describe the columns, each with one cell per heading.
        notes: What was skipped.
    """

    headings: list[str]
    rows: Ints
    facts: list[list[str]] = field(default_factory=list)
    notes: tuple[str, ...] = ()


def locate(parsed: Parsed, header: bool | None = None) -> Block:
    """Find the table in a file that people may have decorated."""
    grid = parsed.grid
    strongest = np.maximum.reduceat(parsed.kinds, grid.starts)
    comments = _comments(parsed, strongest == NUMBER)
    rows = np.flatnonzero((strongest != EMPTY) & ~comments)
    if len(rows) == 0:
        raise DataError("It has no rows of data.")
    typical = rows[strongest[rows] == NUMBER] if np.any(strongest[rows] == NUMBER) else rows
    typical = grid.widths[typical if len(typical) > 2 else typical[-1:]]
    profile = Profile(parsed, rows, int(np.bincount(typical, weights=np.sqrt(typical)).argmax()))

    first = first_table_row(profile)
    above = [] if header is False else heading_rows(profile, first)
    if header is None and len(above) == 1 and not is_header(profile, above[0]):
        above = []
    notes, facts = [], []
    if above:
        named = best_heading(profile, above)
        headings = _headings(profile, named)
        facts = [_headings(profile, row) for row in above if row != named]
        skipped, body = [*rows[:first], *(row for row in above if row != named)], rows[first + len(above) :]
        if not profile.count(named, WORD) and profile.numeric.any():
            notes.append(
                f"The numbers on {grid.place(named)} were taken as names; if they are data, pass --no-header."
            )
    else:
        while (
            first and strongest[rows[first - 1]] == NUMBER and grid.widths[rows[first - 1]] == profile.width
        ):
            first -= 1
        skipped, body = list(rows[:first]), rows[first:]
        headings = _commented_header(profile, comments, body[0]) if header is None else []
        if headings:
            comments[body[0] - 1] = False
        elif skipped and header is None:
            raise _misfit(grid, skipped[-1], body[0])
        else:
            headings = list(default_names(profile.width))
            notes.append(
                "There is no header, so the columns are x0, x1, ...; if there is one, pass --header."
            )
    body, footer = _without_footer(profile, body)
    if len(body) == 0:
        raise DataError("It has a header but no rows of data.")
    headings = _fit(profile, headings, body, named if above else body[0])
    notes += _skipped(grid, "titles or further headings", skipped)
    notes += _skipped(grid, "comments", np.flatnonzero(comments).tolist())
    notes += _skipped(grid, "totals or footnotes", footer)
    facts = [(fact + [""] * len(headings))[: len(headings)] for fact in facts]
    return Block(headings, body, facts, tuple(notes))


def regular_block(parsed: Parsed, fact_rows: int = 0) -> Block:
    """The table of a format that has a header, then `fact_rows` rows about the columns, then data."""
    grid = parsed.grid
    rows = np.flatnonzero(np.maximum.reduceat(parsed.kinds, grid.starts) != EMPTY)
    if len(rows) < 2 + fact_rows:
        raise DataError("Its table has no rows of data.")
    headings = grid.row(rows[0])
    while not headings[-1]:
        headings.pop()
    _check_widths(parsed, rows[1:], len(headings), rows[0])
    facts = [grid.row(row)[: len(headings)] for row in rows[1 : 1 + fact_rows]]
    return Block(headings, rows[1 + fact_rows :], facts)


def _comments(parsed: Parsed, has_number: Bools) -> Bools:
    """The rows that begin with #, unless that is how the table's own labels begin."""
    grid = parsed.grid
    worded = np.flatnonzero(parsed.kinds[grid.starts] == WORD)
    marked = np.zeros(len(grid.widths), dtype=bool)
    marked[worded] = pc.starts_with(grid.strings(grid.starts[worded]), "#")
    if marked.any() and np.sum(marked & has_number) > np.sum(has_number) / 2:
        marked &= ~has_number
    # "#" alone heads a column of row numbers, and "#Experiment" is a name, if the row is as wide as the next.
    for row in np.flatnonzero(marked[:-1] & ~marked[1:] & has_number[1:])[:1]:
        cells = grid.row(row)
        fits = len(cells) == grid.widths[row + 1] > 1 and all(cells) and grid.delimiter != " "
        next_kinds = parsed.kinds[grid.cells(row + 1)]
        if (
            fits
            and not cells[0].startswith("# ")
            and marked[:row].all()
            and np.mean(next_kinds == WORD) < 0.5
        ):
            marked[row] = False
    return marked


def _headings(profile: Profile, row: int) -> list[str]:
    return [""] * profile.is_short(row) + profile.parsed.grid.row(row)


def _commented_header(profile: Profile, comments: Bools, first_row: int) -> list[str]:
    """Names in a comment just above the data, as `numpy.savetxt` writes them."""
    if first_row == 0 or not comments[first_row - 1]:
        return []
    first, *rest = profile.parsed.grid.row(first_row - 1)
    names = [first.lstrip("# "), *rest] if first.lstrip("# ") or len(rest) < profile.width else rest
    return names if len(names) == profile.width > 1 and all(names[1:]) else []


def _without_footer(profile: Profile, rows: Ints) -> tuple[Ints, list[int]]:
    grid, end = profile.parsed.grid, len(rows)
    for at in range(len(rows) - 1, max(0, len(rows) - 100), -1):
        kinds = profile.parsed.kinds[grid.cells(rows[at])]
        filled = np.flatnonzero(kinds != EMPTY)
        opening = str(grid.text(grid.starts[rows[at]] + filled[:1])[0])
        prose = (
            len(filled) == 1 and kinds[filled[0]] == WORD and len(profile.used) > 1 and profile.numeric.any()
        )
        if prose and (rows[at] > rows[at - 1] + 1 or re.search(r"(\s\S+){3}|: |^[`*]", opening)):
            end = at
        elif _SUMMARY.fullmatch(opening) and profile.numeric.any():
            earlier = grid.text(grid.starts[rows[max(0, at - 1000) : at]] + filled[0])
            if opening in earlier:  # one of the table's own categories
                break
            end = at
        elif not prose and not _STATISTIC.fullmatch(opening):
            break
    return rows[:end], rows[end:].tolist()


def _fit(profile: Profile, headings: list[str], body: Ints, header_row: int) -> list[str]:
    """The headings without empty ones at the end, once every row is known to have a cell for each."""
    parsed, grid = profile.parsed, profile.parsed.grid
    regular = body[grid.widths[body] == profile.width]
    width = len(headings)
    while width and not headings[width - 1]:
        width -= 1
    if len(regular) and width < min(len(headings), profile.width):
        filled = grid.rectangle(parsed.kinds, regular, profile.width).any(axis=0)
        width = max(width, int(np.flatnonzero(filled)[-1]) + 1)
    _check_widths(parsed, body, min(width, len(headings)), header_row)
    if profile.is_short(header_row):
        labels = grid.strings(grid.starts[body])
        if pc.count_distinct(labels).as_py() < len(body) and np.all(
            parsed.kinds[grid.starts[body]] == NUMBER
        ):
            raise _misfit(grid, header_row, body[0])
    return headings[:width]


def _check_widths(parsed: Parsed, rows: Ints, width: int, header_row: int) -> None:
    grid = parsed.grid
    wrong = grid.widths[rows] < width
    for longer in np.unique(grid.widths[rows][grid.widths[rows] > width]):
        chosen = grid.widths[rows] == longer
        wrong[chosen] = grid.rectangle(parsed.kinds, rows[chosen], longer)[:, width:].any(axis=1)
    if wrong.any():
        raise _misfit(grid, header_row, rows[wrong.argmax()])


def _misfit(grid: Grid, expected: int, found: int) -> DataError:
    if grid.widths[expected] == grid.widths[found]:
        return DataError(
            f"The header cannot be found: {grid.place(expected)} leaves many columns unnamed, and "
            f"{grid.place(found)} looks like data. Name every column, or pass --no-header (header=False)."
        )
    cut = found == len(grid.widths) - 1 and grid.widths[found] < grid.widths[expected]
    remedy = "The file may be truncated." if cut else f"Correct it, or choose another {flag('delimiter')}."
    return DataError(
        f"Split at {grid.delimiter!r}, {grid.place(found)} has {grid.widths[found]:,} fields "
        f"but {grid.place(expected)} has {grid.widths[expected]:,}. {remedy}"
    )


def _skipped(grid: Grid, kind: str, rows: Sequence[int]) -> list[str]:
    if not rows:
        return []
    more = f" and {len(rows) - 1:,} more" if len(rows) > 1 else ""
    opening = " ".join(filter(None, grid.row(rows[0])))[:40]
    return [f"Skipped as {kind}: {grid.place(rows[0])} ({opening!r}){more}."]
