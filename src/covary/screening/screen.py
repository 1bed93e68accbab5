"""The screen: every pair of variables, tested for dependence of any shape."""

import logging
from collections.abc import Callable, Sequence
from functools import partial
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import numpy as np

from covary.data.adapter import as_table
from covary.data.arrays import Data
from covary.data.errors import DataError, as_count, check_choice
from covary.data.names import as_keys
from covary.io.limits import memory_limit
from covary.numerics.devices import gpu_namespace
from covary.numerics.threads import available_cores
from covary.screening.budget import check_budget
from covary.screening.candidates import RANKINGS
from covary.screening.collecting import Collector, Wishes
from covary.screening.driving import Place, finish, start
from covary.screening.groups import join_results, prepare_groups
from covary.screening.job import Job, Keys, bin_held, hold
from covary.screening.progress import Checkpoint, Progress, fingerprint
from covary.screening.result import ScreenResult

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
    client: Any = None,
    memory: float | str | None = None,
    checkpoint: str | PathLike[str] | None = None,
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
        device: "gpu" counts on a CUDA card. That is untested on one, so "auto" means the CPU.
        workers: How many threads to use; by default one for each core.
        client: A `dask.distributed.Client`, whose workers then test the pairs.
        memory: The most memory to use, in bytes or as in "8GB"; by default all there is.
        checkpoint: A folder to save progress in. The same call then goes on from where it stopped.
        progress: Called with the number of pairs done so far, and their total.

    Examples:
        >>> x = np.linspace(-1, 1, 200)
        >>> screen({"dose": x, "response": x**2}).pairs["shape"].item()
        'curved'
    """
    if not isinstance(fdr, Real) or not 0 < float(fdr) <= 1:
        raise DataError(f"fdr={fdr!r} is not valid; give a rate above 0 and at most 1, such as 0.05.")
    top, top_per_variable, workers = (
        None if count is None else as_count(name, count, 1)
        for name, count in (("top", top), ("top_per_variable", top_per_variable), ("workers", workers))
    )
    check_choice("rank_by", rank_by, RANKINGS)
    check_choice("device", device, ("auto", "cpu", "gpu"))
    xp = gpu_namespace() if device == "gpu" and client is None else np
    table, wishes = as_table(data, in_pieces=True), Wishes(float(fdr), top, rank_by, top_per_variable)
    workers = workers or available_cores()
    variables, targets = (keys if keys is None else as_keys(keys) for keys in (variables, targets))
    width = len(variables or table.names) + (len(targets or ()) if variables else 0)
    aimed = min(len(targets or ()) or width, width)
    allowed = check_budget(table, width, aimed, wishes, workers, memory_limit(memory))
    make_job = partial(bin_held, workers=workers, allowed=allowed, xp=xp)
    if by is None:
        jobs, notes = {"": make_job(*hold(table, variables, targets, given))}, list[str]()
    else:
        jobs, notes = prepare_groups(table, by, variables, targets, given, make_job)
    place = Place(workers, device == "gpu", client)
    states = [start(job, wishes, place) for job in jobs.values()]
    saves: Sequence[Checkpoint | None] = [None] * len(jobs)
    if checkpoint is not None:
        digest = fingerprint(table, list(jobs.values()), wishes)
        saves = files = [
            Checkpoint(Path(checkpoint).expanduser(), number, digest) for number in range(len(jobs))
        ]
        states = [file.resume(state) for file, state in zip(files, states, strict=True)]
    advance = _counter(states, progress)
    results = []
    for job, state, save in zip(jobs.values(), states, saves, strict=True):
        finish(job, state, place, save, advance)
        results.append(_result(job, state.collector, workers))
    return (
        results[0]
        if by is None
        else join_results(jobs, results, [state.collector for state in states], notes)
    )


def _counter(
    states: Sequence[Progress], progress: Callable[[int, int], object] | None
) -> Callable[[int], None]:
    total = sum(state.collector.pairs for state in states)
    done = sum(state.tiles[at].pairs for state in states for at in state.done)
    if done:
        logging.getLogger("covary").info(f"Resuming from the checkpoint, with {done / total:.0%} done.")

    def advance(pairs: int) -> None:
        nonlocal done
        done += pairs
        if progress:
            progress(done, total)

    advance(0)
    return advance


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
