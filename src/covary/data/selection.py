"""Choosing variables and rows."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from covary.data.adapter import as_table, pick
from covary.data.arrays import Data
from covary.data.conditions import Gate, Where, conditions, inside_gate
from covary.data.errors import DataError, as_count
from covary.data.matching import match_names, no_match
from covary.data.names import Key, as_keys, as_texts, preview
from covary.data.table import Table
from covary.data.variability import detections, variances


def select(
    data: Data,
    variables: Key | Iterable[Key] | None = None,
    *,
    exclude: Key | Iterable[Key] = (),
    detected_in: int | None = None,
    most_variable: int | None = None,
    where: Where = (),
    gate: Gate | Iterable[Gate] = (),
    keep: str | Iterable[str] = (),
    skip_absent: bool = False,
) -> Table:
    r"""Some of the rows, and then some of the variables. The result's `notes` count what was dropped.

    Args:
        data: A table, frame, array, sparse matrix or AnnData.
        variables: Names, positions, wildcards (`CD*`) or regular expressions (`^CD\d`). An annotation that
            is named becomes a variable.
        exclude: The same, for variables to leave out.
        detected_in: Keep the variables that are neither zero nor missing in at least this many rows.
        most_variable: Keep this many numeric variables, those of highest variance. Sequencing data is ranked
            on log(1 + depth-normalised counts), because raw variance only finds the most abundant genes.
        where: Conditions that a row must all meet: "type=B,T", "type!=B", "age>=18" or "age=18..65"; or a
            mapping such as {"type": ["B", "T"], "age": (18, 65)}. Ranges include their ends.
        gate: Polygons that a row must lie in: "CD4,CD8: 0,0 9,0 9,9" or {"CD4": [0, 9, 9], "CD8": [0, 0, 9]}.
        keep: Variables to keep, whatever the other arguments say.
        skip_absent: Whether names in `variables` that match nothing are counted in a note, or are an error.
    """
    table, kept = _select_rows(as_table(data, in_pieces=True), where, gate), as_texts(keep)
    known = table
    if variables is not None or not set(kept) <= set(table.names):
        table = _by_name(table, table.names if variables is None else as_keys(variables), kept, skip_absent)
    if patterns := as_keys(exclude):
        excluded, unmatched = match_names(known.names, patterns, known.annotation_names)
        if unmatched:
            table = table.derive(note=f"Nothing to exclude matches {preview(unmatched)}.")
        table = _drop(table, set(excluded), kept, "that were excluded")
    if detected_in is not None:
        detected_in = as_count("detected_in", detected_in, 1)
        rare = np.flatnonzero(detections(table) < detected_in)
        rare_names = {table.names[at] for at in rare} - set(table.levels)
        table = _drop(table, rare_names, kept, f"detected in fewer than {detected_in:,} rows")
    if most_variable is not None:
        most_variable = as_count("most_variable", most_variable, 1)
        ranked = [table.names[at] for at in np.argsort(-variances(table), kind="stable")]
        steady = [name for name in ranked if name not in table.levels][most_variable:]
        table = _drop(table, set(steady), kept, f"outside the {most_variable:,} most variable")
    return table


def _select_rows(table: Table, where: Where, gate: Gate | Iterable[Gate]) -> Table:
    gates = [gate] if isinstance(gate, str | Mapping) else gate
    rules = [*conditions(table, where), *(inside_gate(table, polygon) for polygon in gates)]
    chosen, notes = np.ones(table.shape[0], dtype=bool), []
    for wording, meets in rules:
        before = chosen.sum()
        chosen &= meets
        if not chosen.any():
            raise DataError(f"None of the {before:,} rows is left by {wording}; loosen it.")
        notes.append(f"Dropped {before - chosen.sum():,} of {before:,} rows by {wording}.")
    return table.derive(notes=(*table.notes, *notes)).take_rows(np.flatnonzero(chosen)) if rules else table


def _by_name(table: Table, keys: Sequence[Key], kept: Sequence[str], skip_absent: bool) -> Table:
    chosen, absent = match_names(table.names, keys, table.annotation_names)
    if absent and not (skip_absent and chosen):
        raise no_match(absent, table.all_names)
    if not chosen:
        raise DataError("The list of variables is empty.")
    notes = [f"Not found: {len(absent):,} of the names listed ({preview(absent)})."] if absent else []
    if dropped := len(set(table.names) - {*chosen, *kept}):
        notes.append(f"Dropped {dropped:,} of {len(table.names):,} variables that were not chosen.")
    return pick(table.derive(notes=(*table.notes, *notes)), list(dict.fromkeys([*chosen, *kept])))


def _drop(table: Table, unwanted: set[str], kept: Sequence[str], reason: str) -> Table:
    unwanted = unwanted - set(kept)
    dropped = [name for name in table.names if name in unwanted]
    if len(dropped) == len(table.names):
        raise DataError(f"Dropping the variables {reason} leaves none.")
    note = f"Dropped {len(dropped):,} of {len(table.names):,} variables {reason}"
    if not dropped:
        return table.derive(note=f"{note}.")
    remaining = [name for name in table.names if name not in unwanted]
    return table.take_columns(remaining, note=f"{note}: {preview(dropped, 3)}.")
