"""Parquet files."""

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet, types

from covary.data.adapter import as_table
from covary.data.errors import DataError
from covary.data.names import positions, preview
from covary.io.grid import each
from covary.io.labels import id_columns
from covary.io.limits import check_memory, check_shape
from covary.io.options import Options
from covary.io.plain import Plain
from covary.io.source import Source, damaged


def read_parquet(source: Source, options: Options) -> Plain:
    """A plain table, in which an index that pandas stored labels the rows."""
    with damaged("Parquet file", pa.ArrowException), parquet.ParquetFile(source.path_or_buffer()) as file:
        check_shape(file.metadata.num_rows, file.metadata.num_columns)
        check_memory(16 * file.metadata.num_rows * file.metadata.num_columns)
        table = file.read()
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
            if types.is_floating(column.type) or types.is_integer(column.type):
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
    with damaged("Parquet file", pa.ArrowException):
        strings = {at: texts[at].cast(pa.string()).fill_null("").to_numpy() for at in sorted(texts)}
    return Plain(headings, values, strings, notes=notes)
