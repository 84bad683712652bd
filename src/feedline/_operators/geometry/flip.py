"""Mirroring."""

from collections.abc import Mapping

import numpy as np

from feedline._core.batch import Batch
from feedline._operators.common.layouts import SEQUENCES_FIRST, laid_out
from feedline._schema.arguments import Column
from feedline._schema.operator import operator
from feedline._tape.convert import convert


@operator("flip", keeps_shape=True)
def flip(
    input: Batch, *, horizontal: Column[int] = 1, vertical: Column[int] = 0, depthwise: Column[int] = 0
) -> Batch:
    """Mirrors images, volumes or sequences along any of their spatial axes.

    Args:
        horizontal: Other than 0 swaps left and right.
        vertical: Other than 0 swaps top and bottom.
        depthwise: Other than 0 swaps the front and back of a volume.
    """
    images = laid_out(input, SEQUENCES_FIRST)
    flips = flip_flags(images, {"W": horizontal, "H": vertical, "D": depthwise})
    return images if flips is None else convert(images, flips=flips)


def flip_flags(batch: Batch, wanted: Mapping[str, int | np.ndarray]) -> np.ndarray | None:
    """A flag per sample and axis, from those for named axes. None where nothing can be flipped."""
    flips = None
    for name, flags in wanted.items():
        if name in batch.layout and (isinstance(flags, np.ndarray) or flags):
            if flips is None:
                flips = np.zeros(batch.shapes.shape, np.bool_)
            flips[:, batch.layout.index(name)] = flags
    return flips
