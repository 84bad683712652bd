"""What makes a pipeline's batches: the `Scheduler`, or in debug mode the `Stepper`."""

import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TypeVar

from feedline._graph.nodes import Node
from feedline._runtime.bad_samples import BadSamples
from feedline._runtime.crew import Crew
from feedline._runtime.feed import Feed
from feedline._runtime.intake import Setup
from feedline._runtime.job import Result
from feedline._runtime.options import Options
from feedline._runtime.order import Reader
from feedline._runtime.tally import Tally

T = TypeVar("T")


class Runner(ABC):
    """Owns the readers, the feeds and the threads. Every method is called on the consumer's thread."""

    crew: Crew

    def __init__(self, options: Options) -> None:
        self.options = options
        self.readers: dict[Node, Reader] = {}
        self.feeds: dict[Node, Feed] = {}
        self.bad_samples, self.tally = BadSamples(options.max_errors), Tally()
        self.taken = 0  # batches so far, the failed ones too

    def _hire(self, drivers: int) -> None:
        self.crew = Crew(self.options.threads, drivers)
        self._dismiss = weakref.finalize(self, self.crew.close)

    @property
    def is_dictated(self) -> bool:
        """Whether a Loader decides what is read."""
        return False

    @property
    @abstractmethod
    def in_flight(self) -> int:
        """The batches that were asked for, and have not been taken."""

    @abstractmethod
    def fill(self, setup: Setup) -> None:
        """Starts as many batches as may be in flight."""

    @abstractmethod
    def take(self, finish: Callable[[Result], T], setup: Setup, skip_empty: bool) -> T:
        """What `finish` makes of the next batch. `skip_empty` passes over one that has lost all its samples.

        An error costs that batch, but after an interrupt it comes again. Python raises an interrupt only on
        entering a function, at the end of a loop's body, and after a call of C code. So no batch is lost as long
        as callers do their work in `finish`, and afterwards only assign and return.
        """

    @abstractmethod
    def reset(self) -> None:
        """Starts the feeds' next epoch, if one of them has ended this one."""

    def close(self) -> None:
        for reader in self.readers.values():
            reader.table.close()
        self._dismiss()
        for feed in self.feeds.values():
            feed.close()
