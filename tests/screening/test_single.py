from itertools import permutations

import numpy as np
import oracle
import pytest
from scipy import stats

import covary as cv
from covary.dependence.tails import chi_square_evidence

R = np.random.default_rng


@pytest.mark.parametrize("rows", [23, 50, 128, 700, 3000])
@pytest.mark.parametrize("kind", ["plain", "rounded", "gaps"])
def test_agrees_with_the_slow_version(rows, kind):
    rng, rows = R(rows), rows if kind == "plain" else 2 * rows + 100
    x, noise = rng.normal(size=(2, rows))
    for signal in (0 * x, x, np.abs(x), np.sin(5 * x), x * noise):
        y = noise + signal * 3 / np.sqrt(rows)
        if kind == "rounded":
            y = y.round(2)
        if kind == "gaps":
            y[rng.random(rows) < 0.1] = np.nan
        counts, found = oracle.table(x, y), cv.independence_test(x, y)
        assert found.n == counts.sum()
        assert found.pvalue == pytest.approx(oracle.pvalue(counts), rel=1e-6)
        assert found.mi == pytest.approx(oracle.information(counts), abs=0.02 / rows)
        assert found.spearman == pytest.approx(stats.spearmanr(x, y, nan_policy="omit").statistic)


def test_pvalues_of_six_rows_hold_over_every_pairing():
    pvalues = np.array([cv.independence_test(range(6), order).pvalue for order in permutations(range(6))])
    for level in np.unique(pvalues):
        assert np.mean(pvalues <= level) <= 1.02 * level


@pytest.mark.parametrize("degrees", [1, 2, 5, 16, 64, 225])
def test_chi_square_tail(degrees):
    for statistic in (0.1, 3, 40, 300, 1300):
        assert chi_square_evidence(statistic, degrees) == pytest.approx(
            -stats.chi2.logsf(statistic, degrees), rel=1e-9, abs=1e-9
        )


def test_rare_events_are_no_more_surprising_than_the_exact_test_says():
    a, b = np.zeros((2, 1000))
    a[:5], b[4:9] = 1, 1
    assert cv.independence_test(a, b).pvalue >= 0.02


@pytest.mark.parametrize(("ones", "shared"), [(5, 3), (10, 4), (30, 6), (100, 25), (400, 200)])
def test_two_by_two_tables_are_near_fishers_test(ones, shared):
    a, b = np.zeros((2, 1000))
    a[:ones], b[ones - shared : 2 * ones - shared] = 1, 1
    exact = stats.hypergeom.logsf(shared - 1, 1000, ones, ones) / np.log(10)
    assert exact <= cv.independence_test(a, b).log10_pvalue <= 0.6 * exact


def test_tiny_samples():
    assert cv.independence_test([1, 2, 3, 4], [1, 2, 3, 4]).pvalue >= 1 / 12


def test_log_pvalue_does_not_underflow():
    x = R(0).normal(size=20_000)
    found = cv.independence_test(x, x)
    assert found.pvalue == 0
    assert -20_000 < found.log10_pvalue < -1000
    assert np.isfinite(found.statistic)


def test_ties_are_not_dependence():
    assert np.mean([cv.independence_test(*R(seed).poisson(0.1, (2, 1000))).mi for seed in range(30)]) < 0.005
    x, y = np.tile([0, 0, 1, 1.0], 250), np.tile([0, 1, 0, 1.0], 250)
    assert cv.independence_test(x, y).mi == pytest.approx(0, abs=0.002)
    assert cv.independence_test(x, x).mi == pytest.approx(np.log(2), abs=0.002)


@pytest.mark.parametrize("counts", [False, True])
@pytest.mark.parametrize("held", [False, True])
def test_order_and_units_do_not_matter(counts, held):
    rng = R(1)
    z = rng.normal(size=900)
    x, y = rng.normal(size=(2, 900)) + 0.4 * rng.normal(size=900) + z
    if counts:
        x, y = rng.poisson(np.exp([x - 1, y - 2])).astype(float)
    order, given = rng.permutation(900), z if held else None
    expected = cv.independence_test(x, y, given)
    for found in (
        cv.independence_test(y, x, given),
        cv.independence_test(x[order], y[order], z[order] if held else None),
        cv.independence_test(np.sinh(x / 9), 1e-9 * y, given),
    ):
        assert (found.log10_pvalue, found.mi) == pytest.approx((expected.log10_pvalue, expected.mi), rel=1e-7)


def test_small_integer_types():
    i = np.arange(1000)
    x, y = i % 200, i * i % 101
    assert cv.independence_test(x.astype("u1"), y.astype("u1")) == cv.independence_test(1.0 * x, 1.0 * y)


def test_shapes():
    rng = R(2)
    x, (e, e2) = rng.uniform(-1, 1, 1500), rng.normal(size=(2, 1500))
    cases = [
        ("increasing", x, np.exp(3 * x) + e),
        ("decreasing", x, e - 2 * (x > 0)),
        ("curved", x, 3 * x**2 + e),
        ("curved", x, np.sin(7 * x) + 0.5 * e),
        ("spread", x, (1.2 + x) * e),
        ("complex", np.cos(np.pi * x) + 0.1 * e, np.sin(np.pi * x) + 0.1 * e2),
        ("increasing", *rng.poisson(0.4 * rng.gamma(0.5, 2, 1500), (2, 1500))),
    ]
    assert [cv.independence_test(a, b).shape for _, a, b in cases] == [shape for shape, *_ in cases]


def test_levels_of_a_category_have_no_order():
    rng = R(3)
    codes = rng.integers(20, size=600)
    y = rng.normal(size=600) + (codes % 3 == 0)
    one, other = (cv.independence_test([f"k{code}" for code in row], y) for row in (codes, codes * 7 % 20))
    assert one.pvalue < 1e-8
    assert (one.log10_pvalue, one.mi) == pytest.approx((other.log10_pvalue, other.mi))
    assert one.shape == "groups"
    assert np.isnan(one.spearman)


def test_depth():
    rng = R(0)
    depth = rng.lognormal(0, 0.5, 2000)
    a, b = rng.poisson(5 * depth, (2, 2000))
    assert cv.independence_test(a, b).pvalue < 1e-50
    held = cv.independence_test(a, b, given=depth)
    assert held.pvalue > 0.05
    assert held.mi < 0.02
    assert abs(held.spearman) < 0.06


def test_partial_rho_is_that_of_ranks_within_groups():
    rng = R(4)
    group = rng.integers(4, size=400)
    x, y = rng.poisson(1 + group + rng.exponential(size=400), (2, 400)).astype(float)
    y[:30] = np.nan
    ranks, group = stats.rankdata([x[30:], y[30:]], axis=1), group
    means = np.array([ranks[:, group[30:] == level].mean(axis=1) for level in range(4)])
    expected = np.corrcoef(ranks - means[group[30:]].T)[0, 1]
    assert cv.independence_test(x, y, given=group).spearman == pytest.approx(expected)


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        ([1, 2, 3], [1, 2, 3], "too few rows"),
        ([1, 2, 3, np.inf], [1, 2, 3, 4], "infinite"),
        ([1, 1, 1, 1], [1, 2, 3, 4], "constant"),
        (np.eye(4), [1, 2, 3, 4], "takes one"),
        ([1, 2, 3, 4, *[np.nan] * 4], [*[np.nan] * 4, 1, 2, 3, 4], "cannot be tested"),
    ],
)
def test_bad_input(x, y, message):
    with pytest.raises(cv.DataError, match=message):
        cv.independence_test(x, y)
