import numpy as np
import pandas as pd
import pytest
from contract import Contract, assert_share
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import covary as cv

R = np.random.default_rng
q = special.ndtri((np.arange(500) + 0.5) / 500)


class HistogramContract(Contract):
    quadrature_error = 0.02

    def test_level_set_holds_its_mass(self, model):
        # Cells with equal counts tie, so the mass comes in steps: take the first step that reaches 0.8.
        region = model.level_set(mass=0.8)
        assert model.level_set(density=region.density * 1.0001).mass < 0.8 <= region.mass
        assert_share(region.contains(model.sample(10_000, rng=6)), region.mass)


class TestAutomatic(HistogramContract):
    def fit(self, data, **options):
        return cv.Histogram.fit(data, **options)


class TestWithPseudocount(HistogramContract):
    def fit(self, data, **options):
        return cv.Histogram.fit(data, bins=7, pseudocount=0.05, **options)


@pytest.mark.parametrize("bins", [5, [3, 8], [[-1, 0, 0.1, 2], 4]])
def test_counts_and_density_agree_with_numpy(bins):
    data, weights = R(0).normal(size=(900, 2)).round(1), R(1).random(900)
    model = cv.Histogram.fit(data, bins=bins)
    assert_array_equal(model.counts, np.histogramdd(data, bins)[0])
    weighted = cv.Histogram.fit(data, bins=bins, weights=weights)
    assert_allclose(weighted.density, np.histogramdd(data, bins, weights=weights, density=True)[0])


def test_the_scale_of_importance_weights_does_not_change_what_a_pseudocount_means():
    small, large = (cv.Histogram.fit(q, weights=k * np.exp(q), pseudocount=1) for k in (1e-9, 1e9))
    assert_allclose(small.masses, large.masses)


def test_a_far_outlier_costs_few_bins_and_no_rows():
    model, clean = cv.Histogram.fit(np.r_[q, 1e6]), cv.Histogram.fit(q)
    assert model.counts.sum() == 501
    assert model.counts.size < 30
    assert_allclose(model.edges[0][: len(clean.edges[0])], clean.edges[0])
    assert model.grid().axes[0][-1] < 5


def test_rows_outside_the_range_are_reported_apart_from_gaps():
    model = cv.Histogram.fit(np.r_[q, 1e6, np.nan], bins=10, range=(-4, 4))
    assert (model.outside, model.counts.sum()) == (1, 500)
    assert "Left out 1 of 501 rows that lie outside" in model.summary()
    assert "Left out 1 of 502 rows for missing values" in model.summary()
    automatic = cv.Histogram.fit(q, range=(0, 9))
    assert (automatic.outside, *automatic.edges[0][[0, -1]]) == (250, 0, 9)


@pytest.mark.parametrize(("mean", "step"), [(0.05, 1), (3, 1), (400, 1), (400, 0.1)])
def test_automatic_bins_hold_equally_many_possible_values(mean, step):
    (edges,) = cv.Histogram.fit(R(0).poisson(mean, 3000) * step).edges
    assert_allclose(edges / step % 1, 0.5)
    assert_allclose(np.diff(edges), np.diff(edges)[0])


def test_kl_of_tables():
    table, uniform = (
        cv.Histogram.from_table([[0.4, 0.1], [0.4, 0.1]]),
        cv.Histogram.from_table(np.ones((2, 2))),
    )
    assert float(table.kl(uniform)) == pytest.approx(0.1927447570218, rel=1e-12)
    assert float(table.kl(cv.Histogram.from_table([[1, 1], [0, 1]]))) == np.inf
    assert float(cv.Histogram.from_table([[1, 1], [0, 1]]).kl(uniform)) == pytest.approx(np.log(4 / 3))
    assert np.isfinite(float(table.kl(cv.Histogram.from_table([[1, 1], [0, 1]], pseudocount=0.5))))


def test_kl_between_unlike_bins_is_exact():
    halves, thirds = (
        cv.Histogram.from_table([1, 3], edges=[0, 1, 2]),
        cv.Histogram.from_table([1, 1], edges=[0, 1.5, 4]),
    )
    expected = special.rel_entr([1 / 4, 3 / 8, 3 / 8], [1 / 3, 1 / 6, 1 / 10]).sum()
    assert float(halves.kl(thirds)) == pytest.approx(expected)
    assert float(thirds.kl(halves)) == np.inf


def test_edges_that_differ_by_rounding_are_the_same_edges():
    first, second = (
        cv.Histogram.from_table([1, 0, 2], edges=e) for e in ([0, 0.1, 0.2, 0.3], np.arange(4) * 0.1)
    )
    assert float(second.kl(first)) == pytest.approx(0, abs=1e-12)


def test_a_table_gives_its_margins_entropy_and_information():
    table = R(0).integers(0, 30, (3, 4))
    model = cv.Histogram.from_table(table)
    assert_array_equal(model.margins[0], table.sum(axis=1))
    assert_array_equal(model.margins[1], table.sum(axis=0))
    assert model.pdf([2, 1]) == pytest.approx(table[2, 1] / table.sum())
    assert float(model.entropy()) == pytest.approx(stats.entropy(table.ravel()))
    g = stats.chi2_contingency(table, lambda_="log-likelihood").statistic
    assert float(model.mutual_information()) == pytest.approx(g / (2 * table.sum()))


def test_a_crosstab_keeps_its_names_labels_and_numbers(tmp_path):
    frame = pd.DataFrame(
        {"dose": [1, 1, 2, 3, 3, 3], "outcome": ["ill", "well", "ill", "well", "well", "ill"]}
    )
    cv.Histogram.from_table(pd.crosstab(frame.dose, frame.outcome, margins=True)).save(tmp_path / "table")
    model = cv.load(tmp_path / "table")
    assert_array_equal(model.counts, [[1, 1], [1, 0], [1, 2]])
    assert_allclose(model.condition({"dose": 2}).masses, [1, 0])
    assert_allclose(model.condition({"outcome": "well"}).mean, [7 / 3])
    with pytest.raises(cv.DataError, match="label 'outcome' differently"):
        model.kl(cv.Histogram.from_table(pd.crosstab(frame.dose, frame.outcome).iloc[:, ::-1]))
    binned = cv.Histogram.from_table(pd.crosstab(pd.cut(frame.dose, [0, 1, 5]), frame.outcome))
    assert_array_equal(binned.edges[0], [0, 1, 5])


def test_level_sets_and_modes_follow_the_cells():
    ring = cv.Histogram.from_table([[2, 2, 2, 0, 0], [2, 1, 2, 0, 0], [2, 2, 2, 1, 3]])
    region = ring.level_set(density=1.5 / 21)
    assert (region.area, len(region.paths), region.mass) == (9, 3, pytest.approx(19 / 21))
    assert_array_equal(cv.Histogram.from_table([1, 1, 2, 0, 3, 3, 3, 1]).modes().points, [[5], [2]])
    assert ring.probability(polygon=[[-9, -9], [9, 9], [-9, 9]]) == pytest.approx(
        (2 + 2 + 2 + 1 + 3 + 2.5) / 21
    )


@pytest.mark.parametrize("given", [{"ill": True}, {"ill": np.True_}, pd.Series({"ill": "True"})])
def test_a_label_chooses_its_own_cell(given):
    table = pd.DataFrame([[3, 1], [0, 5]], index=[True, False])
    assert cv.Histogram.from_table(table, names=["ill", "dose"]).condition(given).counts.tolist() == [3, 1]


def test_intervals_place_their_cells_in_any_order():
    model = cv.Histogram.from_table(pd.Series(pd.cut([0.5, 2, 2, 2, 5, 5], [0, 1, 4, 6])).value_counts())
    assert (model.edges[0].tolist(), model.counts.tolist()) == ([0, 1, 4, 6], [1, 3, 2])


@pytest.mark.parametrize(
    "index",
    [
        pd.Index([1, 0, np.inf]),
        pd.IntervalIndex.from_breaks([-np.inf, 0, 1, np.inf]),
        pd.IntervalIndex.from_tuples([(4, 5), (0, 1), (1, 2)]),
        pd.interval_range(pd.Timestamp("2020"), periods=3),
    ],
)
def test_labels_that_cannot_be_edges_stay_labels(index):
    model = cv.Histogram.from_table(pd.Series([1, 2, 3], index=index))
    assert model.labels == (tuple(map(str, index)),)
    assert (model.edges[0].tolist(), model.counts.tolist()) == ([-0.5, 0.5, 1.5, 2.5], [1, 2, 3])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cv.Histogram.fit(R(0).normal(size=(99, 6)), bins=100), "1,000,000,000,000 cells"),
        (lambda: cv.Histogram.fit(R(0).normal(size=(999, 25))), "fewer bins or variables"),
        (lambda: cv.Histogram.fit({"a": q, "b": 3 * q + 1}), "'a', 'b' are in an exact linear relation"),
        (lambda: cv.Histogram.fit({"a": q, "b": 0 * q}, bins=4), "'b' is constant"),
        (lambda: cv.Histogram.fit(np.r_[q, np.inf], bins=4, range=(0, 1)), "infinite"),
        (lambda: cv.Histogram.fit(q, bins=[0, 2, 1]), "each above the last"),
        (lambda: cv.Histogram.fit(q, bins=0), "at least 1"),
        (lambda: cv.Histogram.fit(q, bins="fd"), "choose from 'auto'"),
        (lambda: cv.Histogram.fit(q, bins=3, range=(8, 9)), "Every row lies outside"),
        (lambda: cv.Histogram.fit(q, pseudocount=-1), "zero or more"),
        (lambda: cv.Histogram.from_table([[1, -1]]), "not negative"),
        (lambda: cv.Histogram.from_table([1, 1], edges=[0, 1]), "one more edge"),
        (lambda: cv.Histogram.from_table([[1, 1], [0, 0]]).condition({0: 1}), "density is zero"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(cv.DataError, match=message):
        call()
