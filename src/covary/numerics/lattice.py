"""Fixed quasi-random points in the unit cube, so that numerical integrals repeat exactly.

They are rank-1 lattices, built component by component (Nuyens and Cools, 2006). Several shifted copies give
independent estimates, whose scatter measures the error.
"""

from functools import lru_cache

import numpy as np
from scipy import fft

from covary.data.arrays import Floats, Ints

COPIES = 8
#: Standard errors in a 99% bound, by Student's t with COPIES - 1 degrees of freedom.
ERROR_BOUND = 3.5
#: Primes that about double, each with a primitive root. Each is 1 more than a length that suits the FFT.
_ROOTS = {
    61: 2, 127: 3, 257: 3, 541: 2, 1009: 11, 2017: 5, 4001: 3, 8101: 6, 16001: 3, 32401: 7,
    65537: 3, 131041: 17, 259201: 14, 525001: 19, 1008001: 13,
}  # fmt: skip
SIZES = tuple(_ROOTS)
DRAWS = 4001


@lru_cache(maxsize=64)
def generator(size: int, dimensions: int) -> Ints:
    """The vector z of the lattice (k z mod size) / size. Earlier coordinates are spread more evenly."""
    powers = np.ones(1, dtype=np.int64)
    half = (size - 1) // 2
    while len(powers) < half:
        powers = np.concatenate([powers, powers * pow(_ROOTS[size], len(powers), size) % size])
    powers = powers[:half]
    # In the order of the root's powers, scoring every candidate at once is a circular correlation.
    x = powers / size
    bernoulli = 2 * np.pi**2 * (x * x - x + 1 / 6)
    spectrum = fft.rfft(bernoulli)
    product, chosen = 1 + bernoulli / 4, [0]
    for coordinate in range(1, dimensions):
        scores = fft.irfft(spectrum * fft.rfft(product).conj(), half)
        # Candidates tie by symmetry; taking the first of them keeps rounding from deciding.
        chosen.append(int(np.argmax(scores <= scores.min() + 1e-12 * np.ptp(scores))))
        product *= 1 + np.roll(bernoulli, -chosen[-1]) / (4 * (1 + coordinate))
    return powers[chosen]


def shifts(dimensions: int) -> Floats:
    """The (COPIES, dimensions) shifts. PCG64's raw stream, unlike Generator's methods, never changes."""
    raw = np.random.PCG64(1992).random_raw((dimensions, COPIES)).T
    return np.ascontiguousarray(((raw >> np.uint64(12)) + 0.5) / 2.0**52)


def uniform_points(dimensions: int, size: int = DRAWS) -> Floats:
    """(COPIES * size, dimensions) points inside the unit cube, one copy after another."""
    lattice = np.arange(size)[:, None] * generator(size, dimensions) % size / size
    points = (lattice + shifts(dimensions)[:, None]).reshape(-1, dimensions)
    points -= np.floor(points)
    return np.clip(points, 1e-16, 1 - 1e-16)


def mean_and_error(values: Floats) -> tuple[float, float]:
    """The mean of an integrand over `uniform_points`, and its standard error."""
    means = values.reshape(COPIES, -1).mean(axis=1)
    if not np.isfinite(means).all():
        return float(means.sum()), 0.0
    return float(means.mean()), float(means.std(ddof=1) / np.sqrt(COPIES))
