"""A sum of Gaussian kernels on an even grid, by binning and FFT."""

from collections.abc import Sequence

import numpy as np
from scipy import fft

from covary.data.arrays import Array, Floats, Ints
from covary.numerics.binning import SPREAD_VARIANCE, spread
from covary.numerics.covariance import Covariance

# In kernel standard deviations. Bins this fine put a lone kernel within 0.1% of its peak, per axis.
_COARSEST_STEP, _REACH = 0.4, 6
_MOST_NODES = 2**24
# Evaluating at one point, or placing one centre for that, costs about as much as this many nodes.
_NODES_PER_POINT = 4


def binned_density(
    centres: Floats, weights: Floats | None, kernel: Covariance, scale: float, axes: Sequence[Floats]
) -> Floats | None:
    """sum_j weights[j] N(centres[j], scale^2 kernel) on the grid; None where binning would not pay.

    Without weights, each centre has an equal share of 1.
    """
    sizes = np.array([len(axis) for axis in axes])
    first, last = np.array([(axis[0], axis[-1]) for axis in axes]).T
    spacing = (last - first) / (sizes - 1)
    # A bin is a whole fraction of the grid's spacing, or a whole multiple of it.
    in_bins = spacing * np.linalg.norm(kernel.whitener, axis=0) / (scale * _COARSEST_STEP)
    refinement, coarsening = np.ceil(in_bins), np.maximum(np.floor(1 / in_bins), 1)
    step = spacing / refinement * coarsening
    # Centres beside the grid count too. The padding also keeps the FFT's wrap out of reach.
    padding = np.ceil(_REACH * scale * kernel.sd / step)
    needed = np.ceil((sizes - 1) * refinement / coarsening) + 1 + 2 * padding
    affordable = min(_MOST_NODES, _NODES_PER_POINT * (len(centres) + sizes.prod()))
    if len(axes) > 3 or (needed * coarsening).prod() > affordable:
        return None
    shape = [fft.next_fast_len(int(count), real=True) for count in needed]
    nodes = spread(centres, weights, first - padding * step, np.diag(1 / step), shape, wrap=False)
    in_steps = scale**2 * kernel.matrix / np.outer(step, step) - SPREAD_VARIANCE * np.eye(len(axes))
    spectrum = _blurred_spectrum(nodes, in_steps)
    spectrum /= step.prod() * (len(centres) if weights is None else 1)
    wanted = [
        slice(int(start), int(start + size * stride), int(stride))
        for start, size, stride in zip(padding * coarsening, sizes, refinement, strict=True)
    ]
    return np.maximum(_inverse(spectrum, (shape * coarsening).astype(int), wanted), 0)


def _blurred_spectrum(nodes: Floats, cov: Floats) -> Array:
    """The Fourier series of a periodic array's convolution with a Gaussian."""
    waves = [2 * np.pi * fft.fftfreq(size) for size in nodes.shape[:-1]]
    mesh = np.meshgrid(*waves, 2 * np.pi * fft.rfftfreq(nodes.shape[-1]), indexing="ij", sparse=True)
    exponent = sum(-0.5 * cov[i, j] * mesh[i] * mesh[j] for i, j in np.ndindex(cov.shape))
    spectrum: Array = fft.rfftn(nodes, norm="forward")
    spectrum *= np.exp(np.maximum(exponent, -100))
    return spectrum


def _inverse(spectrum: Array, shape: Ints, wanted: list[slice]) -> Floats:
    """The `wanted` part of a Fourier series' values at `shape` even steps through its period."""
    for axis, size in enumerate(shape[:-1]):
        known = np.moveaxis(spectrum, axis, 0)
        padded = np.zeros((size, *known.shape[1:]), dtype=complex)
        padded[np.rint(fft.fftfreq(len(known)) * len(known)).astype(int)] = known
        spectrum = np.moveaxis(
            fft.ifft(padded, axis=0, norm="forward", overwrite_x=True)[wanted[axis]], 0, axis
        )
    return fft.irfft(spectrum, shape[-1], norm="forward")[..., wanted[-1]]  # type: ignore[no-any-return]
