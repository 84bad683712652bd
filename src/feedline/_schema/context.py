"""What an operator may ask of the run that it is part of."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from feedline._core.batch import Batch, Sources, Stored
from feedline._core.errors import SampleErrors
from feedline._core.settings import Settings
from feedline._core.shared import Shared
from feedline._core.tickets import Tickets
from feedline._kernels import philox
from feedline._tape.engine import Engine
from feedline._tape.tape import Tape
from feedline._tape.workers import Failure


@dataclass(slots=True)
class Context:
    """An operator gets this by making it its first parameter."""

    tickets: Tickets
    seed: int
    engine: Engine
    settings: Settings
    shared: Shared
    operator: str
    sources: Sources | None
    data_set: str  # identifies the reader that feeds this node, alike in every process; "" if there is none
    device: str = "cpu"  # as the node was given it

    @property
    def size(self) -> int:
        """The number of samples in this batch."""
        return len(self.tickets)

    def uniform(self, width: int) -> np.ndarray:
        """The first `width` of each sample's random numbers: doubles in [0, 1), a row per sample."""
        return philox.uniform(self.seed, self.tickets.ordinals, width)

    def tape(self) -> Tape:
        """An empty tape, for work whose results planning needs."""
        tape = self.engine.tape(self.size, urgent=True)
        tape.operator, tape.sources = self.operator, self.sources
        return tape

    def run(self, tape: Tape) -> None:
        _raise_any(self.engine.workers.run(tape))

    def store(self, batches: Sequence[Batch]) -> list[Stored]:
        """Computes or copies these into fresh memory, for planning that needs their data."""
        stored, failures = self.engine.store(batches)
        _raise_any(failures)
        return stored

    def map(self, function: Callable[[int], None]) -> None:
        """Calls `function(sample)` for every sample, on the worker threads."""
        _raise_any(self.engine.workers.map(function, self.tape()))


def _raise_any(failures: dict[int, Failure]) -> None:
    if failures:
        raise SampleErrors({sample: failure.error for sample, failure in failures.items()})
