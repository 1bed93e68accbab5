"""Histograms: densities that are constant within the cells of a grid."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, reduce
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from covary.data.arrays import Data, Floats
from covary.data.errors import DataError
from covary.data.names import positions, preview
from covary.distributions.arguments import as_names, as_number, frozen
from covary.distributions.contingency import Labels, read_table
from covary.distributions.contours import Outline
from covary.distributions.distribution import Distribution
from covary.distributions.estimate import CLOSED_FORM, Estimate
from covary.distributions.histogram_bins import MOST_CELLS, as_edges, choose_edges
from covary.distributions.levels import LevelSet
from covary.distributions.observations import as_observations
from covary.numerics import cells
from covary.numerics.binning import count_cells, locate
from covary.numerics.polygon import Polygon


class Histogram(Distribution):
    """A density that spreads each cell's mass evenly. Make one with `fit` or `from_table`.

    A bin holds its lower edge, and the last bin its upper edge too. Every derived quantity is exact.

    Attributes:
        counts: The weight in each cell, with any pseudocount; one array axis per variable.
        edges: Each variable's bin edges.
        labels: For each variable, the text labels of a contingency table's cells, or None.
        outside: The weight of the rows that fell outside the edges. They are not part of the density.
    """

    family = "histogram"

    def __init__(
        self,
        counts: Floats,
        edges: Iterable[Floats],
        names: Sequence[str],
        notes: Sequence[str] = (),
        labels: Iterable[Labels] | None = None,
        outside: float = 0.0,
    ) -> None:
        super().__init__(names, notes)
        self.counts, self.edges, self.outside = frozen(counts), tuple(map(frozen, edges)), outside
        self.labels = (None,) * len(names) if labels is None else tuple(labels)
        if self.counts.shape != tuple(len(axis) - 1 for axis in self.edges):
            raise DataError(
                f"A table of shape {self.counts.shape} needs one more edge than cells along each axis."
            )

    @classmethod
    def fit(
        cls,
        data: Data,
        *,
        bins: Any = "auto",
        range: Any = None,
        pseudocount: float = 0.0,
        weights: ArrayLike | None = None,
        counts: ArrayLike | None = None,
    ) -> Self:
        """Count the complete rows of `data` in cells.

        Args:
            bins: "auto", a number of even bins, or a list of edges: one for all variables, one for each, or
                by name. "auto" uses Scott's (1992) width at a robust scale, and covers every row.
            range: (low, high) for all variables, for each, or by name. Rows outside are counted in `outside`.
            pseudocount: Added to each cell's count, so that no cell has zero probability.
            weights: Each row's importance, or the column that holds it; scaled to a mean of 1.
            counts: How many times each row was seen, or the column that holds that.

        Example:
            >>> Histogram.fit([0.5, 1.5, 1.6], bins=[0, 1, 2]).counts
            array([1., 2.])
        """
        rows, edges = choose_edges(as_observations(data, weights=weights, counts=counts), bins, range)
        table, outside, finite = count_cells(rows.values, edges, rows.weights)
        # Counting first spares clean data a scan for gaps, which would take as long again.
        if not finite:
            rows = rows.complete()
            table, outside, _ = count_cells(rows.values, edges, rows.weights)
        if not table.any():
            raise DataError("Every row lies outside the bins; widen range= or the edges.")
        seen = len(rows.values) if rows.counts is None else rows.counts.sum()
        per_weight, notes = seen / rows.total, rows.notes
        if outside:
            notes += (
                f"Left out {outside * per_weight:,.10g} of {seen:,.10g} rows that lie outside the bins.",
            )
        return cls(
            table * per_weight + _as_pseudocount(pseudocount),
            edges,
            rows.names,
            notes,
            None,
            outside * per_weight,
        )

    @classmethod
    def from_table(
        cls, table: Any, *, edges: Any = None, names: Sequence[str] | None = None, pseudocount: float = 0.0
    ) -> Self:
        """The distribution of a contingency table of counts or probabilities, with one axis per variable.

        Without `edges`, cell i is the unit interval round i, so `pdf` gives probabilities and `entropy` is
        the discrete one. A pandas table's numbers or intervals place its cells, and its totals are set aside.
        """
        read = read_table(table)
        chosen = as_names(read.names if names is None else names, read.counts.ndim)
        if edges is not None:
            edges = [edges] if len(chosen) == 1 and np.ndim(edges) < 2 else edges
            if not np.iterable(edges) or len(list(edges)) != len(chosen):
                raise DataError(f"edges= needs one list for each of {preview(chosen)}.")
        cuts = read.edges if edges is None else map(as_edges, chosen, edges)
        return cls(read.counts + _as_pseudocount(pseudocount), cuts, chosen, read.notes, read.labels)

    @cached_property
    def masses(self) -> Floats:
        """Each cell's probability."""
        return frozen(self.counts / self.counts.sum())

    @cached_property
    def density(self) -> Floats:
        """The density within each cell."""
        return frozen(self.masses / self._volumes)

    @cached_property
    def centres(self) -> tuple[Floats, ...]:
        """The middle of each variable's bins."""
        return tuple(frozen((axis[:-1] + axis[1:]) / 2) for axis in self.edges)

    @cached_property
    def margins(self) -> tuple[Floats, ...]:
        """Each variable's margin sums: `counts` added up over all the others."""
        return tuple(frozen(self._summed([at])) for at, _ in enumerate(self.names))

    def condition(self, given: Mapping[Any, Any]) -> Distribution:
        """The distribution of the other variables within the bins that have these values or labels."""
        if hasattr(given, "items"):
            given = {key: self._placed(key, value) for key, value in given.items()}
        return super().condition(given)

    def level_set(self, mass: float | None = None, *, density: float | None = None) -> LevelSet:
        """The fewest cells that hold `mass`. Cells of equal density go in together, so it may hold more."""
        region = super().level_set(mass, density=density)
        return replace(region, mass=1 - float(self._mass_below(np.array([region.log_density]))[0]))

    def _logpdf(self, points: Floats) -> Floats:
        bins = [locate(axis, column) for axis, column in zip(self.edges, points.T, strict=True)]
        return np.where(np.min(bins, axis=0) >= 0, self._log_density[tuple(bins)], -np.inf)

    def _from_uniform(self, uniform: Floats) -> Floats:
        cumulative = np.cumsum(self.counts)
        bins = np.unravel_index(
            np.searchsorted(cumulative, uniform[:, 0] * cumulative[-1]), self.counts.shape
        )
        placed = zip(self.edges, bins, uniform[:, 1:].T, strict=True)
        return np.column_stack([axis[at] + share * np.diff(axis)[at] for axis, at, share in placed])

    def _marginal(self, kept: list[int]) -> Distribution:
        return self._of(self._summed(kept), kept)

    def _condition(self, kept: list[int], given: list[int], values: Floats) -> Distribution | None:
        bins = tuple(int(locate(self.edges[at], value)) for at, value in zip(given, values, strict=True))
        counts = self.counts.transpose(given + kept)[bins]
        return self._of(counts, kept) if min(bins) >= 0 and counts.any() else None

    def _product(self, blocks: list[list[int]]) -> Distribution:
        joint = reduce(np.multiply.outer, (self._summed(block) / self.counts.sum() for block in blocks))
        order = np.argsort(np.concatenate(blocks))
        return self._of(joint.transpose(order) * self.counts.sum(), list(range(self.dimensions)))

    def _support(self) -> Floats:
        filled = map(np.flatnonzero, self.margins)
        return np.array(
            [(axis[at[0]], axis[at[-1] + 1]) for axis, at in zip(self.edges, filled, strict=True)]
        )

    def _moments(self) -> tuple[Floats, Floats]:
        total = self.counts.sum()
        mean = (
            np.array([margin @ centres for margin, centres in zip(self.margins, self.centres, strict=True)])
            / total
        )
        offsets = [centres - middle for centres, middle in zip(self.centres, mean, strict=True)]
        cov = np.empty((self.dimensions, self.dimensions))
        for i, offset in enumerate(offsets):
            cov[i, i] = self.margins[i] @ (offset**2 + np.diff(self.edges[i]) ** 2 / 12)
            for j in range(i):
                cov[i, j] = cov[j, i] = offset @ self._summed([i, j]) @ offsets[j]
        return mean, cov / total

    def _log_probability(self, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
        with np.errstate(divide="ignore"):
            return np.log(cells.box_masses(self.masses, self.edges, lower, upper)), np.full(len(lower), 1e-13)

    def _polygon_probability(self, polygon: Polygon) -> tuple[float, float]:
        return float(np.clip(cells.enclosed_mass(self.masses, self.edges, *polygon.boundary()), 0, 1)), 1e-13

    def _quantile(self, shares: Floats) -> Floats:
        (edges,), cumulative = self.edges, np.cumsum(self.masses)
        at = np.searchsorted(cumulative, shares * cumulative[-1])
        return edges[at + 1] - (cumulative[at] - shares) / self.density[at]  # type: ignore[no-any-return]

    def _level_holding(self, mass: float) -> float:
        levels, below = self._levels
        return float(levels[np.searchsorted(below[1:-1], 1 - mass + 1e-12, side="right")])

    def _mass_below(self, log_density: Floats) -> Floats:
        levels, below = self._levels
        return below[np.searchsorted(levels, log_density)]

    def _outline(self, log_density: float) -> Outline:
        chosen = self._log_density >= log_density
        return Outline(cells.staircase(chosen, self.edges), float(self._volumes[chosen].sum()))

    def _modes(self) -> Floats:
        return np.column_stack(
            [axis[at] for axis, at in zip(self.centres, cells.peaks(self.density).T, strict=True)]
        )

    def _entropy(self) -> Estimate:
        return Estimate(-special.xlogy(self.masses, self.density).sum(), CLOSED_FORM)

    def _kl(self, other: Distribution) -> Estimate:
        if not isinstance(other, Histogram):
            return super()._kl(other)
        for name, own, theirs in zip(self.names, self.labels, other.labels, strict=True):
            if own and theirs and own != theirs:
                raise DataError(
                    f"The tables label {name!r} differently: {preview(own)} and {preview(theirs)}. "
                    "Make them agree."
                )
        shared = list(map(cells.common_edges, self.edges, other.edges))
        if np.prod([len(axis) - 1.0 for axis in shared]) > MOST_CELLS:
            return super()._kl(other)
        first, second = (cells.regridded(model.masses, model.edges, shared) for model in (self, other))
        return Estimate(max(special.rel_entr(first, second).sum(), 0), CLOSED_FORM)

    def _details(self) -> dict[str, str]:
        return {"bins": " x ".join(map(str, self.counts.shape))}

    def _state(self) -> dict[str, Any]:
        return {"counts": self.counts, "edges": self.edges, "labels": self.labels, "outside": self.outside}

    @classmethod
    def _from_state(cls, state: Mapping[str, Any], names: tuple[str, ...], notes: tuple[str, ...]) -> Self:
        labels = [None if text is None else tuple(text) for text in state["labels"]]
        return cls(state["counts"], state["edges"], names, notes, labels, state["outside"])

    @cached_property
    def _volumes(self) -> Floats:
        return reduce(np.multiply.outer, map(cells.widths, self.edges))

    @cached_property
    def _log_density(self) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(self.density)

    @cached_property
    def _levels(self) -> tuple[Floats, Floats]:
        """The distinct log densities, rising, and the mass below each and then below infinity."""
        filled = self.counts > 0
        levels, which = np.unique(self._log_density[filled], return_inverse=True)
        below = np.cumsum(np.r_[0, np.bincount(which, self.masses[filled])])
        return levels, below / below[-1]

    def _summed(self, kept: list[int]) -> Floats:
        others = tuple(at for at in range(self.dimensions) if at not in kept)
        summed: Floats = self.counts.sum(axis=others)
        return summed.transpose(np.argsort(np.argsort(kept)))

    def _of(self, counts: Floats, kept: list[int]) -> "Histogram":
        edges, labels = [self.edges[at] for at in kept], [self.labels[at] for at in kept]
        return Histogram(counts, edges, self._names_at(kept), labels=labels)

    def _placed(self, key: Any, value: Any) -> Any:
        """A cell's label as the cell's middle; any other value as it is."""
        (at,) = positions(self.names, key)
        labels = self.labels[at]
        if labels is None or not isinstance(value, str | bool | np.bool_):
            return value
        if str(value) not in labels:
            raise DataError(f"{self.names[at]!r} has no cell {value!r}; the choices are {preview(labels)}.")
        return self.centres[at][labels.index(str(value))]


def _as_pseudocount(value: float) -> float:
    number = as_number("pseudocount=", value)
    if number < 0:
        raise DataError(f"pseudocount={value!r} must be zero or more.")
    return number
