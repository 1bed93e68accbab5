"""The normal's speed beside SciPy and NumPy. Name jobs to run only those: logpdf sample fit cdf2 cdf10."""

import sys
from functools import partial

import numpy as np
from harness import best_times, race, report
from scipy import stats

import covary as cv

SIZES = [(1_000_000, 2), (1_000_000, 10), (100_000, 200)]


def random_normal(d, seed=0):
    rng = np.random.default_rng(seed)
    root = rng.normal(size=(d, d + 5))
    return cv.Normal(rng.normal(size=d), root @ root.T / d)


def logpdf(n, d, target):
    model = random_normal(d)
    peer, points = stats.multivariate_normal(model.mean, model.cov), model.sample(n, rng=1).squeeze()
    np.testing.assert_allclose(model.logpdf(points), peer.logpdf(points), rtol=1e-9)
    what = f"logpdf of {n:,} points, d = {d}, x SciPy"
    return race(
        what, lambda: model.logpdf(points), lambda: peer.logpdf(points), target, repeats=500 if n == 1 else 5
    )


def sample(n, d):
    model, rng = random_normal(d), np.random.default_rng(0)
    white = model.whiten(model.sample(n, rng))
    np.testing.assert_allclose(white.T @ white / n, np.eye(d), atol=7 / np.sqrt(n))
    return race(
        f"{n:,} draws, d = {d}, x NumPy",
        lambda: model.sample(n, rng),
        lambda: rng.multivariate_normal(model.mean, model.cov, n, method="cholesky"),
        2,
    )


def fit(n, d, target):
    data = random_normal(d).sample(n, rng=1)
    np.testing.assert_allclose(cv.Normal.fit(data, ddof=1).cov, np.cov(data.T), atol=1e-12)
    return race(
        f"fit of {n:,} rows, d = {d}, x np.cov", lambda: cv.Normal.fit(data), lambda: np.cov(data.T), target
    )


def bivariate_cdf(rho, spread, target):
    """`spread` widens the points; at 3, many lie where only a relative error bound gives any digits."""
    model = cv.Normal.bivariate(0, 0, 1, 1, rho)
    peer, points = stats.multivariate_normal(model.mean, model.cov), spread * model.sample(100_000, rng=1)
    np.testing.assert_allclose(model.cdf(points[:2000]), peer.cdf(points[:2000]), atol=1e-13)
    what = f"cdf of 100,000 points at {spread} x the spread, rho = {rho}, x SciPy"
    return race(what, lambda: model.cdf(points), lambda: peer.cdf(points), target, repeats=2)


def ten_dimensional_cdf():
    """One-factor correlations make the truth a one-dimensional integral. SciPy is asked for our error."""
    rng, (nodes, weights) = np.random.default_rng(0), np.polynomial.hermite_e.hermegauss(200)
    times, errors = [], []
    for shift in np.linspace(-0.5, 2, 6):
        loadings, upper = rng.uniform(-0.6, 0.9, 10), shift + rng.uniform(0, 1, 10)
        given = stats.norm.cdf((upper - np.outer(nodes, loadings)) / np.sqrt(1 - loadings**2))
        truth = given.prod(axis=1) @ weights / weights.sum()
        model = cv.Normal(np.zeros(10), np.outer(loadings, loadings) + np.diag(1 - loadings**2))
        value, bound = model.cdf(upper, error=True)
        assert abs(value - truth) < 2 * bound
        # Our bound is 3.5 standard errors and SciPy's is 3.
        peer = stats.multivariate_normal(cov=model.cov, abseps=bound * 3 / 3.5, seed=0)
        times.append(best_times(partial(model.cdf, upper), partial(peer.cdf, upper), repeats=1))
        errors.append(np.abs([value / truth - 1, peer.cdf(upper) / truth - 1]))
    (mine, theirs), (our_error, their_error) = np.sum(times, axis=0), np.mean(errors, axis=0)
    detail = f"{1e3 * mine:.0f} ms against {1e3 * theirs:.0f}; errors {our_error:.1e} and {their_error:.1e}"
    return report("six cdfs at d = 10 at equal error, x SciPy", theirs / mine, at_least=2, detail=detail)


JOBS = {
    "logpdf": lambda: [
        logpdf(*size, target) for size, target in zip([*SIZES, (1, 2), (1, 10)], [3, 3, 2, 1, 1], strict=True)
    ],
    "sample": lambda: [sample(*size) for size in SIZES],
    "fit": lambda: [fit(*size, target) for size, target in zip(SIZES, [2, 2, 1], strict=True)],
    "cdf2": lambda: [bivariate_cdf(0.5, 1, 10), bivariate_cdf(-0.95, 1, 10), bivariate_cdf(-0.5, 3, None)],
    "cdf10": lambda: [ten_dimensional_cdf()],
}

if __name__ == "__main__":
    sys.exit(not all([met for name in sys.argv[1:] or JOBS for met in JOBS[name]()]))  # noqa: C419
