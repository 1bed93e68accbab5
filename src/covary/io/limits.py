"""Limits on size, checked before anything is allocated."""

import os
import re
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from covary.data.errors import DataError

MOST_VARIABLES = 10_000_000
MOST_OBSERVATIONS = 1_000_000_000
#: Sparse counts written as text shrink about 100-fold; one line repeated without end, 500-fold or more.
MOST_EXPANSION = 300
ALWAYS_EXPANDED = 64 * 2**20


@cache
def memory() -> int:
    """The bytes of memory that this machine or container has, or that `ulimit` allows."""
    total = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if hasattr(os, "sysconf") else 2**36
    with suppress(OSError, ValueError):
        total = min(total, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    with suppress(ImportError):
        import resource

        limits = (resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA))
        total = min([total, *(limit for limit in limits if limit != resource.RLIM_INFINITY)])
    return total


def memory_limit(asked: float | str | None) -> float:
    """The bytes in a size such as "500MB" or "2GiB"; for None, all there are."""
    if asked is None:
        return memory()
    match = re.fullmatch(r"(\d+\.?\d*(?:e\+?\d+)?) ?(?:([kmgt])(i?))?b?", str(asked).strip().lower())
    if not match:
        raise DataError(f"memory={asked!r} is not a size; write it as in 500MB or 8GB.")
    return float(match[1]) * float(1024 if match[3] else 1000) ** " kmgt".index(match[2] or " ")


def check_memory(needed: float) -> None:
    """Refuse input that would take more bytes than there are."""
    if needed > memory():
        raise DataError(
            f"Reading it would take {needed / 1e9:,.1f} GB, but memory holds {memory() / 1e9:,.1f} GB. "
            "It is damaged, or needs a larger machine."
        )


def check_shape(observations: int, variables: int) -> None:
    """Refuse a shape beyond the limits."""
    if observations > MOST_OBSERVATIONS or variables > MOST_VARIABLES:
        raise DataError(
            f"It claims {observations:,} observations of {variables:,} variables; "
            f"the limits are {MOST_OBSERVATIONS:,} and {MOST_VARIABLES:,}."
        )


def check_expansion(expanded: int, compressed: int) -> None:
    """Refuse compressed input that expands more than data does."""
    if expanded > max(ALWAYS_EXPANDED, MOST_EXPANSION * compressed):
        raise DataError(
            f"It expands more than {MOST_EXPANSION}-fold, which is the limit for compressed files. "
            "If it is real data, decompress it first."
        )
    check_memory(4 * expanded)


def check_datasets(*parts: Any) -> None:
    """Refuse HDF5 items that claim too much. Unwritten chunks take no room, so a small file can."""
    items = list(parts)
    for part in parts:
        if hasattr(part, "visititems"):
            part.visititems(lambda _, item: items.append(item))
    check_memory(sum(item.nbytes for item in items if getattr(item, "shape", None)))
    for item in items:
        shape = item.attrs.get("shape", item.attrs.get("h5sparse_shape", ()))
        if len(shape) == 2:
            check_shape(*map(int, shape))
