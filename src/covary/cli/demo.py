"""`covary demo`."""

from pathlib import Path

from sklearn.datasets import load_breast_cancer

import covary
from covary.cli.progress import pair_progress
from covary.cli.reading import describe
from covary.cli.showing import show_result
from covary.cli.terminal import COMMAND_LINE, say
from covary.data.adapter import as_table
from covary.io.write import PAGE_SUFFIXES, check_output


def demo(*, report: Path | None = None) -> None:
    """Screen the Wisconsin breast-cancer measurements that scikit-learn ships.

    Args:
        report: Also write an interactive page to this .html file.
    """
    if report is not None:
        check_output(report, PAGE_SUFFIXES)
    tumours = load_breast_cancer(as_frame=True)
    table = as_table(tumours.data.assign(diagnosis=tumours.target_names[tumours.target]))
    describe(table, "the Wisconsin breast-cancer data (Street, Wolberg and Mangasarian, 1993)")
    with pair_progress() as progress:
        result = covary.screen(table, progress=progress)
    show_result(result, 10)
    if report is not None:
        covary.report(result, table, report, title="Wisconsin breast cancer", command=COMMAND_LINE.get())
        say(f"Wrote the report to {report}; open it in a browser.")
