"""Undoes the filters of PNG, which predict each byte from the pixels to its left and above."""

from collections.abc import Callable

import numpy as np

from feedline._core.memory import address_of
from feedline._kernels import vectors as v
from feedline._kernels.jit import Kernel
from feedline._kernels.vectors import Value, emitted

SLACK = 8  # bytes that are taken at once, enough for any pixel


def _paeth(left: Value, above: Value, corner: Value) -> Value:
    def size(value: Value) -> Value:
        return v.maximum(value, -value)

    to_left, to_above, to_corner = (
        size(above - corner),
        size(left - corner),
        size(left + (above - 2 * corner)),
    )
    nearer = v.select(to_above <= to_corner, above, corner)
    return v.select(to_left <= v.minimum(to_above, to_corner), left, nearer)


_PREDICTORS: list[Callable[[Value, Value, Value], Value | int]] = [
    lambda left, above, corner: 0,
    lambda left, above, corner: left,
    lambda left, above, corner: above,
    lambda left, above, corner: left + above >> 1,
    _paeth,
]
_WITHOUT_LEFT = (0, 2)


@emitted
def _unfilter_row(source: Value, target: Value, size: Value, pixel_size: Value) -> None:
    """Lanes past the pixel hold rubbish, which the next pixel overwrites."""
    for kind, predict in enumerate(_PREDICTORS):
        with v.when(v.load(source, v.uint8) == kind):
            left, corner = (v.Variable(v.constant(0, v.int16, SLACK)) for _ in range(2))
            with v.loop(0, size, SLACK if kind in _WITHOUT_LEFT else pixel_size) as at:
                own, above = (
                    v.load(row + at, v.uint8, SLACK).to(v.int16) for row in (source + 1, target - size)
                )
                left.value, corner.value = own + predict(left.value, above, corner.value) & 255, above
                v.store(target + at, left.value.to(v.uint8))


@Kernel
def _unfilter(source: int, target: int, height: int, size: int, pixel_size: int) -> int:
    for row in range(height):
        _unfilter_row(source + row * (size + 1), target + row * size, size, pixel_size)
    return 0


def unfiltered(rows: np.ndarray, pixel_size: int) -> np.ndarray | None:
    """`rows` start with their filter's number, and have `SLACK` bytes after them. None if one is unknown."""
    height, size = len(rows), rows.shape[1] - 1
    if rows[:, 0].max() >= len(_PREDICTORS):
        return None
    memory = np.empty((height + 1) * size + SLACK, np.uint8)
    memory[:size] = 0  # the row above the first
    _unfilter.without_gil(address_of(rows), address_of(memory) + size, height, size, pixel_size)
    return memory[size:-SLACK].reshape(height, size)
