"""Batches whose samples took different branches. All branches share one tape, each with its own samples."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from feedline._core.batch import Batch, Dense, Sources, Stored, Strided
from feedline._kernels.queue import SCRATCH_ORIGIN, run_row
from feedline._tape.deferred import Deferred, scratch_like, write
from feedline._tape.elementwise import is_small
from feedline._tape.tables import row_addresses
from feedline._tape.tape import Step, Tape


class Part(NamedTuple):
    places: np.ndarray  # where its samples stand in the whole batch, in rising order
    batch: Batch


def narrow(batch: Stored, places: np.ndarray) -> Stored:
    """Some of the samples, and no copy of large ones."""
    if len(places) == len(batch):
        return batch
    if isinstance(batch, Dense) and not is_small(batch):
        batch, sources = batch.strided(), batch.sources
        batch.sources = sources
    return batch.take(places)


def merge(parts: Sequence[Part], count: int) -> Batch:
    """One batch from parts of one type, rank and layout. A sample that no part has is arbitrary."""
    first = parts[0].batch
    if len(first) == count:
        return first
    arrays = [batch.array for _, batch in parts if isinstance(batch, Dense) and is_small(batch)]
    merged: Batch
    if len(arrays) == len(parts) and len({array.shape[1:] for array in arrays}) == 1:
        whole = np.zeros((count, *arrays[0].shape[1:]), first.dtype)
        for part, array in zip(parts, arrays, strict=True):
            whole[part.places] = array
        merged = Dense(whole, first.layout)
    else:
        merged = Merged(parts, count, first)
    merged.sources = _merged_sources(parts)
    return merged


def _merged_sources(parts: Sequence[Part]) -> Sources | None:
    named = [(places, batch.sources) for places, batch in parts if batch.sources]

    def source(sample: int) -> str:
        for places, sources in named:
            if (found := np.flatnonzero(places == sample)).size:
                return sources(int(found[0]))
        return ""

    return source if named else None


class Merged(Deferred):
    """See `merge`. It has the type, rank and layout of `like`."""

    def __init__(self, parts: Sequence[Part], count: int, like: Batch) -> None:
        self.parts, self.dtype, self.layout = parts, like.dtype, like.layout
        self.shapes = np.zeros((count, like.ndim), np.int64)
        for places, batch in parts:
            self.shapes[places] = batch.shapes

    def _crop(self, starts: np.ndarray, shapes: np.ndarray) -> Batch:
        parts = [Part(places, batch.crop(starts[places], shapes[places])) for places, batch in self.parts]
        return Merged(parts, len(self), self)

    def _write(self, tape: Tape, target: Strided) -> None:
        scratch_start = tape.scratch_size  # a sample takes one branch, so they can all use the same memory
        for places, batch in self.parts:
            branch = Tape(len(places), 1)
            branch.scratch_size, branch.operator = scratch_start, tape.operator
            own = target.view(target.addresses[places], batch.shapes, target.strides.take(places, 0))
            own.is_known_packed = target.is_known_packed
            write(batch, branch, own)
            _splice(branch, places, tape)

    def _place(self, tape: Tape) -> Strided:
        work, complete = self.remaining_work()
        target = scratch_like(work, tape)
        work._write(tape, target)
        tape.keep(self.parts)
        return complete(target)

    def remaining_work(self) -> tuple[Merged, Callable[[Stored], Strided]]:
        """Spares the copying of samples that a branch left as they were.

        The batch lacks those. The function takes it, once it is in packed memory, and adds them by address.
        """
        waiting, ready = [], []
        for places, batch in self.parts:
            if isinstance(batch, Stored) and (kept := batch.strided()).has_slack and kept.is_packed:
                ready.append((places, kept))
            else:
                waiting.append(Part(places, batch))

        def complete(done: Stored) -> Strided:
            made = done.strided()
            addresses, strides = made.addresses.copy(), made.strides.copy()
            for places, batch in ready:
                addresses[places], strides[places] = batch.addresses, batch.strides
            whole = Strided(addresses, self.shapes, strides, self.dtype, self.layout, (made, ready), True)
            whole.sources, whole.is_known_packed = self.sources, True
            return whole

        work = Merged(waiting, len(self), self)
        work.sources = self.sources
        return work, complete


def _splice(branch: Tape, places: np.ndarray, tape: Tape) -> None:
    """Adds the steps of `branch` to `tape`, for the samples at `places` only."""
    outer = tape.operator
    tape.scratch_size = max(tape.scratch_size, branch.scratch_size)
    tape.keep(branch)
    for step in branch.steps:
        rows = np.zeros(tape.count, np.int64)
        rows[places] = row_addresses(step.rows, branch)
        tape.operator = step.operator
        tape.add(
            run_row,
            step.kernel.address,
            rows,
            step.rows.shape[1],
            step.kernel.address_mask,
            SCRATCH_ORIGIN,
            recover=partial(_recover, step, places) if step.recover else None,
        )
    tape.operator = outer


def _recover(step: Step, places: np.ndarray, sample: int, status: int, _: dict[str, int]) -> None:
    assert step.recover
    own = int(places.searchsorted(sample))
    step.recover(own, status, dict(zip(step.kernel.parameters, step.rows[own].tolist(), strict=True)))
