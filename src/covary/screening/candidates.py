"""What a tile is asked to find, and what it sends back."""

import math
from typing import NamedTuple

import numpy as np

from covary.data.arrays import Array, Floats, Ints

#: `evidence` is minus the natural log of p. `x` and `y` are columns of the binned table.
CANDIDATE = np.dtype(
    [("x", "i4"), ("y", "i4"), ("n", "i4"), ("shape", "i4")]
    + [(name, "f8") for name in ("mi", "normalized", "nonlinear", "evidence")]
)
RANKINGS = ("mi", "normalized", "nonlinear", "pvalue")
BY_MI, BY_NORMALIZED, BY_NONLINEAR, BY_PVALUE = range(len(RANKINGS))
#: Added to the nonlinear score of pairs that are not monotone, to put them before all that are.
NOT_MONOTONE = 64.0

#: The histogram of evidence has cells of this width, up to where p underflows.
STEP = 1 / 128
CELLS = math.ceil(746 / STEP)
#: Pairs are pruned within bands of this many cells, counted from the least evidence wanted.
CELLS_PER_BAND, BANDS = 96, 32


class Bars(NamedTuple):
    """What a pair must reach to be worth sending back. These only ever rise, so old ones are safe.

    Attributes:
        least: The evidence below which a pair is only counted as tested.
        ranking: The position in `RANKINGS` of the main ranking.
        main: [variable, band] the score needed in the main ranking; one row if it is not per variable.
        nonlinear: [band] the score needed in the short list of pairs that correlation misses.
        strongest: The evidence needed in the short list of smallest p-values.
    """

    least: float
    ranking: int
    main: Floats
    nonlinear: Floats
    strongest: float


class Findings(NamedTuple):
    """One tile's outcome.

    Attributes:
        tested: How many pairs could be tested.
        cells: The occupied cells of the histogram of evidence.
        counts: How many pairs each of them holds.
        candidates: The pairs that reached their bars.
    """

    tested: int
    cells: Ints
    counts: Array
    candidates: Array


def open_bars(least: float = 0.0, ranking: int = BY_MI, groups: int = 1) -> Bars:
    """Bars that let through every pair with the least evidence."""
    return Bars(least, ranking, np.full((groups, BANDS), -np.inf), np.full(BANDS, -np.inf), -np.inf)


def joined(batches: list[Array]) -> Array:
    """Candidates end to end. NumPy copies plain bytes many times faster than records."""
    return np.concatenate([batch.view(np.uint8) for batch in batches]).view(CANDIDATE)


def take(candidates: Array, chosen: Array) -> Array:
    """The candidates at some positions, or under a mask."""
    positions = np.flatnonzero(chosen) if chosen.dtype == bool else chosen
    return np.take(candidates.view(f"V{CANDIDATE.itemsize}"), positions).view(CANDIDATE)
