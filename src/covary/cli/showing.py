"""Printing a screen's result for a person to read."""

import math

import pandas as pd

from covary.cli.terminal import printable, say
from covary.reporting.wording import format_pvalue, format_qvalue, omissions
from covary.screening.result import ScreenResult

_LONGEST_NAME = 36


def show_result(result: ScreenResult, limit: int, notes_said: int = 0) -> None:
    """Print the summary and the leading pairs, and say on standard error what was left out."""
    say_omissions(result, notes_said)
    print(printable(result.summary()))
    for label, group in result.groups.items():
        print(f"\n{printable(label)} ({group.rows:,} rows): {printable(group.summary())}")
        _show_pairs(group, min(limit, 5))
    if not result.groups:
        _show_pairs(result, limit)
        if result.rank_by != "nonlinear" and len(result.nonlinear) and limit:
            print("\nThe strongest that correlation would miss or misdescribe:")
            print(format_frame(result.nonlinear.drop(columns="nonlinear").head(min(limit, 5))))


def say_omissions(result: ScreenResult, notes_said: int = 0) -> None:
    for note in [*result.notes[notes_said:], *omissions(result)]:
        say(f"  {note}")


def _show_pairs(result: ScreenResult, limit: int) -> None:
    if result.significant and limit:
        print(f"\n{format_frame(result.pairs.head(limit))}")
    elif len(result.strongest) and limit:
        print("\nThe strongest pairs, which are NOT significant:")
        print(format_frame(result.strongest.head(limit)))


def format_frame(pairs: pd.DataFrame) -> str:
    """Pairs in aligned columns, text to the left and numbers to the right."""
    columns = []
    for name, values in pairs.drop(columns="log10_pvalue", errors="ignore").items():
        if name == "pvalue":
            cells = [format_pvalue(log10) for log10 in pairs["log10_pvalue"]]
        else:
            cells = [_cell(str(name), value) for value in values]
        width = max(map(len, [str(name), *cells]))
        align = str.rjust if pd.api.types.is_numeric_dtype(values) else str.ljust
        columns.append([align(cell, width) for cell in [str(name), *cells]])
    return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))


def _cell(column: str, value: object) -> str:
    if not isinstance(value, float):
        text = f"{value:,}" if isinstance(value, int) else printable(value)
        half = _LONGEST_NAME // 2 - 1
        return text if len(text) <= _LONGEST_NAME else f"{text[:half]}..{text[-half:]}"
    if math.isnan(value):
        return "-"
    if column == "qvalue":
        return format_qvalue(value)
    return f"{value:.3f}"
