"""Turns a scan into a plain stream of bits, without stuffed bytes and restart markers."""

from feedline._codecs.jpeg.markers import RST0
from feedline._codecs.jpeg.workspace import STREAM
from feedline._kernels import vectors as v
from feedline._kernels.jit import Kernel
from feedline._kernels.memory import put_i64, put_u8, put_u32, u8, u32
from feedline._kernels.vectors import Value, emitted


def word_at(work: Value, bit: Value) -> Value:
    """At least 57 bits of the stream."""
    return v.elementwise("bswap", v.load(work + STREAM + (bit >> 3), v.uint64)) << (bit & 7)


@emitted
def _copy_to_marker(source: Value, target: Value, end: Value) -> tuple[Value, Value]:
    """Copies until a marker or nearly the end, and returns both new addresses. No 0xFF precedes `source`."""
    # Steps of a fixed size keep each load from waiting for the one before it.
    reading, distance, stop = v.Variable(source), v.Variable(target - source), v.Variable(end - 128)
    with v.repeat(lambda: reading.value < stop.value):
        start = reading.value
        v.store(start + distance.value, v.load(start, v.uint8, 64))
        reading.value = start + 64
        follows_ff = v.Variable((v.load(start - 1, v.uint8, 64) == 255).view(v.uint64))
        with v.repeat(lambda: follows_ff.value != 0):
            at = start + v.elementwise("cttz", follows_ff.value, v.constant(0, v.boolean)).to(v.int64)
            follows_ff.value &= follows_ff.value - 1
            v.store(at + distance.value, v.load(at + 1, v.uint8, 64))
            distance.value -= 1
            with v.when(v.load(at, v.uint8) != 0, likely=False):
                reading.value, distance.value, stop.value, follows_ff.value = at, distance.value + 1, 0, 0
    unread = reading.value - (v.load(reading.value - 1, v.uint8) == 255).to(v.int64)
    return unread, unread + distance.value


@Kernel
def unstuff(source: int, end: int, work: int, segments: int, count: int) -> int:
    """Returns the address of the marker that follows a scan of `count` restart intervals, or 0.

    `segments` lists the bit at which each starts, of which the first is given, and where the last ends.
    """
    stream = work + STREAM
    target, done = stream + u32(segments) // 8, 0
    while True:
        source, target = _copy_to_marker(source, target, end)
        if source + 2 > end:
            return 0
        if u8(source) != 0xFF or u8(source + 1) == 0:
            put_u8(target, u8(source))
            source, target = source + 1 + (u8(source) == 0xFF), target + 1
            continue
        while u8(source + 1) == 0xFF and source + 2 < end:
            source += 1
        marker, source, done = u8(source + 1), source + 2, done + 1
        put_u32(segments + 4 * done, 8 * (target - stream))
        if done == count:
            put_i64(target, 0)
            return source - 2
        if marker != RST0 + (done - 1 & 7):
            return 0
