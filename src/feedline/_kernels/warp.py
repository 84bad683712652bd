"""Samples images and volumes at arbitrary positions.

A kernel works through its result in runs of up to `RUN` pixels of a row. A *locator* (see `warp_maps`) writes
where each lies in the source, and the kernel reads and blends the pixels around those positions.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir

from feedline._kernels.borders import border_number
from feedline._kernels.elements import decode, encode, held_as, load_each, vector_of
from feedline._kernels.jit import Kernel
from feedline._kernels.memory import I64
from feedline._kernels.runs import copy_run
from feedline._kernels.variants import variant
from feedline._kernels.vectors import (
    Value,
    Variable,
    builder,
    elementwise,
    float32,
    float64,
    has_feature,
    int32,
    int64,
    load,
    loop,
    maximum,
    minimum,
    select,
    shuffle,
    store,
    uint8,
    uint32,
    uint64,
    when,
)

RUN, LANES = 256, 16
PLANE = 4 * RUN  # bytes of one coordinate of a run; x comes first
WORD = 4  # bytes; pixels up to this size can be handled as one integer each

_BAND = 32  # rows that are finished together, since slanted ones share cache lines
_FARTHEST = float(1 << 30)
_TAP_ADDRESSES = 3 * PLANE
_PIXELS = _TAP_ADDRESSES + 16 * 8 * RUN


class Form(NamedTuple):
    taps: int  # per axis: 1 for the nearest pixel, 2 for linear and 4 for cubic interpolation
    rank: int = 2
    source: str = "uint8"
    target: str = "uint8"
    word: int = 0  # the bytes in a pixel, for the kernels that treat it as one integer


class _Source(NamedTuple):
    address: Value
    extents: Sequence[Value]  # x first
    strides: Sequence[Value]
    channels: Value
    fill: Value  # the address of one pixel, with slack
    border: Value

    @property
    def repeats(self) -> Value:
        """Whether what lies outside is taken from the source, rather than from `fill`."""
        return self.border != border_number("constant")


def warper(form: Form) -> Kernel:
    return variant(_warp, form, 3)


def work_size(pixel_bytes: int) -> int:
    return _PIXELS + RUN * pixel_bytes


def _warp(
    form: Form,
    source: Value,
    target: Value,
    work: Value,
    terms: Value,
    terms_step: Value,
    locator: Value,
    fill: Value,
    border: Value,
    source_depth: Value,
    source_height: Value,
    source_width: Value,
    source_frame: Value,
    source_plane: Value,
    source_row: Value,
    source_pixel: Value,
    frames: Value,
    depth: Value,
    height: Value,
    width: Value,
    channels: Value,
    target_frame: Value,
    target_plane: Value,
    target_row: Value,
    first_z: Value,
    first_y: Value,
    first_x: Value,
) -> None:
    """A pixel's channels are packed, and so are the target's rows. The source has slack."""
    extents = (source_width, source_height, source_depth)[: form.rank]
    strides = (source_pixel, source_row, source_plane)[: form.rank]
    pixel = channels * np.dtype(form.target).itemsize
    with loop(0, frames) as frame, loop(0, depth) as z, loop(0, height, _BAND) as top:
        image = _Source(source + frame * source_frame, extents, strides, channels, fill, border)
        plane = target + frame * target_frame + z * target_plane
        with loop(0, width, RUN) as x, loop(top, minimum(top + _BAND, height)) as y:
            count = minimum(width - x, RUN)
            _call(locator, terms + frame * terms_step, work, z + first_z, y + first_y, x + first_x, count)
            (_sample_words if form.word else _sample_pixels)(form, image, work, count)
            copy_run(plane + y * target_row + x * pixel, work + _PIXELS, count * pixel)


def _call(address: Value, *arguments: Value) -> None:
    kind = ir.FunctionType(I64, [I64] * len(arguments))
    builder().call(builder().inttoptr(address.code, kind.as_pointer()), [each.code for each in arguments])


def _split(position: Value, taps: int) -> tuple[Value, Value]:
    """The index of the first tap, and how far the position lies past the middle one's centre."""
    position = minimum(maximum(position if taps == 1 else position - 0.5, -_FARTHEST), _FARTHEST)
    whole = elementwise("floor", position)
    return whole.to(int32) - int(taps == 4), position - whole


def _is_inside(index: Value, extent: Value) -> Value:
    return index.to(uint32) < extent


def _clamp(index: Value, extent: Value) -> Value:
    return minimum(maximum(index, 0), extent - 1)


def _blend(values: Sequence[Value], fractions: Sequence[Value], taps: int) -> Value:
    """Interpolates along each axis in turn. Neighbours in x are neighbours in `values`."""
    for fraction in fractions:
        groups = [values[at : at + taps] for at in range(0, len(values), taps)]
        if taps == 2:
            values = [low + (high - low) * fraction for low, high in groups]
        else:
            weights = _cubic_weights(fraction)
            values = [
                sum(map(Value.__mul__, group[1:], weights[1:]), group[0] * weights[0]) for group in groups
            ]
    return values[0]


def _cubic_weights(t: Value) -> list[Value]:
    """Keys' kernel with a = -0.75, as in OpenCV."""
    s = 1.0 - t
    near = [(u * 1.25 - 2.25) * u * u + 1.0 for u in (t, s)]
    return [t * s * s * -0.75, *near, s * t * t * -0.75]


def _sample_words(form: Form, image: _Source, work: Value, count: Value) -> None:
    """For small, adjacent pixels, and borders that are constant or repeat the edge.

    In a single loop each step would wait for the one before it, so there are three.
    """
    lanes = LANES if has_feature("avx512f") else LANES // 2  # more would not fit the registers
    (width, height), reach = image.extents, form.taps - 1
    fill = load(image.fill, uint32).spread(lanes)
    across, down, _, columns, rows, offsets, *words = range(0, (6 + form.taps**2) * PLANE, PLANE)

    with loop(work, work + 4 * count, 4 * lanes) as at:
        (x, x_rest), (y, y_rest) = (
            _split(load(at + each, float32, lanes), form.taps) for each in (across, down)
        )
        found = x_rest, y_rest, x, y, y * image.strides[1] + x * form.word
        for plane, value in zip((across, down, columns, rows, offsets), found, strict=True):
            store(at + plane, value)

    with loop(work, work + 4 * count, 4 * lanes) as at:
        x, y = load(at + columns, int32, lanes), load(at + rows, int32, lanes)

        def keep(taps: Iterable[Value]) -> None:
            for plane, tap in zip(words, taps, strict=True):
                store(at + plane, tap)

        is_at_edge = (~(_is_inside(x, width - reach) & _is_inside(y, height - reach))).any()
        with when(~is_at_edge):
            starts = vector_of([load(at + offsets + 4 * lane, int32) for lane in range(lanes)])
            lines = [image.address + row * image.strides[1] for row in range(form.taps)]
            keep(word for line in lines for word in _read_words(form, line, starts))
        with when(is_at_edge):
            keep(fill for _ in words)
            is_near = _is_inside(x + reach, width + reach) & _is_inside(y + reach, height + reach)
            with when(is_near.any() | image.repeats):
                keep(_read_at_edge(form, image, x, y, fill))

    with loop(0, count, lanes) as pixel:
        at = work + 4 * pixel
        taps = [load(at + plane, uint32, lanes) for plane in words]
        if reach:
            taps = [_blend_words(form, taps, *(load(at + each, float32, lanes) for each in (across, down)))]
        parts = taps[0].view(uint8)
        wanted = [WORD * lane + byte for lane in range(lanes) for byte in range(form.word)]
        store(work + _PIXELS + pixel * form.word, shuffle(parts, parts, wanted))


def _read_words(form: Form, row: Value, offsets: Value) -> list[Value]:
    """The pixel at each offset and, if taps are blended, the next one, which comes in the same load."""
    if form.taps == 1:
        return [load_each(row, offsets, uint32, step=1)]
    # In this order, one shuffle within each 128 bits brings the low halves of two vectors together.
    lanes = offsets.lanes
    halves = [[quad + half + lane for quad in range(0, lanes, 4) for lane in (0, 1)] for half in (0, 2)]
    pairs = [load_each(row, shuffle(offsets, offsets, half), uint64, step=1) for half in halves]
    lows = [quad + side + lane for quad in range(0, lanes, 4) for side in (0, lanes) for lane in (0, 2)]
    first, second = pairs
    return [
        shuffle((first >> bits).view(uint32), (second >> bits).view(uint32), lows)
        for bits in (0, 8 * form.word)
    ]


def _read_at_edge(form: Form, image: _Source, x: Value, y: Value, fill: Value) -> list[Value]:
    (width, height), words = image.extents, []
    columns = [_clamp(x + tap, width) for tap in range(form.taps)]
    for row in range(form.taps):
        found = _read_words(
            form, image.address, _clamp(y + row, height) * image.strides[1] + columns[0] * form.word
        )
        found[-1] = select(columns[0] == columns[-1], found[0], found[-1])
        for column, word in enumerate(found):
            is_read = _is_inside(x + column, width) & _is_inside(y + row, height) | image.repeats
            words.append(select(is_read, word, fill))
    return words


def _blend_words(form: Form, words: list[Value], across: Value, down: Value) -> Value:
    result = words[0].like(0)
    for shift in range(0, 8 * form.word, 8):
        levels = [(word >> shift & 255).to(int32).to(float32) for word in words]
        level = _blend(levels, (across, down), 2) + float(np.nextafter(np.float32(0.5), 0))
        result = result | level.to(int32).to(uint32) << shift
    return result


def _fold(index: Value, extent: Value, border: Value) -> Value:
    """Where an index falls when the source is mirrored or repeated without end."""
    is_reflect, is_101 = (border == border_number(name) for name in ("reflect_1001", "reflect_101"))
    period = select(is_reflect, 2 * extent, select(is_101, maximum(2 * extent - 2, 1), extent))
    index = index - elementwise("floor", index.to(float64) / period).to(int32) * period
    return select(index < extent, index, -index + (period - is_reflect.to(int64)))


def _find_taps(form: Form, image: _Source, work: Value, count: Value) -> None:
    """Writes the address of each tap of each pixel, and turns the positions into fractions."""
    lanes = LANES // 2
    repeats = image.repeats.spread(lanes)
    with loop(0, count, lanes) as at:
        taps = [(image.address.spread(lanes), repeats.like(1))]
        for axis, (extent, stride) in enumerate(zip(image.extents, image.strides, strict=True)):
            position = work + axis * PLANE + at * 4
            first, fraction = _split(load(position, float32, lanes), form.taps)
            store(position, fraction)
            steps = []
            for tap in range(form.taps):
                index = Variable(_clamp(first + tap, extent))
                if form.rank == 2:
                    with when(image.repeats & (image.border != border_number("edge"))):
                        index.value = _fold(first + tap, extent, image.border)
                steps.append((index.value.to(int64) * stride, _is_inside(first + tap, extent)))
            taps = [(address + step, was & fits) for step, fits in steps for address, was in taps]
        for tap, (address, is_inside) in enumerate(taps):
            store(_tap_cell(work, tap, at), select(is_inside | repeats, address, image.fill))


def _tap_cell(work: Value, tap: int, pixel: Value) -> Value:
    return work + (_TAP_ADDRESSES + tap * 8 * RUN) + pixel * 8


def _sample_pixels(form: Form, image: _Source, work: Value, count: Value) -> None:
    """For any source. The lanes are channels, and what is stored past a pixel's end is overwritten next."""
    _find_taps(form, image, work, count)
    source_size, target_size = (np.dtype(name).itemsize for name in (form.source, form.target))
    lanes = 16 if form.taps == 1 else 4

    def sample(at: Value, channel: Any) -> None:
        cells = (_tap_cell(work, tap, at) for tap in range(form.taps**form.rank))
        taps = [
            load(load(cell, int64) + channel * source_size, held_as(form.source), lanes) for cell in cells
        ]
        if form.taps > 1:
            fractions = [load(work + axis * PLANE + at * 4, float32) for axis in range(form.rank)]
            levels = [decode(tap, form.source).to(float32) for tap in taps]
            taps = [encode(_blend(levels, fractions, form.taps), form.target)]
        store(work + _PIXELS + (at * image.channels + channel) * target_size, taps[0])

    with loop(0, select(image.channels <= lanes, count, 0)) as at:
        sample(at, 0)
    with loop(0, select(image.channels > lanes, count, 0)) as at, loop(0, image.channels, lanes) as channel:
        sample(at, channel)
