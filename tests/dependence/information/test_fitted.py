import math

import numpy as np
import pytest
from scipy import integrate, special

import covary as cv
from covary import mutual_information

R = np.random.default_rng
U, NOISE = R(0).normal(size=(2, 1000))
V = 0.8 * U + 0.6 * NOISE
GROUP = R(1).integers(3, size=1000)
TRUTH = -math.log(0.6)
FAMILIES = {"gaussian": cv.Normal, "kde": cv.KDE, "histogram": cv.Histogram}
every_method = pytest.mark.parametrize("method", FAMILIES)


@every_method
def test_the_value_is_the_fitted_distributions(method):
    result = mutual_information(U, V, method=method)
    model = FAMILIES[method].fit(np.c_[U, V])
    assert result.value == pytest.approx(model.mutual_information().value, abs=0.005)
    assert result.interval[0] < TRUTH < result.interval[1] < TRUTH + 0.15
    assert (result.method, result.n, result.at_ceiling) == (method, 1000, False)


def test_gaussian_information_follows_the_partial_correlation():
    z = R(2).normal(size=1000)
    precision = np.linalg.inv(np.cov([U + z, V - z, z]))
    expected = -math.log1p(-(precision[0, 1] ** 2) / precision[0, 0] / precision[1, 1]) / 2
    assert mutual_information(U + z, V - z, z, "gaussian").value == pytest.approx(expected, abs=1e-10)


@every_method
def test_the_order_of_rows_and_the_units_do_not_matter(method):
    rows = R(2).permutation(1000)
    moved = mutual_information(1e-4 * U[rows], 7 + 1e3 * V[rows], method=method)
    assert moved.value == pytest.approx(mutual_information(U, V, method=method).value, abs=1e-6)


@every_method
def test_the_bias_of_a_fit_is_not_reported_as_dependence(method):
    assert mutual_information(np.c_[U, R(2).normal(size=1000)], NOISE, method=method).interval[0] == 0


@every_method
def test_a_categorical_covariate_is_held_fixed(method):
    result = mutual_information(U, np.where(GROUP == 1, V, -V), GROUP.astype(str), method)
    assert result.value == pytest.approx(TRUTH, abs=0.08)


@every_method
def test_a_category_against_a_number_whatever_the_coding(method):
    def mixed(t):
        return np.exp(-((t - 2 * np.arange(3)) ** 2) / 2).mean() / math.sqrt(2 * math.pi)

    truth = integrate.quad(lambda t: special.entr(mixed(t)), -10, 14)[0] - math.log(2 * math.pi * math.e) / 2
    plain, recoded = (
        mutual_information(np.array(list(labels))[GROUP], U + 2 * GROUP, method=method).value
        for labels in ("abc", "cab")
    )
    assert plain == pytest.approx(truth, abs=0.06)
    assert recoded == pytest.approx(plain, abs=1e-9)


@pytest.mark.parametrize("method", ["kde", "histogram"])
def test_discrete_variables_get_the_information_of_their_table(method):
    x, y = np.tile([0, 0, 1, 1.0], 250), np.tile([0, 1, 0, 1.0], 250)
    assert mutual_information(x, y, method=method).value == pytest.approx(0, abs=1e-12)
    assert mutual_information(x, x, method=method).value == pytest.approx(math.log(2))


@every_method
def test_an_exact_line_is_at_the_ceiling(method):
    result = mutual_information(U, 3 * U + 1, method=method)
    assert result.at_ceiling
    assert result.interval[1] == math.inf


@pytest.mark.parametrize("method", ["gaussian", "kde"])
def test_a_group_too_small_for_a_density_is_refused(method):
    with pytest.raises(cv.DataError, match=r"A group of 2 rows .* method='auto'"):
        mutual_information(np.where(np.arange(1000) < 2, "rare", "common"), U, method=method)
