"""Turning the arguments `x`, `y` and `given` into tables that describe the same rows."""

from dataclasses import replace
from itertools import combinations

import numpy as np
from scipy import sparse

from covary.data.adapter import as_table
from covary.data.arrays import Data
from covary.data.errors import DataError
from covary.data.names import unique_names
from covary.data.table import Table


def paired_tables(x: Data, y: Data, given: Data | None) -> tuple[Table, Table, Table | None]:
    """Dense float64 tables with equally many rows, matched by position. Gaps stay, as NaN.

    `given` may also be a list of covariates, such as `[depth, batch]`. Unnamed variables are named after
    their argument, so that messages can point to them.
    """
    first, second = _dense(x, "x"), _dense(y, "y")
    covariates = {name: _dense(data, name) for name, data in _covariates(given, first.shape[0]).items()}
    _check_same_rows({"x": first, "y": second, **covariates})
    return first, second, side_by_side(list(covariates.values())) if covariates else None


def covariate_table(given: Data, table: Table) -> Table:
    """Covariates given as values, checked against the rows of `table`."""
    covariates = {name: _dense(data, name) for name, data in _covariates(given, table.shape[0]).items()}
    _check_same_rows({"The table": table, **covariates})
    return side_by_side(list(covariates.values()))


def _covariates(given: Data | None, rows: int) -> dict[str, Data]:
    if given is None:
        return {}
    if isinstance(given, str):
        raise DataError(f"given={given!r} is a name, but values are needed: pass the column, as for x and y.")
    if isinstance(given, list | tuple) and len(given) != rows and all(np.ndim(item) > 0 for item in given):
        return {f"given[{position}]": item for position, item in enumerate(given)}
    return {"given": given}


def _dense(data: Data, argument: str) -> Table:
    table = as_table(data)
    if table.shape[1] == 0:
        raise DataError(f"{argument} has no variables.")
    names = table.names
    if names == ("x0",):
        names = (argument,)
    elif isinstance(data, np.ndarray | list | tuple) or sparse.issparse(data):
        names = tuple(f"{argument}[:, {position}]" for position in range(len(names)))
    levels = {
        new: table.levels[old] for old, new in zip(table.names, names, strict=True) if old in table.levels
    }
    values = table.to_numpy()
    infinite = np.isinf(values)
    if infinite.any():
        row, column = np.argwhere(infinite)[0]
        raise DataError(
            f"Variable {names[column]!r} is infinite at position {row}. Set such values to NaN to leave "
            "them out; if they come from the log of zero, use log1p or the unlogged values."
        )
    return Table(values, names, levels, table.row_labels)


def _check_same_rows(tables: dict[str, Table]) -> None:
    for (one, first), (other, second) in combinations(tables.items(), 2):
        if first.shape[0] != second.shape[0]:
            raise DataError(
                f"{one} has {first.shape[0]:,} rows but {other} has {second.shape[0]:,}. "
                "Each needs one row per observation."
            )
        left, right = first.row_labels, second.row_labels
        if left is not None and right is not None and not left.equals(right) and left.isin(right).all():
            raise DataError(
                f"{one} and {other} have the same row labels in different orders. Match them with "
                ".loc[...], or pass .to_numpy() to pair the rows by position."
            )


def side_by_side(tables: list[Table]) -> Table:
    if len(tables) == 1:
        return tables[0]
    labels = [table.levels.get(name) for table in tables for name in table.names]
    names = unique_names(name for table in tables for name in table.names)
    levels = {name: known for name, known in zip(names, labels, strict=True) if known is not None}
    return replace(
        tables[0], values=np.hstack([table.values for table in tables]), names=names, levels=levels
    )
