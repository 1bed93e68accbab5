"""Orders of rows that do not depend on the order they came in."""

import numpy as np

from covary.data.arrays import Floats, Ints
from covary.numerics.lattice import DRAWS


def shuffled(points: Floats) -> Floats:
    """The rows in a fixed random order, whatever order they came in."""
    return np.random.default_rng(0).permutation(points[row_order(points[:, ::-1])])


def row_order(points: Floats) -> Ints:
    """The order that sorts rows by their first value, then their second, and so on."""
    order = np.argsort(points[:, 0])
    return np.lexsort(points.T[::-1]) if (np.diff(points[order, 0]) == 0).any() else order


def winding_order(points: Floats) -> Ints:
    """An order of the rows that winds to and fro through their space, whatever order and units they came in.

    Neighbours in it are near each other, so evenly spaced choices from it spread evenly over the space.
    """
    order, width = row_order(points), min(points.shape[1], 3)
    strips = round(min(len(points), DRAWS) ** (1 / width))
    for axis in range(1, width):
        for number, strip in enumerate(np.array_split(order, strips**axis)):
            strip[:] = strip[np.argsort(points[strip, axis] * (-1) ** number, kind="stable")]
    return order
