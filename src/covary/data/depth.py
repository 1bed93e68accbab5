"""Recognising sequencing data, and each row's depth."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse

from covary.data.arrays import Array, Floats, Matrix

_RECORDED = ("n_counts", "total_counts", "nCount_RNA", "n_umi", "nUMI", "library_size", "lib.size")
_FEWEST_GENES = 200


@dataclass(frozen=True)
class Depth:
    """Each row's sequencing depth, and where it came from."""

    totals: Floats
    source: str

    def take(self, rows: Array) -> "Depth":
        return replace(self, totals=self.totals[rows])


def find_depth(values: Matrix, numeric: Sequence[bool], annotations: pd.DataFrame | None) -> Depth | None:
    """The depth recorded in the annotations, or else the row totals of a wide table of counts."""
    for name in _RECORDED:
        if annotations is not None and name in annotations:
            return Depth(annotations[name].to_numpy(dtype=float), name)
    if sum(numeric) < _FEWEST_GENES:
        return None
    stored = values.data if sparse.issparse(values) else values
    if not (np.all(stored >= 0) and np.all(stored == np.floor(stored))):
        return None
    return Depth(np.asarray(values @ np.asarray(numeric, dtype=float)), "total counts")
