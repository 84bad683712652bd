"""Deferred warps of images, volumes and their sequences, with the channels last."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from feedline._core.batch import Batch, Strided
from feedline._core.memory import allocate
from feedline._kernels.warp import BORDERS, WORD, Form, warper, work_size
from feedline._kernels.warp_maps import locator
from feedline._tape.copy import copy
from feedline._tape.deferred import Deferred, place, scratch_like, write
from feedline._tape.tape import Tape

_LONGEST_SPAN = (1 << 31) - 1  # of a frame whose pixels are found by 32-bit offsets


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
    border: str  # one of `BORDERS`
    fill: np.ndarray  # of the source's type: one value, or one for each channel

    @property
    def has_plain_border(self) -> bool:
        """Whether it is constant or repeats the edge, and so needs no folding of positions."""
        return self.border in BORDERS[:2]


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
        extents, strides = self._full(source.shapes, 1), self._full(source.strides, 0)
        shapes, channels = self._full(self.shapes, 1), int(self.shapes[:, -1].max())
        strides[:, 3] = extents[:, 4] * source.dtype.itemsize
        form = self._form(source.dtype, extents, strides)
        if form.taps == 1:  # it moves bytes
            shapes[:, 4] *= self.dtype.itemsize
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
            BORDERS.index(self.sampling.border),
            extents[:, 1:4],
            strides[:, :4],
            shapes,
            self._full(target.strides, 0)[:, :3],
            self._full(self.starts, 0)[:, 1:4],
        )

    def _full(self, rows: np.ndarray, missing: int) -> np.ndarray:
        """With a column for each of the axes F, D, H, W and C."""
        full = np.full((len(rows), 5), missing)
        full[:, ["FDHWC".index(name) for name in self._axes]] = rows
        return full

    def _terms(self, tape: Tape) -> tuple[np.ndarray | int, int]:
        """The address of each sample's terms, and the step from frame to frame."""
        _, terms, frames, owner = self.mapping
        tape.keep(owner)
        first, size = tape.table(terms), terms[:1].nbytes
        if frames is not None:
            return first + size * (frames.cumsum() - frames), size
        return first + size * np.arange(len(terms)), 0

    def _form(self, dtype: np.dtype, extents: np.ndarray, strides: np.ndarray) -> Form:
        """The fastest kernel. They all give the same values."""
        taps, rank, word = self.sampling.taps, 2 + ("D" in self._axes), int(strides[0, 3])
        if (
            rank == 2
            and word <= WORD
            and (taps == 1 or (taps == 2 and dtype == self.dtype == np.uint8))
            and self.sampling.has_plain_border
            and extents.all()
            and (strides[:, 3] == word).all()
            and (np.abs(strides[:, 2]) * extents[:, 2] + word * extents[:, 3]).max() < _LONGEST_SPAN
        ):
            return Form(taps, word=word)
        return Form(taps, rank) if taps == 1 else Form(taps, rank, dtype.name, self.dtype.name)


def _has_packed_rows(batch: Strided) -> bool:
    return batch.view(batch.addresses, batch.shapes[:, -2:], batch.strides[:, -2:]).is_packed
