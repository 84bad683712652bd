"""Tensors full of one value."""

import numpy as np

from feedline._core.batch import Batch, Dense, Stored, Strided, are_equal, packed_strides
from feedline._core.errors import refuse
from feedline._kernels.filling import fill_words
from feedline._operators.common.axes import checked_layout
from feedline._operators.common.dtypes import INT
from feedline._operators.common.rows import divided, flattened
from feedline._operators.general.random import asked_shapes
from feedline._schema.arguments import Column
from feedline._schema.context import Context
from feedline._schema.operator import Outline, operator
from feedline._tape.deferred import Deferred, write
from feedline._tape.elementwise import cast
from feedline._tape.tape import Tape
from feedline._tape.views import reshape

_SMALL_SAMPLE = 4096  # elements; NumPy has filled a batch of these before a tape is planned


def _broadcast(fill: Stored, shapes: np.ndarray, layout: str) -> Batch:
    """A view in which `fill` repeats. A fill of as many elements is reshaped; else a length of 1 takes its first."""
    source, (count, ndim) = fill.strided(), shapes.shape
    if not source.is_packed:
        source = divided(flattened(fill), fill.shapes).strided()
    lengths = np.ones((count, max(ndim, fill.ndim)), np.int64)
    wanted, strides = np.ones_like(lengths), np.zeros_like(lengths)
    first_given, first_wanted = lengths.shape[1] - fill.ndim, lengths.shape[1] - ndim
    lengths[:, first_given:], strides[:, first_given:] = fill.shapes, source.strides
    wanted[:, first_wanted:] = shapes
    refuse(
        (lengths != wanted) & (lengths != 1) & ((wanted != 1) | (lengths == 0)),
        lambda sample: (
            f"a fill value of shape {fill.shapes[sample].tolist()} "
            f"cannot be repeated to {shapes[sample].tolist()}"
        ),
    )
    is_whole = lengths.prod(axis=1) == wanted.prod(axis=1)
    if is_whole.all():
        return reshape(fill, shapes, fill.dtype, layout)
    strides = (strides * (lengths != 1))[:, first_wanted:]
    strides[is_whole] = packed_strides(shapes, fill.dtype.itemsize)[is_whole]
    return source.view(source.addresses, shapes, strides, layout)


class _Filled(Deferred):
    def __init__(self, number: int, shapes: np.ndarray, dtype: np.dtype, layout: str) -> None:
        self.number, self.shapes, self.dtype, self.layout = number, shapes, dtype, layout

    def _crop(self, starts: np.ndarray, shapes: np.ndarray) -> Batch:
        return _Filled(self.number, shapes, self.dtype, self.layout)

    def _write(self, tape: Tape, target: Strided) -> None:
        if target.is_packed:
            pattern = np.full(8 // self.dtype.itemsize, self.number, self.dtype).view(np.int64).item()
            tape.add(fill_words, target.addresses, self.shapes.prod(axis=1) * self.dtype.itemsize, pattern)
        else:
            write(self._place(tape), tape, target)


def _filled(number: int, shapes: np.ndarray, dtype: np.dtype, layout: str) -> Batch:
    if are_equal(shapes) and shapes[0].prod() <= _SMALL_SAMPLE:
        return Dense(np.full((len(shapes), *shapes[0]), number, dtype), layout)
    return _Filled(number, shapes, dtype, layout)


@operator("full")
def full(
    context: Context, fill_value: Stored, *, shape: Column[tuple[int, ...]] | None = None, layout: str = ""
) -> Batch:
    """A tensor of `shape`, by default one number, in which `fill_value` repeats as NumPy broadcasts."""
    shapes = asked_shapes(context, None, shape)
    return _broadcast(fill_value, shapes, checked_layout(layout, shapes.shape[1], "layout"))


@operator("full_like")
def full_like(data_like: Outline, fill_value: Stored) -> Batch:
    """A tensor with the first input's shape, type and layout, in which `fill_value` repeats."""
    return cast(_broadcast(fill_value, data_like.shapes, data_like.layout), data_like.dtype)


def _declare(name: str, number: int) -> None:
    def of_shape(
        context: Context,
        *,
        shape: Column[tuple[int, ...]] | None = None,
        dtype: np.dtype = INT,
        layout: str = "",
    ) -> Batch:
        shapes = asked_shapes(context, None, shape)
        return _filled(number, shapes, dtype, checked_layout(layout, shapes.shape[1], "layout"))

    def like(data_like: Outline, *, dtype: np.dtype | None = None) -> Batch:
        return _filled(number, data_like.shapes, dtype or data_like.dtype, data_like.layout)

    of_shape.__doc__ = f"A tensor of {name}: one number, unless `shape` is given."
    like.__doc__ = f"A tensor of {name} with the input's shape, layout and, unless `dtype` is given, type."
    operator(name)(of_shape)
    operator(f"{name}_like")(like)


_declare("zeros", 0)
_declare("ones", 1)
