"""Cutting the pairs into tiles."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from covary.data.arrays import Ints
from covary.dependence.binned import Binned
from covary.dependence.margins import margin_height
from covary.dependence.strata import Strata
from covary.numerics.lanes import WIDTH
from covary.numerics.threads import spans

_LARGEST_SIDE = 512
# A tile should take a fraction of a second, so that progress shows and Ctrl-C is heard.
_ROWS_VISITED = 2e9
_MARGIN_ROWS = 250_000


class Tile(NamedTuple):
    """The columns `xs` against the columns `ys`. In a triangular tile they are the same, and pair up once."""

    xs: Ints
    ys: Ints
    triangular: bool

    @property
    def pairs(self) -> int:
        return len(self.xs) * (len(self.xs) - 1) // 2 if self.triangular else len(self.xs) * len(self.ys)


def plan_tiles(binned: Binned, strata: Strata, targets: Ints | None, workers: int) -> list[Tile]:
    """Tiles that hold each pair once: all pairs, or those with one of the `targets`."""
    listed, gappy = binned.listed, binned.gaps > 0
    # Counting walks the rows of x, so the sparser variable goes there; and a panel is as slow as its widest.
    order = np.lexsort((listed, binned.bins, gappy, binned.categorical))
    work = listed.mean() + 100 * len(strata.sizes)
    work *= 100 if gappy.any() and len(strata.sizes) > 1 else 1
    side = min(_LARGEST_SIDE, np.sqrt(_ROWS_VISITED / work), _MARGIN_ROWS / margin_height(strata))
    side = min(side, max(len(order) / np.sqrt(8 * workers), 2e4 / np.sqrt(work)))
    side = max(int(side) // WIDTH, 2) * WIDTH
    chosen = np.ones(len(order), dtype=bool) if targets is None else np.isin(order, targets)
    blocks = [order[chosen][span] for span in spans(int(chosen.sum()), side)]
    others = [order[~chosen][span] for span in spans(int((~chosen).sum()), side)]
    return [tile for tile in _tiles(blocks, others) if tile.pairs]


def _tiles(blocks: list[Ints], others: list[Ints]) -> Iterator[Tile]:
    """The densest first: they take longest, and their strong pairs raise the bars early."""
    for position, ys in reversed(list(enumerate(blocks))):
        yield Tile(ys, ys, True)
        yield from (Tile(xs, ys, False) for xs in reversed(blocks[:position]))
    yield from (Tile(xs, ys, False) for ys in reversed(others) for xs in blocks)
