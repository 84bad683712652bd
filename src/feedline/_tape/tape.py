"""A tape: kernels, and their arguments for every sample of a batch.

A worker takes a chunk of samples and runs all steps on one sample before the next, so that what one step
leaves in scratch memory is still in the cache when the following one reads it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from feedline._core.batch import Sources, Strided
from feedline._core.memory import SLACK, address_of
from feedline._kernels.jit import MOST_ARGUMENTS, Address, Kernel
from feedline._kernels.queue import SCRATCH_ORIGIN

LARGEST_CHUNK = 16

# (sample, the kernel's status, its arguments with real addresses). It mends the sample, or raises.
Recover = Callable[[int, int, dict[str, int]], None]


@dataclass(slots=True)
class Step:
    kernel: Kernel
    rows: np.ndarray
    recover: Recover | None
    operator: str


@Kernel
def _decline(first: Address, second: Address, third: Address, fourth: Address) -> int:
    return 1


class Tape:
    """The work for `count` samples. Planning waits for an `urgent` tape, so that one jumps the queue."""

    def __init__(self, count: int, threads: int, urgent: bool = False) -> None:
        self.count, self.urgent = count, urgent
        chunks = max(threads, -(-count // LARGEST_CHUNK))
        self.chunk = max(1, -(-count // chunks))
        self.steps: list[Step] = []
        self.scratch_size = SLACK
        self.operator = ""  # takes the blame for the steps that are added next
        self.sources: Sources | None = None  # names the samples, should one of them stall
        self._held: list[object] = []

    def scratch(self, size: int) -> int:
        """The address of `size` aligned, uninitialised bytes with slack, of which each worker has its own.

        They keep their contents for the length of a chunk. The address is negative until the tape runs,
        may have offsets added, and is good only as an `Address` argument of a step.
        """
        address = SCRATCH_ORIGIN + self.scratch_size
        self.scratch_size += -(-int(size) // 64) * 64 + SLACK
        return address

    @property
    def has_scratch(self) -> bool:
        return self.scratch_size > SLACK

    @property
    def may_need_python(self) -> bool:
        return any(step.recover for step in self.steps)

    def keep(self, thing: object) -> None:
        """Keeps something alive until the tape has run."""
        self._held.append(thing)

    def table(self, array: np.ndarray) -> int:
        """The address of a C-contiguous array, which is kept alive."""
        assert array.flags.c_contiguous
        self._held.append(array)
        return address_of(array)

    def add(self, kernel: Kernel, *arguments: Any, recover: Recover | None = None) -> None:
        """Calls `kernel` for every sample.

        An argument is an integer, an array with one per sample, or a 2-D array that fills several
        parameters. A kernel that returns other than 0 hands the sample to `recover`, with the GIL.
        """
        width = len(kernel.parameters)
        spare = MOST_ARGUMENTS // width  # rows, since the last one is read past its end
        rows, column = np.empty((self.count + spare, width), np.int64)[: self.count], 0
        for argument in arguments:
            if type(argument) is np.ndarray and argument.ndim == 2:
                rows[:, column : column + argument.shape[1]] = argument
                column += argument.shape[1]
            else:
                rows[:, column] = argument
                column += 1
        assert column == width, f"{kernel.function.__name__} takes {width} arguments, not {column}"
        self.steps.append(Step(kernel, rows, recover, self.operator))

    def add_python(self, function: Callable[..., None], *batches: Strided) -> None:
        """Calls `function(sample, *arrays)` with the GIL, on views of up to four batches, scratch ones too."""

        def recover(sample: int, status: int, arguments: dict[str, int]) -> None:
            views = zip(batches, arguments.values(), strict=False)
            function(sample, *(batch.sample_at(sample, address) for batch, address in views))

        addresses = [batch.addresses for batch in batches] + [0] * (4 - len(batches))
        self.add(_decline, *addresses, recover=recover)
