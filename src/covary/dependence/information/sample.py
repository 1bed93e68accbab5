"""The rows that information is estimated from, and what every estimator does with them."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from covary.data.arrays import Bools, Floats
from covary.data.errors import DataError
from covary.data.names import preview, unique_names
from covary.data.table import Table
from covary.dependence.information.scores import group_rows
from covary.distributions.estimate import Estimate

_FEWEST_ROWS = 4
_FEWEST_IN_STRATUM = 4
_Z95 = 1.959963984540054


class Blocks(NamedTuple):
    """The positions of each argument's columns."""

    x: list[int]
    y: list[int]
    given: list[int]


@dataclass(frozen=True)
class Sample:
    """The complete rows of x, y and the covariates side by side, without constant columns."""

    values: Floats
    names: tuple[str, ...]
    categorical: Bools
    blocks: Blocks

    @property
    def size(self) -> int:
        return len(self.values)

    @property
    def held(self) -> Bools:
        """Which columns are covariates."""
        return np.arange(len(self.names)) >= len(self.blocks.x) + len(self.blocks.y)

    def varying(self, rows: Floats) -> "Sample":
        """A sample of these rows of the same variables, without those that are constant in them."""
        kept = (rows != rows[0]).any(axis=0).nonzero()[0].tolist()
        if len(kept) == len(self.names):
            return Sample(rows, self.names, self.categorical, self.blocks)
        blocks = Blocks(*([kept.index(at) for at in block if at in kept] for block in self.blocks))
        return Sample(rows[:, kept], tuple(self.names[at] for at in kept), self.categorical[kept], blocks)

    def limits(self, value: float, variance: float) -> tuple[float, float]:
        """The 95% interval. First-order variances vanish at independence, where errors are about 1 / n."""
        reach = _Z95 * math.sqrt(variance + self.size**-2)
        return value - reach, value + reach

    def estimate(
        self, value: float, method: str, low: float, high: float, *, at_ceiling: bool = False
    ) -> Estimate:
        """The result, moved into the range that information can have."""
        low, high = min(low, value), max(high, value)
        error = (high - low) / (2 * _Z95)
        interval = (max(low, 0.0), math.inf if at_ceiling else max(high, _Z95 * error))
        return Estimate(max(value, 0.0), method, error, interval, n=self.size, at_ceiling=at_ceiling)


def complete_sample(x: Table, y: Table, given: Table | None) -> Sample:
    """Drop incomplete rows and constant columns, and refuse what is then too little to estimate from."""
    tables = [x, y] if given is None else [x, y, given]
    columns = np.concatenate([table.values.T for table in tables])
    variables = [
        (side, name, name in table.levels) for side, table in enumerate(tables) for name in table.names
    ]
    gaps = np.isnan(columns)
    if gaps.any():
        columns = columns.compress(~gaps.any(axis=0), axis=1)
    if columns.shape[1] < _FEWEST_ROWS:
        names = preview([name for _, name, _ in variables])
        raise DataError(
            f"Only {columns.shape[1]} rows have values for all of {names}; {_FEWEST_ROWS} are needed."
        )
    sample = Sample(
        columns.T,
        unique_names(name for _, name, _ in variables),
        np.array([categorical for _, _, categorical in variables]),
        Blocks(*([at for at, variable in enumerate(variables) if variable[0] == side] for side in range(3))),
    ).varying(columns.T)
    _check_groups(sample)
    return sample


def _check_groups(sample: Sample) -> None:
    """Categories say something only about rows that share them."""
    for block, fewest in zip(sample.blocks, (2, 2, _FEWEST_IN_STRATUM), strict=True):
        columns = [at for at in block if sample.categorical[at]]
        if not columns:
            continue
        sizes = group_rows(sample.values[:, columns].T)[1]
        if 2 * sizes[sizes < fewest].sum() > sample.size:
            raise DataError(
                f"The levels of {preview([sample.names[at] for at in columns])} split {sample.size:,} rows "
                f"into {len(sizes):,} groups, leaving most in groups of fewer than {fewest}. Merge levels or "
                "leave a variable out; if it is a quantity, pass it as numbers."
            )
