"""The stand-in for a batch while a graph is defined."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from feedline._graph.nodes import Edge


class DataNode:
    """An operator's output. Pass it to other operators, or return it from the graph."""

    __module__ = "feedline.data_node"

    def __init__(self, edge: Edge, device: str) -> None:
        self._edge, self.device = edge, device

    @property
    def name(self) -> str:
        node, slot = self._edge
        name = node.name or f"__{node.operator.class_name}_{node.serial}"
        return name if node.output_count == 1 else f"{name}[{slot}]"

    def gpu(self) -> DataNode:
        """The same data, to land on the GPU."""
        return DataNode(self._edge, "gpu")

    def cpu(self) -> DataNode:
        """The same data, to land in host memory."""
        return DataNode(self._edge, "cpu")

    def __repr__(self) -> str:
        return f"DataNode(name={self.name!r}, device={self.device!r})"

    def __bool__(self) -> bool:
        raise TypeError("a DataNode has a value only when the pipeline runs, so it cannot decide an `if`")
