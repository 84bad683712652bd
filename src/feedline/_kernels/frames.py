"""From the planes of decoded video frames to colour, within a window."""

from feedline._kernels import vectors as v
from feedline._kernels.jit import Kernel
from feedline._kernels.variants import variant
from feedline._kernels.vectors import Value

LANES = 16
# A frame is a row of int64: three planes, the pitches of the first and of the others, whether the others
# have half the size, and the address of a 3 x 4 matrix of float32.
FIELDS = 7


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
        weights = [[v.load(matrix + 16 * row + 4 * at, v.float32) for at in range(4)] for row in range(3)]
        for shift in (0, 1):
            with v.when(halved == shift), v.loop(0, height) as y, v.loop(0, width, LANES) as reached:
                x = v.minimum(reached, width - LANES)
                first = v.load(planes[0] + (top + y) * pitch + left + x, v.uint8, LANES)
                offset = (top + y >> shift) * other_pitch + (left + x >> shift)
                others = [v.load(plane + offset, v.uint8, LANES >> shift) for plane in planes[1:]]
                others = [v.shuffle(each, each, [lane >> shift for lane in range(LANES)]) for each in others]
                a, b, c = (each.to(v.int32).to(v.float32) for each in (first, *others))
                colours = [
                    (c * row[2] + (b * row[1] + (a * row[0] + (row[3] + 0.5)))).to(v.int32).saturate(v.uint8)
                    for row in weights
                ]
                start = target + number * frame_pitch + y * row_pitch
                if is_interleaved:
                    halves = v.concatenate(*colours[:2]), v.concatenate(colours[2], colours[2])
                    lanes = [at % 3 * LANES + at // 3 for at in range(3 * LANES)]
                    v.store(start + 3 * x, v.shuffle(*halves, lanes))
                else:
                    for channel, values in enumerate(colours):
                        v.store(start + channel * height * row_pitch + x, values)


def converter(is_interleaved: bool) -> Kernel:
    """Writes three planes of each frame, or its pixels. `left` and `width` are even, and `width` >= `LANES`."""
    return variant(_convert, is_interleaved, 1)
