"""A pipeline whose function runs for every batch, on real data."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn, cast

import numpy as np

from feedline._core.batch import Dense, Stored
from feedline._core.nested import Nested, map_leaves
from feedline._pipeline.configuration import Configuration
from feedline._pipeline.feeding import is_meant
from feedline._pipeline.internals import Internals, as_outputs
from feedline._pipeline.outputs import Delivery, make_graph
from feedline._pipeline.pipeline import Pipeline, internals
from feedline._tensors.device import TensorListGPU
from feedline._tensors.host import TensorListCPU, stored
from feedline._trace.calls import call
from feedline._trace.data_node import DataNode
from feedline._trace.scope import within

if TYPE_CHECKING:
    from feedline._graph.nodes import Graph, Node
    from feedline._plan.plan import Plan
    from feedline._runtime.feed import Feed
    from feedline._runtime.scheduler import Scheduler
    from feedline._runtime.stepping import Stepper
    from feedline._schema.operator import Operator


class DataNodeDebug(DataNode):
    """A node that holds its batch. Inside a branch, that is the samples which take the branch."""

    def __init__(self, node: DataNode, value: Stored | Nested) -> None:
        super().__init__(node._edge, node.device)
        self._value = value

    def get(self) -> Any:
        """The batch, as a `TensorListCPU`, or as a list, tuple or dict of them for structured samples."""
        value = self._value
        return map_leaves(TensorListCPU, value.tree if isinstance(value, Nested) else value)

    def shape(self) -> list[tuple[int, ...]]:  # type: ignore[override]
        """The samples' shapes as a list. `fn.shapes` gives them as a node."""
        return self.get().shape()

    def __repr__(self) -> str:
        return f"DataNodeDebug(name={self.name!r}, device={self.device!r}, data={self.get()!r})"


def _is_batch(value: Any) -> bool:
    if isinstance(value, list):
        return bool(value) and all(
            hasattr(each, "__dlpack__") and not isinstance(each, TensorListCPU | TensorListGPU)
            for each in value
        )
    return isinstance(value, TensorListCPU | TensorListGPU)


def debug_pipeline(function: Callable[[], Any], options: dict[str, Any]) -> Pipeline:
    pipeline = Pipeline(**options)
    pipeline._internals = _Debugging(pipeline, internals(pipeline).configuration, function)
    return pipeline


def _refuse() -> NoReturn:
    raise RuntimeError(
        "with debug=True there is no fixed graph to serialise, draw, profile or give to a Loader; "
        "turn it off for that"
    )


class _Debugging(Internals):
    """Calls `function` on the caller's thread whenever a batch is wanted."""

    _is_running = False

    def __init__(self, pipeline: Pipeline, configuration: Configuration, function: Callable[[], Any]) -> None:
        super().__init__(pipeline, configuration)
        if configuration.enable_checkpointing or configuration.on_error != "raise":
            raise ValueError(
                "debug=True cannot be combined with checkpoints, or with an on_error but 'raise'"
            )
        self._function = function
        self._fed_early: list[tuple[DataNode | str, Any, str | None]] = []  # before their nodes were made

    @property
    def has_graph(self) -> bool:
        return False

    @property
    def graph(self) -> Graph:
        _refuse()

    @property
    def plan(self) -> Plan:
        _refuse()

    def scheduler(self) -> Scheduler:
        _refuse()

    @property
    def output_count(self) -> int:
        self.discover()
        return len(self._outputs or ())

    def discover(self) -> Stepper:
        self._stepper().discover()
        return self._stepper()

    def _stepper(self) -> Stepper:
        return cast("Stepper", self.build())

    def _new_runner(self) -> Stepper:
        from feedline._runtime.stepping import Stepper

        return Stepper(self.configuration.options(), self._run_function, self._feed_late)

    def _run_function(self) -> Graph:
        self._is_running = True
        try:
            with self.pipeline, within(None):
                self._outputs = as_outputs(self._function())
                graph = make_graph(list(map(self._as_input, self._outputs)), ())
        finally:
            self._is_running = False
        self.delivery = Delivery(graph, self.configuration)
        return graph

    def adopt(self, node: Node, outputs: list[DataNode]) -> list[DataNode]:
        if not self._is_running:
            return outputs
        values = self._stepper().compute(node) or [Dense(np.empty(0, np.uint8))] * len(outputs)
        return list(map(DataNodeDebug, outputs, values))

    def operands(
        self, operator: Operator, inputs: tuple[Any, ...], arguments: dict[str, Any]
    ) -> tuple[tuple[Any, ...], dict[str, Any]]:
        if operator.prepare and "num_workers" in arguments:  # each batch would start new ones
            arguments = {**arguments, "num_workers": 0}
        per_sample = {name for name, argument in operator.arguments.items() if argument.per_sample}
        return tuple(map(self._as_input, inputs)), {
            name: self._as_input(value) if name in per_sample else value for name, value in arguments.items()
        }

    def _as_input(self, value: Any) -> Any:
        """A `TensorList` or a list of arrays is a batch."""
        if not _is_batch(value):
            return value
        batch = stored(TensorListCPU(value if isinstance(value, list) else value.as_cpu()))
        self._stepper().expect_size(len(batch), "a batch that was passed in")
        with within(None):
            return call("_given", batch=batch)

    def accept(self, wanted: DataNode | str, data: Any, layout: str | None = None) -> Callable[[], None]:
        if any(is_meant(node, wanted) for node in self._stepper().feeds) or self._stepper().taken:
            return super().accept(wanted, data, layout)
        kept = data if isinstance(data, TensorListCPU | TensorListGPU) else copy.deepcopy(data)
        return lambda: self._fed_early.append((wanted, kept, layout))

    def _feed_late(self, node: Node, feed: Feed) -> None:
        own = [each for each in self._fed_early if is_meant(node, each[0])]
        self._fed_early = [each for each in self._fed_early if not is_meant(node, each[0])]
        for _, data, layout in own:
            feed.accept(data, layout)()
