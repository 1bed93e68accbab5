"""Mutual information: error on tasks with known answers, interval coverage, and speed."""

import sys

import numpy as np
from harness import best_times, report
from problems import information_tasks
from scipy import special
from sklearn.feature_selection import mutual_info_regression

import covary as cv


def other_tasks(rng, n):
    """Ties, categories and covariates, which the published tasks lack: name -> (x, y, given, true MI)."""
    e, f, g = rng.normal(size=(3, n))
    on, level, depth = rng.uniform(size=n) < 0.4, rng.integers(5, size=n), rng.lognormal(0, 0.5, n)
    pair, normal_mi = 0.6 * e + 0.8 * f, -np.log(0.8)
    coin = special.entr([0.4, 0.6]).sum()
    return {
        "zero-inflated": (on * np.exp(e), on * np.exp(pair), None, coin + 0.4 * normal_mi),
        "category": (level.astype(str), level + 2 * rng.uniform(size=n), None, np.log(5) - 0.8 * np.log(2)),
        "counts given depth": (rng.poisson(5 * depth), rng.poisson(5 * depth), depth, 0.0),
        "curved covariate": (g**2 + e, np.sin(2 * g) + pair, g, normal_mi),
        "sign set by group": (e + level, np.where(level % 2, pair, -pair), level.astype(str), normal_mi),
        "ten by ten normal": (
            (x := rng.normal(size=(n, 10))),
            0.6 * x + 0.8 * rng.normal(size=(n, 10)),
            None,
            10 * normal_mi,
        ),
    }


def accuracy():
    errors = [
        abs(cv.mutual_information(x, y).value - truth)
        for seed in range(3)
        for x, y, truth in information_tasks(np.random.default_rng(seed)).values()
    ]
    met = report("mean absolute error, 24 tasks, 3 draws (nats)", np.mean(errors), at_most=0.030)
    for name, (x, y, given, truth) in other_tasks(np.random.default_rng(0), 5000).items():
        report(f"error, {name} (nats)", cv.mutual_information(x, y, given).value - truth)
    return met


def coverage(draws=200):
    covered = {}
    for seed in range(draws):
        for name, (x, y, truth) in information_tasks(np.random.default_rng(1000 + seed), 1000).items():
            if name.startswith("1x1"):
                low, high = cv.mutual_information(x, y).interval
                covered.setdefault(name, []).append(low <= truth <= high)
    report("coverage of the 95% interval, n = 1,000, all 1 x 1 tasks", np.mean(list(covered.values())))
    worst = min(covered, key=lambda name: np.mean(covered[name]))
    return report("the same, worst task", np.mean(covered[worst]), at_least=0.88, detail=worst)


def speed_against_scikit_learn(name, x, y, truth, target):
    assert abs(cv.mutual_information(x, y).value - truth) < 0.1
    ours, peer = best_times(
        lambda: cv.mutual_information(x, y),
        lambda: mutual_info_regression(x[:, None], y),
        repeats=max(3, 30_000 // len(x)),
        budget=3,
    )
    detail = f"{1e3 * ours:.3g} ms against {1e3 * peer:.3g} ms"
    return report(f"times scikit-learn's speed, {name}", peer / ours, at_least=target, detail=detail)


def speed():
    met = []
    for n in (1000, 100_000):
        x, noise = np.random.default_rng(0).normal(size=(2, n))
        y, truth = x + noise, np.log(2) / 2
        met.append(speed_against_scikit_learn(f"n = {n:,}", x, y, truth, 5))
        speed_against_scikit_learn(f"n = {n:,}, rounded to ties", x.round(2), y.round(2), truth, None)
    return all(met)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (accuracy, coverage, speed)}
    results = [parts[name]() for name in sys.argv[1:] or parts]
    sys.exit(not all(results))
