"""The GPU's code on NumPy, on a namespace that allows only the standard, and on a card if there is one."""

from types import SimpleNamespace

import array_api_strict
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from screens import R, assert_same, mixed, related

import covary as cv
from covary.data.adapter import as_table
from covary.dependence.blocks import BLOCKS
from covary.dependence.margins import PER_FREEDOM
from covary.dependence.ranking import rank_columns
from covary.dependence.tails import COMBINED, CURVE_OF_BLOCK, null_curves
from covary.numerics import devices
from covary.numerics.lanes import aligned_zeros
from covary.screening import gpu, gpu_bounds, plan
from covary.screening.gpu_margins import margins_from_totals, upload
from covary.screening.job import bin_held, hold


def with_gaps(values):
    """From none to half of a column."""
    return np.where(R(2).random(values.shape) < np.linspace(0, 0.7, values.shape[1]) ** 2, np.nan, values)


def card():
    try:
        return devices.gpu_namespace()
    except cv.DataError:
        return None


@pytest.fixture(params=["numpy", "strict", "cupy"])
def xp(request, monkeypatch):
    namespace = {"numpy": np, "strict": array_api_strict, "cupy": card()}[request.param]
    if namespace is None:
        pytest.skip("there is no GPU with CuPy")
    for module in ("screen", "tester"):
        monkeypatch.setattr(f"covary.screening.{module}.gpu_namespace", lambda: namespace)
    return namespace


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (related(700, 210), {}),
        (related(40, 210), {"rank_by": "pvalue"}),
        (related(2500, 60).round(1), {"rank_by": "nonlinear", "targets": [3, 4]}),
        (related(300, 210), {"given": R(5).normal(size=300), "rank_by": "normalized"}),
        (mixed(200, 210), {"top_per_variable": 2}),
        (with_gaps(related(340, 210)), {}),
        (with_gaps(related(24, 210)), {"rank_by": "normalized"}),
        (mixed(90, 210), {"given": R(5).normal(size=90)}),
        (sparse.csr_array(mixed(60, 210)), {}),
        (sparse.csr_array(R(0).poisson(np.exp(related(400, 240) - 3))), {}),
        (pd.DataFrame(related(100, 20)).assign(kind=np.tile(list("abcd"), 25)), {}),
    ],
)
def test_results_equal_the_cpus(xp, data, options, monkeypatch):
    monkeypatch.setattr(plan, "_REMOTE_SIDE", 48)
    monkeypatch.setattr("covary.screening.collecting._PRUNED_AFTER", 500)
    assert_same(cv.screen(data, top=200, device="gpu", **options), cv.screen(data, top=200, **options))


@pytest.mark.parametrize(
    ("data", "most"),
    [
        (related(200, 450), 0.15),
        (with_gaps(related(400, 450)), 0.15),
        (sparse.csr_array(R(0).poisson(0.2, (1000, 450))), 0.08),
    ],
)
def test_few_pairs_come_back_from_the_device(xp, data, most, monkeypatch):
    batches, sieve = [], gpu.DeviceSieve._sieve

    def recorded(*arguments):
        batches.append(sieve(*arguments))
        return batches[-1]

    monkeypatch.setattr(gpu.DeviceSieve, "_sieve", recorded)
    monkeypatch.setattr(plan, "_REMOTE_SIDE", 64)
    result = cv.screen(data, given=None, top=100, device="gpu", workers=1)
    assert 100 <= sum(len(left.xs) for _, left in batches) < most * result.tested


@pytest.mark.parametrize("rows", [17, 23, 53, 700, 100_000])
def test_tabulated_evidence_is_within_its_error(rows):
    statistics, exact = aligned_zeros(20_000), aligned_zeros(COMBINED, 20_000)
    statistics[:] = np.exp(R(rows).uniform(-3, 8, statistics.shape))
    gpu_bounds._tabulate(null_curves(), float(rows), statistics, aligned_zeros(BLOCKS), exact)
    spread = np.full((statistics.size, 1, PER_FREEDOM + 1), 1 / (rows - 1))
    for block, curve in enumerate(CURVE_OF_BLOCK):
        alone = [statistics.ravel() * (at == block) for at in range(BLOCKS)]
        low, high = gpu_bounds.evidence_range(np, alone, SimpleNamespace(spread=spread))
        assert np.all((low <= exact[curve].ravel()) & (exact[curve].ravel() <= high))
        assert np.median((high - low)[low > 0]) < 1e-4  # narrow, wherever there is evidence to count


@pytest.mark.parametrize("kind", [np.asarray, sparse.csc_array])
def test_columns_are_ranked_on_the_device(xp, kind):
    values = mixed(50, 12)
    ranked = rank_columns(xp, kind(values))
    for column, start, stop in zip(values.T, ranked.starts[:-1], ranked.starts[1:], strict=True):
        listed = column if stop - start == len(column) else column[column != 0]
        assert np.array_equal(column[ranked.rows[start:stop]], np.sort(listed), equal_nan=True)
        assert np.array_equal(ranked.values[start:stop], np.nan_to_num(np.sort(listed), nan=np.inf))


def test_margins_of_pairs_with_gaps_equal_the_cpus(xp):
    job = bin_held(*hold(as_table(mixed(200, 24)), None, None, None), 1)
    expected = upload(xp, job.binned, job.strata, np.arange(24)).margins
    found = margins_from_totals(xp, expected.counts[:, 0, :])
    for ours, theirs in zip(map(devices.to_host, found), map(devices.to_host, expected), strict=True):
        assert ours == pytest.approx(theirs[..., : ours.shape[-1]], abs=1e-9)


@pytest.mark.parametrize("family", [cv.Normal, cv.Mixture, cv.KDE])
def test_densities_stay_on_the_device(xp, family, monkeypatch):
    model, points = family.fit(related(200, 2)), np.r_[related(50, 2, seed=1), [[40, -60], [np.inf, 0]]]
    expected = model.logpdf(points, **({"exact": True} if family is cv.KDE else {}))
    for module in ("distribution", "kde"):
        monkeypatch.setattr(f"covary.distributions.{module}.device_namespace", lambda _: xp)
    with np.errstate(invalid="ignore"):
        found = model.logpdf(xp.asarray(points))
    assert type(found) is type(xp.asarray(points))
    assert devices.to_host(found) == pytest.approx(expected)


@pytest.mark.skipif(card() is not None, reason="there is a GPU")
def test_asking_for_a_missing_gpu():
    with pytest.raises(cv.DataError, match="GPU"):
        cv.screen(related(30, 3), device="gpu")
