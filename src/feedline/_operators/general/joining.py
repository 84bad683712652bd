"""Joining tensors along an axis."""

from collections.abc import Sequence

import numpy as np

from feedline._core.batch import Batch, Dense, Ragged, Strided
from feedline._core.errors import refuse
from feedline._schema.operator import operator
from feedline._tape.deferred import Deferred, write
from feedline._tape.tape import Tape
from feedline._tape.views import NEW_AXIS, with_axes

_SMALL_BATCH = 1 << 16  # bytes; NumPy has joined these before a tape is planned


@operator("cat")
def cat(first: Batch, *others: Batch, axis: int | None = None, axis_name: str | None = None) -> Batch:
    """Joins the inputs along an axis that they have, by default the first. Their other lengths must agree."""
    parts = _alike(first, others)
    layout = next((part.layout for part in parts if part.layout), "")
    if axis_name is not None:
        if axis is not None:
            raise ValueError("give axis or axis_name, not both")
        if len(layouts := {part.layout for part in parts} - {""}) > 1:
            raise ValueError(f"axis_name needs inputs of one layout, not {sorted(layouts)}")
        if len(axis_name) != 1 or axis_name not in layout:
            raise ValueError(f"axis_name must be a letter of the layout {layout!r}, not {axis_name!r}")
        axis = layout.index(axis_name)
    axis = _checked_axis(axis or 0, first.ndim)
    _refuse_misfits(parts, axis)
    return _join(parts, axis, first.layout if axis_name is None else layout)


@operator("stack")
def stack(first: Batch, *others: Batch, axis: int = 0, axis_name: str | None = None) -> Batch:
    """Joins inputs of one shape along a new axis. The result has a layout only if `axis_name` names that axis."""
    parts, axis, layout = _alike(first, others), _checked_axis(axis, first.ndim + 1), ""
    if axis_name is not None:
        layout = next((part.layout for part in parts if part.layout), "")
        if len(axis_name) != 1:
            raise ValueError(f"axis_name must be one letter, not {axis_name!r}")
        if len(layout) != first.ndim:
            raise ValueError("axis_name needs an input with a layout; give it one with fn.reshape")
        layout = layout[:axis] + axis_name + layout[axis:]
    _refuse_misfits(parts, None)
    axes = [*range(axis), NEW_AXIS, *range(axis, first.ndim)]
    return _join([with_axes(part, axes, "") for part in parts], axis, layout)


def _alike(first: Batch, others: Sequence[Batch]) -> list[Batch]:
    for number, other in enumerate(others, 1):
        if (other.dtype, other.ndim) != (first.dtype, first.ndim):
            raise ValueError(
                f"the inputs must have one type and rank, but input 0 is {first.ndim}-D {first.dtype} "
                f"and input {number} is {other.ndim}-D {other.dtype}"
            )
    return [first, *others]


def _checked_axis(axis: int, ndim: int) -> int:
    if not -ndim <= axis < ndim:
        raise ValueError(f"axis={axis} is out of range for a result with {ndim} axes")
    return axis % ndim


def _refuse_misfits(parts: Sequence[Batch], free_axis: int | None) -> None:
    shapes = np.stack([part.shapes for part in parts], axis=1)
    wrong = shapes != shapes[:, :1]
    if free_axis is not None:
        wrong[..., free_axis] = False
    rule = "be equal" if free_axis is None else f"differ only along axis {free_axis}"
    refuse(wrong, lambda sample: f"the inputs' shapes must {rule}, but are {shapes[sample].tolist()}")


def _join(parts: Sequence[Batch], axis: int, layout: str) -> Batch:
    arrays = [part.array for part in parts if isinstance(part, Dense)]
    if len(arrays) == len(parts) and sum(array.nbytes for array in arrays) <= _SMALL_BATCH:
        return Dense(np.concatenate(arrays, axis + 1), layout)
    lists = [part.arrays for part in parts if isinstance(part, Ragged)]
    if len(lists) == len(parts) and sum(each.nbytes for arrays in lists for each in arrays) <= _SMALL_BATCH:
        return Ragged([np.concatenate(samples, axis) for samples in zip(*lists, strict=True)], layout)
    return _Joined(parts, axis, layout)


class _Joined(Deferred):
    """Each part is computed straight into its place."""

    def __init__(self, parts: Sequence[Batch], axis: int, layout: str) -> None:
        self.parts, self.axis, self.dtype, self.layout = parts, axis, parts[0].dtype, layout
        self.shapes = parts[0].shapes.copy()
        self.shapes[:, axis] = sum(part.shapes[:, axis] for part in parts)

    def _write(self, tape: Tape, target: Strided) -> None:
        starts = np.zeros_like(self.shapes)
        for part in self.parts:
            write(part, tape, target.crop(starts, part.shapes))
            starts[:, self.axis] += part.shapes[:, self.axis]
