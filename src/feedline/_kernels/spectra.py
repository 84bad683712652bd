"""Short-time Fourier transforms. Each lane of a vector holds another frame, so butterflies need no shuffles."""

import cmath

from feedline._kernels.jit import Address, Kernel
from feedline._kernels.memory import copy_bytes, f32, put_f32
from feedline._kernels.vectors import (
    Value,
    Variable,
    constant,
    elementwise,
    float32,
    load,
    loop,
    maximum,
    minimum,
    repeat,
    store,
    transpose,
    when,
)

RADICES = (4, 2, 3, 5)
LANES = 8
ROW = 4 * LANES  # bytes of one real number of all frames; a complex one takes two rows

Complex = tuple[Value, Value]


@Kernel
def pad_signal(source: Address, target: Address, length: int, before: int, total: int, reflects: int) -> int:
    inside, period = min(length, total - before), max(2 * length - 2, 1)
    copy_bytes(target + 4 * before, source, 4 * inside)
    for outside in range(total - inside):
        index = outside if outside < before else outside + inside
        folded = abs(index - before) % period
        put_f32(target + 4 * index, f32(source + 4 * min(folded, period - folded)) if reflects else 0.0)
    return 0


def _times(value: Complex, real: Value | float, imaginary: Value | float) -> Complex:
    return value[0] * real - value[1] * imaginary, value[1] * real + value[0] * imaginary


def _plus(first: Complex, second: Complex) -> Complex:
    return first[0] + second[0], first[1] + second[1]


def _minus(first: Complex, second: Complex) -> Complex:
    return first[0] - second[0], first[1] - second[1]


def _butterfly(values: list[Complex]) -> list[Complex]:
    size = len(values)
    if size == 2:
        return [_plus(*values), _minus(*values)]
    if size == 4:
        (a, b), (c, d) = _butterfly(values[::2]), _butterfly(values[1::2])
        return [_plus(a, c), (b[0] + d[1], b[1] - d[0]), _minus(a, c), (b[0] - d[1], b[1] + d[0])]
    results = [values[0]] * size
    for k in range(size):
        for j in range(1, size):
            root = cmath.exp(-2j * cmath.pi * j * k / size)
            results[k] = _plus(results[k], _times(values[j], root.real, root.imag) if k else values[j])
    return results


def _get(buffer: Value, index: Value) -> Complex:
    at = buffer + 2 * ROW * index
    return load(at, float32, LANES), load(at + ROW, float32, LANES)


def _root(roots: Value, index: Value) -> Complex:
    return load(roots + 8 * index, float32), load(roots + 8 * index + 4, float32)


def _transform(first: Value, second: Value, size: Value, roots: Value) -> Value:
    """Stockham's passes, to and fro between two buffers. Returns the one that holds the result."""
    source, left, run = Variable(first), Variable(size), Variable(1)
    for radix in RADICES:
        with repeat(lambda radix=radix: left.value % radix == 0):  # type: ignore[misc]
            old, new, groups, stride = (
                source.value,
                first + second - source.value,
                left.value // radix,
                run.value,
            )
            with loop(0, groups) as group:
                turns = [_root(roots, 2 * group * stride * k) for k in range(radix)]
                with loop(0, stride) as index:
                    values = [_get(old, index + stride * (group + groups * j)) for j in range(radix)]
                    for k, value in enumerate(_butterfly(values)):
                        at = new + 2 * ROW * (index + stride * (radix * group + k))
                        for part, result in enumerate(_times(value, *turns[k]) if k else value):
                            store(at + ROW * part, result)
            source.value, left.value, run.value = new, groups, stride * radix
    return source.value


def spectra(
    power: int,
    signal: Value,
    target: Value,
    work: Value,
    frames: Value,
    step: Value,
    window: Value,
    width: Value,
    size: Value,
    roots: Value,
    bin_stride: Value,
    frame_stride: Value,
) -> None:
    """`size` is twice a product of `RADICES`, and `roots` holds its roots of unity.

    `work` has 2 * (size + LANES) rows. The signal and the window may be read `LANES` values past their ends.
    """
    half = size >> 1
    with loop(0, frames, LANES) as start:
        start = maximum(minimum(start, frames - LANES), 0)
        times = [minimum(start + lane, frames - 1) for lane in range(LANES)]
        with loop(0, width, LANES) as index:
            weights = load(window + 4 * index, float32, LANES)
            tile = [load(signal + 4 * (time * step + index), float32, LANES) * weights for time in times]
            for number, row in enumerate(transpose(tile)):
                store(work + ROW * (index + number), row)
        with loop(width, size) as index:
            store(work + ROW * index, constant(0.0, float32, LANES))
        # Even and odd samples went in as real and imaginary parts, and are told apart by symmetry.
        packed = _transform(work, work + ROW * (size + LANES), half, roots)
        are_adjacent = (frame_stride == 4) & (frames >= LANES)
        with loop(0, (half >> 1) + 1) as index:
            a, b = _get(packed, index), _get(packed, minimum(half - index, index * half))
            even, odd = (a[0] + b[0], a[1] - b[1]), _times((a[1] + b[1], b[0] - a[0]), *_root(roots, index))
            for place, (real, imaginary) in (index, _plus(even, odd)), (half - index, _minus(even, odd)):
                value, at = (real * real + imaginary * imaginary) * 0.25, target + place * bin_stride
                value = value if power == 2 else elementwise("sqrt", value)
                with when(are_adjacent):
                    store(at + 4 * start, value)
                with when(~are_adjacent):
                    for lane, time in enumerate(times):
                        store(at + frame_stride * time, value[lane])
