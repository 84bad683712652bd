"""Checks a call of an operator, and adds its node to the graph."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from feedline._core.enums import DALIDataType
from feedline._core.errors import explained
from feedline._schema.aliases import OLD_ARGUMENTS
from feedline._trace.constants import ScalarConstant, constant_array
from feedline._trace.data_node import DataNode, why_a_node
from feedline._trace.flow.stand_ins import usable
from feedline._trace.scope import current_recorder, stack, users_line, warn

if TYPE_CHECKING:
    from feedline._graph.nodes import Branch, Edge, Node
    from feedline._schema.arguments import Argument
    from feedline._schema.operator import Operator

COMMON_ARGUMENTS: dict[str, Any] = {"device": None, "name": None, "seed": None, "preserve": False}


def operators() -> Mapping[str, Operator]:
    from feedline._operators.catalogue import catalogue  # brings in Numba, so not before it is needed

    return catalogue()


def suggestion(name: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(name, list(known), 1)
    return f"; did you mean {close[0]!r}?" if close else ""


def call(name: str | Operator, /, *inputs: Any, **arguments: Any) -> Any:
    """The operator's output, or a list if it has several. A list of nodes as an input makes one call each."""
    operator, origin = operators()[name] if isinstance(name, str) else name, users_line()
    inputs, arguments = tuple(map(usable, inputs)), {key: usable(value) for key, value in arguments.items()}
    try:
        if recorder := current_recorder():
            inputs, arguments = recorder.operands(operator, inputs, arguments)
        arguments = check_arguments(operator, arguments)
        sets, first, results = _input_sets(inputs), None, []
        for number, each in enumerate(sets):
            if number and arguments.get("name"):
                arguments = {**arguments, "name": f"{first and first.name}_{number}"}
            node, outputs = _add_node(operator, each, arguments, origin, first)
            first = first or node
            results.append(outputs)
    except (TypeError, ValueError) as error:
        raise explained(error, operator.title, f"The call is at {origin}.").with_traceback(None) from None
    return results if len(sets) > 1 else results[0]


def constant(value: Any, dtype: DALIDataType | None = None, layout: str = "", **common: Any) -> DataNode:
    return call("_constant", value=constant_array(value, dtype), layout=layout, **common)


def is_constant(operator: Operator) -> bool:
    return operator.name in ("constant", "_constant")


def as_node(value: Any) -> DataNode:
    return value if isinstance(value, DataNode) else constant(value)


def check_arguments(operator: Operator, given: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments under their present names, converted, and without hints and those that are None."""
    checked = {}
    for name, value in given.items():
        new_name, owners = OLD_ARGUMENTS.get(name, (None, ()))
        if operator.name in owners and name not in operator.arguments:
            advice = f"write {new_name}" if new_name else "it has no effect, so leave it out"
            warn(f"{operator.title}: the argument {name} is deprecated; {advice}", DeprecationWarning)
            if new_name is None:
                continue
            if given.get(new_name) is not None:
                raise TypeError(f"{name} is the old name of {new_name}; give only the latter")
            name = new_name
        if argument := operator.arguments.get(name):
            if value is not None and value is not DALIDataType.NO_TYPE:
                checked[name] = _converted(argument, value)
        elif name in COMMON_ARGUMENTS:
            if isinstance(value, DataNode):
                raise TypeError(f"{name} cannot be a node{why_a_node(value)}")
            if value is not None:
                checked[name] = value
        elif name not in operator.hints:
            known = [*operator.arguments, *COMMON_ARGUMENTS, *operator.hints]
            raise TypeError(f"there is no argument {name!r}{suggestion(name, known)}")
    if checked.get("device", "cpu") not in ("cpu", "gpu", "mixed"):
        raise ValueError(f"device must be 'cpu', 'gpu' or 'mixed', not {checked['device']!r}")
    return checked


def _converted(argument: Argument, value: Any) -> Any:
    try:
        if not isinstance(value, DataNode):
            return argument.convert(value.value if isinstance(value, ScalarConstant) else value)
        if argument.per_sample:
            return value
        raise TypeError(
            f"{argument.name} cannot differ from sample to sample; give {argument.wanted}, not a node"
        )
    except TypeError as error:
        raise TypeError(f"{error}{why_a_node(value)}") from None


def _input_sets(inputs: Sequence[Any]) -> list[list[Any]]:
    inputs = list(inputs)
    while inputs and inputs[-1] is None:
        inputs.pop()
    columns = [
        list(each)
        if isinstance(each, list | tuple) and any(isinstance(part, DataNode) for part in each)
        else [each]
        for each in inputs
    ]
    if len(lengths := {len(column) for column in columns} - {1}) > 1:
        raise ValueError(f"lists of inputs must have one length, not {sorted(lengths)}")
    return [[column[number % len(column)] for column in columns] for number in range(max(lengths, default=1))]


def _check_counts(operator: Operator, inputs: Sequence[Any], arguments: Mapping[str, Any]) -> None:
    least = sum(each.is_required for each in operator.inputs)
    most = len(inputs) if any(each.is_variadic for each in operator.inputs) else len(operator.inputs)
    if not least <= len(inputs) <= most:
        names = ", ".join(each.name for each in operator.inputs) or "none"
        advice = "; arguments go by keyword" if len(inputs) > most else ""
        raise TypeError(f"got {len(inputs)} positional inputs, but its inputs are: {names}{advice}")
    for argument in operator.arguments.values():
        if argument.is_required and argument.name not in arguments:
            raise TypeError(f"the argument {argument.name} is missing; give {argument.wanted}")


def innermost_branch(edges: Sequence[Edge]) -> Branch | None:
    """Where a node with these inputs runs: in the current branch, or a deeper one that an input belongs to."""
    from feedline._graph.nodes import check_visible, is_within

    branch = stack.branch
    for edge in edges:
        if is_within(edge.node.branch, branch):
            branch = edge.node.branch
        check_visible(edge.node, branch)
    return branch


def add_node(node: Node) -> list[DataNode]:
    """Tells the current pipeline of a new node, and returns its outputs."""
    from feedline._graph.nodes import Edge

    device = "cpu" if node.device == "cpu" else "gpu"
    outputs = [DataNode(Edge(node, slot), device) for slot in range(node.output_count)]
    recorder = current_recorder()
    return recorder.adopt(node, outputs) if recorder else outputs


def _add_node(
    operator: Operator,
    inputs: Sequence[Any],
    arguments: Mapping[str, Any],
    origin: str,
    draws_like: Node | None,
) -> tuple[Node, Any]:
    from feedline._graph.nodes import Node
    from feedline._schema.operator import INPUT_COUNT

    _check_counts(operator, inputs, arguments)
    nodes = [as_node(each) for each in inputs]
    own = {name: value for name, value in arguments.items() if name not in COMMON_ARGUMENTS}
    declared = operator.outputs
    made = declared(operator.defaults | own | {INPUT_COUNT: len(nodes)}) if callable(declared) else declared
    names, count = (made, len(made)) if isinstance(made, tuple) else ((), made)
    edges = tuple(each._edge for each in nodes)
    argument_edges = {name: value._edge for name, value in own.items() if isinstance(value, DataNode)}
    is_source = operator.kind.name in ("READER", "FEED") or is_constant(operator)
    seed = int(arguments.get("seed", -1))
    node = Node(
        operator,
        edges,
        {name: value for name, value in own.items() if not isinstance(value, DataNode)},
        argument_edges,
        count,
        device=arguments.get("device") or ("gpu" if any(each.device == "gpu" for each in nodes) else "cpu"),
        name=arguments.get("name"),
        seed=seed if seed >= 0 else None,
        preserve=bool(arguments.get("preserve")),
        origin=origin,
        draws_like=draws_like,
        branch=None
        if is_source and not argument_edges
        else innermost_branch([*edges, *argument_edges.values()]),
    )
    outputs = add_node(node)
    why = why_a_node([each for each in inputs if isinstance(each, DataNode)])
    for output in outputs:
        output._why_a_node = why
    if names:
        return node, dict(zip(names, outputs, strict=True))
    return node, outputs[0] if count == 1 else outputs or None
