"""The options for reading, choosing and transforming that every command shares."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Group, Parameter

from covary.cli.arguments import Names, is_file
from covary.cli.terminal import say
from covary.data import transforms
from covary.data.adapter import set_aside
from covary.data.errors import DataError
from covary.data.matching import match_names
from covary.data.names import preview
from covary.data.selection import select
from covary.data.table import Table
from covary.io.metadata import annotate
from covary.io.read import read

#: The type of a command's FILE argument; `-` is standard input.
File = Annotated[Path, Parameter(allow_leading_hyphen=True)]

_READING = Parameter(group=Group("Reading", sort_key=1), show_default=False)
_CHOOSING = Parameter(group=Group("Choosing (in the file's own units)", sort_key=2), show_default=False)
_TRANSFORMING = Parameter(group=Group("Transforming", sort_key=3), show_default=False)


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Input:
    """How to read a file, and what to keep of it.

    Attributes:
        variables_in: Where a plain table has its variables; `rows` for genes by samples.
        sheet: The worksheet's name, or its number from 1.
        layer: A layer or `raw` in h5ad; a feature type or genome in 10x; `raw` for uncompensated FCS.
        metadata: A sample sheet, joined by id. Its columns can then be named like variables.
        metadata_on: The column to join the sample sheet by, if not the row labels.
        header: Whether the table's first row holds names.
        delimiter: The character between cells, or `tab` or `space`.
        decimal: The decimal mark.
        encoding: The text's encoding, if not UTF-8, UTF-16 or Windows-1252.
        missing: Further spellings of a missing value, such as `-999`.
        text_columns: Columns that hold categories or labels, although they look numeric.
        variables: Names (`CD4,CD8`), a pattern (`'CD*'`, `'^CD'`) or a file that lists them. May be repeated.
        exclude: The same, for variables to leave out, such as `'^(RP[LS]|MT-)'`.
        detected_in: Keep variables that are not zero in at least this many rows.
        most_variable: Keep this many variables, those that vary most after any transform.
        where: Keep rows such as `type=B,T`, `type!=B`, `'age>=18'` or `age=18..65`. May be repeated.
        gate: Keep rows inside a polygon, such as `'CD4,CD8: 0,0 9,0 9,9'`. May be repeated.
        normalise: Divide counts by each row's depth, before any transform.
        transform: Put the variables on another scale.
        cofactor: For arcsinh(x / cofactor); by default 5, or 150 if there are values below -5.
        transform_only: The variables to transform, if not all.
    """

    variables_in: Annotated[Literal["rows", "columns"] | None, _READING] = None
    sheet: Annotated[str | None, _READING] = None
    layer: Annotated[str | None, _READING] = None
    metadata: Annotated[Path | None, _READING] = None
    metadata_on: Annotated[str | None, _READING] = None
    header: Annotated[bool | None, _READING, Parameter(negative="--no-header")] = None
    delimiter: Annotated[str | None, _READING] = None
    decimal: Annotated[Literal[".", ","] | None, _READING] = None
    encoding: Annotated[str | None, _READING] = None
    missing: Annotated[tuple[str, ...], _READING] = ()
    text_columns: Annotated[tuple[str, ...], _READING] = ()
    variables: Annotated[tuple[str, ...], _CHOOSING] = ()
    exclude: Annotated[tuple[str, ...], _CHOOSING] = ()
    detected_in: Annotated[int | None, _CHOOSING] = None
    most_variable: Annotated[int | None, _CHOOSING] = None
    where: Annotated[tuple[str, ...], _CHOOSING] = ()
    gate: Annotated[tuple[str, ...], _CHOOSING] = ()
    normalise: Annotated[bool, _TRANSFORMING, Parameter(alias="--normalize")] = False
    transform: Annotated[transforms.Scale | None, _TRANSFORMING] = None
    cofactor: Annotated[float | None, _TRANSFORMING] = None
    transform_only: Annotated[tuple[str, ...], _TRANSFORMING] = ()


def load(
    file: Path,
    options: Input | None = None,
    *,
    names: Iterable[str] = (),
    covariates: Iterable[str] = (),
    outputs: Iterable[Path | None] = (),
    in_pieces: bool = False,
    total: float | None = None,
) -> Table:
    """Read, choose and transform, and say on standard error what came of it.

    Args:
        file: The file to read; `-` is standard input.
        options: The shared options.
        names: Variables that the command asks for, such as targets. They survive the choice of variables,
            and are evidence of which way round a plain table is. Unknown ones are left to the command.
        covariates: Like `names`, but moved to the table's annotations and never transformed.
        outputs: The files that the command will write, none of which may be an input.
        in_pieces: Whether to leave the values in their file, where its format allows.
        total: What --normalise scales rows to, if not the median depth.
    """
    options, names, covariates = options or Input(), list(names), list(covariates)
    if options.transform is None and (options.cofactor is not None or options.transform_only):
        raise DataError("--cofactor and --transform-only need --transform.")
    _protect([file, options.metadata, *options.variables, *options.exclude, *names, *covariates], outputs)
    chosen = Names(options.variables)
    table = _read(file, options, wanted=[*names, *covariates, *chosen.possible], in_pieces=in_pieces)
    source = "standard input" if str(file) == "-" else file.name
    shape = table.shape
    if options.metadata is not None:
        table = annotate(table, options.metadata, on=options.metadata_on)
    elif options.metadata_on is not None:
        raise DataError("--metadata-on needs --metadata.")
    describe(table, source)
    said = len(table.notes)
    table = _prepare(table, options, chosen.checked(table), names, covariates, total)
    for note in table.notes[said:]:
        say(f"  {note}")
    if table.shape != shape:
        say(f"Using {_size(table)}.")
    return table


def describe(table: Table, source: str) -> None:
    """Say on standard error what a table holds, and what was changed or dropped on the way."""
    say(f"Read {source}: {_size(table)}.")
    for note in table.notes:
        say(f"  {note}")


def _protect(inputs: Sequence[str | Path | None], outputs: Iterable[Path | None]) -> None:
    files = [Path(path) for path in inputs if path is not None and str(path) != "-" and is_file(path)]
    for output in outputs:
        if output is not None and output.is_file() and any(map(output.samefile, files)):
            raise DataError(f"The output {output} would overwrite an input; choose another name.")


def _read(file: Path, options: Input, wanted: Sequence[str], in_pieces: bool) -> Table:
    return read(
        file,
        variables_in=options.variables_in,
        sheet=options.sheet,
        layer=options.layer,
        header=options.header,
        delimiter={"tab": "\t", "\\t": "\t", "space": " "}.get(options.delimiter or "", options.delimiter),
        decimal=options.decimal,
        encoding=options.encoding,
        missing=options.missing,
        text_columns=Names(options.text_columns).keys(),
        wanted=wanted,
        in_pieces=in_pieces,
    )


def _prepare(
    table: Table,
    options: Input,
    chosen: Sequence[str],
    names: Sequence[str],
    covariates: Sequence[str],
    total: float | None,
) -> Table:
    known = table.all_names
    keep, _ = match_names(table.names, names, table.annotation_names)
    table = set_aside(select(table, where=options.where, gate=options.gate), set(covariates) - set(keep))
    if options.normalise:
        table = transforms.normalise(table, total=total)
    table = select(
        table,
        [key for key in chosen if key not in covariates] if options.variables else None,
        exclude=Names(options.exclude).keys(known),
        detected_in=options.detected_in,
        keep=keep,
        skip_absent=True,
    )
    if options.transform is not None:
        only = Names(options.transform_only).keys(known) or None
        table = transforms.transform(table, options.transform, cofactor=options.cofactor, variables=only)
    return select(table, most_variable=options.most_variable, keep=keep)


def _size(table: Table) -> str:
    return "{:,} observations of {:,} variables ({})".format(*table.shape, preview(table.names))
