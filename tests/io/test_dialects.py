"""Random tables, saved as people save them, come back as they were."""

import csv
import gzip
import io

import numpy as np
import pandas as pd
import pytest

import covary as cv

NAMES = ["MARCH1", "CD8 B", "p44/42", "größe", "dose, µg", "a;b", "5' UTR", 'say "x"', "Ø™½", "rate (%)", "w"]
GROUPS = ["B cell", "k__Bacteria;p__Firmicutes", "Zürich", "a, b", "wt"]


def random_table(rng):
    rows = int(rng.integers(8, 60))
    makers = [
        lambda: rng.normal(0, 10.0 ** rng.integers(-1, 5), rows).round(4),
        lambda: rng.lognormal(-12, 2, rows),
        lambda: rng.poisson(30, rows).astype(float),
    ]
    names = rng.choice(NAMES, rng.integers(2, 7), replace=False).tolist()
    frame = pd.DataFrame({name: makers[rng.integers(3)]() for name in names})
    frame.iloc[:, 1:] = frame.iloc[:, 1:].mask(rng.random((rows, len(names) - 1)) < 0.05)
    if rng.random() < 0.4:
        frame.insert(int(rng.integers(len(names))), "group", rng.choice(rng.choice(GROUPS, 3, False), rows))
    if rng.random() < 0.5:
        frame.index = pd.Index(
            [f"{at * 37:05d}" for at in range(rows)], name=rng.choice(["sample", "id", ""])
        )
    return frame


def random_dialect(frame, rng):
    def pick(*choices):
        return choices[rng.integers(len(choices))]

    delimiter = pick(",", ";", "\t", " ", "|")
    decimal = "." if delimiter == "," else pick(".", ",")
    missing = pick("NA", "NaN", "n/a", "#N/A", "null", *([] if delimiter == " " else ["", "."]))

    def spell(cell):
        if isinstance(cell, str):
            return cell
        return missing if np.isnan(cell) else repr(cell).removesuffix(".0").replace(".", decimal)

    labelled = frame.index.name is not None
    rows = [[frame.index.name] * labelled + list(frame.columns)]
    rows += [list(map(spell, row)) for row in frame.itertuples(index=labelled)]
    if labelled and not frame.index.name and (delimiter == " " or pick(True, False)):
        del rows[0][0]  # as R writes it
    text, quoting = io.StringIO(), pick(csv.QUOTE_MINIMAL, csv.QUOTE_MINIMAL, csv.QUOTE_ALL)
    separator = delimiter + ("" if delimiter == " " else pick("", "", " "))
    csv.writer(text, delimiter=delimiter, quoting=quoting, lineterminator="\n").writerows(rows)
    lines = text.getvalue().splitlines()
    if '"' not in text.getvalue():
        lines = [line.replace(delimiter, separator) for line in lines]
    lines.insert(int(rng.integers(2, len(lines))), pick("", "# checked, twice", "  "))
    above = pick(
        [], [], ["# made by hand; really", "#"], ["Table S1. Results of the second run in spring", ""]
    )
    ending = pick("\n", "\r\n", "\r")
    text = ending.join(above + lines) + pick("", ending, ending * 3)
    content = text.encode(pick("utf-8", "utf-8-sig", "utf-16", "cp1252"))
    return pick(bytes, bytes, gzip.compress)(content)


@pytest.mark.parametrize("seed", range(200))
def test_any_dialect_reads_back(read_text, seed):
    rng = np.random.default_rng(seed)
    frame = random_table(rng)
    found = read_text(random_dialect(frame, rng)).to_pandas()
    assert list(found.index) == list(frame.index)
    assert list(found.columns) == list(frame.columns)
    for name in frame:
        pd.testing.assert_series_equal(
            found[name].astype(frame[name].dtype), frame[name], check_index=False, check_exact=True
        )


@pytest.mark.parametrize("seed", range(100))
def test_mangled_text_is_read_or_refused_in_one_line(read_text, seed):
    rng = np.random.default_rng(seed)
    content = bytearray(random_dialect(random_table(rng), rng))
    for at in rng.integers(len(content), size=rng.integers(1, 12)):
        content[at : at + rng.integers(9)] = bytes(
            rng.choice(list(b'\n",;\t #.-e0\0'), rng.integers(3)).tolist()
        )
    try:
        table = read_text(bytes(content[: rng.integers(1, 2 * len(content))]))
    except cv.DataError as error:
        assert "\n" not in str(error)
    else:
        assert len(set(table.names)) == table.shape[1] > 0
