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
            with v.when(halved == shift), v.loop(0, height) as y, v.loop(0, width, LANES) as reached:
                x = v.minimum(reached, width - LANES)
                first = v.load(planes[0] + (top + y) * pitch + left + x, v.uint8, LANES)
                offset = (top + y >> shift) * other_pitch + (left + x >> shift)
                others = [v.load(plane + offset, v.uint8, LANES >> shift) for plane in planes[1:]]
                others = [v.shuffle(each, each, [lane >> shift for lane in range(LANES)]) for each in others]
                values = [each.to(v.int16) << (15 + _SUM_BITS - _WEIGHT_BITS) for each in (first, *others)]
                colours = [
                    (
                        sum(map(v.multiply_rounded, values, row[:3]), row[3].spread(LANES)) >> _SUM_BITS
                    ).saturate(v.uint8)
                    for row in weights
                ]
                start = target + number * frame_pitch + y * row_pitch
                if is_interleaved:
                    halves = v.concatenate(*colours[:2]), v.concatenate(colours[2], colours[2])
                    lanes = [at % 3 * LANES + at // 3 for at in range(3 * LANES)]
                    v.store(start + 3 * x, v.shuffle(*halves, lanes))
                else:
                    for channel, colour in enumerate(colours):
                        v.store(start + channel * height * row_pitch + x, colour)


def converter(is_interleaved: bool) -> Kernel:
    """Writes three planes of each frame, or its pixels. `left` and `width` are even, and `width` >= `LANES`."""
    return variant(_convert, is_interleaved, 1)
