import json
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import covary as cv
from covary.data.adapter import as_table
from covary.reporting.figure import pair_figure

R = np.random.default_rng


def test_normal_data():
    values = cv.Normal.bivariate(0, 0, 1, 5, 0.6).sample(400, rng=0)
    found, reference = cv.pair(values, 0, 1), stats.pearsonr(*values.T)
    assert found.pearson.value == pytest.approx(reference.statistic)
    assert found.pearson.interval == pytest.approx(reference.confidence_interval(), abs=0.01)
    assert found.spearman.value == pytest.approx(stats.spearmanr(values).statistic)
    assert found.models["normal"].value == pytest.approx(-np.log(2 * np.pi * np.e * 5 * 0.8), abs=0.15)
    assert "A normal describes them" in repr(found)
    assert cv.pair(values[::-1], 0, 1).models == found.models


def test_a_curve_is_not_normal():
    x, noise = R(0).normal(size=(2, 300))
    text = repr(cv.pair({"dose": x, "response": x**2 + 0.3 * noise}, "dose", "response"))
    assert "shape is curved" in text
    assert "A normal does not describe them" in text


def test_intervals_cover_when_tails_are_heavy():
    rng, covered = R(1), []
    for _ in range(100):
        values = rng.poisson(rng.gamma(1, 2, (300, 1)), (300, 2))
        low, high = cv.pair(values, 0, 1).pearson.interval
        covered.append(low < 2 / 3 < high)
    assert np.mean(covered) >= 0.88


def test_counts_get_the_screens_pvalue_and_no_density():
    rng = R(2)
    counts = rng.poisson(rng.lognormal(0, 0.6, (300, 1)) * rng.lognormal(0, 1, 220))
    screened = cv.screen(counts, targets="x3", fdr=1).pairs.set_index("y").loc["x9"]
    found = cv.pair(counts, "x3", "x9")
    assert found.test.pvalue == pytest.approx(screened.pvalue, rel=1e-9)
    assert "sequencing depth" in found.given
    assert not found.models


def test_partial_pearson_and_groups():
    group, (x, noise) = np.repeat([0, 1, 2], [100, 100, 2]), R(3).normal(size=(2, 202))
    frame = pd.DataFrame(
        {"x": x + 5 * group, "y": noise - x + 5 * group, "kind": np.array(list("abc"))[group]}
    )
    centred = frame[["x", "y"]] - frame.groupby("kind").transform("mean")
    assert cv.pair(frame, "x", "y", given="kind").pearson.value == pytest.approx(centred.corr().iloc[0, 1])
    found = cv.pair(frame, "x", "y", by="kind")
    assert [part.test.shape for part in (found, *found.groups.values())] == [
        "increasing",
        *["decreasing"] * 2,
    ]
    assert "'c' was left out" in found.notes[-1]


@pytest.mark.parametrize("y", [np.arange(60.0), np.tile(["a", "b"], 30), np.r_[np.ones(59), 2]])
def test_degenerate_pairs_still_give_json(y):
    figures = json.loads(
        json.dumps(cv.pair({"x": np.arange(60.0), "y": y}, "x", "y").to_dict(), allow_nan=False)
    )
    assert figures["n"] == 60


def test_a_covariates_extremes_do_not_decide_pearson():
    z = (rng := R(13)).normal(size=1000)
    a, b = rng.poisson(20 * np.exp(z), (2, 1000))
    low, high = cv.pair({"a": a, "b": b, "z": z}, "a", "b", given="z").pearson.interval
    assert -0.3 < low < 0 < high < 0.3


def test_one_variable_twice():
    with pytest.raises(cv.DataError, match="two different"):
        cv.pair(np.eye(5), 0, "x0")


def test_the_figure_fits_its_density_once():
    table = as_table(R(5).normal(size=(2000, 2)))
    with mock.patch.object(cv.KDE, "fit", wraps=cv.KDE.fit) as fit:
        pair_figure(table, "x0", "x1", None, "")
    assert fit.call_count == 1
