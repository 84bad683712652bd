"""A pipeline's outputs: from what a graph function returns, and to what `run` returns."""

from __future__ import annotations

import numbers
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from feedline._core.batch import Stored
from feedline._core.enums import DALIDataType, dali_dtype
from feedline._core.errors import OperatorValueError
from feedline._core.nested import Nested, leaves, map_leaves
from feedline._gpu.card import Card, why_no_cuda
from feedline._gpu.resident import Resident
from feedline._tensors.device import TensorListGPU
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

    def __init__(
        self, graph: Graph, device_id: int | None, dtype: Any, ndim: Any, layout: Any, pins: bool = False
    ) -> None:
        self._graph, self.count = graph, len(graph.output_edges)
        self.dtypes = self._per_output("output_dtype", dtype, DALIDataType)
        self.ndims = self._per_output("output_ndim", ndim, int)
        self._layouts = self._per_output("output_layout", layout, str)
        self._has_expectations = any(each is not None for each in (dtype, ndim, layout))
        self.card = _card_for(graph, device_id, pins)

    def _per_output(self, name: str, given: Any, kind: type) -> list[Any]:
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
        numbered = enumerate(values)

        def deliver(output: Output) -> Any:
            number, value = next(numbered)

            def wrap(batch: Stored) -> TensorListCPU | TensorListGPU:
                batch = self._checked(number, batch) if self._has_expectations else batch
                if not self.card or output.device != "gpu":
                    return TensorListCPU(batch)
                given = batch if isinstance(batch, Resident) else TensorListCPU(batch)  # an empty one, say
                on_gpu = TensorListGPU(given, self.card.device)
                on_gpu._lent()
                return on_gpu

            return map_leaves(wrap, value.tree) if isinstance(value, Nested) else wrap(value)

        return map_leaves(deliver, self._graph.outputs)


def lend(outputs: Any, stream: Any) -> Any:
    """Returns the outputs, of which those on a GPU will not be overwritten while `stream` may read them."""
    if stream is not None:
        for batch in leaves(outputs):
            if isinstance(batch, TensorListGPU):
                batch._lent(stream)
    return outputs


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
