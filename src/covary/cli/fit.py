"""`covary fit`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter

import covary
from covary.cli.models import as_number, only_note, split_setting
from covary.cli.reading import File, Input, load
from covary.cli.terminal import printable, say
from covary.data.errors import DataError
from covary.data.names import preview
from covary.data.table import Table
from covary.io.write import check_output

_CLASSES = {"normal": "Normal", "mixture": "Mixture", "kde": "KDE", "histogram": "Histogram"}
_OWN_OPTIONS = {
    "normal": ("robust", "shrinkage"),
    "mixture": ("components", "max_components"),
    "kde": ("bandwidth", "adaptive", "bounds"),
    "histogram": ("bins", "range", "pseudocount"),
}
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".parquet", ".gz")
_FAMILY = Parameter(group=Group("Each family's options", sort_key=0), show_default=False)


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Settings:
    """How to fit.

    Attributes:
        robust: normal: ignore outliers.
        shrinkage: normal: shrink correlations, for few rows: `auto`, `oas`, or a share from 0 to 1.
        components: mixture: how many; by default the number with the lowest BIC.
        max_components: mixture: the most to try; by default 10.
        bandwidth: kde: the kernel's sd (`0.3`, `0.3,2` or `x=0.3`), or a rule: `auto`, `plugin`, `cv`,
            `scott` or `silverman`.
        adaptive: kde: widen the kernels where data are sparse.
        bounds: kde: limits that values cannot pass, such as `0..` or `x=0..1`. May be repeated.
        bins: histogram: how many (`20`, `20,30` or `x=20`), or a variable's edges (`x=0,1,5`).
        range: histogram: what the bins cover, such as `0..10` or `x=0..10`. May be repeated.
        pseudocount: histogram: added to each cell's count.
    """

    robust: Annotated[bool, _FAMILY] = False
    shrinkage: Annotated[str | None, _FAMILY] = None
    components: Annotated[int | None, _FAMILY] = None
    max_components: Annotated[int | None, _FAMILY] = None
    bandwidth: Annotated[tuple[str, ...], _FAMILY] = ()
    adaptive: Annotated[bool, _FAMILY] = False
    bounds: Annotated[tuple[str, ...], _FAMILY, Parameter(allow_leading_hyphen=True)] = ()
    bins: Annotated[tuple[str, ...], _FAMILY] = ()
    range: Annotated[tuple[str, ...], _FAMILY, Parameter(allow_leading_hyphen=True)] = ()
    pseudocount: Annotated[float | None, _FAMILY] = None


def fit(
    file: File,
    /,
    *chosen: Annotated[str, Parameter(name="VARIABLES")],
    model: Literal["normal", "mixture", "kde", "histogram"] = "normal",
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    weights: str | None = None,
    counts: str | None = None,
    settings: Settings | None = None,
    options: Input | None = None,
) -> None:
    """Fit a joint distribution to some variables, and describe it.

    Args:
        file: The table to fit; `-` is standard input.
        chosen: Names or patterns; by default every numeric variable.
        model: The family to fit.
        output: Save the model to this file, such as model.npz, for `covary sample` and `covary density`.
        weights: The column that holds each row's importance.
        counts: The column that holds how many times each row was seen.
    """
    arguments, options = _arguments(model, settings or Settings()), options or Input()
    if output is not None:
        if str(output) == "-" or output.name.lower().endswith(_TABLE_SUFFIXES):
            raise DataError(
                f"A model is not a table, so it cannot go to {output}; use a name like model.npz."
            )
        check_output(output, ())
    options = replace(options, variables=(*chosen, *options.variables))
    table = load(file, options, covariates=filter(None, (weights, counts)), outputs=[output])
    said = table.notes
    table = table if options.variables else _numeric(table)
    table = table.derive(note=only_note(table.names, options.transform_only))
    fitted = getattr(covary, _CLASSES[model]).fit(table, weights=weights, counts=counts, **arguments)
    if output is not None:
        fitted.save(output)
    for line in fitted.summary().split("\n"):
        if line not in said:
            print(printable(line))
    if output is not None:
        say(f"Saved the model to {output}.")


def _numeric(table: Table) -> Table:
    if not table.levels:
        return table
    note = f"Left out the variables that are not numeric: {preview(list(table.levels))}."
    return table.take_columns([name for name in table.names if name not in table.levels], note=note)


def _arguments(family: str, settings: Settings) -> dict[str, Any]:
    """The settings that were given, as the family's `fit` takes them."""
    given = {field.name: getattr(settings, field.name) for field in fields(settings)}
    given = {
        name: value
        for name, value in given.items()
        if value is not None and value is not False and value != ()
    }
    for name, value in given.items():
        flag = f"--{name.replace('_', '-')}"
        if name not in _OWN_OPTIONS[family]:
            owner = next(owner for owner, own in _OWN_OPTIONS.items() if name in own)
            raise DataError(f"{flag} goes with --model {owner}, but the model is {family}.")
        if name == "shrinkage":
            given[name] = _numbers(flag, value)
        elif isinstance(value, tuple):
            given[name] = _per_variable(flag, value, _interval if name in ("bounds", "range") else _numbers)
    return given


def _per_variable(flag: str, texts: Sequence[str], parse: Callable[[str, str], Any]) -> Any:
    """One setting for all variables, or a mapping from settings typed as NAME=VALUE."""
    if len(texts) == 1 and "=" not in texts[0]:
        return parse(flag, texts[0])
    return {name: parse(flag, value) for name, value in split_setting(flag, texts).items()}


def _numbers(flag: str, text: str) -> Any:
    """A rule's name, a number, or a list of numbers."""
    if text.isalpha():
        return text
    numbers = [int(part) if part.strip().isdecimal() else as_number(flag, part) for part in text.split(",")]
    return numbers if len(numbers) > 1 else numbers[0]


def _interval(flag: str, text: str) -> tuple[float | None, ...]:
    if text.count("..") != 1:
        raise DataError(f"{flag} {text} is not valid; write LOW..HIGH, leaving out an end that is open.")
    return tuple(as_number(flag, end) if end.strip() else None for end in text.split(".."))
