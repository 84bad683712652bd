"""Filters that reduce a window around each pixel to a weighted sum, an extreme or a median.

Rows pass once through a ring in the cache, converted and with their borders added. A window is then a list
of taps, each the address of a shifted row, so one loop serves all window shapes and channel counts.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple

import numpy as np

from feedline._kernels.borders import border_number, fold
from feedline._kernels.elements import decode, encode, held_as
from feedline._kernels.jit import Kernel
from feedline._kernels.runs import each_block, prefetch
from feedline._kernels.variants import variant
from feedline._kernels.vectors import (
    Value,
    Variable,
    constant,
    elementwise,
    int64,
    load,
    loop,
    maximum,
    minimum,
    select,
    store,
    uint16,
    when,
)

LANES = 64
_TAP_BYTES = 16  # an address and a weight

Reduction = Literal["sum", "min", "max", "median"]


class Form(NamedTuple):
    source: str  # NumPy's names of the types
    target: str
    reduction: Reduction
    is_separable: bool  # reduces along rows first, and then down the columns; the window's depth is 1
    ties_to_even: bool = False  # rather than away from 0

    @property
    def working(self) -> np.dtype:
        """Sums are floats. Ranks compare unsigned integers that are in the order of the elements."""
        if self.reduction != "sum":
            return np.dtype(f"u{np.dtype(self.source).itemsize}")
        return np.dtype(np.float64 if self.source == "float64" else np.float32)


def reducer(form: Form) -> Kernel:
    return variant(_reduce_windows, form, 7)


def work_size(form: Form, results: np.ndarray, channels: np.ndarray, windows: np.ndarray) -> int:
    """The bytes that the kernel needs. The shapes have a row of depth, height and width per sample."""
    padded, kept = _row_bytes(form, results[:, 2], windows[:, 2], channels)
    taps = windows.sum(axis=1) if form.is_separable else windows.prod(axis=1)
    return int((padded + kept * windows[:, 0] * windows[:, 1] + _TAP_BYTES * taps).max())


def _row_bytes(form: Form, width: Any, window: Any, channels: Any) -> tuple[Any, Any]:
    """Of a row with its borders, and of one in the ring, where a separable window has used them up."""
    padded, plain = (
        (pixels * channels // LANES + 2) * (LANES * form.working.itemsize)
        for pixels in (width + window - 1, width)
    )
    return padded, plain if form.is_separable else padded


class _Taps:
    """A list in memory of rows' addresses, with their weights."""

    def __init__(self, form: Form, start: Value) -> None:
        self.form, self.start, self.end = form, start, Variable(start)
        self.dtype, self.size = held_as(form.working.name), form.working.itemsize

    def append(self, row: Value, weights: Value, index: Value) -> None:
        cell = self.end.value
        store(cell, row)
        if self.form.reduction == "sum":
            weight = load(weights + index * self.size, self.dtype)
            store(cell + 8, weight)
            self.end.value = select(weight == 0.0, cell, cell + _TAP_BYTES)
        else:
            self.end.value = cell + _TAP_BYTES

    @contextmanager
    def _each(self, at: Value) -> Iterator[tuple[Value, Value]]:
        with loop(self.start, self.end.value, _TAP_BYTES) as cell:
            yield load(load(cell, int64) + at * self.size, self.dtype, LANES), cell + 8

    def reduce(self, at: Value) -> Value:
        reduction = self.form.reduction
        if reduction == "median":
            return self._median(at)
        result = Variable(constant(self.dtype.maxval if reduction == "min" else 0, self.dtype, LANES))
        with self._each(at) as (values, weight):
            if reduction == "sum":
                result.value += values * load(weight, self.dtype)
            else:
                result.value = (minimum if reduction == "min" else maximum)(result.value, values)
        return result.value

    def _median(self, at: Value) -> Value:
        """Bit by bit, the largest number that no more than half of the window is below."""
        half = (self.end.value - self.start) // (2 * _TAP_BYTES)
        result = Variable(constant(0, self.dtype, LANES))
        with loop(0, 8 * self.size) as bit:
            trial = result.value | (1 << 8 * self.size - 1 - bit)
            below = Variable(constant(0, uint16, LANES))
            with self._each(at) as (values, _):
                below.value += (values < trial).to(uint16)
            result.value = select(below.value <= half, trial, result.value)
        return result.value


def _to_working(form: Form, bits: Value) -> Value:
    working = held_as(form.working.name)
    if form.reduction == "sum":
        return decode(bits, form.source).to(working)
    kind, key, top = np.dtype(form.source).kind, bits.view(working), 1 << working.bitwidth - 1
    return select(key >= top, ~key, key ^ top) if kind == "f" else key ^ top if kind == "i" else key


def _from_working(form: Form, value: Value) -> Value:
    kind, top = np.dtype(form.target).kind, 1 << value.dtype.bitwidth - 1
    if form.reduction != "sum":
        return (
            select(value < top, ~value, value ^ top) if kind == "f" else value ^ top if kind == "i" else value
        )
    if form.ties_to_even and kind != "f":
        return encode(elementwise("rint", value), form.target, truncate=True)
    return encode(value, form.target)


def _row_loader(
    form: Form, width: Value, channels: Value, left: Value, padded_width: Value, border: Value
) -> Callable[[Value, Value, Value, Value], None]:
    held, size = held_as(form.working.name), form.working.itemsize
    source_size, pixel = np.dtype(form.source).itemsize, channels * size

    def load_row(source: Value, row: Value, is_outside: Value, fill: Value) -> None:
        with when(is_outside), loop(row, row + padded_width * pixel, LANES * size) as at:
            store(at, fill.spread(LANES))
        with when(~is_outside):
            inside = row + left * pixel
            with each_block(width * channels, LANES, source, source_size, inside, 0) as (at, start, _):
                store(inside + at * size, _to_working(form, load(start, held_as(form.source), LANES)))
            with loop(0, padded_width - width) as number:
                x = select(number < left, number, number + width) - left
                model = inside + fold(x, width, border) * pixel
                with loop(0, pixel, size) as at:
                    value = select(border == border_number("constant"), fill, load(model + at, held))
                    store(inside + x * pixel + at, value)

    return load_row


def _reduce_windows(
    form: Form,
    source: Value,
    target: Value,
    work: Value,
    addend: Value,
    weights: Value,
    row_weights: Value,
    fills: Value,
    planes: Value,
    depth: Value,
    height: Value,
    width: Value,
    channels: Value,
    result_depth: Value,
    result_height: Value,
    result_width: Value,
    window_depth: Value,
    window_height: Value,
    window_width: Value,
    front: Value,
    top: Value,
    left: Value,
    border: Value,
    frame_planes: Value,
    weights_step: Value,
    fills_step: Value,
) -> None:
    """Filters `planes` packed images or volumes. `front`, `top` and `left` place a pixel in its window.

    `weights`, of the working type, are the whole window's or, if it is separable, a column's. `fills` has
    the element for a constant border. Both advance by their step after each `frame_planes` planes.
    `addend` is 0, or sums of the result's shape to add to, with room for a block past them.
    """
    size, padded_width = form.working.itemsize, result_width + window_width - 1
    source_size, target_size = np.dtype(form.source).itemsize, np.dtype(form.target).itemsize
    padded_bytes, row_bytes = _row_bytes(form, result_width, window_width, channels)
    ring, slot_bytes, length = work + padded_bytes, window_depth * row_bytes, result_width * channels
    load_row = _row_loader(form, width, channels, left, padded_width, border)
    across = _Taps(form, ring + window_height * slot_bytes)
    if form.is_separable:
        with loop(0, window_width) as x:
            across.append(work + x * channels * size, row_weights, x)

    def take_in(plane: Value, z: Value, y: Value, row: Value, fill: Value) -> None:
        is_outside = (y < 0) | (y >= height) | (z < 0) | (z >= depth)
        index = Variable((plane * depth + z) * height + y)
        with when(is_outside, likely=False):
            index.value = (plane * depth + fold(z, depth, border)) * height + fold(y, height, border)
        start = source + index.value * width * channels * source_size
        is_filled = is_outside & (border == border_number("constant"))
        load_row(start, work if form.is_separable else row, is_filled, fill)
        if form.is_separable:
            with loop(0, length, LANES) as at:
                store(row + at * size, across.reduce(at))

    def window_taps(oldest: Value, weights: Value) -> _Taps:
        taps, columns = _Taps(form, across.end.value), constant(1) if form.is_separable else window_width
        with loop(0, window_depth) as z, loop(0, window_height) as y:
            slot = oldest + y - select(oldest + y < window_height, 0, window_height)
            with loop(0, columns) as x:
                row = ring + slot * slot_bytes + z * row_bytes + x * channels * size
                taps.append(row, weights, (z * window_height + y) * columns + x)
        return taps

    def give_out(taps: _Taps, first: Value) -> None:
        with each_block(length, LANES, work, 0, target + first * target_size, target_size) as (at, _, to):
            # Memory works on the next rows while the window is reduced.
            prefetch(
                source + (first + at + (window_height - top) * length) * source_size, LANES * source_size
            )
            prefetch(target + (first + at + length) * target_size, LANES * target_size)
            result = Variable(taps.reduce(at))
            if form.reduction == "sum":
                with when(addend != 0):
                    result.value += load(addend + (first + at) * size, taps.dtype, LANES)
            store(to, _from_working(form, result.value))

    with when((length > 0) & (result_height > 0)), loop(0, planes) as plane, loop(0, result_depth) as z:
        frame, slot = plane // frame_planes, Variable(0)
        fill = _to_working(form, load(fills + frame * fills_step, held_as(form.source)))
        with loop(1 - window_height, result_height) as y:
            with loop(0, window_depth) as layer:
                row = ring + slot.value * slot_bytes + layer * row_bytes
                take_in(plane, z + layer - front, y + window_height - 1 - top, row, fill)
            slot.value = select(slot.value + 1 < window_height, slot.value + 1, 0)
            with when(y >= 0):
                taps = window_taps(slot.value, weights + frame * weights_step)
                give_out(taps, ((plane * result_depth + z) * result_height + y) * length)
