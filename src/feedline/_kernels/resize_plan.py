"""Planning of a resize for a whole batch, which in NumPy would hold the GIL several times as long."""

from feedline._kernels.jit import Kernel
from feedline._kernels.resize import MOST_INTEGER_TAPS, RUN, STRIP, work_size
from feedline._kernels.resize_filters import (
    GAUSSIAN,
    HAS_NEGATIVE_LOBES,
    NEAREST,
    RADII,
    SAMPLING_SIZE,
    Sampling,
    ceil,
)
from feedline._kernels.vectors import (
    Value,
    Variable,
    constant,
    elementwise,
    emitted,
    float32,
    float64,
    int64,
    load,
    loop,
    maximum,
    minimum,
    select,
    store,
    when,
)

# What is asked of one axis of one sample, as float64: the whole result covers LOW to HIGH of the input in
# SIZE outputs, of which the first SKIPPED are not wanted.
LOW, HIGH, SIZE, SKIPPED, SHRINK_FILTER, GROW_FILTER, REQUEST_FIELDS = range(7)
ARITHMETICS = ("unsigned", "signed", "real")  # each can do what those before it can
ROW_FIELDS = 7

_LARGEST_RADIUS = 4096.0  # as in DALI


def _lookup(table: list[float], index: Value) -> Value:
    result = constant(table[0], float32)
    for position, entry in enumerate(table):
        result = select(index == position, entry, result)
    return result


def _sampling(request: Value, extent: Value, count: Value, antialias: Value) -> Sampling:
    low, high, size, skipped, shrinking, growing = (
        load(request + 8 * field, float64) for field in range(REQUEST_FIELDS)
    )
    origin = low.to(float32)
    span, size = high.to(float32) - origin, maximum(size, 1.0).to(float32)
    shrinks = elementwise("fabs", span) > size
    kind = select(shrinks, shrinking, growing).to(int64)
    radius = _lookup(RADII.tolist(), kind)
    widened = minimum(radius * elementwise("fabs", span) / size, _LARGEST_RADIUS)
    radius = select(shrinks & (antialias != 0) & (kind != NEAREST), widened, radius)
    # This filter ends in a step, so the rounding errors in DALI's way to its radius decide some taps.
    detour = 32.0 / (32.0 / ((radius.to(float64) * 0.5**1.5).to(float32) * 2.0**1.5))
    radius, scale = select(kind == GAUSSIAN, detour, radius), span / size

    reach, step = radius.to(float64), scale.to(float64)
    near, far = low + (skipped + 0.5) * step, low + (skipped + count - 0.5) * step
    # The kernel's positions are float32, and it finds nearest rows by repeated addition.
    magnitude = elementwise("fabs", low) + elementwise("fabs", far) + reach
    error = magnitude * select(kind == NEAREST, skipped + count + 8.0, 8.0) * 2.0**-23
    first = ceil(minimum(near, far) - reach - error - 0.5).to(int64)
    end = ceil(maximum(near, far) - reach + error - 0.5).to(int64) + ceil(radius * 2.0)
    first = maximum(minimum(first, extent - 1), 0)
    end = minimum(maximum(end, 1), extent)
    return Sampling(origin, scale, radius, kind, skipped.to(int64), first, end - first)


@emitted
def _plan_sampling(
    requests: Value,
    samplings: Value,
    window: Value,
    shapes: Value,
    count: Value,
    rank: Value,
    axis: Value,
    axes: Value,
    antialias: Value,
) -> int:
    narrower = Variable(0)
    with loop(0, count) as sample, loop(0, axes) as part:
        index, cell = sample * axes + part, 8 * (sample * rank + axis + part)
        extent_cell = window + 8 * count * rank + cell
        extent, wanted = load(extent_cell, int64), load(shapes + cell, int64)
        sampling = _sampling(requests + 8 * REQUEST_FIELDS * index, extent, wanted, antialias)
        sampling.store(samplings + SAMPLING_SIZE * index)
        store(window + cell, sampling.first)
        store(extent_cell, sampling.extent)
        narrower.value |= (sampling.extent != extent).to(int64)
    return narrower.value


@Kernel
def plan_sampling(
    requests: int,
    samplings: int,
    window: int,
    shapes: int,
    count: int,
    rank: int,
    axis: int,
    axes: int,
    antialias: int,
) -> int:
    """Turns each request into a `Sampling`, for `axes` axes from `axis` on. `shapes` are those wanted.

    `window` has `count` rows of starts and then of shapes. It comes as the whole input, and is narrowed to
    what the taps touch. Returns whether that is any less.
    """
    return _plan_sampling(requests, samplings, window, shapes, count, rank, axis, axes, antialias)


@emitted
def _plan_pass(
    rows: Value,
    geometry: Value,
    samplings: Value,
    count: Value,
    rank: Value,
    y: Value,
    x: Value,
    channel: Value,
    source_size: Value,
    target_size: Value,
    narrowest: Value,
) -> int:
    def cell(sample: Value, part: int, axis: Value) -> Value:
        return geometry + 8 * ((3 * sample + part) * rank + axis)

    def sampling(sample: Value, part: int) -> Value:
        return samplings + SAMPLING_SIZE * (2 * sample + part)

    is_planar, is_interleaved = Variable(count > 0), Variable(channel >= 0)
    with loop(0, count) as sample, when(load(cell(sample, 0, x), int64) > 0):
        members, gap = (load(cell(sample, part, maximum(channel, 0)), int64) for part in range(2))
        step, is_wide = (
            load(cell(sample, 1, x), int64),
            Sampling.load(sampling(sample, 1)).extent >= narrowest,
        )
        is_planar.value &= is_wide & (step == source_size)
        is_interleaved.value &= is_wide & (step == members * source_size) & (gap == source_size)
    channel = select(is_planar.value, -1, channel)

    summary, largest, work, used = rows + 8 * ROW_FIELDS * count, Variable(0), Variable(0), Variable(0)
    with loop(0, count) as sample:
        channels = Variable(1)
        with when(channel >= 0):
            channels.value = load(cell(sample, 0, channel), int64)
            store(cell(sample, 2, channel), target_size)
        height, width = load(cell(sample, 0, y), int64), load(cell(sample, 0, x), int64)
        stride = (width * channels.value + (RUN - 1) & -RUN) * target_size
        store(cell(sample, 2, x), channels.value * target_size)
        store(cell(sample, 2, y), stride)
        size = Variable(stride * (height + (STRIP - 1) & -STRIP))
        with loop(1 - rank, 1) as negated, when(((axis := -negated) != y) & (axis != x) & (axis != channel)):
            store(cell(sample, 2, axis), size.value)
            size.value *= load(cell(sample, 0, axis), int64)
        down, across = (Sampling.load(sampling(sample, part)) for part in range(2))
        largest.value = maximum(largest.value, size.value)
        needed = work_size(down, across, height, width, channels.value)
        work.value = maximum(work.value, select(size.value > 0, needed, 0))
        arithmetic = maximum(_arithmetic(down), _arithmetic(across))
        used.value |= (size.value > 0).to(int64) << arithmetic
        row = arithmetic, cell(sample, 0, constant(0)), sampling(sample, 0), rank, y, x, channel
        for field, value in enumerate(row):
            store(rows + 8 * (ROW_FIELDS * sample + field), value)
    for field, variable in enumerate((largest, work, used)):
        store(summary + 8 * field, variable.value)
    return (is_planar.value | is_interleaved.value).to(int64)


def _arithmetic(sampling: Sampling) -> Value:
    has_lobes = _lookup(HAS_NEGATIVE_LOBES.astype(float).tolist(), sampling.filter).to(int64)
    return select(sampling.taps > MOST_INTEGER_TAPS, 2, has_lobes)


@Kernel
def plan_pass(
    rows: int,
    geometry: int,
    samplings: int,
    count: int,
    rank: int,
    y: int,
    x: int,
    channel: int,
    source_size: int,
    target_size: int,
    narrowest: int,
) -> int:
    """Plans a kernel's work along two axes. Returns whether it can read the source as that lies.

    Each sample has two samplings. Its geometry gets the strides of a target with the room that the kernel
    needs. Its row gets the first of `ARITHMETICS` that would do for bytes, and the kernel's arguments from
    the geometry on. One more row gets the bytes of the largest target and work area, and a bit for each
    arithmetic that is needed. `channel` may be interleaved, and the sizes are those of elements. Rows
    shorter than `narrowest` cannot be read.
    """
    return _plan_pass(
        rows, geometry, samplings, count, rank, y, x, channel, source_size, target_size, narrowest
    )
