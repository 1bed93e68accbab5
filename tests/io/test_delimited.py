import io
import sys

import numpy as np
import pytest

import covary as cv

VALUES = [[1.5, 20], [2.25, 31], [4.0, 12], [0.5, 44], [7.75, 25]]
BODY = "1.5,20\n2.25,31\n4,12\n0.5,44\n7.75,25\n"


@pytest.mark.parametrize(
    "text",
    [
        "a,b\n" + BODY,
        "My results,\n,\na,b\n" + BODY + ",\n",
        "Operator,Ann\nDate,today\n\na,b\n" + BODY,
        "a,b\nmm,kg\n" + BODY,
        "a,b\nmm,-\n" + BODY,
        "a,b\n" + BODY + "\nSource: our own work\n",
        "a,b,,\n" + BODY.replace("\n", ",,\n"),
        ",a,b\n" + "".join(f"{at},{line}\n" for at, line in enumerate(BODY.split())),
        "name,a,b\n"
        + "".join(f"s{at},{line}\n" for at, line in enumerate(BODY.split()))
        + "Mean,3.2,26\nSD,2.8,12\n",
        "sep=;\na;b\n" + BODY.replace(",", ";").replace(".", ","),
        "# a b\n" + BODY.replace(",", " "),
        "   a    b\n" + "".join(f"{a:6} {b:5}\n" for a, b in VALUES),
    ],
)
def test_decoration_changes_nothing(read_text, text):
    table = read_text(text)
    assert table.names == ("a", "b")
    assert table.values.tolist() == VALUES


def test_names_stay_as_typed_and_repeats_are_numbered_visibly(read_text):
    table = read_text("01005,MARCH1,1e3,MARCH1\n1,2,3,4\n5,6,7,8\n")
    assert table.names == ("01005", "MARCH1", "1e3", "MARCH1 (2)")
    assert "MARCH1 (2)" in table.notes[0]


def test_no_row_is_lost_without_a_header(read_text):
    table = read_text(BODY)
    assert table.values.tolist() == VALUES
    assert "no header" in table.notes[0]
    assert read_text(BODY, header=True).names == ("1.5", "20")


def test_numeric_header_is_names(read_text):
    assert read_text("country,1990,1995\nPeru,1.5,2.5\nChad,3.5,1.25\nFiji,0.5,9.5\n").names == (
        "1990",
        "1995",
    )


@pytest.mark.parametrize("word", ["oops", "<0.1", "1.2.3"])
@pytest.mark.parametrize("heading", ["b", "protein"])
def test_stray_word_is_reported_with_its_line(read_text, word, heading):
    text = f"# note\n\n{heading},a\n" + "20,1.5\n31,2.5\n" * 2 + f"{word},3\n12,4\n"
    with pytest.raises(cv.DataError, match=f"'{word}' on line 8 .* '{heading}'"):
        read_text(text)
    assert np.isnan(read_text(text, missing=word).values[4, 0])


def test_declared_missing_and_text(read_text):
    table = read_text("a,batch\n-999,1\n-999.0,2\n3.5,1\n", missing="-999", text_columns="batch")
    np.testing.assert_array_equal(table.values[:, 0], [np.nan, np.nan, 3.5])
    assert table.levels == {"batch": ("1", "2")}


def test_dash_is_missing_among_numbers_but_a_strand_among_words(read_text):
    table = read_text("strand,a\n+,1\n-,2\n+,-\n-,4\n")
    assert table.levels["strand"] == ("+", "-")
    np.testing.assert_array_equal(table.values[:, 1], [1, 2, np.nan, 4])


@pytest.mark.parametrize(("mark", "other"), [(".", ","), (",", ".")])
def test_thousands_or_decimals_is_asked(read_text, mark, other):
    text = f"a\tb\n950\t1\n1{mark}200\t2\n12{mark}345\t3\n"
    with pytest.raises(cv.DataError, match=r"line 3 .*--decimal"):
        read_text(text)
    assert read_text(text, decimal=other).values[:, 0].tolist() == [950, 1200, 12345]
    assert read_text(text, decimal=mark).values[:, 0].tolist() == [950, 1.2, 12.345]


def test_three_fixed_decimals_are_not_thousands(read_text):
    assert read_text("a,b\n250.000,1\n1.200,2\n").values[:, 0].tolist() == [250, 1.2]


def test_units_and_dates_become_numbers(read_text):
    table = read_text("share,day\n5%,1970-01-02\n7.5%,1970-01-03\n5%,1970-01-02\n")
    assert table.values.tolist() == [[5, 86400], [7.5, 172800], [5, 86400]]


def test_ids_are_labels(read_text):
    table = read_text("PatientID,a,b,rownames\n7,1.5,2,1\n9,2.5,1,2\n12,0.5,3,3\n")
    assert table.names == ("a", "b")
    assert list(table.row_labels) == ["7", "9", "12"]


def test_file_of_many_chunks_with_a_quoted_break(read_text):
    values = np.random.default_rng(0).normal(size=(70_000, 2))
    lines = [f"{a!r},{b!r},x" for a, b in values.tolist()]
    for last in ("x", '"two\nlines"'):
        table = read_text("\n".join(["a,b,c", *lines[:-1], lines[-1][:-1] + last]))
        np.testing.assert_array_equal(table.values[:, :2], values)


def test_other_encoding_by_name(read_text):
    assert read_text(("遺伝子,b\n" + BODY).encode("shift_jis"), encoding="shift_jis").names[0] == "遺伝子"


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"a,b\n" + BODY.encode())))
    assert cv.read("-").values.tolist() == VALUES


def test_list_of_names(tmp_path):
    path = tmp_path / "genes.txt"
    path.write_bytes("# set\r\nCD4\tT cells\r\n\r\n 01005 \r\nCD8 B\r\n".encode("utf-16"))
    assert cv.read_names(path) == ["CD4", "01005", "CD8 B"]
    path.write_text("CD4, CD8\n")
    assert cv.read_names(path) == ["CD4", "CD8"]


@pytest.mark.parametrize("negative", ["(1.5)", "1.5-"])
def test_accounting_negatives_do_not_make_a_column_text(read_text, negative):
    rows = "".join(f"{at},{negative if at else 2.5}\n" for at in range(8))
    with pytest.raises(cv.DataError, match="line 3"):
        read_text(f"a,b\n{rows}".encode())
