"""A pipeline whose function runs for every batch, on real data."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from feedline._core.batch import Dense, Stored
from feedline._core.nested import Nested, map_leaves
from feedline._pipeline.outputs import Delivery, make_graph
from feedline._pipeline.pipeline import Pipeline, is_meant
from feedline._tensors.device import TensorListGPU
from feedline._tensors.host import TensorListCPU
from feedline._trace.calls import call
from feedline._trace.data_node import DataNode
from feedline._trace.scope import within

if TYPE_CHECKING:
    from feedline._graph.nodes import Graph, Node
    from feedline._runtime.feed import Feed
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


class DebugPipeline(Pipeline):
    """Calls `function` on the caller's thread whenever a batch is wanted."""

    _scheduler: Stepper | None
    _is_running = False

    def __init__(self, function: Callable[[], Any], **options: Any) -> None:
        super().__init__(**options)
        if self._enable_checkpointing or self._on_error != "raise":
            raise ValueError(
                "debug=True cannot be combined with checkpoints, or with an on_error but 'raise'"
            )
        self._function = function
        self._fed_early: list[tuple[DataNode | str, Any, str | None]] = []  # before their nodes were made

    def _stepper(self) -> Stepper:
        self.build()
        assert self._scheduler
        return self._scheduler

    def _make_scheduler(self) -> Stepper:
        from feedline._runtime.stepping import Stepper

        return Stepper(self._scheduler_options(), self._run_function, self._feed_late)

    def _run_function(self) -> Graph:
        self._is_running = True
        try:
            with self, within(None):
                returned = self._function()
                self._outputs = tuple(returned) if isinstance(returned, list | tuple) else (returned,)
                graph = make_graph([] if returned is None else list(map(self._as_input, self._outputs)), ())
        finally:
            self._is_running = False
        self._deliver = Delivery(graph, self._gpu, *self._expected_outputs)
        return graph

    def _traced(self) -> Graph:
        raise RuntimeError(
            "with debug=True there is no fixed graph to serialise, draw, profile or give to a Loader; "
            "turn it off for that"
        )

    def _repr_svg_(self) -> None:
        return None

    def explain(self) -> None:
        self._traced()

    def _adopt(self, node: Node, outputs: list[DataNode]) -> list[DataNode]:
        if not self._is_running:
            return outputs
        values = self._stepper().compute(node) or [Dense(np.empty(0, np.uint8))] * len(outputs)
        return list(map(DataNodeDebug, outputs, values))

    def _operands(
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
        batch = TensorListCPU(value if isinstance(value, list) else value.as_cpu())._batch
        self._stepper().expect_size(len(batch), "a batch that was passed in")
        with within(None):
            return call("_given", batch=batch)

    def _accept(self, wanted: DataNode | str, data: Any, layout: str | None = None) -> Callable[[], None]:
        if any(is_meant(node, wanted) for node in self._stepper().feeds) or self._stepper().taken:
            return super()._accept(wanted, data, layout)
        kept = data if isinstance(data, TensorListCPU | TensorListGPU) else copy.deepcopy(data)
        return lambda: self._fed_early.append((wanted, kept, layout))

    def _feed_late(self, node: Node, feed: Feed) -> None:
        own = [each for each in self._fed_early if is_meant(node, each[0])]
        self._fed_early = [each for each in self._fed_early if not is_meant(node, each[0])]
        for _, data, layout in own:
            feed.accept(data, layout)()

    def reader_meta(self, name: str | None = None) -> dict[str, Any]:
        self._stepper().discover()
        return super().reader_meta(name)

    def output_dtype(self) -> list[Any]:
        self._stepper().discover()
        return super().output_dtype()

    def output_ndim(self) -> list[Any]:
        self._stepper().discover()
        return super().output_ndim()

    @property
    def num_outputs(self) -> int:
        self._stepper().discover()
        return len(self._outputs or ())
