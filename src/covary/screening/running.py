"""Running tiles on the cores of this machine."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait

from covary.dependence.binned import Binned
from covary.dependence.strata import Strata
from covary.screening.candidates import Bars, Findings
from covary.screening.plan import Tile
from covary.screening.tile import screen_tile


def run_tiles(
    binned: Binned, strata: Strata, tiles: Sequence[Tile], bars: Callable[[], Bars], workers: int
) -> Iterator[tuple[Tile, Findings]]:
    """Each tile with its findings, as they finish. A tile is held to the `bars` that stand when it starts."""

    def run(tile: Tile) -> tuple[Tile, Findings]:
        return tile, screen_tile(binned, strata, tile, bars())

    if min(workers, len(tiles)) <= 1:
        yield from map(run, tiles)
        return
    pool = ThreadPoolExecutor(workers)
    running: set[Future[tuple[Tile, Findings]]] = set()
    try:
        for position, tile in enumerate(tiles, start=1):
            running.add(pool.submit(run, tile))
            # Few tiles wait, so that findings cannot pile up faster than they are pruned.
            while len(running) > (2 * workers if position < len(tiles) else 0):
                done, running = wait(running, return_when=FIRST_COMPLETED)
                yield from (future.result() for future in done)
    finally:
        pool.shutdown(cancel_futures=True)
