"""What a screen found."""

import html
from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd


@dataclass(frozen=True, repr=False)
class ScreenResult:
    """The outcome of `covary.screen`. With `by=`, each table of pairs begins with a `group` column.

    Attributes:
        pairs: The significant pairs, best first: `x`, `y`, `n` (rows with both values), `mi` (nats),
            `spearman`, `shape`, `pvalue`, `log10_pvalue` and `qvalue`.
        nonlinear: The 100 strongest significant pairs that are not monotone, whatever the ranking.
        strongest: The 100 pairs with the smallest p-values, significant or not.
        tested: How many pairs were tested.
        significant: How many of them have a q-value of at most `fdr`, whatever `top` kept.
        untested: How many pairs had under four rows in common, or a variable constant on those rows.
        skipped: Why each variable that could not be tested was left out.
        variables: The variables that were screened.
        rows: How many observations were used.
        given: What was held fixed, in words; empty if nothing was.
        fdr: The false discovery rate asked for.
        rank_by: The order of `pairs`.
        notes: What was changed or dropped on the way, one sentence each.
        groups: With `by=`, each group's own result.
        comparison: With `by=`, the leading pairs of every group as they stand in each group.
    """

    pairs: pd.DataFrame
    nonlinear: pd.DataFrame
    strongest: pd.DataFrame
    tested: int
    significant: int
    untested: int
    skipped: Mapping[str, str]
    variables: tuple[str, ...]
    rows: int
    given: str
    fdr: float
    rank_by: str
    notes: tuple[str, ...] = ()
    groups: Mapping[str, "ScreenResult"] = field(default_factory=dict)
    comparison: pd.DataFrame | None = None

    def summary(self) -> str:
        """What was found, in a sentence or two."""
        held = f", given {self.given}" if self.given else ""
        within = f" within {len(self.groups):,} groups" if self.groups else ""
        rate = f"at a false discovery rate of {100 * self.fdr:g}%"
        if self.significant:
            kept = f" The top {len(self.pairs):,} are kept." if len(self.pairs) < self.significant else ""
            return f"{self.significant:,} of {self.tested:,} pairs{within} are dependent {rate}{held}.{kept}"
        if not self.tested:
            return "No pair could be tested: no two variables vary over four or more rows in common."
        return f"None of {self.tested:,} pairs{within} is significant {rate}{held}. {self._why_none()}"

    def _why_none(self) -> str:
        tests = self.tested // max(len(self.groups), 1)
        smallest = f", and the smallest is {self.strongest.pvalue.min():.2g}" if len(self.strongest) else ""
        reason = f"Among {tests:,} tests a lone pair needs p <= {self.fdr / max(tests, 1):.2g}{smallest}."
        rows = self.rows // max(len(self.groups), 1)
        if rows < 50:
            reason += f" With only {rows} rows, even strong dependence may fall short of that."
        return reason + (" Fewer variables, or targets, would lower the bar." if tests > 100 else "")

    def __repr__(self) -> str:
        shown = self.pairs if self.significant else self.strongest
        return f"{self.summary()}\n{shown.head(10).to_string(float_format='{:.3g}'.format)}"

    def _repr_html_(self) -> str:
        shown = self.pairs if self.significant else self.strongest
        table = shown.head(10).to_html(float_format="{:.3g}".format, notebook=True)
        return f'<p class="tex2jax_ignore mathjax_ignore">{html.escape(self.summary())}</p>{table}'
