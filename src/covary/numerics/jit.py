"""The one place that decides how kernels are compiled.

Kernels are serial and release the GIL; `covary.numerics.threads` spreads them over cores. Numba's own
`parallel=True` aborts under concurrent threads or in forked children, depending on its threading layer.
Numba does not notice an edit to a callee in another file, so keep a kernel beside its helpers.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def _compiler(**options: Any) -> Callable[[Function], Function]:
    def decorate(function: Function) -> Function:
        compiled = numba.njit(nogil=True, error_model="numpy", **options)(function)
        # A read-only install with no writable cache folder raises here, and then compiles on every run.
        with suppress(RuntimeError):
            compiled.enable_caching()
        return cast(Function, compiled)

    return decorate


def kernel(function: Function) -> Function:
    """Compile with IEEE arithmetic in the order written."""
    return _compiler()(function)


def vector_kernel(function: Function) -> Function:
    """Compile with freedom to reorder sums and fuse products, which lets reductions vectorise."""
    return _compiler(fastmath={"reassoc", "contract", "nsz", "arcp"})(function)


def inline(function: Function) -> Function:
    """Compile a small helper into each kernel that calls it."""
    return _compiler(inline="always")(function)
