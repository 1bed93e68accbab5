"""Write `src/covary/dependence/null_curves.csv`: the test's permutation null for variables without ties.

Each block's tail comes from multilevel splitting (Cerou and Guyader, 2007): half of a population of random
pairings is dropped at each step, and the survivors are copied and shuffled on. The blocks' combination is
then calibrated on a million random pairs, run through the screen's own kernel. Takes about five minutes.
"""

from pathlib import Path

import numba
import numpy as np
from scipy import stats

from covary.data.adapter import as_table
from covary.dependence.binned import bin_table
from covary.dependence.binning import BINS, FEWEST_ROWS
from covary.dependence.blocks import X_REACH, Y_REACH
from covary.dependence.margins import REACHES
from covary.dependence.strata import stratify
from covary.dependence.tails import COMBINED, CURVE_OF_BLOCK, curves_from_rows
from covary.numerics.threads import thread_map
from covary.screening.candidates import BY_PVALUE, open_bars
from covary.screening.plan import plan_tiles
from covary.screening.tile import screen_tile

OUTPUT = Path(__file__).resolve().parents[1] / "src" / "covary" / "dependence" / "null_curves.csv"
SIZES = [*range(FEWEST_ROWS, 41), 44, 48, 56, 64, 80, 96, 128, 192, 256, 384, 512]
ENDLESS = 10**9
FORMAT = "%.6g"
LEVELS = np.r_[np.arange(0, 4, 0.25), np.arange(4, 10, 0.5), np.arange(10, 31, 2)]
POPULATION, COLUMNS = 5000, 1500
#: Evidence that no pairing reaches has a threshold from here up.
NEVER = 1e30
#: A million pairs measure the combination up to the first of these; by the second it is plain Bonferroni.
MEASURED, BONFERRONI = 8.0, 20.0
OFFSET, SHRINKAGE = 10.0, 100.0


def block_shape(curve, bins):
    block = CURVE_OF_BLOCK.index(curve)
    return min(REACHES[X_REACH[block]], bins - 1), min(REACHES[Y_REACH[block]], bins - 1)


def row_scores(rows):
    """(row, degree): orthonormal polynomials of the mid-rank of each row's bin."""
    sizes = np.diff(bin_table(as_table(np.arange(float(rows))), stratify(None, rows), 1)[0].edges)[:-1]
    middles = np.repeat((2 * np.cumsum(sizes) - sizes) / rows - 1, sizes)
    return np.linalg.qr(np.polynomial.legendre.legvander(middles, len(sizes) - 1))[0][:, 1:]


@numba.njit(nogil=True, fastmath=True)
def shuffle_above(x, y, pairing, components, floor, steps, random):
    """Swap partners at random, undoing the swaps that bring the sum of squares down to `floor`."""
    rows, trial, change = len(x), np.empty_like(components), np.empty(x.shape[1])
    for _ in range(steps):
        draw = random.random() * rows
        one, other = int(draw), int((draw - int(draw)) * rows)
        for j in range(len(change)):
            change[j] = x[one, j] - x[other, j]
        squares = 0.0
        for k in range(y.shape[1]):
            partner = y[pairing[other], k] - y[pairing[one], k]
            for j in range(len(change)):
                trial[k, j] = components[k, j] + partner * change[j]
                squares += trial[k, j] ** 2
        if squares > floor:
            components, trial = trial, components
            pairing[one], pairing[other] = pairing[other], pairing[one]
    return components


@numba.njit(nogil=True)
def replace_dropped(x, y, pairings, components, dropped, parents, floor, random):
    for child, parent in zip(dropped, parents):  # noqa: B905
        pairings[child] = pairings[parent]
        start = components[parent].copy()
        components[child] = shuffle_above(x, y, pairings[child], start, floor, 100 + 3 * len(x), random)


def block_thresholds(rows, curve):
    random, scores = np.random.default_rng([rows, curve]), row_scores(rows)
    x, y = (np.ascontiguousarray(scores[:, :degrees]) for degrees in block_shape(curve, scores.shape[1] + 1))
    pairings = random.permuted(np.tile(np.arange(rows), (POPULATION, 1)), axis=1)
    components = np.ascontiguousarray(y[pairings].transpose(0, 2, 1) @ x)
    so_far, values, evidence = 0.0, [], []
    while so_far <= LEVELS[-1]:
        squares = (components**2).sum(axis=(1, 2))
        floor = np.median(squares) + 1e-9
        distinct, below = atoms(squares[squares <= floor])
        values.append((rows - 1) * distinct)
        evidence.append(so_far - np.log1p(-below / POPULATION))
        survivors, dropped = np.flatnonzero(squares > floor), np.flatnonzero(squares <= floor)
        if not len(survivors):
            break
        so_far -= np.log(len(survivors) / POPULATION)
        parents = np.resize(random.permutation(survivors), len(dropped))
        replace_dropped(x, y, pairings, components, dropped, parents, floor, random)
    return thresholds(np.concatenate(values), np.concatenate(evidence))


def atoms(sample):
    """The distinct values, up to rounding, and how many of the sample lie below each."""
    ascending = np.sort(sample)
    below = np.flatnonzero(np.diff(ascending, prepend=-np.inf) > 1e-9)
    return ascending[below], below


def thresholds(values, evidence):
    """The first value to reach each level, lowered a little so that rounding cannot miss it."""
    first = np.searchsorted(evidence, LEVELS)
    return np.r_[values - 1e-5 * np.abs(values) - 1e-5, NEVER][first]


def chi_square_thresholds(curve):
    return stats.chi2.isf(np.exp(-LEVELS), np.prod(block_shape(curve, BINS)))


def combined_thresholds(rows, null):
    """Where the blocks' weighted Bonferroni evidence reaches each true level."""
    table, design = as_table(np.random.default_rng(rows).random((rows, COLUMNS))), stratify(None, rows)
    binned = bin_table(table, design, 1)[0]
    tiles = [tile._replace(sieved=False) for tile in plan_tiles(binned, design.strata, None, 1)]
    bars = open_bars(ranking=BY_PVALUE)
    found = [screen_tile(binned, design.strata, tile, bars, null).candidates["evidence"] for tile in tiles]
    sample = np.concatenate(found) * SHRINKAGE - OFFSET
    values, below = atoms(sample)
    measured = thresholds(values, -np.log1p(-below / len(sample)))
    last = np.searchsorted(LEVELS, MEASURED)
    gain = LEVELS[last] - measured[last]
    if measured[last] >= NEVER:
        return measured
    fading = (
        LEVELS - min(gain, 0) - max(gain, 0) * np.clip((BONFERRONI - LEVELS) / (BONFERRONI - MEASURED), 0, 1)
    )
    return np.where(LEVELS <= MEASURED, measured, fading)


def as_rows(curves):
    rows = [[0, 0, *LEVELS]]
    for (size, curve), found in sorted(curves.items()):
        rows.append([size, curve, *(float(FORMAT % threshold) for threshold in found)])
    return np.array(rows)


def main():
    jobs = [(size, curve) for size in SIZES for curve in range(COMBINED)]
    curves = dict(zip(jobs, thread_map(lambda job: block_thresholds(*job), jobs), strict=True))
    curves |= {(ENDLESS, curve): chi_square_thresholds(curve) for curve in range(COMBINED)}
    # A straight line lets the kernel report the uncalibrated evidence, clear of its floor and its cap.
    curves |= {(size, COMBINED): LEVELS * SHRINKAGE - OFFSET for size in [*SIZES, ENDLESS]}
    null = curves_from_rows(as_rows(curves))
    sizes = [*SIZES, ENDLESS]
    combined = thread_map(lambda size: combined_thresholds(min(size, 4000), null), sizes)
    curves |= {(size, COMBINED): found for size, found in zip(sizes, combined, strict=True)}
    np.savetxt(OUTPUT, as_rows(curves), fmt=FORMAT, delimiter=",")


if __name__ == "__main__":
    main()
