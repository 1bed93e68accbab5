"""The one place that decides how kernels are compiled.

Kernels are serial and release the GIL; `covary.numerics.threads` spreads them over cores. Numba's own
`parallel=True` aborts under concurrent threads or in forked children, depending on its threading layer.
Numba's cache does not notice an edit to a callee in another file; `make clean` empties it.
"""

import gc
import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core import codegen, config, event
from numba.extending import overload, register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])
_SUBROUTINE = {"_nrt": False, "error_model": "numpy"}

_FEATURES = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
#: Whether kernels have 32 registers that each hold a whole vector. Other processors have room for eight.
HAS_AVX512 = "+avx512f" in _FEATURES


class _Compiling(event.Listener):  # type: ignore[misc]
    """Logs, once, that a kernel is missing from the cache, since a first run is otherwise puzzlingly slow.

    It also pauses the garbage collector, which would take a fifth of the time. Numba compiles under a lock.
    """

    announced, depth, was_collecting = False, 0, False

    def on_start(self, started: Any) -> None:
        if not self.depth and not str(started.data["dispatcher"].py_func.__module__).startswith("covary."):
            return
        if not self.announced:
            self.announced = True
            logging.getLogger("covary").info(
                "Compiling for this processor; later runs skip this.", extra={"compiling": True}
            )
        if not self.depth:
            self.was_collecting = gc.isenabled()
            gc.disable()
        self.depth += 1

    def on_end(self, ended: Any) -> None:
        if self.depth == 1 and self.was_collecting:
            gc.enable()
        self.depth = max(self.depth - 1, 0)


event.register("numba:compile", _Compiling())


def _compiler(**options: Any) -> Callable[[Function], Function]:
    def decorate(function: Function) -> Function:
        compiled = numba.njit(nogil=True, error_model="numpy", **options)(function)
        # A read-only install with no writable cache folder raises here, and then compiles on every run.
        with suppress(RuntimeError):
            compiled.enable_caching()
        return cast(Function, compiled)

    return decorate


def cache_is_writable() -> bool:
    try:
        numba.njit(cache=True)(cache_is_writable)
    except RuntimeError:
        return False
    return True


def kernel(function: Function) -> Function:
    """Compile with IEEE arithmetic in the order written."""
    return _compiler()(function)


def vector_kernel(function: Function) -> Function:
    """Compile with freedom to reorder sums and fuse products, which lets reductions vectorise."""
    return _compiler(fastmath={"reassoc", "contract", "nsz", "arcp"})(function)


def inline(function: Function) -> Function:
    """Compile a small helper into each kernel that calls it."""
    return _compiler(inline="always")(function)


def subroutine(function: Function) -> Function:
    """Let kernels call `function`, free of reference counting. It may not allocate arrays."""
    return cast(Function, register_jitable(**_SUBROUTINE)(function))


def merged_subroutine(function: Function) -> Function:
    """A `subroutine` that is copied into its caller, which knows its sizes and strides.

    That is slow to compile, so it is not done for vectors of float64, which only the fewer pairs need.
    """
    for merged in (False, True):

        def chosen(*given: Any, merged: bool = merged) -> Function | None:
            return function if merged == ("float64x" not in str(given)) else None

        overload(function, _SUBROUTINE | {"forceinline": merged}, strict=False)(chosen)
    return function
