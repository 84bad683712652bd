"""Deferred flips, transpositions, normalisations and casts."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from feedline._core.batch import Batch, Strided
from feedline._tape.copy import copy
from feedline._tape.deferred import Deferred, place
from feedline._tape.tape import Tape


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
