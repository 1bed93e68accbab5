"""The GPU's code on NumPy, on a namespace that allows only the standard, and on a card if there is one."""

import array_api_strict
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from screens import R, assert_same, mixed, related

import covary as cv
from covary.numerics import devices
from covary.screening import gpu, plan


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
        (sparse.csr_array(R(0).poisson(np.exp(related(400, 240) - 3))), {}),
        (pd.DataFrame(related(100, 20)).assign(kind=np.tile(list("abcd"), 25)), {}),
    ],
)
def test_results_equal_the_cpus(xp, data, options, monkeypatch):
    monkeypatch.setattr(plan, "_REMOTE_SIDE", 48)
    monkeypatch.setattr("covary.screening.collecting._PRUNED_AFTER", 500)
    assert_same(cv.screen(data, top=200, device="gpu", **options), cv.screen(data, top=200, **options))


def test_few_pairs_come_back_from_the_device(xp, monkeypatch):
    batches, sieve = [], gpu.DeviceSieve._sieve

    def recorded(*arguments):
        batches.append(sieve(*arguments))
        return batches[-1]

    monkeypatch.setattr(gpu.DeviceSieve, "_sieve", recorded)
    monkeypatch.setattr(plan, "_REMOTE_SIDE", 64)
    result = cv.screen(related(200, 450), top=100, device="gpu", workers=1)
    assert 100 <= sum(len(left.xs) for _, left in batches) < 0.15 * result.tested < result.significant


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
