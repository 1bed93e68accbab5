"""`covary pair`."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import covary
from covary.cli.arguments import Names
from covary.cli.reading import File, Input, load
from covary.cli.terminal import COMMAND_LINE, printable, say
from covary.io.write import FIGURE_SUFFIXES, PAGE_SUFFIXES, check_output


def pair(
    file: File,
    x: str,
    y: str,
    /,
    *,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    given: tuple[str, ...] = (),
    by: str | None = None,
    as_json: Annotated[bool, Parameter(name="--json")] = False,
    options: Input | None = None,
) -> None:
    """Say whether two variables are dependent, how strongly, in what shape, and whether a normal fits.

    Args:
        file: The table; `-` is standard input.
        x: The first variable's name.
        y: The second's.
        output: Write a figure (.png, .svg or .pdf) or an interactive page (.html).
        given: Covariates to hold fixed, besides the depth of sequencing data; `none` leaves out depth.
        by: Also describe each group of this variable.
        as_json: Print the figures as JSON.
    """
    if output is not None:
        check_output(output, [*FIGURE_SUFFIXES, *PAGE_SUFFIXES])
    options, fixed = options or Input(), Names(given)
    # Only these two are transformed, so that zeros elsewhere do not matter.
    options = replace(options, variables=options.variables or (x, y))
    table = load(
        file, options, names=[x, y], covariates=[*fixed.possible, *filter(None, [by])], outputs=[output]
    )
    summary = covary.pair(table, x, y, fixed.keys(table.all_names), by=by)
    if output is not None and output.suffix.lower() in PAGE_SUFFIXES:
        from covary.reporting.page import pair_page

        pair_page(summary, table, output, by, COMMAND_LINE.get())
    elif output is not None:
        from covary.reporting.figure import pair_figure

        pair_figure(table, summary.x, summary.y, by, summary.given).save(output, dpi=200)
    if as_json:
        print(json.dumps(summary.to_dict(), indent=2, allow_nan=False))
    else:
        print("\n".join(map(printable, summary.lines())))
    if output is not None:
        say(f"Wrote {output}.")
