"""`covary demo`."""

from sklearn.datasets import load_breast_cancer

import covary
from covary.cli.progress import pair_progress
from covary.cli.reading import describe
from covary.cli.showing import show_result
from covary.data.adapter import as_table


def demo() -> None:
    """Screen the Wisconsin breast-cancer measurements that scikit-learn ships."""
    tumours = load_breast_cancer(as_frame=True)
    table = as_table(tumours.data.assign(diagnosis=tumours.target_names[tumours.target]))
    describe(table, "the Wisconsin breast-cancer data (Street, Wolberg and Mangasarian, 1993)")
    with pair_progress() as progress:
        result = covary.screen(table, progress=progress)
    show_result(result, 10)
