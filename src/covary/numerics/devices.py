"""Arrays on a GPU. Code that takes a namespace `xp` keeps to the array API standard."""

import sys
from typing import Any

import numpy as np

from covary.data.arrays import Array
from covary.data.errors import DataError
from covary.numerics.gaussian import Components

_MEMORY_OF_OTHERS, _PAIRS_AT_ONCE = 2**28, 2**24


def gpu_namespace() -> Any:
    """CuPy, if it is installed and sees a card."""
    try:
        import cupy

        cupy.cuda.runtime.getDeviceCount()
    except ImportError as error:
        raise DataError(
            "The GPU needs CuPy: install covary[gpu], or covary[gpu-cuda13] for CUDA 13."
        ) from error
    except RuntimeError as error:
        raise DataError(f"CuPy finds no usable GPU ({str(error).splitlines()[0]}). Use the CPU.") from error
    return cupy


def device_namespace(array: object) -> Any:
    """CuPy if this is one of its arrays, and otherwise None."""
    cupy = sys.modules.get("cupy")
    return cupy if cupy is not None and isinstance(array, cupy.ndarray) else None


def free_bytes(xp: Any) -> int:
    if not hasattr(xp, "cuda"):
        return _MEMORY_OF_OTHERS
    return int(xp.cuda.runtime.memGetInfo()[0] + xp.get_default_memory_pool().free_bytes())


def to_host(array: Any) -> Array:
    return np.asarray(array.get() if hasattr(array, "get") else np.from_dlpack(array))


def look_up(xp: Any, table: Any, places: Any) -> Any:
    """`table[places]` for a vector; the standard takes only flat places."""
    return xp.reshape(xp.take(table, xp.reshape(places, (-1,))), places.shape)


def log_density_on_device(xp: Any, batches: tuple[Components, ...], points: Any) -> Any:
    """`Components.log_density` summed over batches of full rank, for (m, d) points in `xp`."""
    total = xp.full(points.shape[0], -np.inf, dtype=xp.float64)
    for batch in batches:
        covariance, origin = batch.covariance, batch.means.mean(axis=0)
        scales = np.broadcast_to(batch.scale_column[:, 0], len(batch))
        white = (xp.astype(points, xp.float64) - xp.asarray(origin)) @ xp.asarray(
            covariance.whitener.T.copy()
        )
        centres, falls = (
            xp.asarray((batch.means - origin) @ covariance.whitener.T),
            xp.asarray(0.5 / scales**2),
        )
        peaks = xp.asarray(covariance.log_peak + batch.log_weights - covariance.rank * np.log(scales))
        step = max(_PAIRS_AT_ONCE // batch.means.size, 1)
        for start in range(0, points.shape[0], step):
            rows = slice(start, min(start + step, points.shape[0]))
            terms = peaks - falls * xp.sum((white[rows, None, :] - centres) ** 2, axis=-1)
            largest = xp.max(terms, axis=1)
            logs = largest + xp.log(xp.sum(xp.exp(terms - largest[:, None]), axis=1))
            total[rows] = xp.logaddexp(total[rows], logs)
    infinite = xp.any(xp.isinf(points), axis=1) & ~xp.any(xp.isnan(points), axis=1)
    return xp.where(infinite, -np.inf, total)
