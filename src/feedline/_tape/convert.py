"""Deferred flips, transpositions, normalisations and casts."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from feedline._core.batch import Batch, Strided
from feedline._tape.copy import Conversion, copy
from feedline._tape.deferred import Deferred, place, write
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
    truncate: bool = False,
) -> Deferred:
    """`(batch - mean) * scale + shift`, flipped, transposed, and rounded and saturated to `dtype`.

    `mean`, `scale` and `shift` are numbers, or broadcast to (samples, channels). The channels lie along
    `channel_axis`, by default the layout's C. `flips` has a row per sample and a flag per axis of `batch`.
    `axes` is as in `np.transpose`, and the layout follows it unless one is given. `padding` appends
    channels of zeros, up to four channels in all. `truncate` cuts fractions off instead of rounding.
    """
    dtype = batch.dtype if dtype is None else np.dtype(dtype)
    terms = None
    if mean is not None or scale is not None or shift is not None:
        terms = affine_terms(
            mean, scale, shift, np.float64 if "d" in (dtype.char, batch.dtype.char) else None
        )
    if channel_axis is None:
        channel_axis = batch.layout.find("C")
    if terms is not None:
        assert len(terms) in (1, len(batch))
        assert terms.shape[1] == 1 or (
            channel_axis >= 0 and batch.shapes[:, channel_axis].max() <= terms.shape[1]
        )
    return Converted(batch, dtype, Conversion(terms, channel_axis, padding, truncate), flips, axes, layout)


def affine_terms(
    mean: ArrayLike | None, scale: ArrayLike | None, shift: ArrayLike | None, dtype: DTypeLike | None = None
) -> np.ndarray:
    """An array of (samples or 1, channels or 1, 3), of float32 by default."""
    parts = 0 if mean is None else mean, 1 if scale is None else scale, -0.0 if shift is None else shift
    terms = np.empty((*(1, 1, *np.broadcast(*parts).shape)[-2:], 3), dtype or np.float32)
    terms[..., 0], terms[..., 1], terms[..., 2] = parts
    return terms


class Converted(Deferred):
    """See `convert`. The conversion and the flips refer to the source's axes."""

    def __init__(
        self,
        source: Batch,
        dtype: np.dtype,
        conversion: Conversion,
        flips: np.ndarray | None,
        axes: Sequence[int] | None,
        layout: str | None = None,
    ) -> None:
        self.input, self.dtype, self.conversion, self.flips = source, dtype, conversion, flips
        self.axes = None if axes is None else tuple(axes)
        self._order, self._inverse, permuted_layout = _permutation(self.axes, source.layout)
        self.layout = permuted_layout if layout is None else layout
        shapes = source.shapes
        if conversion.padding:
            shapes = shapes.copy()
            shapes[:, conversion.channel_axis] += conversion.padding
        self.shapes = _take(shapes, self._order)

    @property
    def _keeps_values(self) -> bool:
        return (
            self.conversion.terms is None and not self.conversion.padding and self.dtype == self.input.dtype
        )

    def _place(self, tape: Tape) -> Strided:
        if not self._keeps_values:
            return super()._place(tape)
        source = place(self.input, tape)
        addresses, strides = source.addresses, source.strides
        if self.flips is not None:
            flipped = strides * self.flips
            addresses = addresses + np.vecdot(np.maximum(source.shapes - 1, 0), flipped)
            strides = strides - 2 * flipped
        return source.view(addresses, self.shapes, _take(strides, self._order), self.layout)

    def _write(self, tape: Tape, target: Strided) -> None:
        if self.flips is None and self._order is None and self._keeps_values:
            write(self.input, tape, target)
            return
        source = place(self.input, tape)
        target = target.view(target.addresses, source.shapes, _take(target.strides, self._inverse))
        copy(tape, source, target, self.conversion, self.flips)

    def _crop(self, starts: np.ndarray, shapes: np.ndarray) -> Batch:
        conversion, first, sizes = self.conversion, _take(starts, self._inverse), _take(shapes, self._inverse)
        if conversion.padding or (conversion.is_per_channel and first[:, conversion.channel_axis].any()):
            return super()._crop(starts, shapes)
        if self.flips is not None:
            first = np.where(self.flips, self.input.shapes - first - sizes, first)
        source = self.input.crop(first, sizes)
        return Converted(source, self.dtype, conversion, self.flips, self.axes, self.layout)


@lru_cache(maxsize=256)
def _permutation(
    axes: tuple[int, ...] | None, layout: str
) -> tuple[np.ndarray | None, np.ndarray | None, str]:
    """The order, its inverse, and the layout that results."""
    if axes is None or list(axes) == sorted(axes):
        return None, None, layout
    return np.array(axes), np.argsort(axes), layout and "".join(layout[axis] for axis in axes)


def _take(rows: np.ndarray, columns: np.ndarray | None) -> np.ndarray:
    return rows if columns is None else rows.take(columns, axis=1)
