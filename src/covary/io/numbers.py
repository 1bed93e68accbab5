"""Which cells are numbers, however they are spelled, and which are missing."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from covary.data.arrays import Array, Bools, Floats
from covary.data.errors import DataError
from covary.io.grid import Grid, each
from covary.io.options import Options, flag
from covary.io.text import split

EMPTY, MISSING, WORD, NUMBER = range(4)

#: Missing in any column.
ALWAYS_MISSING = ("", "NA", "N/A", "n/a", "NaN", "nan", "<NA>", "#N/A", "NULL", "null")
# Missing among numbers, in any case. Among words, "-" is a strand and "none" a treatment.
_MISSING = pa.array(
    [
        *("na", "n/a", "n.a.", "nan", "-nan", "<na>", "null", "none", "missing", "nd", "n.d.", "\\n"),
        *("-", "--", "---", "\N{EN DASH}", "\N{EM DASH}", ".", "..", "?"),
        *("#n/a", "#na", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!"),
    ]
)

_EXPONENT = r"([eE][+-]?\d+)?"
_PLAIN = rf"^[+-]?((\d+\.?\d*|\.\d+){_EXPONENT}|(?i:inf|infinity))$"
_GAPS = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}\N{RIGHT SINGLE QUOTATION MARK}"
_SWAP_MARKS = bytes.maketrans(b",.", b".,")
_SAMPLE = 20_000


@dataclass(frozen=True)
class Parsed:
    """A grid with each cell's kind and value. `decimal` is None if no cell shows which mark is in use."""

    grid: Grid
    kinds: Array
    numbers: Floats
    decimal: str | None


def parse(grid: Grid, options: Options) -> Parsed:
    """Read every cell that is a number."""
    decimal = options.decimal or _find_decimal(grid)
    kinds, numbers = np.empty(grid.bounds[-1], np.uint8), np.empty(grid.bounds[-1])

    def fill(chunk: Any, start: int) -> None:
        span = slice(start, start + len(chunk))
        kinds[span], numbers[span] = parse_cells(chunk, decimal)
        if options.missing:
            declared = _mask(pc.is_in(chunk, pa.array(options.missing)))
            kinds[span][declared], numbers[span][declared] = MISSING, np.nan

    each(fill, grid.chunks, list(grid.bounds[:-1]))
    if grid.stored is not None:
        known = ~np.isnan(grid.stored)
        kinds[known], numbers[known] = NUMBER, grid.stored[known]
    if options.missing:
        declared = np.isin(numbers, parse_cells(pa.array(options.missing), decimal)[1])
        kinds[declared], numbers[declared] = MISSING, np.nan
    return Parsed(grid, kinds, numbers, decimal)


def parse_tabs(text: bytes, start: int, stop: int, options: Options) -> Parsed:
    """The tab-separated cells in part of a file."""
    grid = split(text[start:stop], "\t", first_line=1 + text.count(b"\n", 0, start))
    return parse(grid, options)


def parse_cells(cells: Any, decimal: str | None) -> tuple[Array, Floats]:
    """The kind and the value of each cell of an Arrow string array."""
    _, offsets, content = cells.buffers()
    edges = np.frombuffer(offsets, np.int32, len(cells) + 1)
    filled = edges[1:] > edges[:-1]
    if not filled.any():
        return np.full(len(cells), EMPTY, np.uint8), np.full(len(cells), np.nan)
    original = cells
    if decimal == ",":
        content = pa.py_buffer(content.to_pybytes().translate(_SWAP_MARKS))
        cells = pa.StringArray.from_buffers(len(cells), offsets, content)
    # Nearly every cell that begins and ends like a number is one, and a cast is far cheaper than a pattern.
    letters = np.frombuffer(content, np.uint8)
    first, last = letters.take(edges[:-1], mode="clip"), letters.take(edges[1:] - 1, mode="clip")
    likely = filled & (first - np.uint8(ord("+")) <= 14) & (last - np.uint8(ord("0")) <= 9)
    try:
        numbers = _cast(cells, likely)
    except pa.ArrowInvalid:
        likely &= _matches(cells, _PLAIN)
        numbers = _cast(cells, likely)
    kinds = np.where(likely, np.uint8(NUMBER), np.uint8(EMPTY))
    others = np.flatnonzero(filled & ~likely)
    if len(others):
        numbers[others] = _unusual_numbers(cells.take(others), decimal)
        missing = _mask(pc.is_in(pc.ascii_lower(original.take(others)), _MISSING))
        kinds[others] = np.select([missing, np.isnan(numbers[others])], [MISSING, WORD], NUMBER)
    return kinds, numbers


def _unusual_numbers(cells: Any, decimal: str | None) -> Floats:
    """Infinities, typographic minus signs and grouped thousands. NaN for anything else."""
    cells = pc.replace_substring(cells, "\N{MINUS SIGN}", "-")
    separators = f"[{_GAPS}{',' if decimal else ''}]"
    valid = _matches(cells, rf"{_PLAIN}|^[+-]?[1-9]\d{{0,2}}({separators}\d{{3}})+(\.\d*)?$")
    numbers = np.full(len(cells), np.nan)
    numbers[valid] = pc.replace_substring_regex(cells.filter(valid), separators, "").cast(pa.float64())
    return numbers


def _find_decimal(grid: Grid) -> str | None:
    """The decimal mark that most cells can only be read with."""
    count = int(grid.bounds[-1])
    cells = (
        np.unique(np.random.default_rng(0).integers(count, size=_SAMPLE))
        if count > _SAMPLE
        else np.arange(count)
    )
    sample = grid.strings(cells)
    sure, unsure = {}, {}
    for mark, other in ((".", ","), (",", ".")):
        unsure[mark] = _matches(sample, rf"^[+-]?[1-9]\d{{0,2}}[{mark}]\d{{3}}$")
        fraction = rf"(\d*|\d{{1,3}}([{other}{_GAPS}]\d{{3}})+)[{mark}]\d+{_EXPONENT}"
        millions = rf"\d{{1,3}}([{other}]\d{{3}}){{2,}}"
        sure[mark] = np.sum(_matches(sample, rf"^[+-]?({fraction}|{millions})$") & ~unsure[mark])
    # One mistyped 1,5 must not turn a table of 7.123 into thousands.
    if sure[","] > sure["."] + unsure["."].sum() / 10:
        return ","
    if sure["."]:
        return "."
    if unsure[","].any():
        raise ambiguous_mark(grid, int(cells[unsure[","].argmax()]))
    return None


def ambiguous_mark(grid: Grid, cell: int) -> DataError:
    """The error for a cell such as 1,234 in a file that does not show its decimal mark."""
    place = grid.place(int(np.searchsorted(grid.starts, cell, side="right")) - 1)
    return DataError(
        f"{grid.text(np.array([cell]))[0]!r} on {place} could be a decimal or a number in the thousands. "
        f"Give the decimal mark, '.' or ',', with {flag('decimal')}."
    )


def _cast(cells: Any, chosen: Bools) -> Floats:
    _, offsets, content = cells.buffers()
    validity = None if chosen.all() else pa.py_buffer(np.packbits(chosen, bitorder="little"))
    masked = pa.StringArray.from_buffers(len(cells), offsets, content, validity)
    numbers: Floats = masked.cast(pa.float64()).to_numpy(zero_copy_only=False)
    return numbers


def _matches(cells: Any, pattern: str) -> Bools:
    return _mask(pc.match_substring_regex(cells, pattern))


def _mask(booleans: Any) -> Bools:
    return np.asarray(booleans, dtype=bool)
