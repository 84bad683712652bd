"""Computes one batch: runs the stages of a plan on its tickets."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from feedline._core.batch import Batch, Dense, Sources, Stored, Strided
from feedline._core.errors import DataError, SampleErrors, explained
from feedline._core.nested import Nested, map_leaves
from feedline._core.settings import Settings
from feedline._core.tickets import Tickets
from feedline._graph.nodes import Edge, Node
from feedline._plan.plan import Plan, Stage
from feedline._runtime.chains import Chain, refuse_nested
from feedline._runtime.crew import Crew
from feedline._runtime.order import Reader
from feedline._runtime.per_frame import call_per_frame, has_frame_arguments
from feedline._schema.context import Context
from feedline._schema.operator import Kind
from feedline._tape.deferred import Deferred
from feedline._tape.workers import Failure, Stopped

Value = Batch | Nested
_WORTH_A_TAPE = 1 << 18  # bytes; less is copied sooner than a worker wakes


@dataclass(frozen=True)
class Program:
    """A plan with its readers opened."""

    plan: Plan
    readers: Mapping[Node, Reader]
    settings: Settings


class Fed(NamedTuple):
    """What the feeds give to one batch."""

    batches: dict[Edge, Value]
    bad: dict[int, DataError]  # samples that are lost from the start, by index


class _NothingLeft(Exception):
    pass


class Evaluation:
    """With `tolerant`, samples that raise `DataError` leave the batch and are listed in `lost`."""

    def __init__(self, program: Program, crew: Crew, tickets: Tickets, fed: Fed, tolerant: bool) -> None:
        self._program, self._crew, self._tickets, self._tolerant = program, crew, tickets, tolerant
        self._values: dict[Edge, Any] = dict(fed.batches)
        self._bad = {index: Failure(error, "") for index, error in fed.bad.items() if index < len(tickets)}
        self.slots = np.arange(len(tickets))  # where the samples that are left stood at first
        self.lost: dict[int, DataError] = {}
        self.doing = ""

    def run(self) -> list[Stored | Nested] | None:
        """The outputs, or None if no sample is left."""
        if not len(self._tickets):
            return None
        try:
            if self._bad:
                self._lose(self._bad, None)
            for stage in self._program.plan.stages:
                self._run_stage(stage)
            return self._outputs()
        except _NothingLeft:
            return None
        finally:
            self._values.clear()

    def _run_stage(self, stage: Stage) -> None:
        node, values = stage.nodes[0], self._values
        self.doing = node.title
        if deferred := [edge for edge in stage.stores if isinstance(values[edge], Deferred)]:
            self._store(deferred)
        if node.operator.kind is Kind.SAMPLES:
            self._run_chain(stage)
        else:
            results = self._run_node(node)
            for edge in stage.keeps:
                values[edge] = results[edge.slot]
        for edge in stage.frees:
            del values[edge]

    def _sources(self, edges: Sequence[Edge]) -> Sources | None:
        for edge in edges:
            if sources := getattr(self._values[edge], "sources", None):
                return sources
        return None

    def _run_node(self, node: Node) -> Sequence[Value]:
        while True:
            context = self._context(node)
            try:
                results = self._call(node, context)
            except SampleErrors as failed:
                failures = {sample: Failure(error, node.title) for sample, error in failed.errors.items()}
                self._lose(failures, context.sources, node.whereabouts)
            except Stopped:
                raise
            except Exception as error:
                raise explained(error, node.title, node.whereabouts) from error.__cause__
            else:
                break
        for result in results:
            if isinstance(result, Batch):
                result.sources = result.sources or context.sources
            if isinstance(result, Deferred):
                result.operator = result.operator or node.title
        return results

    def _context(self, node: Node) -> Context:
        program, crew = self._program, self._crew
        reader = program.plan.reader_of.get(node)
        return Context(
            self._tickets,
            program.plan.seeds.get(node, 0),
            crew.engine,
            program.settings,
            crew.shared,
            node.title,
            self._sources(node.inputs),
            program.readers[reader].table.identity if reader else "",
        )

    def _call(self, node: Node, context: Context) -> Sequence[Value]:
        values = self._values
        refuse_nested(node, values)
        if node.argument_inputs and node.operator.kind is Kind.BATCH and has_frame_arguments(node, values):
            return call_per_frame(node, context, values, partial(self._apply, node))
        given = {name: values[edge] for name, edge in node.argument_inputs.items()}
        return self._apply(node, context, [values[edge] for edge in node.inputs], given)

    def _apply(
        self, node: Node, context: Context, inputs: Sequence[Value], given: Mapping[str, Stored]
    ) -> Sequence[Value]:
        operator = node.operator
        columns = {name: operator.arguments[name].column(batch) for name, batch in given.items()}
        if operator.kind is Kind.READER:
            reader = self._program.readers[node]
            positions = reader.positions(self._tickets)
            context.sources = lambda sample: reader.table.source(int(positions[sample]))
            return reader.table.read(context, positions, **columns)
        arguments = {**node.arguments, **columns}
        results = operator.function(*([context, *inputs] if operator.takes_context else inputs), **arguments)
        return results if isinstance(results, tuple | list) else (results,)

    def _run_chain(self, stage: Stage) -> None:
        chain, engine = Chain(stage, self._values, len(self._tickets)), self._crew.engine
        tape = engine.tape(len(self._tickets))
        tape.operator = " > ".join(node.title for node in stage.nodes)
        tape.sources = self._sources(stage.reads)
        failures = engine.workers.map(chain.run_sample, tape)
        if failures:
            failures = {
                sample: Failure(each.error, chain.last_node[sample].title)
                for sample, each in failures.items()
            }
            survivors = self._lose(failures, tape.sources, chain.last_node[min(failures)].whereabouts)
            chain.keep(survivors)
        self._values.update(chain.results(self._values))

    def _store(self, edges: Sequence[Edge]) -> None:
        sources = self._sources(edges)
        if failures := self._compute(edges):
            self._lose(failures, sources)

    def _compute(self, edges: Sequence[Edge]) -> dict[int, Failure]:
        stored, failures = self._crew.engine.store([self._values[edge] for edge in edges])
        self._values.update(zip(edges, stored, strict=True))
        return failures

    def _lose(
        self, failures: dict[int, Failure], sources: Sources | None, whereabouts: str = ""
    ) -> np.ndarray:
        """Raises the first error that cannot be tolerated, or takes the samples out. Returns the others."""
        self._record(failures, sources, whereabouts)
        deferred = [edge for edge, value in self._values.items() if isinstance(value, Deferred)]
        if deferred and len(failures) < len(self._tickets):
            more = {
                sample: each for sample, each in self._compute(deferred).items() if sample not in failures
            }
            self._record(more, self._sources(deferred), "")
            failures = failures | more
        survivors = np.delete(np.arange(len(self._tickets)), list(failures))
        self._tickets, self.slots = self._tickets.take(survivors), self.slots[survivors]
        if not len(survivors):
            raise _NothingLeft
        self._values.update({edge: value.take(survivors) for edge, value in self._values.items()})
        return survivors

    def _record(self, failures: dict[int, Failure], sources: Sources | None, whereabouts: str) -> None:
        for sample, failure in sorted(failures.items()):
            error, slot, source = failure.error, int(self.slots[sample]), sources(sample) if sources else ""
            if not isinstance(error, DataError):
                where = f"{failure.operator}: sample {slot}" + (f" ({source})" if source else "")
                raise explained(error, where, whereabouts) from error.__cause__
            error.operator = error.operator or failure.operator
            error.source = error.source or source or f"sample {self._tickets.ordinals[sample]} of the stream"
            if not self._tolerant:
                raise error
            self.lost[slot] = error.with_traceback(None)

    def _outputs(self) -> list[Stored | Nested]:
        edges, values = self._program.plan.outputs, self._values
        self.doing = "the outputs"
        if deferred := [edge for edge in dict.fromkeys(edges) if isinstance(values[edge], Deferred)]:
            self._store(deferred)
        return [map_value(self._packed, values[edge]) for edge in edges]

    def _packed(self, batch: Stored) -> Stored:
        return packed(batch, self._crew)


def map_value(function: Callable[[Any], Stored], value: Any) -> Stored | Nested:
    return (
        Nested(map_leaves(function, value.tree), value.count)
        if isinstance(value, Nested)
        else function(value)
    )


def packed(batch: Stored, crew: Crew) -> Stored:
    """As users get it: contiguous and writable, and one array if the samples have one shape."""
    if isinstance(batch, Dense):
        if batch.array.flags.c_contiguous and batch.array.flags.writeable:
            return batch
    elif isinstance(batch, Strided) and not batch.is_uniform and batch.is_packed:
        return batch
    if batch.is_uniform and len(batch) * batch.sample(0).nbytes < _WORTH_A_TAPE:
        dense = Dense(np.array(batch.stack(), order="C"), batch.layout)
        dense.sources = batch.sources
        return dense
    (copy,), failures = crew.engine.store([batch])
    for failure in failures.values():
        raise failure.error
    return copy
