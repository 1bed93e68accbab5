"""Where tiles run: on this machine's threads, or on the workers of a Dask cluster."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from itertools import count
from typing import Any, NamedTuple

from covary.screening.candidates import Bars, Findings
from covary.screening.plan import Tile
from covary.screening.tester import Tester


class Runner(NamedTuple):
    """`submit` starts a tile, which asks for its bars as late as it can. `slots` run at once."""

    submit: Callable[[Tile, Callable[[], Bars]], "Future[Findings]"]
    slots: Callable[[], int]


def runner_for(tester: Tester, workers: int, client: Any) -> AbstractContextManager[Runner]:
    if client is None:
        return _threads(tester, workers)
    from covary.screening.cluster import on_cluster

    return on_cluster(tester, client)


@contextmanager
def _threads(tester: Tester, workers: int) -> Iterator[Runner]:
    def here(tile: Tile, bars: Callable[[], Bars]) -> "Future[Findings]":
        done: Future[Findings] = Future()
        done.set_result(tester(tile, bars()))
        return done

    if workers == 1:
        yield Runner(here, lambda: 0)
        return
    pool = ThreadPoolExecutor(workers)
    order = count()

    def submit(tile: Tile, bars: Callable[[], Bars]) -> "Future[Findings]":
        # The first tile may have to compile, which Ctrl-C can interrupt only on this thread.
        return pool.submit(lambda: tester(tile, bars())) if next(order) else here(tile, bars)

    try:
        yield Runner(submit, lambda: workers)
    finally:
        # After Ctrl-C there is no reason to wait for a tile, still less for the compiler.
        pool.shutdown(wait=False, cancel_futures=True)


def run_tiles(
    runner: Runner, tiles: Mapping[int, Tile], bars: Callable[[int], Bars]
) -> Iterator[tuple[int, Findings]]:
    """Each tile's key with its findings, as they finish."""
    running: dict[Future[Findings], int] = {}
    try:
        for position, (key, tile) in enumerate(tiles.items(), start=1):
            running[runner.submit(tile, partial(bars, key))] = key
            # Few tiles wait, so that findings cannot pile up faster than they are pruned. At first none does,
            # since a cluster's tiles take their bars with them, and the first bars are low.
            slots, finished = runner.slots(), position - len(running)
            most = min(2 * slots, max(slots - 1, 0) + finished // 4) if position < len(tiles) else 0
            while len(running) > most:
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    yield running.pop(future), future.result()
    finally:
        for future in running:
            future.cancel()
