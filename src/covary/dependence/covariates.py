"""Deciding what to hold fixed: the covariates that were asked for, and sequencing depth."""

from dataclasses import dataclass, replace

import numpy as np

from covary.data.adapter import pick
from covary.data.arrays import Data, Floats
from covary.data.depth import ESTIMATED, Depth
from covary.data.errors import DataError
from covary.data.names import preview
from covary.data.table import Table
from covary.dependence.arguments import covariate_table
from covary.dependence.strata import DEPTH

#: With fewer rows than this, counts are divided by size factors instead of being tested given depth.
FEWEST_ROWS_FOR_DEPTH = 40
_KEYWORDS = ("auto", "none", "depth")


@dataclass(frozen=True)
class Held:
    """A table made ready for testing.

    Attributes:
        table: The variables, without the covariates and without the rows that lack one.
        covariates: What to hold fixed, for the same rows.
        description: The same in words; empty if nothing is.
    """

    table: Table
    covariates: Table | None
    description: str


def resolve_covariates(table: Table, given: Data) -> Held:
    """Apply a `given=` argument: "auto", None, names of variables or annotations, or the covariates' values.

    Depth is also held fixed in sequencing data, unless `given` is None or includes "none".
    """
    if given is None:
        return Held(table, None, "")
    table = table.derive()  # finds the depth once, before any row or column goes
    names = covariate_names(table, given)
    keywords = {name for name in names or () if name in _KEYWORDS and not _is_column(table, name)}
    named: Table | None
    if names is None:
        named = covariate_table(given, table)
    else:
        names = [name for name in dict.fromkeys(names) if name not in keywords]
        named = pick(table, names) if names else None
        if set(names) & set(table.names):
            table = table.take_columns([name for name in table.names if name not in set(names)])
    depth = None if "none" in keywords and "depth" not in keywords else table.depth
    if depth is None and "depth" in keywords:
        raise DataError("There is no variable named 'depth', and these do not look like sequencing data.")
    columns, words = ([], []) if named is None else (list(named.to_numpy().T), list(named.names))
    labels, rescaled = list(words), ""
    if depth is not None and table.shape[0] >= FEWEST_ROWS_FOR_DEPTH:
        # Values that were divided by the total depend on exactly that total.
        columns.insert(0, depth.balanced if depth.unlog else depth.totals)
        labels.insert(0, DEPTH)
        words.insert(0, f"sequencing depth ({depth.source})")
    elif depth is not None and (divided := _divide_by_size_factors(table, depth)):
        table, rescaled = divided, "sequencing depth (by size factors, as there are too few rows for strata)"
    description = _in_words([rescaled, *words] if rescaled else words)
    if not columns:
        return Held(table, None, description)
    covariates = Table(np.column_stack(columns), tuple(labels), named.levels if named else {})
    return Held(*_without_gaps(table, covariates), description)


def covariate_names(table: Table, given: Data) -> list[str] | None:
    """The names that `given` lists, or None if it holds values instead."""
    if isinstance(given, str):
        return [given]
    if not isinstance(given, list | tuple | set) or not all(isinstance(item, str) for item in given):
        return None
    is_labels = len(given) == table.shape[0] and not all(_is_column(table, name) for name in given)
    return None if is_labels else list(given)


def _is_column(table: Table, name: str) -> bool:
    return name in table.names or name in table.annotation_names


def _divide_by_size_factors(table: Table, depth: Depth) -> Table | None:
    """Counts at a common depth, rounded so that equal small counts are not put in order by depth."""
    if depth.unlog is None or not np.any(depth.balanced > 0):
        return None
    values: Floats = table.to_numpy().copy()
    genes, sequenced = np.array([name not in table.levels for name in table.names]), depth.balanced > 0
    factors = np.where(sequenced, depth.balanced / np.median(depth.balanced[sequenced]), np.nan)
    scaled = [np.array([name in step.names for name in table.names]) for step in depth.scalings]
    for step, columns in zip(depth.scalings[::-1], scaled[::-1], strict=True):
        values[:, columns] = step.inverse(values[:, columns])
    counts = depth.unlog(values[:, genes])
    # A few columns of measurements, such as age, may stand among the genes.
    fractional = np.any(np.abs(counts - np.rint(counts)) > np.minimum(2e-3 * counts, 0.01), axis=0)
    are_genes = ~fractional | (depth.unlog is not np.asarray or depth.source == ESTIMATED)
    counts = np.where(fractional, counts, np.rint(counts))
    values[:, genes] = np.where(are_genes, np.rint(counts / factors[:, None]), counts)
    for step, columns in zip(depth.scalings, scaled, strict=True):
        with np.errstate(divide="ignore"):
            rescaled = step.forward(values[:, columns])
        # A count of one in a deep row can round to zero, which has no logarithm.
        values[:, columns] = np.where(np.isneginf(rescaled), step.forward(np.array(0.5)), rescaled)
    return table.derive(values=values)


def _without_gaps(table: Table, covariates: Table) -> tuple[Table, Table]:
    lacking = ~np.isfinite(covariates.values)
    if not lacking.any():
        return table, covariates
    kept = ~lacking.any(axis=1)
    names = preview([name for name, gaps in zip(covariates.names, lacking.T, strict=True) if gaps.any()])
    if not kept.any():
        raise DataError(f"No row has a value for every covariate ({names}).")
    note = f"{np.count_nonzero(~kept):,} of {len(kept):,} rows have no value for {names} and were left out."
    return table.take_rows(kept, note=note), replace(covariates, values=covariates.values[kept])


def _in_words(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
