import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import covary as cv

R = np.random.default_rng


def cells(rows=600, genes=300):
    """Counts that share only their depth."""
    rng = R(0)
    return rng.poisson(rng.lognormal(0, 0.6, (rows, 1)) * rng.lognormal(-0.5, 1.5, genes))


@pytest.mark.parametrize(
    "prepare",
    [
        np.asarray,
        sparse.csr_array,
        lambda counts: pd.DataFrame(1.0 * counts),
        np.log1p,
        lambda counts: 1e4 * counts / counts.sum(axis=1, keepdims=True),
        lambda counts: np.log1p(1e4 * counts / counts.sum(axis=1, keepdims=True)),
    ],
)
def test_depth_is_held_fixed_however_counts_come(prepare):
    data = prepare(cells())
    result = cv.screen(data)
    assert "sequencing depth" in result.summary()
    assert result.significant <= 3
    assert cv.screen(data, given=None).significant > 30


def test_depth_comes_from_all_genes():
    counts = cells()
    chosen = np.argsort(-counts.sum(axis=0))[:12].tolist()
    assert cv.screen(counts, variables=chosen).significant <= 1
    assert cv.screen(cv.select(counts, chosen)).given.startswith("sequencing depth")


def test_recorded_depth_and_further_covariates():
    counts = cells()
    obs = pd.DataFrame({"n_counts": counts.sum(axis=1), "batch": np.tile(["a", "b"], 300)}).rename(index=str)
    data = anndata.AnnData(counts[:, :20].astype("f4"), obs=obs)
    assert cv.screen(data, given="batch").given == "sequencing depth (n_counts) and batch"
    assert cv.screen(data, given=["none", "batch"]).given == "batch"


def test_few_rows_are_divided_by_size_factors():
    assert "size factors" in cv.screen(20 * cells(9)).given


@pytest.mark.parametrize(
    "values",
    [R(0).normal(8, 1, (60, 400)), R(0).integers(3, size=(60, 400)), R(0).poisson(300, (900, 12))],
    ids=["microarray", "genotypes", "cytometry"],
)
def test_other_data_has_no_depth(values):
    assert cv.screen(values).given == ""


@pytest.mark.parametrize(
    ("file", "has_depth"),
    [
        ("flow/hsct.csv.gz", False),
        ("flow/data1.fcs", False),
        ("introns/human_introns.tsv.gz", False),
        ("quirks/GSE42872_series_matrix.txt.gz", False),
        ("quirks/Leukemia_hgu95av2.gct.gz", False),
        ("who/WHO.csv", False),
        ("quirks/featurecounts_counts.txt", True),
        ("pbmc68k_reduced/10x_pbmc68k_reduced.h5ad", True),
        ("pbmc_facs/pbmc_facs.h5ad", True),
    ],
)
def test_real_files(shared_data, file, has_depth):
    assert (cv.read(shared_data / file).depth is not None) == has_depth


@pytest.mark.parametrize("drive", [np.exp, np.square, lambda z: np.sin(3 * z), lambda z: 1.0 * (z > -0.4)])
def test_a_continuous_covariate_leaves_no_dependence(drive):
    rng = R(1)
    z = rng.normal(size=(2500, 1))
    pairs = cv.screen(drive(z) + 0.3 * rng.normal(size=(2500, 70)), given=z, fdr=1).pairs
    assert 0.03 < (pairs.pvalue <= 0.05).mean() < 0.07


@pytest.mark.parametrize("seed", range(3))
def test_small_studies(seed):
    rng = R(seed)
    z, group, noise = rng.normal(size=(60, 1)), rng.integers(2, size=(60, 1)), rng.normal(size=(60, 60))
    assert cv.screen(3 * z + noise > 0, given=z).significant <= 1
    assert cv.screen(4 * z * group + noise, given=np.c_[z, group]).significant <= 1


@pytest.mark.parametrize(("rows", "batches"), [(24, 8), (48, 12), (600, 150)])
def test_numbered_batches_are_categories(rows, batches):
    rng, batch = R(0), np.arange(rows) % batches
    values = 2 * rng.normal(size=(batches, 1))[batch] + rng.normal(size=(rows, 30))
    assert cv.screen(values, given=batch).significant == 0


def test_numbers_that_might_be_labels_are_pointed_out():
    assert "as quantities" in cv.screen(R(0).normal(size=(1000, 2)), given=np.arange(1000) // 2).notes[-1]


@pytest.mark.parametrize("size", [300, 1e6])
def test_a_large_column_among_the_genes_is_not_the_depth(size):
    assert cv.screen(np.c_[cells(), R(1).integers(size, 2 * size, 600)]).significant <= 3


def test_estimated_counts():
    counts = 9 * cells(100) + R(1).poisson(1, (100, 300))
    assert "estimated counts" in cv.screen(counts + R(2).random(counts.shape).round(2) * (counts > 0)).given


@pytest.mark.parametrize("rows", [12, 200])
@pytest.mark.parametrize("scale", ["log1p", "arcsinh"])
def test_a_transform_changes_no_pvalue(rows, scale):
    table = cv.select(30 * cells(rows) + R(1).poisson(5, (rows, 300)), range(8))
    plain, scaled = (cv.screen(data, fdr=1).pairs for data in (table, cv.transform(table, scale)))
    pd.testing.assert_frame_equal(plain, scaled)


def test_a_sorted_frame_is_not_paired_by_position():
    frame = pd.DataFrame(R(0).normal(size=(50, 3)), columns=list("abz"))
    with pytest.raises(cv.DataError, match="different orders"):
        cv.screen(frame[["a", "b"]].sort_values("a"), given=frame.z)


def test_an_idle_covariate_leaves_most_of_the_mi_of_a_pair_with_gaps():
    rng, found = R(0), []
    for _ in range(40):
        values = cv.Normal.bivariate(0, 0, 1, 1, 0.5).sample(400, rng)
        values[rng.random(values.shape) < 0.4] = np.nan
        found.append([cv.independence_test(*values.T, given).mi for given in (None, rng.normal(size=400))])
    plain, held = np.mean(found, axis=0)
    assert 2 / 3 * plain < held < plain


def test_dependence_survives_a_covariate():
    z, e, e2 = R(2).normal(size=(3, 800))
    found = cv.independence_test(3 * z + e, 3 * z - 0.5 * e + e2, given=z)
    assert found.shape == "decreasing"
    assert found.pvalue < 1e-15


def test_no_pair_rests_on_two_cells():
    rng = R(3)
    kind = np.repeat([0, 1], [2800, 200])
    marker, rare, twin = rng.poisson(20 * kind), np.zeros(3000), np.zeros(3000)
    marker[-2:], rare[-2:], twin[-2:] = 0, 1, 1
    assert cv.screen(np.c_[marker, rare, twin], given=kind, fdr=1).pairs.pvalue.min() > 0.05


def test_rows_without_a_covariate_are_counted():
    values = R(4).normal(size=(100, 3))
    values[:7, 2] = np.nan
    result = cv.screen(values, given="x2")
    assert result.rows == 93
    assert "7 of 100 rows" in result.notes[-1]
