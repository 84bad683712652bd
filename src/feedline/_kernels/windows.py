"""Planning of crop windows, for a whole batch in one call."""

from feedline._kernels.jit import Kernel
from feedline._kernels.vectors import (
    Value,
    Variable,
    elementwise,
    emitted,
    float32,
    float64,
    int64,
    load,
    loop,
    maximum,
    minimum,
    repeat,
    select,
    store,
    when,
)

BAD_POSITION, OUTSIDE = 1, 2
LARGEST_EXTENT = 2.0**40


def _round(value: Value) -> Value:
    return (value + elementwise("copysign", value.like(0.5), value)).to(int64)


@emitted
def _place_windows(cells: Value, count: Value, rounds: Value) -> int:
    findings = Variable(0)
    with loop(cells, cells + 8 * count, 8) as cell:
        extent, size, position = (load(cell + 8 * count * part, float64) for part in range(3))
        is_cut = size >= 1.0
        is_bad = is_cut & ~((position >= 0.0) & (position <= 1.0))
        size = select(is_cut, minimum(size, LARGEST_EXTENT), extent).to(int64)
        spare = extent.to(int64) - size
        exact = select(is_cut & ~is_bad, position, 0.0).to(float32).to(float64) * spare
        store(cell + 24 * count, select(rounds != 0, _round(exact), exact.to(int64)))
        store(cell + 32 * count, size)
        findings.value |= select(is_bad, BAD_POSITION, 0) | select(spare < 0, OUTSIDE, 0)
    return findings.value


@Kernel
def place_windows(cells: int, count: int, rounds: int) -> int:
    """Reads `count` extents, sizes and relative positions, all float64. Writes int64 starts and sizes next.

    A size below 1 keeps the whole extent. Returns the flags `BAD_POSITION` and `OUTSIDE`.
    """
    return _place_windows(cells, count, rounds)


def _sqrt(value: Value) -> Value:
    return elementwise("sqrt", value)


def _at_least_one(value: Value) -> Value:
    return maximum(minimum(value, LARGEST_EXTENT).to(int64), 1).to(float64)


@emitted
def _draw_windows(
    shapes: Value, count: Value, rank: Value, draws: Value, attempts: Value, ranges: Value, windows: Value
) -> int:
    least_area, most_area, least_ratio, most_ratio = (load(ranges + 8 * part, float64) for part in range(4))
    log_least, log_most = elementwise("log", least_ratio), elementwise("log", most_ratio)
    exhausted = Variable(0)
    with loop(0, count) as sample:
        cell, draw = 8 * rank * sample, draws + 16 * (attempts + 1) * sample
        height, width = (load(shapes + cell + 8 * axis, int64).to(float64) for axis in range(2))
        area = height * width
        # The largest window of an allowed shape is the answer where even that is too small.
        tallest = minimum(_at_least_one(width / least_ratio + 1e-4), height)
        widest = minimum(_at_least_one(height * most_ratio + 1e-4), width)
        sizes = [Variable(tallest), Variable(widest)]
        found, attempt = Variable((tallest * widest < area * least_area) | (area == 0.0)), Variable(0)
        with repeat(lambda: ~found.value & (attempt.value < attempts)):
            attempt.value += 1
            share, skew = (load(draw + 16 * attempt.value + 8 * part, float64) for part in range(2))
            wanted = area * (least_area + share * (most_area - least_area))
            ratio = elementwise("exp", log_least + skew * (log_most - log_least))
            h, w = _at_least_one(_sqrt(wanted / ratio) + 0.5), _at_least_one(_sqrt(wanted * ratio) + 0.5)
            ratio = (w / h).to(float32)
            with when((h <= height) & (w <= width) & (ratio >= least_ratio) & (ratio <= most_ratio)):
                sizes[0].value, sizes[1].value, found.value = h, w, True
        with when(~found.value):
            shrink = _sqrt(minimum(most_area * area / (tallest * widest), 1.0))
            for size in sizes:
                size.value = _at_least_one(size.value * shrink)
            exhausted.value += 1
        for axis, extent in enumerate((height, width)):
            start = load(draw + 8 * axis, float64) * (extent - sizes[axis].value + 1.0)
            store(windows + cell + 8 * axis, minimum(start, extent - sizes[axis].value).to(int64))
            store(windows + cell + 8 * (rank * count + axis), sizes[axis].value.to(int64))
    return exhausted.value


@Kernel
def draw_windows(
    shapes: int, count: int, rank: int, draws: int, attempts: int, ranges: int, windows: int
) -> int:
    """Random windows. Returns how many samples found none in their attempts, and got the fallback.

    `shapes` and `windows` point at the height in rows of `rank` int64; `windows` has `count` rows of starts
    and then of sizes. Each sample has two uniform `draws` for the position, and two for every attempt.
    `ranges` holds the least and most share of the area, and the least and most ratio of width to height.
    """
    return _draw_windows(shapes, count, rank, draws, attempts, ranges, windows)
