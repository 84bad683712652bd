"""Adds choices and merges to the graph."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from feedline._core.errors import OperatorTypeError, OperatorValueError
from feedline._core.nested import leaves
from feedline._trace.calls import add_node, as_node, call, innermost_branch, operators
from feedline._trace.constants import constant_array
from feedline._trace.data_node import DataNode, why_a_node
from feedline._trace.scope import stack, users_line, within

if TYPE_CHECKING:
    from feedline._graph.nodes import Branch, Node

YES, NO = 0, 1  # the cases of a condition
FOR_ALL_SAMPLES = (
    "If it is for all samples, set it before the condition, or in a function that the branch calls"
)


def choose(condition: DataNode) -> Node:
    """The node that divides the current branch's samples by a condition. Asking twice gives the same one."""
    if stack.branch not in condition._choices:
        condition._choices[stack.branch] = call("_conditional.choose", condition, device="cpu")._edge.node
    return condition._choices[stack.branch]


def branch_of(choice: Node, case: int) -> Branch:
    from feedline._graph.nodes import Branch

    return Branch(choice, case)


def merge_nodes(choice: Node, results: Mapping[int, Any], name: str | None = None) -> DataNode:
    """One node from a node or constant for each case. The samples of other cases get arbitrary values."""
    from feedline._graph.nodes import MERGE, Node, check_visible

    nodes, branches = list(map(as_node, results.values())), [branch_of(choice, case) for case in results]
    for node, branch in zip(nodes, branches, strict=True):
        check_visible(node._edge.node, branch)
    (merged,) = add_node(
        Node(
            operators()[MERGE],
            tuple(node._edge for node in nodes),
            {},
            {},
            1,
            "gpu" if any(node.device == "gpu" for node in nodes) else "cpu",
            name,
            origin=users_line(),
            branch=choice.branch,
            merges=tuple(branches),
        )
    )
    return merged


def merge(choice: Node, results: Mapping[int, Any], what: str) -> Any:
    """As `merge_nodes`, for any values: lists, tuples and dicts part by part. What all agree on stays as it is."""
    first, *others = values = list(results.values())
    if all(_are_same(first, other) for other in others) and _is_visible(first, choice.branch):
        return first
    if any(isinstance(value, list | tuple | dict) for value in values):
        return _merge_structures(choice, results, what)
    if all(type(value) in (int, float) for value in values) and float in map(type, values):
        results = {case: float(value) for case, value in results.items()}
    for value in (value for value in values if not isinstance(value, DataNode)):
        try:
            constant_array(value)
        except TypeError:
            raise OperatorTypeError(
                f"{what} differs between the branches of the condition at {choice.origin}, so it must be a "
                f"node, a number or an array in each, not {value!r:.80}. {FOR_ALL_SAMPLES}"
            ) from None
    merged = merge_nodes(choice, results)
    if all(why_a_node(value) for value in values if isinstance(value, DataNode)):
        merged._why_a_node = (
            f". Note that {what} has become a node, since it differs between the branches of the condition at "
            f"{choice.origin}. {FOR_ALL_SAMPLES}."
        )
    return merged


def _is_visible(value: Any, branch: Branch | None) -> bool:
    from feedline._graph.nodes import is_within

    return all(
        is_within(branch, leaf._edge.node.branch) for leaf in leaves(value) if isinstance(leaf, DataNode)
    )


def _are_same(first: Any, second: Any) -> bool:
    is_plain = type(first) is type(second) and isinstance(first, int | float | str | bytes | np.generic)
    return first is second or (is_plain and first == second)


def _form(value: Any) -> str:
    if isinstance(value, dict):
        return f"a dict with the keys {sorted(value, key=repr)}"
    return (
        f"a {type(value).__name__} of {len(value)}" if isinstance(value, list | tuple) else "a single value"
    )


def _merge_structures(choice: Node, results: Mapping[int, Any], what: str) -> Any:
    first, *_ = values = list(results.values())
    if len(forms := dict.fromkeys(map(_form, values))) > 1:
        raise OperatorValueError(
            f"{what} must have the same nested structure in all branches of the condition at {choice.origin}, "
            f"but it is {' and '.join(forms)}"
        )
    keys = list(first) if isinstance(first, dict) else range(len(first))
    parts = [
        merge(choice, {case: value[key] for case, value in results.items()}, f"{what}[{key!r}]")
        for key in keys
    ]
    if all(part is value[key] for value in values for key, part in zip(keys, parts, strict=True)):
        return first
    return refilled(first, parts)


def refilled(like: list[Any] | tuple[Any, ...] | dict[Any, Any], parts: list[Any]) -> Any:
    """A collection of the same kind, with these parts in place of its own."""
    if not isinstance(like, dict):
        return type(like)(*parts) if hasattr(like, "_fields") else type(like)(parts)
    new = like.copy()
    for key, part in zip(like, parts, strict=True):
        new[key] = part
    return new


def split_batch(data: Any, /, *, predicate: Any, name: str | None = None, **common: Any) -> list[DataNode]:
    """Two batches: the samples for which `predicate` holds, and the others. `merge` puts them together again."""
    data, predicate = as_node(data), as_node(predicate)
    with within(innermost_branch([data._edge, predicate._edge])):
        choice = choose(predicate)
    parts = []
    for case in (YES, NO):
        with within(branch_of(choice, case)):
            parts.append(call("_conditional.split", data, name=name and f"{name}[{case}]", **common))
    return parts


def merge_batches(
    if_true: Any, if_false: Any, /, *, predicate: Any, name: str | None = None, **common: Any
) -> DataNode:
    """The whole batch from the two parts that `split` made with this `predicate`, or from their results."""
    results, predicate = {YES: as_node(if_true), NO: as_node(if_false)}, as_node(predicate)
    made_in = {branch.choice for node in results.values() if (branch := node._edge.node.branch)}
    choice = next((each for each in predicate._choices.values() if each in made_in), None)
    merged = merge_nodes(choice or choose(predicate), results, name)
    return call("_conditional.split", merged, **common) if common else merged
