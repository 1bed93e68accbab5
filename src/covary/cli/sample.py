"""`covary sample`."""

import secrets
from pathlib import Path
from typing import Annotated

import pandas as pd
from cyclopts import Parameter

from covary.cli.models import as_number, scale_of, split_setting
from covary.cli.terminal import say
from covary.data.errors import DataError
from covary.distributions.storage import load
from covary.io.write import check_output, write_frame

_MOST_VALUES = 200_000_000


def sample(
    model: Path,
    /,
    *,
    n: Annotated[int, Parameter(name=["--number", "-n"])] = 1000,
    where: tuple[str, ...] = (),
    seed: int | None = None,
    output: Annotated[Path, Parameter(alias="-o", allow_leading_hyphen=True)] = Path("-"),
) -> None:
    """Draw rows at random from a saved model.

    Args:
        model: A file from `covary fit -o`.
        n: How many rows to draw.
        where: Hold a variable at a value, such as `x=2`, and draw the others. May be repeated.
        seed: The same seed gives the same rows. By default it is new each time, and reported.
        output: A .tsv, .csv, .parquet or .xlsx file; `-` is standard output.
    """
    check_output(output)
    fitted = load(model)
    most = _MOST_VALUES // fitted.dimensions
    if not 1 <= n <= most:
        raise DataError(f"-n {n} is not valid; for this model, give a number from 1 to {most:,}.")
    if seed is not None and seed < 0:
        raise DataError(f"--seed {seed} is not valid; give a whole number, zero or more.")
    seed = secrets.randbelow(10**9) if seed is None else seed
    fixed = {name: as_number("--where", value) for name, value in split_setting("--where", where).items()}
    free = fitted.condition(fixed)
    columns = {**dict(zip(free.names, free.sample(n, seed).T, strict=True)), **fixed}
    write_frame(pd.DataFrame(columns, columns=list(fitted.names)), output)
    say(f"Drew {n:,} rows with --seed {seed}{'' if str(output) == '-' else f', and wrote them to {output}'}.")
    if steps := scale_of(fitted.notes):
        say(f"  All values, those of --where too, are on the scale of the fit, which {' and '.join(steps)}.")
