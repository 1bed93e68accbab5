"""Text files: plain delimited tables, and the formats that announce themselves in their first lines."""

import re

from covary.data.errors import DataError
from covary.data.table import Table
from covary.io.block import locate
from covary.io.columns import read_columns
from covary.io.gct import read_gct
from covary.io.geo import read_series_matrix, read_soft
from covary.io.numbers import parse
from covary.io.options import Options
from covary.io.plain import Plain
from covary.io.source import Source
from covary.io.text import decode, find_delimiter, split

_FORMATS = {
    re.compile(rb'"?#1\.[23]"?[ \t]*\n'): read_gct,
    re.compile(rb'\s*"?!(Series_|Sample_|series_matrix_table_begin)'): read_series_matrix,
    re.compile(rb"\s*\^(DATABASE|DATASET|SERIES|PLATFORM|SAMPLE|Annotation)\b"): read_soft,
}
_MARKUP = re.compile(
    rb'\s*(<!doctype|<html|<\?xml|%PDF|\{\s*"|\[\s*[\[{]|version https://git-lfs)', re.IGNORECASE
)


def read_text(source: Source, options: Options) -> Table | Plain:
    """A table from text in any of the supported layouts."""
    text = decode(source.read(), options.encoding)
    for opening, reader in _FORMATS.items():
        if opening.match(text):
            return reader(text, options)
    if source.suffix in (".gct", ".soft"):
        raise DataError(
            f"It does not begin as a {source.suffix} file must; if it is a plain table, name it .tsv."
        )
    return _columns(text, options)


def _columns(text: bytes, options: Options) -> Plain:
    if _MARKUP.match(text):
        raise DataError(f"It is not a table: it begins {text.lstrip()[:24].decode(errors='ignore')!r}.")
    declared = re.match(rb'"?sep=([\t;,| ])"?\n', text)  # Excel's convention
    if declared:
        grid = split(text[declared.end() :], options.delimiter or declared[1].decode(), first_line=2)
    else:
        grid = split(text, options.delimiter or find_delimiter(text))
    parsed = parse(grid, options)
    return read_columns(parsed, locate(parsed, options.header), options)
