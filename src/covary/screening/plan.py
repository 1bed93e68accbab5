"""Cutting the pairs into tiles."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from covary.data.arrays import Bools, Ints
from covary.dependence.binned import Binned
from covary.dependence.binning import BINS
from covary.dependence.margins import margin_height
from covary.dependence.strata import Strata
from covary.numerics.lanes import WIDE
from covary.numerics.threads import spans

_LARGEST_SIDE, _SIEVED_SIDE, _REMOTE_SIDE = 512, 320, 1152
# Fewer pairs take no time, and are spared compiling the sieve.
_FEWEST_SIEVED = 20_000
# A tile should take a fraction of a second, so that progress shows and Ctrl-C is heard. It must also
# outweigh the cost of starting it.
_MOST_VISITS, _FEWEST_VISITS = 2e9, 4e6
_PILOT_SIDE = 160
_MARGIN_ROWS = 250_000
_EXACT_IN_FLOAT32 = 2**24


class Tile(NamedTuple):
    """The columns `xs` against the columns `ys`. In a triangular tile they are the same, and pair up once.

    A sieved tile has only columns with sixteen even bins.
    """

    xs: Ints
    ys: Ints
    triangular: bool
    sieved: bool = False

    @property
    def pairs(self) -> int:
        return len(self.xs) * (len(self.xs) - 1) // 2 if self.triangular else len(self.xs) * len(self.ys)


def plan_tiles(
    binned: Binned, strata: Strata, targets: Ints | None, workers: int, remote: bool = False
) -> list[Tile]:
    """Tiles that hold each pair once: all pairs, or those with one of the `targets`.

    Those for a `remote` device or worker are larger, since each costs more to start.
    """
    listed, gappy, even = binned.listed, binned.gaps > 0, _even(binned, strata)
    # Even columns are scattered, so that each of their tiles is a fair sample.
    scattered = np.arange(len(even)) * 0.6180339887498949 % 1
    # Counting walks the rows of x, so the sparser variable goes there; and a panel is as slow as its widest.
    order = np.lexsort(
        (np.where(even, scattered, listed), binned.bins, gappy, even, binned.homogeneous, binned.categorical)
    )
    chosen = np.ones(len(order), dtype=bool) if targets is None else np.isin(order, targets)
    even &= np.count_nonzero(even[order[chosen]]) * np.count_nonzero(even) >= 2 * _FEWEST_SIEVED
    work = listed.mean() + 100 * len(strata.sizes)
    work *= 100 if gappy.any() and len(strata.sizes) > 1 else 1
    side = min(np.sqrt(_MOST_VISITS / work), _MARGIN_ROWS / margin_height(strata))
    side = min(side, max(len(order) / np.sqrt(8 * workers), np.sqrt(_FEWEST_VISITS / work)))

    def cut(columns: Ints) -> list[Ints]:
        """Blocks whose columns are alike in being even, and in being homogeneous."""
        blocks = []
        for run in np.split(
            columns, np.flatnonzero(np.diff(even[columns]) | np.diff(binned.homogeneous[columns])) + 1
        ):
            most = _REMOTE_SIDE if remote else _SIEVED_SIDE if even[run].all() else _LARGEST_SIDE
            blocks += [run[span] for span in spans(len(run), max(int(min(side, most)) // WIDE, 1) * WIDE)]
        return blocks

    blocks = cut(order[chosen])
    # The first tiles have no bars to be held to, so they are small, and the very first is not sieved.
    for pilot in (_PILOT_SIDE, _PILOT_SIDE // 2) if even.any() else ():
        if len(blocks) > 1 and len(blocks[-1]) > pilot + WIDE:
            blocks[-1:] = np.split(blocks[-1], [(len(blocks[-1]) - pilot) // WIDE * WIDE])
    tiles = _tiles(blocks, cut(order[~chosen]))
    first, *rest = [tile for tile in tiles if tile.pairs]
    return [first, *(tile._replace(sieved=bool(even[tile.xs[0]] & even[tile.ys[0]])) for tile in rest)]


def _even(binned: Binned, strata: Strata) -> Bools:
    """The columns that the sieve can take, and is likely to settle."""
    rows, held = len(strata.of_row), len(strata.sizes) > 1 or strata.trends.size > 0
    even = (binned.bins == BINS) & (binned.common < 0) & binned.homogeneous & ~binned.categorical
    even &= ~((binned.gaps > 0) & held) & (rows < _EXACT_IN_FLOAT32)
    sizes = np.diff(binned.edges)[binned.first[:-1][even, None] + np.arange(BINS)]
    even[even] = BINS * (sizes**2).sum(axis=1) <= 1.3 * sizes.sum(axis=1) ** 2
    return np.asarray(even)


def _tiles(blocks: list[Ints], others: list[Ints]) -> Iterator[Tile]:
    """The densest first: they take longest, and their strong pairs raise the bars early."""
    for position, ys in reversed(list(enumerate(blocks))):
        yield Tile(ys, ys, True)
        yield from (Tile(xs, ys, False) for xs in reversed(blocks[:position]))
    yield from (Tile(xs, ys, False) for ys in reversed(others) for xs in blocks)
