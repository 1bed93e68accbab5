"""Fitting a normal, and what the fit says about its own errors."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, sparse, stats
from sklearn.covariance import ledoit_wolf, oas

import covary as cv

TRUTH = cv.Normal([1, -2, 30], [[1, 0.6, -2], [0.6, 4, 3], [-2, 3, 25]], ["a", "b", "c"])
NAN = np.nan


def with_gaps(n, seed, share=0.25):
    rng = np.random.default_rng(seed)
    return np.where(rng.random((n, 3)) < share, NAN, TRUTH.sample(n, rng))


@pytest.mark.parametrize("shape", [(7, 2), (70_001, 3), (3000, 60)])
def test_moments_agree_with_numpy_far_from_the_origin(shape):
    rng = np.random.default_rng(0)
    data, weights = rng.normal(size=shape) + 1e9, rng.random(shape[0])
    assert_allclose(cv.Normal.fit(data).cov, np.cov(data.T - 1e9, ddof=0), atol=1e-12)
    fitted = cv.Normal.fit(data, weights=weights, ddof=1)
    assert_allclose(fitted.cov, np.cov(data.T - 1e9, aweights=weights), atol=1e-12)
    assert_allclose(fitted.mean - 1e9, np.average(data - 1e9, 0, weights), atol=2e-7)


def test_every_kind_of_input_gives_the_same_fit():
    data = np.random.default_rng(0).integers(0, 256, (50, 2))
    for kind in data.astype(np.uint8), data.astype(np.float32), sparse.csr_array(data), data.tolist():
        assert_allclose(cv.Normal.fit(kind).cov, np.cov(data.T, ddof=0), rtol=1e-13)


@pytest.mark.parametrize("fit", [cv.Normal.fit, lambda data: cv.Mixture.fit(data, components=1)])
def test_tiny_scales(fit):
    model = fit(1e-5 * np.array([[1, 1], [-1, -1], [1, 1], [-1, -1], [1, -1], [-1, 1]]))
    assert_allclose(model.cov, 1e-10 * np.array([[1, 1 / 3], [1 / 3, 1]]), rtol=1e-12)


def test_counts_add_to_n_but_weights_do_not():
    frame = pd.DataFrame({"x": [0, 1, 3.0], "seen": [50, 30, 20]})
    counted, weighted = cv.Normal.fit(frame, counts="seen"), cv.Normal.fit(frame, weights="seen")
    assert counted.names == ("x",)
    assert_allclose([counted.n, weighted.n], [100, 100**2 / 3800])
    assert_allclose(counted.cov, weighted.cov)


def test_chunks_equal_the_whole():
    frame = pd.DataFrame(with_gaps(200, 0), columns=TRUTH.names).assign(w=np.arange(200) % 3)
    chunks = iter([frame[:1], frame[1:90][["c", "w", "a", "b"]], frame[:0], frame[90:]])
    pieces, whole = cv.Normal.fit(chunks, counts="w"), cv.Normal.fit(frame, counts="w")
    assert_allclose([*pieces.cov.flat, pieces.n], [*whole.cov.flat, whole.n], rtol=1e-7)


@pytest.mark.parametrize("options", [{}, {"ddof": 1}, {"shrinkage": 0.3}, {"robust": True}])
def test_log_likelihood_is_that_of_the_rows(options):
    data = TRUTH.sample(40, rng=0)
    model = cv.Normal.fit(data, **options)
    assert model.log_likelihood == pytest.approx(model.logpdf(data).sum())


def test_information_criteria():
    model = cv.Normal.fit(TRUTH.sample(40, rng=0))
    assert_allclose([model.aic, model.bic], np.array([2, np.log(40)]) * 9 - 2 * model.log_likelihood)


def test_intervals_agree_with_scipy():
    data = TRUTH.sample(15, rng=0)
    table = cv.Normal.fit(data).parameter_table(0.9).set_index(["parameter", "x", "y"])
    ends = table[["lower", "upper"]].T
    assert_allclose(ends["mean", "x1", ""], stats.ttest_1samp(data[:, 1], 0).confidence_interval(0.9))
    assert_allclose(ends["corr", "x0", "x2"], stats.pearsonr(data[:, 0], data[:, 2]).confidence_interval(0.9))
    assert_allclose(ends["sd", "x2", ""], np.sqrt(15 * data[:, 2].var() / stats.chi2.ppf([0.95, 0.05], 14)))
    assert table.standard_error["mean", "x0", ""] == pytest.approx(stats.sem(data[:, 0]))


def test_fitted_is_not_true():
    truth, rng, held = TRUTH.marginal(0, 1), np.random.default_rng(0), []
    for _ in range(1000):
        model, fresh = cv.Normal.fit(truth.sample(10, rng), ddof=1), truth.sample(50, rng)
        regions = model.ellipse(0.95), model.prediction_region(0.95)
        held.append(
            [*(r.contains(fresh).mean() for r in regions), model.confidence_region().contains(truth.mean)]
        )
    assert_allclose(np.mean(held, axis=0), [0.85, 0.95, 0.95], atol=0.015)


def test_regression_is_least_squares():
    data, new = TRUTH.sample(20, rng=0), np.array([[1, 0.0, 0.0], [1, 5, -9]])
    design = np.column_stack([np.ones(20), data[:, :2]])
    coefficients, (squares,), *_ = np.linalg.lstsq(design, data[:, 2])
    inverse, line = np.linalg.inv(design.T @ design), cv.Normal.fit(data).regression(2)
    assert_allclose([line.intercept, *line.slopes], coefficients)
    assert_allclose(line.residual_variance, squares / 20)
    assert_allclose(line.slope_errors, np.sqrt(squares / 17 * inverse.diagonal()[1:]))
    reach = stats.t.ppf(0.975, 17) * np.sqrt(squares / 17 * (1 + (new @ inverse * new).sum(axis=1)))
    assert_allclose(line.predict(new[:, 1:]).upper, new @ coefficients + reach)


def test_em_maximises_the_likelihood_of_the_values_seen():
    data = with_gaps(60, 1)[:, :2]
    data = data[~np.isnan(data).all(axis=1)]
    both = ~np.isnan(data).any(axis=1)

    def cost(p):
        sd, rho = np.exp(p[2:4]), np.tanh(p[4])
        joint = stats.multivariate_normal.logpdf(data[both], p[:2], np.outer(sd, sd) * [[1, rho], [rho, 1]])
        return -joint.sum() - np.nansum(stats.norm.logpdf(data[~both], p[:2], sd))

    best, model = optimize.minimize(cost, [1, -2, 0, 1, 0]), cv.Normal.fit(data)
    assert_allclose([*model.mean, *np.log(model.sd), np.arctanh(model.corr[0, 1])], best.x, atol=1e-5)
    assert model.log_likelihood == pytest.approx(-best.fun)
    assert "EM" in model.notes[0]


def test_intervals_cover_with_missing_values():
    truth, covered = np.r_[TRUTH.mean, TRUTH.sd, TRUTH.corr[np.triu_indices(3, 1)]], []
    for seed in range(100):
        table = cv.Normal.fit(with_gaps(80, seed, 0.35)).parameter_table(0.8)
        covered.append((table.lower < truth) & (truth < table.upper))
    assert np.mean(covered) == pytest.approx(0.8, abs=0.045)


def test_dropping_gaps_is_noted():
    data = with_gaps(50, 0)
    model, complete = cv.Normal.fit(data, missing="drop"), data[~np.isnan(data).any(axis=1)]
    assert_allclose(model.mean, complete.mean(axis=0))
    assert f"{50 - len(complete)} of 50" in model.notes[0]


def test_contradictory_pairs_are_refused_or_shrunk():
    data = [[0, 0, NAN], [1, 1, NAN], [NAN, 0, 0], [NAN, 1, 1], [0, NAN, 1], [1, NAN, 0]]
    with pytest.raises(cv.DataError, match="shrinkage"):
        cv.Normal.fit(data)
    assert np.linalg.eigvalsh(cv.Normal.fit(data, shrinkage="auto").cov)[0] > 0


@pytest.mark.parametrize(("rule", "peer"), [("auto", ledoit_wolf), ("oas", oas)])
def test_shrinkage_agrees_with_scikit_learn_in_any_units(rule, peer):
    rng = np.random.default_rng(0)
    data = (rng.normal(size=(20, 60)) + rng.normal(size=(20, 1))) * np.geomspace(1e-6, 1e6, 60)
    with pytest.raises(cv.DataError, match=r"20 rows for 60 variables.*shrinkage="):
        cv.Normal.fit(data)
    model = cv.Normal.fit(data, shrinkage=rule)
    assert_allclose(model.corr, peer(stats.zscore(data))[0], atol=1e-12)
    assert_allclose(model.sd, data.std(axis=0))
    for call in model.confidence_intervals, lambda: model.regression(0, 1).slope_errors:
        with pytest.raises(cv.DataError, match="shrinkage"):
            call()


def test_robust_fit_ignores_outliers_in_any_row_order():
    data = TRUTH.sample(450, rng=0)
    data[:90] += [8, -15, 0]
    model = cv.Normal.fit(data, robust=True)
    assert float(cv.Normal.fit(data[90:]).kl(model)) < 0.01
    assert_allclose(cv.Normal.fit(data[::-1], robust=True).cov, model.cov)


def test_robust_fit_of_few_rows_is_not_too_narrow():
    ratios = [cv.Normal.fit(TRUTH.sample(30, seed), robust=True).sd / TRUTH.sd for seed in range(15)]
    assert 0.88 < np.mean(ratios) < 1.05


def test_related_columns_are_named():
    a = np.arange(9.0) / 7
    model = cv.Normal.fit({"a": a, "b": 3 * a + 1, "c": a**2, "d": np.full(9, 0.1)})
    assert model.rank == 2
    assert model.notes[0].endswith("'a', 'b', 'd'.")


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ([[1, 2]], {}, "at least 2 rows"),
        ({"a": [1, 2, 4], "b": [NAN] * 3}, {}, "no values: 'b'"),
        ({"a": [1, 2, 4], "b": list("xyz")}, {}, "not numeric: 'b'"),
        ([1, 2, 4], {"weights": [1, -1, 1]}, "row 1 has -1"),
        ([1, 2, 4], {"counts": [0.2, 0.3, 0.5]}, "shares as weights="),
        ([1, 2, 4], {"ddof": 3}, "ddof=3"),
        ([1, 2, 4], {"shrinkage": 2}, "shrinkage=2"),
        ([0, 0, 0, 0, 1], {"robust": True}, "tied"),
        (sparse.csr_array((10**6, 30_000)), {"shrinkage": "auto"}, "at most 10,000"),
    ],
)
def test_refusals(data, options, message):
    with pytest.raises(cv.DataError, match=message):
        cv.Normal.fit(data, **options)


def test_pearsons_fathers_and_sons(shared_data):
    table = pd.read_csv(shared_data / "classics/PearsonLee.csv").query("gp == 'fs'")
    model = cv.Normal.fit(table[["parent", "child", "frequency"]], counts="frequency")
    assert (model.n, model.corr[0, 1]) == pytest.approx((1078, 0.514), abs=0.005)
