"""Finding the local maxima of any density."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from covary.data.arrays import Floats

if TYPE_CHECKING:
    from covary.distributions.distribution import Distribution

_DRAWS, _NEIGHBOURS, _MOST_STARTS, _MOST_STEPS = 4001, 16, 200, 400


@dataclass(frozen=True, eq=False)
class Modes:
    """(k, d) `points`, highest first, and the `density` at each."""

    points: Floats
    density: Floats

    def __len__(self) -> int:
        return len(self.points)


def ranked(model: "Distribution", points: Floats) -> Modes:
    logs = model._logpdf(points)
    order = np.argsort(-logs, kind="stable")
    return Modes(points[order], np.exp(logs[order]))


def search(model: "Distribution", hints: Floats | None = None) -> Floats:
    """Climb from `hints`, and from each draw that is higher than its neighbours.

    Without a hint, a bump that holds under about a thousandth of the mass may be missed.
    """
    from scipy.spatial import KDTree

    draws, logs = model._draws[:_DRAWS], model._draw_logpdf[:_DRAWS]
    spread = np.ptp(np.quantile(draws, [0.1, 0.9], axis=0), axis=0)
    spread[spread == 0] = 1
    tree, count = KDTree(draws / spread), _NEIGHBOURS + 2 * model.dimensions
    peaks = np.flatnonzero(logs >= logs[tree.query(draws / spread, count)[1]].max(axis=1))
    starts = draws[peaks[np.argsort(-logs[peaks], kind="stable")[:_MOST_STARTS]]]
    starts = starts if hints is None else np.vstack([hints, starts])
    # The neighbours' scatter gives each climb the local scale and the direction of any ridge.
    around = draws[tree.query(starts / spread, count)[1]] / spread
    _, lengths, directions = np.linalg.svd(around - around.mean(axis=1, keepdims=True), full_matrices=False)
    frames = lengths[:, :, None] * directions * spread / np.sqrt(count)
    return _distinct(model, _climb(model, starts.copy(), frames))


def _climb(model: "Distribution", points: Floats, frames: Floats) -> Floats:
    """Pattern search: step along each frame's axes, or repeat recent progress; halve the step when stuck."""
    heights, step, drift = model._logpdf(points), np.full(len(points), 0.5), np.zeros_like(points)
    for _ in range(_MOST_STEPS):
        at = np.flatnonzero(step > 1e-6)
        if not len(at):
            break
        along = frames[at] * step[at, None, None]
        moves = np.concatenate([along, -along, drift[at, None], drift[at, None] / 2], axis=1)
        tried = model._logpdf((points[at, None] + moves).reshape(-1, points.shape[1])).reshape(len(at), -1)
        rises = tried.max(axis=1) > heights[at] + 1e-14
        move = moves[np.arange(len(at)), tried.argmax(axis=1)] * rises[:, None]
        points[at] += move
        heights[at] = np.where(rises, tried.max(axis=1), heights[at])
        drift[at] = (drift[at] / 2 + move) * rises[:, None]
        step[at] /= np.where(rises, 1, 2)
    return points


def _distinct(model: "Distribution", points: Floats) -> Floats:
    """The points that a dip separates from every higher one."""
    points = ranked(model, points).points
    # Steps crowd near the lower point, so that the dip beside a narrow peak is seen.
    steps = np.r_[0, np.geomspace(1e-4, 0.1, 10), np.linspace(0.15, 0.95, 12)][:, None, None]
    kept = points[:1]
    for point in points[1:]:
        path = point + steps * (kept - point)
        heights = model._logpdf(path.reshape(-1, len(point))).reshape(len(steps), -1)
        if (heights.min(axis=0) < heights[0] - 1e-6).all():
            kept = np.vstack([kept, point])
    return kept
