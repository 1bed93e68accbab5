"""Joining a sample sheet to a table's rows."""

import os
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from covary.data.adapter import as_table, pick
from covary.data.arrays import Data
from covary.data.errors import DataError
from covary.data.names import preview, unique_names
from covary.data.table import Table
from covary.io.options import Options
from covary.io.plain import Plain
from covary.io.read import naming_file, read_content

_ON = "--metadata-on (on=)"


def annotate(data: Data, metadata: str | os.PathLike[str] | pd.DataFrame, *, on: str | None = None) -> Table:
    """The table with a sample sheet's columns among its annotations, joined by id and never by position.

    The sheet's id column is the one that holds most of the table's ids. Rows that the sheet lacks get missing
    values, and a note counts them.

    Args:
        data: A table, a frame whose index holds ids, or an AnnData.
        metadata: A frame, or a text, Excel or Parquet file, with one row per id.
        on: The table's column of ids, such as each cell's donor, if they are not its row labels.
    """
    table = as_table(data, in_pieces=True)
    if on is None and table.row_labels is None:
        raise DataError(f"The rows have no ids to join a sample sheet by; name a column with {_ON}.")
    ids = _as_ids(pd.Series(table.row_labels) if on is None else pick(table, on).to_pandas()[on])
    if isinstance(metadata, pd.DataFrame):
        has_ids = not isinstance(metadata.index, pd.RangeIndex)
        return _join(table, ids, metadata.reset_index(drop=not has_ids, allow_duplicates=True), on)
    with naming_file(metadata):
        content = read_content(metadata, Options())
        if not isinstance(content, Plain):
            raise DataError("A sample sheet must be delimited text, Excel or Parquet.")
        table = replace(table, notes=(*table.notes, *(f"Sample sheet: {note}" for note in content.notes)))
        return _join(table, ids, content.frame(range(len(content.headings))), on)


def _as_ids(column: "pd.Series[Any]") -> "pd.Series[Any]":
    """Ids as text, in which 7 and 7.0 are the same."""
    codes, labels = pd.factorize(column)
    texts = [
        f"{label:.0f}" if isinstance(label, float) and label.is_integer() else str(label) for label in labels
    ]
    return pd.Series(np.array([*texts, None], dtype=object)[codes])


def _join(table: Table, ids: "pd.Series[Any]", sheet: pd.DataFrame, on: str | None) -> Table:
    sheet = sheet.set_axis(list(unique_names(sheet.columns)), axis=1).drop_duplicates()
    wanted = set(ids.dropna())
    keys = {name: _as_ids(sheet[name]) for name in sheet.columns}
    own_name = on or getattr(table.row_labels, "name", None)
    shared = {name: len(wanted.intersection(column)) for name, column in keys.items()}
    # A column of the same name comes first, since ids such as 1, 2, 3 occur elsewhere too.
    key = own_name if shared.get(str(own_name)) else max(shared, key=shared.__getitem__, default=None)
    if key is None or not shared[key]:
        raise DataError(
            f"No column of the sample sheet ({preview(list(keys))}) holds the rows' ids "
            f"({preview(list(ids.dropna().unique()), 3)}). Correct them, or choose others with {_ON}."
        )
    used = keys[key].isin(wanted).to_numpy()
    index = pd.Index(keys[key][used])
    if not index.is_unique:
        repeats = list(index[index.duplicated()].unique())
        raise DataError(f"The column {key!r} repeats {preview(repeats)} with other facts; keep one row each.")
    joined = sheet[used].drop(columns=key).set_axis(index).reindex(ids)
    notes = [f"Joined {preview(list(joined.columns))} from the sample sheet by {key!r}."]
    if absent := list(ids[~ids.isin(index)]):
        notes.append(
            f"The sample sheet lacks {len(absent):,} of the {len(ids):,} rows: {preview(absent, 3)}."
        )
    if not used.all():
        notes.append(f"Ignored {np.sum(~used):,} rows of the sample sheet that are not in the data.")
    taken = set(table.all_names)
    if renamed := {name: f"{name} (sheet)" for name in joined.columns if name in taken}:
        notes.append(f"Names that were taken became {preview(list(renamed.values()))}.")
    joined = joined.rename(columns=renamed).reset_index(drop=True)
    if table.annotations is not None:
        joined = pd.concat([table.annotations.reset_index(drop=True), joined], axis=1)
    annotations = joined if table.row_labels is None else joined.set_axis(table.row_labels)
    return replace(table, annotations=annotations, notes=(*table.notes, *notes))
