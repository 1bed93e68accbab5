"""Deciding whether each column of a block holds numbers or text."""

import re
import warnings

import numpy as np
import pandas as pd
import pyarrow as pa

from covary.data.arrays import Array, Floats
from covary.data.errors import DataError
from covary.data.names import positions, preview
from covary.io.block import Block
from covary.io.labels import CHROMOSOME, FEATURE_COUNTS, id_columns, is_feature_counts, names_ids
from covary.io.numbers import ALWAYS_MISSING, MISSING, NUMBER, WORD, Parsed, ambiguous_mark, parse_cells
from covary.io.options import Options, flag
from covary.io.plain import Plain

_MOST_CODES = 30
_SEARCHED_FOR_CODES = 10
_QUANTITY = re.compile(r"([$€£]?) ?([+-]?\d[\d.,]*?)(\s*[%€]|\s+[^\d\s]\S{0,9}|(?<=[.,]\d)\d*[a-zµ]{1,3}|)")
_ACCOUNTING_NEGATIVE = re.compile(r"\(\d+[.,][\d.,]+\)|\d+[.,][\d.,]+-")
_DATE = re.compile(r"\d{1,4}([-/. ])(\d\d?|[A-Z][a-z]{2,8})\1\d{2,4}([ T]\d\d?:.*)?|\d{4}/\d\d?/\d")


def read_columns(parsed: Parsed, block: Block, options: Options, label_columns: int | None = None) -> Plain:
    """The block's columns. If a format says how many leading columns are labels, the rest must be numbers."""
    grid, headings = parsed.grid, block.headings
    kinds = grid.rectangle(parsed.kinds, block.rows, len(headings))
    values = grid.rectangle(parsed.numbers, block.rows, len(headings))
    used = [at for at, heading in enumerate(headings) if heading or kinds[:, at].any()]
    offset = used[0]  # a table may begin some columns in
    words = np.count_nonzero(kinds == WORD, axis=0)
    notes = [*block.notes, *_unusual_missing(parsed, block, kinds, words == 0)]

    labels = set(positions(headings, options.text_columns) if options.text_columns else ())
    if label_columns is not None:
        labels.update(range(label_columns))
    elif is_feature_counts(headings):
        labels.update(range(len(FEATURE_COUNTS)))
    else:
        labels.update(offset + at for at in id_columns(headings[offset:], values[:, offset:]))
        labels.update(_zero_padded(parsed, block, values, offset))
    worded = [int(at) for at in np.flatnonzero(words) if at not in labels]
    for at in worded:
        word = grid.text(grid.starts[block.rows[[np.argmax(kinds[:, at] == WORD)]]] + at)[0]
        is_numeric = label_columns is not None or _ACCOUNTING_NEGATIVE.fullmatch(word)
        if is_numeric or not _is_text(headings[at], at == offset, values[:, at], words[at]):
            raise _stray(parsed, block, at, int(np.argmax(kinds[:, at] == WORD)), int(words[at]))
    if parsed.decimal is None and grid.delimiter is not None:
        _check_thousands(parsed, block, values)

    textual = sorted({*labels, *worded})
    cells = grid.text(grid.starts[block.rows, None] + np.array(textual, dtype=np.int64))
    texts = {}
    for at, column in zip(textual, cells.T, strict=True):
        converted = (
            None if at in labels else _convert(headings[at], column, kinds[:, at] >= WORD, parsed, notes)
        )
        if converted is None:
            texts[at] = column
        else:
            values[:, at] = converted
        if at not in labels and converted is None and np.mean(kinds[:, at] == NUMBER) > 0.2:
            notes.append(f"{headings[at]!r} holds both numbers and words, and was read as text.")
    facts = [[fact[at] for at in used] for fact in block.facts]
    return Plain(
        headings=[headings[at] for at in used],
        values=values if len(used) == len(headings) else values[:, used],
        texts={position: texts[at] for position, at in enumerate(used) if at in texts},
        missing=(*ALWAYS_MISSING, *options.missing),
        facts=facts,
        notes=tuple(notes),
    )


def _zero_padded(parsed: Parsed, block: Block, values: Floats, offset: int) -> list[int]:
    """The leading columns that hold distinct codes such as 01005."""
    found = []
    for at in range(offset, min(offset + _SEARCHED_FOR_CODES, values.shape[1])):
        if not np.any(values[:1000, at] > np.floor(values[:1000, at])):
            top = parsed.grid.text(parsed.grid.starts[block.rows[:1000]] + at)
            if len(set(top)) == len(top) and any(re.fullmatch(r"0\d{2,}", cell) for cell in top):
                found.append(at)
    return found


def _is_text(heading: str, first: bool, values: Floats, words: int) -> bool:
    """Whether a column with words in it is text, and not numbers with some strays among them."""
    numbers = values[~np.isnan(values)]
    if np.any(numbers > np.floor(numbers)):
        return len(numbers) < words / 4 or (len(numbers) < words and len(np.unique(numbers)) < 3)
    if len(numbers) < words or CHROMOSOME.fullmatch(heading) or names_ids(heading, first=first):
        return True
    # Codes such as stage 1, 2, 3, 4 and 4S.
    return words >= max(3, 0.1 * len(values)) and len(np.unique(numbers)) <= min(
        _MOST_CODES, len(numbers) / 3
    )


def _stray(parsed: Parsed, block: Block, column: int, row: int, count: int) -> DataError:
    grid = parsed.grid
    word = grid.row(block.rows[row])[column]
    others = f" ({count - 1:,} more of its cells are not numbers either)" if count > 1 else ""
    remedy = f"name it as missing with {flag('missing')}, or the column as text with {flag('text_columns')}"
    if re.fullmatch(r"[+-]?[\d.,]+", word):
        remedy = (
            f"give the decimal mark with {flag('decimal')}, or name it as text with {flag('text_columns')}"
        )
    return DataError(
        f"{word[:40]!r} on {grid.place(block.rows[row])} is not a number, but the column "
        f"{block.headings[column] or column + 1!r} is numeric{others}. Correct it, {remedy}."
    )


def _unusual_missing(parsed: Parsed, block: Block, kinds: Array, numeric: Array) -> list[str]:
    marked = (kinds == MISSING) & numeric
    rows = np.flatnonzero(marked.any(axis=1))[:1000]
    within, columns = np.nonzero(marked[rows])
    cells = parsed.grid.starts[block.rows[rows[within]]] + columns
    unusual = sorted(set(parsed.grid.text(cells[:100_000])) - set(ALWAYS_MISSING))
    return [f"Read as missing: {preview(unusual)}."] if unusual else []


def _check_thousands(parsed: Parsed, block: Block, values: Floats) -> None:
    """In much of the world, 950 and 1.200 in one column are both whole numbers."""
    top, grid = values[:1000], parsed.grid
    dotted = top > np.floor(top)
    hundreds = (top >= 100) & (top < 1000) & ~dotted
    for column in np.flatnonzero(dotted.any(axis=0) & hundreds.any(axis=0))[:100]:
        whole, cell = (
            grid.starts[block.rows[kind[:, column].argmax()]] + column for kind in (hundreds, dotted)
        )
        spellings = " ".join(grid.text(np.array([at]))[0] for at in (whole, cell))
        if re.fullmatch(r"\d+ [1-9]\d{0,2}\.\d{3}", spellings):
            raise ambiguous_mark(grid, int(cell))


def _convert(heading: str, column: Array, present: Array, parsed: Parsed, notes: list[str]) -> Floats | None:
    """A column of dates, or of numbers that all carry one unit, as numbers. None for any other text."""
    opening = column[present.argmax()]
    if not _DATE.fullmatch(opening) and not _QUANTITY.fullmatch(opening):
        return None
    codes, distinct = pd.factorize(column[present])
    if _DATE.fullmatch(opening):
        numbers = _dates(heading, distinct, notes)
    else:
        numbers = _quantities(heading, distinct, parsed.decimal, notes)
    if numbers is None:
        return None
    converted = np.full(len(column), np.nan)
    converted[present] = numbers[codes]
    return converted


def _dates(heading: str, cells: Array, notes: list[str]) -> Floats | None:
    orders = (False,) if cells[0][:4].isdigit() else (True,) if "." in cells[0][:3] else (False, True)
    with warnings.catch_warnings(action="ignore"):  # pandas warns whenever it overrules `dayfirst`
        readings = [pd.to_datetime(cells, dayfirst=order, errors="coerce", utc=True) for order in orders]
    readings = [reading for reading in readings if not reading.hasnans]
    if not readings or not readings[0].equals(readings[-1]):
        notes.append(
            f"The dates in {heading!r} are ambiguous, so they were read as text; write them as 2024-01-31."
        )
        return None
    return np.asarray((readings[0] - pd.Timestamp(0, tz="UTC")).total_seconds())


def _quantities(heading: str, cells: Array, decimal: str | None, notes: list[str]) -> Floats | None:
    parts = [match.groups() for match in map(_QUANTITY.fullmatch, cells) if match]
    units = {(prefix + suffix.lstrip("0123456789")).strip() for prefix, _, suffix in parts}
    if len(parts) < len(cells) or len(units) > 1:
        return None
    (unit,) = units
    figures = [cell.replace(unit, "").strip() for cell in cells]
    kinds, numbers = parse_cells(pa.array(figures), decimal)
    if np.all(kinds == NUMBER):
        notes.append(f"{heading!r} was read as numbers, without the unit {unit!r}.")
        return numbers
    if len(cells) > 5 and all(re.fullmatch(r"[+-]?\d+([.,]\d+)?", figure) for figure in figures):
        raise DataError(
            f"The column {heading!r} has numbers such as {cells[kinds.argmin()]!r}, with another decimal "
            f"mark than the rest. Use one mark throughout, or give it with {flag('decimal')}."
        )
    return None
