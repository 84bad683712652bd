"""Where a pipeline stands in its stream of samples, and what the next batch is made from."""

from collections import deque
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from feedline._core.tickets import Tickets
from feedline._graph.nodes import Node
from feedline._runtime.evaluation import Fed
from feedline._runtime.feed import Feed
from feedline._runtime.foresight import Foresight
from feedline._runtime.intake import Intake, Setup
from feedline._runtime.options import Options
from feedline._runtime.order import Reader
from feedline._runtime.values import Value

State = dict[str, Any]  # as a checkpoint holds it

_EPOCHS, _BATCHES_PER_EPOCH = 1 << 16, 1 << 28  # that draw distinct random numbers after a rewind


class Ingredients(NamedTuple):
    tickets: Tickets
    fed: Fed
    state: State  # of the supply, after this batch


class Supply:
    """`peek` may be repeated. The methods that move on only assign, so an interrupt cannot leave them half done."""

    foresight: Foresight  # the scheduler renews it with its crew

    def __init__(self, readers: Mapping[Node, Reader], feeds: Mapping[Node, Feed], options: Options) -> None:
        self.intake = Intake(feeds, options)
        self.is_exhausted = False  # a feed has ended the epoch
        self.dictated: Iterator[Tickets] | None = None
        self._due: deque[Tickets] = deque()  # drawn from those, and announced
        self._reach = 0  # by how many samples to draw ahead
        self._iteration = 0  # of the next batch
        self._batch_size, self._first_reader = options.batch_size, next(iter(readers), None)

    def peek(self, setup: Setup, needed: bool) -> Ingredients | None:
        """None if a feed is not ready. `StopIteration` ends the epoch."""
        dictated = None if self.dictated is None else self._next_dictated(self.dictated)
        if (fed := self.intake.peek(setup, needed)) is None:
            return None
        if dictated is None:
            tickets = self._own_tickets(fed)
        else:
            tickets = dictated
            for edge, batch in fed.batches.items():
                fed.batches[edge] = _first_samples(batch, len(tickets), edge.node)
        return Ingredients(tickets, fed, {"iteration": self._iteration + 1, "feeds": self.intake.states()})

    def _next_dictated(self, source: Iterator[Tickets]) -> Tickets:
        due = self._due
        ahead = sum(map(len, due)) - len(due[0]) if due else 0
        if not due or ahead < self._reach:
            for tickets in source:
                due.append(tickets)
                self._reach = self.foresight.announce(tickets)
                ahead += len(tickets) if len(due) > 1 else 0
                if ahead >= self._reach:
                    break
        if not due:
            raise StopIteration
        return due[0]

    def _own_tickets(self, fed: Fed) -> Tickets:
        sizes = {len(batch): edge.node for edge, batch in fed.batches.items()}
        if self._first_reader:
            sizes[self._batch_size] = self._first_reader
        if len(sizes) > 1:
            told = " and ".join(f"{size} from {node.title} at {node.origin}" for size, node in sizes.items())
            raise RuntimeError(f"all inputs must have the same batch size, but there came {told}")
        first, count = self._iteration * self._batch_size, next(iter(sizes), self._batch_size)
        self.foresight.follow(first, count)
        return Tickets(np.arange(first, first + count))

    def advance(self, has_failed: bool = False) -> None:
        """Past the batch that `peek` gave, or could not give."""
        self.intake.advance()
        self._iteration += not has_failed
        if self._due:
            del self._due[0]

    def end_epoch(self) -> None:
        self.intake.advance()
        self.is_exhausted = True

    def next_epoch(self) -> None:
        self.is_exhausted = False
        self.intake.reset()

    def rewind(self, epoch: int) -> None:
        self.is_exhausted, self._iteration = False, epoch % _EPOCHS * _BATCHES_PER_EPOCH
        self.intake.rewind(epoch)

    def dictate(self, tickets: Iterator[Tickets] | None, delivered: State) -> None:
        self.dictated, self._due = tickets, deque()
        self.is_exhausted, self._iteration = False, delivered["iteration"]

    def state(self) -> State:
        return {"iteration": self._iteration, "feeds": self.intake.states()}

    def restore(self, state: State) -> None:
        self.is_exhausted, self._iteration = False, state["iteration"]
        self.intake.restore(state["feeds"])


def _first_samples(batch: Any, count: int, node: Node) -> Value:
    if len(batch) < count:
        raise RuntimeError(
            f"{node.title} at {node.origin} gave {len(batch)} samples, but the readers' batch has {count}"
        )
    return batch if len(batch) == count else batch.take(np.arange(count))
