"""Taking one screen from its plan to its last tile."""

from collections.abc import Callable
from typing import Any, NamedTuple

from covary.screening.candidates import Bars
from covary.screening.collecting import Collector, Guess, Wishes
from covary.screening.job import Job
from covary.screening.plan import plan_tiles
from covary.screening.progress import Checkpoint, Progress
from covary.screening.running import run_tiles, runner_for


class Place(NamedTuple):
    """Where tiles run: on so many threads here, unless there is a Dask `client`."""

    workers: int
    on_gpu: bool
    client: Any


def start(job: Job, wishes: Wishes, place: Place) -> Progress:
    threads = place.workers if place.client is None else max(sum(place.client.nthreads().values()), 2)
    remote = place.on_gpu or place.client is not None
    tiles = plan_tiles(job.binned, job.strata, job.targets, 1 if place.on_gpu else threads, remote)
    return Progress(tiles, Collector(wishes, len(job.names), sum(tile.pairs for tile in tiles)))


def finish(
    job: Job, state: Progress, place: Place, checkpoint: Checkpoint | None, advance: Callable[[int], None]
) -> None:
    """Run the tiles that are left, and then again any that were held to too high a guess."""
    tiles, collector = state.tiles, state.collector
    # Other tiles are sorted by density, and so are no sample to guess from.
    guessing = sum(tile.pairs for tile in tiles if tile.sieved) > 0.9 * collector.pairs
    guesses: dict[int, Guess] = {}

    def bars(at: int) -> Bars:
        guesses[at] = collector.guess
        return collector.bars_with(guesses[at])

    with runner_for(job.tester(place.on_gpu), max(min(place.workers, len(tiles)), 1), place.client) as runner:
        for at, findings in run_tiles(
            runner, {at: tile for at, tile in enumerate(tiles) if at not in state.done}, bars
        ):
            collector.add(findings)
            state.done[at] = guesses.pop(at)
            if guessing:
                collector.revise_guess()
            if checkpoint:
                checkpoint.save_if_due(state)
            advance(tiles[at].pairs)
        if checkpoint:
            checkpoint.save(state)
        if all(used == Guess() for used in state.done.values()):
            return
        safe = collector.highest_safe_guess()
        again = {
            at: tiles[at]
            for at, used in state.done.items()
            if used.band > safe.band or used.score > safe.score
        }
        collector.forget(list(again.values()))
        for _, findings in run_tiles(runner, again, lambda _: collector.bars):
            collector.add_candidates(findings.candidates)
