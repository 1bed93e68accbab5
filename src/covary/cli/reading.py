"""The options for reading, choosing and transforming that every command shares."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Group, Parameter

from covary.cli.terminal import say
from covary.data.errors import DataError
from covary.data.names import preview
from covary.data.table import Table
from covary.io.read import read

#: The type of a command's FILE argument; `-` is standard input.
File = Annotated[Path, Parameter(allow_leading_hyphen=True)]

_READING = Parameter(group=Group("Reading", sort_key=1))


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Input:
    """How to read a file, and what to keep of it.

    Attributes:
        variables_in: Where a plain table has its variables; `rows` for genes by samples.
    """

    variables_in: Annotated[Literal["rows", "columns"] | None, _READING] = None


def load(
    file: Path,
    options: Input | None = None,
    *,
    names: Iterable[str] = (),
    covariates: Iterable[str] = (),
    outputs: Iterable[Path | None] = (),
) -> Table:
    """Read, choose and transform, and say on standard error what came of it.

    Args:
        file: The file to read; `-` is standard input.
        options: The shared options.
        names: Variables that the command asks for, such as targets. They survive the choice of variables,
            and are evidence of which way round a plain table is.
        covariates: Like `names`, but moved to the table's annotations and never transformed.
        outputs: The files that the command will write, none of which may be an input.
    """
    options = options or Input()
    for output in outputs:
        if output is not None and output.exists() and file.exists() and output.samefile(file):
            raise DataError(f"The output {output} would overwrite the input; choose another name.")
    table = read(file, variables_in=options.variables_in, wanted=[*names, *covariates])
    describe(table, file.name)
    return table


def describe(table: Table, source: str) -> None:
    """Say on standard error what a table holds, and what was changed or dropped on the way."""
    rows, columns = table.shape
    say(f"Read {source}: {rows:,} observations of {columns:,} variables ({preview(table.names)}).")
    for note in table.notes:
        say(f"  {note}")
