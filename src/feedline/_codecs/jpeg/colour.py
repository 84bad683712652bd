"""libjpeg's "fancy" upsampling and its conversion from YCbCr, which leaves planes of red, green and blue."""

from collections.abc import Callable

from feedline._codecs.jpeg.job import Job, element, vector_bytes
from feedline._kernels import vectors as v
from feedline._kernels.jit import Kernel
from feedline._kernels.vectors import Value, emitted


def _to_rgb(luma: Value, blue: Value, red: Value) -> list[Value]:
    """Chroma is centred on 0. The short constants round exactly as the library's long ones do."""
    low, high = (v.multiply_pairs(pair, [-22554, 18734]) + 32768 >> 16 for pair in v.interleave(blue, red))
    return [
        luma + red + v.multiply_rounded(red, 13173),
        luma - red + v.pack(low, high, v.int16),
        luma + blue + v.multiply_rounded(blue, 25297),
    ]


def _widen(address: Value, lanes: int) -> list[Value]:
    """In the order that `pack` undoes."""
    values = v.load(address, v.uint8, lanes)
    return [half.view(v.int16) for half in v.interleave(values, values.like(0))]


@emitted
def _convert(address: Value, work: Value) -> None:
    job, lanes = Job.emit(address), vector_bytes()
    across, down, pitch, plane_size = job.stretch_across, job.stretch_down, job.pitch, job.plane_size
    top, left = (
        job.first_row * job.luma_down * job.luma_size,
        job.first_column * job.luma_across * job.luma_size,
    )
    start, stop = job.left - left & -lanes, job.right - left
    chroma_rows, chroma_columns = (
        (job.height - 1 >> job.shrink + down) + 1,
        (job.width - 1 >> job.shrink + across) + 1,
    )
    is_fancy = (job.luma_size > 1) & ((across == 0) | (chroma_columns > 2))  # else samples are repeated
    planes = [work + element(job.chroma_planes, n) for n in range(2)]
    sums = [work + job.sums + 64 + n * (2 * pitch + 64) for n in range(2)]

    with v.loop(job.top, job.bottom) as y:
        luma = work + job.planes + (y - top) * pitch
        other = v.minimum(v.maximum((y >> down) + 2 * (y & 1) - 1, 0), chroma_rows - 1)
        other = v.select(is_fancy & (down == 1), other, y >> down)
        near, far = ((row - (top >> down)) * job.chroma_pitch for row in (y >> down, other))

        def convert_row(halves: Callable[[Value], list[list[Value]]], alternate: bool = False) -> None:
            with v.loop(start, stop, lanes) as x:
                first, second = (_to_rgb(*half) for half in zip(*halves(x), strict=True))
                for channel in range(3):
                    pixels = v.pack(first[channel], second[channel], v.uint8)
                    if alternate:
                        order = [at // 16 * 16 + at % 2 * 8 + at % 16 // 2 for at in range(lanes)]
                        pixels = v.shuffle(pixels, pixels, order)
                    v.store(luma + channel * plane_size + x, pixels)

        def full(x: Value) -> list[list[Value]]:
            chroma = [[half - 128 for half in _widen(plane + near + x, lanes)] for plane in planes]
            return [_widen(luma + x, lanes), *chroma]

        def stretched_down(x: Value) -> list[list[Value]]:
            rows = [
                zip(*(_widen(plane + row + x, lanes) for row in (near, far)), strict=True) for plane in planes
            ]
            chroma = [[3 * a + b + (1 + (y & 1) - 512) >> 2 for a, b in pairs] for pairs in rows]
            return [_widen(luma + x, lanes), *chroma]

        def stretched_across(x: Value) -> list[list[Value]]:
            """Even pixels, and odd ones."""
            both, reach = v.load(luma + x, v.uint16, lanes // 2), 2 * is_fancy.to(v.int64)
            result = [[(both & 255).to(v.int16), (both >> 8).to(v.int16)]]
            for row in sums:
                before, own, after = (
                    v.load(row + x + side * reach, v.int16, lanes // 2) for side in (-1, 0, 1)
                )
                result.append(
                    [3 * own + before + (4 + 4 * down - 2048) >> 4, 3 * own + after + (8 - down - 2048) >> 4]
                )
            return result

        with v.when((across | down) == 0):
            convert_row(full)
        with v.when(down > across):
            convert_row(stretched_down)
        with v.when(across == 1):
            end = v.minimum((stop >> 1) + 1, pitch >> 1)
            with v.loop(v.maximum(start - lanes, 0) >> 1, end, lanes // 2) as x:
                for plane, row in zip(planes, sums, strict=True):
                    a, b = (v.load(plane + each + x, v.uint8, lanes // 2).to(v.int16) for each in (near, far))
                    v.store(row + 2 * x, 3 * a + b)
            edge = 2 * v.minimum(chroma_columns - (left >> 1), pitch >> 1)
            for row in sums:  # beyond the image, its edges repeat
                v.store(row - 2, v.load(row, v.int16))
                v.store(row + edge, v.load(row + edge - 2, v.int16))
            convert_row(stretched_across, alternate=True)


@Kernel
def to_rgb(address: int, work: int) -> int:
    _convert(address, work)
    return 0
