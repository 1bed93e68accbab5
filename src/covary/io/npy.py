"""NumPy's .npy files."""

import math
from tokenize import TokenError

import numpy as np
from numpy.lib import format as npy

from covary.data.adapter import as_table
from covary.data.errors import DataError
from covary.data.table import Table
from covary.io.limits import check_memory, check_shape
from covary.io.options import Options
from covary.io.source import Source, damaged


def read_npy(source: Source, options: Options) -> Table:
    """An array of observations by variables. Pickled objects, which can run code, are refused."""
    with damaged(".npy file", EOFError, SyntaxError, TokenError), source.open() as file:
        read_header = (
            npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
        )
        shape, _, dtype = read_header(file)
        if dtype.hasobject:
            raise DataError(
                "It holds pickled Python objects, which are unsafe to open; save a numeric array."
            )
        claimed, present = math.prod(shape) * dtype.itemsize, source.size - file.tell()
        if claimed > present:
            raise DataError(
                f"It is truncated: the shape {shape} takes {claimed:,} bytes, but there are {present:,}."
            )
        check_memory(claimed)
        file.seek(0)
        values = np.load(file, allow_pickle=False)
    values = values.T if options.variables_in == "rows" else values
    if values.ndim == 2:
        check_shape(*values.shape)
    return as_table(values)
