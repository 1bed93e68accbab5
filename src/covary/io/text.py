"""From the bytes of a delimited file to its cells."""

import csv
import io
import re
import unicodedata
from dataclasses import replace
from functools import partial
from itertools import islice, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from charset_normalizer import from_bytes

from covary.data.arrays import Ints
from covary.data.errors import DataError
from covary.io.grid import Grid, each
from covary.io.limits import check_memory, memory
from covary.io.options import flag

_DELIMITERS = "\t|;, "  # in order of preference: commas also mark decimals, and spaces occur in names
_NUMBER = r"-?\d+,\d+(?:[eE][+-]?\d+)?"
_DECIMAL_COMMA = re.compile(rf"(?<=[\s;|]){_NUMBER}(?![^\s;|])|^{_NUMBER}(?=[\s;|])")
_CHUNK_BYTES = 2**21
_CHUNK_CELLS = 2**18
_BYTES_PER_CELL, _BYTES_PER_LINE = 24, 64


def decode(content: bytes, encoding: str | None = None) -> bytes:
    """The text as UTF-8, with composed accents and `\\n` line ends."""
    if encoding or not content.isascii():
        # Tables are not prose, so the first encoding that fits is taken, however its text looks.
        candidates = [encoding] if encoding else ["utf_8", "utf_16", "utf_32", "cp1252"]
        match = from_bytes(content, 1, 1, np.inf, cp_isolation=candidates, preemptive_behaviour=False).best()
        if match is None:
            raise _not_text()
        content = unicodedata.normalize("NFC", str(match)).encode()
    head = content[:4096]
    if len(re.findall(rb"[\x00-\x08\x0e-\x19]", head)) > 0.04 * len(head):
        raise _not_text()
    return content.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in content else content


def _not_text() -> DataError:
    return DataError(
        f"It is binary, in none of the formats that covary reads, or is text that needs {flag('encoding')}."
    )


def find_delimiter(text: bytes) -> str:
    """The delimiter of the table's own lines."""
    lines = _first_lines(text)
    sample, candidates = _typical([_DECIMAL_COMMA.sub("0", line) for line in lines])
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_DELIMITERS)
    try:
        found = sniffer.sniff(sample, candidates).delimiter
    except csv.Error:
        found = "\t"  # one column
    # "Day 2,30" seems to hold a decimal comma too, but then only commas split the header like the rows.
    commas, others = ({line.count(mark) for line in lines} for mark in (",", found))
    return "," if len(commas) == 1 and 0 not in commas and (len(others) > 1 or 0 in others) else found


def _first_lines(text: bytes) -> list[str]:
    """The lines that are not blank or comments, without quoted text and padding, which separate nothing."""
    head = b"".join(line[:20_000].rstrip(b"\n") + b"\n" for line in islice(io.BytesIO(text), 500))
    sample = re.sub(r'"[^"]{0,1000}"|["\']', "x", head.decode(errors="ignore"))
    lines = [re.sub(" +", " ", line).strip(" ") for line in sample.split("\n") if not line.startswith("#")]
    return [line for line in lines if line.strip(_DELIMITERS)] or [""]


def _typical(lines: list[str]) -> tuple[str, str]:
    """A typical line, unlike titles and footnotes, and the delimiters that fit its header."""
    body = lines[len(lines) // 3 : len(lines) - len(lines) // 4]
    usual = [mark for mark in _DELIMITERS if sum(mark in line for line in body) > 0.8 * len(body)]
    typical = sorted(body, key=lambda line: list(map(line.count, usual)))[len(body) // 2]
    marks = [mark for mark in usual if mark != " " and mark in typical]
    first = next(at for at, line in enumerate(lines) if all(mark in line for mark in marks))
    shared = [mark for mark in marks if first and lines[first - 1].count(mark) == typical.count(mark)]
    return typical, "".join(shared or usual) or "\t"


def split(text: bytes, delimiter: str, first_line: int = 1) -> Grid:
    """Cut decoded text into cells, with RFC 4180 quoting. A space stands for any run of blanks."""
    if len(text) * _BYTES_PER_LINE > memory():
        check_memory(text.count(delimiter.encode()) * _BYTES_PER_CELL + text.count(b"\n") * _BYTES_PER_LINE)
    cuts = [0]
    while cuts[-1] < len(text) or len(cuts) == 1:
        cuts.append(text.find(b"\n", cuts[-1] + _CHUNK_BYTES) + 1 or len(text))
    pieces = [piece for piece in each(partial(_split_simply, text, delimiter), list(pairwise(cuts))) if piece]
    if len(pieces) < len(cuts) - 1:
        grid = _split_quoted(text, delimiter, first_line)
    else:
        widths = np.concatenate([widths for _, widths in pieces])
        grid = Grid([cells for cells, _ in pieces], widths, first_line + np.arange(len(widths)))
    return replace(grid, delimiter=delimiter)


def _split_simply(text: bytes, delimiter: str, span: tuple[int, int]) -> tuple[Any, Ints] | None:
    """The cells and row widths of some lines, or None if a quoted cell holds a delimiter, quote or break."""
    piece = text[span[0] : span[1] - text.endswith(b"\n", *span)]
    lines = pc.split_pattern(pa.array([piece], pa.binary()).view(pa.string()), "\n").flatten()
    if delimiter == " ":
        rows = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines))
    else:
        rows = pc.split_pattern(lines, delimiter)
    cells = rows.flatten()
    padded = b" " in piece or not piece.isascii() or (delimiter != "\t" and b"\t" in piece)
    if padded:
        cells = pc.utf8_trim_whitespace(cells)
    if b'"' in piece:
        quoted = pc.starts_with(cells, '"')
        inside = cells.filter(quoted)
        if not pc.all(pc.match_substring_regex(inside, '^"[^"]*"$'), min_count=0).as_py():
            return None
        cells = pc.replace_with_mask(cells, quoted, pc.utf8_trim_whitespace(pc.ascii_trim(inside, '"')))
    return cells, np.diff(rows.offsets.to_numpy()).astype(np.int64)


def _split_quoted(text: bytes, delimiter: str, first_line: int) -> Grid:
    # A quote in a comment opens nothing.
    lines = (line.decode() for line in io.BytesIO(text))
    lines = (line.replace('"', "") if line[0] == "#" and line.count('"') % 2 else line for line in lines)
    if delimiter == " ":
        lines = (line.strip() + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    chunks, cells, widths, numbers = [], [], [], [first_line]
    try:
        for row in reader:
            cells += row or [""]
            widths.append(len(row) or 1)
            numbers.append(first_line + reader.line_num)
            if len(cells) >= _CHUNK_CELLS:
                chunks.append(pa.array(cells, pa.string()))
                cells = []
    except csv.Error as error:
        raise DataError(f"A quote on line {numbers[-1]} is never closed; close or remove it.") from error
    if row and row[-1].endswith("\n") and numbers[-1] - numbers[-2] > 1:
        raise DataError(f"A quote on line {numbers[-2]} is never closed; close or remove it.")
    chunks.append(pa.array(cells, pa.string()))
    return Grid(each(pc.utf8_trim_whitespace, chunks), np.array(widths), np.array(numbers[:-1]))
