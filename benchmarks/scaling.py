"""The screen on a Dask cluster, on data larger than its memory, and under Ctrl-C."""

import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster
from harness import best_times, report, run_sections
from scipy import sparse
from screen import in_new_process, pairs, related

import covary as cv


def cluster():
    values, steps = related(1000, 8000), []
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as workers, Client(workers) as client:
        pd.testing.assert_frame_equal(cv.screen(values, client=client).pairs, cv.screen(values).pairs)
        jobs = lambda: cv.screen(values, client=client), lambda: cv.screen(values, workers=2)
        far, near = best_times(*jobs, repeats=3, budget=20)
        cv.screen(values, client=client, progress=lambda *_: steps.append(time.process_time()))
    report("two one-thread workers: speed over two threads", near / far, at_least=0.8, detail=f"{far:.1f} s")
    report("a worker's thread: nanoseconds a pair, at 1,000 rows", 2e9 * far / pairs(8000))
    report("client and scheduler: milliseconds a tile", 1e3 * np.diff(steps).mean())


def write_atlas(path, rows, columns, share):
    rng, step = np.random.default_rng(0), 10_000
    means = rng.lognormal(0, 1, columns)
    anndata.AnnData(
        obs=pd.DataFrame(index=map(str, range(rows))), var=pd.DataFrame(index=map(str, range(columns)))
    ).write_h5ad(path)
    with h5py.File(path, "a") as file:
        for start in range(0, rows, step):
            rates = rng.lognormal(0, 0.4, (step, 1)) * means * share / means.mean()
            rates[:, :2] *= rng.gamma(0.5, 20, (step, 1))
            piece = sparse.csr_matrix(rng.poisson(rates).astype(np.float32))
            if start:
                anndata.io.sparse_dataset(file["X"]).append(piece)
            else:
                anndata.io.write_elem(file, "X", piece)


def atlas():
    with tempfile.TemporaryDirectory() as folder:
        data, output = Path(folder) / "atlas.h5ad", Path(folder) / "pairs.tsv"
        write_atlas(data, 500_000, 2000, 0.1)
        cap = "import resource; resource.setrlimit(resource.RLIMIT_DATA, (2 * 10**9,) * 2)"
        arguments = ["screen", str(data), "-o", str(output), "--memory", "2GB"]
        seconds, peak = in_new_process(f"{cap}; from covary.cli.app import main; main({arguments})")
        assert pd.read_csv(output, sep="\t").loc[0, ["x", "y"]].tolist() == [0, 1]
        detail = f"{seconds:.0f} s; the file is {data.stat().st_size / 1e9:.2f} GB"
    report("500,000 x 2,000, 90% zeros, under a cap: peak GB", peak, at_most=2, detail=detail)


def interrupt():
    waits = []
    with tempfile.TemporaryDirectory() as folder:
        values = related(20_000, 4000).astype(np.float32)
        np.save(data := Path(folder) / "data.npy", values.round())
        for delay in (1.5, 3, 6):
            line = [sys.executable, "-c", "from covary.cli.app import main; main()", "screen", data]
            with subprocess.Popen(line, stderr=subprocess.DEVNULL) as running:
                time.sleep(delay)
                start = time.perf_counter()
                running.send_signal(signal.SIGINT)
                assert running.wait() == 130
                waits.append(time.perf_counter() - start)
    report("Ctrl-C: longest seconds to stop", max(waits), at_most=2)


if __name__ == "__main__":
    run_sections(cluster, atlas, interrupt)
