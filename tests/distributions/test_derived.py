"""What the base derives for every family, against closed forms."""

import numpy as np
import pytest
from contract import Contract, example_data
from numpy.testing import assert_allclose
from scipy import integrate, stats

import covary as cv
from covary.numerics.polygon import signed_area


def general(normal):
    """The same distribution without the normal's closed forms."""
    return cv.Mixture([normal])


def bumps(*means, sd=1, weights=None):
    sds = np.broadcast_to(sd, len(means))
    return cv.Mixture(
        [cv.Normal(m, s**2 * np.eye(np.size(m))) for m, s in zip(means, sds, strict=True)], weights
    )


class TestProduct(Contract):
    def fit(self, data, **options):
        mixture = cv.Mixture.fit(data, components=2, **options)
        return (
            mixture.product_of_marginals([2, 0])
            if mixture.dimensions == 3
            else mixture.product_of_marginals()
        )


@pytest.mark.parametrize("rho", [0, 0.7, -0.9999])
@pytest.mark.parametrize("mass", [0.1, 0.95])
def test_level_set_of_a_normal_is_its_ellipse(rho, mass):
    normal = cv.Normal.bivariate(1e3, 0, 1e-3, 1e4, rho)
    region = general(normal).level_set(mass)
    assert len(region.paths) == 1
    assert region.area == pytest.approx(normal.ellipse(mass).area, rel=0.02)
    assert_allclose(normal.enclosed_mass(region.paths[0]), mass, atol=0.003)


def test_level_set_has_far_and_narrow_parts():
    model = bumps([0, 0], [1e4, -3e3], sd=[1, 0.05], weights=[9, 1])
    region = model.level_set(density=0.01)
    areas = [2 * np.pi * sd**2 * np.log(w / (2 * np.pi * sd**2 * 0.01)) for w, sd in [(0.1, 0.05), (0.9, 1)]]
    assert_allclose(sorted(map(signed_area, region.paths)), areas, rtol=0.03)
    assert region.mass == pytest.approx(1 - 2 * np.pi * 0.01 * (1 + 0.05**2), abs=0.002)
    assert model.level_set(density=100).paths == []


def test_a_ring_has_a_hole():
    angles = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    model = bumps(*5 * np.column_stack([np.cos(angles), np.sin(angles)]))
    region = model.level_set(0.9)
    hole, rim = sorted(region.paths, key=signed_area)
    assert signed_area(hole) < 0
    assert model.probability(polygon=rim) - model.probability(polygon=hole) == pytest.approx(0.9, abs=0.003)


def test_only_an_impossible_point_has_a_pvalue_of_zero():
    far, infinite = bumps(0, 3).outlier_pvalue([30, np.inf])
    assert infinite == 0 < far < 1e-4


@pytest.mark.parametrize(("gap", "count"), [(0.95, 1), (1.05, 2)])
def test_two_bumps_part_at_two_standard_deviations(gap, count):
    modes = bumps([-gap, 0], [gap, 0]).modes()
    assert len(modes) == count
    assert_allclose(modes.points[:, 0], gap * np.tanh(gap * modes.points[:, 0]), atol=1e-4)


def test_crossing_ridges_make_a_third_mode():
    model = cv.Mixture([cv.Normal([1, 0], np.diag([1, 0.02])), cv.Normal([0, 1], np.diag([0.02, 1]))])
    assert_allclose(model.modes().points[0], [0.02, 0.02], atol=0.002)
    assert len(model.modes()) == 3


def test_conditional_curve_of_a_normal_is_its_regression_line():
    curve = general(cv.Normal.bivariate(1, 2, 2, 3, 0.6)).conditional_curve(1, 0, quantiles=[1e-9, 0.8])
    assert_allclose(curve.mean, 2 + 0.9 * (curve.at - 1))
    assert_allclose(curve.quantiles, stats.norm.ppf([[1e-9], [0.8]], curve.mean, 2.4), atol=1e-9)


def test_curve_has_gaps_where_nothing_occurs():
    curve = cv.Histogram.fit(example_data(2)).conditional_curve("b", "a", at=[3, 100])
    assert np.isnan(curve.quantiles).all(axis=0).tolist() == np.isnan(curve.mean).tolist() == [False, True]


@pytest.mark.parametrize("adaptive", [False, True])
def test_quantiles_of_many_kernels(adaptive):
    data = np.r_[np.random.default_rng(0).exponential(size=5000).round(2), 1e7]
    model, shares = cv.KDE.fit(data, bandwidth=0.1, adaptive=adaptive), [1e-8, 0.01, 0.5, 0.99, 0.9999]
    assert_allclose(model.cdf(model.quantile(shares)), shares, rtol=1e-4)
    assert_allclose(model.cdf(model.quantile(shares)), shares, rtol=0, atol=1e-6)


def test_quantiles_between_far_bumps():
    model, shares = bumps(-1e3, 0, 40, sd=[1e-3, 1, 5]), np.linspace(0.01, 0.99, 50)
    assert_allclose(model.cdf(model.quantile(shares)), shares, atol=1e-9)


def test_kl_between_any_two_families():
    data = example_data(1)
    models = [family.fit(data) for family in (cv.Normal, cv.Mixture, cv.KDE, cv.Histogram)]
    x = np.linspace(-8, 18, 26_001)
    for first in models:
        density = first.pdf(x)
        for second in models:
            with np.errstate(invalid="ignore"):
                terms = np.where(density > 0, density * (first.logpdf(x) - second.logpdf(x)), 0)
            assert float(first.kl(second)) == pytest.approx(integrate.trapezoid(terms, x), abs=0.002)


def test_information_by_integration_reports_its_error():
    normal = cv.Normal(np.zeros(3), 0.6 + 0.4 * np.eye(3))
    for given in None, 2:
        found, exact = (model.mutual_information(0, 1, given) for model in (general(normal), normal))
        assert abs(found.value - exact.value) < 4 * found.uncertainty < 0.01
        assert "integration error" in repr(found)


def test_a_models_information_ignores_row_order():
    data = example_data(2).round(1)
    first, second = (cv.KDE.fit(rows, bandwidth=0.5).mutual_information() for rows in (data, data[::-1]))
    assert first.value == pytest.approx(second.value, abs=1e-6)


def test_log_ratio_of_a_normal():
    assert cv.Normal.bivariate(0, 0, 1, 1, 0.6).log_ratio([1, 1]) == pytest.approx(1 - 1 / 1.6 - np.log(0.8))


def test_kl_needs_the_same_variables():
    with pytest.raises(cv.DataError, match="same variables"):
        cv.Normal(0, 1, ["a"]).kl(cv.Normal(0, 1, ["b"]))
