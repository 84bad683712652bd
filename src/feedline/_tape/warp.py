"""Deferred warps of images, volumes and their sequences, with the channels last."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

import numpy as np

from feedline._core.batch import Batch, Strided, are_equal, repeat_row
from feedline._core.memory import allocate
from feedline._kernels.borders import border_number
from feedline._kernels.elements import name_of
from feedline._kernels.warp import WORD, Form, warper, work_size
from feedline._kernels.warp_maps import locator
from feedline._tape.copy import copy
from feedline._tape.deferred import Deferred, place, scratch_like, write
from feedline._tape.tape import Tape

_LONGEST_SPAN = (1 << 31) - 1  # of a frame whose pixels are found by 32-bit offsets
_SOURCE_PIXEL, _CHANNELS = 6, 11  # among the kernel's arguments from `source_depth` on


class Map(NamedTuple):
    """Where each pixel of a result lies in the source.

    `terms` has a row for each frame, or each sample, or one for all. Of "affine2" and "affine3" that is a
    float32 matrix from a result's (x, y, z) to the source's, with pixel centres at halves.
    """

    name: str  # of a locator
    terms: np.ndarray
    frames: np.ndarray | None = None  # the rows of each sample, if there is one for each frame
    owner: object = None  # of memory that the terms point to


class Sampling(NamedTuple):
    taps: int  # per axis: 1, 2 or 4
    border: str  # see `border_number`
    fill: np.ndarray  # of the source's type: one value, or one for each channel

    @property
    def has_plain_border(self) -> bool:
        """Whether it is constant or repeats the edge, and so needs no folding of positions."""
        return self.border in ("constant", "edge")


class Warped(Deferred):
    """A window, from `starts` on, of the warp of `input`. The type is the input's, or float32 if taps are blended.

    An empty source needs a constant border.
    """

    def __init__(
        self,
        source: Batch,
        shapes: np.ndarray,
        mapping: Map,
        sampling: Sampling,
        dtype: np.dtype,
        starts: np.ndarray | None = None,
    ) -> None:
        self.input, self.shapes, self.mapping, self.sampling = source, shapes, mapping, sampling
        self.dtype, self.layout, self._axes = dtype, source.layout, source.layout
        self.starts = np.zeros_like(shapes) if starts is None else starts

    def _crop(self, starts: np.ndarray, shapes: np.ndarray) -> Batch:
        whole = [self._axes.index(name) for name in "FC" if name in self._axes]
        if (shapes[:, whole] != self.shapes[:, whole]).any():
            return super()._crop(starts, shapes)
        window = Warped(self.input, shapes, self.mapping, self.sampling, self.dtype, self.starts + starts)
        return window.with_layout(self.layout)

    def _write(self, tape: Tape, target: Strided) -> None:
        if not _has_packed_rows(target):
            write(self._place(tape), tape, target)
            return
        source = place(self.input, tape)
        if not (source.has_slack and _has_packed_rows(source)):
            original, source = source, scratch_like(source, tape)
            copy(tape, original, source)
        parts = source.shapes, source.strides, self.shapes, target.strides, self.starts
        geometry = np.concatenate((*parts, repeat_row((1, 0), len(self))), axis=1)[:, _arguments(self._axes)]
        geometry[:, _SOURCE_PIXEL] = geometry[:, _CHANNELS] * source.dtype.itemsize
        form, channels = self._form(source, geometry[:, _SOURCE_PIXEL]), int(geometry[:, _CHANNELS].max())
        if form.taps == 1:  # it moves bytes
            geometry[:, _CHANNELS] *= self.dtype.itemsize
        fill = allocate(channels * source.dtype.itemsize).view(source.dtype)
        fill[:] = self.sampling.fill[:channels]
        tape.add(
            warper(form),
            source.addresses,
            target.addresses,
            tape.scratch(work_size(channels * self.dtype.itemsize)),
            *self._terms(tape),
            locator(self.mapping.name).address,
            tape.table(fill),
            border_number(self.sampling.border),
            geometry,
        )

    def _terms(self, tape: Tape) -> tuple[np.ndarray | int, int]:
        """The address of each sample's terms, and the step from frame to frame."""
        _, terms, frames, owner = self.mapping
        tape.keep(owner)
        first, size = tape.table(terms), terms[:1].nbytes
        if frames is not None:
            return first + size * (frames.cumsum() - frames), size
        return first + size * np.arange(len(terms)), 0

    def _form(self, source: Strided, pixels: np.ndarray) -> Form:
        """The fastest kernel, for pixels of so many bytes. They all give the same values."""
        taps, rank, word = self.sampling.taps, 2 + ("D" in self._axes), pixels.item(0)
        if (
            rank == 2
            and word <= WORD
            and (taps == 1 or (taps == 2 and source.dtype == self.dtype == np.uint8))
            and self.sampling.has_plain_border
            and np.count_nonzero(source.shapes) == source.shapes.size
            and are_equal(pixels)
            and (np.abs(source.strides[:, -3]) * source.shapes[:, -3] + word * source.shapes[:, -2]).max()
            < _LONGEST_SPAN
        ):
            return Form(taps, word=word)
        return Form(taps, rank) if taps == 1 else Form(taps, rank, name_of(source.dtype), name_of(self.dtype))


@cache
def _arguments(axes: str) -> np.ndarray:
    """Where the kernel's geometry is in a row of five parts, each with these axes, and then a 1 and a 0."""
    one, zero = 5 * len(axes), 5 * len(axes) + 1
    wanted = ("DHW", one), ("FDHW", zero), ("FDHWC", one), ("FDH", zero), ("DHW", zero)
    return np.array(
        [
            part * len(axes) + axes.index(name) if name in axes else missing
            for part, (names, missing) in enumerate(wanted)
            for name in names
        ]
    )


def _has_packed_rows(batch: Strided) -> bool:
    return (
        batch.is_packed or batch.view(batch.addresses, batch.shapes[:, -2:], batch.strides[:, -2:]).is_packed
    )
