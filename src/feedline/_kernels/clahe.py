"""Contrast-limited adaptive histogram equalisation, and the CIE Lab colour space that it may work in."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, reduce
from operator import add

import numpy as np

from feedline._kernels.borders import border_number, fold
from feedline._kernels.elements import load_each, vector_of
from feedline._kernels.jit import Kernel
from feedline._kernels.lookup import clear, tally
from feedline._kernels.runs import each_block, rounded_product, store_channels
from feedline._kernels.variants import variant
from feedline._kernels.vectors import (
    Value,
    Variable,
    constant,
    elementwise,
    float32,
    int32,
    int64,
    load,
    loop,
    maximum,
    minimum,
    select,
    store,
    uint8,
    uint16,
    uint32,
    when,
)

_LANES = 16
_HISTOGRAM_BYTES = _CELL_BYTES = 256 * 4

# From linear sRGB to XYZ over that of the white point, D65.
_TO_XYZ = np.array(
    [[0.412453, 0.357580, 0.180423], [0.212671, 0.715160, 0.072169], [0.019334, 0.119193, 0.950227]]
) / np.array([[0.950456], [1], [1.088754]])
_WHITE, _FINE_WHITE = 255 * 8, 4096  # in linear light, on the way to Lab and back
_ONE = 1 << 14  # on the way back; all these precisions are OpenCV's, so that the results are too
_ROOTS = 2 * 256  # where the second and third of `lab_tables` start, in bytes
_LEVELS = _ROOTS + 2 * (_WHITE + 8)


def adaptive_equalizer() -> Kernel:
    return variant(_equalize_tiles, None, 3)


def work_size(tiles_y: int, tiles_x: int) -> int:
    return _HISTOGRAM_BYTES + (tiles_x + 1) * _CELL_BYTES + tiles_y * tiles_x * 256


def _equalize_tiles(
    _: None,
    source: Value,
    target: Value,
    work: Value,
    planes: Value,
    height: Value,
    width: Value,
    tiles_y: Value,
    tiles_x: Value,
    tile_height: Value,
    tile_width: Value,
    limit: Value,
    shift: Value,
) -> None:
    """A bin has the levels that are equal after `shift`, and holds `limit` pixels at most.

    Tiles may reach past the planes, which are mirrored there.
    """
    cells = work + _HISTOGRAM_BYTES
    tables = cells + (tiles_x + 1) * _CELL_BYTES
    with when(height * width > 0), loop(0, planes * height * width, height * width) as offset:
        with loop(0, tiles_y) as row, loop(0, tiles_x) as column:
            window = row * tile_height, column * tile_width, tile_height, tile_width
            _count(source + offset, height, width, window, shift, work)
            _make_table(work, tile_height * tile_width, limit, shift, tables + 256 * (row * tiles_x + column))
        band = Variable(-2)
        with loop(0, height) as y:
            above, share = _between(y.to(int32), tile_height)
            with when(above.to(int64) != band.value):
                band.value = above
                _gather_corners(tables, band.value, tiles_y, tiles_x, cells)
            start = offset + y * width
            _blend_row(source + start, target + start, width, cells, tiles_x, tile_width, share)


def _count(
    plane: Value, height: Value, width: Value, window: Sequence[Value], shift: Value, histogram: Value
) -> None:
    top, left, rows, columns = window
    mirror = constant(border_number("reflect_101"))
    clear(histogram, _HISTOGRAM_BYTES)
    with loop(top, top + rows) as y:
        row = plane + fold(y, height, mirror) * width
        with loop(row + left, row + minimum(left + columns, width)) as at:
            tally(histogram, load(at, uint8) >> shift)
        with loop(maximum(left, width), left + columns) as x:
            tally(histogram, load(row + fold(x, width, mirror), uint8) >> shift)


def _make_table(histogram: Value, area: Value, limit: Value, shift: Value, table: Value) -> None:
    """What the limit cuts off goes to all bins alike, and its remainder to evenly spaced ones."""
    bins, excess, running = 256 >> shift, Variable(constant(0, uint32, _LANES)), Variable(0)
    with loop(histogram, histogram + _HISTOGRAM_BYTES, 4 * _LANES) as at:
        counts = load(at, uint32, _LANES)
        excess.value += counts - minimum(counts, limit)
        store(at, minimum(counts, limit))
    cut = reduce(add, [excess.value[lane].to(int64) for lane in range(_LANES)])
    each, remainder = cut // bins, cut % bins
    spacing = bins // maximum(remainder, 1)
    with loop(0, remainder * spacing, spacing) as index:
        tally(histogram, index)
    with loop(histogram, histogram + 4 * bins, 4) as at:
        running.value += load(at, uint32).to(int64) + each
        store(at, running.value.to(uint32))
    scale = 255.0 / area.to(float32)
    with loop(0, 256, _LANES) as first:
        sums = Variable(load(histogram + 4 * first, uint32, _LANES))
        with when(shift > 0, likely=False):
            sums.value = load_each(histogram, constant(list(range(_LANES)), int32) + first >> shift, uint32)
        store(table + first, elementwise("rint", sums.value.to(float32) * scale).to(int32).saturate(uint8))


def _between(position: Value, tile: Value) -> tuple[Value, Value]:
    """The tile whose centre is at or before a position, from -1 on, and the share of the way to the next."""
    place = rounded_product(position.to(float32), 1.0 / tile.to(float32)) - 0.5
    before = elementwise("floor", place)
    return before.to(int32), place - before


def _gather_corners(tables: Value, above: Value, tiles_y: Value, tiles_x: Value, cells: Value) -> None:
    """For each gap between centres in a band, packs the four tables around it, so that a pixel needs one load."""
    rows = maximum(above, 0), minimum(above + 1, tiles_y - 1)
    with loop(0, tiles_x + 1) as gap, loop(0, 256, _LANES) as level:
        columns = maximum(gap - 1, 0), minimum(gap, tiles_x - 1)
        corners = [tables + 256 * (row * tiles_x + column) + level for row in rows for column in columns]
        store_channels(cells + gap * _CELL_BYTES + 4 * level, [load(at, uint8, _LANES) for at in corners])


def _blend_row(
    source: Value, target: Value, width: Value, cells: Value, tiles_x: Value, tile_width: Value, down: Value
) -> None:
    def blend(first: Value, second: Value, share: Value) -> Value:
        return rounded_product(first, 1.0 - share) + rounded_product(second, share)

    with each_block(width, _LANES, source, 1, target, 1) as (x, start, to):
        before, across = _between(constant(list(range(_LANES)), int32) + x, tile_width)
        packed = load_each(
            cells, 256 * minimum(before + 1, tiles_x) + load(start, uint8, _LANES).to(int32), uint32
        )
        corners = [(packed >> 8 * corner & 255).to(int32).to(float32) for corner in range(4)]
        level = blend(blend(corners[0], corners[1], across), blend(corners[2], corners[3], across), down)
        store(to, elementwise("rint", level).to(int32).saturate(uint8))


@cache
def lab_tables() -> np.ndarray:
    """uint16: linear light by sRGB level, its cube root over 2**15, and the level by linear light."""
    levels, light = np.arange(256) / 255, np.arange(_WHITE + 8) / _WHITE
    fine = np.arange(_FINE_WHITE) / _FINE_WHITE
    parts = [
        _WHITE * np.where(levels <= 0.04045, levels / 12.92, ((levels + 0.055) / 1.055) ** 2.4),
        2**15 * np.where(light < 216 / 24389, light * 841 / 108 + 16 / 116, np.cbrt(light)),
        255 * np.where(fine <= 0.0031308, fine * 12.92, 1.055 * fine ** (1 / 2.4) - 0.055),
    ]
    return np.rint(np.concatenate(parts, dtype=np.float32)).astype(np.uint16)


def lab_converter(to_lab: bool) -> Kernel:
    """Between interleaved RGB and a plane each of L, a and b, all in bytes. Each plane has room for 16 more."""
    return variant(_to_lab if to_lab else _from_lab, None, 4)


def _mixed(matrix: np.ndarray, channels: Sequence[Value]) -> list[Value]:
    return [reduce(add, map(Value.__mul__, channels, row)) for row in matrix.tolist()]


def _to_lab(
    _: None, image: Value, lightness: Value, a: Value, b: Value, tables: Value, pixels: Value
) -> None:
    with each_block(pixels, _LANES, image, 3, lightness, 0) as (at, start, _unused):
        light = [
            vector_of(
                [load(tables + 2 * load(start + byte, uint8).to(int64), uint16) for byte in channel]
            ).to(int32)
            for channel in (range(first, 3 * _LANES, 3) for first in range(3))
        ]
        mixed = _mixed(np.rint(4096 * _TO_XYZ).astype(int), light)
        x, y, z = (load_each(tables + _ROOTS, each + 2048 >> 12, uint16).to(int32) for each in mixed)
        middle = 128 << 15
        scaled = 296 * y - round(16 * 2.55 * 2**15), 500 * (x - y) + middle, 200 * (y - z) + middle
        for plane, value in zip((lightness, a, b), scaled, strict=True):
            store(plane + at, (value + (1 << 14) >> 15).saturate(uint8))


def _cubed(root: Value) -> Value:
    """Undoes Lab's cube root, which is a straight line near black."""
    line = root * 108 // 841 - _ONE * 16 // 116 * 108 // 841
    return select(root > _ONE * 6 // 29 + 1, (root * root >> 14) * root >> 14, line)


def _from_lab(
    _: None, image: Value, lightness: Value, a: Value, b: Value, tables: Value, pixels: Value
) -> None:
    with each_block(pixels, _LANES, lightness, 0, image, 3) as (at, _unused, to):
        level, red_green, yellow_blue = (
            load(at + each, uint8, _LANES).to(int32) for each in (lightness, a, b)
        )
        real = level.to(float32) * (1 / 2.55 / 116) + 16 / 116
        y = select(real > 6 / 29, real * real * real, (real - 16 / 116) * (108 / 841))
        y, y_root = (elementwise("rint", each * float(_ONE)).to(int32) for each in (y, real))
        x_root = y_root + (red_green * (5 * 53687) + 128 >> 13) - 128 * _ONE // 500
        z_root = y_root - (yellow_blue * 41943 + 16 >> 9) + 128 * _ONE // 200 - 1
        matrix = np.rint(_FINE_WHITE * np.linalg.inv(_TO_XYZ)).astype(int)
        light = [each + _ONE // 2 >> 14 for each in _mixed(matrix, [_cubed(x_root), y, _cubed(z_root)])]
        indices = [minimum(maximum(each, 0), _FINE_WHITE - 1) for each in light]
        store_channels(to, [load_each(tables + _LEVELS, each, uint16).to(uint8) for each in indices])
