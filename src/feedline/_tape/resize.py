"""Deferred resampling along two or three neighbouring axes."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from feedline._core.batch import Batch, Strided
from feedline._core.memory import address_of
from feedline._kernels import resize as kernels
from feedline._kernels.resize_filters import HAS_NEGATIVE_LOBES, NEAREST, RADII, TABLES
from feedline._tape.copy import copy, row_addresses
from feedline._tape.deferred import Deferred, place, scratch_like
from feedline._tape.tape import Tape

_LARGEST_RADIUS = 4096  # as in DALI
_BYTE, _FLOAT = np.dtype(np.uint8), np.dtype(np.float32)
_TABLES = address_of(TABLES)


class _Sampling(NamedTuple):
    """A row per sample and a column per resized axis. The kernels' `Sampling` explains the fields."""

    origin: np.ndarray
    scale: np.ndarray
    radius: np.ndarray
    filter: np.ndarray
    skipped: np.ndarray
    first: np.ndarray


def resize(
    batch: Batch,
    axis: int,
    sizes: np.ndarray,
    region: tuple[np.ndarray, np.ndarray] | None,
    shrink_filter: np.ndarray | int,
    grow_filter: np.ndarray | int,
    antialias: bool,
    dtype: np.dtype,
) -> Deferred:
    """Resamples the axes from `axis` on to `sizes`, which has a row per sample and two or three columns.

    `region` holds the float32 coordinates that the outputs' first and last edges fall on, if they are not
    the samples' own; where the first is the greater, the result is flipped. A filter is a `DALIInterpType`
    or a column of them. An empty sample must get an empty result.
    """
    axes = slice(axis, axis + sizes.shape[1])
    zeros = np.zeros(sizes.shape, np.int64)
    if region is None:
        origin, span = zeros.astype(np.float32), batch.shapes[:, axes].astype(np.float32)
    else:
        origin, span = region[0], region[1] - region[0]
    scale = span / np.maximum(sizes, 1).astype(np.float32)
    stretch = np.abs(scale)
    filters = np.where(stretch > 1, shrink_filter, grow_filter)
    radius = RADII.take(filters)
    if antialias:
        widened = np.minimum(radius * np.maximum(stretch, 1), _LARGEST_RADIUS)
        radius = np.where(filters == NEAREST, radius, widened)
    shapes = batch.shapes.copy()
    shapes[:, axes] = sizes
    sampling = _Sampling(origin, scale, radius, filters, zeros, zeros)
    return _Resized(batch, axes, shapes, sampling, dtype, is_partial=region is not None)


class _Resized(Deferred):
    """`is_partial` says that some of the source may not be needed."""

    def __init__(
        self,
        source: Batch,
        axes: slice,
        shapes: np.ndarray,
        sampling: _Sampling,
        dtype: np.dtype,
        is_partial: bool,
    ) -> None:
        self.source, self.axes, self.shapes, self.sampling = source, axes, shapes, sampling
        self.dtype, self.layout, self.is_partial = dtype, source.layout, is_partial
        self.channel_axis = axes.stop if axes.stop == source.ndim - 1 else -1

    def _crop(self, starts: np.ndarray, shapes: np.ndarray) -> Batch:
        source, axes = self.source, self.axes
        first, kept = starts.copy(), shapes.copy()
        first[:, axes], kept[:, axes] = 0, source.shapes[:, axes]
        if (kept != source.shapes).any():
            source = source.crop(first, kept)
        sampling = self.sampling._replace(skipped=self.sampling.skipped + starts[:, axes])
        cropped = _Resized(source, axes, shapes, sampling, self.dtype, is_partial=True)
        cropped.layout = self.layout
        return cropped

    def _narrowed(self) -> tuple[Batch, _Sampling]:
        """The window of the source that the taps touch."""
        sampling, axes, whole = self.sampling, self.axes, self.source.shapes
        if not self.is_partial:
            return self.source, sampling
        origin, scale, radius, filters, skipped, _ = sampling
        end, extents = skipped + self.shapes[:, axes], whole[:, axes]
        near, far = (skipped + 0.5) * scale + origin, (end - 0.5) * scale + origin
        # The kernel's positions are float32, and it finds nearest rows by repeated addition.
        error = (np.abs(origin) + np.abs(far) + radius) * np.where(filters == NEAREST, end + 8, 8) * 2.0**-23
        low = np.ceil(np.minimum(near, far) - (radius + error + 0.5 + (filters == NEAREST) * 1e-3))
        high = np.ceil(np.maximum(near, far) + (error - 0.5 - radius)) + np.ceil(2 * radius) + 1
        starts, shapes = np.zeros(whole.shape, np.int64), whole.copy()
        starts[:, axes] = np.maximum(np.minimum(low, extents - 1), 0)
        shapes[:, axes] = np.minimum(np.maximum(high, 1), extents) - starts[:, axes]
        return self.source.crop(starts, shapes), sampling._replace(first=starts[:, axes])

    def _write(self, tape: Tape, target: Strided) -> None:
        for result in self._results(tape):
            copy(tape, result, target)

    def _place(self, tape: Tape) -> Strided:
        results = self._results(tape)
        if len(results) == 1 and results[0].dtype == self.dtype:
            return results[0]
        target = scratch_like(self, tape)
        for result in results:
            copy(tape, result, target)
        return target

    def _results(self, tape: Tape) -> list[Strided]:
        """One batch in scratch memory for each kernel that is used, empty for the other kernels' samples."""
        window, sampling = self._narrowed()
        source, x = place(window, tape), self.axes.stop - 1
        if self.axes.stop - self.axes.start == 3:
            source, sampling = self._resize_depth(tape, source, sampling)
        if source.dtype != _BYTE or self.dtype != _BYTE:
            return [self._pass(tape, "real", source, self.shapes, sampling, x - 1)]
        lobes = HAS_NEGATIVE_LOBES.take(sampling.filter)
        too_long = sampling.radius > kernels.MOST_INTEGER_TAPS // 2
        if not (lobes | too_long).any():
            return [self._pass(tape, "unsigned", source, self.shapes, sampling, x - 1)]
        real, signed = too_long.any(axis=1, keepdims=True), lobes.any(axis=1, keepdims=True)
        choices = {"real": real, "signed": signed & ~real, "unsigned": ~(signed | real)}
        return [
            self._pass(tape, arithmetic, source, self.shapes * chosen, sampling, x - 1)
            for arithmetic, chosen in choices.items()
            if chosen.any()
        ]

    def _resize_depth(self, tape: Tape, source: Strided, sampling: _Sampling) -> tuple[Strided, _Sampling]:
        """Resamples the planes of depth and width, keeping the width. Also returns what is left to do."""
        depth = self.axes.start
        first_pass = _Sampling(*(field[:, :2].copy() for field in sampling))
        for field, identity in zip(first_pass, (0, 1, RADII[NEAREST], NEAREST, 0, 0), strict=True):
            field[:, 1] = identity
        shapes = source.shapes.copy()
        shapes[:, depth] = self.shapes[:, depth]
        result = self._pass(tape, "real", source, shapes, first_pass, depth)
        return result, _Sampling(*(field[:, 1:] for field in sampling))

    def _readable(self, tape: Tape, source: Strided) -> tuple[Strided, int]:
        """The samples with contiguous rows, and the axis of the channels that those interleave, or -1."""
        x, channel, itemsize = self.axes.stop - 1, self.channel_axis, source.dtype.itemsize
        steps = source.strides[:, x]
        if source.has_slack or source.shapes[:, x].min() >= kernels.WIDEST_READ:
            if (steps == itemsize).all():
                return source, -1
            pixels = source.shapes[:, channel] * itemsize
            if channel >= 0 and ((source.strides[:, channel] == itemsize) & (steps == pixels)).all():
                return source, channel
        packed = scratch_like(source, tape)
        copy(tape, source, packed)
        return packed, channel

    def _pass(
        self, tape: Tape, arithmetic: str, source: Strided, shapes: np.ndarray, sampling: _Sampling, y: int
    ) -> Strided:
        source, channel = self._readable(tape, source)
        x, dtype = self.axes.stop - 1, _FLOAT if arithmetic == "real" else _BYTE
        strides, size = _padded_strides(shapes, dtype.itemsize, y, x, channel)
        target = tape.scratch(size)
        extents = source.shapes[:, y : x + 1 : x - y]
        largest, (y_radius, x_radius) = shapes.max(axis=0).tolist(), sampling.radius.max(axis=0).tolist()
        work = kernels.work_size(
            largest[y],
            int(2 * y_radius) + 1,
            largest[x],
            int(2 * x_radius) + 1,
            largest[channel] if channel >= 0 else 1,
            int(extents[:, 1].max()),
        )
        geometry = np.ascontiguousarray(np.concatenate((shapes, source.strides, strides), axis=1))
        tape.add(
            kernels.resizer(kernels.Form(arithmetic, source.dtype.name)),
            source.addresses,
            target,
            tape.scratch(work),
            _TABLES,
            row_addresses(geometry, tape),
            self.ndim,
            y,
            x,
            channel,
            *(field.view(np.int32) for field in sampling[:3]),
            *sampling[3:],
            extents,
        )
        return Strided(np.full(len(shapes), target), shapes, strides, dtype, self.layout, None, True)


def _padded_strides(
    shapes: np.ndarray, itemsize: int, y: int, x: int, channel: int
) -> tuple[np.ndarray, int]:
    """Strides that leave the room which a kernel needs, and the size of the largest sample."""
    strides = np.empty_like(shapes)
    row = shapes[:, x]
    if channel >= 0:
        strides[:, channel], strides[:, x] = itemsize, shapes[:, channel] * itemsize
        row = row * shapes[:, channel]
    else:
        strides[:, x] = itemsize
    strides[:, y] = step = (row + (kernels.RUN - 1) & -kernels.RUN) * itemsize
    step = step * (shapes[:, y] + (kernels.STRIP - 1) & -kernels.STRIP)
    for axis in reversed(range(shapes.shape[1])):
        if axis not in (y, x, channel):
            strides[:, axis] = step
            step = step * shapes[:, axis]
    return strides, int(step.max())
