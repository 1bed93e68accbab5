"""Groups of rows within which the covariates are nearly constant."""

import heapq
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import special

from covary.data.arrays import Array, Floats, Ints
from covary.data.errors import DataError
from covary.data.names import preview
from covary.data.table import Table

#: The name of the covariate that holds sequencing depth.
DEPTH = "sequencing depth"
MOST_STRATA = 5_000
#: A stratum of this many rows can fill all sixteen bins.
FULL_STRATUM = 16
_FEWEST_FOR_SLOPE, _FEWEST_FOR_STEPS = 6, 600
_FEWEST_FOR_FULL_STRATA, _FEWEST_FOR_CURVES = 112, 12
_MOST_CODES, _MOST_NUMBERED_GROUPS = 10, 400


class Strata(NamedTuple):
    """How covariates are held fixed. With none, all rows form one stratum.

    Attributes:
        of_row: Each row's stratum.
        sizes: The number of rows in each stratum.
        trends: (rows, continuous covariates), centred and orthonormal within each stratum.
        spent: The degrees of freedom that fitting costs in each stratum, besides its mean.
    """

    of_row: Ints
    sizes: Floats
    trends: Floats
    spent: Floats


class Design(NamedTuple):
    """The strata, and what they were made from.

    Attributes:
        fine: The strata for pairs of which neither variable was detrended. With few rows these are smaller,
            since full ones would leave a steep trend in place.
        groups: Each row's combination of categorical covariates.
        scores: The continuous covariates as normal scores.
        steps: Each row's short run along a lone continuous covariate, if there are rows enough for those.
        blocks: The sets of rows that are each fitted with their own curves.
        doubtful: The covariates that were taken as quantities, though they might be labels.
    """

    strata: Strata
    fine: Strata
    groups: Ints
    scores: Floats
    steps: Ints | None
    blocks: list[Array]
    doubtful: tuple[str, ...]

    @property
    def holds_anything(self) -> bool:
        return len(self.strata.sizes) > 1 or self.scores.shape[1] > 0


def stratify(covariates: Table | None, rows: int) -> Design:
    """Cross the categorical covariates, then cut each group along the continuous ones. No gaps allowed."""
    groups, continuous = _cross(covariates, rows)
    scores = np.column_stack([np.empty((rows, 0)), *map(normal_scores, continuous.values())])
    blocks, cost = _curve_blocks(groups, scores), np.zeros(rows)
    # Depth acts smoothly, but any other covariate may act through a threshold.
    steps = _steps(groups, scores) if covariates and DEPTH not in covariates.names else None
    for block in blocks:
        runs = 0 if steps is None else len(np.unique(steps[block]))
        cost[block] = max(curve_count(len(block), scores.shape[1]), runs) / len(block)
    strata = fine = _as_strata(_split(groups, scores, FULL_STRATUM), scores, cost)
    if scores.size and np.median(np.bincount(groups)[groups]) < _FEWEST_FOR_FULL_STRATA:
        fine = _as_strata(_split(groups, scores, FULL_STRATUM // 2), scores, cost)
    if covariates is not None:
        _check_room(covariates.names, strata.sizes, strata.spent)
    doubtful = tuple(
        name
        for name, values in continuous.items()
        if name != DEPTH and _are_whole(values) and len(np.unique(values)) <= 0.6 * rows
    )
    return Design(strata, fine, groups, scores, steps, blocks, doubtful)


def _as_strata(members: list[Array], scores: Floats, cost: Floats) -> Strata:
    """`cost` is each row's share of the degrees of freedom that detrending takes."""
    sizes = np.array([len(member) for member in members], dtype=np.float64)
    of_row, trends = np.empty(len(scores), dtype=np.int64), np.zeros_like(scores)
    spent = np.array([cost[member].sum() for member in members])
    for stratum, member in enumerate(members):
        of_row[member] = stratum
        if scores.size and len(member) >= _FEWEST_FOR_SLOPE * scores.shape[1]:
            basis = orthonormal(scores[member] - scores[member].mean(axis=0))
            trends[member, : basis.shape[1]] = basis
            spent[stratum] = max(spent[stratum], basis.shape[1])
    return Strata(of_row, sizes, trends, spent)


def _cross(covariates: Table | None, rows: int) -> tuple[Ints, dict[str, Floats]]:
    """Each row's combination of the categorical covariates, and the others by name.

    Repeated whole numbers, such as batch 1 to 30, may be labels. Treating a true quantity so is safe too, so
    they are categories for as long as that leaves rows enough.
    """
    groups, continuous = np.zeros(rows, dtype=np.int64), {}
    columns = dict(zip(covariates.names, covariates.to_numpy().T, strict=True)) if covariates else {}
    levels = covariates.levels if covariates else {}
    for name in sorted(columns, key=lambda name: (name not in levels, len(np.unique(columns[name])))):
        distinct, codes = np.unique(columns[name], return_inverse=True)
        crossed, joined = np.unique(groups * len(distinct) + codes, return_inverse=True)
        may_be_labels = len(distinct) <= _MOST_CODES or (name != DEPTH and _are_whole(distinct))
        has_room = len(crossed) <= min(rows / 2, _MOST_NUMBERED_GROUPS)
        if name in levels or len(distinct) <= 2 or (may_be_labels and has_room):
            groups = joined
        else:
            continuous[name] = columns[name]
    return groups, {name: continuous[name] for name in columns if name in continuous}


def _are_whole(values: Floats) -> bool:
    return bool(np.all(values == np.rint(values)))


def _curve_blocks(groups: Ints, scores: Floats) -> list[Array]:
    """The sets of rows that share their curves: each large group, and all the small ones together."""
    if not scores.size:
        return []
    blocks = np.where(np.bincount(groups)[groups] >= _FEWEST_FOR_CURVES * scores.shape[1], groups, -1)
    return [np.flatnonzero(blocks == block) for block in np.unique(blocks)]


def _steps(groups: Ints, scores: Floats) -> Ints | None:
    """Runs of sqrt(rows) / 2 rows: a jump inside one moves the test's z by well under a half."""
    if scores.shape[1] != 1 or len(scores) < _FEWEST_FOR_STEPS:
        return None
    _, codes = np.unique(scores[:, 0], return_inverse=True)
    _, codes, sizes = np.unique(groups * len(scores) + codes, return_inverse=True, return_counts=True)
    middles, in_group = (np.cumsum(sizes) - sizes / 2)[codes], np.bincount(groups)
    parts = np.maximum(np.rint(2 * in_group / np.sqrt(len(scores))), 1)
    shares = (middles - (np.cumsum(in_group) - in_group)[groups]) / in_group[groups]
    runs = (np.cumsum(parts) - parts)[groups] + np.floor(shares * parts[groups])
    return np.unique(runs, return_inverse=True)[1]


def normal_scores(values: Floats) -> Floats:
    """The standard normal quantile of each value's mid-rank."""
    _, codes, sizes = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray(special.ndtri((np.cumsum(sizes) - sizes / 2) / len(values))[codes])


def orthonormal(columns: Floats) -> Floats:
    """An orthonormal basis of the columns' span, without the directions that they barely reach."""
    left, lengths, _ = np.linalg.svd(columns, full_matrices=False)
    return np.asarray(left[:, lengths > 1e-7 * np.sqrt(len(columns))])


def curves(scores: Floats) -> Floats:
    """Smooth functions of the continuous covariates, as many as `curve_count` allows, simplest first."""
    rows, covariates = scores.shape
    products = [one * other for one, other in combinations(scores.T, 2)]
    # Spreading the tails gives them more waves than their share of rows would, since trends bend most there.
    angles = np.pi * special.ndtr(scores / 1.5)
    count = curve_count(rows, covariates)
    waves = [np.cos(order * angles) for order in range(1, count // covariates + 1)]
    return np.column_stack([scores, scores**2, *products, *waves])[:, :count]


def curve_count(rows: int, covariates: int) -> int:
    wanted = covariates * min(round(2.5 * rows ** (1 / 3)), 50) + covariates * (covariates - 1) // 2
    return int(max(covariates, min(wanted, rows // 10)))


def _split(groups: Ints, scores: Floats, fewest: int) -> list[Array]:
    """The rows of each stratum. The one with the most scatter is halved first, as in k-means."""
    members = np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups))[:-1])
    rows, covariates = scores.shape
    if covariates == 0:
        return members
    wanted = min(3 * rows**0.25 * np.sqrt(covariates * len(members)) + len(members) - 1, MOST_STRATA / 5)
    finished: list[Array] = []
    queue: list[tuple[float, int, Array]] = []

    def enqueue(member: Array) -> None:
        scatter = round(float(scores[member].var(axis=0).sum()) * len(member), 6)
        heapq.heappush(queue, (-scatter, int(member[0]), member))

    for member in members:
        enqueue(member)
    last = 0.0
    # Strata of equal scatter are all halved or none is, since only row order could choose among them.
    while queue and (len(queue) + len(finished) < wanted or queue[0][0] == last):
        last, _, member = heapq.heappop(queue)
        halves = _halve(member, scores[member], fewest)
        for half in halves:
            enqueue(half)
        if not halves:
            finished.append(member)
    return finished + [member for *_, member in queue]


def _halve(member: Array, scores: Floats, fewest: int) -> tuple[Array, ...]:
    """Two parts, cut near the mean of the widest covariate that can be cut, or else none."""
    for axis in np.argsort(-scores.var(axis=0).round(9), kind="stable"):
        distinct, sizes = np.unique(scores[:, axis], return_counts=True)
        below = np.cumsum(sizes)[:-1]
        cuts = ((distinct[1:] + distinct[:-1]) / 2)[np.minimum(below, len(member) - below) >= fewest]
        if len(cuts):
            lower = scores[:, axis] < cuts[np.abs(cuts - scores[:, axis].mean()).round(9).argmin()]
            return member[lower], member[~lower]
    return ()


def _check_room(names: tuple[str, ...], sizes: Floats, spent: Floats) -> None:
    left = np.maximum(sizes - 1 - spent, 0).sum()
    if left < max(3, sizes.sum() / 3):
        raise DataError(
            f"Holding {preview(names)} fixed leaves too few rows in each stratum ({sizes.sum():,.0f} rows in "
            f"{len(sizes):,}). Hold fewer covariates fixed, or merge their levels."
        )
    if len(sizes) > MOST_STRATA:
        raise DataError(
            f"Holding {preview(names)} fixed makes {len(sizes):,} strata, and the limit is {MOST_STRATA:,}. "
            "Hold fewer covariates fixed, or merge their levels."
        )
