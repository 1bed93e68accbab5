"""The normal's construction, density, draws, algebra and ellipses."""

import numpy as np
import pandas as pd
import pytest
from contract import Contract
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import covary as cv
from covary.numerics import threads

seeds = st.integers(0, 10_000)


def pair(rho):
    return cv.Normal.bivariate(0, 0, 1, 1, rho)


def random_normal(width, seed=0):
    rng = np.random.default_rng(seed)
    root = rng.normal(size=(width, width + 3))
    return cv.Normal(rng.normal(size=width), root @ root.T / width)


class TestNormal(Contract):
    def fit(self, data, **options):
        return cv.Normal.fit(data, **options)


def test_mixed_units():
    model = cv.Normal([0, 0], [[1e6, 0.5], [0.5, 1e-6]])
    assert model.logpdf([1e3, 1e-3]) == pytest.approx(-2.36070269685, abs=1e-10)


def test_density_ratio_of_the_textbook():
    assert pair(0.5).pdf([1, 1]) / pair(0.5).pdf([0, 0]) == pytest.approx(0.5134171190326)


@pytest.mark.parametrize(
    ("mean", "cov", "message"),
    [
        ([0, 0], [[2, 1.5], [0, 2]], "not symmetric"),
        ([0, 0], 1e-10 * np.array([[1, 3], [3, 1]]), "not positive semi-definite"),
        ([0, 0], [[-1, 0], [0, 1]], "negative variance"),
        ([0, 0, 0], 1.9 * np.eye(3) - 0.9, "contradict"),
        ([0, np.nan], np.eye(2), "mean must be finite"),
        ([0, 0], [[1, 0], [0, np.nan]], "not finite.*'x1'"),
        ([0, 0, 0], np.eye(2), r"\(3,\).*\(2, 2\)"),
        (["a", 0], np.eye(2), "real numbers"),
        ([0, 0], pd.DataFrame(np.ones((3, 2)), columns=["a", "b"]), r"\(3, 2\)"),
    ],
)
def test_invalid_parameters(mean, cov, message):
    with pytest.raises(cv.DataError, match=message):
        cv.Normal(mean, cov)


def test_other_bad_arguments():
    for call, message in [
        (lambda: pair(1.1), "rho=1.1"),
        (lambda: cv.Normal.bivariate(0, 0, -1, 1, 0), "sd_x=-1"),
        (lambda: cv.Normal([0, 0], np.eye(2), ["a", "a"]), "2 different names"),
        (lambda: pair(0).ellipse(0.9, sigma=1), "either mass"),
        (lambda: pair(0).ellipse([0.5, 0.9]), "one number"),
        (lambda: pair(0).affine([[1, 2, 3]]), r"\(k, 2\)"),
        (lambda: pair(0).sample(1, source="cauchy"), "'laplace'"),
        (lambda: pair(1).precision, "no inverse"),
        (lambda: pair(0).standard_errors, "Normal.fit"),
        (lambda: cv.Normal.fit(np.eye(5, 2), ddof=None), "ddof"),
        (lambda: cv.Normal.fit(np.eye(5, 2), shrinkage=np.ones(2)), "shrinkage="),
        (
            lambda: cv.Product([pair(1), cv.Normal(0, 1, "z")]).mutual_information(0, "z", given=1),
            "determine",
        ),
    ]:
        with pytest.raises(cv.DataError, match=message):
            call()


def test_a_whole_float_serves_as_an_outlines_size():
    assert cv.Normal(np.zeros(3), np.eye(3)).ellipse().outline(8.0).shape == (8, 8, 3)


def test_pandas_parameters_are_matched_by_label():
    cov = pd.DataFrame([[4, 1], [1, 9]], index=["b", "a"], columns=["b", "a"])
    model = cv.Normal(pd.Series({"a": 1, "b": 2}), cov)
    assert (model.names, model.sd.tolist()) == (("a", "b"), [3, 2])
    assert cv.Normal(pd.Series([1, 2]), cov).names == ("b", "a")


@pytest.mark.parametrize(
    ("cov", "peak"), [([[1, 1], [1, 1]], 0.282094791774), ([[1, 0], [0, 0]], 0.398942280401)]
)
def test_singular_covariance(cov, peak):
    model = cv.Normal([0, 0], cov)
    draws = model.sample(20_000, rng=0)
    assert_allclose(draws[:, 1], cov[1][1] * draws[:, 0], atol=1e-12)
    assert (model.pdf(draws) > 0).all()
    assert_allclose(model.pdf([[0, 0], [0, 0.01]]), [peak, 0])
    assert model.cdf([0, 0]) == pytest.approx(0.5)
    sliced = model.condition({0: 2})
    assert_allclose([sliced.mean[0], sliced.sd[0]], [2 * cov[1][1], 0])


def test_conditioning_on_related_variables():
    model = cv.Normal([0, 0], np.eye(2)).affine([[1, 0], [2, 0], [1, 1]])
    assert_allclose(model.condition({0: 1, 1: 2}).mean, [1])
    with pytest.raises(cv.DataError, match="density is zero"):
        model.condition({0: 1, 1: 3})


@pytest.mark.parametrize(("n", "width"), [(5, 3), (40_001, 1), (9001, 7), (1003, 50), (150, 330)])
def test_density_agrees_with_scipy_on_every_route(n, width):
    model = random_normal(width)
    points = np.asfortranarray(model.sample(n, rng=1))
    expected = stats.multivariate_normal(model.mean, model.cov).logpdf(points)
    assert_allclose(model.logpdf(points), expected, rtol=1e-9)
    points[0, 0], points[1, -1], expected[:2] = np.nan, np.inf, (np.nan, -np.inf)
    assert_allclose(model.logpdf(points), expected, rtol=1e-9)


@pytest.mark.parametrize(("n", "width"), [(200_003, 3), (9000, 37), (1000, 330)])
def test_draws_are_normal_on_any_thread_count(n, width, monkeypatch):
    model = random_normal(width)
    monkeypatch.setattr(threads, "available_cores", lambda: 3)
    draws = model.sample(n, rng=5)
    white = model.whiten(draws)
    assert_allclose(white.T @ white / n, np.eye(width), atol=6 / np.sqrt(n))
    assert stats.kstest(white.ravel()[:100_000], "norm").pvalue > 1e-3
    assert len(np.unique(draws[:, 0])) == n
    monkeypatch.setattr(threads, "available_cores", lambda: 1)
    assert_array_equal(model.sample(n, rng=5), draws)


@pytest.mark.parametrize(
    ("source", "kurtosis"),
    [("uniform", -1.2), ("laplace", 3), ("signs", -2), (lambda rng, shape: rng.normal(size=shape), 0)],
)
def test_other_sources_keep_the_covariance(source, kurtosis):
    draws = pair(0.7).sample(50_000, rng=0, source=source)
    assert_allclose(np.cov(draws.T), pair(0.7).cov, atol=0.03)
    assert stats.kurtosis(draws[:, 0]) == pytest.approx(kurtosis, abs=0.4)


@given(seeds, st.integers(3, 6))
def test_algebra_agrees_with_matrix_inverses(seed, width):
    model = random_normal(width, seed)
    mean, cov, points = model.mean, model.cov, model.sample(3, rng=seed)
    assert_allclose(model.cholesky, np.linalg.cholesky(cov), atol=1e-10)
    assert_allclose(model.precision @ cov, np.eye(width), atol=1e-9)
    assert_allclose(model.unwhiten(model.whiten(points)), points, atol=1e-10)
    squared = np.einsum("ij,jk,ik->i", points - mean, np.linalg.inv(cov), points - mean)
    assert_allclose(model.mahalanobis(points) ** 2, squared)
    assert_allclose(model.outlier_pvalue(points), stats.chi2.sf(squared, width))

    slopes = cov[:2, 2:] @ np.linalg.inv(cov[2:, 2:])
    sliced = model.condition({at: points[0, at] for at in range(2, width)})
    assert_allclose(sliced.mean, mean[:2] + slopes @ (points[0] - mean)[2:], atol=1e-9)
    assert_allclose(sliced.cov, cov[:2, :2] - slopes @ cov[2:, :2], atol=1e-9)
    assert_allclose(model.regression([0, 1]).slopes, slopes, atol=1e-9)
    assert model.partial_corr[0, 1] == pytest.approx(sliced.corr[0, 1])
    conditional = model.mutual_information(0, 1, given=range(2, width))
    assert float(conditional) == pytest.approx(-np.log1p(-(sliced.corr[0, 1] ** 2)) / 2)


@given(seeds)
def test_information_in_closed_form(seed):
    model, other = random_normal(4, seed), random_normal(4, seed + 1)
    assert float(model.entropy()) == pytest.approx(stats.multivariate_normal(cov=model.cov).entropy())
    ratio, step = np.linalg.solve(other.cov, model.cov), model.mean - other.mean
    divergence = (
        np.trace(ratio) + step @ np.linalg.solve(other.cov, step) - 4 - np.log(np.linalg.det(ratio))
    ) / 2
    assert float(model.kl(other)) == pytest.approx(divergence)
    parts = float(model.marginal(0, 3).entropy()) + float(model.marginal(1, 2).entropy())
    assert float(model.mutual_information([0, 3], [1, 2])) == pytest.approx(parts - float(model.entropy()))


def test_information_survives_separate_maps_but_not_joint_ones():
    expected = -np.log(1 - 0.8**2) / 2
    assert float(pair(0.8).affine(np.diag([-1e8, 1e-8]), [3, 4]).mutual_information()) == pytest.approx(
        expected
    )
    assert float(pair(0.8).affine([[1, 1], [1, -1]]).mutual_information()) == pytest.approx(0, abs=1e-15)
    assert float(pair(1e-9).mutual_information()) == pytest.approx(5e-19, abs=0)
    assert float(pair(1).mutual_information()) == float(pair(1).kl(pair(0))) == np.inf


def test_sigma_is_not_mass():
    masses = [pair(0.3).ellipse(sigma=sigma).mass for sigma in (1, 2, 3)]
    assert_allclose(masses, [0.3934693403, 0.8646647168, 0.9888910035], atol=1e-10)
    assert pair(0.3).ellipse(0.95).sigma == pytest.approx(2.447746830681, abs=1e-11)


def test_ellipse_geometry():
    model = cv.Normal.bivariate(1, 2, 2, 1, 0.5)
    ellipse = model.ellipse(sigma=2)
    assert ellipse.angle == pytest.approx(16.845, abs=1e-3)
    assert_allclose(ellipse.semi_axes, 2 * np.sqrt(np.linalg.eigvalsh(model.cov)[::-1]))
    assert ellipse.area == pytest.approx(np.pi * ellipse.semi_axes.prod())
    assert_allclose(model.mahalanobis(ellipse.outline()), 2)
    tip = ellipse.semi_axes[0] * ellipse.directions[0]
    assert ellipse.contains(ellipse.centre + np.outer([0.99, 1.01], tip)).tolist() == [True, False]
    assert model.probability(polygon=ellipse.outline(2000)) == pytest.approx(ellipse.mass, abs=1e-5)


def test_ellipsoid():
    model = random_normal(3)
    ellipsoid = model.ellipse(0.5)
    assert_allclose(model.outlier_pvalue(ellipsoid.outline(9)), 0.5)
    assert ellipsoid.volume == pytest.approx(4 / 3 * np.pi * ellipsoid.semi_axes.prod())


def test_display():
    model = cv.Normal.bivariate(175, 176, 7, 6, 0.5, names=["father", "son"])
    assert repr(model) == "Normal('father', 'son'; mean: 175, 176; sd: 7, 6; corr: 0.5)"
    assert model.summary().splitlines()[-1].split() == ["son", "176", "6", "0.500", "1.000"]
    assert "and 30 more variables" in random_normal(50)._repr_html_()
