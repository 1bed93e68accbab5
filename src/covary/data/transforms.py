"""Changing the scale of variables, and dividing rows by their depth."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import Literal, TypeAlias

import numpy as np
from scipy import sparse

from covary.data.adapter import as_table
from covary.data.arrays import Array, Bools, Data, Floats, Matrix
from covary.data.depth import Scaling, Unlog
from covary.data.errors import DataError, check_choice
from covary.data.matching import match_names, no_match
from covary.data.names import Key, preview
from covary.data.pieces import stored, storing
from covary.data.table import Table

Scale: TypeAlias = Literal["log10", "log2", "log1p", "arcsinh"]

_FUNCTIONS = {"log10": np.log10, "log2": np.log2, "log1p": np.log1p, "arcsinh": np.arcsinh}
_INVERSES: dict[str, Unlog] = {
    "log10": partial(np.power, 10.0),
    "log2": np.exp2,
    "log1p": np.expm1,
    "arcsinh": np.sinh,
}
# A logarithm may lose a few stray values. Losing more would change what the data say.
_MOST_LOST, _MOST_LOST_FROM_ONE = 0.05, 0.5
_MASS_CYTOMETRY_COFACTOR, _FLOW_COFACTOR = 5.0, 150.0


def transform(
    data: Data, scale: Scale, *, cofactor: float | None = None, variables: Key | Iterable[Key] | None = None
) -> Table:
    """The table with its numeric variables on another scale. `log1p` and `arcsinh` keep it sparse.

    Values that have no logarithm become missing, and a note counts them. It is an error if they are more than
    5% of all values, or half of one variable's.

    Args:
        data: A table, frame, array, sparse matrix or AnnData.
        scale: "log10", "log2", "log1p" for ln(1 + x), or "arcsinh" for arcsinh(x / cofactor).
        cofactor: By default 5, as in mass cytometry, or 150 if there are values below -5, as in compensated
            flow cytometry.
        variables: Names or patterns of the variables to transform, if not all.
    """
    check_choice("scale", scale, _FUNCTIONS)
    if cofactor is not None and not (scale == "arcsinh" and 0 < cofactor < np.inf):
        raise DataError(
            f"cofactor={cofactor!r} is not valid; it must be positive, and applies only to arcsinh."
        )
    table = as_table(data)
    chosen = _numeric_columns(table, variables)
    wording: str = scale
    notes = [] if scale == "arcsinh" else _check_domain(table, chosen, scale)
    values = _writable(
        table.values.toarray() if table.is_sparse and scale in ("log10", "log2") else table.values
    )
    held, active = stored(values), _entries(values, chosen)
    if scale == "arcsinh":
        is_flow = np.any((held < -_MASS_CYTOMETRY_COFACTOR) & active)
        cofactor = cofactor or (_FLOW_COFACTOR if is_flow else _MASS_CYTOMETRY_COFACTOR)
        np.divide(held, cofactor, out=held, where=active)
        wording = f"arcsinh(x / {cofactor:g})"
    elif notes:
        held[(held <= _floor(scale)) & active] = np.nan
    _FUNCTIONS[scale](held, out=held, where=active)
    unit, names = cofactor or 1.0, frozenset(compress(table.names, chosen))
    scaling = Scaling(names, partial(_scaled, scale, unit), partial(_unscaled, scale, unit))
    depth = table.depth and replace(table.depth, scalings=(*table.depth.scalings, scaling))
    notes = [f"Took {wording} of {chosen.sum():,} variables.", *notes]
    return table.derive(values=values, notes=(*table.notes, *notes), _settled_depth=(depth,))


def _scaled(scale: Scale, unit: float, values: Array) -> Array:
    return np.asarray(_FUNCTIONS[scale](values / unit))


def _unscaled(scale: Scale, unit: float, values: Array) -> Array:
    return np.asarray(unit * _INVERSES[scale](values))


def normalise(data: Data, *, total: float | None = None) -> Table:
    """The counts divided by each row's depth, and scaled to `total`: by default, the median depth.

    For sequencing data the depth is that of the whole matrix, whatever has been selected since. For any other
    table it is the sum of its numeric variables.
    """
    if total is not None and not 0 < total < np.inf:
        raise DataError(f"total={total!r} is not valid; give a positive number.")
    table = as_table(data)
    chosen, depth = _numeric_columns(table, None), table.depth
    values = _writable(table.values)
    held, active = stored(values), _entries(values, chosen)
    if np.any(held < 0) or (depth is not None and (depth.unlog is not np.asarray or depth.scalings)):
        raise DataError(
            "Depth normalisation needs counts, but these values are already normalised, logged or scaled."
        )
    if depth is not None:
        totals = depth.totals
    else:
        known = np.where(np.isfinite(held) & active, held, 0)
        totals = storing(values, known).sum(axis=1)
    if not np.any(totals > 0):
        raise DataError("Every row has a depth of zero, so there is nothing to normalise.")
    total = total or float(np.median(totals[totals > 0]))
    divide_rows(values, totals / total, active)
    return table.derive(
        _settled_depth=(depth and replace(depth, unlog=None),),
        values=values,
        note=f"Normalised each row to a depth of {total:,.10g}.",
    )


def divide_rows(values: Matrix, divisors: Floats, entries: Array | bool = True) -> None:
    """Divide each row of a float64 matrix in place. Rows whose divisor is zero stay as they are."""
    divisors = np.where(divisors == 0, 1, divisors)
    spread = _per_entry(values, divisors, "csr") if sparse.issparse(values) else divisors[:, None]
    np.divide(stored(values), spread, out=stored(values), where=entries)


def _numeric_columns(table: Table, variables: Key | Iterable[Key] | None) -> Bools:
    names, unmatched = (table.names, []) if variables is None else match_names(table.names, variables)
    if unmatched:
        raise no_match(unmatched, table.names)
    chosen = set(names) - set(table.levels)
    return np.array([name in chosen for name in table.names], dtype=bool)


def _floor(scale: Scale) -> int:
    return -1 if scale == "log1p" else 0


def _check_domain(table: Table, chosen: Bools, scale: Scale) -> list[str]:
    """A note on the values that have no logarithm, or an error if they are many."""
    rows, floor = table.shape[0], _floor(scale)
    if table.is_sparse and floor == 0:
        lost = rows - storing(table.values, ~(table.values.data <= 0)).sum(axis=0)
    else:
        lost = (table.values <= floor).sum(axis=0)
    lost = lost * chosen
    if not lost.any():
        return []
    worst = [table.names[at] for at in np.argsort(-lost, kind="stable")[: np.count_nonzero(lost)]]
    has_negatives = np.any((stored(table.values) < 0) & _entries(table.values, chosen))
    total = rows * chosen.sum()
    values = f"{lost.sum():,} of {total:,} values, which are {floor} or less (in {preview(worst, 3)})"
    remedy = "arcsinh keeps them" if has_negatives else "log1p keeps them"
    if lost.sum() > _MOST_LOST * total or lost.max() > _MOST_LOST_FROM_ONE * rows:
        raise DataError(f"{scale} would drop {values}; {remedy}.")
    return [f"{scale} dropped {values}; {remedy}."]


def _writable(values: Matrix) -> Matrix:
    """A float64 copy of the values. A sparse one shares its indices with the original."""
    return storing(values, stored(values).astype(np.float64))


def _entries(values: Matrix, columns: Bools) -> Array | bool:
    """Which stored values are in these columns, as a mask that broadcasts."""
    if columns.all():
        return True
    return _per_entry(values, columns, "csc") if sparse.issparse(values) else columns


def _per_entry(matrix: Matrix, vector: Array, runs_in: str) -> Array:
    """One item for each stored value, from a vector along the axis that the format `runs_in` compresses."""
    return np.repeat(vector, np.diff(matrix.indptr)) if matrix.format == runs_in else vector[matrix.indices]
