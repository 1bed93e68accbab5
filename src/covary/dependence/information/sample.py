"""The rows that information is estimated from, and what every estimator does with them."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from covary.data.arrays import Bools, Floats
from covary.data.errors import DataError
from covary.data.names import preview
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
    names: list[str]
    categorical: Bools
    blocks: Blocks

    @property
    def size(self) -> int:
        return len(self.values)

    @property
    def held(self) -> Bools:
        """Which columns are covariates."""
        return np.arange(len(self.names)) >= len(self.blocks.x) + len(self.blocks.y)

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
    varying = (columns != columns[:, :1]).any(axis=1).nonzero()[0]
    kept = [variables[at] for at in varying]
    sample = Sample(
        columns[varying].T,
        [name for _, name, _ in kept],
        np.array([categorical for _, _, categorical in kept], bool),
        Blocks(*([at for at, variable in enumerate(kept) if variable[0] == side] for side in range(3))),
    )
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
