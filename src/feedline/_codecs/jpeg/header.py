"""Reads the headers of a file, and accepts only what the library would decode in just the same way."""

from typing import Any

from feedline._codecs.jpeg import markers as m
from feedline._codecs.jpeg.job import GREY, OWN, Job, element
from feedline._codecs.jpeg.markers import Require, byte, number
from feedline._kernels import vectors as v
from feedline._kernels.jit import Kernel
from feedline._kernels.vectors import Value, emitted

_LONGEST_SCAN = (1 << 25) - (1 << 12)  # bytes; a checkpoint has 28 bits for its position
_LONGEST_SIDE = 65500  # libjpeg's limit
_EXIF, _ADOBE, _INTEL, _MOTOROLA = (int.from_bytes(name) for name in (b"Exif", b"Adob", b"II*\0", b"MM\0*"))
_ORIENTATION_TAG, _SHORT, _MOST_TAGS = 274, 3, 4096


def _read_orientation(job: Any, exif: Value, end: Value, require: Require) -> None:
    require(exif + 8 <= end)
    is_big = number(exif, v.uint32) == _MOTOROLA
    require(is_big | (number(exif, v.uint32) == _INTEL))
    first = exif + number(exif + 4, v.uint32, is_big) + 2
    with v.when(first <= end):
        count = v.minimum(number(first - 2, v.uint16, is_big), _MOST_TAGS)
        tag, stop = v.Variable(first), v.minimum(first + 12 * count, end - 11)
        with v.repeat(lambda: tag.value < stop):
            at = tag.value
            tag.value = at + 12
            with v.when(number(at, v.uint16, is_big) == _ORIENTATION_TAG):
                require(number(at + 2, v.uint16, is_big) == _SHORT, number(at + 4, v.uint32, is_big) == 1)
                found = number(at + 8, v.uint16, is_big)
                job.orientation, tag.value = v.select((found >= 1) & (found <= 8), found, 1), stop


def _read_segments(job: Any, upright: Value, require: Require) -> tuple[Value, Value]:
    """Returns the content of the first scan's header, and the restart interval."""
    job.scan, job.orientation = job.data + 2, 1
    scan, restart, wants_exif = map(v.Variable, (0, 0, upright != 0))
    with v.repeat(lambda: scan.value == 0):
        marker, start, size = m.read_segment(job.scan, job.data + job.size, require)
        job.scan, is_frame = start + size, (marker >= m.SOF0) & (marker <= m.SOF2)
        is_table = (marker == m.DQT) | (marker == m.DHT)
        require(is_frame | is_table | m.is_metadata(marker) | (marker == m.DRI) | (marker == m.SOS))
        with v.when(is_table):
            m.note_tables(job.slots, start, start + size, marker == m.DHT, require)
        with v.when(is_frame):
            require(job.frame == 0, size >= 9)
            require(size == 6 + 3 * byte(start + 5))
            job.frame, job.is_progressive = start, marker == m.SOF2
        with v.when(marker == m.DRI):
            require(size == 2)
            restart.value = number(start)
        with v.when((marker == m.APP1) & wants_exif.value & (size >= 6)):  # noqa: SIM117
            with v.when((number(start, v.uint32) == _EXIF) & (number(start + 4) == 0)):
                wants_exif.value = False
                _read_orientation(job, start + 6, start + size, require)
        with v.when((marker == m.APP14) & (size >= 12)):
            job.is_rgb |= ((number(start, v.uint32) == _ADOBE) & (byte(start + 11) != 1)).to(v.int64)
        scan.value = v.select(marker == m.SOS, start, 0)
    require(job.frame != 0)
    return scan.value, restart.value


def _choose_table(job: Any, tables: Value, component: Value, slot: Value, require: Require) -> None:
    require(element(job.slots, slot) != 0)
    v.store(tables + 8 * component, element(job.slots, slot))


def _read_components(job: Any, require: Require) -> None:
    frame = job.frame
    job.components = components = byte(frame + 5)
    is_grey, across, down = components == 1, byte(frame + 7) >> 4, byte(frame + 7) & 15
    require(is_grey | ((components == 3) & (job.is_rgb == 0)))
    require(v.minimum(across, down) >= 1, v.maximum(across, down) <= v.select(is_grey, 4, 2))
    # A lone component is never interleaved.
    job.luma_across, job.luma_down = v.select(is_grey, 1, across), v.select(is_grey, 1, down)
    job.blocks = job.luma_across * job.luma_down + components - 1
    with v.loop(0, components) as n:
        name, sampling, quantiser = (byte(frame + 6 + 3 * n + field) for field in range(3))
        # Names that rise are distinct, and are not "RGB".
        require(quantiser <= 3, (n == 0) | ((sampling == 0x11) & (name > byte(frame + 3 + 3 * n))))
        _choose_table(job, job.quantisers, n, quantiser, require)


def _read_only_scan(job: Any, scan: Value, require: Require) -> None:
    """A sequential file must have all of the image in its first scan, whose band means nothing."""
    require(job.scan - scan == 4 + 2 * job.components)
    require(byte(scan) == job.components, byte(job.scan - 1) != 0xFF)
    with v.loop(0, job.components) as n:
        tables = byte(scan + 2 + 2 * n)
        require(byte(scan + 1 + 2 * n) == byte(job.frame + 6 + 3 * n), tables & 0xCC == 0)
        _choose_table(job, job.dc_tables, n, m.DC_SLOTS + (tables >> 4), require)
        _choose_table(job, job.ac_tables, n, m.AC_SLOTS + (tables & 3), require)


def _read_size(job: Any, max_pixels: Value, require: Require) -> None:
    job.height, job.width = height, width = number(job.frame + 1), number(job.frame + 3)
    require(byte(job.frame) == 8, v.maximum(height, width) <= _LONGEST_SIDE)
    require(height * width > 0, height * width <= max_pixels)
    job.mcus_across = (width - 1 >> 2 + job.luma_across) + 1
    job.mcus_down = (height - 1 >> 2 + job.luma_down) + 1
    job.mcus, size = job.mcus_across * job.mcus_down, job.data + job.size - job.scan
    # A block takes two bits at least, or one if it is progressive. That ties the memory to the file's size.
    require(job.mcus * job.blocks <= 4 * size << job.is_progressive, size <= _LONGEST_SCAN)


@emitted
def _read_header(address: Value, max_pixels: Value, output: Value, upright: Value) -> None:
    job = Job.emit(address)
    with m.attempt() as require:
        require(job.size >= 64)
        require(number(job.data) == 0xFFD8)
        scan, restart = _read_segments(job, upright, require)
        _read_components(job, require)
        with v.when(job.is_progressive == 0):
            _read_only_scan(job, scan, require)
        _read_size(job, max_pixels, require)
        job.interval = v.select(restart != 0, v.minimum(restart, job.mcus), job.mcus)
        turned = (job.orientation >= 5).to(v.int64)
        v.store(job.shape + 8 * turned, job.height)
        v.store(job.shape + 8 * (1 - turned), job.width)
        v.store(job.shape + 16, v.select(output == OWN, job.components, v.select(output == GREY, 1, 3)))
        job.output, job.usable = output, 1


@Kernel
def read_header(address: int, max_pixels: int, output: int, upright: int) -> int:
    """Sets `usable` in a zeroed job. Huffman tables and progressive scans are checked later."""
    _read_header(address, max_pixels, output, upright)
    return 0
