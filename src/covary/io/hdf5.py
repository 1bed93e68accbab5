"""HDF5 files, which hold either an AnnData or the output of Cell Ranger."""

import warnings
from dataclasses import replace
from typing import Any

import h5py
import pandas as pd
from scipy import sparse

from covary.data.adapter import as_table, named
from covary.data.errors import DataError
from covary.data.names import preview, suggestion
from covary.data.table import Table
from covary.io.labels import best_naming
from covary.io.limits import check_memory, check_shape
from covary.io.options import Options, flag
from covary.io.source import Source, damaged
from covary.io.tenx import read_tenx_group


def read_hdf5(source: Source, options: Options) -> Table:
    """The matrix of an .h5ad file or a 10x .h5 file, cells by genes."""
    errors = (KeyError, TypeError, RuntimeError, AttributeError, IndexError)
    with damaged("h5ad or 10x HDF5 file", *errors), h5py.File(source.path_or_buffer(), "r") as file:
        if "obs" in file and "var" in file:
            options.require_axis("columns")
            return _read_h5ad(source, file, options)
        groups = [
            name for name, group in file.items() if isinstance(group, h5py.Group) and "barcodes" in group
        ]
        if not groups:
            raise DataError(f"It is HDF5, but neither h5ad nor a 10x matrix: it holds {preview(list(file))}.")
        if len(groups) > 1 and options.layer not in groups:
            raise DataError(f"It holds the genomes {preview(groups)}; choose one with {flag('layer')}.")
        if options.layer in groups:
            groups, options = [options.layer], replace(options, layer=None)
        _check_size(file[groups[0]])
        return read_tenx_group(file[groups[0]], options)


def _read_h5ad(source: Source, file: Any, options: Options) -> Table:
    import anndata

    places = {"X": "X", **{name: f"layers/{name}" for name in file.get("layers", ())}}
    places.setdefault("raw", "raw/X" if "raw" in file else "raw.X")
    places = {name: place for name, place in places.items() if place in file}
    layer = options.layer or "X"
    if layer not in places:
        raise DataError(
            f"It has no matrix {layer!r}; choose one with {flag('layer')}. {suggestion(layer, list(places))}"
        )
    is_raw = places[layer].startswith("raw")
    with warnings.catch_warnings(action="ignore"):  # about old layouts and repeated names, both handled
        if file.attrs.get("encoding-type") == "anndata":
            parts = [file[place] for place in (places[layer], "obs", "raw/var" if is_raw else "var")]
            _check_size(*parts)
            matrix, obs, var = map(anndata.io.read_elem, parts)
        else:
            _check_size(file)
            data = anndata.read_h5ad(source.path_or_buffer())
            matrix = data.raw.X if is_raw else data.X if layer == "X" else data.layers[layer]
            obs, var = data.obs, data.raw.var if is_raw else data.var
    if matrix.shape != (len(obs), len(var)):
        raise ValueError(f"the matrix is {matrix.shape}, for {len(obs):,} cells and {len(var):,} genes")
    if sparse.issparse(matrix):
        matrix.check_format(full_check=True)
    namings = {
        "": var.index,
        **{name: var[name] for name in var if not pd.api.types.is_numeric_dtype(var[name])},
    }
    naming = best_naming(namings, options.wanted)
    table = named(as_table(matrix), namings[naming])
    notes = [f"The variables are named by the column {naming!r} of var."] if naming else []
    if options.layer is None and len(places) > 1:
        notes.append(f"This is X; {flag('layer')} chooses among the others: {preview(list(places)[1:])}.")
    return replace(table, row_labels=obs.index, annotations=obs, notes=(*notes, *table.notes))


def _check_size(*parts: Any) -> None:
    """A data set's shape is only a claim: unwritten chunks take no room in the file."""
    items = list(parts)
    for part in parts:
        if isinstance(part, h5py.Group):
            part.visititems(lambda _, item: items.append(item))
    check_memory(sum(item.nbytes for item in items if isinstance(item, h5py.Dataset) and item.shape))
    for item in items:
        shape = item.attrs.get("shape", item.attrs.get("h5sparse_shape", ()))
        if len(shape) == 2:
            check_shape(*map(int, shape))
