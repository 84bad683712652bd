"""The step that copies samples from any strides to any others, and converts them on the way."""

import math
from functools import lru_cache

import numpy as np

from feedline._core.batch import Strided
from feedline._kernels.convert import BLOCK, LARGEST_GROUP, Form, converter
from feedline._kernels.jit import Kernel
from feedline._tape.tape import Tape

_STREAMED_BYTES = 8 << 20  # a batch this large leaves the cache before anything reads it


def copy(
    tape: Tape,
    source: Strided,
    target: Strided,
    terms: np.ndarray | None = None,
    channel_axis: int = -1,
    padding: int = 0,
) -> None:
    """Adds the step that converts `source` to the type of `target`. Only the source's shapes count."""
    shapes = source.shapes
    count, rank = shapes.shape
    if not count:
        return
    if rank:
        geometry = np.concatenate((shapes, source.strides, target.strides), axis=1, dtype=np.int64)
        geometry = np.ascontiguousarray(geometry)
    else:
        geometry, rank = np.ones((count, 3), np.int64), 1
    largest, smallest = geometry[:, :rank].max(axis=0).tolist(), geometry[:, :rank].min(axis=0).tolist()
    strides = geometry[0, rank:].tolist()
    kernel, group, x, row = _choose_kernel(
        source.dtype,
        target.dtype,
        None if terms is None else terms.dtype,
        tuple(min(most, BLOCK) for most in largest),
        tuple(most == least for most, least in zip(largest, smallest, strict=True)),
        _fastest_first(largest, strides[:rank]),
        _fastest_first(largest, strides[rank:]),
        channel_axis,
        padding,
    )
    table: np.ndarray | int = 0
    if terms is not None:
        table = tape.table(terms) if len(terms) == 1 else row_addresses(terms, tape)
        channel_axis = channel_axis if terms.shape[1] > 1 else -1
    stream = (
        count * math.prod(smallest) * target.dtype.itemsize >= _STREAMED_BYTES and target.addresses[0] >= 0
    )
    geometries = row_addresses(geometry, tape)
    tape.add(
        kernel,
        source.addresses,
        target.addresses,
        geometries,
        rank,
        group,
        x,
        row,
        channel_axis,
        table,
        stream,
    )


def row_addresses(table: np.ndarray, tape: Tape) -> np.ndarray:
    """The address of each row of a C-contiguous array, which the tape keeps alive."""
    start, step = tape.table(table), table.nbytes // len(table)
    return np.arange(start, start + step * len(table), step)


def _fastest_first(sizes: list[int], strides: list[int]) -> tuple[int, ...]:
    axes = reversed(range(len(sizes)))
    return tuple(sorted(axes, key=lambda axis: abs(strides[axis]) * (sizes[axis] > 1) or math.inf))


@lru_cache(maxsize=1024)
def _choose_kernel(
    source: np.dtype,
    target: np.dtype,
    affine: np.dtype | None,
    sizes: tuple[int, ...],
    is_uniform: tuple[bool, ...],
    source_order: tuple[int, ...],
    target_order: tuple[int, ...],
    channel_axis: int,
    padding: int,
) -> tuple[Kernel, int, int, int]:
    """The kernel, and its axes for the group of channels, the pixels and the rows."""
    group = channel_axis if padding else -1
    if not padding and max(sizes) >= BLOCK:
        for axis in (source_order[0], target_order[0]):
            if is_uniform[axis] and 1 < sizes[axis] <= LARGEST_GROUP and channel_axis in (-1, axis):
                group = axis
    x, row, *_ = *(axis for axis in target_order if axis not in (group, channel_axis)), -1, -1
    if source == target and affine is None:
        source = target = np.dtype(f"u{source.itemsize}")  # a plain copy only cares about the size
    form = Form(source.name, target.name, "" if affine is None else affine.name)
    if group >= 0:
        assert is_uniform[group] and sizes[group] + padding <= LARGEST_GROUP
        form = form._replace(
            group=sizes[group],
            padding=padding,
            source_interleaved=source_order[0] == group,
            target_interleaved=target_order[0] == group,
        )
    return converter(form), group, x, row
