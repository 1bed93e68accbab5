import anndata
import numpy as np
import pandas as pd
import polars as pl
import problems
import pytest
from scipy import sparse, stats
from screens import assert_same, mixed, related

import covary as cv
from covary.data.adapter import as_table
from covary.screening import collecting, plan
from covary.screening.candidates import BANDS, Bars
from covary.screening.job import bin_held, hold

R = np.random.default_rng
EVERY = {"fdr": 1, "top": None}


@pytest.mark.parametrize(
    "given",
    [None, R(2).normal(size=300), R(2).integers(3, size=300), [R(2).normal(size=300), np.arange(300) % 4]],
)
def test_each_pair_is_as_when_tested_alone(given):
    values = mixed(columns=20)
    pairs = cv.screen(values, given=given, **EVERY).pairs
    assert list(pairs) == ["x", "y", "n", "mi", "spearman", "shape", "pvalue", "log10_pvalue", "qvalue"]
    assert len(pairs) == 190
    assert pairs.mi.is_monotonic_decreasing
    for pair in pairs.itertuples():
        alone = cv.independence_test(values[:, int(pair.x[1:])], values[:, int(pair.y[1:])], given)
        assert (pair.n, pair.shape) == (alone.n, alone.shape)
        assert (pair.pvalue, pair.mi, pair.spearman) == pytest.approx(
            (alone.pvalue, alone.mi, alone.spearman)
        )


def test_rho_and_qvalues_agree_with_scipy():
    values = mixed()
    result = cv.screen(values, **EVERY)
    pairs, rho = result.pairs, pd.DataFrame(values).add_prefix("x").corr("spearman").stack()
    assert pairs.spearman.to_numpy() == pytest.approx(
        rho[list(zip(pairs.x, pairs.y, strict=True))].to_numpy()
    )
    excess = pairs.qvalue / stats.false_discovery_control(pairs.pvalue)
    assert excess.between(1 - 1e-12, 1.01).all()
    assert cv.screen(values, top=3).significant == (pairs.qvalue <= 0.05).sum() > 3


def test_every_container_gives_the_same_result():
    frame = pd.DataFrame(mixed().astype(np.float32)).add_prefix("x")
    values, expected = frame.to_numpy(), cv.screen(frame)
    cells = anndata.AnnData(sparse.csr_matrix(values), var=pd.DataFrame(index=frame.columns))
    for data in (
        values,
        np.asfortranarray(values, float),
        sparse.csc_array(values),
        cells,
        pl.from_pandas(frame),
    ):
        assert_same(cv.screen(data), expected)


@pytest.mark.parametrize(
    ("values", "options"),
    [
        (related(1000, 260), {}),
        (related(30, 260), {"rank_by": "pvalue"}),
        (related(4500, 210).round(1), {"rank_by": "nonlinear"}),
        (np.where(R(0).random((150, 260)) < 0.1, np.nan, related(150, 260)), {"rank_by": "normalized"}),
        (related(400, 260), {"given": R(5).normal(size=400), "top_per_variable": 2}),
        (related(200, 400), {"targets": range(150)}),
        (mixed(200, 700), {}),
    ],
)
def test_the_sieve_tiles_and_threads_change_nothing(values, options, monkeypatch):
    monkeypatch.setattr(plan, "_SIEVED_SIDE", 48)
    found = cv.screen(values, top=300, workers=3, **options)
    monkeypatch.setattr(plan, "_FEWEST_SIEVED", np.inf)
    assert_same(found, cv.screen(values, top=300, workers=1, **options))


@pytest.mark.parametrize("rows", [23, 300])
def test_the_sieve_counts_each_pair_in_its_own_cell(rows):
    rng = R(0)
    values = rng.normal(size=(rows, 2)) @ rng.normal(size=(2, 900)) + 0.4 * rng.normal(size=(rows, 900))
    job, columns = bin_held(*hold(as_table(values), None, None, None), 1), np.arange(900)
    closed = Bars(3.0, 0, np.full((1, BANDS), np.inf), np.full(BANDS, np.inf), np.inf)
    rough, exact = (
        job.tester(False)(plan.Tile(columns, columns, True, way), closed) for way in (True, False)
    )
    assert np.array_equal(rough.cells, exact.cells)
    assert np.array_equal(rough.counts, exact.counts)


@pytest.mark.parametrize("guess", [collecting.Guess(20, -np.inf), collecting.Guess(0, 0.5)])
def test_a_wrong_guess_at_the_cuts_loses_nothing(guess, monkeypatch):
    values = related(100, 300)
    monkeypatch.setattr(plan, "_SIEVED_SIDE", 48)
    expected = cv.screen(values, top=2000)
    monkeypatch.setattr(collecting.Collector, "revise_guess", lambda self: setattr(self, "guess", guess))
    assert_same(cv.screen(values, top=2000), expected)


@pytest.mark.parametrize("rank_by", ["mi", "normalized", "nonlinear", "pvalue"])
def test_pruning_keeps_what_filtering_every_pair_would(rank_by, monkeypatch):
    monkeypatch.setattr(plan, "_LARGEST_SIDE", 64)
    values = mixed(150, 450)
    every = cv.screen(values, rank_by=rank_by, **EVERY).pairs
    every = every[every.qvalue <= 0.05].reset_index(drop=True)
    pd.testing.assert_frame_equal(cv.screen(values, top=500, rank_by=rank_by).pairs, every.head(500))
    ends = pd.concat([every.x, every.y]).sort_index(kind="stable")
    best = every.loc[ends.groupby(ends).head(2).index.unique()].reset_index(drop=True)
    pd.testing.assert_frame_equal(cv.screen(values, top_per_variable=2, rank_by=rank_by).pairs, best)


def test_monotone_pairs_do_not_crowd_out_a_curved_one():
    rng = R(0)
    values = rng.normal(size=(400, 1)) + 0.2 * rng.normal(size=(400, 40))
    x = rng.normal(size=400)
    result = cv.screen(np.c_[values, x, np.abs(x) + rng.normal(size=400)], top=1, rank_by="nonlinear")
    assert result.pairs[["x", "y", "shape"]].to_numpy().tolist() == [["x40", "x41", "curved"]]


def test_targets_come_first_and_pair_once():
    result = cv.screen(related(100, 10), targets=["x7", 3], **EVERY)
    assert result.tested == len(result.pairs) == 17
    assert set(result.pairs.x) == {"x3", "x7"}


def test_constant_and_empty_columns_are_named():
    good = pd.DataFrame(related(6, 3), columns=list("abc"))
    result = cv.screen(good.assign(flat=0.1, empty=np.nan)[["flat", "empty", *"abc"]], **EVERY)
    assert result.skipped == {"flat": "constant", "empty": "no values"}
    assert_same(result, cv.screen(good, **EVERY))


@pytest.mark.parametrize("name", list(problems.independent_tables(R(0), 2)))
def test_pvalues_hold_on_independent_tables(name):
    result = cv.screen(problems.independent_tables(R(7), 200)[name], **EVERY)
    assert (result.pairs.pvalue <= 0.01).mean() <= 0.0125
    assert (result.pairs.qvalue <= 0.05).sum() <= 1


def test_when_nothing_is_significant_it_says_why():
    result = cv.screen(R(0).normal(size=(8, 300)))
    assert result.pairs.empty
    assert len(result.strongest) == 100
    assert "only 8 rows" in repr(result)


def test_groups_are_screened_apart():
    rng = R(0)
    x, kind = rng.normal(size=400), np.repeat(["up", "down"], 200)
    frame = pd.DataFrame({"x": x, "y": np.where(kind == "up", x, -x) + rng.normal(size=400), "kind": kind})
    result = cv.screen(frame, by="kind")
    assert result.pairs.set_index("group")["shape"].to_dict() == {"up": "increasing", "down": "decreasing"}
    assert_same(result.groups["up"], cv.screen(frame[:200], variables=["x", "y"]))
    assert len(result.comparison) == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"targets": "x11"}, "x1"),
        ({"given": "bath"}, "bath"),
        ({"given": [f"row{at // 2 + at % 2 * at}" for at in range(30)]}, "too few rows in each stratum"),
        ({"given": "x0", "targets": "x0"}, "both"),
        ({"fdr": 0}, "fdr"),
        ({"top": 0}, "top"),
        ({"rank_by": "size"}, "rank_by"),
        ({"by": "x0"}, "groups"),
        ({"variables": ["x0"]}, "Two usable"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(cv.DataError, match=message):
        cv.screen(related(30, 4), **options)
