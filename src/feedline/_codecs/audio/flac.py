"""FLAC (RFC 9639) to float32 without the GIL. It takes only flawless files, and leaves the rest to the library.

Positions in the file are counted in bits from address 0.
"""

from typing import Any, NamedTuple

import numpy as np

from feedline._core.once import once
from feedline._kernels.jit import Address, Kernel, inline, subroutine
from feedline._kernels.memory import copy_bytes, i64, put_f32, put_i64, u8, u16
from feedline._kernels.vectors import (
    Value,
    Variable,
    boolean,
    constant,
    elementwise,
    emitted,
    int64,
    load,
    loop,
    minimum,
    store,
    uint64,
    when,
)

_MOST_TAPS, _RUN = 32, 4
_GUARD = 1024  # zero bytes after the file: more than is ever read between two checks of the position
_TAG = 128  # bytes of ID3v1, which may follow the frames
_FIXED = (0, 0x01, 0xFF02, 0x01FD03, 0xFF04FA04)  # the fixed predictors' weights, a signed byte each
_DEPTHS = (0, 8, 12, -1, 16, 20, 24, 32)


class Header(NamedTuple):
    start: int = 0  # of the first frame
    length: int = 0
    channels: int = 0
    depth: int = 0
    block: int = 0  # the most samples in a frame
    rate: int = 0


def read_header(data: np.ndarray) -> Header | None:
    """None unless the file is one for `decode`."""
    view = data.data
    if len(view) < 42 or view[:4] != b"fLaC" or view[4] & 0x7F:
        return None
    start, is_last, word = 4, 0, int.from_bytes(view[18:26])
    while not is_last and start < len(view):
        is_last, start = view[start] >> 7, start + 4 + int.from_bytes(view[start + 1 : start + 4])
    length, channels, depth = word & (1 << 36) - 1, (word >> 41 & 7) + 1, (word >> 36 & 31) + 1
    block, rate = int.from_bytes(view[10:12]), word >> 44
    most = (len(view) - start) // 10 * block  # no frame is shorter than ten bytes
    return (
        Header(start, length, channels, depth, block, rate)
        if 0 < length <= most and rate and 4 <= depth <= 24
        else None
    )


def work_size(size: Any, channels: Any, block: Any) -> Any:
    return size + _GUARD + 8 * (2 * _MOST_TAPS + channels * block + _RUN)


@once
def checksum_table() -> np.ndarray:
    """Row i has the CRC-16 of each byte followed by i zeros."""
    values, rows = np.arange(256) << 8, []
    for _ in range(8):
        for _ in range(8):
            values = (values << 1 ^ (values >> 15) * 0x8005) & 0xFFFF
        rows.append(values)
    return np.array(rows, np.uint16)


def _word(position: Value) -> Value:
    """At least 57 bits, at the top."""
    return elementwise("bswap", load(position >> 3, uint64)) << (position & 7)


def _leading_zeros(word: Value) -> Value:
    return elementwise("ctlz", word, constant(0, boolean))


@emitted
def _unsigned(position: Value, count: Value) -> int:
    return (_word(position) >> 1 >> (63 - count)).to(int64)


@emitted
def _signed(position: Value, count: Value) -> int:
    return _word(position).to(int64) >> (64 - count)


@emitted
def _zeros(position: Value) -> int:
    return minimum(_leading_zeros(_word(position)), 56).to(int64)  # type: ignore[return-value]


def _rice(count: int, position: Value, parameter: Value, target: Value) -> Any:
    """Stores `count` residuals from one word, and returns the bits that they took. Over 56, they are wrong."""
    word, used = _word(position), constant(0, uint64)
    for index in range(count):
        zeros = _leading_zeros(word)
        value = zeros << parameter | (word << (zeros & 63) << 1 >> 1 >> (63 - parameter))
        store(target + 8 * index, value >> 1 ^ -(value & 1))
        word, used = word << (zeros + parameter + 1 & 63), used + zeros + parameter + 1
    return used.to(int64)


@emitted
def _rice_pair(position: Value, parameter: Value, target: Value) -> int:
    return _rice(2, position, parameter, target)


@emitted
def _rice_four(position: Value, parameter: Value, target: Value) -> int:
    return _rice(4, position, parameter, target)


@emitted
def _predict(start: Value, stop: Value, weights: Value, order: Value, shift: Value) -> None:
    """Turns residuals into samples, `_RUN` at a time, so that it may go a little past `stop`.

    Weights past the order are 0, so that four unrolled loops serve all. The two latest samples and those of
    the run itself are weighed as they come; older ones are weighed for the whole run in a vector.
    """

    def narrow(value: Value) -> Value:  # tells LLVM that 32-bit multiplications will do
        return value << 32 >> 32

    for fewer, taps in (0, 4), (4, 8), (8, 12), (12, _MOST_TAPS):
        with when((order > fewer) & (order <= taps)):
            near = [load(weights + 8 * tap, int64) for tap in range(_RUN + 1)]
            far = {tap: narrow(load(weights + 8 * tap, int64, _RUN)) for tap in range(2, taps)}
            latest = [Variable(load(start - 8 * back, int64)) for back in (1, 2)]
            with loop(start, stop, 8 * _RUN) as at:
                older: Any = sum(narrow(load(at - 8 * tap - 8, int64).spread(_RUN)) * far[tap] for tap in far)
                known = [each.value for each in latest]
                for lane in range(_RUN):
                    total = sum(map(Value.__mul__, known, near), older[lane])
                    known.insert(0, load(at + 8 * lane, int64) + (total >> shift))
                    store(at + 8 * lane, known[0])
                latest[0].value, latest[1].value = known[:2]


@inline
def _residuals(position: int, end: int, samples: int, count: int, order: int) -> int:
    method, splits = _unsigned(position, 2), _unsigned(position + 2, 4)
    position, width, share, at = position + 6, 4 + method, count >> splits, samples + 8 * order
    if method > 1 or share << splits != count or share < order:
        return -1
    for partition in range(1 << splits):
        parameter, stop = _unsigned(position, width), samples + 8 * share * (partition + 1)
        position += width
        if parameter == (1 << width) - 1:  # the residuals are stored plainly
            size = _unsigned(position, 5)
            position += 5
            while at < stop and position <= end:
                put_i64(at, _signed(position, size) if size else 0)
                position, at = position + size, at + 8
        while at < stop and position <= end:
            if at + 24 < stop and parameter < 11:
                used = _rice_four(position, parameter, at)
                if used <= 56:
                    position, at = position + used, at + 32
                    continue
            if at + 8 < stop:
                used = _rice_pair(position, parameter, at)
                if used <= 56:
                    position, at = position + used, at + 16
                    continue
            first = position
            while _zeros(position) == 56 and position <= end:
                position += 56
            position += _zeros(position) + 1
            value = (position - 1 - first) << parameter | _unsigned(position, parameter)
            put_i64(at, value >> 1 ^ -(value & 1))
            position, at = position + parameter, at + 8
        if position > end:
            return -1
    return position


@subroutine
def _subframe(position: int, end: int, samples: int, count: int, depth: int, weights: int) -> int:
    """Returns the position after it, or -1."""
    kind, wasted = _unsigned(position, 7), _unsigned(position + 7, 1)
    wasted *= _zeros(position + 8) + 1
    position, depth = position + 8 + wasted, depth - wasted
    order = count if kind == 1 else 1 if kind == 0 else kind - 31 if kind >= 32 else kind - 8
    if (
        depth < 1
        or kind > 63
        or 1 < kind < 8
        or 12 < kind < 32
        or order > count
        or position + order * depth > end
    ):
        return -1
    for index in range(order):
        put_i64(samples + 8 * index, _signed(position, depth))
        position += depth
    if kind == 0:
        for index in range(count):
            put_i64(samples + 8 * index, i64(samples))
    elif kind > 1:
        shift = 0
        for tap in range(_MOST_TAPS + _RUN):
            put_i64(
                weights + 8 * tap,
                ((_FIXED[order] >> 8 * tap & 255) ^ 128) - 128 if kind < 32 and tap < 4 else 0,
            )
        if kind >= 32:
            precision, shift = _unsigned(position, 4) + 1, _signed(position + 4, 5)
            if precision == 16 or shift < 0:
                return -1
            for tap in range(order):
                put_i64(weights + 8 * tap, _signed(position + 9 + tap * precision, precision))
            position += 9 + order * precision
        position = _residuals(position, end, samples, count, order)
        _predict(samples + 8 * order, samples + 8 * count, weights, order, shift)
    for index in range(count if wasted else 0):
        put_i64(samples + 8 * index, i64(samples + 8 * index) << wasted)
    return position


@inline
def _checksum(at: int, stop: int, table: int) -> int:
    crc = 0
    while at + 8 <= stop:
        word, crc = i64(at) ^ (crc >> 8 | (crc & 255) << 8), 0
        for byte in range(8):
            crc ^= u16(table + 512 * (7 - byte) + 2 * (word >> 8 * byte & 255))
        at += 8
    for rest in range(at, stop):
        crc = (crc << 8 & 0xFFFF) ^ u16(table + 2 * (crc >> 8 ^ u8(rest)))
    return crc


@Kernel
def decode(
    source: Address,
    target: Address,
    work: Address,
    size: int,
    length: int,
    channels: int,
    depth: int,
    block: int,
    downmix: int,
    table: int,
) -> int:
    """`source` holds `size` bytes of frames. Returns 1 if they do not give exactly `length` samples."""
    samples = work + 16 * _MOST_TAPS  # after the weights, and room for the predictor to look back into
    at, done, gain = samples + 8 * (channels * block + _RUN), 0, 1.0 / (1 << depth >> 1)
    end = at + size
    copy_bytes(at, source, size)
    for offset in range(0, _GUARD, 8):
        put_i64(end + offset, 0)
    while done < length:
        sync, code, rate_code = _unsigned(8 * at, 15), u8(at + 2) >> 4, u8(at + 2) & 15
        mode, own_depth, cursor = u8(at + 3) >> 4, _DEPTHS[u8(at + 3) >> 1 & 7], at + 5
        if sync != 0x7FFC or mode > 10 or channels != (mode + 1 if mode < 8 else 2):
            return 1
        while (
            u8(cursor) >> 6 == 2 and u8(at + 4) >> 7 and cursor < at + 11
        ):  # the frame's number, as in UTF-8
            cursor += 1
        count = 192 if code == 1 else 144 << code if code < 6 else 1 << code
        if 6 <= code <= 7:
            count, cursor = _unsigned(8 * cursor, 8 * (code - 5)) + 1, cursor + code - 5
        if code == 0 or count > min(block, length - done) or (own_depth and own_depth != depth):
            return 1
        position = 8 * (cursor + 1 + (1 if rate_code == 12 else 2 if rate_code > 12 else 0))
        for channel in range(channels):
            is_side = mode >= 8 and channel == (0 if mode == 9 else 1)
            position = _subframe(
                position, 8 * end, samples + 8 * block * channel, count, depth + is_side, work
            )
            if position < 0:
                return 1
        stop = (position + 7 >> 3) + 2
        if stop > end or _checksum(at, stop, table):
            return 1
        for cell in range(samples, samples + 8 * count if mode >= 8 else 0, 8):
            first, second = i64(cell), i64(cell + 8 * block)
            left = first if mode == 8 else first + second if mode == 9 else first + (second + 1 >> 1)
            put_i64(cell, left)
            put_i64(cell + 8 * block, second if mode == 9 else left - second)
        for channel in range(1, channels if downmix else 0):
            for index in range(count):
                put_i64(
                    samples + 8 * index,
                    i64(samples + 8 * index) + i64(samples + 8 * (block * channel + index)),
                )
        kept = 1 if downmix else channels
        for channel in range(kept):
            into, plane, factor = (
                target + 4 * (done * kept + channel),
                samples + 8 * block * channel,
                gain * kept / channels,
            )
            for index in range(count):
                put_f32(into + 4 * kept * index, i64(plane + 8 * index) * factor)
        at, done = stop, done + count
    return 0 if at == end or (end - at == _TAG and u8(at) == ord("T")) else 1
