"""Writing results as TSV, CSV, Parquet or Excel."""

import gzip
import io
import math
import os
import re
import sys
import tempfile
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from pandas.api import types

from covary.data.errors import DataError
from covary.io.atomic import replacing

FIGURE_SUFFIXES, PAGE_SUFFIXES = (".png", ".svg", ".pdf"), (".html", ".htm")

_EXCEL_ROWS, _EXCEL_COLUMNS = 1_048_576, 16_384
# A signed number or a lone sign is shown as it is, so neither needs escaping.
_FORMULA = re.compile(r"(?![+-](\d+\.?\d*|\.\d+)([eE][+-]?\d+)?\Z)\s*[=+\-@].", re.DOTALL)


def write_frame(frame: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write a frame, without its index, whole or not at all. The path `-` prints it as TSV.

    The suffix chooses the format: `.tsv`, `.txt`, `.csv`, `.parquet` or `.xlsx`, with or without `.gz`.
    """
    if str(path) == "-":
        sys.stdout.flush()
        _write_delimited(frame, sys.stdout.buffer, "\t")
        return
    check_output(path)
    with replacing(path) as temporary, temporary.open("wb") as file:
        write = _WRITERS[_suffix(path)]
        if str(path).lower().endswith(".gz"):
            with gzip.GzipFile("", "wb", compresslevel=3, fileobj=file, mtime=0) as compressed:
                write(frame, compressed)
        else:
            write(frame, file)


def check_output(path: str | os.PathLike[str], suffixes: Collection[str] | None = None) -> None:
    """Refuse, before any long work, a path that cannot be written.

    Args:
        path: The file to be written.
        suffixes: The endings allowed, if not those of `write_frame`. An empty collection allows any.
    """
    if suffixes is None and str(path) == "-":
        return
    target = Path(path).expanduser()
    if target.is_dir():
        raise DataError(f"{path} is a folder; give the name of a file to write.")
    if suffixes is None and _suffix(path) not in _WRITERS:
        raise DataError(
            f"Cannot tell the format for {path}; end it in {', '.join(_WRITERS)}, with or without .gz."
        )
    if suffixes and not target.name.lower().endswith(tuple(suffixes)):
        raise DataError(f"Cannot tell the format for {path}; end it in {', '.join(suffixes)}.")
    if target.exists() and not os.access(target, os.W_OK):
        raise DataError(f"Cannot write {path}: the file is read-only.")
    if target.exists() and not target.is_file():
        return
    folder = target.resolve().parent
    if not folder.is_dir():
        raise DataError(f"Cannot write {path}: the folder {folder} does not exist.")
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise DataError(f"Cannot write in the folder {folder}: {error.strerror}.") from error


def _suffix(path: str | os.PathLike[str]) -> str:
    return Path(str(path).lower().removesuffix(".gz")).suffix


def _escape(text: object) -> str:
    return f"'{text}" if _FORMULA.match(str(text)) else str(text)


def _write_delimited(frame: pd.DataFrame, file: Any, delimiter: str) -> None:
    import pyarrow as pa
    from pyarrow import csv

    needs_quotes = re.compile(f'["\r\n{delimiter}]').search
    columns, quote_names = [], False
    for _, column in frame.items():
        if types.is_numeric_dtype(column):
            columns.append(pa.array(column, from_pandas=True))
            continue
        codes, labels = pd.factorize(column)
        texts = [_escape(label) for label in labels]
        quote_names |= any(map(needs_quotes, texts))
        columns.append(pa.array(texts, pa.string()).take(pa.array(codes, mask=codes < 0)))
    names = [_escape(name) for name in frame.columns]
    header = ['"{}"'.format(name.replace('"', '""')) if needs_quotes(name) else name for name in names]
    file.write(f"{delimiter.join(header)}\n".encode())
    # Arrow's "needed" quotes all text, which would get in the way of cut, join and awk.
    style = "needed" if quote_names else "none"
    options = csv.WriteOptions(include_header=False, delimiter=delimiter, quoting_style=style)
    csv.write_csv(pa.table(columns, names=names), file, options)


def _write_parquet(frame: pd.DataFrame, file: Any) -> None:
    frame.rename(columns=str).to_parquet(file, index=False)


def _write_excel(frame: pd.DataFrame, file: Any) -> None:
    import xlsxwriter

    if len(frame) >= _EXCEL_ROWS or frame.shape[1] > _EXCEL_COLUMNS:
        raise DataError(
            f"{len(frame):,} rows x {frame.shape[1]:,} columns do not fit on an Excel sheet; "
            "write .tsv or .parquet, or keep fewer."
        )
    archive = io.BytesIO()
    with xlsxwriter.Workbook(archive, {"constant_memory": True}) as book:
        sheet, text = book.add_worksheet(), book.add_format({"num_format": "@"})
        sheet.freeze_panes(1, 0)
        for position, name in enumerate(frame.columns):
            sheet.write_string(0, position, str(name), text)
        for row, cells in enumerate(frame.itertuples(index=False, name=None), start=1):
            for position, cell in enumerate(cells):
                if isinstance(cell, bool):
                    sheet.write_boolean(row, position, cell)
                elif types.is_number(cell) and math.isfinite(cell):  # type: ignore[arg-type]
                    sheet.write_number(row, position, cell)
                elif not pd.isna(cell):
                    sheet.write_string(row, position, str(cell), text)
    file.write(archive.getbuffer())


_WRITERS: dict[str, Callable[[pd.DataFrame, Any], None]] = {
    ".tsv": partial(_write_delimited, delimiter="\t"),
    ".txt": partial(_write_delimited, delimiter="\t"),
    ".csv": partial(_write_delimited, delimiter=","),
    ".parquet": _write_parquet,
    ".xlsx": _write_excel,
}
