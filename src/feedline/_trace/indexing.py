"""Turns what users write in brackets, and their unpacking of nodes, into operators' arguments."""

from __future__ import annotations

import dis
import operator
from dataclasses import dataclass
from types import FrameType
from typing import Any

from feedline._trace.calls import call
from feedline._trace.constants import ScalarConstant
from feedline._trace.data_node import DataNode
from feedline._trace.scope import warn


@dataclass(frozen=True)
class NewAxis:
    """In an index, `newaxis` adds an axis of length 1, and `newaxis("C")` also names it in the layout."""

    name: str | None = None

    def __call__(self, name: str | None = None) -> NewAxis:
        if name is not None and not isinstance(name, str):
            raise TypeError(f"the name of a new axis must be a string of one letter, not {name!r}")
        if name is not None and len(name) != 1:
            raise ValueError(f"the name of a new axis must be one letter, not {name!r}")
        return NewAxis(name)


newaxis = NewAxis()


def subscript(node: DataNode, key: Any) -> DataNode:
    """`node[key]`. The subscript operator describes the form that it wants the key in."""
    inputs: list[DataNode] = []
    items = tuple(_item(each, inputs) for each in (key if isinstance(key, tuple) else (key,)))
    if items.count(("rest",)) > 1:
        raise IndexError("an index can have only one ellipsis (...)")
    if len({bool(item[1]) for item in items if item[0] == "new"}) > 1:
        raise ValueError("give a name to all new axes, or to none")
    return call("_subscript", node, *inputs, key=items, device=node.device)


def _item(index: Any, inputs: list[DataNode]) -> tuple[Any, ...]:
    if index is None:
        warn("as in DALI, None in an index means `:`; to add an axis, write feedline.newaxis")
        index = slice(None)
    if isinstance(index, slice):
        parts = (index.start, index.stop, index.step)
        start, stop, step = (None if part is None else _number(part, inputs) for part in parts)
        if step == 0:
            raise ValueError("the step of a slice cannot be zero")
        return "slice", start, stop, step
    if isinstance(index, NewAxis):
        return "new", index.name or ""
    if isinstance(index, str):
        return "name", index
    return ("rest",) if index is Ellipsis else ("at", _number(index, inputs))


def _number(index: Any, inputs: list[DataNode]) -> int | str:
    if isinstance(index, DataNode):
        inputs.append(index)
        return "input"
    try:
        return int(operator.index(index.value if isinstance(index, ScalarConstant) else index))
    except TypeError:
        raise TypeError(f"an index must be an integer or a node, not {index!r:.80}") from None


def unpack(node: DataNode, caller: FrameType) -> list[DataNode]:
    """`a, b = node`. Only the run knows a sample's length, so the caller's assignment gives the count."""
    for instruction in dis.get_instructions(caller.f_code):
        if (
            instruction.offset == caller.f_lasti
            and instruction.opname == "UNPACK_SEQUENCE"
            and instruction.arg
        ):
            parts = call("_unpack", node, count=instruction.arg)
            return parts if isinstance(parts, list) else [parts]
    raise TypeError(
        "a DataNode is not iterable, since its length is known only when the pipeline runs; "
        "unpack it into a fixed number of names (a, b = node), or index it (node[0])"
    )
