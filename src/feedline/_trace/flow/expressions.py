"""What rewritten expressions do. On Python's own values, they do just what Python would."""

from collections.abc import Callable
from typing import Any

from feedline._trace.calls import call
from feedline._trace.data_node import DataNode
from feedline._trace.flow.branches import choose
from feedline._trace.flow.forks import trace_cases

Lazy = Callable[[], Any]


def negate(operand: Any) -> Any:
    return call("_conditional.not_", operand) if isinstance(operand, DataNode) else not operand


def pick(condition: Any, if_true: Lazy, if_false: Lazy) -> Any:
    if isinstance(condition, DataNode):
        return trace_cases(choose(condition), (if_true, if_false), "the value of the expression")
    return if_true() if condition else if_false()


def logical(name: str, left: Any, right: Lazy) -> Any:
    """`and` or `or`. The right side runs only for the samples that the left one does not decide."""
    if not isinstance(left, DataNode):
        return (left and right()) if name == "and" else (left or right())

    def checked(operand: Any, side: str) -> DataNode:
        return call("_conditional.validate_logical", operand, expression_name=name, expression_side=side)

    first = checked(left, "left")
    cases = (lambda: checked(right(), "right")), (lambda: first)
    return pick(first, *(cases if name == "and" else cases[::-1]))


def own_locals(variables: dict[str, Any]) -> dict[str, Any]:
    """`locals()` without those that rewriting has added."""
    return {name: value for name, value in variables.items() if name.isidentifier()}
