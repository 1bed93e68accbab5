import numpy as np
import pandas as pd
import pytest
from contract import Contract, example_data
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.mixture import GaussianMixture

import covary as cv


class TestMixture(Contract):
    def fit(self, data, **options):
        return cv.Mixture.fit(data, components=2, **options)


def test_built_from_parts():
    model, x = cv.Mixture([cv.Normal(-2, 1), cv.Normal(2, 4)], [3, 1]), np.array([-3, 0, 5])
    terms = np.transpose([0.75 * stats.norm.pdf(x, -2, 1), 0.25 * stats.norm.pdf(x, 2, 2)])
    assert_allclose(model.pdf(x), terms.sum(axis=1))
    assert_allclose(model.responsibilities(x), terms / terms.sum(axis=1, keepdims=True))
    assert model.summary().splitlines()[-2].split() == ["1", "0.25", "2", "(2)"]


def test_parts_are_matched_by_name():
    parts = cv.Normal([0, 1], np.eye(2), ["a", "b"]), cv.Normal([5, 2], np.eye(2), ["b", "a"])
    assert_allclose(cv.Mixture(parts).mean, [1, 3])


def test_draws_come_in_no_order_and_skip_weightless_parts():
    model = cv.Mixture([cv.Normal(mean, 1) for mean in (-50, 0, 50)], [1, 0, 3])
    draws = model.sample(4000, rng=0)[:, 0]
    assert np.abs(draws).min() > 40
    assert_allclose([(half > 0).mean() for half in np.split(draws, 2)], 0.75, atol=0.04)


def test_a_far_condition_keeps_its_weights():
    model = cv.Mixture([cv.Normal([0, 0], np.eye(2)), cv.Normal([1, 50], np.eye(2))])
    sliced = model.condition({0: -1000})
    assert sliced.logpdf(50) == pytest.approx(-1000.5 + stats.norm.logpdf(0))


def test_fit_agrees_with_scikit_learn():
    data = example_data(3).to_numpy()
    model, peer = cv.Mixture.fit(data), GaussianMixture(2, tol=1e-9, random_state=0).fit(data)
    assert_allclose(model.weights, np.sort(peer.weights_)[::-1], atol=2e-3)
    assert_allclose([model.aic, model.bic], [peer.aic(data), peer.bic(data)], atol=0.02)
    assert model.log_likelihood == pytest.approx(model.logpdf(data).sum())
    assert model.bic == min(model.bics.values())
    assert_allclose(cv.Mixture.fit(data[::-1]).logpdf(data), model.logpdf(data), atol=1e-8)


def test_normal_data_gets_one_component_even_when_rounded():
    data = np.random.default_rng(0).normal(size=(1000, 2))
    assert len(cv.Mixture.fit(data).weights) == len(cv.Mixture.fit(data.round()).weights) == 1


@pytest.mark.parametrize("components", [None, 2])
def test_a_rare_population_is_found(components):
    data = np.random.default_rng(0).normal(size=(25_000, 2))
    data[:50] = 0.2 * data[:50] + [4, 0]
    assert_allclose(cv.Mixture.fit(data, components=components).weights, [0.998, 0.002], atol=2e-4)


def test_a_far_outlier_does_not_spoil_the_rest():
    data = example_data(2).to_numpy()
    clean, spoiled = cv.Mixture.fit(data), cv.Mixture.fit(np.vstack([data, [1e6, 1e6]]))
    assert_allclose(spoiled.logpdf(data), clean.logpdf(data), atol=0.05)
    assert len(spoiled.weights) == 3


def test_weights_move_the_fit():
    data = np.random.default_rng(0).normal(size=400) + np.repeat([0, 20], 200)
    model = cv.Mixture.fit(data, components=2, weights=np.repeat([1, 4], 200))
    assert_allclose(model.weights, [0.8, 0.2])
    assert_allclose(model.components[0].mean, data[200:].mean())


def test_reaching_the_limit_is_noted():
    assert "max_components" in cv.Mixture.fit(example_data(2), max_components=2).notes[0]


def test_refusals():
    a = np.arange(20.0)
    for call, message in [
        (lambda: cv.Mixture([]), "one or more"),
        (lambda: cv.Mixture([cv.Normal(0, 1)], [1, 2]), "needs 1 numbers"),
        (lambda: cv.Mixture([cv.Normal(0, 1), cv.Normal(0, 0)]), "Component 1 is singular"),
        (lambda: cv.Mixture([cv.Normal(0, 1), cv.Normal([0, 0], np.eye(2))]), "same variables"),
        (lambda: cv.Mixture([cv.Normal(0, 1)]).bic, "Mixture.fit"),
        (lambda: cv.Mixture.fit({"a": a, "b": 3 * a + 1}), "'a', 'b'"),
        (lambda: cv.Mixture.fit([0, 1, 0, 1], components=3), "there are 2"),
    ]:
        with pytest.raises(cv.DataError, match=message):
            call()


def test_penguin_species(shared_data):
    birds = pd.read_csv(shared_data / "classics/penguins.csv").dropna(subset="bill_length_mm")
    labels = cv.Mixture.fit(birds.iloc[:, 2:6]).responsibilities(birds).argmax(axis=1)
    table = pd.crosstab(labels, birds.species)
    assert table.shape == (3, 3)
    assert table.max().sum() > 0.97 * len(birds)
