import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from screens import R, assert_same, related

import covary as cv
from covary.cli.app import main
from covary.data.stored import Stored
from covary.dependence import binned


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    pieces = Stored.pieces
    monkeypatch.setattr(Stored, "pieces", lambda self, _: pieces(self, 9000))
    monkeypatch.setattr("covary.screening.budget._MOST_READ", 20_000)


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_matrix, sparse.csc_matrix])
def test_h5ad_in_pieces(storage, tmp_path):
    counts = R(0).poisson(np.exp(related(300, 220) / 2 - 1)).astype("f4")
    obs = pd.DataFrame({"batch": np.tile(["a", "b", "c"], 100)}).rename(index=str)
    anndata.AnnData(storage(counts), obs=obs).write_h5ad(path := tmp_path / "cells.h5ad")
    stored, whole = cv.read(path, in_pieces=True), cv.read(path)
    choice = {"where": ["batch!=b", "7<=3"], "exclude": "1*", "detected_in": 50, "most_variable": 60}
    assert isinstance(cv.select(stored, **choice).values, Stored)
    assert_same(cv.screen(cv.select(stored, **choice)), cv.screen(cv.select(whole, **choice)))
    for options in ({"given": "batch"}, {"by": "batch", "variables": [9, 3, 5], "fdr": 1}):
        assert_same(cv.screen(stored, **options), cv.screen(whole, **options))
    assert_same(cv.screen(anndata.read_h5ad(path, backed="r")), cv.screen(whole))
    assert cv.normalise(stored).to_numpy() == pytest.approx(cv.normalise(whole).to_numpy())


def test_parquet_in_pieces(tmp_path, capsys):
    frame = pd.DataFrame(related(5000, 9) * 3.0 ** np.arange(9), columns=list("abcdefghi"))
    frame = frame.mask(R(0).random(frame.shape) < 0.02).assign(
        k=np.repeat(list("xyzw"), 1250), n=R(1).poisson(3, 5000)
    )
    frame.rename(index="cell{}".format).to_parquet(path := tmp_path / "table.parquet")
    stored = cv.read(path, in_pieces=True)
    assert isinstance(stored.values, Stored)
    pd.testing.assert_frame_equal(stored.to_pandas(), cv.read(path).to_pandas())
    assert_same(cv.screen(stored, given="k"), cv.screen(frame, given="k"))
    main(["screen", str(path), "--memory", "1GB", "--workers", "1"])
    assert "55 pairs" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"top": None}, r"need 3\d\d\.\d+ GB.*--top"),
        ({"memory": "0.1GB"}, "limit is 0.10"),
        ({"memory": "lots"}, "size"),
    ],
)
def test_what_cannot_fit_is_refused(options, message):
    with pytest.raises(cv.DataError, match=message):
        cv.screen(np.ones((10, 50_000)), **{"memory": "64GB", **options})


def test_curves_that_cannot_fit_are_refused():
    values = related(200_000, 3)
    cv.screen(values, memory="0.65GB", workers=1)
    with pytest.raises(cv.DataError, match="covariates fixed would need"):
        cv.screen(values, given="x0", memory="0.65GB", workers=1)


def test_a_few_dense_columns_among_many_sparse_ones_are_binned_apart():
    dense = sparse.csc_array(R(0).poisson(2, (20_000, 50)).astype("f4"))
    values = sparse.hstack([dense, sparse.csc_array((20_000, 30_000), dtype="f4")], format="csc")
    assert max(values[:, block].nnz for block in binned._blocks(values, 60_000)) < 2 * 60_000
