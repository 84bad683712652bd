"""Debug mode: the graph is defined anew for every batch, and each node is computed as soon as it is made."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import TypeVar

import numpy as np

from feedline._core.batch import Stored
from feedline._core.nested import Nested, map_value
from feedline._core.tickets import Tickets
from feedline._graph.nodes import Edge, Graph, Node, Output, check_visible
from feedline._plan.plan import Stage, make_plan, node_seeds
from feedline._runtime.evaluation import Evaluation, Fed, Program
from feedline._runtime.feed import Feed
from feedline._runtime.feeds.opening import open_feed
from feedline._runtime.intake import Setup
from feedline._runtime.job import Result
from feedline._runtime.options import Options
from feedline._runtime.order import Reader, open_reader
from feedline._runtime.runner import Runner
from feedline._runtime.values import packed
from feedline._schema.operator import Kind

T = TypeVar("T")


class Stepper(Runner):
    """`define` runs the user's function, which must `compute` its nodes. `on_open` hears of each new feed.

    A reader or source is opened once, and recognised in later batches by the line that calls it.
    """

    def __init__(
        self, options: Options, define: Callable[[], Graph], on_open: Callable[[Node, Feed], None]
    ) -> None:
        super().__init__(options)
        self._define, self._on_open = define, on_open
        self._first_made: dict[tuple[object, ...], Node] = {}
        self._iteration, self._is_wanted, self._is_exhausted = 0, False, False
        self._early: Result | None = None
        self._hire(drivers=0)

    @property
    def in_flight(self) -> int:
        return int(self._is_wanted and not self._is_exhausted)

    def fill(self, setup: Setup) -> None:
        """Nothing is computed before it is asked for."""
        self._is_wanted = True

    def discover(self) -> None:
        """Computes the first batch ahead of time, for questions about the graph."""
        if not self._iteration:
            self._early = self._next_result()

    def take(self, finish: Callable[[Result], T], setup: Setup, skip_empty: bool) -> T:
        """The user's function cannot be resumed, so here an interrupt does cost the batch."""
        self.taken += 1
        result, self._early = self._early, None
        return finish(result or self._next_result())

    def reset(self) -> None:
        if self._is_exhausted:
            self._is_exhausted = False
            for feed in self.feeds.values():
                feed.reset()

    def _next_result(self) -> Result:
        if self._is_exhausted:
            raise StopIteration
        if self.crew.is_inherited:
            self._hire(drivers=0)
        self._called_readers: dict[Node, Reader] = {}  # by this batch's nodes; the plan grows with them too
        self._program = Program(make_plan(Graph(()), 0), self._called_readers, self.options.settings)
        self._computed: dict[Node, None] = {}
        self._calls: Counter[tuple[object, ...]] = Counter()
        self._start(self.options.batch_size)
        try:
            edges = self._define().output_edges
        except StopIteration:
            self._is_exhausted = True
            raise
        finally:
            self._iteration += not self._is_exhausted
        outputs = []
        for edge in edges:
            check_visible(edge.node, None)
            outputs.append(self.compute(edge.node)[edge.slot])
        self.crew.engine.pool.tick()
        return Result(outputs, self._tickets, self._evaluation.slots, np.zeros(len(self._tickets), bool))

    def _start(self, count: int) -> None:
        self._tickets = Tickets(np.arange(count) + self._iteration * self.options.batch_size)
        self._evaluation = Evaluation(self._program, self.crew, self._tickets, Fed({}, {}), tolerant=False)

    def compute(self, node: Node) -> list[Stored | Nested]:
        """The node's outputs. There are none if no sample takes its branch."""
        edges = tuple(node.outputs)
        if node not in self._computed:
            for needed in node.needs:  # it may have been made outside the function
                self.compute(needed)
            if node.operator.kind is Kind.FEED:
                self._pull(node, edges)
            else:
                self._prepare(node)
                self._evaluation.run_stage(Stage((node,), node.edges, (), edges, ()))
                self._evaluation.values.store(edges, whole=True)
            self._computed[node] = None
        values = self._evaluation.values
        for edge in filter(values.__contains__, edges):
            values[edge] = map_value(partial(packed, self.crew.engine), values[edge])
        return [values[edge] for edge in edges if edge in values]

    def _original(self, node: Node) -> Node:
        call = node.operator, node.name, node.origin
        self._calls[call] += 1
        return self._first_made.setdefault((*call, self._calls[call]), node)

    def _prepare(self, node: Node) -> None:
        plan = self._program.plan
        if node.operator.is_random:
            plan.seeds.update(node_seeds([*plan.seeds, node], self.options.seed))
        if node.operator.kind is Kind.READER:
            if (first := self._original(node)) not in self.readers:
                self.readers[first] = open_reader(first, self.options.batch_size, plan.seeds[node])
            self._called_readers[node], plan.reader_of[node] = self.readers[first], node
        elif node.inputs and node.inputs[0].node in plan.reader_of:
            plan.reader_of[node] = plan.reader_of[node.inputs[0].node]

    def _pull(self, node: Node, edges: tuple[Edge, ...]) -> None:
        if (first := self._original(node)) not in self.feeds:
            graph = Graph(tuple(Output(Edge(first, edge.slot), "cpu") for edge in edges))
            self.feeds[first] = open_feed(first, make_plan(graph, 0), self.options)
            self.feeds[first].start_workers()
            self._on_open(first, self.feeds[first])
        self.feeds[first].is_ready(needed=True)
        pulled = self.feeds[first].pull(self.options.patience())
        for error in pulled.bad.values():
            raise error
        self.expect_size(len(pulled.batches[0]), f"{node.title} at {node.origin}")
        self._evaluation.values.update(zip(edges, pulled.batches, strict=True))

    def expect_size(self, count: int, what: str) -> None:
        """The first data to come in decides the size of this batch."""
        if count != len(self._tickets):
            if self._computed:
                raise RuntimeError(
                    f"{what} gave {count} samples, but the operators before it ran on {len(self._tickets)}. "
                    "In debug mode, a source of shorter batches must come first"
                )
            self._start(count)
