import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.datasets import load_iris

import covary as cv


def test_iris_setosa_agrees_with_r():
    result = cv.normality(load_iris().data[:50])
    statistics = [result.skewness.statistic, result.kurtosis.statistic, result.henze_zirkler.statistic]
    assert_allclose(statistics, [25.66434452, 1.29499224, 0.9488453], atol=1e-7)
    assert result.skewness.pvalue == pytest.approx(stats.chi2.sf(25.66434452, 20))


@pytest.mark.parametrize(
    ("shape", "repeats"), [((15, 2), 200), ((200, 3), 200), ((100, 30), 100), ((200, 150), 30)]
)
def test_normal_data_passes_however_many_variables(shape, repeats):
    rng = np.random.default_rng(0)
    assert np.mean([cv.normality(rng.normal(size=shape)).pvalue < 0.05 for _ in range(repeats)]) <= 0.1


def test_each_test_finds_its_own_departure():
    rng = np.random.default_rng(0)
    assert cv.normality(rng.exponential(size=(200, 2))).skewness.pvalue < 1e-6
    assert cv.normality(rng.normal(size=(100, 30)) / rng.uniform(0.3, 1, (100, 1))).kurtosis.statistic > 5
    x = rng.normal(size=300)
    crossed = np.column_stack([x, x * rng.choice([-1, 1], 300)])
    assert cv.normality(crossed).henze_zirkler.pvalue < 1e-6


def test_qq_points_name_their_rows():
    data = np.random.default_rng(0).normal(size=(40, 2))
    data[3, 0], data[17] = np.nan, 9
    qq = cv.normality(data).qq
    assert qq.rows[-1] == 17
    assert_allclose(qq.expected, stats.chi2.ppf((np.arange(39) + 0.5) / 39, 2))
    assert_allclose(qq.observed, cv.Normal.fit(data, missing="drop").mahalanobis(data[qq.rows]) ** 2)


def test_refusals():
    with pytest.raises(cv.DataError, match="more than 3 complete rows"):
        cv.normality(np.eye(3, 2))
    with pytest.raises(cv.DataError, match="'b'"):
        cv.normality({"a": range(9), "b": [1] * 9})
