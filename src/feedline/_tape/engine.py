"""Workers and memory together: turns deferred batches into stored ones."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from feedline._core.batch import Batch, Dense, Stored, Strided, are_equal, packed_strides
from feedline._core.memory import Pool, address_of
from feedline._tape.deferred import write
from feedline._tape.meter import Meter
from feedline._tape.tape import Tape
from feedline._tape.workers import Failure, Workers


class Engine:
    def __init__(self, threads: int) -> None:
        self.pool, self.meter = Pool(), Meter()
        self.workers = Workers(threads, self.pool, self.meter)

    def tape(self, count: int, urgent: bool = False) -> Tape:
        return Tape(count, self.workers.count, urgent)

    def allocate(
        self,
        shapes: np.ndarray,
        dtype: np.dtype,
        layout: str = "",
        memory: Callable[[int], np.ndarray] | None = None,
    ) -> Stored:
        """An uninitialised batch of packed samples, which is `Dense` if their shapes are equal.

        `memory` stands in for the pool.
        """
        memory = memory or self.pool.allocate
        if len(shapes) and are_equal(shapes):
            shape = (len(shapes), *shapes[0].tolist())
            array = memory(math.prod(shape) * dtype.itemsize).view(dtype).reshape(shape)
            return Dense(array, layout, has_slack=True)
        sizes = shapes.prod(axis=1) * dtype.itemsize
        buffer = memory(int(sizes.sum()))
        addresses = sizes.cumsum() - sizes + address_of(buffer)
        batch = Strided(
            addresses, shapes, packed_strides(shapes, dtype.itemsize), dtype, layout, buffer, True
        )
        batch.is_known_packed = True
        return batch

    def store(self, batches: Sequence[Batch]) -> tuple[list[Stored], dict[int, Failure]]:
        """Computes or copies batches of one length into new memory, on one tape.

        The samples that failed hold arbitrary values.
        """
        targets, tape = self.storing(batches)
        return targets, self.workers.run(tape)

    def storing(self, batches: Sequence[Batch]) -> tuple[list[Stored], Tape]:
        """What `store` would give, and the tape that has yet to fill it."""
        tape, targets = self.tape(len(batches[0])), []
        for batch in batches:
            target = self.allocate(batch.shapes, batch.dtype, batch.layout)
            target.sources, tape.sources = batch.sources, tape.sources or batch.sources
            if tape.count:
                write(batch, tape, target.strided())
            targets.append(target)
        tape.keep((*batches, *targets))
        return targets, tape
