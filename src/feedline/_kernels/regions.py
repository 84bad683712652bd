"""Overwrites parts of an image: boxes, or the squares of a grid."""

from feedline._kernels.elements import held_as
from feedline._kernels.jit import Address, Kernel
from feedline._kernels.memory import copy_bytes, i64
from feedline._kernels.runs import each_block, rounded_product
from feedline._kernels.variants import variant
from feedline._kernels.vectors import (
    Value,
    Variable,
    constant,
    elementwise,
    float32,
    int32,
    load,
    loop,
    maximum,
    select,
    store,
)

_LANES = 32


@Kernel
def fill_boxes(
    target: Address,
    strides: int,
    boxes: int,
    values: int,
    count: int,
    rank: int,
    channel_axis: int,
    itemsize: int,
) -> int:
    """A box is `rank` starts and as many sizes, inside the packed sample.

    `values` has an element per index of `channel_axis`, or just one if that is -1.
    """
    last = rank - 1
    for starts in range(boxes, boxes + 16 * rank * count, 16 * rank):
        sizes, corner, size = starts + 8 * rank, target, itemsize
        for axis in range(rank):
            corner += i64(starts + 8 * axis) * i64(strides + 8 * axis)
            size *= i64(sizes + 8 * axis)
        if size == 0:
            continue
        run, outer = i64(sizes + 8 * last) * itemsize, last
        period = run if channel_axis == last else itemsize
        while outer > 0 and outer - 1 != channel_axis and run == i64(strides + 8 * (outer - 1)):
            outer -= 1
            run *= i64(sizes + 8 * outer)
        model, model_channel = 0, -1
        for row in range(size // run):
            to, rest, channel = corner, row, i64(starts + 8 * channel_axis) if channel_axis >= 0 else 0
            for axis in range(outer - 1, -1, -1):
                position = rest % i64(sizes + 8 * axis)
                rest //= i64(sizes + 8 * axis)
                to += position * i64(strides + 8 * axis)
                channel += position * (axis == channel_axis)
            if channel == model_channel:
                copy_bytes(to, model, run)
                continue
            model, model_channel, done = to, channel, period
            copy_bytes(to, values + channel * itemsize, period)
            while done < run:
                copy_bytes(to + done, to, min(done, run - done))
                done *= 2
    return 0


def grid_masker(itemsize: int) -> Kernel:
    return variant(_mask_grid, itemsize, 2)


def _mask_grid(
    itemsize: int,
    source: Value,
    target: Value,
    grid: Value,
    planes: Value,
    height: Value,
    width: Value,
    channels: Value,
) -> None:
    """`grid` is five float32: the cosine, the sine and the two shifts, all in tiles, and the black share."""
    cosine, sine, shift_x, shift_y, ratio = (load(grid + 4 * index, float32) for index in range(5))
    length, period = width * channels, maximum(channels, 1).to(int32)
    lanes, step = constant(list(range(_LANES)), int32), period.like(_LANES)
    first_x, first_channel = lanes // period, lanes % period
    x_step, channel_step = step // period, step % period

    def is_black(position: Value) -> Value:
        return position - elementwise("floor", position) < ratio

    with loop(0, planes) as plane, loop(0, height) as y:
        across = -shift_x - rounded_product(y.to(float32), sine)
        down = rounded_product(y.to(float32), cosine) - shift_y
        x, channel = Variable(first_x), Variable(first_channel)
        row = (plane * height + y) * length * itemsize
        with each_block(length, _LANES, source + row, itemsize, target + row, itemsize) as (_, start, to):
            real = x.value.to(float32)
            black = is_black(rounded_product(real, cosine) + across) & is_black(
                rounded_product(real, sine) + down
            )
            store(to, select(black, 0, load(start, held_as(f"uint{8 * itemsize}"), _LANES)))
            following = channel.value + channel_step
            carries = following >= period
            x.value += carries.to(int32) + x_step
            channel.value = select(carries, following - period, following)
