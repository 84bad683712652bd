"""Colour from the mosaic of a Bayer sensor.

A row has green pixels and those of one other colour, its *own*; the *other* colour is in the rows above and
below. Each method computes a run of pixels both as green and as not green, and then picks lane by lane.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, reduce
from operator import add
from typing import NamedTuple

import numpy as np

from feedline._kernels.borders import border_number, fold
from feedline._kernels.elements import held_as
from feedline._kernels.jit import Kernel
from feedline._kernels.runs import copy_run, each_block, store_channels
from feedline._kernels.variants import variant
from feedline._kernels.vectors import (
    Value,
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
    select,
    store,
    uint32,
    when,
)

_LANES, _MARGIN = 32, 2
_RED_WEIGHT, _GREEN_WEIGHT, _BLUE_WEIGHT = 4899, 9617, 1868  # of luma, over 2**14

Near = Callable[[int, int], Value]  # the elements that are this far down and to the right
Colours = tuple[Value, Value, Value]  # own, green, other


class Form(NamedTuple):
    dtype: str
    method: str


def demosaicer(form: Form) -> Kernel:
    return variant(_demosaic, form, 3)


def work_size(heights: np.ndarray, widths: np.ndarray, itemsize: int) -> int:
    return int(((heights + 2 * _MARGIN) * (widths + 2 * _MARGIN)).max() + _LANES) * itemsize


def _distance(first: Value, second: Value) -> Value:
    return maximum(first - second, second - first)


def _quadrupled(near: Near, is_green: Value, green: Callable[[Value, Value], Value]) -> Colours:
    """Four times the mean of the nearest pixels of each colour. `green` gets the sums across and down."""
    across, down, middle = near(0, -1) + near(0, 1), near(-1, 0) + near(1, 0), 4 * near(0, 0)
    corners = near(-1, -1) + near(-1, 1) + near(1, -1) + near(1, 1)
    return (
        select(is_green, 2 * across, middle),
        select(is_green, middle, green(across, down)),
        select(is_green, 2 * down, corners),
    )


def _bilinear(near: Near, is_green: Value) -> Sequence[Value]:
    return [each + 2 >> 2 for each in _quadrupled(near, is_green, add)]


def _edge_aware(near: Near, is_green: Value) -> Sequence[Value]:
    is_upright = _distance(near(0, -1), near(0, 1)) > _distance(near(-1, 0), near(1, 0))
    colours = _quadrupled(near, is_green, lambda across, down: 2 * select(is_upright, down, across))
    return [each + 2 >> 2 for each in colours]


def _chroma_correlated(near: Near, is_green: Value) -> Sequence[Value]:
    """Green comes from the direction in which the pixel's own colour bends less."""
    x_bend = _distance(near(0, 0), near(0, -2) + near(0, 2) >> 1)
    y_bend = _distance(near(0, 0), near(-2, 0) + near(2, 0) >> 1)

    def green(across: Value, down: Value) -> Value:
        return select(x_bend < y_bend, 2 * across, select(y_bend < x_bend, 2 * down, across + down))

    return [each >> 2 for each in _quadrupled(near, is_green, green)]


class _Direction(NamedTuple):
    """How much the image changes that way, and twice the mean of each colour there."""

    gradient: Value
    colours: Colours


def _straight(near: Near, is_green: Value, y: int, x: int) -> _Direction:
    def at(ahead: int, aside: int) -> Value:
        return near(ahead * y + aside * x, ahead * x + aside * y)

    steps = [
        _distance(at(ahead + 1, aside), at(ahead - 1, aside)) for aside in (0, -1, 1, 0) for ahead in (0, 1)
    ]
    alike, next_one = at(0, 0) + at(2, 0), 2 * at(1, 0)
    beside = at(2, -1) + at(2, 1)
    own, other = (beside, next_one) if y else (next_one, beside)
    return _Direction(
        reduce(add, steps),
        (
            select(is_green, own, alike),
            select(is_green, alike, next_one),
            select(is_green, other, at(1, -1) + at(1, 1)),
        ),
    )


def _diagonal(near: Near, is_green: Value, y: int, x: int) -> _Direction:
    def at(down: int, across: int) -> Value:
        return near(down * y, across * x)

    def step(down: int, across: int, reach: int) -> Value:
        return _distance(at(down, across), at(down - reach, across - reach))

    through = 2 * (step(1, 1, 2) + step(2, 2, 2))
    beside_green = 2 * (step(2, 1, 2) + step(1, 2, 2))
    beside_colour = step(1, 0, 1) + step(0, 1, 1) + step(2, 1, 1) + step(1, 2, 1)
    upright, level = at(0, 1) + at(2, 1), at(1, 0) + at(1, 2)
    return _Direction(
        through + select(is_green, beside_green, beside_colour),
        (
            select(is_green, upright, at(0, 0) + at(2, 2)),
            select(is_green, 2 * at(1, 1), upright + level >> 1),
            select(is_green, level, 2 * at(1, 1)),
        ),
    )


def _gradients(near: Near, is_green: Value) -> Sequence[Value]:
    """Variable number of gradients: colour differences are averaged over the calmest of eight directions."""
    directions = [_straight(near, is_green, y, x) for y, x in ((-1, 0), (1, 0), (0, -1), (0, 1))]
    directions += [_diagonal(near, is_green, y, x) for y in (-1, 1) for x in (-1, 1)]
    gradients = [direction.gradient for direction in directions]
    limit = reduce(minimum, gradients) + maximum(reduce(maximum, gradients) >> 1, 1)
    are_calm, middle = [gradient < limit for gradient in gradients], near(0, 0)
    scale = 0.5 / reduce(add, [is_calm.to(middle.dtype) for is_calm in are_calm]).to(float32)
    sums = [
        reduce(add, [select(is_calm, each, 0) for is_calm, each in zip(are_calm, colour, strict=True)])
        for colour in zip(*(direction.colours for direction in directions), strict=True)
    ]
    known = select(is_green, sums[1], sums[0])
    return [
        middle + elementwise("rint", (each - known).to(float32) * scale).to(middle.dtype) for each in sums
    ]


# A method, and whether its outermost pixels repeat those next to them, as OpenCV's do.
METHODS: dict[str, tuple[Callable[[Near, Value], Sequence[Value]], bool]] = {
    "bilinear_ocv": (_bilinear, True),
    "edgeaware_ocv": (_edge_aware, True),
    "gray_ocv": (lambda near, is_green: _quadrupled(near, is_green, add), True),
    "vng_ocv": (_gradients, False),
    "default_npp": (_chroma_correlated, False),
}


def _mirror(source: Value, padded: Value, height: Value, width: Value, dtype: str) -> None:
    size, border = np.dtype(dtype).itemsize, constant(border_number("reflect_101"))
    with loop(-_MARGIN, height + _MARGIN) as y:
        row = source + fold(y, height, border) * width * size
        inside = padded + ((y + _MARGIN) * (width + 2 * _MARGIN) + _MARGIN) * size
        copy_run(inside, row, width * size)
        for x in (constant(-2), constant(-1), width, width + 1):
            store(inside + x * size, load(row + fold(x, width, border) * size, held_as(dtype)))


def _demosaic(
    form: Form,
    source: Value,
    target: Value,
    work: Value,
    frames: Value,
    height: Value,
    width: Value,
    blue_y: Value,
    blue_x: Value,
) -> None:
    """Blue is where both coordinates have the parity of `blue_y` and `blue_x`. The sizes are even."""
    method, repeats_edge = METHODS[form.method]
    size, held = np.dtype(form.dtype).itemsize, held_as(form.dtype)
    is_grey = form.method == "gray_ocv"
    pixel, stride = size * (1 if is_grey else 3), (width + 2 * _MARGIN) * size
    wide, row_bytes = int16 if size == 1 else int32, width * pixel
    with when(height * width > 0), loop(0, frames) as frame:
        _mirror(source + frame * height * width * size, work, height, width, form.dtype)
        image = target + frame * height * row_bytes
        with loop(0, height) as y:
            is_blue_row, row = (y & 1) == blue_y, image + y * row_bytes
            is_green = constant([0, 1], wide, _LANES) == (blue_x ^ is_blue_row.to(int64))
            with each_block(width, _LANES, work, 0, row, pixel) as (x, _, to):
                middle = work + (y + _MARGIN) * stride + (x + _MARGIN) * size
                near = cache(
                    lambda down, right: load(middle + down * stride + right * size, held, _LANES).to(wide)
                )
                own, green, other = method(near, is_green)
                red, blue = select(is_blue_row, other, own), select(is_blue_row, own, other)
                if is_grey:
                    weighted = zip(
                        (red, green, blue), (_RED_WEIGHT, _GREEN_WEIGHT, _BLUE_WEIGHT), strict=True
                    )
                    luma = reduce(add, [colour.to(uint32) * weight for colour, weight in weighted])
                    store(to, (luma + (1 << 15) >> 16).to(held))
                else:
                    store_channels(to, [colour.saturate(held) for colour in (red, green, blue)])
            if repeats_edge:
                with when(width > 2):
                    copy_run(row, row + pixel, constant(pixel))
                    copy_run(row + row_bytes - pixel, row + row_bytes - 2 * pixel, constant(pixel))
        if repeats_edge:
            with when(height > 2):
                copy_run(image, image + row_bytes, row_bytes)
                copy_run(image + (height - 1) * row_bytes, image + (height - 2) * row_bytes, row_bytes)
