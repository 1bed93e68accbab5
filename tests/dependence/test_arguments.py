import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from covary import DataError
from covary.dependence.arguments import paired_tables

X = np.array([1.0, 0, np.nan, 4])


def test_any_kind_of_data_becomes_dense_floats_with_its_gaps():
    x, y, given = paired_tables(sparse.csr_array(X[:, None]), np.arange(4, dtype=np.uint8), None)
    np.testing.assert_array_equal(x.values[:, 0], X)
    assert (x.names, y.names, y.values.dtype, given) == (("x",), ("y",), np.float64, None)


def test_a_list_of_covariates_keeps_each_one_s_kind():
    given = paired_tables(X, X, [X, pd.Series(list("abab"), name="batch"), list("uuvv")])[2]
    assert given.names == ("given[0]", "batch", "given[2]")
    assert given.levels == {"batch": ("a", "b"), "given[2]": ("u", "v")}


def test_a_list_with_one_entry_per_row_is_read_as_rows():
    assert paired_tables(X, X, list("abab"))[2].shape == (4, 1)
    assert paired_tables(X, X, [[1, 2]] * 4)[2].shape == (4, 2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((X, X[:3], None), "x has 4 rows but y has 3"),
        ((X, X, [X, X[:3]]), r"given\[1\] has 3"),
        ((X, [1, 2, -np.inf, 3], None), "'y' is infinite at position 2"),
        ((X, X, pd.Series([1, np.inf, 1, 1], name="depth")), "'depth' is infinite"),
        ((X, X, "depth"), "values are needed"),
        ((np.empty((4, 0)), X, None), "x has no variables"),
        ((pd.Series(X, list("abcd")), pd.Series(X, list("dcba")), None), "different orders"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(DataError, match=message):
        paired_tables(*arguments)
