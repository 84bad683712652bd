"""Operators that rearrange axes. Their results are views wherever they can be."""

import numpy as np

from feedline._core.batch import Batch, Dense, Stored, repeat_row
from feedline._core.errors import refuse
from feedline._operators.common.axes import checked_layout, chosen_axes, same_for_all
from feedline._schema.arguments import Column
from feedline._schema.operator import operator
from feedline._tape import views
from feedline._tape.convert import convert
from feedline._tape.elementwise import is_small


@operator("transpose")
def transpose(
    data: Batch,
    *,
    perm: tuple[int, ...] | None = None,
    transpose_layout: bool = True,
    output_layout: str | None = None,
) -> Batch:
    """Reorders the axes: axis `i` of the result is axis `perm[i]` of the input. The default reverses them.

    The layout's letters move with their axes, unless `transpose_layout` is off or `output_layout` is given.
    """
    axes = list(perm or reversed(range(data.ndim)))
    if sorted(axes) != list(range(data.ndim)):
        raise ValueError(f"perm must hold each number from 0 to {data.ndim - 1} once, but is {axes}")
    layout = data.layout
    if output_layout is not None:
        layout = checked_layout(output_layout, data.ndim, "output_layout")
    elif transpose_layout and layout:
        layout = "".join(layout[axis] for axis in axes)
    if isinstance(data, Dense) and is_small(data):
        return Dense(data.array.transpose(0, *[axis + 1 for axis in axes]), layout)
    return convert(data, axes=axes, layout=layout)


@operator("copy", keeps_shape=True)
def copy(data: Batch) -> Batch:
    """The same data. As an output, it has memory of its own."""
    if isinstance(data, Dense) and is_small(data):
        return Dense(data.array.copy(), data.layout)
    return convert(data)


@operator("reshape")
def reshape(
    data: Batch,
    shape_input: Stored | None = None,
    *,
    shape: Column[tuple[int, ...]] | None = None,
    rel_shape: Column[tuple[float, ...]] | None = None,
    src_dims: Column[tuple[int, ...]] | None = None,
    layout: str | None = None,
) -> Batch:
    """Gives the same elements, in the same order, another shape or layout.

    The shape comes from `shape`, from the second input, or from `rel_shape`, which multiplies the input's
    lengths. One negative length stands for whatever is left. `src_dims` lists the input's axes whose lengths
    to take, with -1 for a new axis. The layout is kept if the number of axes is, unless `layout` is given.
    """
    if all(each is None for each in (shape_input, shape, rel_shape, src_dims, layout)):
        raise ValueError("there is nothing to do; give shape, rel_shape, src_dims or layout")
    return _reshape(data, shape_input, shape, rel_shape, src_dims, layout, data.dtype)


@operator("reinterpret")
def reinterpret(
    data: Batch,
    shape_input: Stored | None = None,
    *,
    dtype: np.dtype | None = None,
    shape: Column[tuple[int, ...]] | None = None,
    rel_shape: Column[tuple[float, ...]] | None = None,
    src_dims: Column[tuple[int, ...]] | None = None,
    layout: str | None = None,
) -> Batch:
    """Reads the same bytes as elements of another `dtype`. The other arguments are those of `reshape`.

    If no shape is given, the last axis grows or shrinks to fit.
    """
    if all(each is None for each in (shape_input, dtype, shape, rel_shape, src_dims, layout)):
        raise ValueError("there is nothing to do; give dtype, shape, rel_shape, src_dims or layout")
    return _reshape(
        data, shape_input, shape, rel_shape, src_dims, layout, data.dtype if dtype is None else dtype
    )


@operator("squeeze")
def squeeze(
    data: Batch, *, axes: Column[tuple[int, ...]] | None = None, axis_names: str | None = None
) -> Batch:
    """Removes the axes that `axes` or `axis_names` gives, which have length 1 unless the result is empty."""
    if axes is None and axis_names is None:
        raise ValueError("give axes or axis_names, to say which axes to remove")
    removed = same_for_all(chosen_axes(data, axes, axis_names), "axes")
    kept = [axis for axis in range(data.ndim) if axis not in removed]
    layout = data.layout and "".join(data.layout[axis] for axis in kept)
    if (data.shapes[:, removed] == 1).all():
        return views.with_axes(data, kept, layout)
    shapes = data.shapes.take(np.array(kept, np.int64), axis=1)
    refuse(
        shapes.prod(axis=1) != data.shapes.prod(axis=1),
        lambda sample: f"the axes {removed} of the shape {_text(data.shapes[sample])} must have length 1",
    )
    return views.reshape(data, shapes, data.dtype, layout)


@operator("expand_dims")
def expand_dims(data: Batch, *, axes: tuple[int, ...], new_axis_names: str = "") -> Batch:
    """Adds axes of length 1, at the positions `axes` of the result.

    `new_axis_names` has a letter for each. Without it the result has no layout.
    """
    ndim = data.ndim + len(axes)
    if len(set(axes)) < len(axes) or not all(0 <= axis < ndim for axis in axes):
        raise ValueError(f"axes must be different numbers from 0 to {ndim - 1}, not {list(axes)}")
    old = iter(range(data.ndim))
    picks = [views.NEW_AXIS if axis in axes else next(old) for axis in range(ndim)]
    if not new_axis_names:
        return views.with_axes(data, picks, "" if axes else data.layout)
    if len(new_axis_names) != len(axes):
        raise ValueError(
            f"new_axis_names={new_axis_names!r} must have one letter for each of axes={list(axes)}"
        )
    if data.ndim and not data.layout:
        raise ValueError("new_axis_names needs an input with a layout; see fn.reshape(x, layout=...)")
    names = dict(zip(axes, new_axis_names, strict=True))
    layout = "".join(names.get(axis) or data.layout[pick] for axis, pick in enumerate(picks))
    return views.with_axes(data, picks, layout)


def _text(shape: np.ndarray) -> str:
    return str(tuple(shape.tolist()))


def _reshape(
    data: Batch,
    shape_input: Stored | None,
    shape: Column[tuple[int, ...]] | None,
    rel_shape: Column[tuple[float, ...]] | None,
    src_dims: Column[tuple[int, ...]] | None,
    layout: str | None,
    dtype: np.dtype,
) -> Batch:
    if sum(each is not None for each in (shape_input, shape, rel_shape)) > 1:
        raise ValueError("give only one of shape, rel_shape and a second input")
    if shape_input is not None:
        if shape_input.dtype.kind not in "iu" or shape_input.ndim != 1 or not shape_input.is_uniform:
            raise TypeError(
                "the second input must hold 1-D integer shapes, of one length for the whole batch"
            )
        shape = shape_input.stack().astype(np.int64)
    if shape is not None:
        shapes = _fit(data, shape if isinstance(shape, np.ndarray) else repeat_row(shape, len(data)), dtype)
    elif rel_shape is None and src_dims is None and dtype.itemsize == data.dtype.itemsize:
        shapes = data.shapes
    else:
        shapes = _relative(data, rel_shape, src_dims)
        if rel_shape is None and dtype.itemsize != data.dtype.itemsize and shapes.shape[1]:
            shapes[:, -1] = shapes[:, -1] * data.dtype.itemsize // dtype.itemsize
        shapes = _fit(data, shapes, dtype)
    if layout is None:
        layout = data.layout if shapes.shape[1] == data.ndim else ""
    return views.reshape(data, shapes, dtype, checked_layout(layout, shapes.shape[1], "layout"))


def _relative(
    data: Batch, rel_shape: Column[tuple[float, ...]] | None, src_dims: Column[tuple[int, ...]] | None
) -> np.ndarray:
    factors = np.ones((1, data.ndim)) if rel_shape is None else np.array(rel_shape, ndmin=2)
    if src_dims is None:
        if (factors[:, data.ndim :] >= 0).any():
            raise ValueError(f"rel_shape is longer than the input's {data.ndim} axes; add axes with src_dims")
        sources = np.minimum(np.arange(factors.shape[1]), data.ndim)[None]
    else:
        sources = np.array(src_dims, np.int64, ndmin=2)
        if ((sources < -1) | (sources >= data.ndim)).any():
            raise ValueError(f"src_dims must hold -1 or axes of the input, which has {data.ndim}")
        if rel_shape is not None and factors.shape[1] != sources.shape[1]:
            raise ValueError("src_dims and rel_shape must have the same length")
    lengths = np.take_along_axis(np.hstack([data.shapes, np.ones((len(data), 1), np.int64)]), sources, axis=1)
    if rel_shape is None:
        return lengths
    if not np.isfinite(factors).all():
        raise ValueError("rel_shape must hold finite numbers")
    return np.where(factors < 0, -1, np.floor(lengths * factors + 0.5).clip(0, 2.0**62)).astype(np.int64)


def _fit(data: Batch, asked: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Fills in the negative length, and checks that the bytes fit."""
    is_free, sizes = asked < 0, data.shapes.prod(axis=1) * data.dtype.itemsize
    refuse(
        is_free.sum(axis=1) > 1, lambda sample: f"the shape {_text(asked[sample])} has two negative lengths"
    )
    # In floats, since a product of integers could wrap round to the right size.
    rest = np.where(is_free, 1, asked).prod(axis=1, dtype=np.float64) * dtype.itemsize
    shapes = np.where(is_free, (sizes // np.maximum(rest, 1)).astype(np.int64)[:, None], asked)
    refuse(
        shapes.prod(axis=1, dtype=np.float64) * dtype.itemsize != sizes,
        lambda sample: (
            f"a {data.dtype} sample of shape {_text(data.shapes[sample])} does not have "
            f"the size of a {dtype} one of shape {_text(asked[sample])}"
        ),
    )
    return shapes
