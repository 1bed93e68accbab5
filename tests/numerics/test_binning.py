import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from covary.numerics.binning import SPREAD_VARIANCE, count_cells, spread
from covary.numerics.binning_sparse import merged

R = np.random.default_rng


@given(st.floats(-1e9, 1e9), st.floats(1e-3, 1e3), st.integers(1, 300), st.integers(1, 3))
def test_values_on_and_beside_edges_land_where_numpy_puts_them(low, width, bins, power):
    edges = low + width * np.arange(bins + 1.0) ** power
    values = np.r_[edges, np.nextafter(edges, np.inf), np.nextafter(edges, -np.inf), np.nan, np.inf, -1e300]
    counts, outside, finite = count_cells(values[:, None], [edges])
    assert_array_equal(counts, np.histogram(values[:-3], edges)[0])
    assert (outside, finite) == (5, False)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("width", [1, 2, 3, 5])
def test_many_weighted_rows_agree_with_numpy(order, width):
    points, weights = np.asarray(R(0).normal(size=(270_001, width)), order=order), R(1).random(270_001)
    edges = [np.linspace(-2, 3, 4 + at) for at in range(width)]
    counts, outside, finite = count_cells(points, edges, weights)
    assert finite
    assert_allclose(counts, np.histogramdd(points, edges, weights=weights)[0])
    assert counts.sum() + outside == pytest.approx(weights.sum())


@pytest.mark.parametrize("width", [1, 2, 3])
def test_spreading_keeps_the_mean_and_adds_a_fixed_variance(width):
    point, shape = R(width).uniform(2, 4, (1, width)), [7, 8, 9][:width]
    nodes = spread(point, None, np.zeros(width), np.eye(width), shape, wrap=False)
    offsets = np.indices(shape).reshape(width, -1) - point.T
    assert_allclose(offsets @ nodes.ravel(), 0, atol=1e-14)
    assert_allclose(offsets * nodes.ravel() @ offsets.T, SPREAD_VARIANCE * np.eye(width), atol=1e-14)


def test_far_points_wrap_round_or_drop():
    points, frame = R(0).uniform(-1, 6, (200, 2)), (np.zeros(2), np.eye(2), [5, 6])
    near = spread(points, None, *frame, wrap=True)
    assert near.sum() == pytest.approx(200)
    assert_allclose(spread(points + np.array([-500, 60]), None, *frame, wrap=True), near)
    assert not spread(np.array([[1e300, 0], [-7, 2]]), None, *frame, wrap=False).any()


@pytest.mark.parametrize(("width", "fineness"), [(1, 3), (2, 3), (3, 50)])
def test_merging_gives_each_cell_its_centroid(width, fineness):
    points, weights = R(0).standard_cauchy((20_000, width)), R(1).random(20_000)
    origin, to_cells = np.ones(width), fineness * np.triu(np.ones((width, width)))
    centroids, shares, cells = merged(points, weights, origin, to_cells)
    positions = (points - origin) @ to_cells.T
    assert len(shares) == len(np.unique(np.rint(positions) + 0.0, axis=0))
    assert_array_equal(np.rint(centroids)[cells], np.rint(positions))
    assert_allclose(shares, np.bincount(cells, weights) / weights.sum())
    assert_allclose(
        centroids[:, 0], np.bincount(cells, weights * positions[:, 0]) / np.bincount(cells, weights)
    )
