"""The screen's power at p <= 0.05, and the accuracy of its `mi` column. Needs hyppo."""

import importlib.util
import inspect
from pathlib import Path

import numpy as np
import problems
from harness import report

import covary as cv

REPEATS = 500


def rejections(draws):
    return np.mean([cv.independence_test(np.ravel(x), np.ravel(y)).pvalue <= 0.05 for x, y in draws])


def report_power(what, power, mean, worst=None):
    print("  " + ", ".join(f"{name} {share:.2f}" for name, share in power.items()))
    report(f"{what}: mean power", np.mean(list(power.values())), at_least=mean)
    report(f"{what}: worst power", min(power.values()), at_least=worst)


def shapes():
    rng = np.random.default_rng(1)
    draws = [problems.shapes(rng) for _ in range(REPEATS)]
    report_power("shapes", {name: rejections(draw[name] for draw in draws) for name in draws[0]}, 0.80, 0.60)


def hyppo():
    # Its simulations need only NumPy, while the package imports much more.
    source = Path(importlib.util.find_spec("hyppo").origin).parent / "tools" / "indep_sim.py"
    spec = importlib.util.spec_from_file_location("simulations", source)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    np.random.seed(1)  # noqa: NPY002 (hyppo draws from the global state)
    power = {}
    for name, simulate in module.SIMULATIONS.items():
        if name != "multimodal_independence":
            noise = {"noise": True} if "noise" in inspect.signature(simulate).parameters else {}
            power[name] = rejections(simulate(100, 1, **noise) for _ in range(REPEATS))
    report_power(f"hyppo's {len(power)} simulations", power, 0.87)


def information():
    rng, truth = np.random.default_rng(2), -0.5 * np.log(1 - 0.8**2)
    for rows in (100, 200, 500, 1000, 10_000):
        draws = (rng.multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], rows).T for _ in range(200))
        mean = np.mean([cv.independence_test(*draw).mi for draw in draws])
        allowed = 0.25 if rows < 1000 else 0.10
        report(f"mi at correlation 0.8, n = {rows}: relative error", abs(mean / truth - 1), at_most=allowed)


if __name__ == "__main__":
    shapes()
    hyppo()
    information()
