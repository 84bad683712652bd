"""Deferred windows that may reach outside their samples."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from feedline._core.batch import Batch, Strided
from feedline._kernels.borders import border_number, extender
from feedline._tape.copy import copy
from feedline._tape.deferred import Deferred, place, write
from feedline._tape.tables import row_addresses, side_by_side
from feedline._tape.tape import Tape

_SHORT_RUN = 16  # elements, which do not pay for finding where they start


def pad(
    batch: Batch, starts: np.ndarray, shapes: np.ndarray, fill: ArrayLike = 0, channel_axis: int | None = None
) -> Batch:
    """A window of each sample, with `fill` wherever it lies outside; `starts` may be negative.

    `fill` is a number, or broadcasts to (samples, channels), and should fit the batch's type. The
    channels lie along `channel_axis`, by default the layout's C.
    """
    if ((starts >= 0) & (starts + shapes <= batch.shapes)).all():
        return batch.crop(starts, shapes)
    values = np.atleast_2d(np.asarray(fill).astype(batch.dtype))
    return Padded(
        batch, starts, shapes, values, batch.layout.find("C") if channel_axis is None else channel_axis
    )


def extend(batch: Batch, starts: np.ndarray, shapes: np.ndarray, border: str) -> Batch:
    """As `pad`, but what lies outside repeats the sample, which is not empty, by one of `BORDERS`."""
    return _Extended(batch, starts, shapes, border)


def _overlap(batch: Batch, starts: np.ndarray, shapes: np.ndarray) -> tuple[Batch, np.ndarray]:
    first = starts.clip(0, batch.shapes)
    sizes = (starts + shapes).clip(0, batch.shapes) - first
    return batch.crop(first, sizes), (-starts).clip(0, shapes)


def _margins(
    before: np.ndarray, sizes: np.ndarray, whole: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The starts and shapes of what surrounds a box: two slabs per axis, without what earlier ones covered."""
    starts, shapes = np.zeros_like(before), whole.copy()
    for axis in range(whole.shape[1]):
        end = before[:, axis] + sizes[:, axis]
        for start, size in ((0, before[:, axis]), (end, whole[:, axis] - end)):
            if size.any():
                starts[:, axis], shapes[:, axis] = start, size
                yield starts.copy(), shapes.copy()
        starts[:, axis], shapes[:, axis] = before[:, axis], sizes[:, axis]


class Padded(Deferred):
    def __init__(
        self, source: Batch, starts: np.ndarray, shapes: np.ndarray, fill: np.ndarray, channel_axis: int
    ) -> None:
        self.input, self.starts, self.shapes, self.fill = source, starts, shapes, fill
        self.dtype, self.layout = source.dtype, source.layout
        self.channel_axis = channel_axis if fill.shape[1] > 1 else -1
        assert fill.shape[1] == 1 or (channel_axis >= 0 and (shapes[:, channel_axis] <= fill.shape[1]).all())

    def _crop(self, starts: np.ndarray, shapes: np.ndarray) -> Batch:
        if self.channel_axis >= 0 and starts[:, self.channel_axis].any():
            return super()._crop(starts, shapes)
        return pad(self.input, self.starts + starts, shapes, self.fill, self.channel_axis).with_layout(
            self.layout
        )

    def inside(self) -> tuple[Batch, np.ndarray]:
        """The part of the input that lies in the window, and where it starts there."""
        return _overlap(self.input, self.starts, self.shapes)

    def _write(self, tape: Tape, target: Strided) -> None:
        inner, before = self.inside()
        write(inner, tape, target.crop(before, inner.shapes))
        filler = self._filler(tape, target)
        for margin in _margins(before, inner.shapes, self.shapes):
            copy(tape, filler.crop(*margin), target.crop(*margin))

    def _filler(self, tape: Tape, target: Strided) -> Strided:
        """The fill values in this batch's shape. One row of them is in memory, laid out as the target's."""
        largest = self.shapes.max(axis=0).tolist()
        order = sorted(range(self.ndim), key=lambda axis: (abs(target.strides[0, axis]), -axis))
        x = next((axis for axis in order if largest[axis] > 4 and axis != self.channel_axis), order[0])
        stored = [axis for axis in order if axis == self.channel_axis or order.index(axis) <= order.index(x)]
        row = np.empty((len(self.fill), *(max(largest[axis], 1) for axis in reversed(stored))), self.dtype)
        spread = [-1 if axis == self.channel_axis else 1 for axis in reversed(stored)]
        channels = max(largest[self.channel_axis], 1) if self.channel_axis >= 0 else 1
        row[...] = self.fill[:, :channels].reshape(len(row), *spread)
        strides = np.zeros_like(self.shapes)
        strides[:, stored] = row.strides[:0:-1]
        addresses = np.broadcast_to(row_addresses(row, tape), len(self))
        return Strided(addresses, self.shapes, strides, self.dtype, self.layout, row, False)


class _Extended(Deferred):
    def __init__(self, source: Batch, starts: np.ndarray, shapes: np.ndarray, border: str) -> None:
        self.input, self.starts, self.shapes, self.border = source, starts, shapes, border
        self.dtype, self.layout = source.dtype, source.layout

    def _write(self, tape: Tape, target: Strided) -> None:
        source = place(self.input, tape)
        inner, before = _overlap(source, self.starts, self.shapes)
        write(inner, tape, target.crop(before, inner.shapes))
        for starts, shapes in _margins(before, inner.shapes, self.shapes):
            self._repeat(tape, source, self.starts + starts, target.crop(starts, shapes))

    def _repeat(self, tape: Tape, source: Strided, starts: np.ndarray, target: Strided) -> None:
        largest = target.shapes.max(axis=0).tolist()
        geometry = side_by_side(target.shapes, source.strides, target.strides, starts, source.shapes)
        x = max(reversed(range(self.ndim)), key=lambda axis: min(largest[axis], _SHORT_RUN))
        tape.add(
            extender(self.dtype.itemsize),
            source.addresses,
            target.addresses,
            tape.scratch(8 * largest[x]),
            row_addresses(geometry, tape),
            self.ndim,
            x,
            border_number(self.border),
        )
