"""From the planes of decoded video frames to planes of colour, within a window."""

from feedline._kernels import vectors as v
from feedline._kernels.jit import Address, Kernel
from feedline._kernels.vectors import Value, emitted

LANES = 16
# A frame is a row of int64: three planes, the pitches of the first and of the others, whether the others
# have half the size, and the address of a 3 x 4 matrix of float32.
FIELDS = 7


@emitted
def _convert(
    target: Value, frames: Value, count: Value, top: Value, left: Value, height: Value, width: Value
) -> None:
    with v.loop(0, count) as number:
        *planes, pitch, other_pitch, halved, matrix = (
            v.load(frames + 8 * (FIELDS * number + field), v.int64) for field in range(FIELDS)
        )
        weights = [[v.load(matrix + 16 * row + 4 * at, v.float32) for at in range(4)] for row in range(3)]
        for shift in (0, 1):
            with v.when(halved == shift), v.loop(0, height) as y, v.loop(0, width, LANES) as x:
                first = v.load(planes[0] + (top + y) * pitch + left + x, v.uint8, LANES)
                offset = (top + y >> shift) * other_pitch + (left + x >> shift)
                others = [v.load(plane + offset, v.uint8, LANES >> shift) for plane in planes[1:]]
                others = [v.shuffle(each, each, [lane >> shift for lane in range(LANES)]) for each in others]
                a, b, c = (each.to(v.int32).to(v.float32) for each in (first, *others))
                for channel, row in enumerate(weights):
                    value = (c * row[2] + (b * row[1] + (a * row[0] + (row[3] + 0.5)))).to(v.int32)
                    at = ((3 * number + channel) * height + y) * width + x
                    v.store(target + at, value.saturate(v.uint8))


@Kernel
def convert(target: Address, frames: int, count: int, top: int, left: int, height: int, width: int) -> int:
    """`left` and `width` are multiples of `LANES`."""
    _convert(target, frames, count, top, left, height, width)
    return 0
