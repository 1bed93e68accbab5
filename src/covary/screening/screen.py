"""The screen: every pair of variables, tested for dependence of any shape."""

from collections.abc import Callable, Sequence
from numbers import Integral, Real
from typing import Literal

import numpy as np

from covary.data.adapter import as_table
from covary.data.arrays import Data
from covary.data.errors import DataError, check_choice
from covary.numerics.threads import available_cores
from covary.screening.candidates import RANKINGS, Bars
from covary.screening.collecting import Collector, Guess, Wishes
from covary.screening.groups import join_results, prepare_groups
from covary.screening.job import Job, Keys, prepare
from covary.screening.plan import Tile, plan_tiles
from covary.screening.result import ScreenResult
from covary.screening.running import run_tiles

Ranking = Literal["mi", "normalized", "nonlinear", "pvalue"]


def screen(
    data: Data,
    variables: Keys = None,
    targets: Keys = None,
    given: Data = "auto",
    fdr: float = 0.05,
    top: int | None = 100_000,
    rank_by: Ranking = "mi",
    *,
    top_per_variable: int | None = None,
    by: Data = None,
    device: Literal["auto", "cpu", "gpu"] = "auto",
    workers: int | None = None,
    progress: Callable[[int, int], object] | None = None,
) -> ScreenResult:
    """Find the pairs of variables that depend on each other, in any shape.

    Each pair is tested on the rows where both have values. The test assumes that rows are independent.

    Args:
        data: Observations in rows: a Table, a frame, an array, a sparse matrix or an AnnData.
        variables: The names or positions to screen; by default all.
        targets: Test only the pairs that include one of these.
        given: What to hold fixed: names of variables or annotations, or the covariates' values. Sequencing
            data is also tested given its depth, unless this is None or includes the name "none".
        fdr: Keep pairs whose Benjamini-Hochberg q-value is at most this; 1 keeps all.
        top: Keep at most this many, or all with None.
        rank_by: "mi", "normalized" (MI over the entropies, which does not favour abundant genes),
            "nonlinear" (first the pairs that correlation would miss) or "pvalue".
        top_per_variable: Keep only pairs that are among this many best for one of their two variables.
        by: A categorical variable's name or values, for a separate screen of each of its groups.
        device: Where to count.
        workers: How many threads to use; by default one for each core.
        progress: Called with the number of pairs done so far, and their total.

    Examples:
        >>> x = np.linspace(-1, 1, 200)
        >>> screen({"dose": x, "response": x**2}).pairs["shape"].item()
        'curved'
    """
    _check(fdr, {"top": top, "top_per_variable": top_per_variable, "workers": workers})
    check_choice("rank_by", rank_by, RANKINGS)
    check_choice("device", device, ("auto", "cpu", "gpu"))
    if device == "gpu":
        raise DataError("device='gpu' is not available: this version counts on the CPU. Use 'auto'.")
    table, wishes = as_table(data), Wishes(float(fdr), top, rank_by, top_per_variable)
    workers = workers or available_cores()
    if by is None:
        return _run([prepare(table, variables, targets, given, workers)], wishes, workers, progress)[0][0]
    jobs, notes = prepare_groups(table, by, variables, targets, given, workers)
    results, collectors = _run(list(jobs.values()), wishes, workers, progress)
    return join_results(jobs, results, collectors, notes)


def _run(
    jobs: Sequence[Job], wishes: Wishes, workers: int, progress: Callable[[int, int], object] | None
) -> tuple[list[ScreenResult], list[Collector]]:
    plans = [plan_tiles(job.binned, job.strata, job.targets, workers) for job in jobs]
    done, total = 0, sum(tile.pairs for tiles in plans for tile in tiles)

    def advance(pairs: int) -> None:
        nonlocal done
        done += pairs
        if progress:
            progress(done, total)

    advance(0)
    results, collectors = [], []
    for job, tiles in zip(jobs, plans, strict=True):
        collectors.append(_collect(job, tiles, wishes, workers, advance))
        results.append(_result(job, collectors[-1], workers))
    return results, collectors


def _collect(
    job: Job, tiles: list[Tile], wishes: Wishes, workers: int, advance: Callable[[int], None]
) -> Collector:
    collector = Collector(wishes, len(job.names), sum(tile.pairs for tile in tiles))
    # Other tiles are sorted by density, and so are no sample to guess from.
    guessing = sum(tile.pairs for tile in tiles if tile.sieved) > 0.9 * collector.pairs
    guesses: dict[int, Guess] = {}

    def bars(position: int) -> Bars:
        guesses[position] = collector.guess
        return collector.bars_with(guesses[position])

    for position, findings in run_tiles(job.binned, job.strata, dict(enumerate(tiles)), bars, workers):
        collector.add(findings)
        if guessing:
            collector.revise_guess()
        advance(tiles[position].pairs)
    safe = collector.highest_safe_guess()
    again = {
        at: tiles[at] for at, guess in guesses.items() if guess.band > safe.band or guess.score > safe.score
    }
    collector.forget(list(again.values()))
    for _, findings in run_tiles(job.binned, job.strata, again, lambda _: collector.bars, workers):
        collector.add_candidates(findings.candidates)
    return collector


def _result(job: Job, collector: Collector, workers: int) -> ScreenResult:
    wishes, (main, nonlinear, strongest) = collector.wishes, collector.take_lists()
    return ScreenResult(
        pairs=job.describe(main, collector.qvalues, wishes.rank_by, workers),
        nonlinear=job.describe(nonlinear, collector.qvalues, "nonlinear", workers),
        strongest=job.describe(strongest, collector.qvalues, wishes.rank_by, workers),
        tested=collector.tested,
        significant=collector.significant,
        untested=collector.pairs - collector.tested,
        skipped=job.skipped,
        variables=job.names,
        rows=len(job.strata.of_row),
        given=job.held,
        fdr=wishes.fdr,
        rank_by=wishes.rank_by,
        notes=job.notes,
    )


def _check(fdr: object, counts: dict[str, object]) -> None:
    if not isinstance(fdr, Real) or not 0 < float(fdr) <= 1:
        raise DataError(f"fdr={fdr!r} is not valid; give a rate above 0 and at most 1, such as 0.05.")
    for name, count in counts.items():
        if count is not None and (
            isinstance(count, bool | np.bool_) or not isinstance(count, Integral) or int(count) < 1
        ):
            raise DataError(f"{name}={count!r} is not valid; give a whole number of at least 1, or None.")
