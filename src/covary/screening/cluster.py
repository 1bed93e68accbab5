"""Running tiles on a Dask cluster."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from distributed import WorkerPlugin, get_worker

from covary.screening.candidates import Bars, Findings
from covary.screening.plan import Tile
from covary.screening.running import Runner
from covary.screening.tester import Tester


class _Holder(WorkerPlugin):  # type: ignore[misc]
    """Carries the binned data. Unlike scattered data, a plugin also reaches workers that join or restart."""

    def __init__(self, tester: Tester) -> None:
        self.tester = tester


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
