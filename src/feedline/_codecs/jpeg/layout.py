"""From a window of the upright image to the blocks that it needs and the memory that they take."""

from feedline._codecs.jpeg.job import BGR, GREY, Job
from feedline._codecs.jpeg.workspace import GAP, LANES, ROUND, STREAM, STREAM_SLACK
from feedline._kernels.jit import Kernel
from feedline._kernels.memory import i64, put_i64

_FLIPS_ROWS, _FLIPS_COLUMNS = (sum(1 << n for n in each) for each in ((3, 4, 6, 7), (2, 3, 7, 8)))
_NEXT = GAP + 63  # added to the end of a region, and rounded down, it gives the start of the next


@Kernel
def lay_out(address: int) -> int:
    job = Job(address)
    top, left, height, width = i64(job.start), i64(job.start + 8), i64(job.shape), i64(job.shape + 8)
    if not job.usable:  # the library's pixels go into planes too
        job.need = height * width * i64(job.shape + 16)
        put_i64(job.strides, width)
        put_i64(job.strides + 8, 1)
        put_i64(job.strides + 16, height * width)
        return 0

    is_turned, shrink = job.orientation >= 5, job.shrink
    flips_rows, flips_columns = _FLIPS_ROWS >> job.orientation & 1, _FLIPS_COLUMNS >> job.orientation & 1
    all_rows, all_columns = (job.height - 1 >> shrink) + 1, (job.width - 1 >> shrink) + 1
    if is_turned:
        top, left, height, width = left, top, width, height
    top += flips_rows * (all_rows - height - 2 * top)
    left += flips_columns * (all_columns - width - 2 * left)
    job.top, job.left, job.bottom, job.right = top, left, top + height, left + width

    # Like the library, shrink 4:2:0 chroma less instead of stretching it afterwards.
    across, down = job.luma_across - 1, job.luma_down - 1
    is_enlarged = across & down & min(shrink, 1)
    job.luma_size, job.chroma_size = 8 >> shrink, 8 >> shrink << is_enlarged
    job.stretch_across, job.stretch_down = across - is_enlarged, down - is_enlarged
    has_colour = (job.components == 3) & (job.output != GREY)
    across, down = 3 - shrink + across, 3 - shrink + down  # an MCU has 2**these pixels
    halo_across, halo_down = job.stretch_across * has_colour, job.stretch_down * has_colour
    job.first_row = max(top - halo_down, 0) >> down
    job.first_column = max(left - halo_across, 0) >> across
    job.end_row = (min(top + height + halo_down, all_rows) - 1 >> down) + 1
    job.end_column = (min(left + width + halo_across, all_columns) - 1 >> across) + 1
    if height * width == 0:
        job.end_row, job.end_column, job.bottom = job.first_row, job.first_column, top

    rows = job.end_row - job.first_row << down
    pitch = (job.end_column - job.first_column << across) + 31 & -32
    job.pitch = pitch = pitch + 32 * (pitch & 255 == 0)  # else rows would crowd the same cache sets
    job.chroma_pitch, job.plane_size = pitch >> job.stretch_across, rows * pitch + 64
    chroma_size = (rows >> job.stretch_down) * job.chroma_pitch + 64
    job.list_size = 4 * (job.interval * job.blocks + 2 * ROUND + 2)
    job.segments = STREAM + job.size + STREAM_SLACK + _NEXT & -64
    job.lists = job.segments + 4 * (job.mcus // job.interval + 2) + _NEXT & -64
    job.checkpoints = job.lists + LANES * job.list_size + _NEXT & -64
    job.entry = job.checkpoints + 8 * job.mcus + _NEXT & -64
    job.sums = job.entry + job.size // 32 + _NEXT & -64
    job.planes = job.sums + 4 * pitch + 256 + _NEXT & -64
    job.chroma = job.planes + job.components * job.plane_size + _NEXT & -64
    is_stretched = job.stretch_across | job.stretch_down
    job.need = job.chroma + is_stretched * 2 * chroma_size + _NEXT & -64
    # Red replaces luma, and green and blue replace chroma where that is as large.
    put_i64(job.chroma_planes, job.chroma if is_stretched else job.planes + job.plane_size)
    put_i64(job.chroma_planes + 8, i64(job.chroma_planes) + (chroma_size if is_stretched else job.plane_size))

    row = top - (job.first_row << down) + flips_rows * (height - 1)
    column = left - (job.first_column << across) + flips_columns * (width - 1)
    plane_stride, is_reversed = job.plane_size * has_colour, job.output == BGR
    channel = i64(job.start + 16)
    job.origin = job.planes + row * pitch + column + (2 - channel if is_reversed else channel) * plane_stride
    put_i64(job.strides + 8 * is_turned, (1 - 2 * flips_rows) * pitch)
    put_i64(job.strides + 8 - 8 * is_turned, 1 - 2 * flips_columns)
    put_i64(job.strides + 16, (1 - 2 * is_reversed) * plane_stride)
    return 0
