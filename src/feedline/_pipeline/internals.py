"""What lies behind a `Pipeline`, and is its interface for the layers above. They get it from `internals`."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar, cast

from feedline._pipeline import feeding
from feedline._pipeline.api_check import ApiCheck
from feedline._pipeline.checkpoints import check_fit, describe
from feedline._pipeline.configuration import Configuration
from feedline._pipeline.outputs import Delivery, make_graph
from feedline._pipeline.stored import dump_checkpoint
from feedline._trace.data_node import DataNode

if TYPE_CHECKING:
    from feedline._graph.nodes import Graph, Node
    from feedline._plan.plan import Plan
    from feedline._runtime.intake import Setup
    from feedline._runtime.job import Result
    from feedline._runtime.runner import Runner
    from feedline._runtime.scheduler import Scheduler
    from feedline._schema.operator import Operator

T = TypeVar("T")

_PLACEHOLDERS: set[object] = set()


def placeholder(method: T) -> T:
    """Marks a method that is there only to be overridden."""
    _PLACEHOLDERS.add(method)
    return method


class Internals:
    """It does not keep its pipeline alive, so that the threads of one that is dropped end at once."""

    delivery: Delivery  # once it is built

    def __init__(self, pipeline: Any, configuration: Configuration) -> None:
        self._pipeline, self.configuration = weakref.ref(pipeline), configuration
        self.api_check = ApiCheck()
        self.loaded_epochs = 0  # where the next Loader of this pipeline starts
        self.built: Runner | None = None
        self._outputs: tuple[Any, ...] | None = None
        self._sinks: list[Node] = []
        self._graph: Graph | None = None
        self._building = threading.RLock()  # another thread may be the first to feed an input
        self._is_closed = False

    def __reduce__(self) -> tuple[Any, ...]:
        """As in DALI, a subclass can be sent to another process until its `define_graph` has run."""
        if type(self) is not Internals or self._outputs or self._sinks or self._graph:
            raise TypeError(
                "a pipeline that has a graph cannot be pickled or copied, nor can what holds one. Make it in "
                "the process that uses it, or use serialize(); to save its place, use checkpoint() or a "
                "Loader's state_dict()"
            )
        return Internals, (self.pipeline, self.configuration)

    @property
    def pipeline(self) -> Any:
        return self._pipeline()

    # While operators are called

    @property
    def gpu(self) -> int | None:
        return self.configuration.gpu

    def operands(
        self, operator: Operator, inputs: tuple[Any, ...], arguments: dict[str, Any]
    ) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """Sees each call's inputs and arguments before they are checked."""
        return inputs, arguments

    def adopt(self, node: Node, outputs: list[DataNode]) -> list[DataNode]:
        """Hears of each node that is made while this is the current pipeline."""
        if node.preserve or not node.operator.is_pure:
            self.add_sink(node)
        return outputs

    def add_sink(self, node: Node) -> None:
        self._sinks.append(node)

    # The graph

    def set_outputs(self, outputs: tuple[Any, ...]) -> None:
        if self.built is not None:
            raise RuntimeError("the outputs cannot be changed once the pipeline is built")
        self._outputs, self._graph = outputs, None

    def define(self, function: Callable[[], Any]) -> None:
        """Takes for the outputs what a graph function returns."""
        with self.pipeline:
            self.pipeline.set_outputs(*as_outputs(function()))

    @property
    def has_graph(self) -> bool:
        return bool(self._graph or self._outputs) or self._overridden("define_graph") is not None

    @property
    def graph(self) -> Graph:
        """Debug mode has none, and says so."""
        if self._graph is None:
            if self._outputs is None:
                self.define(self.pipeline.define_graph)
            with self.pipeline:
                self._graph = make_graph(self._outputs or (), self._sinks)
        return self._graph

    def use_graph(self, graph: Graph) -> None:
        """Gives a pipeline this graph. If it was built, it starts afresh."""
        if self.built is not None:
            self.built.close()
        self._graph, self.built = graph, None

    @property
    def output_count(self) -> int:
        return len(self.graph.outputs)

    # Building

    def build(self) -> Runner:
        """Only the first call does anything."""
        if self._is_closed:
            raise RuntimeError("the pipeline is closed")
        if self.built is None:
            with self._building:
                self.built = self.built or self._new_runner()
            self.pipeline.start_py_workers()
        return self.built

    def scheduler(self) -> Scheduler:
        """As `build`, for what debug mode cannot do."""
        return cast("Scheduler", self.build())

    @property
    def plan(self) -> Plan:
        """Also of a pipeline that is closed."""
        return cast("Scheduler", self.built or self.build()).plan

    def _new_runner(self) -> Runner:
        from feedline._runtime.scheduler import Scheduler

        graph, checkpoint = self.graph, self.configuration.checkpoint
        self.delivery = Delivery(graph, self.configuration)
        scheduler = Scheduler(graph, replace(self.configuration.options(), card=self.delivery.card))
        if checkpoint is not None:
            check_fit(checkpoint, scheduler)
            scheduler.restore(checkpoint["state"])
        return scheduler

    def discover(self) -> Runner:
        """As `build`, once its readers and `delivery` are known."""
        return self.build()

    def close(self) -> None:
        self._is_closed = True
        if self.built is not None:
            self.built.close()

    # Running

    @property
    def iter_setup(self) -> Setup:
        """The user's own, if there is one."""
        return self._overridden("iter_setup")

    def _overridden(self, name: str) -> Any:
        method = getattr(self._pipeline(), name)
        return None if getattr(method, "__func__", None) in _PLACEHOLDERS else method

    def accept(self, wanted: DataNode | str, data: Any, layout: str | None = None) -> Callable[[], None]:
        """Checks a batch for an external source. Calling the result queues it."""
        return feeding.accept(self.build().feeds, wanted, data, layout)

    def feed_together(self, inputs: dict[str, Any]) -> None:
        """All or none, since a batch left in one queue would meet the next call's batch in another."""
        puts, runner = [self.accept(name, data) for name, data in inputs.items()], self.build()
        if not runner.in_flight and not self.iter_setup:
            for node, feed in runner.feeds.items():
                if node.name not in inputs:
                    feed.is_ready(needed=True)
        for put in puts:
            put()

    def fill(self) -> None:
        """Starts batches until the prefetch queue is full."""
        self.build().fill(self.iter_setup)

    def take(self, finish: Callable[[Result], T], skip_empty: bool = True) -> T:
        """What `finish` makes of the next batch. See `Runner.take`."""
        return self.build().take(finish, self.iter_setup, skip_empty)

    def deliver(self, result: Result) -> Any:
        """A batch as `Pipeline.run` gives it."""
        return self.delivery(result.outputs or [])

    def snapshot(self) -> Callable[[dict[str, Any]], bytes]:
        """Notes the place cheaply. The result makes the checkpoint, with any further entries in it."""
        if not self.configuration.enable_checkpointing:
            raise RuntimeError("checkpoints need a pipeline that was made with enable_checkpointing=True")
        scheduler = self.scheduler()
        if scheduler.is_dictated:
            raise RuntimeError("a Loader decides what this pipeline reads; save its state_dict() instead")
        state, fixed = scheduler.snapshot(), describe(scheduler)
        return lambda more: dump_checkpoint({**fixed, "state": state(), **more})


def as_outputs(returned: Any) -> tuple[Any, ...]:
    if isinstance(returned, list | tuple):
        return tuple(returned)
    return () if returned is None else (returned,)
