"""Reading a file of any supported format."""

import os
import pkgutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from covary.data.errors import DataError
from covary.data.names import as_texts
from covary.data.table import Table
from covary.io.limits import check_shape
from covary.io.options import Axis, Options
from covary.io.plain import Plain, to_table
from covary.io.source import Source, open_source

#: How each format's files begin, the suffixes that promise it, and its reader, imported on first use.
_FORMATS: tuple[tuple[tuple[bytes, ...], tuple[str, ...], str], ...] = (
    ((b"\x89HDF\r\n",), (".h5ad", ".h5"), "hdf5:read_hdf5"),
    ((b"PAR1\x15",), (".parquet",), "parquet:read_parquet"),
    ((b"\x93NUMPY",), (".npy",), "npy:read_npy"),
    ((b"FCS2.0  ", b"FCS3.0  ", b"FCS3.1  "), (".fcs",), "fcs:read_fcs"),
    ((b"%%MatrixMarket",), (".mtx",), "tenx:read_matrix_market"),
    ((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"), (".xlsx",), "excel:read_excel"),
)
_TEXT = "delimited:read_text"


def read(
    path: str | os.PathLike[str],
    *,
    variables_in: Axis | None = None,
    sheet: str | int | None = None,
    layer: str | None = None,
    header: bool | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    missing: str | Iterable[str] = (),
    text_columns: str | Iterable[str] = (),
    wanted: str | Iterable[str] = (),
    in_pieces: bool = False,
) -> Table:
    """Read a table of observations by variables. Its `notes` say what was skipped or changed.

    The format is recognised by content, compressed or not: delimited text, Excel, Parquet, .npy, GCT, GEO
    series matrix and SOFT, featureCounts, h5ad, 10x folders and HDF5, and FCS. Options are needed only where
    a file is ambiguous, and then the error names the one to give.

    Args:
        path: A file or a 10x folder; `-` is standard input.
        variables_in: Where a plain table has its variables: "rows" for genes by samples, or "columns".
        sheet: A worksheet's name, or its number from 1.
        layer: A layer or "raw" in h5ad; a feature type or genome in 10x; "raw" for uncompensated FCS.
        header: Whether the first row of the table holds names.
        delimiter: The character between cells; a space stands for any run of blanks.
        decimal: The decimal mark, "." or ",".
        encoding: The text's encoding, if not UTF-8, UTF-16 or Windows-1252.
        missing: Further spellings of a missing value, such as "-999".
        text_columns: Columns that hold categories or labels, although they look numeric.
        wanted: Variables that will be asked for. They show which way round a plain table is, and whether
            genes go by symbol or by id.
        in_pieces: Leave the values of an h5ad or Parquet file on disk. `select` and `screen` then read them
            a piece at a time, and anything else reads them whole.
    """
    options = Options(
        variables_in=variables_in,
        sheet=sheet,
        layer=layer,
        header=header,
        delimiter=delimiter,
        decimal=decimal,
        encoding=encoding,
        missing=as_texts(missing),
        text_columns=as_texts(text_columns),
        wanted=as_texts(wanted),
        in_pieces=in_pieces,
    )
    with naming_file(path):
        content = read_content(path, options)
        table = to_table(content, options) if isinstance(content, Plain) else content
        check_shape(*table.shape)
        if 0 in table.shape:
            raise DataError("It has no data: {:,} observations of {:,} variables.".format(*table.shape))
    return table


def read_content(path: str | os.PathLike[str], options: Options) -> Table | Plain:
    """A finished Table or, from a format that does not say which way round it is, the plain columns."""
    location = Path(path).expanduser()
    if location.is_dir():
        from covary.io.tenx import find_matrix

        location = find_matrix(location)
    source = open_source(location)
    reader = _reader(source)
    options.require_use(reader.partition(":")[0])
    content: Table | Plain = pkgutil.resolve_name(f"covary.io.{reader}")(source, options)
    return content


@contextmanager
def naming_file(path: str | os.PathLike[str]) -> Iterator[None]:
    """Begin the message of any `DataError` with the file that it is about."""
    try:
        yield
    except DataError as error:
        name = "standard input" if str(path) == "-" else str(path)
        raise DataError(f"{name}: {error}") from error.__cause__


def _reader(source: Source) -> str:
    head = source.head()
    for openings, _, reader in _FORMATS:
        if head.startswith(openings):
            return reader
    if any(source.suffix in suffixes for _, suffixes, _ in _FORMATS):
        raise DataError(f"It is named {source.suffix} but is not in that format: it begins {head[:16]!r}.")
    return _TEXT
