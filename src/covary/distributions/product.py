"""Independent distributions side by side: the product of a distribution's marginals."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np

from covary.data.arrays import Floats
from covary.data.errors import DataError
from covary.data.names import positions
from covary.distributions.arguments import as_names
from covary.distributions.distribution import Distribution
from covary.distributions.estimate import Estimate
from covary.distributions.grids import mesh


class Product(Distribution):
    """The joint distribution of independent `parts`, of any families. `names` orders their variables."""

    family = "product"

    def __init__(self, parts: Iterable[Distribution], names: Sequence[str] | None = None) -> None:
        self.parts = tuple(parts)
        if not self.parts or not all(isinstance(part, Distribution) for part in self.parts):
            raise DataError("A product needs a list of one or more distributions.")
        own = as_names(
            (name for part in self.parts for name in part.names), sum(part.dimensions for part in self.parts)
        )
        super().__init__(as_names(own if names is None else names, len(own)))
        self._columns = [positions(self.names, part.names) for part in self.parts]
        self._order = np.argsort(np.concatenate(self._columns))

    def _logpdf(self, points: Floats) -> Floats:
        return np.sum([part._logpdf(points[:, at]) for part, at in self._placed()], axis=0)  # type: ignore[no-any-return]

    def _from_uniform(self, uniform: Floats) -> Floats:
        shares = np.split(uniform, np.cumsum([part._uniforms_needed for part in self.parts])[:-1], axis=1)
        return np.hstack([part._from_uniform(u) for part, u in zip(self.parts, shares, strict=True)])[
            :, self._order
        ]

    def _marginal(self, kept: list[int]) -> Distribution:
        names = self._names_at(kept)
        chosen = [(part, [name for name in names if name in part.names]) for part in self.parts]
        return _joined([part.marginal(own) for part, own in chosen if own], names)

    def _condition(self, kept: list[int], given: list[int], values: Floats) -> Distribution | None:
        fixed, parts = dict(zip(given, values, strict=True)), []
        for part, columns in self._placed():
            known = [at for at, column in enumerate(columns) if column in fixed]
            free = [at for at, column in enumerate(columns) if column not in fixed]
            own = np.array([fixed[columns[at]] for at in known])
            if not free:
                if part._logpdf(own[None])[0] == -np.inf:
                    return None
                continue
            sliced = part._condition(free, known, own) if known else part
            if sliced is None:
                return None
            parts.append(sliced)
        return _joined(parts, self._names_at(kept))

    def _state(self) -> dict[str, Any]:
        return {"parts": self.parts}

    @classmethod
    def _from_state(cls, state: Mapping[str, Any], names: tuple[str, ...], notes: tuple[str, ...]) -> Self:
        return cls(state["parts"], names)

    @property
    def _uniforms_needed(self) -> int:
        return sum(part._uniforms_needed for part in self.parts)

    @property
    def _rank(self) -> int:
        return sum(part._rank for part in self.parts)

    def _support(self) -> Floats:
        return np.vstack([part._support() for part in self.parts])[self._order]

    def _extent(self) -> Floats:
        return np.vstack([part._extent() for part in self.parts])[self._order]

    def _details(self) -> dict[str, str]:
        return {"independent parts": str(len(self.parts))}

    def _moments(self) -> tuple[Floats, Floats]:
        mean, cov = np.empty(self.dimensions), np.zeros((self.dimensions, self.dimensions))
        for part, at in self._placed():
            mean[at], cov[np.ix_(at, at)] = part.mean, part.cov
        return mean, cov

    def _log_probability(self, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
        logs, errors = np.sum(
            [part._log_probability(lower[:, at], upper[:, at]) for part, at in self._placed()], axis=0
        )
        return logs, errors

    def _grid_density(self, axes: Sequence[Floats]) -> Floats:
        density = np.ones(())
        for part, columns in self._placed():
            density = np.multiply.outer(density, part._grid_density([axes[at] for at in columns]))
        return density.transpose(self._order)

    def _modes(self) -> Floats:
        each = [part._modes() for part in self.parts]
        choices = mesh([np.arange(float(len(points))) for points in each]).astype(int)
        return np.hstack([points[rows] for points, rows in zip(each, choices.T, strict=True)])[:, self._order]

    def _entropy(self) -> Estimate:
        each = [part.entropy() for part in self.parts]
        roughest = max(each, key=lambda entropy: entropy.uncertainty)
        return Estimate(sum(map(float, each)), roughest.method, sum(entropy.uncertainty for entropy in each))

    def _placed(self) -> Iterator[tuple[Distribution, list[int]]]:
        return zip(self.parts, self._columns, strict=True)


def _joined(parts: list[Distribution], names: tuple[str, ...]) -> Distribution:
    return parts[0].marginal(names) if len(parts) == 1 else Product(parts, names)
