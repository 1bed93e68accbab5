"""Whether a plain table has its variables in rows or in columns."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from covary.data.arrays import Floats
from covary.data.errors import DataError
from covary.data.names import preview
from covary.io.labels import GENE_HEADING, GENE_ID, GENE_SYMBOL, SAMPLE_HEADING, SAMPLE_ID
from covary.io.options import Axis, flag

MATRIX_COLUMNS, MATRIX_ROWS = 10, 1000
#: Fewer samples than this are more likely to be measurements of each gene.
_FEWEST_SAMPLES = 4
_SCALE_FACTOR = 8
_SAMPLED_CELLS = 2_000_000


def find_axis(
    corner: str,
    namings: Sequence[Sequence[str]],
    headings: Sequence[str],
    values: Floats,
    wanted: Sequence[str],
) -> tuple[Axis, str | None]:
    """Where the variables are, and a note that says why if that is not obvious.

    Args:
        corner: The heading of the row labels.
        namings: The row labels, then any other columns of text that could name the rows.
        headings: The names of the numeric columns.
        values: The numbers in those columns, or an evenly spaced sample of their rows.
        wanted: Names that the user asked for as variables.
    """
    labels = namings[0]
    asked = set(wanted)
    in_rows, in_columns = (
        any(asked and asked.intersection(names) for names in namings),
        bool(asked & set(headings)),
    )
    if in_columns and not in_rows:
        return "columns", None
    clues = _clues(corner, labels, headings)
    genes_in_rows = bool(clues) and all(axis == "rows" for axis, _ in clues)
    large = len(headings) >= MATRIX_COLUMNS or len(labels) >= MATRIX_ROWS
    alike = len(headings) > 1 and (
        _on_one_scale(values) or (genes_in_rows and (named_like_samples(headings) or _move_together(values)))
    )
    if in_rows and not in_columns and (alike or genes_in_rows):
        return "rows", "The variables are in rows: the names asked for are there."
    if alike and genes_in_rows and len(headings) >= _FEWEST_SAMPLES:
        return "rows", f"The variables are in rows: {clues[0][1]}."
    if not alike or not large:
        hint = (
            f"Each row was read as one observation; to compare the rows, pass {flag('variables_in', 'rows')}."
        )
        return "columns", hint if genes_in_rows else None
    if clues and all(axis == "columns" for axis, _ in clues):
        return "columns", f"The variables are in columns: {clues[0][1]}."
    raise DataError(
        f"It looks like an expression matrix, which could be either way round. "
        f"Pass {flag('variables_in', 'rows')} for {len(labels):,} variables ({preview(list(labels), 3)}) "
        f"in {len(headings):,} observations, or {flag('variables_in', 'columns')} for "
        f"{len(headings):,} variables ({preview(headings, 3)}) in {len(labels):,} observations."
    )


def named_like_samples(names: Sequence[str]) -> bool:
    """Whether most of the names are cell barcodes or accessions of samples."""
    return _share(SAMPLE_ID, names) > 0.5


def sample_rows(values: Floats) -> Floats:
    """Enough evenly spaced rows to judge the columns' scales by."""
    return values[:: 1 + min(values.size // _SAMPLED_CELLS, len(values) // 200)]


def _clues(corner: str, labels: Sequence[str], headings: Sequence[str]) -> list[tuple[Axis, str]]:
    """Each piece of evidence, with the axis that it puts the variables on."""
    clues: list[tuple[Axis, str]] = []
    axes: list[tuple[Axis, Axis, Sequence[str]]] = [
        ("rows", "columns", labels),
        ("columns", "rows", headings),
    ]
    for axis, other, names in axes:
        if _share(GENE_ID, names) > 0.5 or _share(GENE_SYMBOL, names) * min(len(names), 2000) >= 3:
            clues.append((axis, f"the {axis} are named like genes"))
        if named_like_samples(names):
            clues.append((other, f"the {axis} are named like samples or cells"))
    # The corner comes last, because some tools put the name of the columns there.
    if not clues and GENE_HEADING.fullmatch(corner):
        clues.append(("rows", f"the first column is headed {corner!r}"))
    could_name_columns = corner.lower() in ("sample", "samples") and len(labels) >= MATRIX_ROWS
    if not clues and SAMPLE_HEADING.fullmatch(corner) and not could_name_columns:
        clues.append(("columns", f"the first column is headed {corner!r}"))
    return clues


def _share(pattern: re.Pattern[str], names: Sequence[str]) -> float:
    sample = names[:: 1 + len(names) // 2000]
    return sum(bool(pattern.match(name[:100])) for name in sample) / len(sample)


def _on_one_scale(values: Floats) -> bool:
    finite = np.isfinite(values)
    sizes = np.abs(np.where(finite, values, 0)).sum(axis=0) / np.maximum(finite.sum(axis=0), 1)
    sizes = np.log(sizes[sizes > 0])
    if len(sizes) == 0:
        return True
    near = np.abs(sizes - np.median(sizes)) <= np.log(_SCALE_FACTOR)
    # Among many samples, some libraries fail.
    return bool(near.mean() >= (0.8 if len(near) >= MATRIX_COLUMNS else 1))


def _move_together(values: Floats) -> bool:
    """Samples rank the genes alike, whatever their depths."""
    sample = values[:: 1 + len(values) // 1000, :: 1 + values.shape[1] // 20]
    correlations = pd.DataFrame(sample).corr("spearman").to_numpy()[np.triu_indices(sample.shape[1], 1)]
    return bool(np.mean(correlations > 0.7) > 0.5)
