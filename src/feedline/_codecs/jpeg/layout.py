"""From a window of the upright image to the blocks that it needs and the memory that they take."""

from typing import Any

from feedline._codecs.jpeg.job import BGR, GREY, Job, element, set_elements
from feedline._codecs.jpeg.workspace import GAP, MOST_SCANS, ROUND, STREAM, STREAM_SLACK, SURVEY_LANES
from feedline._kernels import vectors as v
from feedline._kernels.jit import Kernel
from feedline._kernels.vectors import Value, emitted

_FLIPS_ROWS, _FLIPS_COLUMNS = (sum(1 << n for n in each) for each in ((3, 4, 6, 7), (2, 3, 7, 8)))


class _Axis:
    """The stored rows, or columns."""

    def __init__(self, job: Any, upright_axis: Value, size: Value, blocks: Value, flips: int) -> None:
        size, length = (size - 1 >> job.shrink) + 1, element(job.shape, upright_axis)
        start, is_flipped = element(job.start, upright_axis), (flips >> job.orientation & 1) == 1
        self.start = v.select(is_flipped, size - length - start, start)
        self.stop, self.direction = self.start + length, v.select(is_flipped, -1, 1)
        self.stretch = blocks - 1 - _is_chroma_enlarged(job)
        shift, halo = 2 + blocks - job.shrink, self.stretch * _has_colour(job)  # an MCU has 2**shift pixels
        self.first_mcu = v.maximum(self.start - halo, 0) >> shift
        self.end_mcu = v.select(
            length > 0, (v.minimum(self.stop + halo, size) - 1 >> shift) + 1, self.first_mcu
        )
        self.decoded = self.end_mcu - self.first_mcu << shift
        self.origin = v.select(is_flipped, self.stop - 1, self.start) - (self.first_mcu << shift)


def _is_chroma_enlarged(job: Any) -> Value:
    """Like the library, shrink 4:2:0 chroma less instead of stretching it afterwards."""
    return ((job.blocks == 6) & (job.shrink > 0)).to(v.int64)


def _has_colour(job: Any) -> Value:
    return ((job.components == 3) & (job.output != GREY)).to(v.int64)


def _lay_out_memory(job: Any, rows: _Axis, columns: _Axis) -> None:
    pitch = columns.decoded + 63 & -64
    job.pitch = pitch = pitch + v.select(pitch & 255 == 0, 64, 0)  # else rows would crowd the same cache sets
    job.chroma_pitch, job.plane_size = pitch >> columns.stretch, rows.decoded * pitch + 64
    job.list_size = 4 * (job.interval * job.blocks + 2 * ROUND + 2)
    is_stretched = (rows.stretch | columns.stretch) != 0
    chroma_size = v.select(is_stretched, (rows.decoded >> rows.stretch) * job.chroma_pitch + 64, 0)
    is_progressive, row = job.is_progressive != 0, job.is_progressive * job.mcus_across * job.blocks
    sizes_before = {
        "segments": job.data + job.size - job.scan + STREAM_SLACK,
        "lists": 4 * (v.select(is_progressive, job.size // 2, job.mcus // job.interval) + 2),
        "masks": v.select(is_progressive, 0, SURVEY_LANES * job.list_size),
        "coefficients": 8 * row + 32,
        "checkpoints": 128 * row,
        "entry": 8 * v.select(is_progressive, MOST_SCANS * job.mcus_down, job.mcus),
        "sums": job.size // 32,
        "planes": 4 * pitch + 256,
        "chroma": job.components * job.plane_size,
        "need": 2 * chroma_size,
    }
    offset = v.constant(STREAM)
    for region, size in sizes_before.items():
        offset = offset + size + (GAP + 63) & -64
        setattr(job, region, offset)
    # Red replaces luma, and green and blue replace chroma where that is as large.
    blue = v.select(is_stretched, job.chroma, job.planes + job.plane_size)
    set_elements(job.chroma_planes, blue, blue + v.select(is_stretched, chroma_size, job.plane_size))


@emitted
def _lay_out(address: Value) -> None:
    job = Job.emit(address)
    with v.when(job.usable == 0):  # the library's pixels go into planes too
        height, width, channels = (element(job.shape, axis) for axis in range(3))
        job.need = height * width * channels
        set_elements(job.strides, width, 1, height * width)
    with v.when(job.usable != 0):
        turned = (job.orientation >= 5).to(v.int64)
        rows = _Axis(job, turned, job.height, job.luma_down, _FLIPS_ROWS)
        columns = _Axis(job, 1 - turned, job.width, job.luma_across, _FLIPS_COLUMNS)
        job.top, job.bottom, job.first_row, job.end_row = rows.start, rows.stop, rows.first_mcu, rows.end_mcu
        job.left, job.right = columns.start, columns.stop
        job.first_column, job.end_column = columns.first_mcu, columns.end_mcu
        job.stretch_down, job.stretch_across = rows.stretch, columns.stretch
        job.luma_size, job.chroma_size = 8 >> job.shrink, 8 >> job.shrink << _is_chroma_enlarged(job)
        _lay_out_memory(job, rows, columns)
        plane_stride, is_reversed = job.plane_size * _has_colour(job), job.output == BGR
        plane = v.select(is_reversed, 2 - element(job.start, 2), element(job.start, 2))
        job.origin = job.planes + rows.origin * job.pitch + columns.origin + plane * plane_stride
        v.store(job.strides + 8 * turned, rows.direction * job.pitch)
        v.store(job.strides + 8 * (1 - turned), columns.direction)
        v.store(job.strides + 16, v.select(is_reversed, -plane_stride, plane_stride))


@Kernel
def lay_out(address: int) -> int:
    _lay_out(address)
    return 0
