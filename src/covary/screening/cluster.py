"""Running tiles on a Dask cluster."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from distributed import WorkerPlugin, get_worker
from numpy.typing import DTypeLike

from covary.screening.candidates import Bars, Findings
from covary.screening.plan import Tile
from covary.screening.running import Runner
from covary.screening.tester import Tester


class _Holder(WorkerPlugin):  # type: ignore[misc]
    """Carries the binned data. Unlike scattered data, a plugin also reaches workers that join or restart."""

    def __init__(self, tester: Tester) -> None:
        # Rows travel in the fewest bytes that can number them.
        self.tester = _with_rows_as(tester, np.min_scalar_type(len(tester.strata.of_row)))

    def setup(self, worker: Any) -> None:
        self.tester = _with_rows_as(self.tester, np.uint32)


def _with_rows_as(tester: Tester, dtype: DTypeLike) -> Tester:
    return replace(tester, binned=tester.binned._replace(rows=tester.binned.rows.astype(dtype, copy=False)))


@contextmanager
def on_cluster(tester: Tester, client: Any) -> Iterator[Runner]:
    name, executor = f"covary-{uuid.uuid4().hex}", client.get_executor(pure=False)
    client.register_plugin(_Holder(tester), name=name)
    asked, slots = 0, 1

    def current_slots() -> int:
        """A batch queue's workers arrive over time, but asking the scheduler is not free."""
        nonlocal asked, slots
        slots, asked = slots if asked % 50 else max(sum(client.nthreads().values()), 1), asked + 1
        return slots

    try:
        yield Runner(lambda tile, bars: executor.submit(_test_tile, name, tile, bars()), current_slots)
    finally:
        if client.status == "running":
            client.unregister_worker_plugin(name)


def _test_tile(name: str, tile: Tile, bars: Bars) -> Findings:
    tester: Tester = get_worker().plugins[name].tester
    return tester(tile, bars)
