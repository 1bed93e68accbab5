"""Excel workbooks."""

import re
import zipfile
import zlib
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from covary.data.errors import DataError
from covary.data.names import preview, suggestion
from covary.io.block import locate
from covary.io.columns import read_columns
from covary.io.grid import Grid
from covary.io.limits import check_expansion, check_memory
from covary.io.numbers import parse
from covary.io.options import Options, flag
from covary.io.plain import Plain
from covary.io.source import Source, damaged

_BYTES_PER_CELL = 100


def read_excel(source: Source, options: Options) -> Plain:
    """One sheet of a workbook: the one asked for, or else the first that has numbers in it."""
    with (
        damaged("Excel workbook", CalamineError, zipfile.BadZipFile, zlib.error, EOFError),
        source.open() as file,
    ):
        if source.head(2) == b"PK":
            _check_size(source)
        book = CalamineWorkbook.from_filelike(file)
        name, grid = _choose(book, options.sheet)
    try:
        parsed = parse(grid, options)
        plain = read_columns(parsed, locate(parsed, options.header), options)
    except DataError as error:
        raise DataError(f"Sheet {name!r}: {error}") from error
    others = [other for other in book.sheet_names if other != name]
    if others and options.sheet is None:
        note = f"This is the sheet {name!r}; {flag('sheet')} chooses among the others: {preview(others, 3)}."
        return replace(plain, notes=(note, *plain.notes))
    return plain


def _choose(book: CalamineWorkbook, sheet: str | int | None) -> tuple[str, Grid]:
    names = book.sheet_names
    if sheet is None:
        visible = [
            entry.name
            for entry in book.sheets_metadata
            if entry.typ == SheetTypeEnum.WorkSheet and entry.visible == SheetVisibleEnum.Visible
        ]
    elif sheet in names:
        visible = [str(sheet)]
    elif str(sheet).isdecimal() and 1 <= int(sheet) <= len(names):
        visible = [names[int(sheet) - 1]]
    else:
        raise DataError(f"There is no sheet {sheet!r}; sheets count from 1. {suggestion(str(sheet), names)}")
    filled = []
    for name in visible:
        if (grid := _grid(book.get_sheet_by_name(name, load_merged_cells=False))) is not None:
            # A cover sheet may hold a date or a version number.
            if grid.stored is not None and np.isfinite(grid.stored).sum() >= max(6, len(grid.widths) / 2):
                return name, grid
            filled.append((name, grid))
    if not filled:
        raise DataError(f"There are no cells in {preview(visible)}.")
    return max(filled, key=lambda entry: entry[1].bounds[-1])


def _grid(sheet: Any) -> Grid | None:
    if sheet.start is None:
        return None
    check_memory(sheet.height * sheet.width * _BYTES_PER_CELL)
    cells = np.fromiter(chain.from_iterable(sheet.to_python()), object, sheet.height * sheet.width)
    kinds = np.fromiter(map(type, cells), object, len(cells))
    numeric = np.equal(kinds, np.array(float)) | np.equal(kinds, np.array(int))
    stored = np.where(numeric, cells, np.nan).astype(np.float64)
    words = pa.array(map(str, cells[~numeric]), pa.string())
    words = pc.utf8_trim_whitespace(pc.utf8_normalize(words, "NFC"))
    text = pc.replace_with_mask(pa.repeat("", len(cells)), pa.array(~numeric), words)
    rows = 1 + sheet.start[0] + np.arange(sheet.height)
    return Grid([text], np.full(sheet.height, sheet.width), rows, stored=stored)


def _check_size(source: Source) -> None:
    """Calamine allocates a sheet's whole rectangle, so one cell in the far corner would take all memory."""
    with source.open() as file, zipfile.ZipFile(file) as archive:
        if not {"[Content_Types].xml", "content.xml"} & set(archive.namelist()):
            raise DataError(
                f"It is a ZIP archive; unpack it, and name one file ({preview(archive.namelist())})."
            )
        check_expansion(sum(member.file_size for member in archive.infolist()), source.size)
        for name in archive.namelist():
            if not re.fullmatch(r"xl/worksheets/[^/]+\.xml", name):
                continue
            with archive.open(name) as member:
                declared = re.findall(rb'<dimension ref="[A-Z\d]+:([A-Z]+)(\d+)"', member.read(4096))
            # Formatted but empty cells count towards the declared size, so a large one is looked into.
            if not declared or _area(declared) > archive.getinfo(name).file_size:
                filled = re.findall(rb'<c r="([A-Z]+)(\d+)"[^>/]*>', archive.read(name))
                check_memory(_area(filled) * _BYTES_PER_CELL)


def _area(references: list[tuple[bytes, bytes]]) -> int:
    column = max(
        (letters for letters, _ in references), key=lambda letters: (len(letters), letters), default=b""
    )
    width = sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(column)))
    return width * max((int(row) for _, row in references), default=0)
