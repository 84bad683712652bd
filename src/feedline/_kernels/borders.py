"""A copy of a window that reaches outside its sample, which repeats there."""

from feedline._kernels.axes import Axes
from feedline._kernels.elements import held_as
from feedline._kernels.jit import Kernel
from feedline._kernels.variants import variant
from feedline._kernels.vectors import (
    Value,
    Variable,
    int64,
    load,
    loop,
    maximum,
    minimum,
    select,
    store,
    when,
)

BORDERS = ("edge", "reflect_1001", "reflect_101", "wrap")  # those that repeat the sample


def border_number(name: str) -> int:
    """How kernels are told one of `BORDERS`, or "constant"."""
    return (*BORDERS, "constant").index(name)


def extender(itemsize: int) -> Kernel:
    return variant(_extend, f"uint{8 * itemsize}", 3)


def fold(index: Value, extent: Value, border: Value) -> Value:
    """The element of a sample that stands at `index`."""
    is_edge, repeats_edge, _, wraps = (border == number for number in range(len(BORDERS)))
    period = maximum(select(wraps, extent, 2 * extent - select(repeats_edge, 0, 2)), 1)
    phase = index % period
    phase = select(phase < 0, phase + period, phase)
    folded = select(phase < extent, phase, period - repeats_edge.to(int64) - phase)
    return select(is_edge, minimum(maximum(index, 0), extent - 1), folded)


def _extend(
    dtype: str,
    source: Value,
    target: Value,
    work: Value,
    geometry: Value,
    rank: Value,
    x_axis: Value,
    border: Value,
) -> None:
    """See `Axes` for the geometry, which has the window's shape. Its start and the source's shape follow.

    `work` has room for an int64 per element along `x_axis`, and `border` is a `border_number`.
    """
    axes = Axes(geometry, rank, [x_axis])
    (x,) = axes.inner

    def element(axis: Value, position: Value) -> Value:
        start, extent = (load(geometry + 8 * (part * rank + axis), int64) for part in (3, 4))
        return fold(start + position, extent, border)

    with when(axes.planes > 0), loop(0, x.size) as at:
        store(work + 8 * at, element(x_axis, at) * x.source)
    with loop(0, axes.planes) as row:
        start, to, rest = Variable(source), Variable(target), Variable(row)
        with axes.each_outer() as (index, outer):
            position = rest.value % outer.size
            rest.value //= outer.size
            start.value += element(index, position) * outer.source
            to.value += position * outer.target
        with loop(0, x.size) as at:
            store(to.value + at * x.target, load(start.value + load(work + 8 * at, int64), held_as(dtype)))
