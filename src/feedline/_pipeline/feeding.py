"""Finds the external source that `feed_input` means, and gives it a batch."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from feedline._core.errors import UnknownName, explained
from feedline._trace.calls import suggestion
from feedline._trace.data_node import DataNode

if TYPE_CHECKING:
    from feedline._graph.nodes import Node
    from feedline._runtime.feed import Feed


def is_meant(node: Node, wanted: DataNode | str) -> bool:
    return node.name == wanted if isinstance(wanted, str) else node.serial == wanted._edge.node.serial


def find(feeds: Mapping[Node, Feed], wanted: DataNode | str) -> Node | None:
    """None for a node that no output needs."""
    if not isinstance(wanted, DataNode | str):
        raise TypeError(f"give the external_source to feed as a node or by name, not {wanted!r:.80}")
    for node in feeds:
        if is_meant(node, wanted):
            return node
    if isinstance(wanted, str):
        hint = suggestion(wanted, [node.name for node in feeds if node.name])
        raise UnknownName(f"no external_source that the outputs need is named {wanted!r}{hint}")
    if wanted._edge.node.operator.kind.name != "FEED":
        raise TypeError(f"only an external_source can be fed, not {wanted._edge.node.title}")
    return None


def accept(
    feeds: Mapping[Node, Feed], wanted: DataNode | str, data: Any, layout: str | None
) -> Callable[[], None]:
    """Checks the batch. Calling the result queues it."""
    if (node := find(feeds, wanted)) is None:
        return lambda: None
    try:
        return feeds[node].accept(data, layout)
    except (TypeError, ValueError, RuntimeError) as error:
        raise explained(error, f"feed_input for {node.title}") from error.__cause__
