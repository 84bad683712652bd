"""From the planes of decoded video frames to colour, within a window."""

import numpy as np

from feedline._kernels import vectors as v
from feedline._kernels.jit import Kernel
from feedline._kernels.variants import variant
from feedline._kernels.vectors import Value

LANES = 16
# A frame is a row of int64: three planes, the pitches of the first and of the others, whether the others
# have half the size, and the address of a matrix from `in_fixed_point`.
FIELDS = 7
_WEIGHT_BITS, _SUM_BITS = 13, 5  # after the point; weights stay below 4, and sums within 1024 of 0


def in_fixed_point(matrix: np.ndarray) -> np.ndarray:
    """Three rows of three weights and an offset."""
    weights, offsets = matrix[:3, :3] * (1 << _WEIGHT_BITS), (matrix[:3, 3:] + 0.5) * (1 << _SUM_BITS)
    return np.hstack([weights, offsets]).round().astype(np.int16)


def _load(address: Value, is_halved: int) -> Value:
    if is_halved:
        once = v.load(address, v.uint8, LANES // 2).to(v.int32)
        values = (once | once << 16).view(v.int16)
    else:
        values = v.load(address, v.uint8, LANES).to(v.int16)
    return values << (15 + _SUM_BITS - _WEIGHT_BITS)


def _store_pixels(address: Value, red: Value, green: Value, blue: Value) -> None:
    """Eight pixels from each 128 bits, since bytes are slow to move between those."""
    packed = v.pack(red, green, v.uint8), v.pack(blue, blue, v.uint8)
    lanes = [(0, 8, 32)[byte % 3] + byte // 3 for byte in range(24)]
    heads, tails = (
        v.shuffle(*packed, [half + lane for half in (0, 16) for lane in part])
        for part in (lanes[:16], lanes[16:] * 2)
    )
    for half in 0, 1:
        v.store(address + 24 * half, heads[16 * half : 16 * half + 16])
        v.store(address + 24 * half + 16, tails[16 * half : 16 * half + 8])


def _convert(
    is_interleaved: bool,
    target: Value,
    frame_pitch: Value,
    row_pitch: Value,
    frames: Value,
    count: Value,
    top: Value,
    left: Value,
    height: Value,
    width: Value,
) -> None:
    with v.loop(0, count) as number:
        *planes, pitch, other_pitch, halved, matrix = (
            v.load(frames + 8 * (FIELDS * number + field), v.int64) for field in range(FIELDS)
        )
        weights = [[v.load(matrix + 8 * row + 2 * at, v.int16) for at in range(4)] for row in range(3)]
        for shift in (0, 1):
            with v.when(halved == shift), v.loop(0, height) as y:
                first = planes[0] + (top + y) * pitch + left
                others = [plane + (top + y >> shift) * other_pitch + (left >> shift) for plane in planes[1:]]
                start = target + number * frame_pitch + y * row_pitch
                with v.loop(0, width, LANES) as reached:
                    x = v.minimum(reached, width - LANES)
                    values = [_load(first + x, 0), *(_load(each + (x >> shift), shift) for each in others)]
                    colours = [
                        sum(map(v.multiply_rounded, values, row[:3]), row[3].spread(LANES)) >> _SUM_BITS
                        for row in weights
                    ]
                    if is_interleaved:
                        _store_pixels(start + 3 * x, *colours)
                    else:
                        for channel, colour in enumerate(colours):
                            v.store(start + channel * height * row_pitch + x, colour.saturate(v.uint8))


def converter(is_interleaved: bool) -> Kernel:
    """Writes three planes of each frame, or its pixels. `left` and `width` are even, and `width` >= `LANES`."""
    return variant(_convert, is_interleaved, 1)
