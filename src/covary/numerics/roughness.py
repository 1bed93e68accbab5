"""How much fine structure whitened data has in each direction.

Both routines return the integral of P(w) |w|^(2 order) exp(-|w|^2 / 2) w w' over frequencies w, where P is
the data's power spectrum, scaled so that a single point gives the identity. Pure sampling noise therefore
gives identity / n. Order 1 is the matrix of fourth-derivative functionals that a plug-in bandwidth needs.
"""

from functools import cache

import numpy as np
from scipy import fft, special

from covary.data.arrays import Floats
from covary.numerics.binning import spread

#: The nodes along each axis of the periodic grid, by the number of dimensions.
SIDES = {1: 4096, 2: 128, 3: 48}
_STEP = 0.5


def binned_roughness(
    points: Floats, weights: Floats, partners: tuple[Floats, Floats] | None, whitener: Floats, order: int
) -> Floats:
    """The roughness of points @ whitener.T, or their cross-roughness with `partners`, for up to 3 dimensions.

    Wrapping the data round the grid samples its spectrum exactly, so outliers need no room.
    """
    dimensions = len(whitener)

    def spectrum(rows: Floats, shares: Floats) -> Floats:
        shape = [SIDES[dimensions]] * dimensions
        nodes = spread(rows, shares, np.zeros(dimensions), whitener / _STEP, shape, wrap=True)
        return fft.rfftn(nodes).ravel()  # type: ignore[no-any-return]

    own = spectrum(points, weights)
    power = (own * (own if partners is None else spectrum(*partners)).conj()).real / own[0].real ** 2
    return (_frequency_weights(dimensions, order) @ power).reshape(dimensions, dimensions)  # type: ignore[no-any-return]


def pairwise_roughness(points: Floats, shares: Floats, order: int) -> Floats:
    """The roughness of whitened points in any dimension, from all their pairs."""
    from scipy.spatial.distance import pdist

    dimensions, (first, second) = points.shape[1], np.triu_indices(len(points), 1)
    half_square = pdist(points, "sqeuclidean") / 2
    near = np.flatnonzero(half_square < 30 + dimensions)
    first, second, half_square = first[near], second[near], half_square[near]
    # Repeated Laplacians of a Gaussian are Laguerre polynomials times that Gaussian.
    decay = 2 * shares[first] * shares[second] * np.exp(-half_square)
    decay /= special.eval_genlaguerre(order, dimensions / 2, 0)
    even, along = (special.eval_genlaguerre(order, dimensions / 2 + k, half_square) * decay for k in (0, 1))
    lags = points.take(first, axis=0) - points.take(second, axis=0)
    return (even.sum() + shares @ shares) * np.eye(dimensions) - (lags.T * along) @ lags  # type: ignore[no-any-return]


@cache
def _frequency_weights(dimensions: int, order: int) -> Floats:
    side = SIDES[dimensions]
    axes = [fft.fftfreq(side)] * (dimensions - 1) + [fft.rfftfreq(side)]
    cycles = np.stack(np.meshgrid(*axes, indexing="ij")).reshape(dimensions, -1)
    waves = 2 * np.pi * cycles / _STEP
    square = (waves**2).sum(axis=0)
    # A real FFT lists one of each pair of opposite frequencies, except where the last is zero.
    shell = square**order * np.exp(-square / 2) * np.where(cycles[-1] == 0, 1, 2)
    shell[(np.abs(cycles) == 0.5).any(axis=0)] = 0
    binning_loss = np.sinc(cycles).prod(axis=0) ** 6
    weights = waves[:, None] * waves * (shell / binning_loss * dimensions / (shell @ square))
    return weights.reshape(dimensions**2, -1)  # type: ignore[no-any-return]
