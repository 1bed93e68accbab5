"""Array types used in signatures."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Bools: TypeAlias = NDArray[np.bool_]

#: A two-dimensional NumPy array, or a SciPy CSR or CSC array.
Matrix: TypeAlias = Any
#: Whatever `as_table` takes: a Table, a pandas or polars frame, an array, a sparse matrix or an AnnData.
Data: TypeAlias = Any
