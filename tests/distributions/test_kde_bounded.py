import numpy as np
import pytest
from contract import Contract, midpoints
from numpy.testing import assert_allclose
from scipy import stats

import covary as cv
from covary.distributions.bandwidth import RULES
from covary.numerics.kernel_sums import RELATIVE_ERROR

R = np.random.default_rng


class TestBounded(Contract):
    """Wide, tilted kernels against close bounds: on both sides, below only, and above only."""

    density_error = RELATIVE_ERROR
    quadrature_error = 4e-3

    def fit(self, data, **options):
        values = np.nan_to_num(np.asarray(data), posinf=0)
        seen = values[np.asarray(options.get("counts", np.ones(len(values)))) > 0]
        low, high = seen.min(axis=0), seen.max(axis=0)
        bounds = [[(a, b), (a, None), (None, b)][at] for at, (a, b) in enumerate(zip(low, high, strict=True))]
        return cv.KDE.fit(data, bandwidth="scott", factor=1.5, bounds=bounds, **options)


@pytest.mark.parametrize("rule", RULES)
def test_a_uniform_square_is_flat_into_its_corners(rule):
    lattice = midpoints([0, 0], [1, 1], 30)[0].reshape(-1, 2)
    model = cv.KDE.fit(lattice, bandwidth=rule, bounds=(0, 1))
    assert_allclose(model.pdf([[0, 0], [0, 1], [1, 1], [1, 0.5], [0.3, 0.6]]), 1, atol=1e-3)
    assert_allclose(model.grid(64).density, 1, atol=1e-3)
    assert model.probability(0, [1, 0.5]) == pytest.approx(0.5, abs=1e-3)
    assert model.probability(0, 1 - 1e-12) == pytest.approx(1, abs=1e-9)
    assert model.pdf([-1e-9, 0.5]) == 0


def test_one_kernel_is_a_folded_normal():
    model, peer = cv.KDE.fit([0.5], bandwidth=2, bounds=(0, None)), stats.foldnorm(0.25, scale=2)
    at = np.array([0, 0.1, 3, 20])
    assert_allclose(model.pdf(at), peer.pdf(at), rtol=1e-12)
    assert_allclose(model.cdf(at), peer.cdf(at), rtol=1e-12)
    assert_allclose([model.mean[0], model.cov[0, 0]], peer.stats(), rtol=1e-12)


def test_a_tilted_kernel_in_a_corner_has_the_covariance_of_absolute_values():
    r = 0.8
    model = cv.KDE.fit([[0, 0]], bandwidth=[[1, r], [r, 1]], bounds=(0, None))
    assert model.cov[0, 1] == pytest.approx(2 / np.pi * (r * np.arcsin(r) + np.sqrt(1 - r * r) - 1), rel=1e-9)


def test_a_kernel_wider_than_its_bounds_is_uniform():
    model = cv.KDE.fit([0.1], bandwidth=5, bounds=(0, 1))
    assert_allclose(model.pdf([0, 0.4, 1]), 1, rtol=1e-10)
    assert_allclose([model.mean[0], model.cov[0, 0]], [1 / 2, 1 / 12], rtol=1e-9)


@pytest.mark.parametrize("adaptive", [False, True])
def test_a_wall_is_not_mistaken_for_structure(adaptive):
    data = np.column_stack([R(0).exponential(size=3000), R(1).normal(size=3000)])
    model = cv.KDE.fit(data, bounds={0: (0, None)}, adaptive=adaptive)
    assert model.bandwidth[0] > 1.3 * cv.KDE.fit(data, adaptive=adaptive).bandwidth[0]
    assert model.marginal(0).pdf(0) == pytest.approx(1, abs=0.15)
    assert model.sample(5000, rng=0)[:, 0].min() >= 0
    with pytest.raises(cv.DataError, match="density is zero"):
        model.condition({0: -1})


def test_bounds_that_the_data_never_reach_change_nothing():
    data = R(0).multivariate_normal([20, 20], [[1, 0.9], [0.9, 1]], 200)
    assert_allclose(cv.KDE.fit(data, bounds=(0, None)).logpdf(data), cv.KDE.fit(data).logpdf(data))
