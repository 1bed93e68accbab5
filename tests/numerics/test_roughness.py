import numpy as np
import pytest
from numpy.testing import assert_allclose

from covary.numerics.roughness import binned_roughness, pairwise_roughness


@pytest.mark.parametrize("order", [1, 3])
@pytest.mark.parametrize("width", [1, 2, 3])
def test_the_spectrum_and_the_pairs_agree(width, order):
    rng = np.random.default_rng(0)
    points, shares = rng.normal(size=(200, width)), rng.dirichlet(np.ones(200))
    whitener = np.triu(np.ones((width, width)))
    expected = pairwise_roughness(points @ whitener.T, shares, order)
    assert_allclose(
        binned_roughness(points, shares, None, whitener, order), expected, atol=0.02 * expected.max()
    )


def test_one_point_is_the_unit():
    assert_allclose(pairwise_roughness(np.zeros((2, 4)), np.full(2, 0.5), 3), np.eye(4))
