"""The tests that every family of distributions must pass.

Subclass `Contract` under a name that starts with Test, and give it `fit`:

    class TestKDE(Contract):
        def fit(self, data, **options):
            return cv.KDE.fit(data, **options)
"""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import covary as cv
from covary.distributions.hooks import Hooks
from covary.numerics.polygon import Polygon

NAMES = ["a", "b", "c"]


def example_data(width, n=300):
    """Two correlated clusters, off the origin and with unlike spreads."""
    rng = np.random.default_rng(7)
    mixing = np.array([[1, 0, 0], [1.2, 1.6, 0], [-0.2, 0.2, 0.4]])
    values = rng.normal(size=(n, 3)) @ mixing.T + np.outer(rng.random(n) < 0.35, [4, 1, 0.5]) + [3, -20, 0]
    return pd.DataFrame(values[:, :width], columns=NAMES[:width])


def midpoints(lower, upper, size):
    """The centres of a box's cells, and a cell's volume."""
    steps = (np.asarray(upper) - lower) / size
    axes = [low + step * (np.arange(size) + 0.5) for low, step in zip(lower, steps, strict=True)]
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1), steps.prod()


def assert_share(inside, probability):
    """The share of independent draws that are inside is within 4.5 standard errors of `probability`."""
    assert (
        abs(inside.mean() - probability)
        <= 4.5 * np.sqrt(probability * (1 - probability) / len(inside)) + 1e-3
    )


@cache
def _fitted(suite, width):
    return suite().fit(example_data(width))


class Contract:
    #: The relative error that `pdf` and `grid` may have, for a family that approximates them.
    density_error = 1e-9
    #: The error of a midpoint rule on this family's density. One with jumps needs about 0.02.
    quadrature_error = 2e-3

    def fit(self, data, **options):
        """The family's fit to `data`. The options are `weights=` and `counts=`."""
        raise NotImplementedError

    @pytest.fixture(params=[1, 2, 3], ids="{}d".format)
    def model(self, request):
        return _fitted(type(self), request.param)

    @pytest.fixture
    def pair(self):
        return _fitted(type(self), 2)

    @pytest.fixture
    def triple(self):
        return _fitted(type(self), 3)

    def assert_same_density(self, actual, expected):
        assert_allclose(actual, expected, rtol=1e-9, atol=3 * self.density_error)

    def test_mass_is_one(self, model):
        assert model.probability(-np.inf, np.inf) == pytest.approx(1, abs=1e-9)
        assert model.cdf(np.full((1, model.dimensions), np.inf)) == pytest.approx([1], abs=1e-9)
        assert model.cdf(np.full((1, model.dimensions), -np.inf)) == [0]

    def test_density_integrates_to_one(self, pair):
        points, cell = midpoints(pair.mean - 6 * pair.sd, pair.mean + 6 * pair.sd, 301)
        assert pair.pdf(points).sum() * cell == pytest.approx(1, abs=self.quadrature_error)

    def test_box_probability_is_the_integral_of_the_density(self, model):
        lower, upper = model.mean - 0.9 * model.sd, model.mean + 0.6 * model.sd
        points, cell = midpoints(lower, upper, [2001, 151, 31][model.dimensions - 1])
        value, error = model.probability(lower, upper, error=True)
        assert value == pytest.approx(model.pdf(points).sum() * cell, abs=self.quadrature_error)
        assert 0 <= error < 2e-3

    def test_samples_match_the_probabilities_and_moments(self, model):
        draws = model.sample(20_000, rng=1)
        assert draws.shape == (20_000, model.dimensions)
        for corner, probability in zip(draws[:4], model.cdf(draws[:4]), strict=True):
            assert_share((draws <= corner).all(axis=1), probability)
        standard = (draws - model.mean) / model.sd
        assert_allclose(standard.mean(axis=0), 0, atol=0.035)
        assert_allclose(standard.T @ standard / len(draws), model.corr, atol=0.05)

    def test_draws_come_only_from_the_seed(self, model):
        assert_array_equal(model.sample(9, rng=3), model.sample(9, rng=np.random.default_rng(3)))
        assert (model.sample(9, rng=3) != model.sample(9, rng=4)).all()
        assert model.sample(0, rng=0).shape == (0, model.dimensions)

    @pytest.mark.parametrize("fixed", [["a"], ["c"], ["c", "a"]])
    def test_joint_is_marginal_times_conditional(self, triple, fixed):
        for _, point in pd.DataFrame(triple.sample(4, rng=2), columns=NAMES).iterrows():
            sliced = triple.condition(point[fixed].to_dict())
            assert sliced.names == tuple(name for name in NAMES if name not in fixed)
            factored = triple.marginal(*fixed).logpdf(point.to_dict()) + sliced.logpdf(point.to_dict())
            self.assert_same_density(factored, triple.logpdf(point.to_numpy()))

    def test_marginals_keep_the_order_asked_for(self, triple):
        swapped, points = triple.marginal("c", "a", 1), triple.sample(20, rng=0)
        assert swapped.names == ("c", "a", "b")
        self.assert_same_density(swapped.logpdf(points[:, [2, 0, 1]]), triple.logpdf(points))
        assert_allclose(triple.marginal("c", "a").cov, triple.cov[np.ix_([2, 0], [2, 0])], rtol=1e-8)
        limit = triple.mean[1]
        assert triple.marginal("b").cdf(limit) == pytest.approx(
            triple.probability(upper={"b": limit}), abs=1e-8
        )

    def test_exact_answers_agree_with_the_general_route(self, model):
        mean, cov = Hooks._moments(model)
        assert_allclose((mean - model.mean) / model.sd, 0, atol=0.01)
        assert_allclose((cov - model.cov) / np.outer(model.sd, model.sd), 0, atol=0.015)
        assert float(model.entropy()) == pytest.approx(float(Hooks._entropy(model)), abs=0.015)
        box = (model.mean - model.sd)[None], (model.mean + 0.5 * model.sd)[None]
        assert model.probability(*box) == pytest.approx(
            np.exp(Hooks._log_probability(model, *box)[0]), abs=0.005
        )
        wide = cv.Normal(model.mean + 0.3 * model.sd, 1.5 * model.cov, model.names)
        assert float(model.kl(wide)) == pytest.approx(float(Hooks._kl(model, wide)), abs=0.015)

    def test_information_is_the_mean_log_ratio(self, triple):
        draws = triple.sample(10_000, rng=5)
        pair = triple.marginal("a", "b")
        for estimate, terms in [
            (triple.entropy(), -triple.logpdf(draws)),
            (triple.mutual_information("a", "b"), pair.log_ratio(draws[:, :2])),
            (pair.kl(pair.product_of_marginals()), pair.log_ratio(draws[:, :2])),
            (
                triple.mutual_information("a", "c", given="b"),
                triple.log_ratio(draws, ["b", "c"]) - pair.log_ratio(draws[:, :2]),
            ),
        ]:
            assert isinstance(estimate, cv.Estimate)
            assert float(estimate) == pytest.approx(terms.mean(), abs=0.045 * terms.std() + 0.005)
        assert float(triple.kl(triple.marginal("c", "b", "a"))) == pytest.approx(
            0, abs=1e-9 + self.density_error
        )

    def test_product_of_marginals_is_independent(self, pair):
        product, points = pair.product_of_marginals(), pair.sample(20, rng=0)
        expected = pair.marginal(0).logpdf(points[:, 0]) + pair.marginal(1).logpdf(points[:, 1])
        self.assert_same_density(product.logpdf(points), expected)
        assert product.corr[0, 1] == pytest.approx(0, abs=1e-9)

    def test_level_set_holds_its_mass(self, model):
        region, draws = model.level_set(mass=0.8), model.sample(10_000, rng=6)
        # A flat-topped density has no level set of exactly this mass, so allow for one more step of it.
        assert 0.78 < region.contains(draws).mean() < 0.82 + 2 * self.quadrature_error
        assert_share(
            model.pdf(draws) >= 1.01 * region.density, model.level_set(density=1.01 * region.density).mass
        )

    def test_outline_surrounds_the_level_set(self, pair):
        region = pair.level_set(mass=0.8)
        points, cell = midpoints(pair.mean - 4 * pair.sd, pair.mean + 4 * pair.sd, 201)
        points = points.reshape(-1, 2)
        inside = region.contains(points)
        assert region.area == pytest.approx(inside.sum() * cell, rel=0.01 + 2 * self.quadrature_error)
        assert all((path[0] == path[-1]).all() for path in region.paths)
        ringed = np.logical_xor.reduce([Polygon(path).contains(points) for path in region.paths])
        assert (ringed != inside).sum() < (0.01 + 2 * self.quadrature_error) * inside.sum()

    def test_grid_holds_the_density_and_the_mass(self, pair):
        grid = pair.grid(size=(96, 80))
        assert grid.density.shape == (96, 80) == tuple(map(len, grid.axes))
        expected = pair.pdf(grid.points)
        assert_allclose(grid.density, expected, atol=3 * self.density_error * expected.max())
        assert grid.mass == pytest.approx(1, abs=0.005 + 2 * self.quadrature_error)

    def test_first_mode_is_the_highest_point(self, pair):
        found = pair.modes()
        self.assert_same_density(np.log(found.density), pair.logpdf(found.points))
        assert found.density[0] * (1 + 3 * self.density_error) >= pair.pdf(pair.sample(3000, rng=0)).max()

    def test_quantiles_and_curves_invert_the_cdf(self, pair):
        for at, column in enumerate(pair.quantile([0.01, 0.5, 0.9]).T):
            assert_allclose(pair.marginal(at).cdf(column), [0.01, 0.5, 0.9], atol=1e-5)
        curve = pair.conditional_curve("b", "a", at=[3.0, 6.5], quantiles=[0.1, 0.7])
        for value, mean, quantiles in zip(curve.at, curve.mean, curve.quantiles.T, strict=True):
            sliced = pair.condition({"a": value})
            assert mean == pytest.approx(sliced.mean[0])
            assert_allclose(sliced.cdf(quantiles), [0.1, 0.7], atol=1e-5)

    def test_polygon_probability(self, pair):
        (x0, y0), (x1, y1) = lower, upper = pair.mean - pair.sd, pair.mean + 0.7 * pair.sd
        square = [[x0, y0], [x0, y1], [x1, y1], [x1, y0]]
        assert pair.probability(polygon=square) == pytest.approx(pair.probability(lower, upper), abs=1e-3)
        arrow = pair.mean + pair.sd * np.array([[-2, -2], [2, 0], [-1, 2], [0, 0.2]])
        assert_share(Polygon(arrow).contains(pair.sample(20_000, rng=8)), pair.probability(polygon=arrow))

    def test_results_follow_a_change_of_units(self, pair):
        scale, shift = np.array([1e-6, 3e5]), np.array([2e-6, -1e6])
        moved, points = self.fit(example_data(2) * scale + shift), pair.sample(30, rng=0)
        close = {"rtol": 1e-5, "atol": 1e-5 + 3 * self.density_error}
        assert_allclose(
            moved.logpdf(points * scale + shift) + np.log(scale).sum(), pair.logpdf(points), **close
        )
        assert_allclose(moved.cdf(points * scale + shift), pair.cdf(points), **close)
        assert_allclose(float(moved.entropy()) - np.log(scale).sum(), float(pair.entropy()), **close)
        assert_allclose(float(moved.mutual_information()), float(pair.mutual_information()), **close)

    def test_a_saved_model_loads_identically(self, model, tmp_path):
        derived = [model.marginal(0), model.condition({0: 3.0})] if model.dimensions > 1 else []
        for original in [model, *derived, model.product_of_marginals()]:
            original.save(tmp_path / "model")
            loaded, points = cv.load(tmp_path / "model"), original.sample(20, rng=0)
            assert (type(loaded), loaded.names, loaded.notes) == (
                type(original),
                original.names,
                original.notes,
            )
            assert_array_equal(loaded.logpdf(points), original.logpdf(points))
            assert_array_equal(loaded.sample(20, rng=0), points)
            assert loaded.summary() == original.summary()

    def test_a_model_is_immutable(self):
        data = example_data(2).to_numpy().copy()
        model, points = self.fit(data), data[:5].copy()
        expected = self.fit(data.copy()).logpdf(points)
        data[:] = 0
        assert_array_equal(model.logpdf(points), expected)
        with pytest.raises(AttributeError):
            model.mean = np.zeros(2)
        with pytest.raises(ValueError, match="read-only"):
            model.cov[0, 0] = 1

    def test_counts_are_repeated_rows(self):
        data = example_data(2, n=120)
        counts = np.random.default_rng(0).integers(0, 4, len(data))
        counted, repeated = self.fit(data, counts=counts), self.fit(data.loc[data.index.repeat(counts)])
        points = repeated.sample(30, rng=0)
        assert_allclose(counted.logpdf(points), repeated.logpdf(points), atol=1e-6 + 3 * self.density_error)

    def test_points_of_every_shape_and_kind(self, pair):
        points = pair.sample(6, rng=0)
        expected = pair.logpdf(points)
        assert np.shape(pair.logpdf(points[0])) == ()
        assert pair.logpdf(points[:0]).shape == pair.cdf(points[:0]).shape == (0,)
        self.assert_same_density(pair.logpdf(points.reshape(2, 3, 2)), expected.reshape(2, 3))
        self.assert_same_density(pair.logpdf(pd.DataFrame({"b": points[:, 1], "a": points[:, 0]})), expected)
        assert_array_equal(pair.pdf([[np.nan, 0], [np.inf, 0], [1e300, -1e300]]), [np.nan, 0, 0])
        assert np.isnan(pair.cdf([np.nan, 0]))

    def test_bad_arguments_are_named(self, pair):
        for call, message in [
            (lambda: pair.pdf([[1], [2], [3]]), "needs 2 values"),
            (lambda: pair.marginal("z"), "no variable named 'z'"),
            (lambda: pair.marginal("a", 0), "'a' was named twice"),
            (lambda: pair.condition({"a": np.nan}), "'a' must be finite"),
            (lambda: pair.condition({"a": 3, "b": -20}), "Every variable is fixed"),
            (lambda: pair.probability([0, 1], [1, 0]), "lower limit of 'b'"),
            (lambda: pair.level_set(mass=95), "between 0 and 1"),
            (lambda: pair.sample(-1), "whole number"),
            (lambda: self.fit(example_data(2).assign(b=np.inf)), "'b'"),
        ]:
            with pytest.raises(cv.DataError, match=message):
                call()

    def test_names_stay_text(self):
        model = self.fit(example_data(2).set_axis(["<script>", "$x$"], axis=1))
        assert "'<script>'" in repr(model)
        assert "&lt;script&gt;" in model._repr_html_()
        assert "<script>" not in model._repr_html_()

    def test_masses_of_adjoining_boxes_add_up(self, pair):
        limits = st.lists(st.floats(-4, 4), min_size=3, max_size=3).map(sorted)

        @settings(max_examples=15)
        @given(limits, limits)
        def check(first, second):
            (x0, x1, x2), (y0, _, y2) = (pair.mean + pair.sd * np.transpose([first, second])).T
            left, right, both = pair.probability(
                [[x0, y0], [x1, y0], [x0, y0]], [[x1, y2], [x2, y2], [x2, y2]]
            )
            assert 0 <= left <= both + 1e-9
            assert left + right == pytest.approx(both, abs=1e-8)

        check()
