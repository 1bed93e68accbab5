"""Showing how far a screen has come."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from covary.cli.terminal import say

_SECONDS_BETWEEN_LINES = 10


@contextmanager
def pair_progress() -> Iterator[Callable[[int, int], None]]:
    """A `progress=` callback: a bar on a terminal, and a line now and then in a log."""
    if not sys.stderr.isatty():
        yield _Lines()
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    columns = TextColumn("Testing {task.total:,} pairs"), BarColumn(), TaskProgressColumn()
    with Progress(
        *columns, TimeRemainingColumn(), TextColumn("left"), console=Console(stderr=True), transient=True
    ) as bar:
        task = bar.add_task("", visible=False)
        yield lambda done, total: bar.update(task, completed=done, total=total, visible=True)


class _Lines:
    def __init__(self) -> None:
        self._first: tuple[float, int] | None = None
        self._said = time.monotonic()

    def __call__(self, done: int, total: int) -> None:
        now = time.monotonic()
        if done == 0:
            say(f"Testing {total:,} pairs.")
        elif self._first is None:
            # The first tile may have waited for the compiler, so the rate is measured from its end.
            self._first, self._said = (now, done), now
        elif now - self._said >= _SECONDS_BETWEEN_LINES and self._first[1] < done < total:
            left = (now - self._first[0]) * (total - done) / (done - self._first[1])
            say(f"  {done / total:.0%} done, about {timedelta(seconds=round(left))} left.")
            self._said = now
