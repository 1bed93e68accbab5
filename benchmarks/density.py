"""Accuracy and speed of kernel densities and histograms, beside SciPy, GetDist, KDEpy and fast-histogram.

Run as `python benchmarks/density.py [accuracy] [histogram] [grid] [points]`; the default is all four.
"""

import contextlib
import io
import logging
import sys
from functools import partial

import numpy as np
import problems
from harness import best_times, race, report
from scipy import special, stats

import covary as cv

REPEATS = 20


def shapes():
    """Densities that are no mixture of a few normals: name -> (sampler, density, limits)."""
    normal, student, lognormal = (
        stats.norm.pdf,
        stats.multivariate_t([0, 0], [[1, 0.5], [0.5, 1]], df=3),
        stats.lognorm(0.6),
    )

    def curve(bend, noise, limits):
        def sample(rng, n):
            x = rng.normal(size=n)
            return np.column_stack([x, rng.normal(bend(x), noise)])

        return sample, lambda p: normal(p[:, 0]) * normal(p[:, 1], bend(p[:, 0]), noise), [(-4, 4), limits]

    def ring(rng, n):
        angle = rng.uniform(0, 2 * np.pi, n)
        return rng.normal(2 * np.column_stack([np.cos(angle), np.sin(angle)]), 0.3)

    def ring_pdf(points):
        radius = np.hypot(*points.T)
        return np.exp(-((radius - 2) ** 2) / 0.18) * special.i0e(2 * radius / 0.09) / (0.18 * np.pi)

    return {
        "banana": curve(lambda x: x * x / 2, 0.4, (-2, 7)),
        "wave": curve(lambda x: np.sin(2.5 * x), 0.3, (-2.5, 2.5)),
        "ring": (ring, ring_pdf, [(-3.5, 3.5)] * 2),
        "skewed (gamma)": (
            lambda rng, n: rng.gamma([3, 4], size=(n, 2)) @ [[1, 0.5], [0, 1]],
            lambda p: stats.gamma.pdf(p[:, 0], 3) * stats.gamma.pdf(p[:, 1] - p[:, 0] / 2, 4),
            [(-1, 11), (-1, 17)],
        ),
        "skewed (lognormal)": (
            lambda rng, n: lognormal.rvs((n, 2), rng),
            lambda p: lognormal.pdf(p).prod(axis=1),
            [(-0.5, 5)] * 2,
        ),
        "heavy-tailed": (lambda rng, n: student.rvs(n, rng), student.pdf, [(-7, 7)] * 2),
    }


def getdist_grid(data):
    from getdist import MCSamples

    logging.disable(logging.WARNING)
    with contextlib.redirect_stdout(io.StringIO()):
        return MCSamples(samples=data, names=["x", "y"]).get2DDensity("x", "y", normalized=True)


def getdist_pdf(data, points):
    density, (x, y) = getdist_grid(data), points.T
    inside = (x > density.x[0]) & (x < density.x[-1]) & (y > density.y[0]) & (y < density.y[-1])
    return density(x, y, grid=False) * inside


def squared_errors(rng, sample, pdf, limits):
    """The integrated squared errors of covary, SciPy and GetDist at n = 1,000, up to a common factor."""
    points = np.stack(np.meshgrid(*(np.linspace(*ends, 64) for ends in limits)), axis=-1).reshape(-1, 2)
    errors = np.zeros(3)
    for _ in range(REPEATS):
        data = sample(rng, n=1000)
        estimates = (
            cv.KDE.fit(data).pdf(points),
            stats.gaussian_kde(data.T)(points.T),
            getdist_pdf(data, points),
        )
        errors += np.square(estimates - pdf(points)).sum(axis=1)
    return errors


def accuracy(rng):
    errors = [
        squared_errors(
            rng,
            partial(problems.mixture_sample, components=parts),
            partial(problems.mixture_pdf, parts),
            [(-4.5, 4.5)] * 2,
        )
        for parts in problems.MIXTURES.values()
    ]
    ours, scipy, getdist = stats.gmean(errors)
    yield report(
        "ISE on normal mixtures, over SciPy's",
        ours / scipy,
        at_most=0.30,
        detail=f"GetDist {getdist / scipy:.3f}",
    )
    for name, shape in shapes().items():
        ours, _, getdist = squared_errors(rng, *shape)
        yield report(f"ISE on {name}, over GetDist's", ours / getdist, at_most=1)


def correlated(rng, n):
    return rng.normal(size=(n, 2)) @ [[1, 0.6], [0, 0.8]]


def histogram(rng):
    from fast_histogram import histogram2d

    rows, options = correlated(rng, 10**7), {"bins": 100, "range": [(-5, 5)] * 2}
    columns = np.asfortranarray(rows)
    theirs = partial(histogram2d, *columns.T, **options)
    for layout, data in (("rows", rows), ("columns", columns)):
        ours = partial(cv.Histogram.fit, data, **options)
        np.testing.assert_array_equal(ours().counts, theirs())
        yield race(
            f"Histogram of 1e7 points stored by {layout}, times fast-histogram", ours, theirs, 1.3, repeats=9
        )


def grid(rng):
    from KDEpy import FFTKDE

    def ours(data, **options):
        return cv.KDE.fit(data, **options).grid(256)

    def kdepy(data):
        return FFTKDE(bw=0.2).fit(data).evaluate(256)

    for n, target in ((10**3, 2), (10**5, 3), (10**7, 5)):
        data = correlated(rng, n)
        found = ours(data, bandwidth=0.2)
        exact = cv.KDE.fit(data, bandwidth=0.2).pdf(found.points[100:160:12, 128], exact=True)
        np.testing.assert_allclose(found.density[100:160:12, 128], exact, atol=1e-3 * exact.max())
        jobs = partial(ours, data, bandwidth=0.2), partial(kdepy, data)
        yield race(f"Fixed bandwidth and grid, n = {n:.0e}, times KDEpy", *jobs, target, repeats=9, budget=2)
        if n < 10**7:
            jobs = partial(ours, data), partial(getdist_grid, data)
            yield race(f"Default bandwidth and grid, n = {n:.0e}, times GetDist", *jobs, 2)


def points(rng):
    def at_own_points(data, exact=False):
        return cv.KDE.fit(data, bandwidth="scott").pdf(data, exact=exact)

    data, answers = correlated(rng, 20_000), []
    exact, fast = best_times(partial(at_own_points, data, True), partial(at_own_points, data))
    (scipy,) = best_times(lambda: answers.append(stats.gaussian_kde(data.T)(data.T)), repeats=1)
    np.testing.assert_allclose(at_own_points(data, True), answers[0], rtol=1e-10)
    yield report(
        "Relative error at its own 20,000 points",
        np.abs(at_own_points(data) / answers[0] - 1).max(),
        at_most=1e-3,
    )
    yield report(
        "Exact density there, times SciPy", scipy / exact, at_least=15, detail=f"SciPy {scipy:.3g} s"
    )
    yield report("Default density there, times SciPy", scipy / fast, at_least=200)
    (default,) = best_times(lambda: cv.KDE.fit(data).pdf(data))
    yield report("The same with the default bandwidth, times SciPy", scipy / default, at_least=200)
    (million,) = best_times(partial(at_own_points, correlated(rng, 10**6)), repeats=2)
    yield report(
        "Time per point at 1e6 points, over that at 20,000",
        million / 50 / fast,
        at_most=1.5,
        detail=f"{million:.3g} s",
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (accuracy, histogram, grid, points)}
    results = [met for name in sys.argv[1:] or parts for met in parts[name](np.random.default_rng(0))]
    sys.exit(not all(results))
