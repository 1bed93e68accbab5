import numpy as np
import pandas as pd
import problems
import pytest
from contract import midpoints
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import covary as cv
from covary.distributions.bandwidth import RULES

R = np.random.default_rng
q = special.ndtri((np.arange(500) + 0.5) / 500)
SEARCHES = ["auto", "plugin", "cv"]


def test_scott_in_small_units():
    model = cv.KDE.fit(1e-3 * q, bandwidth="scott")
    assert model.bandwidth == pytest.approx([2.884552209809e-4], rel=1e-11)
    assert model.pdf(0) == pytest.approx(383.3137993948, rel=1e-11)


def test_counts_weigh_as_repeats():
    model = cv.KDE.fit([0, 1, 3.0], counts=[50, 30, 20], bandwidth="scott")
    assert model.bandwidth == pytest.approx([0.4544407394637], rel=1e-12)
    assert model.pdf(0) == pytest.approx(0.4623301478838, rel=1e-12)


@pytest.mark.parametrize(
    ("width", "factor", "constant"), [(1, None, (4 / 3) ** 0.2), (2, None, 1), (2, 1.06, 1.06)]
)
def test_silverman_constants(width, factor, constant):
    data = R(0).normal(size=(500, width)).cumsum(axis=1)
    expected = constant * data.std(axis=0, ddof=1) * 500 ** (-1 / (width + 4))
    model = cv.KDE.fit(data, bandwidth="silverman", factor=factor)
    assert_allclose(model.bandwidth_matrix, np.diag(expected**2), rtol=1e-12)


def test_a_given_bandwidth_reads_back():
    frame = pd.DataFrame({"a": [0.0], "b": [1.0]})
    for given in ([2, 3], {"b": 3, "a": 2}, [[4, 0], [0, 9]]):
        assert_allclose(cv.KDE.fit(frame, bandwidth=given).bandwidth, [2, 3])


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize(("width", "n"), [(1, 300), (2, 300), (2, 4000), (3, 300), (4, 200)])
def test_rules_follow_units_signs_and_order(rule, width, n):
    data, scale = R(0).gamma(2, size=(n, width)).cumsum(axis=1), np.array([1e-9, -1e7, 3, 1])[:width]
    model = cv.KDE.fit(data, bandwidth=rule)
    moved = cv.KDE.fit(((data + 100) * scale)[::-1, ::-1], bandwidth=rule)
    assert_allclose(
        moved.bandwidth_matrix[::-1, ::-1] / np.outer(scale, scale), model.bandwidth_matrix, rtol=1e-3
    )
    assert_allclose(moved.centres[::-1, ::-1] / scale - 100, model.centres, atol=1e-3)


@pytest.mark.parametrize("rule", RULES)
def test_flat_data_has_no_density(rule):
    for seed in range(10):
        a, c = R(seed).normal(size=(2, 50))
        with pytest.raises(cv.DataError, match="exists: 'a', 'b' are in an exact linear relation"):
            cv.KDE.fit({"a": a, "b": 3 * a + 1, "c": c}, bandwidth=rule)
        with pytest.raises(cv.DataError, match="exists: 'b' is constant"):
            cv.KDE.fit({"a": a, "b": np.full(50, 0.1)}, bandwidth=rule)
    with pytest.raises(cv.DataError, match="needs over 2 rows"):
        cv.KDE.fit([[1, 2], [3, 5]], bandwidth=rule)


@pytest.mark.parametrize("rule", SEARCHES)
@pytest.mark.parametrize("n", [100, 20_000])
def test_counted_data_does_not_collapse(rule, n):
    assert 0.49 < cv.KDE.fit(R(0).poisson(2, n), bandwidth=rule).bandwidth[0] < 1.2


@pytest.mark.parametrize("rule", SEARCHES)
@pytest.mark.parametrize("fault", ["outlier", "zeros", "copies", "rounding"])
def test_faults_leave_the_bandwidth_alone(rule, fault):
    data = R(0).normal(size=(2000, 2)) @ [[1, 0.5], [0, 1]]
    marred = {
        "outlier": np.vstack([data, [1e12, -1e12]]),
        "zeros": np.vstack([data, data[:1500] * [0, 1]]),
        "copies": data.repeat(6, axis=0),
        "rounding": np.round(data * 4) / 4,
    }[fault]
    assert_allclose(
        cv.KDE.fit(marred, bandwidth=rule).bandwidth, cv.KDE.fit(data, bandwidth=rule).bandwidth, rtol=0.15
    )


@pytest.mark.parametrize("rule", SEARCHES)
def test_heavy_tails_keep_their_peak(rule):
    assert cv.KDE.fit(R(0).standard_cauchy(5000), bandwidth=rule).pdf(0) == pytest.approx(1 / np.pi, rel=0.1)


@pytest.mark.parametrize("rule", SEARCHES)
@pytest.mark.parametrize("width", [1, 2, 3, 6])
def test_the_fewest_rows_get_a_wide_kernel(rule, width):
    data = R(0).normal(size=(width + 2, width))
    assert (cv.KDE.fit(data, bandwidth=rule).bandwidth > 0.25 * data.std(axis=0)).all()


@pytest.mark.parametrize("width", [1, 2, 3, 5])
def test_the_plug_in_finds_the_best_matrix_for_distant_clusters(width):
    # Each of two distant normal clusters wants the normal reference for its own shape and half the rows.
    mixing, n = np.triu(np.ones((width, width))), 4000
    data = R(0).normal(size=(n, width)) @ mixing + np.outer(np.arange(n) % 2, np.eye(width)[0] * 40)
    best = (4 / ((width + 2) * n / 2)) ** (2 / (width + 4)) * mixing.T @ mixing
    ratios = np.linalg.eigvals(np.linalg.solve(best, cv.KDE.fit(data, bandwidth="plugin").bandwidth_matrix))
    assert_allclose(np.sqrt(ratios), 1, atol=0.25)


def test_cross_validation_minimises_the_least_squares_score():
    data = np.r_[R(0).normal(size=200), R(1).normal(3, 0.3, 100)]
    lags, n = data - data[:, None], len(data)

    def score(h):
        left_out = stats.norm.pdf(lags, 0, h).sum() - n * stats.norm.pdf(0, 0, h)
        return stats.norm.pdf(lags, 0, h * np.sqrt(2)).mean() - 2 * left_out / (n * (n - 1))

    best = optimize.minimize_scalar(score, bounds=(0.05, 1)).x
    assert cv.KDE.fit(data, bandwidth="cv").bandwidth == pytest.approx([best], rel=0.02)


@pytest.mark.parametrize("n", [1000, 10_000])
def test_the_default_is_closer_to_the_truth_than_the_plug_in(n):
    points, errors = midpoints([-4, -4], [4, 4], 50)[0].reshape(-1, 2), []
    for components in problems.MIXTURES.values():
        data, truth = problems.mixture_sample(R(0), components, n), problems.mixture_pdf(components, points)
        errors.append(
            [np.square(cv.KDE.fit(data, bandwidth=r).pdf(points) - truth).sum() for r in ("auto", "plugin")]
        )
    assert stats.gmean(np.divide(*np.transpose(errors))) < 0.7
