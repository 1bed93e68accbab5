"""Pointwise information from nearest neighbours, with ties handled without jitter.

For the ball that reaches a row's k-th neighbour in the joint space, the term is
psi(k) - psi(n_xz) - psi(n_yz) + psi(n_z), where each n counts the rows inside the ball in that subspace
(Kraskov, Stoegbauer and Grassberger, 2004; Frenzel and Pompe, 2007). When tied rows lie on its surface,
we average over every order in which they could enter it. The terms then have mean zero under independence
for discrete, continuous and mixed variables alike.
"""

import math
from typing import NamedTuple

import numpy as np

from covary.data.arrays import Array, Floats, Ints
from covary.dependence.information.scores import QUANTUM, Scores, distinct_rows, workers_for
from covary.dependence.information.tree import Tree, build_tree, count_within, neighbour_distances
from covary.numerics.jit import inline, kernel
from covary.numerics.threads import thread_map

_CELLS_PER_LEVEL = 3
# Opens the lower end of an interval. It is less than the step from any distance to the next float32.
_NUDGE = QUANTUM * 2.0**-26


class Terms(NamedTuple):
    """Pointwise information at each distinct point of the joint space."""

    values: Floats  # (len(ks), points)
    rows: Ints  # a row that lies on each point
    repeats: Array  # how many rows do


def neighbour_terms(x: list[Scores], y: list[Scores], z: list[Scores], ks: Ints) -> Terms:
    """The terms of I(x; y | z) for each of the increasing neighbour counts `ks`."""
    columns, total = x + y + z, len(x[0].codes)
    joint, rows = _tree(columns)
    radii = neighbour_distances(joint)[ks]
    psi, tied = _digamma_table(total), any(column.has_ties for column in columns)
    if tied:
        radii = np.vstack([radii, np.maximum(np.nextafter(radii, np.inf), QUANTUM / 2)])
        joint_counts = count_within(joint, joint.points, radii)

    def mean_psi(space: list[Scores]) -> Floats:
        # With no columns, all rows are at distance zero.
        counts = _count(space, rows, radii) if space else np.int32(total) * (radii > 0)
        return _mean_psi(counts, joint_counts if tied else counts, ks, psi)

    terms, with_y = thread_map(mean_psi, [x + z, y + z], workers_for(total))
    terms += with_y
    np.subtract(psi[ks, None] + (mean_psi(z) if z or tied else psi[total]), terms, out=terms)
    return Terms(terms, rows, joint.repeats)


def _tree(columns: list[Scores]) -> tuple[Tree, Ints]:
    """A tree of the distinct points, and a row that lies on each."""
    rows, repeats = distinct_rows(columns)
    caps = np.array([column.cap for column in columns], np.float32)
    tree = build_tree(_points(columns, rows), repeats.astype(np.int32), caps)
    return tree, rows[tree.order]


def _points(columns: list[Scores], rows: Ints) -> Array:
    return np.array([column.values.take(rows) for column in columns])


def _count(space: list[Scores], rows: Ints, radii: Array) -> Array:
    queries, first = _points(space, rows), space[0]
    if len(space) > 1 or first.categorical:
        return count_within(_tree(space)[0], queries, radii)
    counts = np.empty(radii.shape, np.int32)
    _count_on_line(first.positions, first.sizes, queries[0], radii, counts)
    return counts


@kernel
def _mean_psi(counts: Array, joint_counts: Array, ks: Ints, psi: Floats) -> Floats:
    """The mean of psi(count in a subspace) when the rows on the ball's surface enter in a random order.

    With ties, both arrays hold open balls' counts above closed balls'. The count is then beta-binomial.
    We match its mean and variance with a negative hypergeometric count, whose mean psi has a closed form.
    """
    result, shift = np.empty((len(ks), counts.shape[1])), len(counts) - len(ks)
    for which, k in enumerate(ks):
        for point in range(counts.shape[1]):
            # An empty ball stands for one that holds its own centre alone.
            inside, closed = max(counts[which, point], 1), counts[which + shift, point]
            result[which, point] = psi[inside]
            if closed <= inside + 1:
                continue
            # The k-th neighbour is the `turn`-th of the joint surface's `rivals` to enter.
            joint_inside = max(joint_counts[which, point], 1)
            turn, rivals = k + 1 - joint_inside, joint_counts[which + shift, point] - joint_inside
            others, share = max(closed - inside - rivals, 0), turn / (rivals + 1)
            mean = inside + (turn - 1) * (closed - inside - others) / rivals + others * share
            variance = others * share * (1 - share) * (rivals + 1 + others) / (rivals + 2)
            spread = mean * (1 - mean / closed)
            size = (closed * spread - variance) / (spread + variance)
            result[which, point] = _digamma(size * mean / closed) - _digamma(size) + psi[closed]
    return result


@kernel
def _digamma(value: float) -> float:
    """To 1e-8, by recurrence and the asymptotic series; SciPy's cannot be called from a cached kernel."""
    total = 0.0
    while value < 6:
        total, value = total - 1 / value, value + 1
    square = 1 / value**2
    return total + math.log(value) - 0.5 / value - square * (1 / 12 - square * (1 / 120 - square / 252))


@kernel
def _digamma_table(largest: int) -> Floats:
    psi = np.full(largest + 1, -np.euler_gamma)
    for count in range(1, largest):
        psi[count + 1] = psi[count] + 1 / count
    return psi


@kernel
def _count_on_line(positions: Array, sizes: Ints, queries: Array, radii: Array, counts: Array) -> None:
    """Count rows strictly within each radius, finding the ends through an evenly spaced index."""
    levels, origin = len(positions), np.float64(positions[0])
    cells = _CELLS_PER_LEVEL * levels
    scale = cells / (positions[-1] - origin + QUANTUM)
    starts, rows_below = np.zeros(cells + 1, np.uint32), np.zeros(levels + 1, np.int32)
    line = np.full(levels + 1, np.inf)
    for level in range(levels):
        line[level], rows_below[level + 1] = positions[level], rows_below[level] + sizes[level]
        starts[_cell(line[level], origin, scale, cells) + np.uint32(1)] += 1
    for cell in range(cells):
        starts[cell + 1] += starts[cell]
    for radius in range(len(radii)):
        for at in range(len(queries)):
            query, reach = np.float64(queries[at]), radii[radius, at]
            low, high = query - reach + _NUDGE, query + reach
            first = _first_from(line, starts[_cell(low, origin, scale, cells)], low)
            last = _first_from(line, starts[_cell(high, origin, scale, cells)], high)
            counts[radius, at] = max(rows_below[last] - rows_below[first], 0)


@inline
def _cell(position: float, origin: float, scale: float, cells: int) -> np.uint32:
    return np.uint32(min(max((position - origin) * scale, 0.0), cells - 1.0))


@inline
def _first_from(line: Floats, start: np.uint32, bound: float) -> np.uint32:
    """The first level at or above `bound`. The usual single step is taken without a branch."""
    level = np.uint32(start + np.uint32(line[start] < bound))
    while line[level] < bound:
        level = np.uint32(level + np.uint32(1))
    return level
