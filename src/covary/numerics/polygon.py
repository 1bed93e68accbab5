"""Polygons in the plane, such as cytometry gates, and the mass that a normal puts inside them."""

import numpy as np
from scipy import special

from covary.data.arrays import Bools, Floats
from covary.data.errors import DataError
from covary.numerics.threads import spans

# Less than 1e-15 of a normal's mass lies farther than this from its mean.
_REACH = 8.4


class Polygon:
    """The region inside (k, 2) vertices in either direction. If edges cross, the even-odd rule decides."""

    def __init__(self, vertices: Floats) -> None:
        if len(vertices) < 3 or not np.isfinite(vertices).all():
            raise DataError("A polygon needs at least three vertices, each a finite (x, y).")
        # A closed ring repeats its first vertex.
        moves = (vertices != np.roll(vertices, -1, axis=0)).any(axis=1)
        self.starts = vertices[moves] if moves.any() else vertices[:1]
        self.ends = np.roll(self.starts, -1, axis=0)

    def contains(self, points: Floats) -> Bools:
        x, y = np.ascontiguousarray(points.T)
        inside = np.zeros(len(points), dtype=bool)
        for (x0, y0), (x1, y1) in zip(self.starts, self.ends, strict=True):
            if x0 != x1:
                inside ^= ((x0 <= x) != (x1 <= x)) & (y > y0 + (x - x0) * ((y1 - y0) / (x1 - x0)))
        return inside

    def trapezoids(self) -> tuple[Floats, Floats, Floats]:
        """The region as t upright trapezoids: the (t, 2) x of their sides, and y of floors and roofs."""
        slanted = self.starts[:, 0] != self.ends[:, 0]
        (x0, y0), (x1, y1) = self.starts[slanted].T, self.ends[slanted].T
        slope, left, right = (y1 - y0) / (x1 - x0), np.minimum(x0, x1), np.maximum(x0, x1)

        def heights(sides: Floats) -> Floats:
            """The (e, 2) heights of the edges that span a strip, from the lowest up."""
            at = (left <= sides[0]) & (right >= sides[1])
            y: Floats = y0[at, None] + slope[at, None] * (sides - x0[at, None])
            return y[np.argsort(y.sum(axis=1))]

        strips = []
        for sides in _neighbours(np.r_[x0, x1]):
            y = heights(sides)
            before, after = np.moveaxis(y[:, None] - y, -1, 0)
            cross = before * after < 0
            crossings = sides[0] + np.ptp(sides) * before[cross] / (before - after)[cross]
            for part in _neighbours(np.r_[sides, np.clip(crossings, *sides)]):
                strips += [(part, floor, roof) for floor, roof in heights(part).reshape(-1, 2, 2)]
        x, floors, roofs = np.array(strips).reshape(-1, 3, 2).transpose(1, 0, 2)
        return x, floors, roofs

    def boundary(self) -> tuple[Floats, Floats]:
        """The (e, 2) starts and ends of edges that run anticlockwise around the region."""
        if not any(map(self._touches_another, spans(len(self.starts), 64))):
            return (self.starts, self.ends) if signed_area(self.starts) > 0 else (self.ends, self.starts)
        x, floors, roofs = self.trapezoids()
        corners = np.stack([np.hstack([x, x[:, ::-1]]), np.hstack([floors, roofs[:, ::-1]])], axis=-1)
        return corners.reshape(-1, 2), np.roll(corners, -1, axis=1).reshape(-1, 2)

    def _touches_another(self, edges: slice) -> bool:
        """Whether any of these edges meets an edge that is not its neighbour."""
        own, count = np.arange(len(self.starts))[edges, None], len(self.starts)
        a, b, c, d = self.starts[own], self.ends[own], self.starts, self.ends
        # Two edges meet where each has its ends on both sides of the other.
        meet = (_side(a, b, c) * _side(a, b, d) <= 0) & (_side(c, d, a) * _side(c, d, b) <= 0)
        # Edges along one line pass that test even when they are apart.
        meet &= ((np.minimum(a, b) <= np.maximum(c, d)) & (np.minimum(c, d) <= np.maximum(a, b))).all(axis=-1)
        steps = (own - np.arange(count)) % count
        return bool((meet & (steps > 1) & (steps < count - 1)).any())


def signed_area(ring: Floats) -> float:
    """The area within (k, 2) vertices: positive if they run anticlockwise."""
    x, y = (ring - ring[0]).T
    return float(x[:-1] @ y[1:] - y[:-1] @ x[1:]) / 2


def standard_normal_mass(starts: Floats, ends: Floats, *, tails: bool) -> tuple[Floats, Floats]:
    """The mass within each of n anticlockwise boundaries of shape (n, e, 2), and its rounding error.

    An edge and the origin make a triangle, whose mass is that of its wedge less what lies beyond the edge:
    a difference of Owen's T. The wedges add up to a whole number of turns, unless an edge touches the origin.
    Without `tails`, what lies beyond a far edge is left out.
    """
    along = ends - starts
    cross = starts[..., 0] * ends[..., 1] - starts[..., 1] * ends[..., 0]
    flat = cross == 0
    area = np.where(flat, 1, np.abs(cross))
    distance = area / np.where(flat, 1, np.hypot(along[..., 0], along[..., 1]))
    tangents = np.stack([(starts * along).sum(axis=-1), (ends * along).sum(axis=-1)]) / area
    sign = np.sign(cross)
    turns = (sign * np.diff(np.arctan(tangents), axis=0)[0]).sum(axis=-1) / (2 * np.pi)
    turns = np.where(np.abs(turns) < 1e-12, 0, turns)
    nearest = distance * np.hypot(1, np.maximum(np.maximum(tangents[0], -tangents[1]), 0))
    near, owen = tails | (nearest < _REACH), np.zeros_like(tangents)
    # Seen at a glancing angle, both ends' T are close to their limit, and only their shortfalls keep digits.
    glancing = near & ((tangents[0] > 1) | (tangents[1] < -1))
    facing = near & ~glancing
    owen[:, facing] = special.owens_t(distance[facing], tangents[:, facing]) * sign[facing]
    owen[:, glancing] = -_owen_shortfall(distance[glancing], tangents[:, glancing]) * sign[glancing]
    size = np.abs(turns) + np.abs(owen).sum(axis=(0, -1)) + (~near).any(axis=-1)
    return turns - (owen[1] - owen[0]).sum(axis=-1), 1e-14 * size


def _owen_shortfall(distance: Floats, tangent: Floats) -> Floats:
    """T(h, infinity) - T(h, a), with the sign of a, by Owen's (1956) identity for T(ah, 1 / a)."""
    reach = distance * np.abs(tangent)
    strip = special.ndtr(-reach) * special.erf(distance / np.sqrt(2)) / 2
    return np.asarray(np.sign(tangent) * (special.owens_t(reach, 1 / np.abs(tangent)) - strip))


def _side(start: Floats, end: Floats, point: Floats) -> Floats:
    along, offset = end - start, point - start
    return np.asarray(np.sign(along[..., 0] * offset[..., 1] - along[..., 1] * offset[..., 0]))


def _neighbours(cuts: Floats) -> Floats:
    """Each pair of consecutive distinct values."""
    cuts = np.unique(cuts)
    return np.column_stack([cuts[:-1], cuts[1:]])
