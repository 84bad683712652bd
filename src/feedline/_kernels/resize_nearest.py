"""Nearest-neighbour resampling of two or three axes, which only has to pick elements."""

from contextlib import ExitStack

import numpy as np

from feedline._kernels.axes import Axes
from feedline._kernels.elements import held_as
from feedline._kernels.jit import Kernel
from feedline._kernels.resize_filters import LANES, SAMPLING_SIZE, Sampling, Taps
from feedline._kernels.variants import variant
from feedline._kernels.vectors import Value, constant, int32, int64, load, loop, store, when


def picker(itemsize: int, axes: int) -> Kernel:
    return variant(_pick, (itemsize, axes), 3)


def work_size(shapes: np.ndarray, axes: slice) -> int:
    """The bytes that the kernel needs for results of these shapes."""
    rows = shapes[:, axes.stop - 1 :].prod(axis=1)
    return 8 * int(((shapes[:, axes] + LANES).sum(axis=1) + rows).max())


def _pick(
    form: tuple[int, int],
    source: Value,
    target: Value,
    work: Value,
    tables: Value,
    geometry: Value,
    samplings: Value,
    rank: Value,
    first_axis: Value,
    channel_axis: Value,
) -> None:
    """See `Axes` for the geometry, which has the shape of the packed target. Each axis has a `Sampling`."""
    size, count = form
    axes = Axes(geometry, rank, [*(first_axis + number for number in range(count)), channel_axis])
    *outer, x, channels = axes.inner
    with when(axes.planes > 0), ExitStack() as loops:
        picks: list[Taps] = []
        for number, axis in enumerate((*outer, x)):
            sampling, room = (
                Sampling.load(samplings + number * SAMPLING_SIZE),
                axis.size + (LANES - 1) & -LANES,
            )
            picks.append(Taps(picks[-1].end if picks else work, sampling, axis.size, room, constant(1)))
            picks[-1].fill(tables, 0)
        *rows, columns = picks
        for each in rows:
            each.walk_nearest()
        with loop(0, x.size) as at, loop(0, channels.size) as channel:
            offset = load(columns.cell(at), int32).to(int64) * x.source + channel * channels.source
            store(columns.end + 8 * (at * channels.size + channel), offset)
        start, to, _ = loops.enter_context(axes.each_plane(source, target))
        for each, axis in zip(rows, outer, strict=True):
            at = loops.enter_context(loop(0, axis.size))
            start, to = start + load(each.cell(at), int32).to(int64) * axis.source, to + at * axis.target
        with loop(0, x.size * channels.size) as at:
            store(to + at * size, load(start + load(columns.end + 8 * at, int64), held_as(f"uint{8 * size}")))
