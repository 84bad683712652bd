"""Other ways to look at a batch, stored or deferred. They move data only where strides cannot do."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from feedline._core.batch import Batch, Dense, Stored, Strided, packed_strides
from feedline._tape.copy import copy
from feedline._tape.deferred import Deferred, place, scratch_like, write
from feedline._tape.tape import Tape

NEW_AXIS = -1


def with_axes(batch: Batch, axes: Sequence[int], layout: str) -> Batch:
    """Keeps the listed axes, in their order, and adds one at each `NEW_AXIS`. The others have length 1."""
    if list(axes) == list(range(batch.ndim)):
        return batch.with_layout(layout)
    if isinstance(batch, Dense):
        shape = [1 if axis == NEW_AXIS else batch.array.shape[axis + 1] for axis in axes]
        return Dense(batch.array.reshape(len(batch), *shape), layout, batch.has_slack)
    if isinstance(batch, Stored):
        return pick_axes(batch.strided(), axes, layout)
    return WithAxes(batch, axes, layout)


def every_nth(batch: Batch, steps: np.ndarray) -> Batch:
    """Every `steps`-th element along each axis, from the end where that is negative."""
    return step_through(batch.strided(), steps) if isinstance(batch, Stored) else _EveryNth(batch, steps)


def reshape(batch: Batch, shapes: np.ndarray, dtype: np.dtype, layout: str) -> Batch:
    """The bytes of each sample, in C order, with another shape and type."""
    if dtype == batch.dtype and np.array_equal(shapes, batch.shapes):
        return batch.with_layout(layout)
    if isinstance(batch, Dense) and batch.array.flags.c_contiguous and (shapes == shapes[0]).all():
        array = batch.array.reshape(-1).view(dtype).reshape(len(batch), *shapes[0].tolist())
        return Dense(array, layout, batch.has_slack)
    if isinstance(batch, Stored) and (strided := batch.strided()).is_packed:
        return _repack(strided, shapes, dtype, layout)
    return _Reshaped(batch, shapes, dtype, layout)


def place_packed(batch: Batch, tape: Tape) -> Strided:
    """As `place`, and the samples are C-contiguous."""
    placed = place(batch, tape)
    if placed.is_packed:
        return placed
    packed = scratch_like(placed, tape)
    copy(tape, placed, packed)
    return packed


def _columns(rows: np.ndarray, axes: Sequence[int], new: int) -> np.ndarray:
    padded = np.empty((len(rows), rows.shape[1] + 1), np.int64)
    padded[:, :-1], padded[:, NEW_AXIS] = rows, new
    return padded.take(np.array(axes, np.int64), axis=1)


def pick_axes(batch: Strided, axes: Sequence[int], layout: str) -> Strided:
    strides = _columns(batch.strides, axes, batch.dtype.itemsize)
    return batch.view(batch.addresses, _columns(batch.shapes, axes, 1), strides, layout)


def step_through(batch: Strided, steps: np.ndarray) -> Strided:
    last = np.maximum(batch.shapes - 1, 0) * (steps < 0)
    addresses = batch.addresses + (last * batch.strides).sum(axis=1)
    return batch.view(addresses, -(-batch.shapes // np.abs(steps)), batch.strides * steps)


def _repack(batch: Strided, shapes: np.ndarray, dtype: np.dtype, layout: str) -> Strided:
    strides = packed_strides(shapes, dtype.itemsize)
    packed = Strided(batch.addresses, shapes, strides, dtype, layout, batch.owner, batch.has_slack)
    packed.is_known_packed = True
    return packed


class WithAxes(Deferred):
    def __init__(self, source: Batch, axes: Sequence[int], layout: str) -> None:
        self.input, self.axes, self.dtype, self.layout = source, list(axes), source.dtype, layout
        self.shapes = _columns(source.shapes, axes, 1)
        self.inverse = [self.axes.index(axis) if axis in axes else NEW_AXIS for axis in range(source.ndim)]

    def _place(self, tape: Tape) -> Strided:
        return pick_axes(place(self.input, tape), self.axes, self.layout)

    def _write(self, tape: Tape, target: Strided) -> None:
        write(self.input, tape, pick_axes(target, self.inverse, self.input.layout))

    def _crop(self, starts: np.ndarray, shapes: np.ndarray) -> Batch:
        if not shapes.all():
            return super()._crop(starts, shapes)
        window = _columns(starts, self.inverse, 0), _columns(shapes, self.inverse, 1)
        return with_axes(self.input.crop(*window), self.axes, self.layout)


class _EveryNth(Deferred):
    def __init__(self, source: Batch, steps: np.ndarray) -> None:
        self.input, self.steps, self.dtype, self.layout = source, steps, source.dtype, source.layout
        self.shapes = -(-source.shapes // np.abs(steps))

    def _place(self, tape: Tape) -> Strided:
        return step_through(place(self.input, tape), self.steps).with_layout(self.layout)

    def _write(self, tape: Tape, target: Strided) -> None:
        copy(tape, self._place(tape), target)


class _Reshaped(Deferred):
    def __init__(self, source: Batch, shapes: np.ndarray, dtype: np.dtype, layout: str) -> None:
        self.input, self.shapes, self.dtype, self.layout = source, shapes, dtype, layout

    def _place(self, tape: Tape) -> Strided:
        return _repack(place_packed(self.input, tape), self.shapes, self.dtype, self.layout)

    def _write(self, tape: Tape, target: Strided) -> None:
        if target.is_packed:
            source = self.input
            write(source, tape, _repack(target, source.shapes, source.dtype, source.layout))
        else:
            copy(tape, self._place(tape), target)
