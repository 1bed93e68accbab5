"""A sum of Gaussian kernels on an even grid, by binning and FFT."""

from collections.abc import Sequence

import numpy as np
from scipy import fft

from covary.data.arrays import Floats
from covary.numerics.binning import SPREAD_VARIANCE, spread
from covary.numerics.covariance import Covariance

# In kernel standard deviations. Bins this fine put a lone kernel within 0.1% of its peak, per axis.
_COARSEST_STEP, _REACH = 0.4, 6
_MOST_NODES = 2**24
# Evaluating at one point, or placing one centre for that, costs about as much as this many nodes.
_NODES_PER_POINT = 8


def binned_density(
    centres: Floats, weights: Floats | None, kernel: Covariance, scale: float, axes: Sequence[Floats]
) -> Floats | None:
    """sum_j weights[j] N(centres[j], scale^2 kernel) on the grid; None where binning would not pay."""
    sizes = np.array([len(axis) for axis in axes])
    first, last = np.array([(axis[0], axis[-1]) for axis in axes]).T
    spacing = (last - first) / (sizes - 1)
    refinement = np.ceil(spacing * np.linalg.norm(kernel.whitener, axis=0) / (scale * _COARSEST_STEP))
    step = spacing / refinement
    # Centres beside the grid count too. The padding also keeps the FFT's wrap out of reach.
    padding = np.ceil(_REACH * scale * kernel.sd / step)
    needed = (sizes - 1) * refinement + 1 + 2 * padding
    affordable = min(_MOST_NODES, _NODES_PER_POINT * (len(centres) + sizes.prod()))
    if len(axes) > 3 or needed.prod() > affordable:
        return None
    shape = [fft.next_fast_len(int(count), real=True) for count in needed]
    nodes = spread(centres, weights, first - padding * step, np.diag(1 / step), shape, wrap=False)
    in_steps = scale**2 * kernel.matrix / np.outer(step, step) - SPREAD_VARIANCE * np.eye(len(axes))
    wanted = [
        slice(int(p), int(p + size * r), int(r))
        for p, size, r in zip(padding, sizes, refinement, strict=True)
    ]
    density: Floats = np.maximum(_blurred(nodes, in_steps, wanted), 0)
    density /= step.prod()
    return density


def _blurred(nodes: Floats, cov: Floats, wanted: list[slice]) -> Floats:
    """The `wanted` part of a periodic array's convolution with a Gaussian."""
    waves = [2 * np.pi * fft.fftfreq(size) for size in nodes.shape[:-1]]
    along = 2 * np.pi * fft.rfftfreq(nodes.shape[-1])
    # The Gaussian's transform is under 1e-16 at higher frequencies, so those need no transforming.
    along = along[along**2 < 74 * np.linalg.inv(cov)[-1, -1]]
    mesh = np.meshgrid(*waves, along, indexing="ij", sparse=True)
    exponent = sum(-0.5 * cov[i, j] * mesh[i] * mesh[j] for i, j in np.ndindex(cov.shape))
    others = tuple(range(nodes.ndim - 1))
    spectrum = fft.fftn(fft.rfft(nodes)[..., : len(along)], axes=others)
    spectrum *= np.exp(np.maximum(exponent, -100))
    rows = fft.ifftn(spectrum, axes=others, overwrite_x=True)[tuple(wanted[:-1])]
    return fft.irfft(rows, nodes.shape[-1])[..., wanted[-1]]  # type: ignore[no-any-return]
