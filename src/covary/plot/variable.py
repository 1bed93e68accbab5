"""One axis of a figure: what is in view, and where its cells may be cut."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from covary.data.arrays import Floats
from covary.distributions.grids import bulk_limits
from covary.numerics.bulk import Tally
from covary.plot.scales import LINEAR, Scale

# A view grows by up to this factor to take in every point.
_MOST_GROWTH = 2
# Counts with no more values than this in view get a cell each.
_MOST_SINGLE_CELLS = 50


@dataclass(frozen=True, eq=False)
class Variable:
    """A variable as it is shown. Every number here is on its `scale`, except `step`.

    Attributes:
        span: The (low, high) that shows the bulk of it.
        view: The (low, high) that is drawn: `span`, unless the user chose another.
        tally: Its distinct values, if it is data, and `size` its number of rows.
        tied: Whether so many rows share a value, as in counts, that a smooth density would mislead.
        labels: The name of each value, if it is categorical.
    """

    name: str
    span: Floats
    view: Floats
    scale: Scale = LINEAR
    tally: Tally | None = None
    size: int = 0
    tied: bool = False
    labels: tuple[str, ...] | None = None

    @classmethod
    def of(cls, name: str, values: Floats, scale: Scale, labels: tuple[str, ...] | None) -> "Variable":
        """Describe a column that has no gaps and is already on its scale."""
        tally, size = Tally.of(values, None), len(values)
        commonest = round(tally.shares.max() * size)
        tied = labels is not None or commonest >= max(5, min(30, 0.2 * size), 0.05 * size)
        span = bulk_limits(values[:, None])[0]
        margin = np.clip(0.3 * size**-0.25, 0.03, 0.08) * np.ptp(tally.values)
        whole = tally.values[[0, -1]] + margin * np.array([-1, 1])
        if 0 < np.ptp(whole) <= _MOST_GROWTH * np.ptp(span) or (labels and len(tally.values) > 1):
            span = whole
        if tied and len(shown := _within(tally.values, span)) > 1:
            first, last = np.diff(shown)[[0, -1]]
            # The end cells reach halfway to their neighbours, but a lone value in a tail needs no more.
            last = min(first, last)
            span = np.array([min(span[0], shown[0] - first / 2), max(span[1], shown[-1] + last / 2)])
        return cls(name, span, span, scale, tally, size, tied, labels)

    @cached_property
    def step(self) -> float:
        """The usual gap between values, before scaling, if every gap is a whole multiple of it; else 0."""
        if self.tally is None or len(self.tally.values) < 2:
            return 0.0
        gaps = np.diff(self.scale.inverse(self.tally.values))
        unit, commonest = gaps.min(), int(self.tally.shares.argmax())
        if unit <= 1e-9 * gaps.sum() or (self.tied and gaps[max(commonest - 1, 0) :][:2].min() > 1.5 * unit):
            return 0.0
        multiples = gaps / unit
        return float(unit) if np.abs(multiples - np.rint(multiples)).max() < 0.02 else 0.0

    def enough(self, bins: int) -> int:
        """`bins`, or more if that would give each of a few tied values its own cell."""
        if not self.tied or self.tally is None or self.scale is not LINEAR:
            return bins
        values = np.ptp(self.view) / self.step if self.step else len(self.tally.values)
        return max(bins, _MOST_SINGLE_CELLS) if values <= _MOST_SINGLE_CELLS else bins

    def edges(self, bins: int, limits: Floats) -> Floats:
        """About `bins` cells across `limits`, cut between the values that can occur and never through one."""
        even = np.linspace(limits[0], limits[1], bins + 1)
        if self.tally is None or len(values := _within(self.tally.values, limits)) < 2:
            return even
        width = 0 if self.labels and self.step else even[1] - even[0]
        if not self.tied:
            return self._stepped(values[0], values[-1], width, 0) if self.step else even
        if self.step:
            upper = self._stepped(values[0], values[-1], width, 1)[1:]
        else:
            upper = self._between_ties(self.tally, values, width)
        # The lowest value is often a spike of zeros, so it has a cell to itself.
        usual = min(width, upper[1] - upper[0]) if len(upper) > 1 else width
        return np.append(upper[0] - max(2 * (upper[0] - values[0]), usual), upper)

    def _stepped(self, first: float, last: float, width: float, in_first: int) -> Floats:
        """The edges of cells of whole steps. The first holds `in_first` values, or if 0 as many as fit."""
        lowest = self.scale.inverse(np.array(first))
        top = lowest + self.step * ((in_first or self._steps_in(first, width)) - 1)
        edges = [first - (float(self.scale.forward(lowest + self.step)) - first) / 2]
        while edges[-1] < last:
            edges.append(float(self.scale.forward(np.array([top, top + self.step])).mean()))
            top = top + self.step * self._steps_in(edges[-1], width)
        return np.array(edges)

    def _steps_in(self, start: float, width: float) -> int:
        return max(1, round(np.ptp(self.scale.inverse(np.array([start, start + width]))) / self.step))

    def _between_ties(self, tally: Tally, values: Floats, width: float) -> Floats:
        """Even upper edges, except that one between two repeated values moves to their midpoint."""
        start = values[0] + min(width, values[1] - values[0]) / 2
        edges = start + width * np.arange(np.ceil((values[-1] - start) / width + 0.25) + 1)
        above = np.minimum(np.searchsorted(tally.values, edges), len(tally.values) - 1)
        repeated = tally.shares * self.size > 2.5
        between = repeated[above] & repeated[above - 1] & (edges < tally.values[-1])
        moved = np.where(between, (tally.values[above] + tally.values[above - 1]) / 2, edges)
        return np.asarray(np.unique(moved))


def _within(values: Floats, limits: Floats) -> Floats:
    return np.asarray(values[(values >= limits[0]) & (values <= limits[1])])
