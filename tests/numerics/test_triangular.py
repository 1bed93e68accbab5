import numpy as np
from numpy.testing import assert_allclose

from covary.numerics.lanes import WIDTH
from covary.numerics.triangular import fill_normal


def test_normal_values_are_box_and_mullers():
    values = np.empty(2000 * WIDTH)
    fill_normal(values, np.random.default_rng(0))
    u, v = np.random.default_rng(0).random((1000, 2, WIDTH)).transpose(1, 0, 2)
    expected = np.sqrt(-2 * np.log1p(-u)) * np.exp(2j * np.pi * (v - 0.5))
    assert_allclose(values, np.stack([expected.real, expected.imag], axis=1).ravel(), rtol=0, atol=1e-11)
