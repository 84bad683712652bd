"""Reads the headers of a file, and accepts only what the library would take without a remark."""

from collections.abc import Callable
from typing import Any

from feedline._codecs.jpeg.job import GREY, OWN, Job, element, set_elements
from feedline._kernels import vectors as v
from feedline._kernels.jit import Kernel
from feedline._kernels.vectors import Value, emitted

LONGEST_SCAN = (1 << 25) - (1 << 12)  # bytes; a checkpoint has 28 bits for its position
_LONGEST_SIDE = 65500  # libjpeg's limit
_SOF0, _SOF1, _DHT, _SOS, _DQT, _DRI = 0xC0, 0xC1, 0xC4, 0xDA, 0xDB, 0xDD
_APP0, _APP1, _APP14, _COMMENT = 0xE0, 0xE1, 0xEE, 0xFE
_EXIF, _ADOBE, _INTEL, _MOTOROLA = (int.from_bytes(name) for name in (b"Exif", b"Adob", b"II*\0", b"MM\0*"))
_ORIENTATION_TAG, _SHORT, _MOST_TAGS = 274, 3, 4096

Require = Callable[..., None]  # gives up on the file unless all its arguments hold


def _byte(address: Value) -> Value:
    return v.load(address, v.uint8).to(v.int64)


def _number(address: Value, dtype: Any = v.uint16, is_big_endian: Value | None = None) -> Value:
    stored = v.load(address, dtype)
    swapped = v.elementwise("bswap", stored)
    return (swapped if is_big_endian is None else v.select(is_big_endian, swapped, stored)).to(v.int64)


def _note_tables(job: Any, start: Value, end: Value, is_huffman: Value, require: Require) -> None:
    """Slots 0 to 3 are for quantisers, 4 to 7 for DC codes and 8 to 11 for AC codes."""
    at = v.Variable(start)
    with v.repeat(lambda: at.value < end):
        require(at.value + 17 <= end)
        number, counts = _byte(at.value), v.load(at.value + 1, v.uint8, 16).to(v.uint16)
        symbols = v.call_llvm("llvm.vector.reduce.add.v16i16", v.uint16, 0, counts).to(v.int64)
        size = v.select(is_huffman, 17 + symbols, 65)
        require(number & v.select(is_huffman, 0xEC, 0xFC) == 0, size <= 17 + 256, at.value + size <= end)
        v.store(job.slots + 8 * (v.select(is_huffman, 4 + (number >> 2), 0) + (number & 3)), at.value + 1)
        at.value += size


def _read_orientation(job: Any, exif: Value, end: Value, require: Require) -> None:
    require(exif + 8 <= end)
    is_big = _number(exif, v.uint32) == _MOTOROLA
    require(is_big | (_number(exif, v.uint32) == _INTEL))
    first = exif + _number(exif + 4, v.uint32, is_big) + 2
    with v.when(first <= end):
        count = v.minimum(_number(first - 2, v.uint16, is_big), _MOST_TAGS)
        tag, stop = v.Variable(first), v.minimum(first + 12 * count, end - 11)
        with v.repeat(lambda: tag.value < stop):
            at = tag.value
            tag.value = at + 12
            with v.when(_number(at, v.uint16, is_big) == _ORIENTATION_TAG):
                require(_number(at + 2, v.uint16, is_big) == _SHORT, _number(at + 4, v.uint32, is_big) == 1)
                found = _number(at + 8, v.uint16, is_big)
                job.orientation, tag.value = v.select((found >= 1) & (found <= 8), found, 1), stop


def _read_segments(job: Any, upright: Value, require: Require) -> tuple[Value, Value, Value]:
    """Returns the contents of the frame's and the scan's header, and the restart interval."""
    end, job.scan, job.orientation = job.data + job.size, job.data + 2, 1
    frame, scan, restart, wants_exif = map(v.Variable, (0, 0, 0, upright != 0))
    with v.repeat(lambda: scan.value == 0):
        require(job.scan + 4 <= end)
        require(_byte(job.scan) == 0xFF)
        marker, start, size = _byte(job.scan + 1), job.scan + 4, _number(job.scan + 2) - 2
        size = v.select(marker == 0xFF, -3, size)  # a byte of padding
        job.scan, is_frame = start + size, (marker == _SOF0) | (marker == _SOF1)
        is_table, is_ignored = (
            (marker == _DQT) | (marker == _DHT),
            (marker >> 4 == _APP0 >> 4) | (marker >= _COMMENT),
        )
        require(is_frame | is_table | is_ignored | (marker == _DRI) | (marker == _SOS))
        require((size >= 0) | (marker == 0xFF), job.scan <= end)
        with v.when(is_table):
            _note_tables(job, start, start + size, marker == _DHT, require)
        with v.when(is_frame):
            require(frame.value == 0, size >= 9)
            require(size == 6 + 3 * _byte(start + 5))
            frame.value = start
        with v.when(marker == _DRI):
            require(size == 2)
            restart.value = _number(start)
        with v.when((marker == _APP1) & wants_exif.value & (size >= 6)):  # noqa: SIM117
            with v.when((_number(start, v.uint32) == _EXIF) & (_number(start + 4) == 0)):
                wants_exif.value = False
                _read_orientation(job, start + 6, start + size, require)
        with v.when((marker == _APP14) & (size >= 12)):
            job.is_rgb |= ((_number(start, v.uint32) == _ADOBE) & (_byte(start + 11) != 1)).to(v.int64)
        scan.value = v.select(marker == _SOS, start, 0)
    require(frame.value != 0)
    return frame.value, scan.value, restart.value


def _read_components(job: Any, frame: Value, scan: Value, require: Require) -> None:
    job.components = components = _byte(frame + 5)
    is_grey, across, down = components == 1, _byte(frame + 7) >> 4, _byte(frame + 7) & 15
    require(is_grey | ((components == 3) & (job.is_rgb == 0)), job.scan - scan == 4 + 2 * components)
    require(v.minimum(across, down) >= 1, v.maximum(across, down) <= v.select(is_grey, 4, 2))
    require(_byte(scan) == components, _number(job.scan - 4, v.uint32) & 0xFFFFFF == 63 << 8)
    job.luma_across, job.luma_down = (
        v.select(is_grey, 1, across),
        v.select(is_grey, 1, down),
    )  # never interleaved
    with v.loop(0, components) as n:
        name, sampling, quantiser = (_byte(frame + 6 + 3 * n + field) for field in range(3))
        tables = _byte(scan + 2 + 2 * n)
        require(_byte(scan + 1 + 2 * n) == name, quantiser <= 3, tables & 0xCC == 0)
        # Names that rise are distinct, and are not "RGB".
        require((n == 0) | ((sampling == 0x11) & (name > _byte(frame + 3 + 3 * n))))
        slots = (quantiser, 4 + (tables >> 4), 8 + (tables & 3))
        for addresses, slot in zip((job.quantisers, job.dc_tables, job.ac_tables), slots, strict=True):
            require(element(job.slots, slot) != 0)
            v.store(addresses + 8 * n, element(job.slots, slot))


@emitted
def _read_header(address: Value, max_pixels: Value, output: Value, upright: Value) -> None:
    job, finish = Job.emit(address), v.builder().append_basic_block("finish")

    def require(*conditions: Value) -> None:
        for condition in conditions:
            with v.when(~condition, likely=False):
                v.builder().branch(finish)

    require(job.size >= 64)
    require(_number(job.data) == 0xFFD8)
    frame, scan, restart = _read_segments(job, upright, require)
    _read_components(job, frame, scan, require)
    job.height, job.width = height, width = _number(frame + 1), _number(frame + 3)
    require(
        _byte(frame) == 8,
        height * width > 0,
        height * width <= max_pixels,
        v.maximum(height, width) <= _LONGEST_SIDE,
    )
    job.blocks = job.luma_across * job.luma_down + job.components - 1
    job.mcus_across = (width - 1 >> 2 + job.luma_across) + 1
    job.mcus = job.mcus_across * ((height - 1 >> 2 + job.luma_down) + 1)
    job.interval = v.select(restart != 0, v.minimum(restart, job.mcus), job.mcus)
    size = job.data + job.size - job.scan
    # A block takes at least two bits, which ties the memory needed to the size of the file.
    require(job.mcus * job.blocks <= 4 * size, size <= LONGEST_SCAN)
    is_turned, channels = (
        job.orientation >= 5,
        v.select(output == OWN, job.components, v.select(output == GREY, 1, 3)),
    )
    set_elements(job.shape, v.select(is_turned, width, height), v.select(is_turned, height, width), channels)
    job.output, job.usable = output, 1
    v.builder().branch(finish)
    v.builder().position_at_end(finish)


@Kernel
def read_header(address: int, max_pixels: int, output: int, upright: int) -> int:
    """Sets `usable` in a zeroed job. Huffman tables are checked when they are built."""
    _read_header(address, max_pixels, output, upright)
    return 0
