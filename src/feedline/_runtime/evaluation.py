"""Computes one batch: runs the stages of a plan on its tickets."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from feedline._core.batch import Batch, Dense, Sources, Stored, Strided
from feedline._core.errors import DataError, SampleErrors, explained
from feedline._core.nested import Nested, leaves, map_value
from feedline._core.settings import Settings
from feedline._core.tickets import Tickets
from feedline._gpu.card import Card
from feedline._gpu.outputs import land
from feedline._gpu.resident import Resident
from feedline._graph.nodes import CHOICE, Branch, Edge, Node
from feedline._plan.plan import Plan, Stage
from feedline._runtime.chains import Chain, refuse_nested
from feedline._runtime.crew import Crew
from feedline._runtime.members import Members
from feedline._runtime.order import Reader
from feedline._runtime.per_frame import call_per_frame, has_frame_arguments
from feedline._schema.context import Context
from feedline._schema.operator import Kind
from feedline._tape.branches import Merged, narrow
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
    card: Card | None = None


class Fed(NamedTuple):
    """What the feeds give to one batch."""

    batches: dict[Edge, Value]
    bad: dict[int, DataError]  # samples that are lost from the start, by index


class _NothingLeft(Exception):
    pass


class Evaluation:
    """With `tolerant`, samples that raise `DataError` leave the batch and are listed in `lost`.

    A value holds the samples of its node's branch. Nothing runs, and nothing is held, for an empty branch.
    """

    def __init__(self, program: Program, crew: Crew, tickets: Tickets, fed: Fed, tolerant: bool) -> None:
        self._program, self._crew, self._tolerant = program, crew, tolerant
        self.values: dict[Edge, Any] = dict(fed.batches)
        self._bad = {index: Failure(error, "") for index, error in fed.bad.items() if index < len(tickets)}
        self._members = Members(tickets)
        self.lost: dict[int, DataError] = {}
        self.doing = ""

    @property
    def slots(self) -> np.ndarray:
        """Where the samples that are left stood at first."""
        return self._members.slots(None)

    def run(self) -> list[Stored | Nested] | None:
        """The outputs, or None if no sample is left."""
        if not len(self.slots):
            return None
        try:
            if self._bad:
                self._lose(None, self._bad, None)
            for stage in self._program.plan.stages:
                self.run_stage(stage)
                if self.doing:
                    self._crew.engine.meter.planned(self.doing)
                    self.doing = ""
            return self._outputs()
        except _NothingLeft:
            return None
        finally:
            self.values.clear()

    def run_stage(self, stage: Stage) -> None:
        node, values = stage.nodes[0], self.values
        if node.branch in self._members:
            self.doing = node.title
            self.store(stage.stores)
        if node.branch not in self._members:  # storing may have lost its last sample
            pass
        elif node.operator.kind is Kind.SAMPLES:
            self._run_chain(stage)
        elif results := self._run_node(node):
            if node.operator.name == CHOICE:
                self._members.divide(node, results[0].stack())
            for edge in stage.keeps:
                values[edge] = results[edge.slot]
        for edge in stage.frees:
            values.pop(edge, None)

    def _seen_from(self, branch: Branch | None, edges: Iterable[Edge]) -> Mapping[Edge, Any]:
        """The values of these edges, for the samples of a branch."""
        if branch is None:
            return self.values
        seen = {}
        for edge in edges:
            value = seen[edge] = self.values[edge]
            if edge.node.branch != branch:
                places = self._members.places(branch, edge.node.branch)
                seen[edge] = value.take(places) if isinstance(value, Nested) else narrow(value, places)
        return seen

    def _run_node(self, node: Node) -> Sequence[Any]:
        while True:
            values = {} if node.merges else self._seen_from(node.branch, node.edges)
            context = self._context(node, None if node.merges else _sources(values, node.inputs))
            try:
                results = self._merge(node) if node.merges else self._call(node, context, values)
            except SampleErrors as failed:
                failures = {sample: Failure(error, node.title) for sample, error in failed.errors.items()}
                survivors = self._lose(node.branch, failures, context.sources, node.whereabouts)
                if node.branch not in self._members:
                    return ()
                if failed.results is not None:
                    for result in failed.results:
                        result.sources = context.sources
                    return [result.take(survivors) for result in failed.results]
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

    def _context(self, node: Node, sources: Sources | None) -> Context:
        program, crew = self._program, self._crew
        reader = program.plan.reader_of.get(node)
        return Context(
            self._members.tickets(node.branch),
            program.plan.seeds.get(node, 0),
            crew.engine,
            program.settings,
            crew.shared,
            node.title,
            sources,
            program.readers[reader].table.identity if reader else "",
            node.device,
        )

    def _merge(self, node: Node) -> Sequence[Value]:
        refuse_nested(node, self.values)
        members, results, places = self._members, [], []
        for branch, edge in zip(node.merges, node.inputs, strict=True):
            if branch in members and edge in self.values:
                results.append(self._seen_from(branch, [edge])[edge])
                places.append(members.places(branch, node.branch))
        if not results:  # all samples have left by a `return`, so none will ask for this
            return ()
        return (node.operator.function(*results, places=places, count=len(members.slots(node.branch))),)

    def _call(self, node: Node, context: Context, values: Mapping[Edge, Any]) -> Sequence[Value]:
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
            positions = reader.positions(context.tickets)
            context.sources = lambda sample: reader.table.source(int(positions[sample]))
            return reader.table.read(context, positions, **columns)
        arguments = {**node.arguments, **columns}
        results = operator.function(*([context, *inputs] if operator.takes_context else inputs), **arguments)
        return results if isinstance(results, tuple | list) else (results,)

    def _run_chain(self, stage: Stage) -> None:
        branch, engine = stage.nodes[0].branch, self._crew.engine
        values, count = self._seen_from(branch, stage.reads), len(self._members.slots(branch))
        chain, tape = Chain(stage, values, count), engine.tape(count)
        tape.operator = " > ".join(node.title for node in stage.nodes)
        tape.sources = _sources(values, stage.reads)
        failures = engine.workers.map(chain.run_sample, tape)
        if failures:
            failures = {
                sample: Failure(each.error, chain.last_node[sample].title)
                for sample, each in failures.items()
            }
            survivors = self._lose(branch, failures, tape.sources, chain.last_node[min(failures)].whereabouts)
            if not len(survivors):
                return
            chain.keep(survivors)
            values = self._seen_from(branch, stage.reads)
        self.values.update(chain.results(values))

    def _deferred(self, edges: Iterable[Edge]) -> dict[Branch | None, list[Edge]]:
        found: dict[Branch | None, list[Edge]] = {}
        for edge in edges:
            if isinstance(self.values.get(edge), Deferred):
                found.setdefault(edge.node.branch, []).append(edge)
        return found

    def store(self, edges: Sequence[Edge], whole: bool = False) -> None:
        """Computes those that are deferred. With `whole`, a result shares no memory with other values."""
        for branch, deferred in self._deferred(edges).items():
            sources = _sources(self.values, deferred)
            if failures := self._compute(deferred, whole):
                self._lose(branch, failures, sources)
                return  # losing has stored all the others

    def _compute(self, edges: Sequence[Edge], whole: bool = False) -> dict[int, Failure]:
        batches, completions = [self.values[edge] for edge in edges], {}
        for number, batch in enumerate(batches):
            if isinstance(batch, Merged) and not whole:
                batches[number], completions[number] = batch.remaining_work()
        stored, failures = self._crew.engine.store(batches)
        for number, complete in completions.items():
            stored[number] = complete(stored[number])
        self.values.update(zip(edges, stored, strict=True))
        return failures

    def _lose(
        self,
        branch: Branch | None,
        failures: dict[int, Failure],
        sources: Sources | None,
        whereabouts: str = "",
    ) -> np.ndarray:
        """Raises the first error that cannot be tolerated, or takes the samples out of the batch.

        `failures` counts the samples of `branch`, and so does the result, which lists those that are left.
        """
        self._record(branch, failures, sources, whereabouts)
        if not set(self.slots.tolist()) <= self.lost.keys():
            for owner, deferred in self._deferred(self.values).items():
                self._record(owner, self._compute(deferred), _sources(self.values, deferred), "")
        survivors = self._members.remove(list(self.lost))
        if None not in self._members:
            raise _NothingLeft
        for edge, value in list(self.values.items()):
            if edge.node.branch in self._members:
                self.values[edge] = value.take(survivors[edge.node.branch])
            else:
                del self.values[edge]
        return survivors[branch]

    def _record(
        self, branch: Branch | None, failures: dict[int, Failure], sources: Sources | None, whereabouts: str
    ) -> None:
        slots, ordinals = self._members.slots(branch), self._members.tickets(branch).ordinals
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

    def _outputs(self) -> list[Stored | Nested]:
        edges = self._program.plan.outputs
        self.doing = "the outputs"
        if self._program.card:
            return self._landed_outputs(self._program.card)
        self.store(list(dict.fromkeys(edges)), whole=True)
        return [map_value(self._packed, self.values[edge]) for edge in edges]

    def _landed_outputs(self, card: Card) -> list[Stored | Nested]:
        """As `_outputs`, where some go to a GPU or into pinned memory."""
        outputs, pins = list(leaves(self._program.plan.graph.outputs)), self._program.settings.pin_memory
        landing = [each for each in dict.fromkeys(outputs) if pins or each.device == "gpu"]
        plain = [each for each in dict.fromkeys(outputs) if each not in landing]
        self.store([each.edge for each in plain], whole=True)
        sources = _sources(self.values, [each.edge for each in landing])
        wanted = [(self.values[each.edge], each.device) for each in landing]
        landed, failures = land(wanted, card, self._crew.engine, sources)
        results = dict(zip(landing, landed, strict=True)) | {each: self.values[each.edge] for each in plain}
        if failures:
            self.values.clear()
            survivors = self._lose(None, failures, sources)
            results = {output: value.take(survivors) for output, value in results.items()}
        return [map_value(self._packed, results[each]) for each in outputs]

    def _packed(self, batch: Stored) -> Stored:
        return batch if isinstance(batch, Resident) else packed(batch, self._crew)


def _sources(values: Mapping[Edge, Any], edges: Iterable[Edge]) -> Sources | None:
    for edge in edges:
        if sources := getattr(values[edge], "sources", None):
            return sources
    return None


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
