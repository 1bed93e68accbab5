import numpy as np
import pandas as pd
import pytest

import covary as cv

DATA = pd.DataFrame({"a": [1.0, 2, 3], "donor": [7, 8, 7]}, ["01005", "1005", "LAL4"])


def test_sheet_is_joined_by_id_and_gaps_are_counted(tmp_path):
    path = tmp_path / "sheet.csv"
    path.write_text("age;name;type\n1,5;1005;T\n2,5;01005;B\n9;other;B\n")
    table = cv.annotate(DATA, path)
    np.testing.assert_array_equal(table.annotations["age"], [2.5, 1.5, np.nan])
    assert cv.select(table, where="type=B").row_labels.tolist() == ["01005"]
    assert "lacks 1 of the 3 rows: 'LAL4'" in table.notes[-2] and "Ignored 1 " in table.notes[-1]


def test_join_by_a_column():
    table = cv.annotate(DATA, pd.DataFrame({"a": [7, 8], "donor": [8, 7]}), on="donor")
    assert table.annotations.to_dict("list") == {"a (sheet)": [8, 7, 8]}


@pytest.mark.parametrize(
    ("data", "ids", "cause"),
    [
        (DATA, ["x", "y"], "No column"),
        (DATA, ["LAL4", "LAL4"], "repeats 'LAL4'"),
        (np.eye(2), ["0", "1"], "no ids"),
    ],
)
def test_doubtful_joins_are_refused(data, ids, cause):
    with pytest.raises(cv.DataError, match=cause):
        cv.annotate(data, pd.DataFrame({"type": ["B", "T"]}, ids))
