"""Lays out the rows of a kernel's launch."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import triton.language as tl

from feedline._core.batch import Batch, Strided
from feedline._gpu.transfer import Transfer

RANK = 4
_MOST_CHANNELS = 4  # of one program
_MOST_ELEMENTS = 1 << 30  # of a sample, whose offsets are int32
_TYPES = {
    np.dtype(name): getattr(tl, name) for name in ("uint8", "int8", "uint16", "int16", "float16", "float32")
}


def fits_kernels(batch: Batch) -> bool:
    """Kernels compute in float32, which holds all of these types exactly."""
    return batch.dtype in _TYPES and batch.ndim <= RANK and batch.shapes.prod(axis=1).max() <= _MOST_ELEMENTS


class Sink(NamedTuple):
    """Where a kernel's results go, and what becomes of them on the way.

    `terms` has the target's shapes, and points to the mean, scale and shift of each element.
    """

    target: Strided
    terms: Strided | None = None
    truncates: bool = False

    def seen(self, view: Callable[[Strided], Strided]) -> Sink:
        return Sink(view(self.target), None if self.terms is None else view(self.terms), self.truncates)

    def crop(self, starts: np.ndarray, shapes: np.ndarray) -> Sink:
        return self.seen(lambda part: part.crop(starts, shapes))

    def take(self, indices: np.ndarray) -> Sink:
        return self.seen(lambda part: part.take(indices).strided())


def per_channel(table: np.ndarray, axis: int, shapes: np.ndarray, transfer: Transfer) -> Strided:
    """Spreads a table of (samples or 1, channels or 1, ...) over samples whose channels lie along `axis`."""
    table, strides = np.ascontiguousarray(table), np.zeros_like(shapes)
    if table.shape[1] > 1:
        strides[:, axis] = table.strides[1]
    return Strided(
        table_addresses(table, len(shapes), transfer), shapes, strides, table.dtype, "", None, False
    )


def table_addresses(table: np.ndarray, count: int, transfer: Transfer) -> np.ndarray:
    """For each sample, from a table with an entry for each or one for all."""
    return transfer.table(table) + np.arange(count) * (table[0].nbytes if len(table) > 1 else 0)


def launch(
    kernel: Any,
    source: Strided,
    own_type: np.dtype,
    sink: Sink,
    transfer: Transfer,
    axes: Sequence[int | None] = (None, None, None),
    table: np.ndarray | int = 0,
    columns: Sequence[np.ndarray] = (),
    options: tuple[int, ...] = (),
) -> None:
    """`axes` are those of the rows, the columns and the channels, where it matters to the kernel."""
    target, terms = sink.target, sink.terms
    count, rank = target.shapes.shape
    rows = np.zeros((count, 5, RANK), np.int64)
    rows[:, 0, 0], rows[:, 0, 1], rows[:, 0, 3] = source.addresses, target.addresses, table
    rows[:, 1], rows[:, 1, :rank] = 1, target.shapes
    rows[:, 2, :rank] = source.strides // source.dtype.itemsize
    rows[:, 3, :rank] = target.strides // target.dtype.itemsize
    if terms is not None:
        rows[:, 0, 2], rows[:, 4, :rank] = terms.addresses, terms.strides // terms.dtype.itemsize
    rows[:, 1:] = rows[:, 1:, _order(rows[:, 1].max(axis=0), np.abs(rows[:, 3]).max(axis=0), axes)]
    pixels, channels = int(rows[:, 1, :3].prod(axis=1).max()), int(rows[:, 1, 3].max())
    if not pixels or not channels:
        return
    group = min(1 << (channels - 1).bit_length(), _MOST_CHANNELS)
    tiles = -(-pixels // transfer.card.block)
    transfer.launch(
        kernel,
        np.column_stack((rows.reshape(count, -1), *columns)),
        (count * tiles, -(-channels // group)),
        tiles,
        OPTIONS=options,
        SOURCE=_TYPES[source.dtype],
        ENDING=(_TYPES[own_type], _TYPES[target.dtype], terms is not None, sink.truncates),
        CHANNELS=group,
    )


def _order(sizes: np.ndarray, strides: np.ndarray, wanted: Sequence[int | None]) -> list[int]:
    """Unless they are given, a short axis serves as the channels, and the others follow the target's memory."""
    free = sorted(set(range(RANK)) - set(wanted), key=lambda axis: (sizes[axis] > 1, -strides[axis], -axis))
    y, x, channels = wanted
    if channels is None:
        short = [axis for axis in free if sizes[axis] <= _MOST_CHANNELS]
        channels = max(short, key=sizes.__getitem__) if short else min(free, key=sizes.__getitem__)
        free.remove(channels)
    return [*free, *(axis for axis in (y, x) if axis is not None), channels]
