"""HDF5 files, which hold either an AnnData or the output of Cell Ranger."""

from dataclasses import replace

import h5py

from covary.data.errors import DataError
from covary.data.names import preview
from covary.data.table import Table
from covary.io.h5ad import read_h5ad
from covary.io.limits import check_datasets
from covary.io.options import Options, flag
from covary.io.source import Source, damaged
from covary.io.tenx import read_tenx_group


def read_hdf5(source: Source, options: Options) -> Table:
    """The matrix of an .h5ad file or a 10x .h5 file, cells by genes."""
    errors = (KeyError, TypeError, RuntimeError, AttributeError, IndexError)
    with damaged("h5ad or 10x HDF5 file", *errors), h5py.File(source.path_or_buffer(), "r") as file:
        if "obs" in file and "var" in file:
            return read_h5ad(source, file, options)
        groups = [
            name for name, group in file.items() if isinstance(group, h5py.Group) and "barcodes" in group
        ]
        if not groups:
            raise DataError(f"It is HDF5, but neither h5ad nor a 10x matrix: it holds {preview(list(file))}.")
        if len(groups) > 1 and options.layer not in groups:
            raise DataError(f"It holds the genomes {preview(groups)}; choose one with {flag('layer')}.")
        if options.layer in groups:
            groups, options = [options.layer], replace(options, layer=None)
        check_datasets(file[groups[0]])
        return read_tenx_group(file[groups[0]], options)
