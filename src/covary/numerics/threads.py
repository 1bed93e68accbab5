"""Running kernels on several cores."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


def available_cores() -> int:
    """The cores that this process may use, which a batch scheduler may have limited."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def thread_map(
    function: Callable[[Item], Outcome], items: Iterable[Item], workers: int | None = None
) -> list[Outcome]:
    """`function` applied to each item, in order. A single item or worker runs on the calling thread."""
    items = list(items)
    workers = min(len(items), workers or available_cores())
    if workers <= 1:
        return [function(item) for item in items]
    with ThreadPoolExecutor(workers) as pool:
        return list(pool.map(function, items))


def spans(total: int, size: int) -> list[slice]:
    """`range(total)` cut into consecutive slices of at most `size`."""
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]
