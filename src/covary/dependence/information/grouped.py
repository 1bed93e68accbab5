"""Densities for a mix of categories and numbers: one fit to the numbers for each combination of levels."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from covary.data.arrays import Bools, Floats
from covary.data.errors import DataError
from covary.data.names import preview
from covary.data.table import Table
from covary.dependence.information.sample import Sample
from covary.dependence.information.scores import group_rows
from covary.distributions.distribution import Distribution

Fit = Callable[[Table], Distribution]

# Each group's density is evaluated at draws from all the others.
_MOST_GROUPS, _DRAWS = 200, 100_000
_REMEDY = "Use method='auto', which fits no density."


@dataclass(frozen=True)
class GroupedModel:
    """A sample's rows in groups by their categories, with a density for each group if there are numbers."""

    sample: Sample
    groups: list[Floats]
    densities: list[Distribution]

    def information(self) -> float:
        sample = self.sample
        if not self.densities:
            return float(self.pointwise(sample.values).mean())
        if len(self.groups) == 1:
            return self.densities[0].mutual_information(*sample.blocks).value
        draws = []
        for rows, density in zip(self.groups, self.densities, strict=True):
            draws.append(np.tile(rows[0], (math.ceil(_DRAWS * len(rows) / sample.size), 1)))
            draws[-1][:, ~sample.categorical] = density.sample(len(draws[-1]), rng=0)
        return float(self.pointwise(np.vstack(draws)).mean())

    def pointwise(self, points: Floats) -> Floats:
        """log p(x, y | given) - log p(x | given) - log p(y | given)."""
        return np.asarray(sum(sign * self._logpdf(points, space) for sign, space in self._spaces))

    @property
    def linking_parameters(self) -> int:
        """How many more parameters a normal for each group has than it would under independence."""
        total = 0
        for sign, space in self._spaces:
            labels, numbers = self._by_kind(space)
            cells = len({tuple(rows[0, labels]) for rows in self.groups})
            total += sign * cells * math.comb(len(numbers) + 2, 2)
        return max(total, 0)

    @property
    def _spaces(self) -> list[tuple[int, list[int]]]:
        x, y, given = self.sample.blocks
        return [(1, x + y + given), (1, given), (-1, x + given), (-1, y + given)]

    def _by_kind(self, space: list[int]) -> tuple[list[int], list[int]]:
        categorical = self.sample.categorical
        return [at for at in space if categorical[at]], [at for at in space if not categorical[at]]

    def _logpdf(self, points: Floats, space: list[int]) -> Floats:
        labels, numbers = self._by_kind(space)
        total = np.full(len(points), -np.inf)
        for group, rows in enumerate(self.groups):
            alike = np.flatnonzero((points[:, labels] == rows[0, labels]).all(axis=1))
            term: Floats = np.full(len(alike), math.log(len(rows) / self.sample.size))
            if numbers:
                marginal = self.densities[group].marginal(self.sample.names[at] for at in numbers)
                term += marginal.logpdf(points[alike][:, numbers])
            total[alike] = np.logaddexp(total[alike], term)
        return total


def fit_strata(sample: Sample, fit: Fit) -> list[GroupedModel]:
    """A model for each combination of categorical covariates within which both x and y vary."""
    strata = [sample.varying(rows) for rows in _split(sample, sample.categorical & sample.held)]
    return [_fit_groups(stratum, fit) for stratum in strata if stratum.blocks.x and stratum.blocks.y]


def _split(sample: Sample, columns: Bools) -> list[Floats]:
    if not columns.any():
        return [sample.values]
    groups, sizes = group_rows(sample.values[:, columns].T)
    return np.split(sample.values[np.argsort(groups, kind="stable")], np.cumsum(sizes)[:-1])


def _fit_groups(sample: Sample, fit: Fit) -> GroupedModel:
    groups, numeric = _split(sample, sample.categorical), np.flatnonzero(~sample.categorical)
    names = tuple(sample.names[at] for at in numeric)
    if len(groups) > _MOST_GROUPS:
        raise DataError(f"The categories form {len(groups):,} groups; the limit is {_MOST_GROUPS}. {_REMEDY}")
    densities = []
    for rows in groups if names else ():
        numbers = rows[:, numeric]
        # With a line through its rows, or a spike, a group would seem to carry any amount of information.
        if len(rows) <= len(names) + 1 or (numbers == numbers[0]).all(axis=0).any():
            raise DataError(
                f"A group of {len(rows):,} rows has too few distinct values of {preview(names)} for a "
                f"density. {_REMEDY}"
            )
        densities.append(fit(Table(numbers, names)))
    return GroupedModel(sample, groups, densities)
