"""Each command from start to exit, and the first run on a machine."""

import os
import tempfile
import time

import numpy as np
import pandas as pd
from harness import SHARED_DATA, report, run_sections
from screen import in_new_process, related

import covary as cv

INTRONS = SHARED_DATA / "introns" / "human_introns.tsv.gz"
SPEARMAN = """
import numpy as np, pandas as pd; from scipy import stats
frame = pd.read_csv('table.csv'); found = stats.spearmanr(frame); x, y = np.triu_indices(frame.shape[1], 1)
q = stats.false_discovery_control(found.pvalue[x, y])
pairs = pd.DataFrame({'x': x, 'y': y, 'rho': found.statistic[x, y], 'q': q})
pairs.sort_values('q').head(100_000).to_csv('theirs.csv')
"""


def run(line, repeats=3):
    code = f"import sys; from covary.cli.app import main; sys.argv[1:] = {line.split()}; main()"
    return min(in_new_process(code) for _ in range(repeats))


def timed(what, line, at_most=None):
    seconds, peak = run(line)
    report(f"{what}: seconds", seconds, at_most=at_most, detail=f"peak {peak:.2f} GB")


def commands():
    timed("covary --help", "--help", 0.3)
    timed("covary pair on the introns, with its figure", f"pair {INTRONS} intron1 intron2 -o pair.png", 4)
    pd.DataFrame(related(100_000, 3), columns=list("abc")).to_csv("tall.csv", index=False)
    for family in ("normal", "mixture", "kde", "histogram"):
        timed(f"covary fit, 100,000 x 2, {family}", f"fit tall.csv a b --model {family} -o {family}.npz")
    timed("covary sample, 100,000 draws from the KDE", "sample kde.npz -n 100000 -o draws.csv")
    timed("covary density, 100,000 points under the KDE", "density kde.npz tall.csv -o density.csv")
    assert np.isclose(pd.read_csv("density.csv").outlier_pvalue.mean(), 0.5, atol=0.02)


def screens():
    for columns in (30, 400, 4000):
        pd.DataFrame(related(1000, columns)).add_prefix("v").to_csv("table.csv", index=False)
        (ours, peak), (theirs, their_peak) = run("screen table.csv -o ours.csv", 2), in_new_process(SPEARMAN)
        detail = f"{ours:.1f} s; peak {peak:.2f} GB against {their_peak:.2f}"
        report(
            f"covary screen, 1,000 x {columns:,}, x a SciPy script", theirs / ours, at_least=1, detail=detail
        )
    timed("covary network, 1,000 x 4,000", "network table.csv -o links.csv")


def page():
    values = related(20_000, 30)
    result, start = cv.screen(values), time.perf_counter()
    cv.report(result, values, "report.html", pairs=50)
    report("a report of 50 pairs, from 20,000 rows: seconds", time.perf_counter() - start, at_most=10)


def first_run():
    for line in (
        "demo",
        f"pair {INTRONS} intron1 intron2",
        f"screen {SHARED_DATA / 'spellman/Spellman.csv.gz'}",
    ):
        with tempfile.TemporaryDirectory() as cache:
            os.environ["NUMBA_CACHE_DIR"] = cache
            cold, warm = run(line, 1)[0], run(line, 1)[0]
        report(f"first covary {line.split()[0]}: seconds compiling", cold - warm, at_most=20)
    del os.environ["NUMBA_CACHE_DIR"]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        run_sections(commands, screens, page, first_run)
