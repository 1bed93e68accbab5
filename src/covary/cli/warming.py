"""On a first run, a second process compiles the kernels that a command needs later, into Numba's cache.

Numba compiles on one thread, and the test's own kernel keeps that busy for longer than all the others.
"""

import atexit
import subprocess
import sys

import numpy as np

import covary
from covary.data.adapter import as_table
from covary.dependence.covariates import Held
from covary.dependence.spearman import spearman
from covary.dependence.tails import null_curves
from covary.numerics.jit import cache_is_writable
from covary.numerics.threads import available_cores
from covary.screening.candidates import CELLS, open_bars
from covary.screening.job import bin_held
from covary.screening.plan import Tile
from covary.screening.sieve import sieve

_NEEDS = {"screen": "pairs", "network": "pairs", "demo": "models", "pair": "models"}


def start_helper(command: str) -> None:
    if command in _NEEDS and available_cores() > 1 and cache_is_writable():
        # -P keeps the user's folder off the module path.
        line, nowhere = [sys.executable, "-P", "-m", __name__, _NEEDS[command]], subprocess.DEVNULL
        atexit.register(subprocess.Popen(line, stdin=nowhere, stdout=nowhere, stderr=nowhere).kill)


def _warm(needs: str) -> None:
    values = np.random.default_rng(0).standard_t(3, size=(3000, 12))
    values[0, 0] = np.nan
    job = bin_held(Held(as_table(values), None, ""), None, 1)
    spearman(job.binned, job.strata, *np.triu_indices(12, 1), 1)
    spearman(job.binned, job.strata, np.array([1]), np.array([2]), 1)
    if needs == "pairs":
        tile = Tile(np.array([1]), np.array([2]), False, True)
        next(sieve(job.binned, job.strata, null_curves(), tile, open_bars(), np.zeros(CELLS, np.int32)))
    pair = values[:, 1:3].copy()
    covary.mutual_information(*pair.T.round(2))
    for model in (covary.KDE.fit(pair), covary.Mixture.fit(pair), covary.Normal.fit(pair)):
        model.logpdf(pair)
        model.grid(64)


if __name__ == "__main__":
    _warm(sys.argv[1])
