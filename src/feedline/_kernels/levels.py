"""Stretches the levels of uint8 images by what it finds in each: contrast about the mean, and auto-contrast."""

from feedline._kernels.jit import Kernel
from feedline._kernels.lookup import map_bytes, map_channels
from feedline._kernels.variants import variant
from feedline._kernels.vectors import (
    Value,
    Variable,
    constant,
    elementwise,
    float32,
    int32,
    int64,
    load,
    loop,
    maximum,
    minimum,
    select,
    store,
    uint8,
    uint32,
)

LUMA = 0.299, 0.587, 0.114
WORK = 3 * 256 + 3 * 64  # three tables, and the lanes to fold
_LANES = 48  # so that a lane keeps its channel, of one or of three
_LONGEST_RUN = _LANES << 23  # bytes whose sums fit 32-bit lanes


def contrast_changer() -> Kernel:
    """Each plane has 1 or 3 interleaved channels. `factor` is the address of a float32."""
    return variant(_change_contrast, None, 3)


def range_stretcher() -> Kernel:
    """Each plane has 1 or 3 interleaved channels."""
    return variant(_stretch_ranges, None, 3)


def _fill_table(table: Value, before: Value, scale: Value, after: Value | float) -> None:
    with loop(0, 256, 16) as first:
        levels = (constant(range(16), int32) + first).to(float32)
        mapped = minimum(maximum((levels - before) * scale + after, 0.0), 255.0)
        store(table + first, elementwise("round", mapped).to(int32).to(uint8))


def _change_contrast(
    _: None,
    source: Value,
    target: Value,
    work: Value,
    factor: Value,
    planes: Value,
    pixels: Value,
    channels: Value,
) -> None:
    size = pixels * channels
    whole = size - size % _LANES
    with loop(0, planes * size, maximum(size, 1)) as offset:
        start, sums = source + offset, [Variable(0) for _ in LUMA]
        with loop(0, whole, _LONGEST_RUN) as run:
            lanes = Variable(constant(0, uint32, _LANES))
            with loop(run, minimum(run + _LONGEST_RUN, whole), _LANES) as at:
                lanes.value += load(start + at, uint8, _LANES).to(uint32)
            for lane in range(_LANES):
                sums[lane % 3].value += lanes.value[lane].to(int64)
        with loop(whole, size) as at:
            for turn, total in enumerate(sums):
                total.value += select(at % 3 == turn, load(start + at, uint8).to(int64), 0)
        grey, centre = sums[0].value + sums[1].value + sums[2].value, constant(0.0, float32)
        for total, weight in zip(sums, LUMA, strict=True):
            centre += select(channels == 3, total.value, grey).to(float32) / pixels.to(float32) * weight
        _fill_table(work, centre, load(factor, float32), centre)
        map_bytes(start, target + offset, [work], size)


def _stretch_ranges(
    _: None, source: Value, target: Value, work: Value, planes: Value, pixels: Value, channels: Value
) -> None:
    size, lows, highs = pixels * channels, work + 3 * 256, work + 3 * 256 + 64
    whole = size - size % _LANES
    with loop(0, planes * size, maximum(size, 1)) as offset:
        start = source + offset
        low, high = Variable(constant(255, uint8, _LANES)), Variable(constant(0, uint8, _LANES))
        with loop(start, start + whole, _LANES) as at:
            levels = load(at, uint8, _LANES)
            low.value, high.value = minimum(low.value, levels), maximum(high.value, levels)
        store(lows, low.value)
        store(highs, high.value)
        with loop(0, channels) as turn:
            least, most = Variable(constant(255, uint8)), Variable(constant(0, uint8))
            with loop(turn, _LANES, channels) as lane:
                least.value = minimum(least.value, load(lows + lane, uint8))
                most.value = maximum(most.value, load(highs + lane, uint8))
            with loop(whole + turn, size, channels) as at:
                least.value = minimum(least.value, load(start + at, uint8))
                most.value = maximum(most.value, load(start + at, uint8))
            is_flat = most.value == least.value
            scale = 255.0 / select(is_flat, 255, most.value - least.value).to(float32)
            _fill_table(work + 256 * turn, select(is_flat, 0, least.value).to(float32), scale, 0.0)
        map_channels(start, target + offset, work, size, channels)
