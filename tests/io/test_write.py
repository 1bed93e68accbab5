import csv
import gzip

import numpy as np
import pandas as pd
import pytest
from python_calamine import CalamineWorkbook

import covary as cv
from covary.io.atomic import replacing
from covary.io.write import check_output, write_frame

FORMULAS = ["=1+1", "+cmd|' /C calc'!A0", "-2+3", "@SUM(A1)", "\t=A1", " =A1"]
ORDINARY = ["MARCH1", "01005", "HLA-A", "-", "-1.5", "a, b", 'say "x"', "two\nlines", "CD4+", "größe"]


def named_frame():
    names = FORMULAS + ORDINARY
    return pd.DataFrame({"=x": names, "mi": -np.arange(len(names)) / 7})


@pytest.mark.parametrize(("name", "delimiter"), [("a.csv", ","), ("a.tsv", "\t"), ("a.tsv.gz", "\t")])
def test_only_formulas_are_escaped(tmp_path, name, delimiter):
    write_frame(named_frame(), tmp_path / name)
    with (gzip.open if name.endswith(".gz") else open)(
        tmp_path / name, "rt", newline="", encoding="utf-8"
    ) as file:
        header, *rows = csv.reader(file, delimiter=delimiter)
    assert header == ["'=x", "mi"]
    assert [row[0] for row in rows] == [f"'{formula}" for formula in FORMULAS] + ORDINARY
    assert [float(row[1]) for row in rows] == list(named_frame()["mi"])


def test_ordinary_names_are_not_quoted(tmp_path):
    write_frame(pd.DataFrame({"x": ["CD8 B"], "n": [3]}), tmp_path / "a.tsv")
    assert (tmp_path / "a.tsv").read_text() == "x\tn\nCD8 B\t3\n"


def test_excel_and_parquet_keep_every_name_as_text(tmp_path):
    for name in ("a.xlsx", "a.parquet"):
        write_frame(named_frame(), tmp_path / name)
    book = CalamineWorkbook.from_path(tmp_path / "a.xlsx")
    header, *rows = book.get_sheet_by_index(0, load_merged_cells=False).to_python()
    assert header == ["=x", "mi"]
    assert [row[0] for row in rows] == FORMULAS + ORDINARY
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "a.parquet"), named_frame())


@pytest.mark.parametrize(
    ("name", "cause"), [("a.doc", "format"), ("none/a.tsv", "does not exist"), ("", "folder")]
)
def test_bad_output_is_refused_early(tmp_path, name, cause):
    with pytest.raises(cv.DataError, match=cause):
        check_output(tmp_path / name)


def test_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "a.tsv"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "old"
