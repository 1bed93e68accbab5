"""`covary density`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
from cyclopts import Parameter

from covary.cli.models import only_note, scale_of, total_of
from covary.cli.reading import File, Input, load
from covary.cli.terminal import say
from covary.data.errors import DataError
from covary.data.names import unique_names
from covary.data.table import Table
from covary.distributions import storage
from covary.distributions.arguments import as_points, unnamed
from covary.distributions.distribution import Distribution
from covary.io.write import check_output, write_frame


def density(
    model: Path,
    points: File,
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o", allow_leading_hyphen=True)] = Path("-"),
    as_is: bool = False,
    options: Input | None = None,
) -> None:
    """Say how usual each row of a table is under a saved model.

    Writes each row's density, its logarithm, the mass enclosed by the contour through it, and its outlier
    p-value: the probability of a draw where the density is lower.

    Args:
        model: A file from `covary fit -o`.
        points: A table with the model's variables, matched by name; `-` is standard input.
        output: A .tsv, .csv, .parquet or .xlsx file; `-` is standard output.
        as_is: The points are already on the scale of a model that was fitted with --transform or --normalise.
    """
    check_output(output)
    fitted, options = storage.load(model), options or Input()
    if options.transform is not None and not options.variables and not unnamed(fitted.names):
        # Other columns need not survive the transform.
        options = replace(options, variables=fitted.names)
    table = load(points, options, names=fitted.names, outputs=[output], total=total_of(fitted.notes))
    if not as_is:
        _check_scale(fitted, table, options)
    rows = as_points(table, fitted.names)[0]
    logs, pvalues = fitted.logpdf(rows), fitted.outlier_pvalue(rows)
    results = {
        "density": np.exp(logs),
        "log_density": logs,
        "enclosed_mass": 1 - pvalues,
        "outlier_pvalue": pvalues,
    }
    labels = table.row_labels
    ids: list[tuple[Any, Any]] = [] if labels is None else [(labels.name or "row", labels.to_numpy())]
    given = [*ids, *zip(fitted.names, rows.T, strict=True)]
    # The results keep their names, whatever the user's columns are called.
    names = unique_names([*results, *(name for name, _ in given)])[len(results) :]
    write_frame(
        pd.DataFrame(dict(zip(names, (column for _, column in given), strict=True)) | results), output
    )
    if gaps := np.isnan(logs).sum():
        say(f"  {gaps:,} of {len(rows):,} rows miss a value, so their results are blank.")
    if str(output) != "-":
        say(f"Wrote {len(rows):,} rows to {output}.")


def _check_scale(fitted: Distribution, table: Table, options: Input) -> None:
    """Refuse to score raw values under a model of their logarithms, say."""
    wanted = scale_of(fitted.notes)
    found = scale_of([*table.notes, only_note(fitted.names, options.transform_only) or ""])
    if wanted != found:
        done = " and ".join(found) or "transformed nothing"
        raise DataError(
            f"The fit {' and '.join(wanted) or 'transformed nothing'}, but this reading {done}. "
            "Give the same options as to covary fit, or --as-is if the points are already on that scale."
        )
