"""How long `cv.read` takes beside the underlying library's own call, on tall and wide files.

python benchmarks/reading.py [FORMAT ...] [--shape tall] [--folder KEEP_FILES_HERE]
"""

import argparse
import gzip
import shutil
import tempfile
import tracemalloc
from pathlib import Path

import anndata
import flowio
import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
from harness import best_times, report
from pyarrow import csv, parquet
from scipy import io, sparse

import covary as cv

SHAPES = {"tall": (1_000_000, 20), "wide": (500, 50_000)}
# A sheet holds 16,384 columns, and writing twenty million cells takes minutes.
EXCEL_SHAPES = {"tall": (20_000, 20), "wide": (40, 10_000)}


def measurements(shape):
    return np.random.default_rng(0).lognormal(2, 1, shape).round(4)


def counts(shape):
    rng = np.random.default_rng(0)
    detected = rng.random(shape, dtype=np.float32) < 0.2
    return sparse.csr_array(rng.integers(1, 9, shape, dtype=np.int32) * detected)


def names(prefix, count):
    return [f"{prefix}{at}" for at in range(count)]


def frame(values):
    return pd.DataFrame(values, columns=names("v", values.shape[1]))


def arrow(values):
    return pa.table(list(np.ascontiguousarray(values.T)), names=names("v", values.shape[1]))


def write_csv(path, values):
    csv.write_csv(arrow(values), path)


def write_gzip(path, values):
    write_csv(path.with_suffix(""), values)
    with path.with_suffix("").open("rb") as plain, gzip.open(path, "wb", compresslevel=1) as compressed:
        shutil.copyfileobj(plain, compressed)


def write_gct(path, values):
    samples, genes = values.shape
    table = arrow(values.T).add_column(0, "Description", [["na"] * genes])
    with path.open("wb") as file:
        file.write(f"#1.2\n{genes}\t{samples}\n".encode())
        csv.write_csv(
            table.add_column(0, "Name", [names("g", genes)]), file, csv.WriteOptions(delimiter="\t")
        )


def write_h5ad(path, values):
    obs, var = (pd.DataFrame(index=names(*axis)) for axis in zip("cg", values.shape, strict=True))
    anndata.AnnData(values, obs, var).write_h5ad(path)


def write_mtx(path, values):
    io.mmwrite(path, values.T)
    path.with_name("barcodes.tsv").write_text("\n".join(names("c", values.shape[0])))
    path.with_name("genes.tsv").write_text("\n".join(names("g", values.shape[1])))


def write_tenx(path, values):
    genes = np.array(names("g", values.shape[1]), "S")
    lists = {"genes": genes, "gene_names": genes, "barcodes": np.array(names("c", values.shape[0]), "S")}
    arrays = {name: getattr(values, name) for name in ("data", "indices", "indptr")}
    with h5py.File(path, "w") as file:
        for name, array in {**lists, **arrays, "shape": values.shape[::-1]}.items():
            file.create_dataset(f"genome/{name}", data=array, compression="gzip", compression_opts=1)


def write_fcs(path, values):
    with path.open("wb") as file:
        flowio.create_fcs(file, values.ravel().tolist(), names("v", values.shape[1]))


def peer_mtx(path):
    lists = [pd.read_csv(path.with_name(name), header=None) for name in ("barcodes.tsv", "genes.tsv")]
    return io.mmread(path).T.tocsr(), lists


def peer_tenx(path):
    with h5py.File(path) as file:
        arrays = {name: item[()] for name, item in file["genome"].items()}
    matrix = sparse.csr_array((arrays["data"], arrays["indices"], arrays["indptr"]), arrays["shape"][::-1])
    return matrix, [pd.Index(arrays[name].astype(str)) for name in ("barcodes", "genes", "gene_names")]


def peer_csv(path, **options):
    return pd.read_csv(path, low_memory=False, **options)


# File name, values, writer, the library's own call, and that library.
FORMATS = {
    "csv": ("t.csv", measurements, write_csv, peer_csv, "pandas"),
    "csv.gz": ("t.csv.gz", measurements, write_gzip, peer_csv, "pandas"),
    "gct": ("t.gct", measurements, write_gct, lambda path: peer_csv(path, sep="\t", skiprows=2), "pandas"),
    "parquet": (
        "t.parquet",
        measurements,
        lambda path, values: parquet.write_table(arrow(values), path),
        pd.read_parquet,
        "pandas with pyarrow",
    ),
    "npy": ("t.npy", measurements, np.save, np.load, "NumPy"),
    "xlsx": (
        "t.xlsx",
        measurements,
        lambda path, values: frame(values).to_excel(path, index=False),
        lambda path: pd.read_excel(path, engine="calamine"),
        "pandas with calamine",
    ),
    "h5ad": ("t.h5ad", counts, write_h5ad, anndata.read_h5ad, "anndata"),
    "mtx": ("matrix.mtx", counts, write_mtx, peer_mtx, "SciPy"),
    "10x": ("t.h5", counts, write_tenx, peer_tenx, "h5py"),
    "fcs": ("t.fcs", measurements, write_fcs, lambda path: flowio.FlowData(path).as_array(), "FlowIO"),
}


def prepared(folder, kind, shape):
    """The path of a file of this format and shape, once it is known to be read correctly."""
    name, make, write, *_ = FORMATS[kind]
    path, values = folder / "{}-{}x{}".format(kind, *shape) / name, make(shape)
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        write(path, values)
    table = cv.read(path)
    assert table.shape == shape and abs(table.values - values).max() < 1e-3, f"{path} was misread"
    return path


def compare(folder, kind, aspect):
    *_, peer, library = FORMATS[kind]
    path = prepared(folder, kind, (EXCEL_SHAPES if kind == "xlsx" else SHAPES)[aspect])
    ours, theirs = best_times(lambda: cv.read(path), lambda: peer(path), budget=3)
    detail = f"{ours:.3f} s against {theirs:.3f} s"
    return report(f"{kind}, {aspect}: time over {library}'s", ours / theirs, at_most=1.3, detail=detail)


def peak_memory(path):
    """Bytes at the peak of reading, outside Arrow, plus the most that Arrow held."""
    pool, usual = pa.proxy_memory_pool(pa.default_memory_pool()), pa.default_memory_pool()
    pa.set_memory_pool(pool)
    tracemalloc.start()
    cv.read(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    pa.set_memory_pool(usual)
    return peak + pool.max_memory()


def growth(folder, aspect):
    """Four times the text should cost about four times as much."""
    shape = SHAPES[aspect]
    paths = [
        prepared(folder, "csv", size)
        for size in (tuple(n // 4 if n == max(shape) else n for n in shape), shape)
    ]
    small, large = best_times(*(lambda path=path: cv.read(path) for path in paths), budget=3)
    less, more = map(peak_memory, paths)
    return all(
        [
            report(f"csv, {aspect}: time for four times the size", large / small, at_most=5.5),
            report(
                f"csv, {aspect}: memory for four times the size",
                more / less,
                at_most=5,
                detail=f"{more / 1e6:,.0f} MB",
            ),
        ]
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("formats", nargs="*", default=[*FORMATS, "growth"])
    parser.add_argument("--shape", choices=SHAPES)
    parser.add_argument("--folder", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.folder or Path(scratch)
        for kind in arguments.formats:
            for aspect in [arguments.shape] if arguments.shape else SHAPES:
                if kind == "growth":
                    growth(folder, aspect)
                elif (kind, aspect) != ("fcs", "wide"):  # no cytometer has 50,000 channels
                    compare(folder, kind, aspect)


if __name__ == "__main__":
    main()
