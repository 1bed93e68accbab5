import numpy as np
import pandas as pd
import pytest
from scipy import sparse, special, stats

import covary as cv
from covary.data.adapter import as_table
from covary.dependence.strata import stratify
from covary.screening.network_fit import fit_normal

R = np.random.default_rng


def tree(rows, variables, seed=0):
    """Each variable follows one earlier one. Returns the table, and its links as sets of names."""
    rng = R(seed)
    values, links = rng.normal(size=(rows, variables)), set()
    for child in range(1, variables):
        parent, slope = rng.integers(child), rng.uniform(0.4, 0.9) * rng.choice([-1, 1])
        values[:, child] = slope * values[:, parent] + np.sqrt(1 - slope**2) * values[:, child]
        links.add(frozenset([f"x{parent}", f"x{child}"]))
    return values, links


def leading(links, count):
    return {frozenset(pair) for pair in links[["x", "y"]].to_numpy()[:count]}


def scores(links):
    return {frozenset([x, y]): score for x, y, score in links[["x", "y", "score"]].to_numpy()}


def test_weak_direct_links_come_before_strong_indirect_ones():
    values, truth = tree(2000, 30)
    links = cv.network(values)
    assert leading(links, 29) == truth
    assert leading(cv.screen(values).pairs, 29) != truth
    assert len(links) == 30 * 29 // 2
    assert links.score.is_monotonic_decreasing
    assert not links.attrs["directed"]


def test_with_more_variables_than_rows_it_still_beats_the_screen():
    values, truth = tree(150, 300)
    found = len(leading(cv.network(values), 299) & truth)
    assert found > 1.1 * len(leading(cv.screen(values, fdr=1).pairs, 299) & truth)


@pytest.mark.parametrize(("rows", "variables"), [(60, 12), (20, 45)])
def test_the_fit_agrees_with_inverting_the_matrix(rows, variables):
    values = tree(rows, variables)[0].round(1)
    plain = np.corrcoef(special.ndtri((stats.rankdata(values, axis=0) - 0.5) / rows).T)
    precision = np.linalg.inv(plain + (0.01 + 10 / (1 + (rows / variables) ** 3)) * np.eye(variables))
    partial = -precision / np.sqrt(np.outer(*[precision.diagonal()] * 2))
    x, y = np.triu_indices(variables, 1)
    fit = fit_normal(as_table(values), stratify(None, rows), x, y)
    for found, expected in ((fit.plain, plain), (fit.partial, partial)):
        np.testing.assert_allclose(found.of_pairs, expected[x, y], atol=1e-4)
        np.testing.assert_allclose(found.background, ((expected**2).sum(0) - 1) / (variables - 1), rtol=1e-3)


def test_a_curved_link_is_found_and_what_follows_from_it_is_not():
    a, b, c, d, e = R(0).normal(size=(5, 1000))
    b = a**2 + 0.4 * b
    links = cv.network({"a": a, "b": b, "c": b + c, "d": d, "e": e})
    assert leading(links, 2) == {frozenset("ab"), frozenset("bc")}


def test_links_start_at_regulators():
    links = cv.network(tree(200, 8)[0], regulators=["x0", "x3"])
    expected = {(x, f"x{y}") for x in ("x0", "x3") for y in range(8) if x != f"x{y}"}
    assert sorted(zip(links.x, links.y, strict=True)) == sorted(expected)
    assert links.attrs["directed"]


def test_order_scale_and_storage_do_not_matter():
    frame = as_table(np.maximum(tree(80, 100)[0], 0)).to_pandas()
    expected = scores(cv.network(frame))
    assert scores(cv.network(np.expm1(frame).iloc[::-1, ::-1])) == pytest.approx(expected, abs=1e-3)
    assert scores(cv.network(sparse.csr_array(frame))) == pytest.approx(expected, abs=1e-3)


def test_a_covariate_is_held_fixed():
    age, a, b, c, d = R(0).normal(size=(5, 600))
    table = {"age": age, "a": 2 * age**2 + a, "b": 2 * age**2 + b, "c": c, "d": c + 2 * d}
    links = cv.network(table, given="age").set_index(["x", "y"])
    assert links.index[0] == ("c", "d")
    assert abs(links.partial["a", "b"]) < 0.15
    assert links.attrs["given"] == "age"


def test_depth_and_single_cells_make_no_links():
    rng = R(0)
    rates = rng.lognormal(0, 0.7, (500, 1)) * 10 ** rng.uniform(-2.5, 1, 250)
    rates[:, :2] = rates.sum(axis=1, keepdims=True) / 100 * rng.lognormal(0, 0.5, (500, 1))
    counts = rng.poisson(rates)
    counts[:, 2:4] = 5 * (np.arange(500) == 7)[:, None]
    links = cv.network(counts)
    assert leading(links, 1) == {frozenset(["x0", "x1"])}
    assert scores(links).get(frozenset(["x2", "x3"]), 0) < links.score[0] / 2
    assert "depth" in links.attrs["given"]


def test_a_category_explains_what_it_drives_whatever_its_coding():
    group, (a, b, c) = R(0).integers(3, size=600), R(1).normal(size=(3, 600))
    numbers = {"a": a + 2 * (group == 1), "b": b + 2 * (group == 1), "c": c}
    plain, recoded = (cv.network({"g": np.array(list(code))[group], **numbers}) for code in ("pqr", "qrp"))
    assert leading(plain, 2) == {frozenset("ga"), frozenset("gb")}
    assert scores(recoded) == pytest.approx(scores(plain), abs=1e-3)


def test_gaps_constants_and_copies_do_no_harm():
    values = tree(1000, 10)[0]
    complete = cv.network(values)
    values[R(1).uniform(size=values.shape) < 0.05] = np.nan
    links = cv.network(as_table(values).to_pandas().assign(flat=1.0))
    both = complete.merge(links, on=["x", "y"])
    assert len(both) == 45
    assert (both.partial_x - both.partial_y).abs().max() < 0.04
    assert list(links.attrs["skipped"]) == ["flat"]
    links = cv.network(np.c_[values, values[:, 0]])
    assert leading(links, 1) == {frozenset(["x0", "x10"])}
    assert np.isfinite(links.score).all()


def test_ranking_only_the_strongest_partners_keeps_the_leading_links(monkeypatch):
    values = tree(100, 250)[0]
    expected = leading(cv.network(values), 100)
    monkeypatch.setattr("covary.screening.network._MOST_PAIRS", 0)
    monkeypatch.setattr("covary.screening.network._PAIRS_KEPT", 0)
    links = cv.network(values)
    assert len(leading(links, 100) & expected) >= 95
    assert len(links) <= 50 * 250
    assert "50 most significant partners" in links.attrs["notes"][-1]


@pytest.mark.parametrize(
    ("data", "regulators", "message"),
    [
        (pd.DataFrame(R(0).normal(size=(9, 2)), columns=["TP53", "MYC"]), "TP35", "Did you mean 'TP53'"),
        (np.eye(9), [], "regulators is empty"),
        (np.eye(3), None, "too few rows"),
        (sparse.csr_array((30_000, 30_000)), None, "Choose fewer variables"),
    ],
)
def test_bad_input(data, regulators, message):
    with pytest.raises(cv.DataError, match=message):
        cv.network(data, regulators)


def test_raf_and_mek_lead_in_real_signalling_data(shared_data):
    links = cv.network(cv.read(shared_data / "sachs" / "cyto_full_data.csv"))
    assert frozenset(["praf", "pmek"]) in leading(links, 2)
