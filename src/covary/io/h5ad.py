"""AnnData's .h5ad files. Only the chosen matrix and the two frames that label it are read."""

import warnings
from dataclasses import replace
from typing import Any

import h5py
import pandas as pd
from scipy import sparse

from covary.data.adapter import from_matrix
from covary.data.arrays import Matrix
from covary.data.errors import DataError
from covary.data.names import preview
from covary.data.stored import anndata_matrix
from covary.data.table import Table
from covary.io.labels import best_naming
from covary.io.limits import check_datasets, check_shape
from covary.io.options import Options, flag
from covary.io.source import Source, damaged


def read_h5ad(source: Source, file: Any, options: Options) -> Table:
    """Cells by genes from an open HDF5 file, with `obs` as annotations."""
    options.require_axis("columns")
    places = matrix_places(file)
    layer = options.layer or "X"
    if layer not in places:
        others = f"choose from {preview(list(places))} with {flag('layer')}" if places else "nor any layer"
        raise DataError(f"It has no matrix {layer!r}; {others}.")
    # anndata raises classes of its own, and warns of old layouts and repeated names, which are handled.
    with damaged("h5ad file", Exception), warnings.catch_warnings(action="ignore"):
        if file.attrs.get("encoding-type") == "anndata":
            matrix, obs, var = _read_parts(source, file, places[layer], options.in_pieces)
        else:
            matrix, obs, var = _read_old_layout(source, file, places[layer])
        if sparse.issparse(matrix):
            matrix.check_format(full_check=True)
            matrix.sum_duplicates()  # in place, which spares the adapter a copy
        table = labelled(matrix, obs, var, options)
    if options.layer is not None or len(places) == 1:
        return table
    note = f"This is X; {flag('layer')} chooses among the others: {preview(list(places)[1:])}."
    return replace(table, notes=(note, *table.notes))


def matrix_places(file: Any) -> dict[str, str]:
    """Where each of the file's matrices lies in it, by the name that `layer` gives it."""
    places = {"X": "X", **{name: f"layers/{name}" for name in file.get("layers", ())}}
    places.setdefault("raw", "raw/X" if "raw" in file else "raw.X")
    return {name: place for name, place in places.items() if place in file}


def labelled(matrix: Matrix, obs: pd.DataFrame, var: pd.DataFrame, options: Options) -> Table:
    """The matrix as a Table, with its genes named by whichever column of `var` has the names asked for."""
    if matrix.shape != (len(obs), len(var)):
        raise ValueError(f"the matrix is {matrix.shape}, for {len(obs):,} cells and {len(var):,} genes")
    texts = {str(name): column for name, column in var.items() if not pd.api.types.is_numeric_dtype(column)}
    namings: dict[str, Any] = {"": var.index, **texts}
    naming = best_naming(namings, options.wanted)
    table = from_matrix(matrix, namings[naming])
    notes = [f"The variables are named by the column {naming!r} of var."] if naming else []
    return replace(table, row_labels=obs.index, annotations=obs, notes=(*notes, *table.notes))


def _read_parts(
    source: Source, file: Any, place: str, in_pieces: bool
) -> tuple[Matrix, pd.DataFrame, pd.DataFrame]:
    from anndata.io import read_elem, sparse_dataset

    parts = [file[name] for name in (place, "obs", "raw/var" if place.startswith("raw") else "var")]
    check_datasets(*parts[in_pieces:])
    obs, var = map(read_elem, parts[1:])
    if not in_pieces:
        return read_elem(parts[0]), obs, var
    # This handle keeps the file open for as long as the table lives.
    item = h5py.File(source.path_or_buffer(), "r")[place]
    matrix = item if isinstance(item, h5py.Dataset) else sparse_dataset(item)
    check_shape(*matrix.shape)
    stored = anndata_matrix(matrix)
    return replace(stored, read=damaged("h5ad file", Exception)(stored.read)), obs, var


def _read_old_layout(source: Source, file: Any, place: str) -> tuple[Matrix, pd.DataFrame, pd.DataFrame]:
    """Before anndata 0.8, a frame's categories could lie anywhere, so the file is read whole."""
    import anndata

    check_datasets(file)
    data = anndata.read_h5ad(source.path_or_buffer())
    if place.startswith("raw"):
        return data.raw.X, data.obs, data.raw.var
    return data.X if place == "X" else data.layers[place.removeprefix("layers/")], data.obs, data.var
