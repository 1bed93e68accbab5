"""Running tiles on the cores of this machine."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait

from covary.dependence.binned import Binned
from covary.dependence.strata import Strata
from covary.screening.candidates import Bars, Findings
from covary.screening.plan import Tile
from covary.screening.tile import screen_tile


def run_tiles(
    binned: Binned, strata: Strata, tiles: Mapping[int, Tile], bars: Callable[[int], Bars], workers: int
) -> Iterator[tuple[int, Findings]]:
    """Each tile's key with its findings, as they finish. A tile asks for its `bars` when it starts."""

    def run(key: int) -> tuple[int, Findings]:
        return key, screen_tile(binned, strata, tiles[key], bars(key))

    if min(workers, len(tiles)) <= 1:
        yield from map(run, tiles)
        return
    pool = ThreadPoolExecutor(workers)
    running: set[Future[tuple[int, Findings]]] = set()
    try:
        for position, key in enumerate(tiles, start=1):
            running.add(pool.submit(run, key))
            # Few tiles wait, so that findings cannot pile up faster than they are pruned.
            while len(running) > (2 * workers if position < len(tiles) else 0):
                done, running = wait(running, return_when=FIRST_COMPLETED)
                yield from (future.result() for future in done)
    finally:
        pool.shutdown(cancel_futures=True)
