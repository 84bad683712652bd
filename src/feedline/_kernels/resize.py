"""Separable resampling of the planes of a sample, a strip of output rows at a time.

Input rows are blended into the strip, which is then transposed so that blending columns is vector work
too, and transposed back. An interleaved row is a plane whose taps lie a pixel apart. Past the edges the
outermost pixels repeat.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from feedline._kernels.axes import Axes
from feedline._kernels.elements import decode, held_as
from feedline._kernels.jit import Kernel
from feedline._kernels.resize_filters import CELLS, SAMPLING_SIZE, Sampling, Taps
from feedline._kernels.variants import variant
from feedline._kernels.vectors import (
    Value,
    Variable,
    concatenate,
    constant,
    elementwise,
    float32,
    int16,
    int32,
    int64,
    load,
    loop,
    maximum,
    minimum,
    multiply_high,
    multiply_rounded,
    select,
    store,
    transpose,
    uint16,
    uint32,
    when,
)

MOST_INTEGER_TAPS = 64  # with more, rounding errors would show
WIDEST_READ = 32  # elements; shorter rows need slack after them
STRIP = 32  # a target has room for a multiple of this many rows,
RUN = 16  # and of this many elements in each

_VECTOR = 32  # bytes
_COLUMN = 2 * _VECTOR  # one element of each row of a strip
_TILE = 8 * _COLUMN
_MOST_AT_ONCE = 6  # source rows


class _Real:
    """Any type to float32. The other kinds of arithmetic override this one."""

    lane: Any = float32
    tile = 4  # the lanes in 128 bits
    unit = 0  # what integer weights add up to
    packed = 1  # output columns that share a lane
    unrolled: Sequence[int] = (2, 3, 4)  # the numbers of taps across that get loops of their own

    def __init__(self, source: str) -> None:
        self.source, self.itemsize = source, np.dtype(source).itemsize

    def read(self, address: Value) -> list[Value]:
        """Two vectors of a source row."""
        parts = [load(address + 8 * half * self.itemsize, held_as(self.source), 8) for half in range(2)]
        return [decode(part, self.source).to(float32) for part in parts]

    def column(self, half: int, lane: int) -> int:
        """Which element of the row `read` put in that lane."""
        return 8 * half + lane

    def weight(self, address: Value) -> Value:
        return load(address, float32).spread(8)

    def bias(self, taps: Value) -> Value:
        """What the sums over rows start from; `taps` counts both axes."""
        return constant(-0.0, float32, 8)

    def add_product(self, total: Value, values: Value, weight: Value) -> Value:
        return elementwise("fmuladd", values, weight, total)

    def pack(self, columns: list[Value]) -> Value:
        return columns[0]


class _Unsigned(_Real):
    """Bytes to bytes in 8.8 fixed point, for filters that are nowhere negative."""

    lane, tile, unit, packed = uint16, 8, 0xFFFF, 2

    def read(self, address: Value) -> list[Value]:
        pairs = load(address, uint16, 16)
        return [pairs << 8, pairs & 0xFF00]

    def column(self, half: int, lane: int) -> int:
        return 2 * lane + half

    def weight(self, address: Value) -> Value:
        return load(address, uint32).spread(8).view(self.lane)

    def bias(self, taps: Value) -> Value:
        """A half for the final rounding, and what the truncated products lose on average."""
        return (129 + (taps >> 1)).to(uint16).spread(16)

    def add_product(self, total: Value, values: Value, weight: Value) -> Value:
        return total + multiply_high(values, weight)

    def pack(self, columns: list[Value]) -> Value:
        return columns[0] >> 8 | columns[1] & 0xFF00


class _Signed(_Unsigned):
    """Bytes to bytes for filters that overshoot: centred on 0, with a bit more headroom after each pass."""

    lane, unit = int16, 1 << 14
    unrolled = (4, 5, 6)

    def read(self, address: Value) -> list[Value]:
        pairs = load(address, int16, 16) ^ -0x7F80
        return [pairs << 8, pairs & -0x100]

    def bias(self, taps: Value) -> Value:
        return constant(64, int16, 16)  # a half, for the final rounding

    def add_product(self, total: Value, values: Value, weight: Value) -> Value:
        return total + multiply_rounded(values, weight)

    def pack(self, columns: list[Value]) -> Value:
        low, high = (minimum(maximum(column, -0x2000), 0x1FFF) for column in columns)
        return (low >> 6 & 0xFF | high << 2 & -0x100) ^ -0x7F80


_ARITHMETIC = {"real": _Real, "unsigned": _Unsigned, "signed": _Signed}


class Form(NamedTuple):
    arithmetic: str  # "real" gives float32; "unsigned" and "signed" take and give uint8
    source: str


def resizer(form: Form) -> Kernel:
    return variant(_resize, form, 3)


def work_size(down: Sampling, across: Sampling, height: Value, width: Value, channels: Value) -> Value:
    """The bytes that a kernel needs for an output of that size."""
    tables = 4 * ((height + STRIP) * (down.taps + 1) + (width * channels + RUN) * (across.taps + 1))
    inputs = across.extent * channels + WIDEST_READ
    return tables + 5 * _TILE + 32 * inputs + _COLUMN * (inputs + 2 * across.taps * channels)


def _resize(
    form: Form,
    source: Value,
    target: Value,
    work: Value,
    tables: Value,
    geometry: Value,
    samplings: Value,
    rank: Value,
    y_axis: Value,
    x_axis: Value,
    channel_axis: Value,
) -> None:
    """See `Axes` for the geometry, which has the target's shape. There is a `Sampling` for y, and one for x.

    Rows are contiguous, with the channels interleaved unless `channel_axis` is -1.
    """
    math = _ARITHMETIC[form.arithmetic](form.source)
    axes = Axes(geometry, rank, (y_axis, x_axis, channel_axis))
    y, x, channels = axes.inner
    down, across = Sampling.load(samplings), Sampling.load(samplings + SAMPLING_SIZE)
    with when(axes.planes > 0):
        rows = Taps(work, down, y.size, y.size + (STRIP - 1) & -STRIP, constant(1))
        columns = Taps(rows.end, across, x.size, x.size * channels.size + (RUN - 1) & -RUN, channels.size)
        rows.fill(tables, math.unit)
        rows.walk_nearest()
        columns.fill(tables, math.unit)
        strip = _Strip(math, rows, columns)
        with axes.each_plane(source, target) as (start, to, _), loop(0, y.size, 4 * math.tile) as top:
            with loop(0, 2) as half:
                strip.blend_rows(start, y.source, top + half * 2 * math.tile)
                strip.transpose_rows(half)
            strip.repeat_edges()
            strip.blend_columns(to + top * y.target, y.target)


class _Strip:
    """Emits the stages. A strip is four tiles high, so that a column of it fills two vectors."""

    def __init__(self, math: _Real, rows: Taps, columns: Taps) -> None:
        self.math, self.rows, self.columns = math, rows, columns
        self.block = 4 * math.tile  # the elements of a source row that are read together
        self.width = columns.sampling.extent * columns.channels
        self.last_block = maximum(self.width - self.block, 0)  # it overlaps the one before it
        self.bias = math.bias(rows.taps + columns.taps)
        self.margin = _COLUMN * (columns.taps - 1) * columns.channels
        self.results = columns.end + 63 & -64
        self.blended = self.results + _TILE  # the rows of two tiles
        self.pitch = (self.width + self.block - 1) // self.block * _COLUMN | 64  # odd, to use all cache sets
        self.transposed = self.blended + 2 * math.tile * self.pitch + self.margin

    def blend_rows(self, source: Value, stride: Value, top: Value) -> None:
        math, taps, last_row = self.math, self.rows.taps, self.rows.sampling.extent - 1

        def sweep(row: Value, first_tap: Value | None, count: int) -> None:
            """Adds some taps to a row, or starts it with them."""
            cell, tap = self.rows.cell(top + row), 0 if first_tap is None else first_tap
            first = load(cell, int32).to(int64) + tap
            starts = [source + minimum(maximum(first + each, 0), last_row) * stride for each in range(count)]
            weights = [math.weight(cell + CELLS * (tap + each + 1)) for each in range(count)]
            with loop(0, self.width, self.block) as at:
                to = self.blended + row * self.pitch + at * (_COLUMN // self.block)
                reads = [math.read(start + minimum(at, self.last_block) * math.itemsize) for start in starts]
                for half in range(2):
                    total = self.bias if first_tap is None else self._load(to + half * _VECTOR)
                    for values, weight in zip(reads, weights, strict=True):
                        total = math.add_product(total, values[half], weight)
                    store(to + half * _VECTOR, total)

        leading = select(taps > _MOST_AT_ONCE, (taps - 3) % 4 + 3, taps)
        with loop(0, 2 * math.tile) as row:
            for count in range(1, _MOST_AT_ONCE + 1):
                with when(leading == count):
                    sweep(row, None, count)
            with loop(leading, taps, 4) as tap:
                sweep(row, tap, 4)

    def _load(self, address: Value) -> Value:
        return load(address, self.math.lane, 2 * self.math.tile)

    def _transpose(self, start: Value, pitch: Value | int) -> list[Value]:
        """Pieces of 128 bits: the nth has lane n of each of a tile's vectors."""
        tile = self.math.tile
        lines = transpose([self._load(start + line * pitch) for line in range(tile)])
        return [line[:tile] for line in lines] + [line[tile:] for line in lines]

    def transpose_rows(self, half: Value) -> None:
        """Each vector is loaded as 128 bits of a row of either tile, so that it comes out as one column."""
        math, tile = self.math, self.math.tile
        with loop(0, self.width, self.block) as at:
            start = self.blended + at * (_COLUMN // self.block)
            to = self.transposed + minimum(at, self.last_block) * _COLUMN + _VECTOR * half
            for piece in range(4):
                rows = [
                    load(start + 16 * piece + row * self.pitch, math.lane, tile) for row in range(2 * tile)
                ]
                for lane, column in enumerate(transpose(list(map(concatenate, rows[:tile], rows[tile:])))):
                    store(to + math.column(piece // 2, piece % 2 * tile + lane) * _COLUMN, column)

    def repeat_edges(self) -> None:
        pixel, end = _COLUMN * self.columns.channels, self.transposed + _COLUMN * self.width
        with loop(0, self.margin, _VECTOR) as offset:
            left, right = self.transposed - _VECTOR - offset, end + offset
            store(left, self._load(left + pixel))
            store(right, self._load(right - pixel))

    def blend_columns(self, target: Value, stride: Value) -> None:
        math, taps = self.math, self.columns.taps
        run = math.tile * math.packed
        with loop(0, self.columns.room, run) as left:
            is_other = taps > 0
            for count in math.unrolled:
                with when(taps == count):
                    self._blend_run(left, count)
                is_other &= taps != count
            with when(is_other):
                self._blend_run(left, taps)
            to = Variable(target + left * (16 // run))
            for half in range(2):
                for piece in self._transpose(self.results + half * _VECTOR, _COLUMN):
                    store(to.value, piece)
                    to.value += stride

    def _blend_run(self, left: Value, taps: int | Value) -> None:
        """Computes the columns that fill one tile of results."""
        math, pixel = self.math, _COLUMN * self.columns.channels
        zeros = constant(-0.0 if math.lane == float32 else 0, math.lane, 2 * math.tile)
        with loop(0, math.tile) as line:
            cell = self.columns.cell(left + line * math.packed)
            cells = [cell + 4 * part for part in range(math.packed)]
            starts = [self.transposed + _COLUMN * load(cell, int32).to(int64) for cell in cells]
            totals = [[Variable(zeros) for _ in range(2)] for _ in cells]

            def add(tap: int | Value) -> None:
                for cell, start, halves in zip(cells, starts, totals, strict=True):
                    weight = math.weight(cell + CELLS * (tap + 1))
                    for half, total in enumerate(halves):
                        values = self._load(start + pixel * tap + half * _VECTOR)
                        total.value = math.add_product(total.value, values, weight)

            if isinstance(taps, int):
                for tap in range(taps):
                    add(tap)
            else:
                with loop(0, taps) as index:
                    add(index)
            for half in range(2):
                store(
                    self.results + line * _COLUMN + half * _VECTOR,
                    math.pack([each[half].value for each in totals]),
                )
