"""Reading a file of any supported format."""

import os
from collections.abc import Iterable
from typing import Literal

import pandas as pd

from covary.data.adapter import as_table
from covary.data.table import Table


def read(
    path: str | os.PathLike[str],
    *,
    variables_in: Literal["rows", "columns"] | None = None,
    wanted: Iterable[str] = (),
) -> Table:
    """Read a CSV, TSV or h5ad file."""
    if str(path).endswith(".h5ad"):
        import anndata

        return as_table(anndata.read_h5ad(path))
    frame = pd.read_csv(path, sep="," if ".csv" in str(path) else "\t", low_memory=False)
    first = frame.iloc[:, 0]
    if first.name == "rownames" or (first.dtype == object and (variables_in == "rows" or first.is_unique)):
        frame = frame.set_index(frame.columns[0])
    return as_table(frame.select_dtypes("number").T if variables_in == "rows" else frame)
