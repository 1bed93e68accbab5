"""The data as automatic bandwidths and bins see it, so that outliers and ties do not mislead them."""

from dataclasses import dataclass, replace

import numpy as np

from covary.data.arrays import Floats
from covary.data.errors import DataError
from covary.distributions.observations import Observations
from covary.numerics.bulk import Tally, bulk_covariance, row_groups
from covary.numerics.covariance import Covariance

# A repeated value matters once it holds this many times 1 / sqrt(n) of the weight.
_SPIKE_SHARE = 0.5
# With fewer distinct values, a variable is discrete and a frequent value is no spike.
_FEWEST_BESIDE_SPIKE = 12


@dataclass(frozen=True, eq=False)
class Bulk:
    """A summary of complete rows.

    Attributes:
        rows: The rows, with spikes (such as the zeros of a zero-inflated variable) weighed down.
        tallies: Each variable's distinct values among them.
        cov: Their covariance, with far rows weighed down.
        resolution: The step that each variable was rounded to, or 0.
        size: How many independent rows they are worth. Unrounded rows that repeat are copies, not evidence.
        kept: The share of the weight that levelling the spikes left.
    """

    rows: Observations
    tallies: list[Tally]
    cov: Floats
    resolution: Floats
    size: float
    kept: float

    @classmethod
    def of(cls, rows: Observations) -> "Bulk":
        """Summarise rows, refusing those that have no density."""
        total, tallies = rows.total, _tallies(rows)
        cov = bulk_covariance(rows.values, rows.weights, tallies)
        require_spread(rows, cov)
        tied = [len(tally.values) < len(rows.values) or rows.counts is not None for tally in tallies]
        levelled = _levelled(rows, tallies)
        if levelled is not rows:
            others = _tallies(levelled)
            rest = bulk_covariance(rows.values, levelled.weights, others)
            if not Covariance(rest).singular:
                rows, tallies, cov = levelled, others, rest
        resolution = np.array(
            [tally.resolution() if ties else 0 for tally, ties in zip(tallies, tied, strict=True)]
        )
        size = rows.size
        if all(tied) and not resolution.all():
            shares = np.bincount(row_groups(rows.values), rows.shares)
            size = min(size, 1 / float(shares @ shares))
        return cls(rows, tallies, cov, resolution, max(size, 2), rows.total / total)

    @property
    def median(self) -> Floats:
        return np.array([tally.median for tally in self.tallies])


def require_spread(rows: Observations, cov: Floats) -> None:
    """Refuse rows that lie in a subspace, where no density exists to estimate."""
    covariance = Covariance(cov, rows.names)
    if not covariance.singular:
        return
    remedy = "or set the bandwidth or bins yourself"
    count, width = rows.values.shape
    if count <= width:
        raise DataError(
            f"A density of {rows.named([True] * width)} needs over {width} rows, not {count}. "
            f"Add rows, {remedy}."
        )
    if not covariance.sd.all():
        raise DataError(
            f"No density exists: {rows.named(covariance.sd == 0)} is constant. Leave it out, {remedy}."
        )
    raise DataError(
        f"No density exists: {rows.named(covariance.degenerate)} are in an exact linear relation. Leave one "
        f"of them out, {remedy}."
    )


def _tallies(rows: Observations) -> list[Tally]:
    return [Tally.of(column, rows.weights) for column in rows.values.T]


def _levelled(rows: Observations, tallies: list[Tally]) -> Observations:
    least = (_SPIKE_SHARE * np.sqrt(rows.size) + 2) / rows.size
    heaviest = 1 / rows.total if rows.importance is None else rows.importance.max() / rows.total
    levelled = rows
    for column, tally in zip(rows.values.T, tallies, strict=True):
        if len(tally.values) < _FEWEST_BESIDE_SPIKE:
            continue
        for value, factor in zip(*tally.spikes(max(least, 1.5 * heaviest)), strict=True):
            factors = np.where(column == value, factor, 1)
            levelled = replace(
                levelled, counts=factors if levelled.counts is None else levelled.counts * factors
            )
    return levelled
