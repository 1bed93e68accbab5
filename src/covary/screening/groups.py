"""A separate screen for each group of rows, joined into one result."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from covary.data.adapter import column_names, pick
from covary.data.arrays import Array, Data
from covary.data.errors import DataError
from covary.data.names import as_keys
from covary.data.table import Table
from covary.dependence.arguments import covariate_table
from covary.dependence.covariates import Held, covariate_names
from covary.screening.collecting import Collector
from covary.screening.job import Job, Keys, hold
from covary.screening.result import ScreenResult

MOST_GROUPS = 200
COMPARED = 100


def split_rows(table: Table, by: Data) -> tuple[dict[str, Array], list[str]]:
    """Each group's rows under its label, and a note on the rows that are in none."""
    grouping = pick(table, by) if isinstance(by, str) else covariate_table(by, table)
    if grouping.shape[1] != 1:
        raise DataError("by= takes one variable; join several into one column first.")
    name, codes = grouping.names[0], grouping.to_numpy()[:, 0]
    distinct = np.unique(codes[~np.isnan(codes)])
    if not 0 < len(distinct) <= min(MOST_GROUPS, max(len(codes) // 2, 1)):
        raise DataError(
            f"Grouping {len(codes):,} rows by {name!r} makes {len(distinct):,} groups. Choose a categorical "
            f"variable with at most {MOST_GROUPS} levels, or hold a continuous one fixed with given=."
        )
    labels = grouping.levels.get(name)
    groups = {
        labels[int(code)] if labels else f"{code:.15g}": np.flatnonzero(codes == code) for code in distinct
    }
    lacking = np.count_nonzero(np.isnan(codes))
    return groups, [f"{lacking:,} rows have no value for {name!r} and were left out."] if lacking else []


def group_of(table: Table, given: Data, rows: Array) -> tuple[Table, Data]:
    """Some rows of a table, and of the covariates if those came as values."""
    is_named = given is None or covariate_names(table, given) is not None
    held = given if is_named else covariate_table(given, table).take_rows(rows)
    return replace(table.take_rows(rows), notes=()), held


def prepare_groups(
    table: Table,
    by: Data,
    variables: Keys,
    targets: Keys,
    given: Data,
    make_job: Callable[[Held, list[str] | None], Job],
) -> tuple[dict[str, Job], list[str]]:
    """Each group's job, and notes on the rows and groups that cannot be screened."""
    table = table.derive()  # finds the depth once, from all rows
    groups, notes = split_rows(table, by)
    variables, targets = (
        keys if keys is None else column_names(table, as_keys(keys)) for keys in (variables, targets)
    )
    if isinstance(by, str) and by in table.names:
        variables = [name for name in (table.names if variables is None else variables) if name != by]
    jobs, refusals = {}, {}
    for label, rows in groups.items():
        try:
            part, held = group_of(table, given, rows)
            jobs[label] = make_job(*hold(part, variables, targets, held))
        except DataError as error:
            refusals[label] = error
    if not jobs:
        raise refusals[max(groups, key=lambda label: len(groups[label]))]
    notes += [f"Group {label!r} was left out. {error}" for label, error in refusals.items()]
    notes += [f"Group {label!r}: {note}" for label, job in jobs.items() for note in job.notes]
    return jobs, [*table.notes, *notes]


def join_results(
    jobs: Mapping[str, Job],
    results: Sequence[ScreenResult],
    collectors: Sequence[Collector],
    notes: list[str],
) -> ScreenResult:
    """The groups' results in one. A variable counts as skipped only if every group skipped it."""
    groups = dict(zip(jobs, results, strict=True))
    leading = pd.concat([result.pairs[["x", "y"]].head(COMPARED) for result in results]).drop_duplicates()
    compared = {
        label: job.describe(
            job.test(zip(leading.x, leading.y, strict=True)), collector.qvalues, results[0].rank_by
        )
        for (label, job), collector in zip(jobs.items(), collectors, strict=True)
    }
    screened = dict.fromkeys(name for result in results for name in result.variables)
    return replace(
        results[0],
        pairs=_stacked({label: result.pairs for label, result in groups.items()}),
        nonlinear=_stacked({label: result.nonlinear for label, result in groups.items()}),
        strongest=_stacked({label: result.strongest for label, result in groups.items()}),
        tested=sum(result.tested for result in results),
        significant=sum(result.significant for result in results),
        untested=sum(result.untested for result in results),
        skipped={name: reason for name, reason in results[0].skipped.items() if name not in screened},
        variables=tuple(screened),
        rows=sum(result.rows for result in results),
        given=max(results, key=lambda result: result.rows).given,
        notes=tuple(notes),
        groups=groups,
        comparison=leading.merge(_stacked(compared), on=["x", "y"]),
    )


def _stacked(frames: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(frames, names=["group"]).reset_index(level=0).reset_index(drop=True)
