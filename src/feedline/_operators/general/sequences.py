"""Operators on the frames of sequences."""

import numpy as np

from feedline._core.batch import Batch, Sample, Stored
from feedline._core.errors import refuse
from feedline._schema.arguments import PerSample
from feedline._schema.operator import operator
from feedline._tape.views import with_axes


def _require_sequence(layout: str, ndim: int) -> None:
    if not ndim or not (layout or "F").startswith("F"):
        found = f"has the layout {layout!r}" if ndim else "is a scalar"
        raise ValueError(f"the input must have frames, F, as its first axis, but {found}")


@operator("sequence_rearrange")
def sequence_rearrange(input: Sample, *, new_order: PerSample[tuple[int, ...]]) -> Sample:
    """Reorders, repeats or drops frames: frame `i` of the result is frame `new_order[i]` of the input."""
    _require_sequence(input.layout, input.data.ndim)
    if not new_order or not 0 <= min(new_order) <= max(new_order) < len(input.data):
        raise ValueError(
            f"new_order must name some of the {len(input.data)} frames, not {list(new_order)!r:.80}"
        )
    return input.with_data(input.data[list(new_order)])


@operator("element_extract", outputs=lambda arguments: len(arguments["element_map"]))
def element_extract(input: Stored, *, element_map: tuple[int, ...]) -> list[Batch]:
    """Gives the frames in `element_map`, each as an output of its own and without the first axis."""
    _require_sequence(input.layout, input.ndim)
    refuse(
        (input.shapes[:, 0] <= max(element_map)) | (min(element_map) < 0),
        lambda sample: (
            f"element_map must name some of the {input.shapes[sample, 0]} frames, not {list(element_map)}"
        ),
    )
    shapes, is_first = input.shapes.copy(), np.arange(input.ndim) == 0
    shapes[:, 0] = 1
    frames = (input.crop(np.zeros_like(shapes) + number * is_first, shapes) for number in element_map)
    return [with_axes(frame, range(1, input.ndim), input.layout[1:]) for frame in frames]


@operator("per_frame", keeps_shape=True)
def per_frame(input: Batch, *, replace: bool = False) -> Batch:
    """Marks the first axis as frames. As an operator's argument, the result gives each frame a value of its own.

    Args:
        replace: Whether to rename a first axis that has another name than F.
    """
    _require_sequence("" if replace else input.layout, input.ndim)
    return input.with_layout("F" + (input.layout[1:] or "*" * (input.ndim - 1)))
