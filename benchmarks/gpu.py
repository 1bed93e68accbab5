"""Check the screen on a GPU against the CPU, then time it. Needs a card, CuPy and widestats."""

import numpy as np
import pandas as pd
from harness import best_times, report
from scipy import sparse
from screen import noise, related

import covary as cv


def counts(rows, columns):
    rng = np.random.default_rng(0)
    draw = lambda size: rng.geometric(0.6, size).astype(np.float32)  # noqa: E731
    return sparse.random_array((rows, columns), density=0.05, format="csc", rng=rng, data_sampler=draw)


def timed(what, values, target=None, peer=None):
    on_gpu, on_cpu = (cv.screen(values, device=device) for device in ("gpu", "cpu"))
    assert (on_gpu.tested, on_gpu.significant) == (on_cpu.tested, on_cpu.significant)
    pd.testing.assert_frame_equal(on_gpu.strongest, on_cpu.strongest)
    pd.testing.assert_frame_equal(on_gpu.pairs, on_cpu.pairs)
    jobs = [
        lambda: cv.screen(values, device="gpu"),
        lambda: cv.screen(values, device="cpu"),
        *filter(None, [peer]),
    ]
    ours, cpu, *theirs = best_times(*jobs, repeats=2)
    report(f"{what}: seconds", ours, at_most=target, detail=f"{cpu / ours:.1f}x the CPU")
    for seconds in theirs:
        report(f"{what}: speed over widestats", seconds / ours, at_least=3)


if __name__ == "__main__":
    import widestats

    values = noise(1000, 20_000)
    timed("1,000 x 20,000", values, 1.0, lambda: widestats.mutual_info(values, device="cuda"))
    timed("1,000 x 20,000, related", related(1000, 20_000), 1.0)
    timed("100,000 x 20,000, 95% zeros", counts(100_000, 20_000), 30)
