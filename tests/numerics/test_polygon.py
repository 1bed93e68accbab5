"""The mass in a polygon, against boxes and symmetry."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import covary as cv
from covary.numerics.polygon import Polygon

STANDARD, TILTED = cv.Normal([0, 0], np.eye(2)), cv.Normal.bivariate(0, 0, 1, 2, 0.6)


@pytest.mark.parametrize("corner", [(0, 0), (-1, 0), (-0.5, -0.5), (1, 1)])
def test_concave_gate_in_either_direction_closed_or_open(corner):
    gate = np.add(corner, [[0, 0], [1, 0], [2, 0], [2, 1], [1, 1], [1, 2], [0, 2]])
    expected = TILTED.probability(np.add(corner, [[0, 0], [0, 1]]), np.add(corner, [[2, 1], [1, 2]])).sum()
    for vertices in gate, gate[::-1], np.vstack([gate, gate[:1]]):
        assert TILTED.probability(polygon=vertices) == pytest.approx(expected, abs=1e-13)


def test_a_bow_tie_counts_both_halves():
    assert STANDARD.probability(polygon=[[-1, -1], [1, 1], [1, -1], [-1, 1]]) == pytest.approx(
        STANDARD.probability(-1, 1) / 2
    )


@given(st.lists(st.tuples(st.integers(-2, 2), st.integers(-2, 2)), min_size=3, max_size=8))
def test_any_tangle_agrees_with_counting_draws(vertices):
    counted = Polygon(np.array(vertices, dtype=float)).contains(TILTED._draws).mean()
    assert TILTED.probability(polygon=vertices) == pytest.approx(counted, abs=0.005)


def test_far_gate_keeps_its_digits():
    square = [[10, -1], [11, -1], [11, 1], [10, 1]]
    expected = STANDARD.probability([10, -1], [11, 1])
    assert STANDARD.probability(polygon=square) == pytest.approx(expected, rel=1e-8, abs=0)


def test_many_kernels_near_and_far():
    model = cv.KDE.fit(TILTED.sample(9000, rng=0), bandwidth=0.02)
    value, error = model.probability(polygon=[[0, -1], [2, -1], [2, 1], [0, 1]], error=True)
    assert abs(value - model.probability([0, -1], [2, 1])) < 1e-12
    assert error < 1e-12


def test_refusals():
    for call, message in [
        (lambda: STANDARD.probability(polygon=[[0, 0], [1, 1]]), "three vertices"),
        (lambda: STANDARD.probability([[0, 0], [1, 0], [0, 1]]), "polygon="),
        (lambda: cv.Normal(0, 1).probability(polygon=np.eye(3, 2)), "two variables"),
    ]:
        with pytest.raises(cv.DataError, match=message):
            call()
