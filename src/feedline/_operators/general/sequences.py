"""Operators on the frames of sequences."""

import numpy as np

from feedline._core.batch import Batch, Stored
from feedline._core.errors import refuse
from feedline._schema.arguments import RaggedColumn
from feedline._schema.operator import operator
from feedline._tape.steps import Computed
from feedline._tape.views import with_axes


def _require_sequence(layout: str, ndim: int) -> None:
    if not ndim or not (layout or "F").startswith("F"):
        found = f"has the layout {layout!r}" if ndim else "is a scalar"
        raise ValueError(f"the input must have frames, F, as its first axis, but {found}")


@operator("sequence_rearrange")
def sequence_rearrange(input: Batch, *, new_order: RaggedColumn[tuple[int, ...]]) -> Batch:
    """Reorders, repeats or drops frames: frame `i` of the result is frame `new_order[i]` of the input."""
    _require_sequence(input.layout, input.ndim)
    orders = new_order if isinstance(new_order, np.ndarray) else [np.array(new_order, np.int64)] * len(input)
    frames, shapes = input.shapes[:, 0].tolist(), input.shapes.copy()
    lists = [order.tolist() for order in orders]
    refuse(
        np.array(
            [not 0 <= min(each, default=-1) <= max(each) < n for each, n in zip(lists, frames, strict=True)]
        ),
        lambda sample: f"new_order must name some of the {frames[sample]} frames, not {lists[sample]!r:.80}",
    )
    shapes[:, 0] = list(map(len, lists))

    def rearrange(sample: int, source: np.ndarray, target: np.ndarray) -> None:
        source.take(orders[sample], 0, target, "clip")  # checking the indices would take a buffer

    return Computed(input, shapes, lambda tape, source, target: tape.add_python(rearrange, source, target))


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
