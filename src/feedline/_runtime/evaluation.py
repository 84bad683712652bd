"""Computes one batch: runs the stages of a plan on its tickets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from feedline._core.batch import Batch, Sources, Stored
from feedline._core.errors import DataError, SampleErrors, explained
from feedline._core.nested import Nested, leaves, map_value
from feedline._core.settings import Settings
from feedline._core.tickets import Tickets
from feedline._gpu.card import Card
from feedline._gpu.outputs import land
from feedline._graph.nodes import CHOICE, Edge, Node
from feedline._plan.plan import Plan, Stage
from feedline._runtime.chains import Chain, refuse_nested
from feedline._runtime.crew import Crew
from feedline._runtime.draws import Draws, needs_only_tickets
from feedline._runtime.order import Reader
from feedline._runtime.per_frame import call_per_frame, has_frame_arguments
from feedline._runtime.values import NothingLeft, Value, Values, first_sources, packed
from feedline._schema.context import Context
from feedline._schema.operator import Kind
from feedline._tape.deferred import Deferred
from feedline._tape.workers import Failure, Stopped

_SAMPLES, _READER = Kind.SAMPLES, Kind.READER  # looking up a member of an enum is slow
_SEVERAL = tuple, list


@dataclass(frozen=True)
class Program:
    """A plan with its readers opened."""

    plan: Plan
    readers: Mapping[Node, Reader]
    settings: Settings
    card: Card | None = None

    @cached_property
    def draws(self) -> dict[Node, Draws]:
        return {node: Draws() for node in self.plan.computed if needs_only_tickets(node)}


class Fed(NamedTuple):
    """What the feeds give to one batch."""

    batches: dict[Edge, Value]
    bad: dict[int, DataError]  # samples that are lost from the start, by index


class Evaluation:
    """Most operators only plan, and leave a deferred batch in `values`. Storing one is what runs the kernels."""

    doing = ""  # for the message of a stall

    def __init__(
        self, program: Program, crew: Crew, tickets: Tickets, fed: Fed, tolerant: bool, waits: bool = True
    ) -> None:
        """Unless it `waits`, the outputs may still be `values.unfinished`."""
        self._program, self._crew, self._bad, self._waits = program, crew, fed.bad, waits
        self.values = Values(tickets, crew.engine, tolerant)
        self.values.update(fed.batches)

    @property
    def slots(self) -> np.ndarray:
        """Where the samples that are left stood at first."""
        return self.values.members.slots(None)

    @property
    def errors(self) -> list[DataError]:
        """Of the samples that were lost, in their order."""
        return [error for _, error in sorted(self.values.lost.items())]

    def run(self) -> list[Stored | Nested] | None:
        """The outputs, or None if no sample is left."""
        if not (count := len(self.slots)):
            return None
        meter = self._crew.engine.meter
        is_timed = meter.own.weight
        try:
            if bad := {index: Failure(error, "") for index, error in self._bad.items() if index < count}:
                self.values.lose(None, bad, None)
            for stage in self._program.plan.stages:
                if self.run_stage(stage) and is_timed:
                    meter.planned(self.doing)
            self.doing = "the outputs"
            return self._outputs()
        except NothingLeft:
            return None
        finally:
            self.values.clear()

    # Stages

    def run_stage(self, stage: Stage) -> bool:
        """False if no sample takes its branch."""
        node, values = stage.nodes[0], self.values
        self.doing, branch = node.title, node.branch
        if stage.stores and (branch is None or branch in values.members):
            values.store(stage.stores)
        if is_taken := branch is None or branch in values.members:  # storing may have lost its last sample
            if node.operator.kind is _SAMPLES:
                self._run_chain(stage)
            elif results := self._draw(node) if node in self._program.draws else self._run_node(node):
                if node.operator.name == CHOICE:
                    values.members.divide(node, results[0].stack())
                for edge in stage.keeps:
                    values[edge] = results[edge.slot]
        for edge in stage.frees:
            values.pop(edge, None)
        return is_taken

    def _run_chain(self, stage: Stage) -> None:
        """Plain operators, on the workers."""
        branch, values, engine = stage.nodes[0].branch, self.values, self._crew.engine
        seen, count = values.seen_from(branch, stage.reads), len(values.members.slots(branch))
        chain, tape = Chain(stage, seen, count), engine.tape(count)
        tape.operator = " > ".join(node.title for node in stage.nodes)
        tape.sources = first_sources(seen, stage.reads)
        if failed := engine.workers.map(chain.run_sample, tape):
            failures = {at: Failure(each.error, chain.last_node[at].title) for at, each in failed.items()}
            survivors = values.lose(branch, failures, tape.sources, chain.last_node[min(failed)].whereabouts)
            if not len(survivors):
                return
            chain.keep(survivors)
            seen = values.seen_from(branch, stage.reads)
        values.update(chain.results(seen))

    def _draw(self, node: Node) -> Sequence[Any]:
        program, tickets = self._program, self.values.members.tickets(None)
        return program.draws[node].take(program.plan.seeds[node], tickets, partial(self._run_node, node))

    def _run_node(self, node: Node, tickets: Tickets | None = None) -> Sequence[Any]:
        """An operator on batches. It is called again for as long as samples fail in it."""
        values = self.values
        while True:
            seen = {} if node.merges else values.seen_from(node.branch, node.edges)
            sources = None if node.merges else first_sources(seen, node.inputs)
            context = self._context(node, sources, tickets or values.members.tickets(node.branch))
            try:
                results = self._merge(node) if node.merges else self._call(node, context, seen)
            except SampleErrors as failed:
                failures = {sample: Failure(error, node.title) for sample, error in failed.errors.items()}
                survivors = values.lose(node.branch, failures, context.sources, node.whereabouts)
                if not len(survivors):
                    return ()
                if failed.results is not None:
                    return [each.take(survivors) for each in _labelled(failed.results, node, context)]
            except Stopped:
                raise
            except Exception as error:
                raise explained(error, node.title, node.whereabouts) from error.__cause__
            else:
                return _labelled(results, node, context)

    # Calls of operators

    def _context(self, node: Node, sources: Sources | None, tickets: Tickets) -> Context:
        program, crew = self._program, self._crew
        reader = program.plan.reader_of.get(node)
        return Context(
            tickets,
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
        values, members, results, places = self.values, self.values.members, [], []
        refuse_nested(node, values)
        for branch, edge in zip(node.merges, node.inputs, strict=True):
            if branch in members and edge in values:
                results.append(values.seen_from(branch, [edge])[edge])
                places.append(members.places(branch, node.branch))
        if not results:  # all samples have left by a `return`, so none will ask for this
            return ()
        return (node.operator.function(*results, places=places, count=len(members.slots(node.branch))),)

    def _call(self, node: Node, context: Context, seen: Mapping[Edge, Any]) -> Sequence[Value]:
        if node.edges:
            refuse_nested(node, seen)
        given = {}
        if node.argument_inputs:
            if node.operator.kind is not _READER and has_frame_arguments(node, seen):
                return call_per_frame(node, context, seen, partial(self._apply, node))
            given = {name: seen[edge] for name, edge in node.argument_inputs.items()}
        return self._apply(node, context, list(map(seen.__getitem__, node.inputs)), given)

    def _apply(
        self, node: Node, context: Context, inputs: Sequence[Value], given: Mapping[str, Stored]
    ) -> Sequence[Value]:
        operator, columns = node.operator, {}
        for name, batch in given.items():
            columns[name] = operator.arguments[name].column(batch)
        if operator.kind is _READER:
            return self._program.readers[node].read(context, columns)
        operands = (context, *inputs) if operator.takes_context else inputs
        results = operator.function(*operands, **node.arguments, **columns)
        return results if isinstance(results, _SEVERAL) else (results,)

    # Outputs

    def _outputs(self) -> list[Stored | Nested]:
        if self._program.card:
            outputs = self._landed(self._program.card)
        else:
            edges = self._program.plan.outputs
            # Timing a batch and finding stand-ins both need it finished.
            waits = self._waits or bool(self._crew.engine.meter.own.weight or self.values.lost)
            self.values.store(dict.fromkeys(edges), whole=True, waits=waits)
            outputs = [self.values[edge] for edge in edges]
        pack = partial(packed, self._crew.engine)
        return [map_value(pack, output) for output in outputs]

    def _landed(self, card: Card) -> list[Stored | Nested]:
        """The outputs, where some go to a GPU or into pinned memory."""
        values, pins = self.values, self._program.settings.pin_memory
        outputs = list(leaves(self._program.plan.graph.outputs))
        landing = [each for each in dict.fromkeys(outputs) if pins or each.device == "gpu"]
        plain = [each for each in dict.fromkeys(outputs) if each not in landing]
        values.store([each.edge for each in plain], whole=True)
        sources = first_sources(values, [each.edge for each in landing])
        wanted = [(values[each.edge], each.device) for each in landing]
        landed, failures = land(wanted, card, self._crew.engine, sources)
        results = dict(zip(landing, landed, strict=True)) | {each: values[each.edge] for each in plain}
        if failures:
            values.clear()
            survivors = values.lose(None, failures, sources)
            results = {output: value.take(survivors) for output, value in results.items()}
        return [results[each] for each in outputs]


def _labelled(results: Sequence[Any], node: Node, context: Context) -> Sequence[Any]:
    """Gives batches the names of their samples and of their operator, for later errors."""
    for result in results:
        if isinstance(result, Batch):
            result.sources = result.sources or context.sources
            if isinstance(result, Deferred):
                result.operator = result.operator or node.title
    return results
