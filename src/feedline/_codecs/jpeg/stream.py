"""Turns a scan into a plain stream of bits, without stuffed bytes and restart markers."""

from feedline._codecs.jpeg.job import Job
from feedline._codecs.jpeg.workspace import STREAM
from feedline._kernels import vectors as v
from feedline._kernels.jit import Kernel
from feedline._kernels.memory import put_i64, put_u8, put_u32, u8
from feedline._kernels.vectors import Value, emitted

_RESTART, _END = 0xD0, 0xD9


@emitted
def _copy_to_marker(source: Value, target: Value, end: Value) -> tuple[Value, Value]:
    """Copies until a marker, or until the end is near, and returns both new addresses."""
    reading, writing, stop = v.Variable(source), v.Variable(target), v.Variable(end - 65)
    with v.repeat(lambda: reading.value < stop.value):
        chunk = v.load(reading.value, v.uint8, 64)
        v.store(writing.value, chunk)
        flags = (chunk == 255).view(v.uint64)
        plain = v.elementwise("cttz", flags, v.constant(0, v.boolean)).to(v.int64)
        # No branch asks whether there is a stuffed byte, since nothing could predict it.
        found = (flags != 0).to(v.int64)
        is_marker = (found & (v.load(reading.value + plain + 1, v.uint8) != 0).to(v.int64)) != 0
        reading.value += plain + 2 * found
        writing.value += plain + found
        with v.when(is_marker, likely=False):
            reading.value, writing.value, stop.value = reading.value - 2, writing.value - 1, 0
    return reading.value, writing.value


@Kernel
def unstuff(address: int, work: int) -> int:
    """Notes where each restart interval starts, and where the last ends. Returns whether all is in order."""
    job = Job(address)
    source, end, stream = job.scan, job.data + job.size, work + STREAM
    target, done, expected = stream, 0, (job.mcus - 1) // job.interval + 1
    put_u32(work + job.segments, 0)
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
        job.bits = 8 * (target - stream)
        put_u32(work + job.segments + 4 * done, job.bits)
        if done == expected:
            put_i64(target, 0)
            return marker == _END
        if marker != _RESTART + (done - 1 & 7):
            return 0
