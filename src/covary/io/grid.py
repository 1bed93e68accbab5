"""The cells of a text file or a worksheet, before anything is known about them."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from covary.data.arrays import Array, Floats, Ints

Outcome = TypeVar("Outcome")


@dataclass(frozen=True)
class Grid:
    """Rows of cells, stored end to end, so that wide and tall tables cost the same.

    Attributes:
        chunks: The cells' text, without surrounding spaces, as consecutive Arrow string arrays.
        widths: The number of cells in each row, at least one.
        lines: Each row's number in the file, from 1.
        delimiter: What separated the cells; None in a worksheet.
        stored: A worksheet's numeric cells, whose text is empty. NaN elsewhere.
    """

    chunks: Sequence[Any]
    widths: Ints
    lines: Ints
    delimiter: str | None = None
    stored: Floats | None = None

    @cached_property
    def starts(self) -> Ints:
        """The position of each row's first cell."""
        return np.cumsum(self.widths) - self.widths

    @cached_property
    def bounds(self) -> Ints:
        """The position at which each chunk begins, and then the number of cells."""
        return np.cumsum([0, *map(len, self.chunks)])

    def strings(self, cells: Ints) -> Any:
        """The text at these increasing positions, as an Arrow array."""
        parts = np.split(cells, np.searchsorted(cells, self.bounds[1:-1]))
        taken = zip(self.chunks, parts, self.bounds, strict=False)
        return pa.chunked_array(
            [chunk.take(part - start) for chunk, part, start in taken if len(part)], pa.string()
        )

    def text(self, cells: Ints) -> Array:
        """The text at these increasing positions, as Python strings in an array of the same shape."""
        text: Array = self.strings(cells.ravel()).to_numpy()
        if self.stored is not None:
            numbers = self.stored[cells.ravel()]
            text[~np.isnan(numbers)] = [f"{number:.15g}" for number in numbers[~np.isnan(numbers)]]
        return text.reshape(cells.shape)

    def cells(self, row: int) -> slice:
        """The positions of a row's cells."""
        return slice(self.starts[row], self.starts[row] + self.widths[row])

    def row(self, row: int) -> list[str]:
        """The text of a row's cells."""
        return list(self.text(self.starts[row] + np.arange(self.widths[row])))

    def rectangle(self, per_cell: Array, rows: Ints, width: int) -> Array:
        """The first `width` cells of some rows, from an array with one entry per cell."""
        windows = np.lib.stride_tricks.sliding_window_view(per_cell, width, writeable=True)
        starts, step = self.starts[rows], self.widths[rows[0]]
        if np.all(np.diff(starts) == step):
            return windows[starts[0] : starts[-1] + 1 : step]
        return windows[starts]

    def place(self, row: int) -> str:
        """Where the user finds a row."""
        return f"{'row' if self.delimiter is None else 'line'} {self.lines[row]}"


def each(function: Callable[..., Outcome], *arguments: Sequence[Any]) -> list[Outcome]:
    """`map` on Arrow's share of the cores. Its kernels release the interpreter lock."""
    if len(arguments[0]) == 1:
        return list(map(function, *arguments))
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        return list(pool.map(function, *arguments))
