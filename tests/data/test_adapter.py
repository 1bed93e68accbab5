import anndata
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import covary as cv
from covary.data.adapter import as_table, numeric_values, pick, set_aside
from covary.data.names import unique_names

VALUES = np.array([[0, 2.5], [3, 0], [1, 4]])


@pytest.mark.parametrize(
    "make",
    [
        np.array,
        np.ndarray.tolist,
        pd.DataFrame,
        pl.DataFrame,
        sparse.csr_matrix,
        sparse.csc_array,
        sparse.coo_array,
        anndata.AnnData,
        lambda values: pd.DataFrame(values).astype("Float64"),
        lambda values: pd.DataFrame(values).astype(pd.SparseDtype(float, 0)),
        lambda values: {"a": values[:, 0], "b": values[:, 1]},
    ],
)
def test_every_kind_of_data(make):
    np.testing.assert_array_equal(as_table(make(VALUES)).to_numpy(), VALUES)


def test_matrices_are_not_copied():
    matrix = sparse.csr_array(VALUES)
    assert np.shares_memory(as_table(VALUES).values, VALUES)
    assert np.shares_memory(as_table(matrix).values.data, matrix.data)


def test_repeated_sparse_entries_are_summed_without_touching_the_input():
    matrix = sparse.csr_array(([1.0, 2.0], [0, 0], [0, 2]), (1, 1))
    assert as_table(matrix).values.data.tolist() == [3]
    assert matrix.data.tolist() == [1, 2]


def test_categories_and_gaps():
    table = as_table(pd.DataFrame({"type": ["T", None, "B"], "n": pd.array([1, None, 3])}))
    assert table.levels == {"type": ("B", "T")}
    np.testing.assert_array_equal(table.values, [[1, 1], [np.nan, np.nan], [0, 3]])
    np.testing.assert_array_equal(as_table(np.ma.masked_equal([1, 2], 2)).values, [[1], [np.nan]])
    with pytest.raises(cv.DataError, match="'type'"):
        numeric_values(table)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("a.csv", "covary.read"),
        ([[1, 2], [3]], "different lengths"),
        (np.ones((2, 2, 2)), "shape"),
        (np.ones(2, complex), "complex"),
        ({"a": [1.5, "x"]}, "mixes text"),
    ],
)
def test_bad_data_names_the_cause(data, cause):
    with pytest.raises(cv.DataError, match=cause):
        as_table(data)


def test_numbering_repeats_makes_no_new_repeat():
    assert unique_names(["A", "A", "A (2)", "A"]) == ("A", "A (3)", "A (2)", "A (4)")


def test_variables_move_to_annotations_and_back():
    frame = pd.DataFrame({"a": [1.0, 2], "type": pd.Categorical(["T", "B"]), "b": [3.0, 4]}, ["r", "r"])
    table = set_aside(set_aside(as_table(frame), {"type"}), {"a"})
    assert table.names == ("b",)
    pd.testing.assert_frame_equal(pick(table, ["a", "type", -1]).to_pandas(), frame)
    with pytest.raises(cv.DataError, match="Did you mean 'type'"):
        pick(table, "Type")
