"""Excel, Parquet and .npy."""

import numpy as np
import pandas as pd
import pytest
import xlsxwriter

import covary as cv

FRAME = pd.DataFrame(
    {"MARCH1": [1.5, np.nan, 3.25, 4, 9], "01005": [7, 5, 3, 8, 1], "type": list("BTBTB")},
    pd.Index(["007", "s2", "s3", "s4", "s5"], name="sample"),
)


def assert_is_frame(table):
    found = table.to_pandas().astype({"type": object})
    pd.testing.assert_frame_equal(found, FRAME, check_dtype=False)


def test_excel_sheets_titles_and_margins(tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path, engine="xlsxwriter") as writer:
        writer.book.add_worksheet("Cover").write("A1", "Supplementary tables")
        FRAME.to_excel(writer, sheet_name="Data", startrow=3, startcol=1)
        writer.sheets["Data"].write("A1", "Table S1. What we measured")
        writer.sheets["Data"].write("K9", " ")
        FRAME[["01005"]].to_excel(writer, sheet_name="More")
    assert_is_frame(cv.read(path))
    assert "'Data'" in cv.read(path).notes[0]
    assert cv.read(path, sheet="More").names == cv.read(path, sheet=3).names == ("01005",)
    with pytest.raises(cv.DataError, match="Did you mean 'More'"):
        cv.read(path, sheet="more")


def test_excel_cell_in_the_far_corner_is_refused(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "far.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", 1)
        sheet.write("XFD1048576", 1)
    with pytest.raises(cv.DataError, match="GB"):
        cv.read(tmp_path / "far.xlsx")


def test_parquet(tmp_path):
    FRAME.astype({"type": "category", "01005": "Int8"}).to_parquet(tmp_path / "a.parquet", row_group_size=2)
    assert_is_frame(cv.read(tmp_path / "a.parquet"))


def test_parquet_index_is_never_a_variable(tmp_path):
    FRAME.set_axis(pd.Index([3, 9, 4, 1, 2], name="well")).to_parquet(tmp_path / "a.parquet")
    assert cv.read(tmp_path / "a.parquet").names == tuple(FRAME.columns)


def test_parquet_of_genes_in_rows(tmp_path):
    values = np.random.default_rng(0).random((3, 12))
    pd.DataFrame(values, ["ENSG00000001", "ENSG00000002", "ENSG00000003"]).rename(columns=str).to_parquet(
        tmp_path / "a"
    )
    np.testing.assert_array_equal(cv.read(tmp_path / "a").values, values.T)


@pytest.mark.parametrize("dtype", ["u1", ">f4", "f8"])
def test_npy(tmp_path, dtype):
    values = np.arange(6).reshape(3, 2).astype(dtype)
    np.save(tmp_path / "a.npy", values)
    np.testing.assert_array_equal(cv.read(tmp_path / "a.npy").values, values)
    np.testing.assert_array_equal(cv.read(tmp_path / "a.npy", variables_in="rows").values, values.T)
    assert cv.read(tmp_path / "a.npy").values.dtype.isnative


def test_npy_pickles_are_refused(tmp_path):
    np.save(tmp_path / "a.npy", np.array([{}], dtype=object))
    with pytest.raises(cv.DataError, match="pickled"):
        cv.read(tmp_path / "a.npy")
