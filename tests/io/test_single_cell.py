import gzip

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import io, sparse

import covary as cv

COUNTS = np.array([[0, 2, 1], [3, 0, 0], [0, 0, 5], [1, 1, 0]])
CELLS, SYMBOLS, IDS = ["c0", "c1", "c2", "c3"], ["CD4", "CD8", "CD3"], ["ENSG1", "ENSG2", "ENSG3"]
KINDS = ["Gene Expression", "Gene Expression", "Antibody Capture"]


def write_h5ad(path, kind=sparse.csr_matrix):
    obs = pd.DataFrame({"type": pd.Categorical(list("BTBT")), "age": [1.5, 2, 3, 4]}, CELLS)
    data = anndata.AnnData(
        kind(COUNTS), obs, pd.DataFrame({"id": IDS}, SYMBOLS), layers={"twice": kind(2 * COUNTS)}
    )
    data.raw = data[:, :2].copy()
    data.write_h5ad(path)
    return path


def write_hdf5(path, version):
    matrix = sparse.csc_array(COUNTS.T)
    lists = {"features/name": SYMBOLS, "features/id": IDS, "features/feature_type": KINDS}
    lists = {"barcodes": CELLS, **(lists if version == 3 else {"gene_names": SYMBOLS, "genes": IDS})}
    with h5py.File(path, "w") as file:
        group = file.create_group("matrix" if version == 3 else "GRCh38")
        group.update({name: getattr(matrix, name) for name in ("data", "indices", "indptr", "shape")})
        group.update({name: np.array(texts, "S") for name, texts in lists.items()})
    return path


def write_folder(folder, version):
    inner = folder if version == 3 else folder / "hg19"
    inner.mkdir(parents=True)
    io.mmwrite(inner / "matrix.mtx", sparse.coo_array(COUNTS.T))
    features = zip(IDS, SYMBOLS, *[KINDS] * (version == 3), strict=True)
    (inner / ("features.tsv" if version == 3 else "genes.tsv")).write_text(
        "\n".join(map("\t".join, features))
    )
    (inner / "barcodes.tsv").write_text("\n".join(CELLS) + "\n")
    for path in list(inner.iterdir()) if version == 3 else ():
        path.with_name(f"{path.name}.gz").write_bytes(gzip.compress(path.read_bytes()))
        path.unlink()
    return folder


@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.csc_matrix, np.array])
def test_h5ad_layers(tmp_path, kind):
    path = write_h5ad(tmp_path / "a.h5ad", kind)
    for layer, expected in ((None, COUNTS), ("twice", 2 * COUNTS), ("raw", COUNTS[:, :2])):
        table = cv.read(path, layer=layer)
        np.testing.assert_array_equal(table.to_numpy(), expected)
        assert table.is_sparse == (kind is not np.array)
        assert table.names == tuple(SYMBOLS[: expected.shape[1]])
    with pytest.raises(cv.DataError, match="no matrix 'counts'; choose from 'X', 'twice', 'raw'"):
        cv.read(path, layer="counts")


def test_obs_columns_are_variables_when_named(tmp_path):
    frame = cv.select(cv.read(write_h5ad(tmp_path / "a.h5ad")), ["age", "CD4", "type"]).to_pandas()
    assert frame.to_dict("list") == {"age": [1.5, 2, 3, 4], "CD4": [0, 3, 0, 1], "type": list("BTBT")}


def test_gzipped_h5ad_by_gene_id(tmp_path, read_text):
    content = gzip.compress(write_h5ad(tmp_path / "a.h5ad").read_bytes())
    assert read_text(content, "a.h5ad.gz", wanted="ENSG2").names == tuple(IDS)


def test_old_h5ad_layout(shared_data):
    path = shared_data / "pbmc68k_reduced/10x_pbmc68k_reduced.h5ad"
    scaled, raw = cv.read(path), cv.read(path, layer="raw")
    assert scaled.shape == raw.shape == (700, 765)
    assert scaled.values.min() < 0 == raw.values.min() and raw.is_sparse
    assert raw.annotations["bulk_labels"].nunique() == 10


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("write", [write_hdf5, write_folder])
def test_cell_ranger(tmp_path, write, version):
    path = write(tmp_path / "run", version)
    table = cv.read(path)
    assert table.is_sparse and table.names == tuple(SYMBOLS) and list(table.row_labels) == CELLS
    np.testing.assert_array_equal(table.to_numpy(), COUNTS)
    assert cv.read(path, wanted="ENSG3").names == tuple(IDS)
    if version == 3:
        assert cv.read(path, layer="Antibody Capture").names == ("CD3",)
        assert table.depth.totals.tolist() == [2, 3, 0, 2]


def test_folder_of_mismatched_files(tmp_path):
    folder = write_folder(tmp_path / "run", 2)
    (folder / "hg19/barcodes.tsv").write_text("c0\n")
    with pytest.raises(cv.DataError, match="3 features and 1 barcodes"):
        cv.read(folder)


@pytest.mark.parametrize(("damage", "cause"), [("index", "damaged"), ("claim", "GB")])
def test_damaged_h5ad_is_refused(tmp_path, damage, cause):
    path = write_h5ad(tmp_path / "a.h5ad")
    with h5py.File(path, "r+") as file:
        if damage == "index":
            file["X/indices"][0] = 10**6
        else:
            del file["X"]
            file.create_dataset("X", (10**6, 10**6), "f4", chunks=(10, 10))
    with pytest.raises(cv.DataError, match=cause):
        cv.read(path)
