"""The screen's speed and memory, beside `scipy.stats.spearmanr` and `np.corrcoef` in the same run.

Name sections as arguments to run only those.
"""

import subprocess
import sys
import time

import numpy as np
from harness import SHARED_DATA, best_times, report, run_sections
from scipy import sparse, stats

import covary as cv
from covary.data.adapter import as_table


def related(rows, columns, seed=0):
    """Data in which most pairs are dependent, as in real expression."""
    rng = np.random.default_rng(seed)
    return rng.normal(size=(rows, 5)) @ rng.normal(size=(5, columns)) + 2 * rng.normal(size=(rows, columns))


def noise(rows, columns, seed=0):
    return np.random.default_rng(seed).normal(size=(rows, columns))


def pairs(columns):
    return columns * (columns - 1) // 2


def checked_screen(values, **options):
    """The screen, after checking its best pair against SciPy."""
    best = cv.screen(values[:, :40], **options).strongest.iloc[0]
    x, y = (as_table(values[:, [int(name[1:])]]).to_numpy() for name in (best.x, best.y))
    assert "given" in options or np.isclose(best.spearman, stats.spearmanr(x, y, nan_policy="omit").statistic)
    return lambda: cv.screen(values, **options)


def against_spearman(what, values, target):
    jobs = checked_screen(values), lambda: stats.spearmanr(values), lambda: np.corrcoef(values, rowvar=False)
    ours, theirs, floor = best_times(*jobs, repeats=3, budget=5)
    detail = f"{ours:.2f} s; {ours / floor:.1f}x np.corrcoef's time"
    report(f"{what}: speed over spearmanr", theirs / ours, at_least=target, detail=detail)


def dense():
    against_spearman("1,000 x 4,000, independent", noise(1000, 4000), 4)
    against_spearman("1,000 x 4,000, related", related(1000, 4000), 4)


def tall():
    against_spearman("20,000 x 1,000, independent", noise(20_000, 1000), 1)
    against_spearman("20,000 x 1,000, related", related(20_000, 1000), 1)


def small():
    against_spearman("200 x 30", related(200, 30), None)
    against_spearman("300 x 400", related(300, 400), 1)
    against_spearman("1,000 x 400", related(1000, 400), 1)
    against_spearman("1,000 x 1,000", related(1000, 1000), 1)


def leukemia():
    table = cv.read(next((SHARED_DATA / "leukemia_all").glob("*expr*")), variables_in="rows")
    some = table.to_numpy()[:, :4000]
    ours, theirs = best_times(lambda: cv.screen(table), lambda: stats.spearmanr(some), repeats=1)
    rate = pairs(table.shape[1]) / ours / (pairs(4000) / theirs)
    report("leukemia_all: pairs a second over spearmanr's", rate, at_least=4, detail=f"{ours:.1f} s")


def variants():
    values, rng = related(1000, 2000), np.random.default_rng(1)
    counts = rng.poisson(np.exp(values / 4 - 3))
    kinds = {
        "10% missing": (checked_screen(np.where(rng.random(values.shape) < 0.1, np.nan, values)), 3),
        "given one covariate": (checked_screen(values, given=rng.normal(size=1000)), 3),
        "tied": (checked_screen(np.round(values / 2)), None),
        "sparse counts": (checked_screen(sparse.csr_array(counts), given=None), None),
        "Fortran order": (checked_screen(np.asfortranarray(values)), None),
        "float32": (checked_screen(values.astype(np.float32)), None),
    }
    plain, *times = best_times(checked_screen(values), *(job for job, _ in kinds.values()), repeats=2)
    for (name, (_, most)), seconds in zip(kinds.items(), times, strict=True):
        report(f"1,000 x 2,000, {name}: time over the plain time", seconds / plain, at_most=most)


def growth():
    sizes = (100, 1000, 10_000, 100_000)
    times = best_times(*(checked_screen(related(rows, 400)) for rows in sizes), repeats=2)
    for rows, before, after in zip(sizes[1:], times[:-1], times[1:], strict=True):
        report(f"400 columns, {rows:,} rows: time over that for a tenth", after / before, at_most=10)
    report("400 columns: time at 100,000 rows over that at 100", times[-1] / times[0], at_most=1000)


def in_new_process(code):
    """Seconds and peak gigabytes, start-up included."""
    peak = "import re; print(re.search(r'VmHWM:\\s*(\\d+)', open('/proc/self/status').read())[1])"
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", f"{code}\n{peak}"], check=True, capture_output=True, text=True
    )
    return time.perf_counter() - start, int(done.stdout.split()[-1]) * 1024 / 1e9


def command(file):
    return in_new_process(f"from covary.cli.app import main; main(['screen', {str(SHARED_DATA / file)!r}])")


def memory():
    draw = "r = np.random.default_rng(0); x = r.normal(size=(1000, 20000)); x += r.normal(size=(1000, 1))"
    seconds, peak = in_new_process(f"import numpy as np, covary; {draw}; covary.screen(x)")
    report("1,000 x 20,000, all pairs dependent: peak GB", peak, at_most=1.5, detail=f"{seconds:.0f} s")


def files():
    for file in ("who/WHO.csv", "dream5_net4/net4_expression_data.tsv.gz"):
        seconds, peak = command(file)
        report(f"covary screen {file}: seconds", seconds, detail=f"peak {peak:.2f} GB")


def cells():
    values = noise(1000, 4000)
    start = time.perf_counter()
    stats.spearmanr(values)
    theirs = pairs(4000) / (time.perf_counter() - start)
    seconds, peak = command("pbmc_facs/pbmc_facs.h5ad")
    rate = pairs(16_791) / seconds / theirs
    report(
        "covary screen pbmc_facs: pairs a second over spearmanr's",
        rate,
        at_least=3,
        detail=f"{seconds:.0f} s",
    )
    report("covary screen pbmc_facs: peak GB", peak, at_most=2)


if __name__ == "__main__":
    run_sections(dense, tall, small, leukemia, variants, growth, memory, files, cells)
