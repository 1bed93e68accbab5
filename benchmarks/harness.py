"""Timing and reporting that all benchmarks share."""

import sys
import time
import tracemalloc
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


def race(what, ours, theirs, at_least, **options):
    """Report our speed over a peer's. The options are those of `best_times`."""
    own, other = best_times(ours, theirs, **options)
    detail = f"{own * 1e3:.3g} ms against {other * 1e3:.3g} ms, peak {peak_megabytes(ours):.1f} MB"
    return report(what, other / own, at_least=at_least, detail=detail)


def peak_megabytes(job):
    """The most that Python and NumPy hold at once for a job."""
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6
