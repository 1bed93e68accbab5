"""Every public operation and command on small, usual and ten-times-usual input: time, growth and memory.

The rows come from a known normal, so each answer is checked against the truth before it is timed. The other
scripts time the operations that have a peer.
"""

import io
import os
import tempfile

import matplotlib as mpl
import numpy as np
import pandas as pd
from commands import run
from harness import best_times, peak_megabytes, report, run_sections
from matplotlib import pyplot
from scipy import sparse
from screen import related

import covary as cv

mpl.use("agg")
SIZES = (1000, 10_000, 100_000)
# Ten times the rows may take this much longer: a sort's share, and falling out of the cache.
MOST_GROWTH = 16
TRUTH = cv.Normal.bivariate(0, 0, 1, 1, 0.6, names=["x", "y"])
MI, ENTROPY = -np.log(0.8), np.log(2 * np.pi * np.e * 0.8)


def grows(what, job, inputs, expected, within=0.0):
    """`job` turns an input into a number, which must be near the `expected` one."""
    for given in inputs:
        assert abs((found := float(job(given))) - expected) <= within, (what, found, expected)
    times = [best_times(lambda given=given: job(given), repeats=3, budget=1)[0] for given in inputs]
    listed = ", ".join(f"{1e3 * seconds:.3g}" for seconds in times)
    detail = f"{listed} ms; peak {peak_megabytes(lambda: job(inputs[-1])):.0f} MB"
    report(f"{what}: growth", times[2] / times[1], at_most=MOST_GROWTH, detail=detail)


def frames():
    return [pd.DataFrame(TRUTH.sample(rows, rng=rows), columns=["x", "y"]) for rows in SIZES]


def saved_and_loaded(model):
    model.save("model.npz")
    return cv.load("model.npz")


#: Each takes a fresh model, since results are cached, and its data. Beside it are the truth and the leeway.
VERBS = {
    "fit": (lambda model, _: model.corr[0, 1], 0.6, 0.1),
    "pdf at every row": (lambda model, data: model.pdf(data).mean(), 1 / (3.2 * np.pi), 0.02),
    "cdf at 100 rows": (
        lambda model, data: abs(model.cdf(data[:100]) - TRUTH.cdf(data[:100])).max(),
        0,
        0.06,
    ),
    "probability": (lambda model, _: model.probability(0, np.inf), 0.25 + np.arcsin(0.6) / 2 / np.pi, 0.05),
    "as many draws": (lambda model, data: model.sample(len(data), rng=0).std(), 1, 0.12),
    "marginal quantile": (lambda model, _: model.marginal("x").quantile(0.8413), 1, 0.15),
    "condition": (lambda model, _: model.condition({"x": 1}).mean[0], 0.6, 0.4),
    "conditional curve": (lambda model, _: np.nanmedian(model.conditional_curve("y", "x").mean), 0, 0.5),
    "level set": (lambda model, _: model.level_set(0.5).area, 1.6 * np.pi * np.log(2), 0.8),
    "outlier p-values": (lambda model, data: model.outlier_pvalue(data).mean(), 0.5, 0.08),
    "grid": (lambda model, _: model.grid(256).density.max(), 1 / (1.6 * np.pi), 0.06),
    "modes": (lambda model, _: np.abs(model.modes().points[0]).max(), 0, 0.8),
    "entropy": (lambda model, _: model.entropy(), ENTROPY, 0.2),
    "kl": (lambda model, _: model.kl(TRUTH), 0, 0.2),
    "information": (lambda model, _: model.mutual_information(), MI, 0.08),
    "save and load": (lambda model, _: saved_and_loaded(model).corr[0, 1], 0.6, 0.1),
}


def distributions():
    inputs = frames()
    for family in (cv.Normal, cv.Histogram, cv.KDE, cv.Mixture):
        for name, (verb, *truth) in VERBS.items():
            job = lambda data, family=family, verb=verb: verb(family.fit(data), data)  # noqa: E731
            grows(f"{family.__name__}, {name}", job, inputs, *truth)


def pairs():
    inputs = [data.assign(z=np.random.default_rng(0).normal(size=len(data))) for data in frames()]
    for held in (None, "z"):
        for name, job, truth in (
            ("independence_test", lambda d, g=held: cv.independence_test(d.x, d.y, d.get(g)).spearman, 0.582),
            ("mutual_information", lambda d, g=held: cv.mutual_information(d.x, d.y, d.get(g)), MI),
            ("pair", lambda d, g=held: cv.pair(d, "x", "y", g).pearson, 0.6),
        ):
            grows(f"{name}, given {held}", job, inputs, truth, 0.07)
    grows("normality", lambda data: cv.normality(data).pvalue > 1e-3, inputs, True)


def with_a_twin(rows):
    values = related(rows, 300)
    values[:, 1] = values[:, 0] + 0.3 * values[:, 1]
    return values


def twins_lead(pairs):
    return {pairs.x[0], pairs.y[0]} == {"x0", "x1"}


def screens():
    inputs, rng = [with_a_twin(rows) for rows in SIZES], np.random.default_rng(1)
    for kind, change in {
        "continuous": np.asarray,
        "Fortran order": np.asfortranarray,
        "float32": np.float32,
        "tied": lambda values: np.round(values / 2),
        "sparse": lambda values: sparse.csr_array(np.maximum(np.round(values / values.std(axis=0)) - 1, 0)),
        "with gaps": lambda values: np.where(rng.random(values.shape) < 0.1, np.nan, values),
    }.items():
        changed = list(map(change, inputs))
        grows(f"screen of 300, {kind}", lambda v: twins_lead(cv.screen(v, given=None).pairs), changed, True)
    grows("screen of 300, given one", lambda v: twins_lead(cv.screen(v, given="x9").pairs), inputs, True)
    grows(
        "screen of 300, in two groups", lambda v: twins_lead(cv.screen(v, by=v[:, 9] > 0).pairs), inputs, True
    )
    grows("network of 300", lambda values: twins_lead(cv.network(values)), inputs, True)


def tables():
    counts = [sparse.csr_array(np.random.default_rng(0).poisson(0.1, (rows, 500))) for rows in SIZES]
    grows("select", lambda data: cv.select(data, detected_in=5, most_variable=50).shape[1], counts, 50)
    grows("normalise", lambda data: cv.normalise(data, total=1).values.sum(axis=1).mean(), counts, 1, 1e-6)
    grows("transform", lambda data: cv.transform(data, "log1p").values.data.min(), counts, np.log(2), 1e-6)
    labelled = [data.rename(index="row{}".format) for data in frames()]
    grows(
        "annotate",
        lambda data: cv.annotate(data[["x"]], data[["y"]][::-1]).annotations.y.corr(data.x),
        labelled,
        0.6,
        0.07,
    )


def is_drawn(plot):
    plot.figure.savefig(image := io.BytesIO(), dpi=100)
    pyplot.close(plot.figure)
    return image.tell() > 5000


def plots():
    inputs = frames()
    for name in (
        "joint",
        "conditional",
        "slices",
        "independence",
        "sweep",
        "draws",
        "corner",
        "ellipses",
        "qq",
    ):
        grows(f"plot.{name}", lambda data, name=name: is_drawn(getattr(cv.plot, name)(data)), inputs, True)
    # The pairs grow about tenfold.
    results = [cv.screen(related(300, columns)) for columns in (40, 125, 400)]
    for name in ("mi_heatmap", "mi_against_correlation"):
        grows(f"plot.{name}", lambda found, name=name: is_drawn(getattr(cv.plot, name)(found)), results, True)


def commands():
    for rows in SIZES:
        pd.DataFrame(with_a_twin(rows)[:, :30]).add_prefix("x").to_csv(f"{rows}.csv", index=False)
    for line in (
        "screen {}.csv -o out.csv --report out.html",
        "network {}.csv -o out.csv",
        "pair {}.csv x0 x1 -o out.png",
        "fit {0}.csv x0 x1 --model kde -o {0}.npz",
        "sample {0}.npz -n {0} -o out.csv",
        "density {0}.npz {0}.csv -o out.csv",
    ):
        times, peaks = zip(*(run(line.format(rows), 2) for rows in SIZES), strict=True)
        detail = f"{', '.join(f'{seconds:.1f}' for seconds in times)} s; peak {peaks[-1]:.2f} GB"
        report(f"covary {line.split()[0]}: growth", times[2] / times[1], at_most=MOST_GROWTH, detail=detail)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        run_sections(distributions, pairs, screens, tables, plots, commands)
