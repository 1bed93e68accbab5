"""Pointwise information from nearest neighbours, with ties handled without jitter.

For the ball that reaches a row's k-th neighbour in the joint space, the term is
psi(k) - psi(n_xz) - psi(n_yz) + psi(n_z), where each n counts the rows inside the ball in that subspace
(Kraskov, Stoegbauer and Grassberger, 2004; Frenzel and Pompe, 2007). When tied rows lie on the ball's surface,
we average over every order in which they could enter it. The terms then have mean zero under independence
for discrete, continuous and mixed variables alike.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from covary.data.arrays import Array, Floats, Ints
from covary.dependence.information.scores import QUANTUM, Scores, distinct_rows
from covary.dependence.information.tree import Tree, build_tree, count_within, neighbour_distances
from covary.numerics.jit import inline, kernel

_CELLS_PER_LEVEL = 4


class Terms(NamedTuple):
    """Pointwise information at each distinct point of the joint space."""

    values: Floats  # (len(ks), points)
    rows: Ints  # a row that lies on each point
    repeats: Array  # how many rows do


def neighbour_terms(x: list[Scores], y: list[Scores], z: list[Scores], ks: Ints) -> Terms:
    """The terms of I(x; y | z) for each of the increasing neighbour counts `ks`."""
    columns, total = x + y + z, len(x[0].codes)
    joint, rows = _tree(columns)
    radii = neighbour_distances(joint, int(ks[-1]))[ks]
    # psi(count), where an empty ball stands for one that holds its own centre alone.
    psi = np.concatenate([[0, 0], np.cumsum(1 / np.arange(1, total))]) - np.euler_gamma
    tied = any(column.has_ties for column in columns)
    if tied:
        radii = np.vstack([radii, np.maximum(np.nextafter(radii, np.inf), QUANTUM / 2)])
        joint_counts = count_within(joint, joint.points, radii)

    def mean_psi(space: list[Scores]) -> Floats:
        # With no columns, all rows are at distance zero.
        counts = _count(space, rows, radii) if space else total * (radii > 0)
        return _psi_over_tie_orders(counts, joint_counts, ks, psi) if tied else psi.take(counts)

    return Terms(psi[ks, None] + mean_psi(z) - (mean_psi(x + z) + mean_psi(y + z)), rows, joint.repeats)


def _tree(columns: list[Scores]) -> tuple[Tree, Ints]:
    """A tree of the distinct points, and a row that lies on each."""
    rows, repeats = distinct_rows(columns)
    caps = np.array([column.cap for column in columns], np.float32)
    tree = build_tree(_points(columns, rows), repeats.astype(np.int32), caps)
    return tree, rows[tree.order]


def _points(columns: list[Scores], rows: Ints) -> Array:
    return np.array([column.positions[column.codes[rows]] for column in columns])


def _count(space: list[Scores], rows: Ints, radii: Array) -> Array:
    queries, first = _points(space, rows), space[0]
    if len(space) > 1 or first.categorical:
        return count_within(_tree(space)[0], queries, radii)
    counts = np.empty(radii.shape, np.int32)
    _count_on_line(first.positions, np.concatenate([[0], np.cumsum(first.sizes)]), queries[0], radii, counts)
    return counts


def _psi_over_tie_orders(counts: Array, joint_counts: Array, ks: Ints, psi: Floats) -> Floats:
    """The mean of psi(count in a subspace) when the rows on the ball's surface enter in a random order.

    Both arrays hold the counts of the open balls above those of the closed ones. The count is beta-binomial.
    We match its mean and variance with a negative hypergeometric count, whose mean psi has a closed form.
    """
    inside, closed = np.maximum(counts[: len(ks)], 1), counts[len(ks) :]
    result: Floats = psi.take(inside)
    which, point = np.nonzero(closed > inside + 1)
    inside, closed = inside[which, point], closed[which, point].astype(float)
    joint_inside = np.maximum(joint_counts[which, point], 1)
    # The k-th neighbour is the `turn`-th of the joint surface's `rivals` to enter.
    turn, rivals = ks[which] + 1 - joint_inside, joint_counts[len(ks) + which, point] - joint_inside
    surface = closed - inside
    others, share = np.maximum(surface - rivals, 0), turn / (rivals + 1.0)
    mean = inside + (turn - 1) * (surface - others) / rivals + others * share
    variance = others * share * (1 - share) * (rivals + 1 + others) / (rivals + 2)
    spread = mean * (1 - mean / closed)
    size = (closed * spread - variance) / (spread + variance)
    result[which, point] = special.digamma(size * mean / closed) - special.digamma(size) + special.digamma(closed)
    return result


@kernel
def _count_on_line(positions: Array, rows_below: Ints, queries: Array, radii: Array, counts: Array) -> None:
    """Count rows strictly within each radius, finding the ends through an evenly spaced index."""
    cells = _CELLS_PER_LEVEL * len(positions)
    scale = cells / (np.float64(positions[-1]) - positions[0] + QUANTUM)
    starts = np.zeros(cells + 1, np.int32)
    for position in positions:
        starts[_cell(position, positions[0], scale, cells) + 1] += 1
    for cell in range(cells):
        starts[cell + 1] += starts[cell]
    for at in range(len(queries)):
        for radius in range(len(radii)):
            low, high = np.float64(queries[at]) - radii[radius, at], np.float64(queries[at]) + radii[radius, at]
            first, last = starts[_cell(low, positions[0], scale, cells)], starts[_cell(high, positions[0], scale, cells)]
            while first < len(positions) and positions[first] <= low:
                first += 1
            while last < len(positions) and positions[last] < high:
                last += 1
            counts[radius, at] = max(rows_below[last] - rows_below[first], 0)


@inline
def _cell(position: float, origin: float, scale: float, cells: int) -> int:
    return int(min(max((np.float64(position) - origin) * scale, 0.0), cells - 1.0))
