"""Locators: kernels that say where the pixels of a run of a warp's result lie in its source.

Each takes the address of its terms for this frame, where to write, the run's z, y and first x, and its length.
It may write whole vectors. Positions are in pixels from the source's corner, so centres lie at halves.
"""

from collections.abc import Callable, Sequence
from functools import partial

from feedline._kernels.jit import Kernel
from feedline._kernels.variants import variant
from feedline._kernels.vectors import (
    Value,
    constant,
    elementwise,
    float32,
    float64,
    int32,
    int64,
    load,
    loop,
    maximum,
    minimum,
    select,
    store,
    uint32,
)
from feedline._kernels.warp import LANES, PLANE

Columns = Callable[[Value], Sequence[Value]]  # from a vector of x to the positions, x first


def locator(name: str) -> Kernel:
    return variant(_locate, name, 0)


def _locate(name: str, terms: Value, out: Value, z: Value, y: Value, x: Value, count: Value) -> None:
    columns = _MAPS[name](terms, y, z)
    with loop(0, count, LANES) as at:
        for axis, positions in enumerate(columns(constant(range(LANES), int32) + (x + at))):
            store(out + axis * PLANE + at * 4, positions.to(float32))


def _centre(index: Value) -> Value:
    return index.to(float32) + 0.5


def _affine(rank: int, terms: Value, y: Value, z: Value) -> Columns:
    """The terms are a float32 matrix of `rank` rows."""
    rows = [
        [load(terms + 4 * (row * (rank + 1) + at), float32) for at in range(rank + 1)] for row in range(rank)
    ]
    starts = [row[-1] + row[1] * _centre(y) for row in rows]
    if rank == 3:
        starts = [start + row[2] * _centre(z) for start, row in zip(starts, rows, strict=True)]
    return lambda x: [_centre(x) * row[0] + start for row, start in zip(rows, starts, strict=True)]


def _perspective(terms: Value, y: Value, z: Value) -> Columns:
    """A float64 matrix between pixels' indices, and the steps per pixel that positions are rounded to."""
    *matrix, steps = (load(terms + 8 * at, float64) for at in range(10))
    starts = [matrix[at + 1] * y + matrix[at + 2] for at in (0, 3, 6)]

    def columns(x: Value) -> list[Value]:
        across, down, weight = (x.to(float64) * matrix[3 * row] + starts[row] for row in range(3))
        scale = select(weight == 0.0, 0.0, weight.like(steps) / weight)
        return [elementwise("rint", each * scale) * (1.0 / steps) + 0.5 for each in (across, down)]

    return columns


def _tables(terms: Value, y: Value, z: Value) -> Columns:
    """As int64: the addresses of two float32 images with slack, their row size, and an origin in half pixels."""
    across, down, row, origin = (load(terms + 8 * at, int64) for at in range(4))
    shift = origin.to(float32) * 0.5
    return lambda x: [
        load(each + y * row + x[0].to(int64) * 4, float32, LANES) + shift for each in (across, down)
    ]


def _sphere(terms: Value, y: Value, z: Value) -> Columns:
    """As float32: the radius that stays in place (0 for all), and half the width and height."""
    still, middle_x, middle_y = (load(terms + 4 * at, float32) for at in range(3))

    def columns(x: Value) -> list[Value]:
        across, down = _centre(x) - middle_x, (_centre(y) - middle_y).spread(LANES)
        radius = elementwise("sqrt", across * across + down * down) / still
        radius = select(still != 0.0, radius, 1.0)
        return [radius * across + middle_x, radius * down + middle_y]

    return columns


def _waves(terms: Value, y: Value, z: Value) -> Columns:
    """The addresses of two float32 tables with slack: how far each row moves across, and each column down."""
    rows, columns = load(terms, int64), load(terms + 8, int64)
    shift = load(rows + y * 4, float32)
    return lambda x: [x.to(float32) + shift, load(columns + x[0].to(int64) * 4, float32, LANES) + y]


def _mix(bits: Value) -> Value:
    """The finaliser of MurmurHash3."""
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35)):
        bits = (bits ^ bits >> shift) * factor
    return bits ^ bits >> 16


def _jitter(terms: Value, y: Value, z: Value) -> Columns:
    """As int32: a random key, the number of different moves (up to 2**16), and the width and height."""
    key, moves, width, height = (load(terms + 4 * at, int32) for at in range(4))
    row_key = _mix(y.to(uint32) * 0x9E3779B9 + key)

    def columns(x: Value) -> list[Value]:
        noise = _mix(x.to(uint32) * 0x9E3779B9 ^ row_key)
        across, down = (
            (half * moves >> 16).to(int32) - (moves >> 1) for half in (noise >> 16, noise & 0xFFFF)
        )
        moved = (across + x, width), (down + y, height)
        return [_centre(minimum(maximum(index, 0), extent - 1)) for index, extent in moved]

    return columns


_MAPS: dict[str, Callable[[Value, Value, Value], Columns]] = {
    "affine2": partial(_affine, 2),
    "affine3": partial(_affine, 3),
    "perspective": _perspective,
    "tables": _tables,
    "sphere": _sphere,
    "waves": _waves,
    "jitter": _jitter,
}
