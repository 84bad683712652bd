"""From whole MCUs of coefficients to planes of luma and chroma."""

from feedline._codecs.jpeg.job import Job, Stages, call_kernel, element
from feedline._codecs.jpeg.markers import byte
from feedline._codecs.jpeg.workspace import QUANTISERS
from feedline._kernels import vectors as v
from feedline._kernels.vectors import Value, emitted


@emitted
def widen_quantisers(address: Value, work: Value, stages: Value) -> None:
    """Into the order in which the inverse DCT takes a block's coefficients."""
    job, positions = Job.emit(address), Stages.emit(stages).positions
    with v.loop(0, job.components) as n:
        source, target = element(job.quantisers, n), work + QUANTISERS + 128 * n
        with v.loop(0, 64) as place:
            v.store(target + byte(positions + place), byte(source + place).to(v.int16))


@emitted
def clear(start: Value, size: Value) -> None:
    with v.loop(start, start + size, 128) as at:
        v.store(at, v.constant(0, v.uint8, 128))


@emitted
def transform(
    address: Value, work: Value, stages: Value, blocks: Value, count: Value, row: Value, column: Value
) -> Value:
    """Puts MCUs into the planes, whose first row and column count as 0. Returns whether any is in doubt."""
    job, doubt = Job.emit(address), v.Variable(0)
    luma_blocks = job.luma_across * job.luma_down
    with v.loop(0, job.blocks) as block:
        is_luma, component = block < luma_blocks, v.maximum(block - luma_blocks + 1, 0)
        size, pitch = (
            v.select(is_luma, job.luma_size, job.chroma_size),
            v.select(is_luma, job.pitch, job.chroma_pitch),
        )
        across, down = v.select(is_luma, job.luma_across, 1), v.select(is_luma, job.luma_down, 1)
        y = row * down + v.select(is_luma, block >> across - 1, 0)
        x = column * across + (block & across - 1)
        plane = v.select(is_luma, job.planes, element(job.chroma_planes, component >> 1))
        quantiser, out = work + QUANTISERS + 128 * component, work + plane + size * (y * pitch + x)
        kernel = element(Stages.emit(stages).transforms, size)
        doubt.value |= call_kernel(
            kernel, blocks + 128 * block, 128 * job.blocks, count, quantiser, out, size * across, pitch
        )
    return doubt.value
