"""What a figure is about, before anything is drawn: rows of data, or a distribution."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from covary.data.arrays import Array, Bools, Floats
from covary.data.errors import DataError, check_choice
from covary.distributions.distribution import Distribution
from covary.distributions.histogram import Histogram
from covary.distributions.information import aligned
from covary.distributions.kde import KDE
from covary.distributions.mixture import Mixture
from covary.distributions.normal import Normal
from covary.plot.scales import LINEAR
from covary.plot.variable import Variable

#: A distribution, or the name of a family to fit.
Model: TypeAlias = Distribution | str
_FAMILIES: dict[str, Any] = {"normal": Normal, "mixture": Mixture, "kde": KDE, "histogram": Histogram}


@dataclass(frozen=True, eq=False)
class Scene:
    """Variables with either `points` or a `distribution`.

    Attributes:
        points: (n, d) values on each variable's scale; (0, d) for a distribution.
        groups: The rows of each named group, if there are groups.
        grouping: What the groups are groups of.
        dropped: What rows were left out, one sentence each.
    """

    variables: tuple[Variable, ...]
    points: Floats
    distribution: Distribution | None = None
    groups: Mapping[str, Bools] = field(default_factory=dict)
    grouping: str = ""
    dropped: tuple[str, ...] = ()

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(variable.name for variable in self.variables)

    @property
    def view(self) -> Floats:
        return np.array([variable.view for variable in self.variables])

    @property
    def tied(self) -> bool:
        return any(variable.tied for variable in self.variables)

    @property
    def has_categories(self) -> bool:
        return any(variable.labels for variable in self.variables)

    @cached_property
    def in_view(self) -> Bools:
        return np.asarray(((self.points >= self.view[:, 0]) & (self.points <= self.view[:, 1])).all(axis=1))

    @property
    def notes(self) -> tuple[str, ...]:
        """What a plot of the view does not show."""
        hidden = np.count_nonzero(
            ((self.points < self.view[:, 0]) | (self.points > self.view[:, 1])).any(axis=1)
        )
        note = (
            f"{hidden:,} of {len(self.points):,} points {'lies' if hidden == 1 else 'lie'} outside the view."
        )
        return (*self.dropped, note) if hidden else self.dropped

    def reaching(self, limits: Floats) -> "Scene":
        """The scene with its view widened to take in these (d, 2) limits."""
        view = np.column_stack([np.minimum(self.view, limits)[:, 0], np.maximum(self.view, limits)[:, 1]])
        wider = (replace(variable, view=ends) for variable, ends in zip(self.variables, view, strict=True))
        return replace(self, variables=tuple(wider))

    def unscaled(self, points: Floats) -> list[Floats]:
        """Points in the data's own units, as one array for each variable."""
        return [variable.scale.inverse(points[..., at]) for at, variable in enumerate(self.variables)]

    def part(self, *kept: int) -> "Scene":
        """Some of the variables, with the rows that have them all."""
        scene = replace(
            self,
            variables=tuple(self.variables[at] for at in kept),
            points=self.points[:, kept],
            distribution=None if self.distribution is None else self.distribution.marginal(kept),
        )
        complete = np.asarray(~np.isnan(scene.points).any(axis=1))
        return scene if complete.all() else scene.rows(complete)

    def rows(self, chosen: Array) -> "Scene":
        groups = {label: members[chosen] for label, members in self.groups.items()}
        return replace(self, points=self.points[chosen], groups=groups)

    def each_group(self) -> dict[str, "Scene"]:
        """A scene for each group, or the whole under no name."""
        plain = replace(self, groups={})
        return {label: plain.rows(members) for label, members in self.groups.items()} or {"": self}

    @cached_property
    def density(self) -> Distribution:
        """The distribution if there is one; else a histogram of tied data, and a KDE of any other."""
        if self.distribution is not None:
            return self.distribution
        if not self.tied:
            return self.fitted("kde")
        # Cells are coarse enough to hold several rows each, and follow no limits that the user chose.
        bins = max(10, round(2.2 * len(self.points) ** 0.25))
        edges = []
        for variable, column in zip(self.variables, self.points.T, strict=True):
            inner = variable.edges(bins, variable.span)
            ends = min(inner[0], column.min()), max(inner[-1], column.max())
            edges.append(np.union1d(inner, ends))
        return self.histogram(edges)

    @cached_property
    def has_density(self) -> bool:
        """False for data that is too scarce, constant or on a line, which can still be shown as it is."""
        try:
            return (self.distribution is not None or len(self.points) > 0) and self.density is not None
        except DataError:
            return False

    def fitted(self, model: Model | None) -> Distribution:
        """The distribution that a `model=` argument stands for, over these variables."""
        if model is None:
            return self.density
        if isinstance(model, Distribution):
            if any(variable.scale is not LINEAR for variable in self.variables):
                raise DataError(
                    "A distribution has its own units, so it does not go with scale=. Name a family, as in "
                    "model='normal', or transform the data as for the fit."
                )
            return _matched(model, self.names)
        check_choice("model", model, _FAMILIES)
        self.need_data(f"model={model!r}")
        fit: Distribution = _FAMILIES[model].fit(self.columns)
        return fit

    def histogram(self, edges: Sequence[Floats]) -> Histogram:
        return Histogram.fit(self.columns, bins=dict(zip(self.names, edges, strict=True)))

    @property
    def columns(self) -> dict[str, Floats]:
        return dict(zip(self.names, self.points.T, strict=True))

    def need_data(self, what: str) -> None:
        if self.distribution is not None:
            raise DataError(f"{what} needs data, not a distribution; draw some with its sample method.")

    def need_family(self, model: Model | None) -> None:
        if self.groups and isinstance(model, Distribution):
            raise DataError("With by=, each group gets its own fit, so name a family, as in model='normal'.")


def _matched(model: Distribution, names: Sequence[str]) -> Distribution:
    return model.marginal(names) if set(names) <= set(model.names) else aligned(model, names)
