import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import covary as cv

KINDS = [np.array, sparse.csr_array, sparse.csc_array]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("scale", "options", "expected"),
    [
        ("log10", {}, np.log10),
        ("log2", {}, np.log2),
        ("log1p", {}, np.log1p),
        ("arcsinh", {}, lambda x: np.arcsinh(x / 5)),
        ("arcsinh", {"cofactor": 150}, lambda x: np.arcsinh(x / 150)),
    ],
)
def test_scales_in_double_precision(kind, scale, options, expected):
    values = np.arange(1.0, 13).reshape(4, 3)
    data = kind(values.astype(np.uint8))
    np.testing.assert_array_equal(cv.transform(data, scale, **options).to_numpy(), expected(values))
    one = cv.transform(data, scale, variables="x1", **options)
    np.testing.assert_array_equal(one.to_numpy(), np.where([0, 1, 0], expected(values), values))
    assert one.is_sparse == (kind is not np.array and scale in ("log1p", "arcsinh"))


def test_categories_and_the_input_are_left_alone():
    frame = pd.DataFrame({"type": ["B", "T"], "a": [10.0, 100]})
    assert cv.transform(frame, "log10").to_pandas().to_dict("list") == {"type": ["B", "T"], "a": [1, 2]}
    values = np.ones((2, 2))
    assert cv.transform(values, "log10").values.sum() == 0 and values.sum() == 4


def test_compensated_flow_data_gets_its_own_cofactor():
    np.testing.assert_array_equal(cv.transform([-300, 150], "arcsinh").values[:, 0], np.arcsinh([-2, 1]))


@pytest.mark.parametrize("kind", KINDS)
def test_zeros_on_a_log_scale(kind):
    counts = np.random.default_rng(0).poisson(1, (100, 2))
    with pytest.raises(cv.DataError, match=f"drop {np.sum(counts == 0)} of 200 values.*log1p"):
        cv.transform(kind(counts), "log10")
    table = cv.transform(kind(np.arange(100).reshape(50, 2)), "log10")
    assert np.isnan(table.values).sum() == 1
    assert "dropped 1 of 100 values" in table.notes[-1] and "log1p" in table.notes[-1]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("genes", [5, 300])
def test_normalise(kind, genes):
    counts = np.random.default_rng(0).poisson(np.linspace(1, 30, genes), (20, genes))
    counts[3] = 0
    depths = counts.sum(axis=1, keepdims=True)
    shares = counts / np.maximum(depths, 1)
    np.testing.assert_allclose(cv.normalise(kind(counts)).to_numpy(), shares * np.median(depths[depths > 0]))
    np.testing.assert_allclose(cv.normalise(kind(counts), total=1e4).to_numpy(), shares * 1e4)


def test_normalise_uses_the_whole_matrix_and_only_counts():
    counts = np.random.default_rng(0).poisson(np.linspace(1, 30, 300), (20, 300))
    two = cv.normalise(cv.select(counts, [0, 1]), total=1)
    np.testing.assert_allclose(two.values, counts[:, :2] / counts.sum(axis=1, keepdims=True))
    for done in (cv.normalise(counts), np.log1p(counts), counts - 5):
        with pytest.raises(cv.DataError, match="needs counts"):
            cv.normalise(done)
