"""One pair's full story: the test, the strength, the shape, and whether a normal describes it."""

import html
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from covary.data.adapter import as_table, column_names
from covary.data.arrays import Data, Floats
from covary.data.errors import DataError
from covary.data.names import Key
from covary.data.table import Table
from covary.dependence.correlations import correlations
from covary.dependence.information.estimators import mutual_information
from covary.distributions.comparison import FEWEST_ROWS, held_out_likelihoods
from covary.distributions.estimate import Estimate
from covary.distributions.normality import normality
from covary.numerics.ordering import shuffled
from covary.plot.scales import LINEAR
from covary.plot.variable import Variable
from covary.reporting.story import paragraphs
from covary.screening.groups import group_of, split_rows
from covary.screening.job import bin_held, hold
from covary.screening.single import IndependenceTest, pair_test


@dataclass(frozen=True, repr=False)
class PairSummary:
    """The outcome of `covary.pair`.

    Attributes:
        x: The first variable's name.
        y: The second's.
        given: What was held fixed, in words. It applies to the test, the correlations and `mi`.
        test: The screen's test of this pair.
        mi: The mutual information in nats, from `covary.mutual_information`.
        pearson: Pearson's r; None for a categorical variable.
        spearman: Spearman's rho, likewise.
        normal_pvalue: The p-value of `covary.normality`; None where no density describes the values.
        models: Each family's log density per held-out row, with the error of its lead over the normal.
        notes: What was dropped or could not be done.
        groups: With `by=`, each group's own summary. The other fields are then for all rows together.
    """

    x: str
    y: str
    given: str
    test: IndependenceTest
    mi: Estimate
    pearson: Estimate | None = None
    spearman: Estimate | None = None
    normal_pvalue: float | None = None
    models: Mapping[str, Estimate] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    groups: Mapping[str, "PairSummary"] = field(default_factory=dict)

    def lines(self) -> list[str]:
        """The story in plain words, line by line."""
        found = paragraphs(self)
        for label, group in self.groups.items():
            found += ["", f"Group {label}:", *(f"  {line}".rstrip() for line in paragraphs(group))]
        return found

    def to_dict(self) -> dict[str, Any]:
        """Every figure, in types that JSON holds."""
        estimates = {"mi": self.mi, "pearson": self.pearson, "spearman": self.spearman}
        return {
            "x": self.x,
            "y": self.y,
            "given": self.given,
            **{name: getattr(self.test, name) for name in ("n", "pvalue", "log10_pvalue", "shape")},
            "screen_mi": self.test.mi,
            **{name: _plain(estimate) for name, estimate in estimates.items()},
            "mi_at_ceiling": bool(self.mi.at_ceiling),
            "normal_pvalue": self.normal_pvalue,
            "held_out_log_likelihood": {name: _finite(fit.value) for name, fit in self.models.items()},
            "notes": list(self.notes),
            "groups": {label: group.to_dict() for label, group in self.groups.items()},
        }

    def __repr__(self) -> str:
        return "\n".join(self.lines())

    def _repr_html_(self) -> str:
        return f'<pre class="tex2jax_ignore mathjax_ignore">{html.escape(repr(self))}</pre>'


def pair(data: Data, x: Key, y: Key, given: Data = "auto", *, by: Data = None) -> PairSummary:
    """Are two variables dependent, how strongly, in what shape, and does a normal describe them?

    `given` and `by` are as for `covary.screen`, and the p-value is the one that it gives this pair.
    """
    table = as_table(data).derive()  # finds the depth once, from all rows
    if len(names := list(dict.fromkeys(column_names(table, [x, y])))) != 2:
        raise DataError(f"Name two different variables, not {names[0]!r} twice.")
    whole = _summarise(table, names, given)
    if by is None:
        return whole
    (members, notes), groups = split_rows(table, by), {}
    for label, rows in members.items():
        try:
            part, held = group_of(table, given, rows)
            groups[label] = _summarise(part, names, held)
        except DataError as error:
            notes.append(f"Group {label!r} was left out. {error}")
    return replace(whole, groups=groups, notes=(*whole.notes, *notes))


def _summarise(table: Table, names: list[str], given: Data) -> PairSummary:
    held = hold(table, names, names, given)[0]
    job = bin_held(held, None, 1)
    test, notes = pair_test(job), list(job.notes[len(table.notes) :])
    complete = np.asarray(~np.isnan(held.table.to_numpy()).any(axis=1))
    if not complete.all():
        notes.append(
            f"Left out {np.count_nonzero(~complete):,} of {len(complete):,} rows for missing values."
        )
    both, covariates = held.table.take_rows(complete), held.covariates and held.covariates.take_rows(complete)
    mi = mutual_information(both.take_columns(0), both.take_columns(1), covariates)
    summary = PairSummary(names[0], names[1], held.description, test, mi, notes=tuple(notes))
    if both.levels:
        return summary
    pearson, spearman = correlations(both.to_numpy(), covariates, test.spearman)
    return _with_models(replace(summary, pearson=pearson, spearman=spearman), both.to_numpy())


def _with_models(summary: PairSummary, values: Floats) -> PairSummary:
    if any(Variable.of("", column, LINEAR, None).tied for column in values.T):
        reason = "many values are tied, as in counts, so no density describes them, normal or not"
    elif len(values) < FEWEST_ROWS:
        reason = f"that takes at least {FEWEST_ROWS} rows"
    else:
        try:
            # Henze and Zirkler's test is quadratic in the rows, and a few thousand show any real departure.
            rows = shuffled(values)[:5000]
            return replace(summary, normal_pvalue=normality(rows).pvalue, models=held_out_likelihoods(values))
        except DataError:
            reason = "the points lie on a line, or nearly"
    return replace(summary, notes=(*summary.notes, f"No models were compared: {reason}."))


def _plain(estimate: Estimate | None) -> dict[str, Any] | None:
    if estimate is None:
        return None
    return {"value": _finite(estimate.value), "interval": list(map(_finite, estimate.interval))}


def _finite(number: float) -> float | None:
    return number if math.isfinite(number) else None
