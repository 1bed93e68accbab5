"""Figures and omissions in words, the same on the terminal and on a page."""

import math

from covary.data.names import preview
from covary.screening.result import ScreenResult


def format_pvalue(log10: float) -> str:
    """A p-value from its logarithm, however small."""
    if log10 > -300:
        return f"{10**log10:.2g}"
    return f"1e{math.ceil(log10)}"


def format_qvalue(qvalue: float) -> str:
    if math.isnan(qvalue):
        return "-"
    return f"{qvalue:.2g}" if qvalue > 1e-300 else "<1e-300"


def omissions(result: ScreenResult) -> list[str]:
    """The variables and pairs that could not be tested, one sentence for each reason."""
    by_reason: dict[str, list[str]] = {}
    for name, reason in result.skipped.items():
        by_reason.setdefault(reason, []).append(name)
    found = [f"Skipped {len(names):,} ({reason}): {preview(names)}." for reason, names in by_reason.items()]
    if result.untested:
        found.append(
            f"{result.untested:,} pairs were not tested: too few rows in common, or no variation on them."
        )
    return found
