"""Products of many rows with one lower triangular matrix, a cache-sized block at a time."""

import numpy as np

from covary.data.arrays import Floats
from covary.numerics.threads import spans


def squared_lengths(points: Floats, centre: Floats, lower: Floats) -> Floats:
    """|lower @ (x - centre)|^2 for each row x."""
    lengths = np.empty(len(points))
    for rows in spans(len(points), 4096):
        white = (points[rows] - centre) @ lower.T
        lengths[rows] = np.einsum("ij,ij->i", white, white)
    return lengths
