import math

import numpy as np
import pandas as pd
import pytest
from problems import information_tasks
from scipy import sparse, special

import covary as cv
from covary import mutual_information

R = np.random.default_rng
U, NOISE = R(0).normal(size=(2, 2000))
V = 0.8 * U + 0.6 * NOISE
TRUTH = -math.log(0.6)


def value(*arguments, **options):
    return mutual_information(*arguments, **options).value


def test_ties_are_not_dependence():
    assert np.mean([value(*R(seed).poisson(0.1, (2, 1000)).astype(float)) for seed in range(30)]) < 0.005


def test_there_is_no_hidden_jitter():
    x, y = np.tile([0, 0, 1, 1.0], 250), np.tile([0, 1, 0, 1.0], 250)
    assert value(x, y) == pytest.approx(0, abs=0.002)
    assert value(x, x) == pytest.approx(math.log(2), abs=0.002)
    assert mutual_information(x, x) == mutual_information(x.copy(), x.copy())
    assert not mutual_information(x, x).at_ceiling


@pytest.mark.parametrize("method", ["auto", "knn"])
def test_monotone_maps_change_nothing_and_an_outlier_little(method):
    plain = value(U, V, method=method)
    assert plain == pytest.approx(TRUTH, abs=0.04)
    assert value(np.exp(3 * U), V, method=method) == plain
    assert value(-U, V**3, method=method) == pytest.approx(plain, abs=1e-12)
    assert value(np.r_[1e4, U[1:]], V, method=method) == pytest.approx(TRUTH, abs=0.04)


@pytest.mark.parametrize("decimals", [0, 1, 9])
def test_the_order_of_rows_columns_and_arguments_does_not_matter(decimals):
    x, y, z = (
        np.c_[U, R(1).normal(size=2000)].round(decimals),
        (U**2 + V).round(decimals),
        NOISE.round(decimals),
    )
    rows = R(2).permutation(2000)
    assert value(y[rows], -x[rows, ::-1], z[rows]) == pytest.approx(value(x, y, z), abs=1e-10)


@pytest.mark.parametrize(
    "y", [U, U**2, np.where(NOISE > 0, U, V)], ids=["line", "parabola", "half on a line"]
)
def test_infinite_information_is_flagged(y):
    result = mutual_information(U, y)
    assert result.at_ceiling
    assert result.interval[0] <= result.value < result.interval[1] == math.inf


@pytest.mark.parametrize("noise", [0.2, 0.05, 0.015])
def test_strong_finite_dependence_is_measured(noise):
    result = mutual_information(U, U + noise * NOISE)
    assert result.value == pytest.approx(math.log1p(noise**-2) / 2, abs=0.08)
    assert not result.at_ceiling


def test_storage_does_not_matter():
    x, y = np.arange(1000) % 200, np.arange(1000) ** 2 % 101
    expected = mutual_information(x.astype(float), y.astype(float))
    assert mutual_information(x.astype(np.uint8), y.astype(np.uint8)) == expected
    assert mutual_information(sparse.csr_array(x[:, None]), pd.Series(y, dtype="Int64")) == expected


def test_incomplete_rows_are_left_out_and_counted():
    result = mutual_information(np.r_[np.nan, U[1:]], V, given=np.r_[0, np.nan, np.zeros(1998)])
    assert result.n == 1998
    assert result == mutual_information(U[2:], V[2:])


def test_a_constant_carries_no_information():
    assert value(np.full(2000, 0.1), V) == 0
    assert value(np.c_[np.full(2000, 0.1), U], V) == value(U, V)


def test_depth_explains_counts():
    rng = R(0)
    depth = rng.lognormal(0, 0.5, 2000)
    a, b = rng.poisson(5 * depth, (2, 2000))
    assert mutual_information(a, b).interval[0] > 0.1
    assert mutual_information(a, b, given=depth).interval[0] == 0
    assert value(a, b, given=depth) < 0.02


def test_a_curved_covariate_and_a_category_are_held_fixed_together():
    driver, batch = R(1).normal(size=2000), R(2).integers(3, size=2000)
    shift = driver**2 + 3 * (batch == 1)
    given = [driver, batch.astype(str)]
    assert value(shift + U, shift + NOISE) > 0.3
    assert value(shift + U, shift + NOISE, given) < 0.04
    assert value(shift + U, shift + V, given) == pytest.approx(TRUTH, abs=0.08)


def test_a_covariate_can_reveal_dependence():
    a, b = U > 0, NOISE > 0
    assert value(a, b) < 0.002
    assert value(a, b, given=a ^ b) == pytest.approx(math.log(2), abs=0.005)


def test_categories_do_not_depend_on_their_coding():
    level = np.minimum(R(1).geometric(0.1, 2000), 60)
    y = np.sin(level) + 0.5 * U
    recoded = R(2).permutation(61)[level]
    assert value(recoded.astype(str), y) == pytest.approx(value(level.astype(str), y), abs=1e-12)
    assert value(level.astype(str), y) > 0.4


def test_zero_inflated_variables():
    on = R(1).uniform(size=2000) < 0.4
    result = mutual_information(on * np.exp(U), on * np.exp(V))
    assert result.value == pytest.approx(special.entr([0.4, 0.6]).sum() + 0.4 * TRUTH, abs=0.05)
    assert not result.at_ceiling


def test_tasks_with_known_answers():
    tasks = information_tasks(R(7), 3000).values()
    assert np.mean([abs(value(x, y) - truth) for x, y, truth in tasks]) < 0.05


def test_intervals_cover_the_truth_for_heavy_tails():
    truth, hits = math.log(8 * math.pi) - 3, 0
    for seed in range(100):
        rng = R(seed)
        low, high = mutual_information(*rng.normal(size=(2, 1000)) / rng.normal(size=1000)).interval
        hits += low <= truth <= high and high - low < 0.25
    assert hits >= 88


def test_auto_is_sharper_than_knn_on_normal_data():
    draws = R(3).multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], (60, 200))
    auto, knn = (np.mean([abs(value(*d.T, method=m) - TRUTH) for d in draws]) for m in ("auto", "knn"))
    assert auto < 0.8 * knn


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((U, V, None, "ksg"), "choose from 'auto'"),
        (([1, 2, 3, np.nan], [1, 2, 3, 4]), "Only 3 rows"),
        ((U, V, pd.Series(np.arange(2000) // 2, name="well").astype(str)), "'well' split 2,000 rows"),
        ((U.astype(str), V), "pass it as numbers"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(cv.DataError, match=message):
        mutual_information(*arguments)


def test_many_normal_variables_are_measured_until_one_is_an_exact_function_of_the_others():
    x, noise = R(4).normal(size=(2, 1000, 5))
    result = mutual_information(x, 3 * x + noise)
    assert result.value == pytest.approx(2.5 * math.log(10), abs=0.2)
    assert not result.at_ceiling
    assert mutual_information(x, x.sum(axis=1)).at_ceiling
