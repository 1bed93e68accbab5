"""Normal probabilities against published values and independent one-dimensional integrals."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import special, stats

import covary as cv
from covary.numerics import bivariate

INF = np.inf


def pair(rho):
    return cv.Normal.bivariate(0, 0, 1, 1, rho)


def one_factor(loadings):
    loadings = np.asarray(loadings)
    return cv.Normal(np.zeros(len(loadings)), np.outer(loadings, loadings) + np.diag(1 - loadings**2))


def log_one_factor(loadings, lower, upper):
    """Given their one factor the variables are independent, and the trapezoid rule converges at once."""
    loadings, (factor, step) = np.asarray(loadings), np.linspace(-90, 90, 18_001, retstep=True)
    a, b = ((limit - np.outer(factor, loadings)) / np.sqrt(1 - loadings**2) for limit in (lower, upper))
    near, far = special.log_ndtr(np.where(a > 0, -a, b)), special.log_ndtr(np.where(a > 0, -b, a))
    given = (near + np.log1p(-np.exp(far - near))).sum(axis=1)
    return special.logsumexp(given + stats.norm.logpdf(factor)) + np.log(step)


@pytest.mark.parametrize(
    ("h", "rho", "expected"),
    [(-4, -0.5, 3.46191978618e-17), (-8, 0.5, 1.78866054859e-21), (-3, -0.9, 3.26943601688e-43)],
)
def test_bivariate_tails(h, rho, expected):
    assert_allclose(pair(rho).cdf([h, h]), expected, rtol=1e-10)
    assert_allclose(pair(rho).probability([-h, -h], INF), expected, rtol=1e-10)


def test_far_tail():
    assert pair(0.5).logcdf([-40, -40]) == pytest.approx(-1074.93033213, abs=1e-8)


def test_box():
    assert cv.Normal([0, 0], [[0.25, 0.3], [0.3, 1]]).probability(0, 1) == pytest.approx(
        0.209742440476, abs=1e-12
    )


@pytest.mark.parametrize("rho", [-0.999, -0.9, -0.3, 1e-6, 0.6, 0.95, 0.999])
def test_rectangles_have_a_small_relative_error(rho):
    rng = np.random.default_rng(1)
    lower = rng.normal(size=(60, 2)) * rng.choice([1, 3, 12], (60, 1))
    upper = lower + 10 ** rng.uniform(-3, 1, (60, 2))
    side = rng.integers(3, size=(60, 2))
    lower[side == 0], upper[side == 1] = -INF, INF
    loadings = np.sqrt(abs(rho)) * np.array([1, np.sign(rho)])
    expected = [log_one_factor(loadings, *box) for box in zip(lower, upper, strict=True)]
    logs = bivariate.log_rectangle(lower[:, None], upper[:, None], rho, np.zeros(1))[:, 0]
    assert_allclose(logs, expected, rtol=1e-12, atol=bivariate.ERROR)


@given(st.floats(-1, 1))
def test_quadrant_has_sheppards_mass(rho):
    assert pair(rho).cdf([0, 0]) == pytest.approx(0.25 + np.arcsin(rho) / (2 * np.pi), abs=1e-7)


def test_five_dimensions_repeat_and_keep_their_tails():
    model = cv.Normal(np.zeros(5), 0.5 * np.eye(5) + 0.5)
    points = [np.zeros(5), np.full(5, -5)]
    assert_allclose(model.cdf(points), [1 / 6, 5.834449772614e-13], rtol=1e-5)
    assert (model.cdf(points) == model.cdf(points)).all()
    assert_allclose(model.cdf(points[1]), model.cdf(points)[1], rtol=1e-12)


def test_genz_example():
    model = cv.Normal(np.zeros(3), [[1, 3 / 5, 1 / 3], [3 / 5, 1, 11 / 15], [1 / 3, 11 / 15, 1]])
    assert model.cdf([1, 4, 2]) == pytest.approx(0.827984897457, abs=1e-7)


@pytest.mark.parametrize("width", [3, 4, 7, 25])
@pytest.mark.parametrize("depth", [-2, 3, 40])
def test_error_bound_holds_in_any_dimension(width, depth):
    rng = np.random.default_rng(width)
    loadings, upper = rng.uniform(-0.5, 0.9, width), rng.normal(size=width) - depth
    lower = np.where(rng.random(width) < 0.3, upper - 3, -INF)
    logs, errors = one_factor(loadings)._log_probability(lower[None], upper[None])
    assert errors[0] < 5e-4
    assert abs(logs[0] - log_one_factor(loadings, lower, upper)) < 1.5 * errors[0] + 1e-10


def test_unlimited_and_independent_variables_cost_no_accuracy():
    cov = np.eye(5)
    cov[0, 3] = cov[3, 0] = cov[1, 2] = cov[2, 1] = 0.5
    assert cv.Normal(np.zeros(5), cov).cdf(np.zeros(5)) == pytest.approx(1 / 18, rel=1e-12)
    assert one_factor(np.full(4, 0.5**0.5)).cdf([0, INF, 0, INF]) == pytest.approx(1 / 3, rel=1e-12)


def test_singular_boxes():
    assert pair(-1).probability([-1, -2], [3, 0.5]) == pytest.approx(special.ndtr(2) - special.ndtr(-0.5))
    assert pair(-1).cdf([-1, -1]) == 0
    summed = cv.Normal([0, 0], np.eye(2)).affine([[1, 0], [0, 1], [1, 1]])
    triangle = pair(0).probability(polygon=[[0, 0], [1, 0], [0, 1]])
    assert summed.probability([0, 0, -INF], [INF, INF, 1]) == pytest.approx(triangle, rel=1e-5)
    assert summed.probability([0, 0, -INF], [INF, INF, -1]) == 0


def test_empty_boxes_have_no_mass():
    for model in pair(0.4), one_factor([0.5, 0.6, 0.7]):
        upper = np.ones(model.dimensions)
        assert model.probability(np.r_[1, -upper[1:]], upper) == 0
        assert (model.cdf([np.r_[-INF, upper[1:]], upper]) > 0).tolist() == [False, True]
