"""The operators that conditionals are made of, for use by hand."""

from typing import Any as _Any

from feedline._trace.calls import call as _call
from feedline._trace.data_node import DataNode as _DataNode
from feedline._trace.flow.branches import merge_batches as merge
from feedline._trace.flow.branches import split_batch as split

__all__ = ["merge", "not_", "split", "validate_logical"]


def not_(operand: _Any, /, **arguments: _Any) -> _DataNode:
    """Whether each sample, a scalar, is zero."""
    return _call("_conditional.not_", operand, **arguments)


def validate_logical(operand: _Any, /, **arguments: _Any) -> _DataNode:
    """Passes on a bool scalar, and refuses anything else as an operand of `expression_name`."""
    return _call("_conditional.validate_logical", operand, **arguments)
