"""Refuses results that would pass the pipeline's limits, before memory is taken for them."""

import math

import numpy as np

from feedline._core.errors import refuse
from feedline._schema.context import Context


def refuse_oversized(context: Context, shapes: np.ndarray, before: np.ndarray, layout: str) -> None:
    """Fails the samples that would grow past the pipeline's `max_pixels`.

    Frames and channels count only by the factor by which they grow beyond four.
    """
    limit = context.settings.max_pixels
    if math.prod(shapes.max(axis=0, initial=1).tolist()) <= limit:
        return
    is_free = np.array([name in "CF" for name in layout.ljust(shapes.shape[1])], np.bool_)
    pixels, earlier = (
        np.where(is_free, np.maximum(rows / np.maximum(before, 4), 1), rows).prod(axis=1)
        for rows in (shapes, before)
    )
    refuse(
        (pixels > limit) & (pixels > earlier),
        lambda sample: (
            f"a result of shape {tuple(shapes[sample].tolist())} has more than max_pixels={limit}. "
            "Ask for a smaller one, or raise that limit of the pipeline."
        ),
    )


def refuse_large(context: Context, shapes: np.ndarray, what: str) -> None:
    """Fails the samples whose float32 results would pass the pipeline's `max_record_bytes`."""
    limit = context.settings.max_record_bytes
    is_large = 4 * shapes.prod(axis=1, dtype=np.float64) > limit
    refuse(is_large, lambda _: f"the {what} would pass max_record_bytes={limit}")
