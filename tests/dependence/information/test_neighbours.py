from itertools import permutations

import numpy as np
import pytest
from scipy import special

from covary.dependence.information.neighbours import neighbour_terms
from covary.dependence.information.scores import score_columns
from covary.dependence.information.tree import build_tree, count_within, neighbour_distances

KS = np.array([1, 2, 4, 8])


def scored(*columns, categorical=()):
    positions = np.arange(len(columns))
    return score_columns(np.transpose(columns).astype(float), np.isin(positions, categorical), positions > 1)


def estimates(x, y, *given, categorical=(), ks=KS):
    x, y, *given = scored(x, y, *given, categorical=categorical)
    terms = neighbour_terms([x], [y], given, ks)
    return np.average(terms.values, axis=1, weights=terms.repeats)


@pytest.mark.parametrize(("columns", "count"), [(1, 9), (2, 33), (2, 700), (5, 321)])
def test_the_tree_agrees_with_all_pairs(columns, count):
    rng = np.random.default_rng(count)
    caps = np.array([3, 99, 99, 99, 99][:columns], np.float32)
    tree = build_tree(rng.integers(30, size=(columns, count)), rng.integers(1, 4, count, np.int32), caps)
    rows = np.repeat(tree.points, tree.repeats, axis=1)
    apart = np.minimum(abs(tree.points[:, :, None] - rows[:, None]), caps[:, None, None]).max(axis=0)
    distances = neighbour_distances(tree)
    np.testing.assert_array_equal(distances, np.sort(apart)[:, :9].T)
    np.testing.assert_array_equal(
        count_within(tree, tree.points, distances), (apart < distances[..., None]).sum(2)
    )


@pytest.mark.parametrize("covariates", [0, 1, 2])
def test_without_ties_the_terms_are_the_textbook_ones(covariates):
    data = np.random.default_rng(0).normal(size=(2 + covariates, 300)).cumsum(axis=0)
    points = np.array([column.values for column in scored(*data)])
    dx, dy, *dz = abs(points[:, :, None] - points[:, None])
    dz = np.max([0 * dx, *dz], axis=0)
    radii = np.sort(np.max([dx, dy, dz], axis=0))[:, KS].T[..., None]
    xz, yz, z = (
        special.digamma((d < radii).sum(2)).mean(1) for d in (np.maximum(dx, dz), np.maximum(dy, dz), dz)
    )
    np.testing.assert_allclose(estimates(*data), special.digamma(KS) - xz - yz + z, atol=1e-12)


@pytest.mark.parametrize("categorical", [(), (0,), (0, 1)])
def test_with_ties_the_mean_over_all_pairings_is_zero(categorical):
    x, y = [0, 0, 0, 0, 1, 1, 2], [0, 1, 1, 1, 2, 2, 2]
    every = [estimates(x, order, categorical=categorical, ks=KS[:2]) for order in set(permutations(y))]
    # Not exactly zero: the count on a ball's surface is matched in two moments only.
    np.testing.assert_allclose(np.mean(every, axis=0), 0, atol=0.01)


def test_threads_change_nothing(monkeypatch):
    x, y = np.random.default_rng(0).normal(size=(2, 21_000)).round(3)
    together = estimates(x, x + y)
    monkeypatch.setattr("covary.numerics.threads.available_cores", lambda: 1)
    np.testing.assert_array_equal(estimates(x, x + y), together)
