"""Graphs and their argument values as JSON. Reading one runs no code that it names but the operators'."""

import base64
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from feedline._core import enums
from feedline._core.nested import map_leaves
from feedline._graph.nodes import Branch, Edge, Graph, Node, Output
from feedline._schema.operator import Operator

_ENUMS = {kind.__name__: kind for kind in (enums.DALIDataType, enums.DALIImageType, enums.DALIInterpType)}


def encode(value: Any) -> Any:
    """Whatever JSON lacks becomes an object with one key, which says what it is."""
    if type(value).__name__ in _ENUMS:
        return {type(value).__name__: int(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, tuple | range):
        return list(map(encode, value))
    if isinstance(value, list):
        return {"list": list(map(encode, value))}
    if isinstance(value, dict):
        return {"dict": [[encode(key), encode(part)] for key, part in value.items()]}
    if isinstance(value, np.dtype):
        return {"dtype": value.name}
    if isinstance(value, np.ndarray | np.generic) and value.dtype in enums.ELEMENT_TYPES:
        data = np.asarray(value, value.dtype.newbyteorder("<")).tobytes()
        return {"array": [value.dtype.name, value.shape, base64.b64encode(data).decode()]}
    if isinstance(value, _Place):
        return {"output": [value.node, value.slot, value.device]}
    if hasattr(value, "tolist") and not isinstance(value, np.ndarray | np.generic):  # a framework's tensor
        return encode(np.asarray(value))
    if isinstance(value, np.ndarray) and value.dtype.kind == "U":
        return encode(value.tolist())
    raise TypeError(f"a {type(value).__name__} cannot be stored")


def decode(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(decode, value))
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    return _ENUMS[kind](content) if kind in _ENUMS else _DECODERS[kind](content)


def _dtype(name: str) -> np.dtype:
    return enums.numpy_dtype(enums.dali_dtype(name))


def _array(content: list[Any]) -> np.ndarray:
    name, shape, data = content
    return np.frombuffer(base64.b64decode(data), _dtype(name).newbyteorder("<")).reshape(shape)


class _Place:
    """An output, by the number of its node."""

    def __init__(self, node: int, slot: int, device: str) -> None:
        self.node, self.slot, self.device = node, slot, device


_DECODERS: dict[str, Callable[[Any], Any]] = {
    "list": lambda content: list(map(decode, content)),
    "dict": lambda content: {decode(key): decode(part) for key, part in content},
    "dtype": _dtype,
    "array": _array,
    "output": lambda content: _Place(*content),
}


def graph_to_json(graph: Graph, arguments_of: Callable[[Node], Mapping[str, Any]]) -> dict[str, Any]:
    numbers = {node: number for number, node in enumerate(graph.nodes())}
    streams: dict[Node, int] = {}

    def branch_to_json(branch: Branch) -> list[int]:
        return [numbers[branch.choice], branch.case]

    def node_to_json(node: Node) -> dict[str, Any]:
        arguments = {}
        for name, value in arguments_of(node).items():
            try:
                arguments[name] = encode(value)
            except TypeError as error:
                raise TypeError(
                    f"{node.title}: {name} is Python's own: {error}. {node.whereabouts}"
                ) from None
        first = streams.setdefault(node.draws_like or node, numbers[node])
        return {
            "operator": node.operator.name,
            "inputs": [[numbers[edge.node], edge.slot] for edge in node.inputs],
            "arguments": arguments,
            "argument_inputs": {
                name: [numbers[edge.node], edge.slot] for name, edge in node.argument_inputs.items()
            },
            "outputs": node.output_count,
            "device": node.device,
            "name": node.name,
            "seed": node.seed,
            "draws_like": None if first == numbers[node] else first,
            **({"branch": branch_to_json(node.branch)} if node.branch else {}),
            **({"merges": list(map(branch_to_json, node.merges))} if node.merges else {}),
        }

    outputs = map_leaves(
        lambda each: _Place(numbers[each.edge.node], each.edge.slot, each.device), graph.outputs
    )
    return {
        "nodes": list(map(node_to_json, numbers)),
        "outputs": encode(outputs),
        "sinks": [numbers[node] for node in graph.sinks],
    }


def graph_from_json(content: Mapping[str, Any], operators: Mapping[str, Operator]) -> Graph:
    nodes: list[Node] = []

    def edge(number: int, slot: int) -> Edge:
        if not 0 <= slot < nodes[number].output_count:
            raise ValueError(f"node {number} has no output {slot}")
        return Edge(nodes[number], slot)

    def branch(number: int, case: int) -> Branch:
        return Branch(nodes[number], int(case))

    for number, stored in enumerate(content["nodes"]):
        if (operator := operators.get(stored["operator"])) is None:
            raise ValueError(f"this version of feedline has no operator {stored['operator']!r}")
        nodes.append(
            Node(
                operator,
                tuple(edge(*each) for each in stored["inputs"]),
                {
                    name: operator.arguments[name].convert(decode(value))
                    for name, value in stored["arguments"].items()
                },
                {name: edge(*each) for name, each in stored["argument_inputs"].items()},
                int(stored["outputs"]),
                stored["device"],
                stored["name"],
                stored["seed"],
                origin=f"node {number} of a serialised pipeline",
                draws_like=None if stored["draws_like"] is None else nodes[stored["draws_like"]],
                branch=branch(*stored["branch"]) if "branch" in stored else None,
                merges=tuple(branch(*each) for each in stored.get("merges", ())),
            )
        )
    outputs = map_leaves(
        lambda each: Output(edge(each.node, each.slot), each.device), decode(content["outputs"])
    )
    return Graph(outputs, tuple(nodes[number] for number in content["sinks"]))
