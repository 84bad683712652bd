"""A ragged batch as a sparse tensor, in which every element of every sample is stored, zeros too."""

import math
from collections.abc import Sequence

import numpy as np


def coordinates(shapes: Sequence[Sequence[int]], ndim: int) -> tuple[np.ndarray, list[int]]:
    """A column for each element, which starts with its sample's index, and the smallest shape that holds all."""
    places = [np.empty((ndim + 1, 0), np.int64)]
    for number, shape in enumerate(shapes):
        places.append(np.indices((1, *shape)).reshape(ndim + 1, math.prod(shape)))
        places[-1][0] = number
    extents = [max((shape[axis] for shape in shapes), default=0) for axis in range(ndim)]
    return np.concatenate(places, axis=1), [len(shapes), *extents]
