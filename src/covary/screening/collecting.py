"""Keeping the best pairs from all tiles, and controlling the false discovery rate over every pair tested.

Which pairs are significant is known only at the end. A pair can be dropped before then if enough others beat
its score and are sure to be significant whenever it is: those with more evidence, and those known to be.
That is slow to bite, so tiles may also be held to a guess at the final cuts, and rerun if it was too high.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from covary.data.arrays import Array, Bools, Floats, Ints
from covary.numerics.jit import kernel
from covary.screening.candidates import (
    BANDS,
    CANDIDATE,
    CELLS,
    CELLS_PER_BAND,
    NOT_MONOTONE,
    RANKINGS,
    STEP,
    Bars,
    Findings,
    joined,
    open_bars,
    take,
)
from covary.screening.plan import Tile

NONLINEAR_KEPT, STRONGEST_KEPT = 100, 100
# Below this many pairs, too few might reach the rate asked for to fill the list of the strongest.
_FEW_PAIRS = 20_000
_PRUNED_AFTER = 5_000
# An early guess leaves room for this share more pairs than are expected, and for a few where none are.
_ROOM, _FEW_EXPECTED = 0.5, 100


@dataclass(frozen=True)
class Wishes:
    """The arguments of `screen` that decide which pairs are kept."""

    fdr: float
    top: int | None
    rank_by: str
    top_per_variable: int | None


class Guess(NamedTuple):
    """Where the final cuts are thought to lie: no pair is wanted below this band or this score."""

    band: int = 0
    score: float = -math.inf


class Collector:
    """The state of a screen. Its outcome does not depend on the tiles or on their order."""

    def __init__(self, wishes: Wishes, variables: int, pairs: int) -> None:
        self.wishes, self.pairs = wishes, pairs
        least = 0.0 if pairs < _FEW_PAIRS else -math.log(max(wishes.fdr, 0.05))
        groups = variables if wishes.top_per_variable else 1
        self.bars = open_bars(least // STEP * STEP, RANKINGS.index(wishes.rank_by), groups)
        self.tested, self.histogram = 0, np.zeros(CELLS, dtype=np.int64)
        self.batches, self._pruned, self._waiting = [np.empty(0, dtype=CANDIDATE)], 0, 0
        self.guess, self._guessed_at = Guess(), 0
        self._rates, self._rates_at = _cell_pvalues(), 0

    def add(self, findings: Findings) -> None:
        self.tested += findings.tested
        self.histogram[findings.cells] += findings.counts
        self.add_candidates(findings.candidates)

    def add_candidates(self, candidates: Array) -> None:
        self.batches.append(candidates)
        self._waiting += len(candidates)
        if self._waiting > max(self._pruned // 2, _PRUNED_AFTER):
            self._prune()

    def revise_guess(self) -> None:
        """Project the cuts from the pairs so far, which must be a fair sample, with room to spare."""
        if self.tested <= 1.5 * self._guessed_at:
            return
        self._guessed_at, share = self.tested, self.tested / self.pairs
        room = 1 + _ROOM * (1 - share)
        projected = room * (np.cumsum(self.histogram[::-1])[::-1] + _FEW_EXPECTED) / share
        hopeful = _cell_pvalues() * self.pairs <= self.wishes.fdr * projected
        wanted = self.wishes.top and math.ceil(room * self.wishes.top * share + _FEW_EXPECTED)
        score = self._cut(wanted) if wanted else -math.inf
        self.guess = Guess(self._band(int(hopeful.argmax())), score)
        if not self._pruned:
            self._prune()

    def bars_with(self, guess: Guess) -> Bars:
        main, nonlinear = np.maximum(self.bars.main, guess.score), self.bars.nonlinear.copy()
        main[:, : guess.band] = nonlinear[: guess.band] = np.inf
        return self.bars._replace(main=main, nonlinear=nonlinear)

    def highest_safe_guess(self) -> Guess:
        """Once every pair is counted: a tile held to no more than this has lost nothing."""
        significant = self._significant_cells()
        band = self._band(int(significant[0])) if len(significant) else BANDS
        return Guess(band, self._cut(self.wishes.top) if self.wishes.top else -math.inf)

    def forget(self, tiles: Sequence[Tile]) -> None:
        """Drop the candidates of some tiles, so that they can be added afresh."""
        kept = joined(self.batches)
        for tile in tiles:
            kept = take(
                kept, ~(np.isin(kept["x"], tile.xs, kind="table") & np.isin(kept["y"], tile.ys, kind="table"))
            )
        self.batches = [kept]

    def _significant_cells(self) -> Ints:
        cells = np.flatnonzero(self._cell_qvalues(self.tested) <= self.wishes.fdr)
        return cells[self.histogram[cells] > 0]

    def _band(self, cell: int) -> int:
        return int(np.clip((cell - round(self.bars.least / STEP)) // CELLS_PER_BAND, 0, BANDS - 1))

    def _cut(self, count: int) -> float:
        """The score of the `count`-th best pair among those significant so far, if there are that many."""
        if self.wishes.top_per_variable:
            return -math.inf
        passes = self._cell_qvalues(self.tested) <= self.wishes.fdr
        scores = np.concatenate(
            [_score(batch, self.wishes.rank_by)[passes[_cells(batch["evidence"])]] for batch in self.batches]
        )
        return float(np.partition(scores, -count)[-count]) if len(scores) >= count else -math.inf

    def qvalues(self, evidence: Floats) -> Floats:
        """Benjamini-Hochberg q-values, at most 1% too high. NaN for p-values too large to be counted."""
        qvalues = self._cell_qvalues(self.tested).take(_cells(evidence), mode="clip")
        return np.where(evidence >= self.bars.least, qvalues, np.nan)

    @property
    def significant(self) -> int:
        return int(self.histogram[self._significant_cells()].sum())

    def take_lists(self) -> tuple[Array, Array, Array]:
        """The significant pairs asked for, those that correlation misses, and the smallest p-values."""
        kept, self.batches = joined(self.batches), []
        significant = take(kept, self.qvalues(kept["evidence"]) <= self.wishes.fdr)
        main = take(significant, self._order(significant, self.wishes.rank_by))
        if self.wishes.top_per_variable:
            sure = np.full(len(main), BANDS)
            main = main[self._select(main, self.wishes.rank_by, sure, self.wishes.top_per_variable, True)[0]]
        nonlinear = take(significant, significant["nonlinear"] >= NOT_MONOTONE)
        nonlinear = nonlinear[self._order(nonlinear, "nonlinear")[:NONLINEAR_KEPT]]
        return main[: self.wishes.top], nonlinear, kept[self._strongest(kept)]

    def _cell_qvalues(self, tests: int) -> Floats:
        """Up to the last occupied cell. A cell's pairs are given its largest p-value and its last rank."""
        if self._rates_at != self.tested:
            counts = self.histogram[: max(CELLS - int((self.histogram[::-1] > 0).argmax()), 1)]
            ranks = np.maximum(np.cumsum(counts[::-1])[::-1], 1)
            self._rates = np.minimum.accumulate(_cell_pvalues()[: len(counts)] / ranks)
            self._rates_at = self.tested
        return np.minimum(self._rates * tests, 1)

    def _prune(self) -> None:
        wishes, count = self.wishes, self.wishes.top_per_variable or self.wishes.top
        self._waiting = 0
        if count is None or sum(map(len, self.batches)) < STRONGEST_KEPT:
            return
        kept = joined(self.batches)
        cells = _cells(kept["evidence"])
        bands = np.minimum((cells - round(self.bars.least / STEP)) // CELLS_PER_BAND, BANDS - 1)
        bands[self._cell_qvalues(self.pairs)[cells] <= wishes.fdr] = BANDS
        needed, strongest = np.zeros(len(kept), dtype=bool), self._strongest(kept)
        needed[strongest] = True
        main = self.bars.main
        if len(kept) <= count * len(main):
            needed[:] = True
        else:
            order = self._order(kept, wishes.rank_by)
            chosen, main = self._select(take(kept, order), wishes.rank_by, bands[order], count, len(main) > 1)
            needed[order[chosen]] = True
        order = np.flatnonzero(kept["nonlinear"] >= NOT_MONOTONE)
        order = order[self._order(take(kept, order), "nonlinear")]
        chosen, nonlinear = self._select(take(kept, order), "nonlinear", bands[order], NONLINEAR_KEPT, False)
        needed[order[chosen]] = True
        self.bars = self.bars._replace(
            main=main, nonlinear=nonlinear[0], strongest=float(kept["evidence"][strongest[-1]])
        )
        self.batches, self._pruned = [take(kept, needed)], int(needed.sum())

    def _select(self, ranked: Array, by: str, bands: Ints, count: int, each: bool) -> tuple[Bools, Floats]:
        groups = len(self.bars.main) if each else 1
        ends = np.stack([ranked["x"], ranked["y"]], axis=1) if each else np.zeros((len(ranked), 1), np.int32)
        chosen, bars = np.zeros(len(ranked), dtype=bool), np.full((groups, BANDS), -np.inf)
        _select(ends, _score(ranked, by), bands, count, np.zeros((groups, BANDS), np.int64), chosen, bars)
        return chosen, bars

    def _strongest(self, kept: Array) -> Ints:
        evidence, cut = kept["evidence"], max(len(kept) - STRONGEST_KEPT, 0)
        near = np.flatnonzero(evidence >= np.partition(evidence, cut)[cut]) if cut else np.arange(len(kept))
        return near[self._order(kept[near], "pvalue")[:STRONGEST_KEPT]]

    @staticmethod
    def _order(kept: Array, by: str) -> Ints:
        """Best first. Ties go to the smaller p-value, and then by position."""
        score = _score(kept, by)
        order = np.argsort(-score)
        same = np.diff(score[order]) == 0
        tied = np.flatnonzero(np.r_[False, same] | np.r_[same, False]) if same.any() else order[:0]
        among = take(kept, order[tied])
        order[tied] = order[tied][
            np.lexsort((among["y"], among["x"], -among["evidence"], -_score(among, by)))
        ]
        return order


@cache
def _cell_pvalues() -> Floats:
    return np.asarray(np.exp(-STEP * np.arange(CELLS)))


def _score(kept: Array, by: str) -> Floats:
    return np.ascontiguousarray(kept["evidence" if by == "pvalue" else by])


def _cells(evidence: Floats) -> Ints:
    return np.minimum(evidence / STEP, CELLS - 1).astype(np.int64)


@kernel
def _select(
    ends: Array, scores: Floats, bands: Ints, count: int, beaten: Ints, chosen: Bools, bars: Floats
) -> None:
    """Choose, from pairs in rank order, those that fewer than `count` beat in one of their groups.

    A pair beats later ones in all lower bands. Band `BANDS` holds those known to be significant.
    """
    for pair in range(len(scores)):
        for group in ends[pair]:
            chosen[pair] |= beaten[group, min(bands[pair], BANDS - 1)] < count
            for band in range(bands[pair] - 1, -1, -1):
                if beaten[group, band] >= count:
                    break
                beaten[group, band] += 1
                if beaten[group, band] == count:
                    bars[group, band] = scores[pair]
