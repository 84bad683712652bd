"""A pipeline's outputs: from what a graph function returns, and to what `run` returns."""

from __future__ import annotations

import numbers
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from feedline._core.batch import Stored
from feedline._core.cuda import why_no_cuda
from feedline._core.enums import DALIDataType, dali_dtype
from feedline._core.errors import OperatorValueError
from feedline._core.nested import Nested, leaves, map_leaves
from feedline._gpu.card import Card
from feedline._pipeline.configuration import Configuration
from feedline._tensors.device import on_gpu
from feedline._tensors.host import TensorListCPU
from feedline._trace.calls import as_node
from feedline._trace.scope import warn

if TYPE_CHECKING:
    from feedline._graph.nodes import Graph, Node, Output

_has_warned_of_no_gpu = False


def _is_list_of_numbers(value: Any) -> bool:
    return (
        isinstance(value, list | tuple)
        and bool(value)
        and all(isinstance(leaf, numbers.Number) for leaf in leaves(value))
    )


def make_graph(outputs: Sequence[Any], sinks: Sequence[Node]) -> Graph:
    from feedline._graph.nodes import Graph, Output

    def output(value: Any) -> Output:
        try:
            node = as_node(value)
        except TypeError as error:
            raise TypeError(f"an output of the pipeline cannot be used: {error}") from None
        return Output(node._edge, node.device)

    is_named = len(outputs) == 1 and isinstance(outputs[0], dict)
    trees = tuple(map_leaves(output, each, _is_list_of_numbers) for each in outputs)
    graph = Graph(trees[0] if is_named else trees, tuple(sinks))
    if not graph.output_edges:
        raise RuntimeError(
            "the pipeline has no outputs; return them from the graph function, or call set_outputs"
        )
    return graph


class Delivery:
    """Checks results against what the user declared, and gives them the structure of the graph's outputs."""

    def __init__(self, graph: Graph, configuration: Configuration) -> None:
        self._graph, self.count, expected = graph, len(graph.output_edges), configuration.expected_outputs
        self.dtypes = self._per_output(expected, "output_dtype", DALIDataType)
        self.ndims = self._per_output(expected, "output_ndim", int)
        self._layouts = self._per_output(expected, "output_layout", str)
        self._has_expectations = any(each is not None for each in expected.values())
        self._devices = [output.device for output in leaves(graph.outputs)]
        self._is_flat = type(graph.outputs) is tuple and graph.outputs == tuple(leaves(graph.outputs))
        self.card = _card_for(graph, configuration.gpu, configuration.settings.pin_memory)

    def _per_output(self, expected: dict[str, Any], name: str, kind: type) -> list[Any]:
        given = expected.get(name)
        values = list(given) if isinstance(given, list | tuple) else [given] * self.count
        if len(values) != self.count:
            raise OperatorValueError(f"{name} has {len(values)} entries, but there are {self.count} outputs")
        if not all(value is None or isinstance(value, kind) for value in values):
            raise TypeError(f"{name} must be a {kind.__name__} or None, or a list of such, not {given!r}")
        return values

    def _checked(self, number: int, batch: Stored) -> Stored:
        layout = self._layouts[number]
        if layout and not batch.layout and len(layout) == batch.ndim:
            batch = batch.with_layout(layout)
        for name, wanted, found in (
            ("output_dtype", self.dtypes[number], dali_dtype(batch.dtype)),
            ("output_ndim", self.ndims[number], batch.ndim),
            ("output_layout", layout, batch.layout),
        ):
            if wanted is not None and wanted != found and len(batch):
                raise OperatorValueError(f"output {number} should have {name}={wanted!s}, but has {found!s}")
        return batch

    def __call__(self, values: Sequence[Stored | Nested]) -> Any:
        delivered = map(self._output, range(self.count), values)
        return (
            tuple(delivered) if self._is_flat else map_leaves(lambda _: next(delivered), self._graph.outputs)
        )

    def _output(self, number: int, value: Stored | Nested) -> Any:
        if isinstance(value, Nested):
            return map_leaves(partial(self._output, number), value.tree)
        batch = self._checked(number, value) if self._has_expectations else value
        if self.card and self._devices[number] == "gpu":
            return on_gpu(batch, self.card.device)
        return TensorListCPU(batch)


def _card_for(graph: Graph, device_id: int | None, pins: bool) -> Card | None:
    """The GPU, if the outputs need one and there is one."""
    global _has_warned_of_no_gpu
    uploads = any(output.device == "gpu" for output in leaves(graph.outputs))
    if not uploads and not pins:
        return None
    if not (reason := why_no_cuda()):
        return Card(device_id)
    if not _has_warned_of_no_gpu:
        _has_warned_of_no_gpu = True
        lack = "outputs that are meant for a GPU stay in host memory" if uploads else "outputs are not pinned"
        warn(f"{lack}, since {reason}")
    return None
