"""Timing and reporting that all benchmarks share."""

import sys
import time
from pathlib import Path

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def best_times(*jobs, repeats=5, budget=10.0):
    """Each job's best time in seconds after one warm-up. Jobs alternate, so noise hits all alike."""
    for job in jobs:
        job()
    best, deadline = [float("inf")] * len(jobs), time.perf_counter() + budget
    for _ in range(repeats):
        for index, job in enumerate(jobs):
            start = time.perf_counter()
            job()
            best[index] = min(best[index], time.perf_counter() - start)
        if time.perf_counter() > deadline:
            break
    return best


def run_sections(*sections):
    """Run those named on the command line, or all."""
    for section in sections:
        if section.__name__ in sys.argv or len(sys.argv) == 1:
            section()


def report(what, measured, *, at_least=None, at_most=None, detail=""):
    """Print one figure beside its target, and return whether the target is met."""
    met = (at_least is None or measured >= at_least) and (at_most is None or measured <= at_most)
    bounds = [f"{sign} {bound:g}" for sign, bound in ((">=", at_least), ("<=", at_most)) if bound is not None]
    verdict = ("ok" if met else "MISSED") if bounds else ""
    print(f"{what:<62} {measured:>10.4g}  {' and '.join(bounds):<10} {verdict:<7}{detail}", flush=True)
    return met
