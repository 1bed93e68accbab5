"""The remaining public operations, each beside what a user would otherwise call. Needs seaborn."""

import io

import matplotlib as mpl
import numpy as np
import pandas as pd
import seaborn
from harness import race, run_sections
from matplotlib import pyplot
from scipy import sparse, stats
from screen import related
from sklearn.covariance import LedoitWolf, MinCovDet
from sklearn.mixture import GaussianMixture

import covary as cv

mpl.use("agg")


def compare(what, ours, theirs, agree, target=1):
    """Check the two answers against each other, then report the ratio of times and our peak memory."""
    assert agree(ours(), theirs()), what
    race(what, ours, theirs, target, repeats=3, budget=3)


def one_pair():
    for rows in (100, 10_000, 1_000_000):
        x, y = related(rows, 2).T.copy()
        compare(
            f"independence_test, n = {rows:,}, x spearmanr",
            lambda x=x, y=y: cv.independence_test(x, y).spearman,
            lambda x=x, y=y: stats.spearmanr(x, y).statistic,
            np.isclose,
        )


def mixtures():
    truth = cv.Mixture([cv.Normal.bivariate(3 * at, at % 2, 1, 1, 0.4 * at - 0.4) for at in range(3)])

    def by_bic(values):
        return min(
            (GaussianMixture(count).fit(values) for count in range(1, 6)), key=lambda fit: fit.bic(values)
        )

    for rows in (1000, 100_000):
        values = truth.sample(rows, rng=0)
        ours, theirs = cv.Mixture.fit(values), by_bic(values)
        compare(
            f"Mixture.fit by BIC, n = {rows:,}, x scikit-learn",
            lambda values=values: cv.Mixture.fit(values),
            lambda values=values: by_bic(values),
            lambda ours, theirs, values=values: ours.bic <= theirs.bic(values) + 1,
        )
        compare(
            f"Mixture.logpdf, n = {rows:,}, x scikit-learn",
            lambda values=values, ours=ours: ours.logpdf(values),
            lambda values=values, theirs=theirs: theirs.score_samples(values),
            lambda ours, theirs: abs(ours.mean() - theirs.mean()) < 0.05,
        )


def fits():
    tall, wide = related(20_000, 5), related(200, 1000)
    compare(
        "robust fit, 20,000 x 5, x MinCovDet",
        lambda: cv.Normal.fit(tall, robust=True).mean,
        lambda: MinCovDet(random_state=0).fit(tall).location_,
        lambda ours, theirs: np.allclose(ours, theirs, atol=0.1),
    )
    compare(
        "shrunk fit, 200 x 1,000, x LedoitWolf",
        lambda: cv.Normal.fit(wide, shrinkage="auto").cov,
        lambda: LedoitWolf().fit(wide).covariance_,
        lambda ours, theirs: np.corrcoef(ours.ravel(), theirs.ravel())[0, 1] > 0.99,
    )


def densities():
    values = related(5000, 2)
    ours, theirs = cv.KDE.fit(values, bandwidth="scott"), stats.gaussian_kde(values.T)
    compare(
        "KDE.sample, 1,000,000 draws, x SciPy",
        lambda: ours.sample(10**6, rng=0).std(axis=0),
        lambda: theirs.resample(10**6, seed=0).T.std(axis=0),
        lambda ours, theirs: np.allclose(ours, theirs, rtol=0.01),
    )
    compare(
        "KDE.probability of a box, x SciPy",
        lambda: ours.probability([0, 0], [2, 3]),
        lambda: theirs.integrate_box([0, 0], [2, 3]),
        lambda ours, theirs: abs(ours - theirs) < 1e-4,
    )


def tables():
    counts = sparse.csr_array(
        np.random.default_rng(0).poisson(np.exp(related(20_000, 2000) / 4 - 3)).astype("f4")
    )
    table = cv.select(counts, most_variable=2000)  # finds the depth, as reading and choosing would
    compare(
        "normalise, sparse 20,000 x 2,000, x SciPy",
        lambda: cv.normalise(table, total=1).values,
        lambda: sparse.diags_array(1 / counts.sum(axis=1)) @ counts,
        lambda ours, theirs: abs(ours - theirs).max() < 1e-6,
        None,
    )


def plots():
    frame = pd.DataFrame(related(100_000, 2), columns=["x", "y"])

    def saved(figure):
        figure.savefig(image := io.BytesIO(), dpi=100)
        pyplot.close(figure)
        return image.tell()

    compare(
        "joint plot of 100,000 points, x seaborn's kde",
        lambda: saved(cv.plot.joint(frame, kind="contour").figure),
        lambda: saved(seaborn.jointplot(frame, x="x", y="y", kind="kde").figure),
        lambda *sizes: min(sizes) > 5000,
        10,
    )


if __name__ == "__main__":
    run_sections(one_pair, mixtures, fits, densities, tables, plots)
