"""Checks the frame around one record that has been read into memory. Each kernel returns 0 or a fault."""

from feedline._kernels.checksums import crc32c
from feedline._kernels.jit import Kernel, inline
from feedline._kernels.memory import copy_bytes, i64, put_i64, put_u8, put_u32, u8, u32

NO_RECORD, OTHER_SIZE, BAD_CHECKSUM, OTHER_NAME, BAD_HEADER = range(1, 6)

_RECORDIO_MAGIC = 0xCED7230A
_LARGEST_OCTAL = 8**11


@inline
def _masked(crc: int) -> int:
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


@Kernel
def copy_range(source: int, size: int, target: int) -> int:
    copy_bytes(target, source, size)
    return 0


@Kernel
def check_tfrecord(record: int, size: int, verifies: int) -> int:
    if size < 16 or (verifies and _masked(crc32c(record, 8)) != u32(record + 8)):
        return NO_RECORD
    if i64(record) != size - 16:
        return OTHER_SIZE
    if verifies and _masked(crc32c(record + 12, size - 16)) != u32(record + size - 4):
        return BAD_CHECKSUM
    return 0


@Kernel
def unpack_recordio(record: int, size: int, result: int) -> int:
    """Joins a record's parts in place. `result` gets address and count of the labels, and of the data's bytes."""
    at, end, start, stop = record, record + size, record + 8, record + 8
    while True:
        if end - at < 8 or u32(at) != _RECORDIO_MAGIC:
            return NO_RECORD if at == record else OTHER_SIZE
        part, length = u32(at + 4) >> 29, u32(at + 4) & 0x1FFFFFFF
        if part > 3 or (part > 1) != (at > record):
            return NO_RECORD
        if length > end - at - 8:
            return OTHER_SIZE
        if at > record:  # the writer cut the record wherever it held the magic number
            put_u32(stop, _RECORDIO_MAGIC)
            stop += 4
            for byte in range(length):
                put_u8(stop + byte, u8(at + 8 + byte))
        stop += length
        at += 8 + (length + 3 & -4)
        if part == 0 or part == 3:
            break
    if stop - start < 24 or 4 * u32(start) > stop - start - 24:
        return BAD_HEADER
    labels = u32(start)
    put_i64(result, start + 24 if labels else start + 4)
    put_i64(result + 8, max(labels, 1))
    put_i64(result + 16, start + 24 + 4 * labels)
    put_i64(result + 24, stop - start - 24 - 4 * labels)
    return 0


@inline
def _octal(field: int, width: int) -> int:
    value, has_digits = 0, False
    for at in range(field, field + width):
        if 48 <= u8(at) < 56:
            value, has_digits = 8 * value + u8(at) - 48, True
        elif has_digits:
            break
    return value


@Kernel
def check_tar_member(header: int, size: int, ending: int) -> int:
    """`size` counts the header. `ending` holds up to four of the name's last bytes, the very last lowest."""
    if size == 0:
        return 0
    unsigned, high = 256, 0  # the checksum counts its own field as spaces
    for at in range(512):
        byte = 0 if 148 <= at < 156 else u8(header + at)
        unsigned += byte
        high += byte >> 7
    stated = _octal(header + 148, 8)
    if stated != unsigned and stated != unsigned - 256 * high:
        return NO_RECORD
    if u8(header + 156) != 0 and u8(header + 156) != 48 and u8(header + 156) != 55:
        return NO_RECORD
    if u8(header + 124) < 128 and size - 512 < _LARGEST_OCTAL and _octal(header + 124, 12) != size - 512:
        return OTHER_SIZE
    length = 0
    while length < 100 and u8(header + length):
        length += 1
    while ending and 0 < length < 99:  # a longer name may have been cut short
        length -= 1
        if u8(header + length) != ending & 255:
            return OTHER_NAME
        ending >>= 8
    return 0
