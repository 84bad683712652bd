"""Batches that are not computed until something needs their data.

This is how hot operators fuse. Each returns a `Deferred` that wraps its input; a crop narrows what the
batches before it will compute; and the last one of a chain puts all their steps on one tape.
"""

from __future__ import annotations

from abc import abstractmethod
from typing import NamedTuple

import numpy as np

from feedline._core.batch import Batch, Stored, Strided, packed_strides
from feedline._kernels.jit import Address, Kernel
from feedline._kernels.memory import copy_bytes
from feedline._tape.copy import copy
from feedline._tape.tape import Tape


class Coarser(NamedTuple):
    """What was at x in a sample is at (x + offset) / factor in `batch`. Both have a column per axis."""

    batch: Batch
    offsets: np.ndarray
    factors: np.ndarray


class Deferred(Batch):
    """Subclasses set `dtype`, `layout` and `shapes`, define `_write`, and may do better than the rest.

    The runtime gives a deferred batch to one consumer only, and stores it first where there are several.
    """

    operator = ""  # the runtime fills this in, for error messages

    @abstractmethod
    def _write(self, tape: Tape, target: Strided) -> None:
        """Adds the steps that fill `target`, which has this batch's shapes and type, and any strides.

        They must not write one byte outside it.
        """

    def _place(self, tape: Tape) -> Strided:
        """Adds the steps that leave the samples in scratch memory, with whatever strides come cheapest."""
        target = scratch_like(self, tape)
        self._write(tape, target)
        return target

    def _crop(self, starts: np.ndarray, shapes: np.ndarray) -> Batch:
        """Must give exactly the values that cutting the whole result would."""
        return Cropped(self, starts, shapes)

    def coarser(self, axes: slice, region: np.ndarray, sizes: np.ndarray) -> Coarser | None:
        """A cheaper batch that will do where `region` pixels along `axes` are to be resized to `sizes`."""
        return None

    def crop(self, starts: np.ndarray, shapes: np.ndarray) -> Batch:
        cropped = self._crop(starts, shapes)
        if isinstance(cropped, Deferred):
            cropped.operator = self.operator
        return cropped


def scratch_like(batch: Batch, tape: Tape) -> Strided:
    """Scratch memory for one packed sample of `batch` at a time."""
    shapes, itemsize = batch.shapes, batch.dtype.itemsize
    strides = packed_strides(shapes, itemsize)
    size = (strides[:, 0] * shapes[:, 0]).max(initial=0) if shapes.shape[1] else itemsize
    addresses = np.empty(len(shapes), np.int64)
    addresses.fill(tape.scratch(size))
    scratch = Strided(addresses, shapes, strides, batch.dtype, batch.layout, None, True)
    scratch.is_known_packed = True
    return scratch


def place(batch: Batch, tape: Tape, *, slack: bool = False) -> Strided:
    """Where the steps that are added next will find the samples. `slack` allows reads just past them."""
    if isinstance(batch, Deferred):
        outer, tape.operator = tape.operator, batch.operator or tape.operator
        placed = batch._place(tape)
        tape.operator = outer
    else:
        assert isinstance(batch, Stored)
        placed = batch.strided()
        tape.keep(placed)
    if slack and not placed.has_slack:
        original, placed = placed, scratch_like(placed, tape)
        _copy(original, tape, placed)
    return placed


def write(batch: Batch, tape: Tape, target: Strided) -> None:
    """Adds the steps that put any batch into `target`."""
    if isinstance(batch, Deferred):
        outer, tape.operator = tape.operator, batch.operator or tape.operator
        batch._write(tape, target)
        tape.operator = outer
    else:
        _copy(place(batch, tape), tape, target)


@Kernel
def _copy_packed(source: Address, target: Address, size: int) -> int:
    copy_bytes(target, source, size)
    return 0


def _copy(source: Strided, tape: Tape, target: Strided) -> None:
    if source.is_packed and target.is_packed:
        tape.add(
            _copy_packed,
            source.addresses,
            target.addresses,
            source.shapes.prod(axis=1) * source.dtype.itemsize,
        )
    else:
        copy(tape, source, target)


class Cropped(Deferred):
    def __init__(self, whole: Deferred, starts: np.ndarray, shapes: np.ndarray) -> None:
        self.whole, self.starts, self.shapes = whole, starts, shapes
        self.dtype, self.layout = whole.dtype, whole.layout

    def _place(self, tape: Tape) -> Strided:
        return place(self.whole, tape).crop(self.starts, self.shapes)

    def _write(self, tape: Tape, target: Strided) -> None:
        _copy(self._place(tape), tape, target)
