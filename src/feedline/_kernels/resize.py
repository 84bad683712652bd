"""Separable resampling of the planes of a sample, a strip of output rows at a time.

Input rows are blended into the strip, which is then transposed so that blending columns is vector work
too, and transposed back. An interleaved row is a plane whose taps lie a pixel apart. Past the edges the
outermost pixels repeat.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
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
    call_llvm,
    constant,
    elementwise,
    float32,
    has_feature,
    int16,
    int32,
    int64,
    load,
    loop,
    maximum,
    minimum,
    multiply_high,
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


class _Real:
    """Any type to float32. The other kinds of arithmetic override this one."""

    lane: Any = float32
    tile = 4  # the lanes in 128 bits
    unit = 0  # what integer weights add up to
    packed = 1  # output columns that share a lane
    unrolled: Sequence[int] = (2, 3, 4)  # the numbers of taps that get loops of their own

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
        if has_feature("avx2"):
            return total + call_llvm("llvm.x86.avx2.pmul.hr.sw", int16, 16, values, weight)
        return total + (values.to(int32) * weight.to(int32) + 0x4000 >> 15).to(int16)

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
    return tables + 2 * _TILE + 16 * inputs + _COLUMN * (inputs + 2 * across.taps * channels)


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
    with when((y.size > 0) & (x.size > 0) & (channels.size > 0)):
        rows = Taps(work, down, y.size, y.size + (STRIP - 1) & -STRIP, constant(1))
        columns = Taps(rows.end, across, x.size, x.size * channels.size + (RUN - 1) & -RUN, channels.size)
        rows.fill(tables, math.unit)
        rows.walk_nearest()
        columns.fill(tables, math.unit)
        strip = _Strip(math, rows, columns)
        with axes.each_plane(source, target) as (start, to, _), loop(0, y.size, 4 * math.tile) as top:
            with loop(0, 4) as quarter:
                strip.blend_rows(start, y.source, top + quarter * math.tile)
                strip.transpose_rows(quarter)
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
        self.blended = self.results + _TILE  # for each block, a tile's rows
        self.transposed = self.blended + 16 * (self.width + self.block - 1 & -self.block) + self.margin

    def _with_taps(self, taps: Value, emit: Callable[[int | Value], None]) -> None:
        is_other = taps > 0
        for count in self.math.unrolled:
            with when(taps == count):
                emit(count)
            is_other &= taps != count
        with when(is_other):
            emit(taps)

    def _sum(self, totals: list[Value], taps: int | Value, terms: Callable[[Any], Any]) -> list[Value]:
        """Adds a product to each total for every tap; `terms(tap)` lists their (values, weight)."""

        def add(sums: list[Value], tap: int | Value) -> list[Value]:
            return [self.math.add_product(total, *term) for total, term in zip(sums, terms(tap), strict=True)]

        if isinstance(taps, int):
            for tap in range(taps):
                totals = add(totals, tap)
            return totals
        sums = [Variable(total) for total in totals]
        with loop(0, taps) as index:
            for variable, total in zip(sums, add([each.value for each in sums], index), strict=True):
                variable.value = total
        return [each.value for each in sums]

    def blend_rows(self, source: Value, stride: Value, top: Value) -> None:
        math, last_row = self.math, self.rows.sampling.extent - 1

        def emit(taps: int | Value) -> None:
            with loop(0, math.tile) as row:
                cell = self.rows.cell(top + row)
                first = load(cell, int32).to(int64)

                def find(tap: int | Value) -> tuple[Value, Value]:
                    start = source + minimum(maximum(first + tap, 0), last_row) * stride
                    return start, math.weight(cell + CELLS * (tap + 1))

                found = [find(tap) for tap in range(taps)] if isinstance(taps, int) else None
                with loop(0, self.width, self.block) as at:
                    offset = minimum(at, self.last_block) * math.itemsize

                    def terms(tap: Any) -> list[tuple[Value, Value]]:
                        start, weight = found[tap] if found else find(tap)
                        return [(values, weight) for values in math.read(start + offset)]

                    for half, total in enumerate(self._sum([self.bias] * 2, taps, terms)):
                        store(self.blended + row * _COLUMN + 16 * at + half * _VECTOR, total)

        self._with_taps(self.rows.taps, emit)

    def _transpose(self, start: Value, half: int) -> list[Value]:
        """Pieces of 128 bits: the nth has lane n of that half of each line of a tile."""
        tile, lane = self.math.tile, self.math.lane
        lines = transpose(
            [load(start + line * _COLUMN + half * _VECTOR, lane, 2 * tile) for line in range(tile)]
        )
        return [line[:tile] for line in lines] + [line[tile:] for line in lines]

    def transpose_rows(self, quarter: Value) -> None:
        with loop(0, self.width, self.block) as at:
            to = self.transposed + minimum(at, self.last_block) * _COLUMN + 16 * quarter
            for half in range(2):
                for lane, piece in enumerate(self._transpose(self.blended + 16 * at, half)):
                    store(to + self.math.column(half, lane) * _COLUMN, piece)

    def repeat_edges(self) -> None:
        pixel, end = _COLUMN * self.columns.channels, self.transposed + _COLUMN * self.width
        with loop(0, self.margin, _VECTOR) as offset:
            left, right = self.transposed - _VECTOR - offset, end + offset
            store(left, load(left + pixel, int64, 4))
            store(right, load(right - pixel, int64, 4))

    def blend_columns(self, target: Value, stride: Value) -> None:
        math, columns = self.math, self.columns
        pixel, run = _COLUMN * columns.channels, math.tile * math.packed
        zeros = constant(-0.0 if math.lane == float32 else 0, math.lane, 2 * math.tile)

        def blend(taps: int | Value, cells: list[Value], to: Value) -> None:
            starts = [self.transposed + _COLUMN * load(cell, int32).to(int64) for cell in cells]

            def terms(tap: int | Value) -> list[tuple[Value, Value]]:
                weights = [math.weight(cell + CELLS * (tap + 1)) for cell in cells]
                return [
                    (load(start + pixel * tap + half * _VECTOR, math.lane, zeros.lanes), weight)
                    for start, weight in zip(starts, weights, strict=True)
                    for half in range(2)
                ]

            totals = self._sum([zeros] * 2 * len(cells), taps, terms)
            for half in range(2):
                store(to + half * _VECTOR, math.pack(totals[half::2]))

        with loop(0, columns.room, run) as left:

            def emit(taps: int | Value) -> None:
                with loop(0, math.tile) as line:
                    cell = columns.cell(left + line * math.packed)
                    blend(
                        taps, [cell + 4 * part for part in range(math.packed)], self.results + line * _COLUMN
                    )

            self._with_taps(columns.taps, emit)
            to = Variable(target + left * (16 // run))
            for half in range(2):
                for piece in self._transpose(self.results, half):
                    store(to.value, piece)
                    to.value += stride
