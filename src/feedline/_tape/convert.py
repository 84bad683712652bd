"""Deferred flips, transpositions, normalisations and casts."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from feedline._core.batch import Batch, Strided
from feedline._kernels.convert import BLOCK, LARGEST_GROUP, Form, converter
from feedline._kernels.jit import Kernel
from feedline._tape.deferred import Deferred, place
from feedline._tape.tape import Tape

_STREAMED_BYTES = 8 << 20  # a batch this large leaves the cache before anything reads it


def convert(
    batch: Batch,
    *,
    dtype: DTypeLike | None = None,
    mean: ArrayLike | None = None,
    scale: ArrayLike | None = None,
    shift: ArrayLike | None = None,
    flips: np.ndarray | None = None,
    axes: Sequence[int] | None = None,
    layout: str | None = None,
    channel_axis: int | None = None,
    padding: int = 0,
) -> Deferred:
    """`(batch - mean) * scale + shift`, flipped, transposed, and rounded and saturated to `dtype`.

    `mean`, `scale` and `shift` are numbers, or broadcast to (samples, channels). The channels lie along
    `channel_axis`, by default the layout's C. `flips` has a row per sample and a flag per axis of `batch`.
    `axes` is as in `np.transpose`, and the layout follows it unless one is given. `padding` appends
    channels of zeros, up to four channels in all.
    """
    dtype = batch.dtype if dtype is None else np.dtype(dtype)
    terms = None
    if mean is not None or scale is not None or shift is not None:
        terms = affine_terms(
            mean, scale, shift, np.float64 if "d" in (dtype.char, batch.dtype.char) else None
        )
    if channel_axis is None:
        channel_axis = batch.layout.find("C")
    return Converted(batch, dtype, terms, channel_axis, flips, axes, layout, padding)


def affine_terms(
    mean: ArrayLike | None, scale: ArrayLike | None, shift: ArrayLike | None, dtype: DTypeLike | None = None
) -> np.ndarray:
    """An array of (samples or 1, channels or 1, 3), of float32 by default."""
    parts = 0 if mean is None else mean, 1 if scale is None else scale, -0.0 if shift is None else shift
    terms = np.empty((*(1, 1, *np.broadcast(*parts).shape)[-2:], 3), dtype or np.float32)
    terms[..., 0], terms[..., 1], terms[..., 2] = parts
    return terms


class Converted(Deferred):
    """See `convert`. `channel_axis` and `flips` refer to the source's axes."""

    def __init__(
        self,
        source: Batch,
        dtype: np.dtype,
        terms: np.ndarray | None,
        channel_axis: int,
        flips: np.ndarray | None,
        axes: Sequence[int] | None,
        layout: str | None,
        padding: int,
    ) -> None:
        self.source, self.dtype, self.terms, self.channel_axis = source, dtype, terms, channel_axis
        self.flips, self.padding = flips, padding
        self.axes = None if axes is None or list(axes) == sorted(axes) else list(axes)
        self.per_channel = terms is not None and terms.shape[1] > 1
        shapes = source.shapes
        if terms is not None and self.per_channel:
            assert channel_axis >= 0 and len(terms) in (1, len(shapes))
            assert (shapes[:, channel_axis] <= terms.shape[1]).all()
        if padding:
            shapes = shapes.copy()
            shapes[:, channel_axis] += padding
        self.shapes = shapes if self.axes is None else shapes.take(self.axes, axis=1)
        if layout is None:
            kept = self.axes is None or not source.layout
            layout = source.layout if kept else "".join(source.layout[axis] for axis in self.axes or ())
        self.layout = layout

    def _flipped_source(self, tape: Tape) -> Strided:
        source = place(self.source, tape)
        if self.flips is None:
            return source
        reversed_strides = source.strides * self.flips
        addresses = source.addresses + np.vecdot(np.maximum(source.shapes - 1, 0), reversed_strides)
        return source.view(addresses, source.shapes, source.strides - 2 * reversed_strides)

    def _in_source_order(self, rows: np.ndarray) -> np.ndarray:
        if self.axes is None:
            return rows
        return rows.take([self.axes.index(axis) for axis in range(len(self.axes))], axis=1)

    def _place(self, tape: Tape) -> Strided:
        if self.terms is not None or self.padding or self.dtype != self.source.dtype:
            return super()._place(tape)
        source = self._flipped_source(tape)
        strides = source.strides if self.axes is None else source.strides.take(self.axes, axis=1)
        return source.view(source.addresses, self.shapes, strides, self.layout)

    def _write(self, tape: Tape, target: Strided) -> None:
        source = self._flipped_source(tape)
        target = target.view(target.addresses, source.shapes, self._in_source_order(target.strides))
        channel_axis = self.channel_axis if self.per_channel or self.padding else -1
        copy(tape, source, target, self.terms, channel_axis, self.padding)

    def _crop(self, starts: np.ndarray, shapes: np.ndarray) -> Batch:
        first, sizes = self._in_source_order(starts), self._in_source_order(shapes)
        if self.padding or (self.per_channel and first[:, self.channel_axis].any()):
            return super()._crop(starts, shapes)
        if self.flips is not None:
            first = np.where(self.flips, self.source.shapes - first - sizes, first)
        source = self.source.crop(first, sizes)
        return Converted(
            source, self.dtype, self.terms, self.channel_axis, self.flips, self.axes, self.layout, 0
        )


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
