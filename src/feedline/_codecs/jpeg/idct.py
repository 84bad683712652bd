"""libjpeg's accurate integer inverse DCT, and its reduced forms, on pairs of 16-bit products.

Nothing is rounded within one of the library's passes, so each is exactly a matrix, whose products can be
taken in any order. Every 128 bits of a vector belong to another block.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from feedline._codecs.jpeg.job import vector_bytes
from feedline._kernels import vectors as v
from feedline._kernels.jit import Kernel
from feedline._kernels.vectors import Value, emitted

# Weights, times 2**13, of the 8 inputs for the first half of the outputs. The rest mirror them.
_WEIGHTS = {
    8: (
        (8192, 11363, 10703, 9633, 8192, 6437, 4433, 2260),
        (8192, 9633, 4433, -2259, -8192, -11362, -10704, -6436),
        (8192, 6437, -4433, -11362, -8192, 2261, 10704, 9633),
        (8192, 2260, -10703, -6436, 8192, 9633, -4433, -11363),
    ),
    4: (  # times 2**14
        (16384, 20995, 15137, 7373, 0, -4926, -6270, -4176),
        (16384, 8697, -15137, -17799, 0, 11893, 6270, -1730),
    ),
    2: ((32768, 29692, 0, -10426, 0, 6967, 0, -5906),),  # times 2**15
    1: ((8192, 0, 0, 0, 0, 0, 0, 0),),
}
_ORDER = (0, 4, 2, 6, 1, 3, 5, 7)  # neighbours in this are multiplied as a pair

# The byte at which each coefficient of a file is put, so that the first pass needs no shuffling.
_ZIGZAG = sorted(np.ndindex(8, 8), key=lambda at: (sum(at), at[1 - sum(at) % 2]))
POSITIONS = np.array(
    [
        64 * (column // 4) + 16 * (row // 2) + 4 * (column % 4) + 2 * (row % 2)
        for row, column in (map(_ORDER.index, at) for at in _ZIGZAG)
    ],
    np.uint8,
)


def _pass(pairs: Sequence[Value], size: int, rounding: object, shift: int) -> list[Value]:
    """The outputs of four transforms, whose inputs come as four vectors of pairs."""

    def product(row: Sequence[int], pair: int) -> Value:
        weights = [row[index] for index in _ORDER[2 * pair : 2 * pair + 2]]
        if weights[0] == 32768:
            return -v.multiply_pairs(pairs[pair], [-32768, 0])
        return v.multiply_pairs(pairs[pair], weights)

    extra = _WEIGHTS[size][0][0].bit_length() - 14
    front, back = [], []
    for row in _WEIGHTS[size]:
        even = product(row, 0)
        even = even if rounding is None else even + (even.like(rounding) << extra)
        if row[2]:  # equal products are found by LLVM, but opposite ones are not
            even = even + product(row, 1) if row[2] > 0 else even - product([-each for each in row], 1)
        odd = product(row, 2) + product(row, 3) if row[1] else 0
        front.append(even + odd >> shift + extra)
        back.append(even - odd >> shift + extra)
    return (front + back[::-1])[:size]


def _transform(coefficients: Sequence[Value], size: int) -> list[list[Value]]:
    """For every four rows of pixels, vectors of two columns each."""
    # The second pass gets its rounding, and the 128 that pixels are short of, through the first column.
    left = _pass(coefficients[:4], size, [1024 + (16 + 4096 << 11), 1024, 1024, 1024], 11)
    right = _pass(coefficients[4:], size, 1024, 11)
    rows = [v.pack(a, b, v.int16).view(v.int32) for a, b in zip(left, right, strict=True)]
    groups = []
    for top in range(0, size, 4):
        pairs = [pair.view(v.int16) for pair in v.transpose((rows * 4)[top : top + 4])]
        columns = (_pass(pairs, size, None, 18) * 4)[: max(size, 4)]
        groups.append([v.pack(columns[at], columns[at + 1], v.int16) for at in range(0, len(columns), 2)])
    return groups


def _store_rows(columns: Sequence[Value], size: int, targets: Sequence[Value], pitch: Value) -> None:
    squares = [v.pack(columns[at], columns[at + 1], v.uint8) for at in range(0, len(columns), 2)]
    order = [at // 16 * 16 + at % 4 * 4 + at % 16 // 4 for at in range(squares[0].lanes)]
    squares = [v.shuffle(square, square, order) for square in squares]
    if size == 8:
        halves = [half.view(v.float64) for half in v.interleave(squares[0], squares[1], run=4)]
        blocks = [[halves[row // 2][2 * n + row % 2] for row in range(4)] for n in range(len(targets))]
    else:
        blocks = [[squares[0][16 * n + 4 * row :][:size] for row in range(size)] for n in range(len(targets))]
    for target, rows in zip(targets, blocks, strict=True):
        for row, pixels in enumerate(rows):
            v.store(target + row * pitch, pixels)


def _transformer(size: int) -> Any:
    @emitted
    def transform(
        blocks: Value, stride: Value, count: Value, quantiser: Value, out: Value, step: Value, pitch: Value
    ) -> Value:
        together = vector_bytes() // 16
        least, most = (v.Variable(v.constant(0, v.int16, 8 * together)) for _ in range(2))
        with v.loop(0, count, together) as first:
            chosen = [first, *(v.minimum(first + n, count - 1) for n in range(1, together))]
            coefficients = []
            for row in range(8):
                places = [blocks + stride * each + 16 * row for each in chosen]
                values = v.concatenate(*(v.load(place, v.int16, 8) for place in places))
                factors = v.load(quantiser + 16 * row, v.int16, 8)
                coefficients.append(values * v.concatenate(*[factors] * together))
            for each in chosen:
                v.store(blocks + stride * each, v.constant(0, v.int16, 64))
            for group, columns in enumerate(_transform(coefficients, size)):
                for column in columns:
                    least.value, most.value = v.minimum(least.value, column), v.maximum(most.value, column)
                _store_rows(columns, size, [out + step * each + 4 * group * pitch for each in chosen], pitch)
        # Beyond these, the library's own implementations differ. Within them, nothing above overflowed.
        return ((least.value < 128 - 512) | (most.value >= 128 + 512)).any().to(v.int64)

    return transform


_to_8, _to_4, _to_2, _to_1 = map(_transformer, (8, 4, 2, 1))


@Kernel
def to_8(blocks: int, stride: int, count: int, quantiser: int, out: int, step: int, pitch: int) -> int:
    """Transforms and clears `count` blocks. Returns whether the result is in doubt."""
    return _to_8(blocks, stride, count, quantiser, out, step, pitch)


@Kernel
def to_4(blocks: int, stride: int, count: int, quantiser: int, out: int, step: int, pitch: int) -> int:
    return _to_4(blocks, stride, count, quantiser, out, step, pitch)


@Kernel
def to_2(blocks: int, stride: int, count: int, quantiser: int, out: int, step: int, pitch: int) -> int:
    return _to_2(blocks, stride, count, quantiser, out, step, pitch)


@Kernel
def to_1(blocks: int, stride: int, count: int, quantiser: int, out: int, step: int, pitch: int) -> int:
    return _to_1(blocks, stride, count, quantiser, out, step, pitch)


TRANSFORMS = {8: to_8, 4: to_4, 2: to_2, 1: to_1}
