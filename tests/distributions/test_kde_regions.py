"""Level sets of the default KDE, on data that break a single bandwidth."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import covary as cv
from covary.numerics.kernel_sums import RELATIVE_ERROR

R = np.random.default_rng


@pytest.mark.parametrize(
    ("mass", "radius"), [(0.3934693403, 1), (0.8646647168, 2), (0.9888910035, 3), (0.95, 2.447746830681)]
)
def test_sigma_is_not_mass(mass, radius):
    (path,) = cv.KDE.fit([[0, 0]], bandwidth=1).level_set(mass).paths
    assert_allclose(np.hypot(*path.T), radius, rtol=0.01)


def test_the_view_is_not_the_mass():
    data = R(0).normal(size=(500, 2))
    whole, cropped = cv.KDE.fit(data), cv.KDE.fit(data)
    assert cropped.grid(limits=[(0, 9), (0, 9)]).mass == pytest.approx(whole.probability(0, 9), abs=1e-3)
    assert_array_equal(cropped.level_set(0.95).paths[0], whole.level_set(0.95).paths[0])


@pytest.mark.parametrize("family", [cv.KDE, cv.Histogram])
def test_logarithms_of_zero_are_counted_and_log1p_is_offered(family):
    counts = R(0).poisson(2, (300, 2))
    with np.errstate(divide="ignore"), pytest.raises(cv.DataError, match=f"{(counts == 0).sum()} .* log1p"):
        family.fit(np.log(counts))


@pytest.mark.parametrize("options", [{}, {"adaptive": True}, {"bounds": (0, None)}], ids=str)
@pytest.mark.parametrize("n", [200, 5000])
def test_a_long_tail_gives_few_contours_that_hold_fresh_data(n, options):
    region = cv.KDE.fit(R(0).lognormal(0, 1.5, (n, 2)), **options).level_set(0.9)
    assert len(region.paths) <= 4
    assert region.contains(R(1).lognormal(0, 1.5, (3000, 2))).mean() == pytest.approx(0.9, abs=0.05)


@pytest.mark.parametrize(("n", "width"), [(2000, 1), (2000, 2), (20_000, 2), (2000, 3), (500, 10)])
def test_normal_tails_are_not_widened(n, width):
    assert (cv.KDE.fit(R(0).normal(size=(n, width))).scales == 1).all()


def test_widened_kernels_keep_the_stated_errors():
    data = R(0).standard_cauchy((20_000, 2))
    model = cv.KDE.fit(data)
    assert model.scales.max() > 100
    assert_allclose(model.logpdf(data)[::20], model.logpdf(data[::20], exact=True), atol=RELATIVE_ERROR)
    grid = model.grid()
    expected = model.pdf(grid.points[::7, ::7], exact=True)
    assert_allclose(grid.density[::7, ::7], expected, atol=1e-3 * expected.max())


def test_widening_follows_units_order_and_counts():
    data, counts = R(0).lognormal(0, 1.5, (2000, 2)), R(1).integers(1, 4, 2000)
    model = cv.KDE.fit(data, counts=counts)
    moved = cv.KDE.fit((data * [1e-6, -1e4]).repeat(counts, axis=0)[::-1, ::-1])
    assert_array_equal(moved.scales[::-1], model.scales.repeat(counts))


def test_logged_counts_are_not_traced_one_by_one():
    rng = R(0)
    counts = rng.poisson(rng.lognormal(1.2, 1.2, (4000, 1)), (4000, 2))
    assert len(cv.KDE.fit(np.log1p(counts)).level_set(0.95).paths) <= 5


def test_the_streaks_of_normalised_counts_do_not_collapse_the_kernel():
    rng = R(0)
    depth = rng.lognormal(0, 0.5, (4000, 1))
    model = cv.KDE.fit(np.log1p(10 * rng.poisson(0.5 * depth, (4000, 2)) / depth))
    assert np.sqrt(np.linalg.eigvalsh(model.bandwidth_matrix)[0]) > 0.05
    assert len(model.level_set(0.95).paths) <= 8


@pytest.mark.parametrize(
    ("file", "columns"),
    [
        ("introns/human_introns.tsv.gz", ["intron1", "intron2"]),
        ("sachs/cyto_full_data.csv", ["praf", "pmek"]),
    ],
)
def test_regions_of_unlogged_measurements_hold_unseen_rows(shared_data, file, columns):
    frame = pd.read_csv(shared_data / file, sep="\t" if "tsv" in file else ",")[columns].dropna()
    region = cv.KDE.fit(frame[::2]).level_set(0.95)
    assert len(region.paths) <= 4
    assert region.contains(frame[1::2]).mean() == pytest.approx(0.95, abs=0.02)
