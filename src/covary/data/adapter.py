"""The one place where users' data becomes a Table."""

import sys
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types
from scipy import sparse

from covary.data.arrays import Data, Floats, Matrix
from covary.data.errors import DataError
from covary.data.names import Key, as_keys, default_names, positions, preview, unique_names
from covary.data.stored import Stored, anndata_matrix
from covary.data.table import Table


def as_table(data: Data, *, in_pieces: bool = False) -> Table:
    """A Table from a frame, a series, an array, a sparse matrix, an AnnData or a mapping of columns.

    Rows are observations; one-dimensional input is one variable. Numeric arrays are not copied. Values that
    are still in a file are read, unless the caller can take them `in_pieces`.
    """
    if _is_instance(data, "anndata", "AnnData"):
        data = _from_anndata(data)
    if isinstance(data, Table):
        return data if in_pieces else data.loaded()
    if isinstance(data, str | PathLike):
        raise DataError(f"Expected data but got the text {str(data)!r}; open a file with covary.read(path).")
    if sparse.issparse(data):
        values = _sparse_values(data)
        return Table(values, default_names(values.shape[1]))
    if is_polars := _is_instance(data, "polars", "DataFrame") or _is_instance(data, "polars", "Series"):
        data = data.to_pandas()
    has_index = isinstance(data, pd.DataFrame | pd.Series) and not is_polars
    if isinstance(data, pd.Series | pd.Categorical | pd.Index):
        data = pd.Series(data).to_frame(getattr(data, "name", None) or default_names(1)[0])
    if isinstance(data, Mapping):
        has_index = any(isinstance(column, pd.Series) for column in data.values())
        try:
            data = pd.DataFrame(dict(data))
        except ValueError as error:
            raise DataError(f"The columns do not form a table: {error}.") from error
    table = _from_frame(data) if isinstance(data, pd.DataFrame) else _from_array(data)
    return table if has_index else replace(table, row_labels=None)


def column_names(table: Table, keys: Key | Iterable[Key]) -> list[str]:
    """The names that `keys` stand for, among a table's variables and annotations."""
    keys, width, known = as_keys(keys), table.shape[1], table.all_names
    # Positions count among the variables alone, so that -1 is the last variable.
    return [
        known[at] for at in positions(known, [table.names[int(k)] if _within(k, width) else k for k in keys])
    ]


def pick(table: Table, keys: Key | Iterable[Key]) -> Table:
    """The named variables of a table, in the order given. A name may also be one of its annotations."""
    names, variables = column_names(table, keys), set(table.names)
    chosen = table.take_columns([name for name in names if name in variables])
    if table.annotations is None or len(chosen.names) == len(names):
        return chosen
    chosen = chosen.loaded()
    extra = _from_frame(table.annotations.rename(columns=str)[[n for n in names if n not in variables]])
    stack = sparse.hstack if chosen.is_sparse else np.hstack
    values = stack([chosen.values, sparse.csc_array(extra.values) if chosen.is_sparse else extra.values])
    joined = chosen.derive(
        values=sparse.csc_array(values) if chosen.is_sparse else values,
        names=chosen.names + extra.names,
        levels={**chosen.levels, **extra.levels},
    )
    return joined.take_columns(names)


def set_aside(table: Table, names: Collection[str]) -> Table:
    """The table with those of these names that are variables moved to its annotations."""
    moved = [name for name in table.names if name in names]
    if not moved:
        return table
    table = table.derive()
    annotations = table.take_columns(moved).to_pandas()
    if table.annotations is not None:
        earlier = table.annotations.drop(columns=moved, errors="ignore")
        annotations = pd.concat([earlier, annotations.set_axis(earlier.index)], axis=1)
    return table.take_columns([name for name in table.names if name not in names]).derive(
        annotations=annotations
    )


def numeric_values(table: Table) -> Floats:
    """A table's values in float64, refusing categorical variables, whose codes are not quantities."""
    if table.levels:
        raise DataError(f"These variables are not numeric: {preview(list(table.levels))}. Leave them out.")
    return table.to_numpy()


def named(table: Table, labels: Iterable[object]) -> Table:
    """The table under these names, with a note if repeats had to be numbered."""
    given = tuple(map(str, labels.tolist() if isinstance(labels, pd.Index) else labels))
    names = unique_names(given)
    renamed = [] if names == given else [new for old, new in zip(given, names, strict=True) if old != new]
    notes = (f"Repeated names were numbered: {preview(renamed)}.",) if renamed else ()
    return replace(table, names=names, notes=notes)


def from_matrix(matrix: Data, labels: Iterable[object]) -> Table:
    """A Table from a dense or sparse matrix, which is not copied, and the names of its columns."""
    if isinstance(matrix, Stored):
        return named(Table(matrix, ()), labels)
    return named(Table(_sparse_values(matrix), ()) if sparse.issparse(matrix) else as_table(matrix), labels)


def _within(key: Any, width: int) -> bool:
    return isinstance(key, int | np.integer) and -width <= int(key) < width


def _is_instance(data: Data, module: str, kind: str) -> bool:
    # An object's library is already imported, so there is no need to pay for importing it here.
    return module in sys.modules and isinstance(data, getattr(sys.modules[module], kind))


def _sparse_values(data: Any) -> Matrix:
    if data.ndim == 1:
        data = data.reshape((-1, 1))
    if data.dtype.kind not in "biuf":
        raise DataError(f"Values must be real numbers, not {data.dtype}.")
    values = sparse.csr_array(data) if data.format == "csr" else sparse.csc_array(data)
    if not data.format.startswith("cs") or not data.has_canonical_format:
        values = values.copy()
        values.sum_duplicates()
    return values


def _from_anndata(data: Any) -> Table:
    if data.X is None:
        raise DataError(f"This AnnData has no X; pass one of its layers ({preview(list(data.layers))}).")
    matrix = anndata_matrix(data.X) if data.isbacked and not data.is_view else data.X
    table = from_matrix(matrix, data.var_names)
    return replace(table, row_labels=data.obs_names, annotations=data.obs)


def _from_array(data: Any) -> Table:
    try:
        values = np.asanyarray(data)
    except ValueError as error:
        raise DataError("The rows have different lengths; give each row one value per variable.") from error
    if values.dtype.names:
        return _from_frame(pd.DataFrame(values))
    if values.ndim not in (1, 2):
        raise DataError(f"Data must be observations by variables, but has shape {values.shape}.")
    if values.dtype.kind not in "biuf":
        # NumPy turns a list that mixes text with numbers or NaN into text, so start again from the list.
        cells = np.array(data, dtype=object) if isinstance(data, list | tuple) else np.asarray(values)
        frame = pd.DataFrame(cells)
        return _from_frame(frame.set_axis(default_names(frame.shape[1]), axis=1))
    if np.ma.isMaskedArray(values):
        values = np.ma.filled(values.astype(np.float64), np.nan)
    values = np.asarray(values[:, None] if values.ndim == 1 else values, values.dtype.newbyteorder("="))
    return Table(values, default_names(values.shape[1]))


def _from_frame(frame: pd.DataFrame) -> Table:
    dtypes = set(frame.dtypes)
    levels: dict[int, tuple[str, ...]] = {}
    if dtypes and all(isinstance(dtype, pd.SparseDtype) and dtype.fill_value == 0 for dtype in dtypes):
        values = sparse.csc_array(frame.sparse.to_coo())  # type: ignore[attr-defined]
    elif all(isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in dtypes):
        values = frame.to_numpy()
    else:
        values = np.empty(frame.shape, order="F")
        for position, (_, column) in enumerate(frame.items()):
            values[:, position], labels = _encode(column)
            if labels is not None:
                levels[position] = labels
    table = named(Table(values, ()), frame.columns)
    return replace(
        table,
        levels={table.names[position]: labels for position, labels in levels.items()},
        row_labels=frame.index,
    )


def _encode(column: "pd.Series[Any]") -> tuple[Floats, tuple[str, ...] | None]:
    """A column as numbers, with its labels if it is categorical."""
    if column.dtype == object:
        column = column.convert_dtypes()
    if types.is_complex_dtype(column):
        raise DataError(f"Variable {column.name!r} holds complex numbers; use real ones.")
    if types.is_datetime64_any_dtype(column):
        column = column - pd.Timestamp(0, tz=column.dt.tz)
    if types.is_timedelta64_dtype(column):
        column = column.dt.total_seconds()
    kind = types.infer_dtype(column, skipna=True)
    if types.is_numeric_dtype(column) or kind in ("decimal", "mixed-integer-float", "empty"):
        return column.to_numpy(dtype=np.float64, na_value=np.nan), None
    if kind in ("mixed", "mixed-integer"):
        raise DataError(f"Variable {column.name!r} mixes text with other values; convert it to one kind.")
    codes, labels = pd.factorize(column, sort=True)
    return np.where(codes < 0, np.nan, codes), tuple(map(str, labels))
