"""The mass of a standard multivariate normal in a box, by quasi-random integration.

Variables are drawn one after another, each within its limits given the earlier ones, tightest first (Genz,
1992). Their means are tilted to the minimax point (Botev, 2017), which keeps the relative error small in the
tails. Everything works on a batch of b boxes at once.
"""

from typing import NamedTuple

import numpy as np

from covary.data.arrays import Floats, Ints
from covary.numerics import lattice
from covary.numerics.gaussian import log_sum_exp
from covary.numerics.intervals import log_interval, truncated_draw, truncated_moments
from covary.numerics.threads import spans, thread_map

_POINTS_AT_ONCE = 16384
# Up to this many integration variables, a smooth periodising map pays for the variance that it adds.
_MOST_SMOOTHED = 4


class _Plan(NamedTuple):
    """Row i requires lower[i] < factor[i] @ z < upper[i], and has coefficient 1 on z[step[i]], its last.

    The first r rows belong to steps 0 to r - 1. Any others are the variables that those determine.
    """

    factor: Floats
    lower: Floats
    upper: Floats
    step: Ints
    tilt: Floats


def log_box(root: Floats, lower: Floats, upper: Floats, size: int) -> tuple[Floats, Floats]:
    """The log mass in (b, d) boxes, and its relative error bound, from the lattice of `size` points.

    `root` is a (d, r) factor of the correlation matrix.
    """
    boxes_at_once = max(1, min(_POINTS_AT_ONCE // (size * lattice.COPIES), (1 << 20) // root.size))
    batches = spans(len(lower), boxes_at_once)

    def integrate(at: slice) -> Floats:
        return _log_means(_plan(root, lower[at], upper[at]), size, None if len(batches) == 1 else 1)

    logs = np.vstack(thread_map(integrate, batches))
    mean = log_sum_exp(logs) - np.log(lattice.COPIES)
    ratios = np.exp(logs - np.where(mean > -np.inf, mean, 0)[:, None])
    return mean, lattice.ERROR_BOUND * ratios.std(axis=1, ddof=1) / np.sqrt(lattice.COPIES)


def _plan(root: Floats, lower: Floats, upper: Floats) -> _Plan:
    (count, width), rank = lower.shape, root.shape[1]
    boxes, rest = np.arange(count), np.tile(root, (count, 1, 1))
    factor, centre = np.zeros((count, width, rank)), np.zeros((count, width))
    turn, start = np.full((count, width), rank), np.zeros((count, rank))
    for k in range(rank):
        sd = np.sqrt(np.einsum("bij,bij->bi", rest, rest))
        free = (turn == rank) & (sd > 1e-8 * sd.max(axis=1, keepdims=True)) & (sd > 1e-11)
        sd[~free] = 1
        low, high = (lower - centre) / sd, (upper - centre) / sd
        # Rounding the masses lets the first of equal variables win, whatever the last digit says.
        at = boxes, np.where(free, log_interval(low, high).round(9), np.inf).argmin(axis=1)
        direction = rest[at] / sd[at][:, None]
        factor[:, :, k] = np.einsum("bij,bj->bi", rest, direction) * (turn == rank)
        rest -= factor[:, :, k, None] * direction[:, None]
        turn[at], start[:, k] = k, centre[at] / sd[at]
        centre += factor[:, :, k] * truncated_moments(low[at], high[at])[0][:, None]

    order = boxes[:, None], np.argsort(turn, axis=1, kind="stable")
    factor = factor[order]
    step = rank - 1 - (np.abs(factor[:, :, ::-1]) > 1e-9).argmax(axis=2)
    pivot = np.take_along_axis(factor, step[:, :, None], axis=2)
    factor, ends = factor / pivot, np.sort([lower[order], upper[order]] / pivot[:, :, 0], axis=0)
    tilt = _tilt(factor[:, :rank], ends[0, :, :rank], ends[1, :, :rank], start)
    return _Plan(factor, ends[0], ends[1], step, tilt)


def _tilt(factor: Floats, lower: Floats, upper: Floats, start: Floats) -> Floats:
    """The minimax means. Any means give an unbiased estimate, so the search need not be exact.

    With m(s) the mean of Z in (lower - s, upper - s), the saddle point solves s = (F F' - I) m(s).
    """
    identity = np.eye(factor.shape[1])
    coupling = factor @ factor.transpose(0, 2, 1) - identity

    def residual(s: Floats) -> tuple[Floats, Floats, Floats]:
        mean, variance = truncated_moments(lower - s, upper - s)
        return s - np.einsum("bij,bj->bi", coupling, mean), mean, variance

    s, stride = start, np.ones((len(start), 1))
    state = np.array(residual(s))
    for _ in range(100):
        misfit = np.linalg.norm(state[0], axis=1, keepdims=True)
        active = (misfit > 1e-4) & (stride > 1e-4)
        if not active.any():
            break
        jacobian = identity + coupling * (1 - state[2][:, None])
        tried = s - stride * np.linalg.solve(jacobian, state[0][:, :, None])[:, :, 0]
        outcome = np.array(residual(tried))
        better = active & (np.linalg.norm(outcome[0], axis=1, keepdims=True) < misfit)
        s, state = np.where(better, tried, s), np.where(better, outcome, state)
        stride = np.where(better, np.minimum(2 * stride, 1), stride / 4)
    return np.einsum("bji,bj->bi", factor - identity, state[1])  # type: ignore[no-any-return]


def _log_means(plan: _Plan, size: int, workers: int | None) -> Floats:
    """The log of the integrand's mean over each copy of the lattice: (b, COPIES)."""
    width = max(1, plan.tilt.shape[1] - 1)
    generator, shifts = (
        lattice.generator(size, width)[:, None, None] / size,
        lattice.shifts(width).T[:, :, None],
    )

    def total(at: slice) -> Floats:
        cube = (generator * np.arange(at.start, at.stop) + shifts).reshape(width, -1)
        cube -= np.floor(cube)
        if width <= _MOST_SMOOTHED:
            log_jacobian = np.log(30 * np.square(cube * (1 - cube))).sum(axis=0)
            cube = cube**3 * (10 - cube * (15 - 6 * cube))
        else:
            log_jacobian, cube = np.zeros(cube.shape[1]), np.abs(2 * cube - 1)
        terms = np.vstack([_log_integrand(plan, cube) + log_jacobian, log_jacobian])
        return log_sum_exp(terms.reshape(len(terms), lattice.COPIES, -1))

    sums = log_sum_exp(
        np.array(thread_map(total, spans(size, _POINTS_AT_ONCE // lattice.COPIES), workers)), 0
    )
    # Dividing by the weights' own sum makes a constant integrand exact.
    return sums[:-1] - sums[-1]  # type: ignore[no-any-return]


def _log_integrand(plan: _Plan, cube: Floats) -> Floats:
    count, rank = plan.tilt.shape
    z, total = np.empty((count, rank, cube.shape[1])), np.zeros((count, cube.shape[1]))
    for k in range(rank):
        tilt = plan.tilt[:, k, None]
        rows = [k, *(rank + np.flatnonzero((plan.step[:, rank:] == k).any(axis=0)))]
        centre = (plan.factor[:, rows, :k] @ z[:, :k] if k else 0) + tilt[:, None]
        applies = plan.step[:, rows, None] == k
        lower = np.where(applies, plan.lower[:, rows, None], -np.inf)
        low = None if (lower == -np.inf).all() else (lower - centre).max(axis=1)
        high = (np.where(applies, plan.upper[:, rows, None], np.inf) - centre).min(axis=1)
        log_mass, draw = truncated_draw(low, high, cube[k] if k < rank - 1 else None)
        z[:, k] = draw + tilt
        total += log_mass
    tilts = plan.tilt[:, None]
    return total - (tilts @ z)[:, 0] + np.square(tilts).sum(axis=2) / 2  # type: ignore[no-any-return]
