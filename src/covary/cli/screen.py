"""`covary screen`."""

from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

import covary
from covary.cli.arguments import Names, as_top
from covary.cli.progress import pair_progress
from covary.cli.reading import File, Input, load
from covary.cli.showing import say_omissions, show_result
from covary.cli.terminal import COMMAND_LINE, say
from covary.data.errors import DataError
from covary.io.limits import memory_limit
from covary.io.write import PAGE_SUFFIXES, check_output, write_frame
from covary.screening.screen import Ranking


def screen(
    file: File,
    /,
    *,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    report: Path | None = None,
    targets: tuple[str, ...] = (),
    given: tuple[str, ...] = (),
    by: str | None = None,
    comparison: Path | None = None,
    fdr: float = 0.05,
    top: str = "100000",
    rank_by: Ranking = "mi",
    top_per_variable: int | None = None,
    show: int = 15,
    workers: int | None = None,
    device: Literal["auto", "cpu", "gpu"] = "auto",
    scheduler: str | None = None,
    memory: str | None = None,
    checkpoint: Path | None = None,
    options: Input | None = None,
) -> None:
    """Find the pairs of variables that depend on each other, in any shape.

    Args:
        file: The table to screen; `-` is standard input.
        output: Write the significant pairs to a .tsv, .csv, .parquet or .xlsx file; `-` is standard output.
        report: Write an interactive page, which works offline, to this .html file.
        targets: Test only these against all others: names, a pattern, or a file that lists them.
        given: Covariates to hold fixed, besides the depth of sequencing data; `none` leaves out depth.
        by: Screen each group of this variable separately.
        comparison: With --by, write every group's leading pairs, as they stand in each group, to this file.
        fdr: The false discovery rate; 1 keeps every pair.
        top: How many pairs to keep, or `all`.
        rank_by: `normalized` does not favour abundant genes; `nonlinear` puts first what correlation misses.
        top_per_variable: Keep only each variable's best few partners.
        show: How many pairs to print.
        workers: How many threads to use; by default one for each core.
        device: `gpu` counts on a CUDA card. That is untested on one, so `auto` means the CPU.
        scheduler: The address of a Dask scheduler, whose workers then test the pairs.
        memory: The most memory to use, such as `8GB`; by default all there is.
        checkpoint: A folder to save progress in. The same command then goes on from where it stopped.
    """
    if comparison is not None and by is None:
        raise DataError("--comparison needs --by.")
    most = as_top(top)
    for planned in filter(None, (output, comparison)):
        check_output(planned)
    if report is not None:
        check_output(report, PAGE_SUFFIXES)
    # Compressed values can take tens of times their size on disk.
    is_large = file.is_file() and file.stat().st_size > memory_limit(memory) / 100
    aimed, fixed = Names(targets), Names(given)
    table = load(
        file,
        options,
        names=aimed.possible,
        covariates=[*fixed.possible, *filter(None, [by])],
        outputs=[output, comparison, report],
        in_pieces=is_large,
    )
    found = aimed.present(table, "targets")
    with _connected(scheduler) as client, pair_progress() as progress:
        result = covary.screen(
            table,
            targets=found,
            given=fixed.keys(table.all_names),
            fdr=fdr,
            top=most,
            rank_by=rank_by,
            top_per_variable=top_per_variable,
            by=by,
            workers=workers,
            device=device,
            client=client,
            memory=memory,
            checkpoint=checkpoint,
            progress=progress,
        )
    # The files come first, so that a closed pipe cannot lose them.
    for path, frame in ((output, result.pairs), (comparison, result.comparison)):
        if path is not None and frame is not None:
            write_frame(frame, path)
    if report is not None:
        covary.report(result, table, report, by=by, title=file.name, command=COMMAND_LINE.get())
        say(f"Wrote the report to {report}.")
    if "-" in (str(output), str(comparison)):
        say_omissions(result, len(table.notes))
        say(result.summary())
        return
    show_result(result, max(show, 0), len(table.notes))
    if output is not None:
        say(f"Wrote {len(result.pairs):,} pairs to {output}.")


def _connected(scheduler: str | None) -> AbstractContextManager[Any]:
    if scheduler is None:
        return nullcontext()
    try:
        from distributed import Client

        client: AbstractContextManager[Any] = Client(scheduler)
    except ImportError as error:
        raise DataError("--scheduler needs Dask: install covary[cluster].") from error
    except ValueError as error:
        raise DataError(f"--scheduler {scheduler} is not an address such as tcp://HOST:8786.") from error
    return client
