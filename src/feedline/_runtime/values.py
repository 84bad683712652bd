"""The results that one batch holds so far, and the loss of samples from all of them at once."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from feedline._core.batch import Batch, Dense, Sources, Stored, Strided
from feedline._core.errors import DataError, explained
from feedline._core.nested import Nested
from feedline._core.tickets import Tickets
from feedline._gpu.resident import Resident
from feedline._graph.nodes import Branch, Edge
from feedline._runtime.members import Members
from feedline._tape.branches import Merged, narrow
from feedline._tape.deferred import Deferred
from feedline._tape.engine import Engine
from feedline._tape.workers import Failure, Running

Value = Batch | Nested
Failures = Mapping[int, Failure]  # by the sample's index in its branch

_WORTH_A_TAPE = 1 << 18  # bytes; less is copied sooner than a worker wakes


class NothingLeft(Exception):
    """The batch has lost its last sample."""


class Values(dict[Edge, Any]):
    """Each holds the samples of its node's branch. Nothing is held for an empty branch.

    With `tolerant`, samples that raise `DataError` leave the batch and are listed in `lost`, by their slot.
    """

    unfinished: Running | None = None  # a tape that may still be writing some of them

    def __init__(self, tickets: Tickets, engine: Engine, tolerant: bool) -> None:
        self.members, self._engine, self._tolerant = Members(tickets), engine, tolerant
        self.lost: dict[int, DataError] = {}

    def seen_from(self, branch: Branch | None, edges: Iterable[Edge]) -> Mapping[Edge, Any]:
        """The values of these edges, for the samples of a branch."""
        if branch is None:
            return self
        seen = {}
        for edge in edges:
            value = seen[edge] = self[edge]
            if edge.node.branch != branch:
                places = self.members.places(branch, edge.node.branch)
                seen[edge] = value.take(places) if isinstance(value, Nested) else narrow(value, places)
        return seen

    def store(self, edges: Iterable[Edge], whole: bool = False, waits: bool = True) -> None:
        """Computes those that are deferred. With `whole`, a result shares no memory with other values.

        Unless it `waits`, it may leave work `unfinished`.
        """
        for branch, deferred in self._deferred(edges).items():
            if failures := self._compute(deferred, whole, waits):
                self.lose(branch, failures, first_sources(self, deferred))
                return  # losing has stored all the others

    def _deferred(self, edges: Iterable[Edge]) -> dict[Branch | None, list[Edge]]:
        found: dict[Branch | None, list[Edge]] = {}
        for edge in edges:
            if isinstance(self.get(edge), Deferred):
                found.setdefault(edge.node.branch, []).append(edge)
        return found

    def _compute(self, edges: Sequence[Edge], whole: bool = False, waits: bool = True) -> Failures:
        batches, completions = [self[edge] for edge in edges], {}
        for number, batch in enumerate(batches):
            if not whole and isinstance(batch, Merged):
                batches[number], completions[number] = batch.remaining_work()
        stored, tape = self._engine.storing(batches)
        if waits or tape.may_need_python or not tape.steps:
            failures = self._engine.workers.run(tape)
        else:
            failures, self.unfinished = {}, self._engine.workers.leave(tape)
        for number, complete in completions.items():
            stored[number] = complete(stored[number])
        self.update(zip(edges, stored, strict=True))
        return failures

    def lose(
        self, branch: Branch | None, failures: Failures, sources: Sources | None, whereabouts: str = ""
    ) -> np.ndarray:
        """Raises the first error that cannot be tolerated, or takes the samples out of the batch.

        The result lists the samples of `branch` that are left.
        """
        members = self.members
        self._record(branch, failures, sources, whereabouts)
        if not set(members.slots(None).tolist()) <= self.lost.keys():
            for owner, deferred in self._deferred(self).items():  # only a stored batch can give up samples
                self._record(owner, self._compute(deferred), first_sources(self, deferred), "")
        survivors = members.remove(list(self.lost))
        if None not in members:
            raise NothingLeft
        for edge, value in list(self.items()):
            if edge.node.branch in members:
                self[edge] = value.take(survivors[edge.node.branch])
            else:
                del self[edge]
        return survivors[branch]

    def _record(
        self, branch: Branch | None, failures: Failures, sources: Sources | None, whereabouts: str
    ) -> None:
        slots, ordinals = self.members.slots(branch), self.members.tickets(branch).ordinals
        for sample, failure in sorted(failures.items()):
            error, slot, source = failure.error, int(slots[sample]), sources(sample) if sources else ""
            if slot in self.lost:
                continue
            if not isinstance(error, DataError):
                where = f"{failure.operator}: sample {slot}" + (f" ({source})" if source else "")
                raise explained(error, where, whereabouts) from error.__cause__
            error.operator = error.operator or failure.operator
            error.source = error.source or source or f"sample {ordinals[sample]} of the stream"
            if not self._tolerant:
                raise error
            self.lost[slot] = error.with_traceback(None)


def first_sources(values: Mapping[Edge, Any], edges: Iterable[Edge]) -> Sources | None:
    """The names of the samples, from the first of these values that has any."""
    for edge in edges:
        if sources := getattr(values[edge], "sources", None):
            return sources
    return None


def packed(engine: Engine, batch: Stored) -> Stored:
    """As users get it: contiguous and writable, and one array if the samples have one shape."""
    if isinstance(batch, Dense):
        if batch.array.flags.carray:
            return batch
    elif isinstance(batch, Resident) or (
        isinstance(batch, Strided) and not batch.is_uniform and batch.is_packed
    ):
        return batch
    if batch.is_uniform and len(batch) * batch.sample(0).nbytes < _WORTH_A_TAPE:
        dense = Dense(np.array(batch.stack(), order="C"), batch.layout)
        dense.sources = batch.sources
        return dense
    (copy,), failures = engine.store([batch])
    for failure in failures.values():
        raise failure.error
    return copy
