"""Parquet files."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet, types

from covary.data.adapter import as_table
from covary.data.arrays import Floats, Ints
from covary.data.errors import DataError
from covary.data.names import positions, preview
from covary.data.stored import whole
from covary.data.table import Table
from covary.io.grid import each
from covary.io.labels import id_columns
from covary.io.limits import check_memory, check_shape
from covary.io.options import Options
from covary.io.plain import Plain, to_table
from covary.io.source import Source, damaged

_FIRST_ROWS = 2000


def read_parquet(source: Source, options: Options) -> Plain | Table:
    """A plain table, in which an index that pandas stored labels the rows."""
    with damaged("Parquet file", pa.ArrowException):
        file = parquet.ParquetFile(source.path_or_buffer())
        check_shape(file.metadata.num_rows, file.metadata.num_columns)
        if (
            options.in_pieces
            and file.metadata.num_rows > _FIRST_ROWS
            and (table := _in_pieces(file, options))
        ):
            return table
        check_memory(16 * file.metadata.num_rows * file.metadata.num_columns)
        with file:
            return _as_plain(file.read(), options)


def _in_pieces(file: Any, options: Options) -> Table | None:
    """The table with its numbers left in the file; None unless the first rows show variables in columns."""
    schema, rows = file.schema_arrow, file.metadata.num_rows
    head = pa.Table.from_batches([next(file.iter_batches(_FIRST_ROWS))], schema)
    first = to_table(_as_plain(head, options), options)
    plain = {field.name for field in schema if _is_number(field.type)}
    numbers = [name for name in first.names if name in plain and name not in first.levels]
    if first.shape[0] != head.num_rows or len(set(schema.names)) < len(schema.names) or not numbers:
        return None
    left_out = set(numbers[1:])
    others = file.read([name for name in schema.names if name not in left_out])
    rest = to_table(_as_plain(others, options), replace(options, variables_in="columns"))
    names = [
        name for name in dict.fromkeys([*first.names, *rest.names]) if name in left_out or name in rest.names
    ]

    @damaged("Parquet file", pa.ArrowException)
    def read(chosen: Ints) -> Floats:
        wanted, values = [names[at] for at in chosen], np.empty((rows, len(chosen)), order="F")
        found = file.read([name for name in wanted if name in left_out])
        for at, name in enumerate(wanted):
            values[:, at] = (
                found[name].to_numpy() if name in left_out else rest.values[:, rest.names.index(name)]
            )
        return values

    return replace(rest, values=whole(read, True, (rows, len(names)), rows * len(names)), names=tuple(names))


def _is_number(kind: Any) -> bool:
    return bool(types.is_floating(kind) or types.is_integer(kind))


def _as_plain(table: Any, options: Options) -> Plain:
    headings, columns = table.column_names, table.columns
    index = {
        name
        for name in (table.schema.pandas_metadata or {}).get("index_columns", [])
        if isinstance(name, str)
    }
    nested = [
        at
        for at, column in enumerate(columns)
        if types.is_nested(column.type) or types.is_binary(column.type)
    ]
    notes = (
        (f"Left out lists and binary columns: {preview([headings[at] for at in nested])}.",) if nested else ()
    )
    order = sorted(set(range(len(headings))) - set(nested), key=lambda at: (headings[at] not in index, at))
    if not order or table.num_rows == 0:
        raise DataError("It has no rows of data.")
    columns, indexed = [columns[at] for at in order], sum(headings[at] in index for at in order)
    headings = ["" if headings[at].startswith("__index_level_") else headings[at] for at in order]

    values, texts = np.empty((table.num_rows, len(order)), order="F"), {}

    def fill(share: range) -> None:
        for at in share:
            column = columns[at]
            if _is_number(column.type):
                row = 0
                for chunk in column.chunks:
                    values[row : row + len(chunk), at] = chunk.to_numpy(zero_copy_only=False)
                    row += len(chunk)
            elif (
                types.is_timestamp(column.type)
                or types.is_date(column.type)
                or types.is_duration(column.type)
            ):
                values[:, at] = as_table(pd.Series(column.to_pandas(date_as_object=False))).values[:, 0]
            elif types.is_decimal(column.type) or types.is_null(column.type):
                values[:, at] = column.cast(pa.float64())
            else:
                values[:, at], texts[at] = np.nan, column

    shares = pa.cpu_count() if table.num_rows > 10_000 else 1
    each(fill, [range(first, len(order), shares) for first in range(shares)])
    declared = positions(headings, options.text_columns)
    texts.update((at, columns[at]) for at in [*range(indexed), *id_columns(headings, values), *declared])
    strings = {at: texts[at].cast(pa.string()).fill_null("").to_numpy() for at in sorted(texts)}
    return Plain(headings, values, strings, notes=notes)
