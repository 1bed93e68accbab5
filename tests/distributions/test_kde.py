import numpy as np
import pandas as pd
import pytest
from contract import Contract
from numpy.testing import assert_allclose
from scipy import special, stats

import covary as cv
from covary.numerics.kernel_sums import RELATIVE_ERROR

R = np.random.default_rng


def plain_logpdf(model, points):
    white = np.linalg.inv(np.linalg.cholesky(model.bandwidth_matrix))
    squared = np.square((points[:, None] - model.centres) @ white.T).sum(axis=-1) / model.scales**2
    peaks = model.weights * np.linalg.det(white) / (2 * np.pi * model.scales**2) ** (model.dimensions / 2)
    return special.logsumexp(np.log(peaks) - squared / 2, axis=1)


class TestDefault(Contract):
    density_error = RELATIVE_ERROR

    def fit(self, data, **options):
        return cv.KDE.fit(data, **options)


class TestAdaptiveAndWeighted(Contract):
    density_error = RELATIVE_ERROR

    def fit(self, data, **options):
        # Weights by the rank of a value stay with their rows under new units and repeats.
        first = np.asarray(data)[:, 0]
        seen = first[np.asarray(options.get("counts", np.ones(len(first)))) > 0]
        weights = 1 + np.searchsorted(np.unique(seen), first) % 4
        return cv.KDE.fit(data, bandwidth="silverman", adaptive=True, weights=weights, **options)


@pytest.mark.parametrize("h", [1, 1e4])
def test_the_kernel_is_not_cut_off(h):
    assert h * cv.KDE.fit([0.0], bandwidth=h).pdf(2 * h) == pytest.approx(0.05399096651319, rel=1e-12)


@pytest.mark.parametrize("adaptive", [False, True])
def test_far_tails_are_the_sum_of_all_kernels(adaptive):
    model = cv.KDE.fit(R(0).normal(size=(700, 5)), bandwidth=0.2, adaptive=adaptive)
    points = R(1).normal(size=(40, 5)) * np.geomspace(1, 1e4, 40)[:, None]
    assert_allclose(model.logpdf(points), plain_logpdf(model, points), rtol=1e-12)


@pytest.mark.parametrize("width", [1, 2, 3, 4])
@pytest.mark.parametrize("adaptive", [False, True])
def test_many_points_keep_the_stated_error(width, adaptive):
    data = R(width).standard_t(2, size=(6000, width)) @ np.triu(np.ones((width, width)))
    model = cv.KDE.fit(data, bandwidth="plugin", adaptive=adaptive, weights=R(0).lognormal(size=6000))
    points = np.vstack([data, 30 * data[:1000]])
    exact = model.logpdf(points, exact=True)
    assert_allclose(exact[::100], plain_logpdf(model, points[::100]), rtol=1e-10)
    assert 0 < np.abs(model.logpdf(points) - exact).max() < RELATIVE_ERROR


def test_exact_agrees_with_scipy():
    data, weights = R(0).normal(size=(200, 3)) @ R(1).normal(size=(3, 3)), R(2).random(200)
    model, peer = (
        cv.KDE.fit(data, bandwidth="scott", weights=weights),
        stats.gaussian_kde(data.T, weights=weights),
    )
    assert_allclose(model.bandwidth_matrix, peer.covariance, rtol=1e-12)
    assert_allclose(model.pdf(data, exact=True), peer(data.T), rtol=1e-11)


@pytest.mark.parametrize(
    ("size", "limits"),
    [
        (256, None),
        (7, None),
        (40, [(0, 0.01), (0, 0.01)]),
        ((90, 120), [(0, 1), (-1, 3)]),
        (50, [(-99, 99)] * 2),
    ],
)
def test_every_grid_holds_the_density(size, limits):
    data = R(0).normal(size=(400, 2)) @ [[1, 0.9], [0, 0.4]]
    model = cv.KDE.fit(data, weights=R(1).random(400))
    grid = model.grid(size, limits=limits)
    expected = model.pdf(grid.points, exact=True)
    assert_allclose(grid.density, expected, atol=1e-3 * expected.max())


@pytest.mark.parametrize("width", [1, 3, 4])
def test_grids_of_other_dimensions(width):
    model = cv.KDE.fit(R(0).normal(size=(50, width)), bandwidth=0.6)
    grid = model.grid([0, 500, 0, 40, 8][width])
    expected = model.pdf(grid.points, exact=True)
    assert_allclose(grid.density, expected, atol=1e-3 * expected.max())


def test_a_far_outlier_leaves_the_grid_and_contours_alone():
    data = R(0).normal(size=(1000, 2))
    clean, marred = cv.KDE.fit(data), cv.KDE.fit(np.vstack([data, [1e9, 1e9]]))
    assert np.abs(marred.grid().axes).max() < 7
    assert marred.grid().mass == pytest.approx(0.999, abs=1e-3)
    assert marred.level_set(0.9).area == pytest.approx(clean.level_set(0.9).area, rel=0.03)


def test_the_default_region_of_a_small_sample_holds_its_mass():
    rng = R(0)
    held = [
        cv.KDE.fit(rng.normal(size=(100, 2))).level_set().contains(rng.normal(size=(2000, 2))).mean()
        for _ in range(30)
    ]
    assert 0.93 <= np.mean(held) <= 0.98


@pytest.mark.parametrize(("r", "expected"), [(0.9, 0.48), (0.99, 0.70)])
def test_a_diagonal_kernel_loses_information_that_the_default_keeps(r, expected):
    data = R(0).multivariate_normal([0, 0], [[1, r], [r, 1]], 500)
    diagonal = cv.KDE.fit(data, bandwidth="silverman", factor=1.06)
    assert float(diagonal.mutual_information()) == pytest.approx(expected, abs=0.13)
    assert float(cv.KDE.fit(data).mutual_information()) == pytest.approx(-np.log(1 - r * r) / 2, abs=0.08)


def test_adaptive_kernels_follow_the_square_root_law():
    data = R(0).standard_t(5, 500)
    pilot = cv.KDE.fit(data, bandwidth=0.4).logpdf(data)
    scales = cv.KDE.fit(data, bandwidth=0.4, adaptive=True).scales
    assert_allclose(np.log2(scales), np.minimum((pilot.mean() - pilot) / 2 / np.log(2), 3), atol=0.126)


def test_rows_with_gaps_are_left_out_and_reported():
    frame = pd.DataFrame(R(0).normal(size=(50, 2)), columns=["a", "b"])
    frame.loc[3, "b"] = np.nan
    model = cv.KDE.fit(frame)
    assert_allclose(model.centres, cv.KDE.fit(frame.dropna()).centres)
    assert "Left out 1 of 50 rows" in model.summary()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bandwidth": "scot"}, "choose from 'auto', 'scott'"),
        ({"bandwidth": [1, 2, 3]}, "has shape"),
        ({"bandwidth": [1, -1]}, "above zero .* 'x1'"),
        ({"bandwidth": {"x1": 1}}, "above zero .* 'x0'"),
        ({"bandwidth": [[1, 2], [2, 1]]}, "not positive semi-definite"),
        ({"bandwidth": np.nan}, "finite"),
        ({"bandwidth": 1, "factor": 2}, "only with a rule"),
        ({"factor": 0}, "above zero"),
        ({"adaptive": "yes"}, "True, False or a number"),
        ({"bounds": (0, None)}, "'x0' has .* outside its bounds"),
        ({"bounds": (9, -9)}, "must be the lower"),
        ({"bounds": [(0, 1)] * 3}, "one for each"),
        ({"bounds": (-9, 9), "bandwidth": 1e9}, "reflections"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(cv.DataError, match=message):
        cv.KDE.fit(R(0).normal(size=(30, 2)), **options)
