"""The wire format of protocol buffers, for a batch of messages at a time.

A message is a row of address, size and a count. One that is absent has size -1, and no fields. Each kernel
returns how many messages are malformed.
"""

from feedline._kernels.jit import Kernel, inline, subroutine
from feedline._kernels.memory import i64, put_i64, put_u32, u8, u32

VARINT, DELIMITED, FIXED32 = 0, 2, 5


@inline
def _varint(at: int, end: int) -> tuple[int, int]:
    """The value, and the address after it or -1."""
    value = 0
    for shift in range(0, 70, 7):
        if at >= end:
            break
        value |= (u8(at) & 127) << shift
        at += 1
        if u8(at - 1) < 128:
            return value, at
    return 0, -1


@subroutine
def _field(at: int, end: int) -> tuple[int, int, int]:
    """The tag, the value of a varint or else the address of the contents, and the address after it or -1."""
    tag, at = _varint(at, end)
    wire, size = tag & 7, 0
    if at < 0 or tag < 8:
        return 0, 0, -1
    if wire == VARINT:
        value, at = _varint(at, end)
        return tag, value, at
    if wire == DELIMITED:
        size, at = _varint(at, end)
    else:
        size = 4 if wire == FIXED32 else 8 if wire == 1 else -1
    return tag, at, at + size if at >= 0 and 0 <= size <= end - at else -1


@inline
def _put_row(row: int, address: int, size: int, count: int) -> bool:
    """Returns whether the message is malformed."""
    put_i64(row, address)
    put_i64(row + 8, size)
    put_i64(row + 16, count)
    return count < 0


@Kernel
def find(messages: int, count: int, wanted: int, nth: int, out: int) -> int:
    """Per message: the value or address of a tag's nth (-1: last) field, its size, and how often it occurs.

    The last is -1 where the message is malformed.
    """
    malformed = 0
    for row in range(count):
        at = i64(messages + 24 * row)
        end, found, size, seen = at + i64(messages + 24 * row + 8), 0, -1, 0
        while 0 <= at < end:
            tag, value, at = _field(at, end)
            if tag == wanted and at >= 0:
                if nth < 0 or nth == seen:
                    found, size = value, at - value if tag & 7 else 0
                seen += 1
        malformed += _put_row(out + 24 * row, found, size, seen if at >= 0 else -1)
    return malformed


@Kernel
def find_choice(messages: int, count: int, last: int, out: int) -> int:
    """As `find`, for a `oneof` of the messages numbered 1 to `last`. The count is the chosen one's number.

    Parsers disagree about a message that has several, and no writer makes one, so it is malformed.
    """
    malformed = 0
    for row in range(count):
        at = i64(messages + 24 * row)
        end, found, size, number = at + i64(messages + 24 * row + 8), 0, -1, 0
        while 0 <= at < end:
            tag, value, at = _field(at, end)
            if tag & 7 == DELIMITED and tag >> 3 <= last and at >= 0:
                found, size = value, at - value
                at, number = -1 if number else at, tag >> 3
        malformed += _put_row(out + 24 * row, found, size, number if at >= 0 else -1)
    return malformed


@subroutine
def _match_entry(at: int, end: int, key: int, key_size: int) -> tuple[int, int]:
    """The value of a map's entry. Its size is -1 if the key is another, and -2 if the entry is malformed."""
    found, size, matches, has_value = at, 0, key_size == 0, False
    while at < end:
        tag, value, at = _field(at, end)
        if at < 0 or (has_value and tag == 16 | DELIMITED):
            return 0, -2
        if tag == 8 | DELIMITED:
            matches = at - value == key_size
            for byte in range(key_size if matches else 0):
                matches &= u8(value + byte) == u8(key + byte)
        elif tag == 16 | DELIMITED:
            found, size, has_value = value, at - value, True
    return found, size if matches else -1


@Kernel
def find_entry(messages: int, count: int, key: int, key_size: int, out: int) -> int:
    """As `find`, for the value under a key of the map that is field 1 of field 1. The last one counts."""
    malformed = 0
    for row in range(count):
        at = i64(messages + 24 * row)
        end, found, size, seen = at + i64(messages + 24 * row + 8), 0, -1, 0
        while 0 <= at < end:
            tag, inner, at = _field(at, end)
            while tag == 8 | DELIMITED and inner < at:
                inner_tag, entry, inner = _field(inner, at)
                value, value_size = 0, -2 if inner < 0 else -1
                if inner >= 0 and inner_tag == 8 | DELIMITED:
                    value, value_size = _match_entry(entry, inner, key, key_size)
                if value_size == -2:
                    at = -1
                    break
                if value_size >= 0:
                    found, size, seen = value, value_size, seen + 1
        malformed += _put_row(out + 24 * row, found, size, seen if at >= 0 else -1)
    return malformed


@Kernel
def numbers(messages: int, count: int, number: int, wire: int, counts: int, target: int) -> int:
    """Counts the values of a repeated field, packed or not; -1 where it is malformed.

    With a `target`, it also writes them there one after another: varints as 8 bytes, the others as 4.
    """
    malformed = 0
    for row in range(count):
        at = i64(messages + 24 * row)
        end, seen = at + i64(messages + 24 * row + 8), 0
        while 0 <= at < end:
            tag, value, at = _field(at, end)
            if at < 0 or tag >> 3 != number:
                continue
            if tag & 7 == VARINT and wire == VARINT:
                if target:
                    put_i64(target + 8 * seen, value)
                seen += 1
            elif tag & 7 != DELIMITED and tag & 7 != wire:
                at = -1
            elif wire == VARINT:
                while 0 <= value < at:
                    decoded, value = _varint(value, at)
                    if target and value >= 0:
                        put_i64(target + 8 * seen, decoded)
                    seen += 1
                at = at if value >= 0 else -1
            else:
                for index in range((at - value) >> 2 if target else 0):
                    put_u32(target + 4 * (seen + index), u32(value + 4 * index))
                seen += (at - value) >> 2
                at = -1 if (at - value) & 3 else at
        put_i64(counts + 8 * row, seen if at >= 0 else -1)
        malformed += at < 0
        if target:
            target += seen * (8 if wire == VARINT else 4)
    return malformed
