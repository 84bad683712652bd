"""Reads the headers of a file, and accepts only what the library would take without a remark."""

from typing import Any

from feedline._codecs.jpeg.job import GREY, OWN, Job
from feedline._kernels.jit import Kernel
from feedline._kernels.memory import i64, put_i64, u8, u16, u32
from feedline._kernels.vectors import (
    Value,
    call_llvm,
    elementwise,
    emitted,
    int64,
    load,
    select,
    uint8,
    uint16,
    uint32,
)

LONGEST_SCAN = (1 << 25) - (1 << 12)  # bytes; a checkpoint has 28 bits for its position
_LONGEST_SIDE = 65500  # libjpeg's limit
_SOF1, _DHT, _SOS, _DQT, _DRI = 0xC1, 0xC4, 0xDA, 0xDB, 0xDD
_APP0, _APP1, _APP14, _APP15, _COMMENT = 0xE0, 0xE1, 0xEE, 0xEF, 0xFE
_EXIF, _ADOBE, _RGB, _INTEL, _MOTOROLA = (
    int.from_bytes(name, "little") for name in (b"Exif", b"Adob", b"RGB", b"II*\0", b"MM\0*")
)
_ORIENTATION_TAG, _SHORT = 274, 3


def _reader(dtype: Any) -> Any:
    @emitted
    def read(address: Value, is_big_endian: Value) -> Value:
        value = load(address, dtype)
        return select(is_big_endian, elementwise("bswap", value), value).to(int64)

    return read


_short, _long = _reader(uint16), _reader(uint32)


@emitted
def _byte_sum(address: Value) -> Value:
    return call_llvm("llvm.vector.reduce.add.v16i16", uint16, 0, load(address, uint8, 16).to(uint16)).to(
        int64
    )


@Kernel
def read_header(address: int, max_pixels: int, output: int, upright: int) -> int:
    """Sets `usable` in a zeroed job. Huffman tables are checked when they are built."""
    job = Job(address)
    at, end = job.data + 2, job.data + job.size
    if job.size < 64 or u16(job.data) != 0xD8FF:
        return 0
    frame = exif = exif_end = restart = transform = 0
    while True:
        if at + 4 > end or u8(at) != 0xFF:
            return 0
        marker = u8(at + 1)
        if marker == 0xFF:
            at += 1
            continue
        start = at + 4
        at += 2 + _short(at + 2, True)
        if at < start or at > end:
            return 0
        if marker == _SOS:
            break
        if (marker == _DQT) | (marker == _DHT):
            while start < at:
                number = u8(start)
                if marker == _DQT:
                    slot, size = number, 65
                else:
                    slot = 4 + (number >> 2) + (number & 3)
                    size = 17 + _byte_sum(start + 1) if start + 17 <= at else 17
                if number & (0xFC if marker == _DQT else 0xEC) or size > min(at - start, 17 + 256):
                    return 0
                put_i64(job.slots + 8 * slot, start + 1)
                start += size
        elif (marker | 1 == _SOF1) & (frame == 0):
            if at - start < 9 or at - start != 6 + 3 * u8(start + 5):
                return 0
            frame = start
        elif marker == _DRI and at - start == 2:
            restart = _short(start, True)
        elif marker == _APP1:
            if exif == 0 and at - start >= 6 and u32(start) == _EXIF and u16(start + 4) == 0:
                exif, exif_end = start + 6, at
        elif marker == _APP14:
            if at - start >= 12 and u32(start) == _ADOBE:
                transform |= u8(start + 11) ^ 1
        elif marker != _COMMENT and not _APP0 <= marker <= _APP15:
            return 0

    if frame == 0 or u8(frame) != 8:
        return 0
    height, width, components = _short(frame + 1, True), _short(frame + 3, True), u8(frame + 5)
    across, down = u8(frame + 7) >> 4, u8(frame + 7) & 15
    if components == 3:
        names = u8(frame + 6) | u8(frame + 9) << 8 | u8(frame + 12) << 16
        is_odd = (u8(frame + 6) >= u8(frame + 9)) | (u8(frame + 9) >= u8(frame + 12)) | (names == _RGB)
        if is_odd | (transform != 0) | (u8(frame + 10) != 0x11) | (u8(frame + 13) != 0x11):
            return 0
    elif components == 1 and min(across, down) >= 1 and max(across, down) <= 4:
        across = down = 1  # a lone component is never interleaved
    else:
        return 0
    if min(height, width, across, down) < 1 or max(across, down) > 2 or max(height, width) > _LONGEST_SIDE:
        return 0
    if at - start != 4 + 2 * components or u8(start) != components or u32(at - 4) >> 8 != 63 << 8:
        return 0
    for n in range(components):
        quantiser, tables = u8(frame + 8 + 3 * n), u8(start + 2 + 2 * n)
        if u8(start + 1 + 2 * n) != u8(frame + 6 + 3 * n) or quantiser > 3 or tables & 0xCC:
            return 0
        quantiser = i64(job.slots + 8 * quantiser)
        dc, ac = i64(job.slots + 32 + 8 * (tables >> 4)), i64(job.slots + 64 + 8 * (tables & 3))
        if min(quantiser, dc, ac) == 0:
            return 0
        put_i64(job.quantisers + 8 * n, quantiser)
        put_i64(job.dc_tables + 8 * n, dc)
        put_i64(job.ac_tables + 8 * n, ac)

    job.orientation = 1
    if exif and upright:
        if exif + 8 > exif_end or (u32(exif) != _INTEL and u32(exif) != _MOTOROLA):
            return 0
        is_big = u32(exif) == _MOTOROLA
        tags = exif + _long(exif + 4, is_big) + 2
        count = _short(tags - 2, is_big) if tags <= exif_end else 0
        for tag in range(tags, min(tags + 12 * min(count, 4096), exif_end - 11), 12):
            if _short(tag, is_big) == _ORIENTATION_TAG:
                if _short(tag + 2, is_big) != _SHORT or _long(tag + 4, is_big) != 1:
                    return 0
                orientation = _short(tag + 8, is_big)
                job.orientation = orientation if 1 <= orientation <= 8 else 1
                break

    job.height, job.width, job.components, job.scan = height, width, components, at
    job.luma_across, job.luma_down, job.blocks = across, down, across * down + components - 1
    job.mcus_across = (width + 8 * across - 1) >> (2 + across)
    job.mcus = job.mcus_across * ((height + 8 * down - 1) >> (2 + down))
    job.interval = min(restart, job.mcus) if restart else job.mcus
    job.output, is_turned = output, job.orientation >= 5
    put_i64(job.shape, width if is_turned else height)
    put_i64(job.shape + 8, height if is_turned else width)
    put_i64(job.shape + 16, components if output == OWN else 1 if output == GREY else 3)
    # A block takes at least two bits, which ties the memory needed to the size of the file.
    job.usable = (height * width <= max_pixels) & (
        job.mcus * job.blocks <= 4 * (end - at) <= 4 * LONGEST_SCAN
    )
    return 0
