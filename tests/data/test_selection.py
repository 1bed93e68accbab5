import numpy as np
import pandas as pd
import pytest
from matplotlib.path import Path
from scipy import sparse

import covary as cv
from covary.data import pieces

GENES = pd.DataFrame(np.eye(6), columns=["RPL3", "CD4", "MT-CO1", "CD8", "CD*", "x [nm]"])
PEOPLE = pd.DataFrame(
    {
        "type": ["B", "T", "B, naive", None, "T"],
        "age": [10, 20, 30, 40, np.nan],
        "a<b": [0.1, 1, 1, 0, 0],
    },
    list("vwxyz"),
)


@pytest.mark.parametrize(
    ("options", "names"),
    [
        ({"variables": ["CD8", 0, "CD8"]}, ["CD8", "RPL3"]),
        ({"variables": "C*"}, ["CD4", "CD8", "CD*"]),
        ({"variables": ["CD*", "x [nm]"]}, ["CD*", "x [nm]"]),
        ({"variables": r"CD\d"}, ["CD4", "CD8"]),
        ({"exclude": "^(RP[LS]|MT-)"}, ["CD4", "CD8", "CD*", "x [nm]"]),
        ({"variables": "CD?", "exclude": ["CD4", "CD8"], "keep": ["CD8", "RPL3"]}, ["CD8", "CD*", "RPL3"]),
        ({"variables": ["CD4", "CD99"], "skip_absent": True}, ["CD4"]),
    ],
)
def test_variables(options, names):
    pd.testing.assert_frame_equal(cv.select(GENES, **options).to_pandas(), GENES[names])


def test_what_is_dropped_is_counted():
    table = cv.select(GENES, ["CD?", "CD99"], exclude=["CD4", "mt-*"], where="RPL3=0", skip_absent=True)
    assert table.notes == (
        "Dropped 1 of 6 rows by RPL3=0.",
        "Not found: 1 of the names listed ('CD99').",
        "Dropped 3 of 6 variables that were not chosen.",
        "Nothing to exclude matches 'mt-*'.",
        "Dropped 1 of 3 variables that were excluded: 'CD4'.",
    )


@pytest.mark.parametrize(
    ("where", "rows"),
    [
        ("type=T", "wz"),
        ("type == B,T", "vwz"),
        ("type=B, naive", "x"),
        ("type!=T", "vx"),
        ("age>=20", "wxy"),
        ("age<20", "v"),
        ("age=20..30", "wx"),
        ("age=30..", "xy"),
        ("age!=10,20", "xy"),
        ("a<b=0.1", "v"),
        (["type=T", "age>0"], "w"),
        ({"type": ["B", "T"], "age": (None, 20)}, "vw"),
        ({"age": 40}, "y"),
    ],
)
def test_where(where, rows):
    assert "".join(cv.select(PEOPLE, where=where).row_labels) == rows


def test_typed_numbers_meet_single_precision():
    assert cv.select(np.float32([0.1, 0.2]), where="x0<=0.1").shape == (1, 1)


def test_concave_gate_agrees_with_matplotlib():
    points = np.random.default_rng(0).uniform(-1, 5, (2000, 2))
    corners = np.array([[0, 0], [4, 0], [4, 4], [2, 1], [-0.5, 4]])
    for gate in ("x0,x1: 0,0 4,0 4,4 2,1 -0.5,4", {"x0": corners[:, 0], "x1": corners[:, 1]}):
        np.testing.assert_array_equal(
            cv.select(points, gate=gate).values, points[Path(corners).contains_points(points)]
        )


@pytest.mark.parametrize("kind", [np.array, np.asfortranarray, sparse.csr_array, sparse.csc_array])
def test_detected_and_most_variable_agree_with_numpy(kind, monkeypatch):
    monkeypatch.setattr(pieces, "_ENTRIES", 100)
    rng = np.random.default_rng(0)
    values = rng.normal(size=(50, 30)) * (rng.random((50, 30)) < 0.4) + 3 * (np.arange(30) % 2)
    values[rng.random(values.shape) < 0.1] = np.nan
    detected = np.flatnonzero(np.sum(np.abs(values) > 0, axis=0) >= 20)
    varied = np.sort(np.argsort(-np.nanvar(values, axis=0, ddof=1))[:7])
    assert cv.select(kind(values), detected_in=20).names == tuple(f"x{at}" for at in detected)
    assert cv.select(kind(values), most_variable=7).names == tuple(f"x{at}" for at in varied)


def test_counts_are_ranked_by_regulation_and_keep_their_depth():
    rng = np.random.default_rng(0)
    rates = rng.lognormal(0, 0.5, (400, 1)) * np.r_[5, 500, np.full(298, 5)]
    rates[::2, 0] = 0
    counts = sparse.csr_array(rng.poisson(rates))
    for data in (counts, cv.transform(counts, "log1p"), cv.normalise(counts)):
        table = cv.select(data, most_variable=1)
        assert table.names == ("x0",) and table.is_sparse
        np.testing.assert_allclose(table.depth.totals, counts.sum(axis=1))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"variables": "Age"}, "Did you mean 'age'"),
        ({"variables": "^("}, "regular expression"),
        ({"variables": []}, "empty"),
        ({"exclude": "*"}, "leaves none"),
        ({"most_variable": 0}, "at least 1"),
        ({"where": "type=t"}, "Did you mean 'T'"),
        ({"where": "type>1"}, "no order"),
        ({"where": "age=old"}, "not a number"),
        ({"where": "age>99"}, "None of the 5 rows"),
        ({"where": "age"}, "not a condition"),
        ({"gate": "age,a<b: 0,0 1,1"}, "three or more corners"),
    ],
)
def test_slips_name_the_cause(options, cause):
    with pytest.raises(cv.DataError, match=cause):
        cv.select(PEOPLE, **options)
