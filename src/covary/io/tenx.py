"""Cell Ranger's feature-barcode matrices: Matrix Market folders and HDF5 groups."""

import io
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
from scipy import sparse

from covary.data.adapter import from_matrix
from covary.data.arrays import Matrix
from covary.data.errors import DataError
from covary.data.names import preview, suggestion
from covary.data.table import Table
from covary.io.labels import best_naming
from covary.io.limits import check_memory, check_shape
from covary.io.options import Options, flag
from covary.io.source import Source, damaged, open_source
from covary.io.text import decode

_GENES = "Gene Expression"


def find_matrix(folder: Path) -> Path:
    """The one matrix in a 10x folder, or in its genome's subfolder as Cell Ranger 2 wrote it."""
    for pattern in ("*matrix.mtx*", "*/matrix.mtx*"):
        found = {str(path).removesuffix(".gz"): path for path in sorted(folder.glob(pattern), reverse=True)}
        if len(found) > 1:
            names = sorted(str(path.relative_to(folder)) for path in found.values())
            raise DataError(f"It holds several matrices; name one of them: {preview(names)}.")
        if found:
            return next(iter(found.values()))
    raise DataError("It is a folder with no matrix.mtx in it; name a file, or a 10x matrix folder.")


def read_matrix_market(source: Source, options: Options) -> Table:
    """A matrix of features by barcodes, with the two lists that lie beside it."""
    from scipy.io import mminfo, mmread

    features, barcodes = _beside(source.path, "features", "genes"), _beside(source.path, "barcodes")
    with damaged("Matrix Market file", OverflowError):
        rows, columns, entries, *_ = mminfo(io.BytesIO(source.head(2**20)))
        if (rows, columns) != (len(features), len(barcodes)):
            raise DataError(
                f"The matrix is {rows:,} x {columns:,}, but there are {len(features):,} features and "
                f"{len(barcodes):,} barcodes. The three files must come from one run."
            )
        if 2 * entries > source.size:
            raise DataError(f"It is truncated: it claims {entries:,} entries in {source.size:,} bytes.")
        check_memory(32 * entries)
        matrix = mmread(_complete(source), spmatrix=False)
    width = min(min((line.count("\t") for line in features), default=0) + 1, 3)
    fields = [[line.split("\t")[at] for line in features] for at in range(width)]
    namings = {"symbols": fields[min(1, len(fields) - 1)], "ids": fields[0]}
    kinds = fields[2] if len(fields) > 2 else ()
    return _table(sparse.csr_array(matrix.T), barcodes, namings, kinds, options)


def read_tenx_group(group: Any, options: Options) -> Table:
    """The `matrix` group of Cell Ranger 3 and later, or a genome's group from Cell Ranger 2."""

    def strings(name: str) -> list[str]:
        return [item.decode() for item in group[name][()].tolist()]

    features, barcodes = map(int, group["shape"][()])
    check_shape(barcodes, features)
    matrix = sparse.csr_array(
        (group["data"][()], group["indices"][()], group["indptr"][()]), (barcodes, features)
    )
    matrix.check_format(full_check=True)
    matrix.sum_duplicates()  # in place: Cell Ranger leaves each cell's genes unsorted
    if "features" in group:
        namings = {"symbols": strings("features/name"), "ids": strings("features/id")}
        kinds = strings("features/feature_type")
    else:
        namings, kinds = {"symbols": strings("gene_names"), "ids": strings("genes")}, []
    if (len(group["barcodes"]), len(namings["symbols"])) != matrix.shape:
        raise ValueError("the lists of barcodes and features do not match the matrix")
    return _table(matrix, strings("barcodes"), namings, kinds, options)


def _complete(source: Source) -> Path | BinaryIO:
    """SciPy's parser needs the last line to have its end, and goes by the suffix of a path."""
    with source.open() as file:
        file.seek(-1, io.SEEK_END)
        if file.read() != b"\n":
            return io.BytesIO(source.read() + b"\n")
    return source.path_or_buffer() if source.path.suffix == ".mtx" else source.open()


def _beside(matrix: Path, *lists: str) -> list[str]:
    prefix = matrix.name.rpartition("matrix.mtx")[0]  # GEO puts the sample's accession first
    for path in (matrix.with_name(f"{prefix}{name}.tsv{ending}") for name in lists for ending in ("", ".gz")):
        if path.is_file():
            try:
                text = decode(open_source(path).read()).decode()
            except DataError as error:
                raise DataError(f"{path.name}: {error}") from error
            return list(filter(None, text.split("\n")))
    raise DataError(f"A 10x matrix needs {prefix}{lists[0]}.tsv or {prefix}{lists[0]}.tsv.gz beside it.")


def _table(
    matrix: Matrix,
    barcodes: list[str],
    namings: Mapping[str, Sequence[str]],
    kinds: Sequence[str],
    options: Options,
) -> Table:
    options.require_axis("rows")
    names, counts = namings[best_naming(namings, options.wanted)], Counter(kinds)
    row_labels, annotations, notes = pd.Index(barcodes, dtype=object), None, []
    if len(counts) > 1 and _GENES in counts:
        # Antibody and guide counts are separate libraries, so they are no part of a cell's depth.
        annotations = pd.DataFrame(
            {"total_counts": matrix @ (np.array(kinds) == _GENES).astype(float)}, row_labels
        )
    if options.layer is not None:
        if options.layer not in counts:
            nearest = suggestion(options.layer, [*counts] or [_GENES])
            raise DataError(f"It has no features of type {options.layer!r}. {nearest}")
        chosen = np.flatnonzero(np.array(kinds) == options.layer).tolist()
        notes.append(f"Left out {len(names) - len(chosen):,} features of other types.")
        matrix, names = matrix[:, chosen], [names[at] for at in chosen]
        annotations = annotations if options.layer == _GENES else None
    elif len(counts) > 1:
        listed = ", ".join(f"{count:,} {kind!r}" for kind, count in counts.items())
        notes.append(f"The features are {listed}; {flag('layer')} chooses one type.")
    table = from_matrix(matrix, names)
    return replace(table, row_labels=row_labels, annotations=annotations, notes=(*notes, *table.notes))
