"""The sizes that a resize's mode and limits give, for a whole batch in one call.

DALI works in float32, and so does this wherever that could decide how a size is rounded.
"""

from functools import reduce
from operator import add, and_, mul

from feedline._kernels.jit import Kernel
from feedline._kernels.variants import variant
from feedline._kernels.vectors import (
    Value,
    Variable,
    elementwise,
    float32,
    float64,
    int64,
    load,
    loop,
    maximum,
    minimum,
    select,
    store,
)

# Of one axis of one sample, all float64 but SIZE, which is an int64. A WANTED or LIMIT of 0 is open.
EXTENT, WANTED, LIMIT, LOW, HIGH, SIZE, FIELDS = range(7)
FARTHEST = 1e9


def fitter(rank: int, mode: str) -> Kernel:
    """`fitter(...)(cells, count, subpixel_scale)` sets SIZE, and moves LOW and HIGH to the region it shows.

    It returns whether any size is unusable; those are -1.
    """
    return variant(_fit, (rank, mode), 0)


def _fit(form: tuple[int, str], cells: Value, count: Value, subpixel_scale: Value) -> Value:
    rank, mode = form
    step, failed = 8 * FIELDS * rank, Variable(0)
    with loop(cells, cells + step * count, step) as sample:
        axes = [sample + 8 * FIELDS * axis for axis in range(rank)]
        extents, wanted, limits, lows, highs = (
            [load(axis + 8 * field, float64).to(float32) for axis in axes] for field in range(SIZE)
        )
        spans = [elementwise("fabs", high - low) for low, high in zip(lows, highs, strict=True)]
        sizes = _complete([elementwise("fabs", size) for size in wanted], spans, limits, mode)
        least = reduce(and_, [extent > 0.0 for extent in extents]).to(int64)
        for axis, asked, size, low, high in zip(axes, wanted, sizes, lows, highs, strict=True):
            is_usable = (elementwise("fabs", asked) <= FARTHEST) & (size <= FARTHEST)
            size = select(is_usable, size, 0.0).to(float64)
            whole = maximum((size + 0.5).to(int64), least)
            # To keep the exact scale, a little more or less is shown around the same centre.
            stretch = select(
                subpixel_scale != 0, minimum(whole.to(float64) / maximum(size, 1e-30), 10.0), 1.0
            )
            half = (high.to(float64) - low) * 0.5
            centre, half = half + low, half * select(asked < 0.0, -stretch, stretch)
            store(axis + 8 * LOW, (centre - half).to(float32).to(float64))
            store(axis + 8 * HIGH, (centre + half).to(float32).to(float64))
            store(axis + 8 * SIZE, select(is_usable, whole, -1))
            failed.value |= (~is_usable).to(int64)
    return failed.value


def _complete(sizes: list[Value], spans: list[Value], limits: list[Value], mode: str) -> list[Value]:
    """Fills in the open sizes, and applies the mode and the limits."""
    axes = range(len(sizes))
    is_given = [(sizes[axis] > 0.0) & (spans[axis] > 0.0) for axis in axes]
    given = reduce(add, [flag.to(int64) for flag in is_given])
    scales = [(sizes[axis] / spans[axis]).to(float64) for axis in axes]
    limits = [select(limit > 0.0, limit, float("inf")) for limit in limits]
    if mode in ("default", "stretch"):
        product = reduce(mul, [select(is_given[axis], scales[axis], 1.0) for axis in axes])
        mean = select(given == 2, elementwise("sqrt", product), product) if mode == "default" else 1.0
        opened = [(span.to(float64) * mean).to(float32) for span in spans]
        results = [minimum(select(is_given[axis], sizes[axis], opened[axis]), limits[axis]) for axis in axes]
    else:
        pick, neutral = (maximum, 0.0) if mode == "not_smaller" else (minimum, float("inf"))
        scale = reduce(pick, [select(is_given[axis], scales[axis], neutral) for axis in axes])
        scale = reduce(minimum, [scale, *(limits[axis].to(float64) / spans[axis] for axis in axes)])
        results = [
            select(is_given[axis] & (scales[axis] == scale), sizes[axis], (scale * spans[axis]).to(float32))
            for axis in axes
        ]
    return [select(given > 0, results[axis], spans[axis]) for axis in axes]
