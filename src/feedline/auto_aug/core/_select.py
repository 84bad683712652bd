"""Applying a different function to each sample."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from feedline._trace.data_node import DataNode
from feedline._trace.flow.conversion import converted
from feedline._trace.flow.forks import switch


def select(
    ops: Sequence[Callable[..., Any]], selected_op_idx: DataNode | int, *op_args: Any, **op_kwargs: Any
) -> Any:
    """`ops[selected_op_idx](*op_args, **op_kwargs)`, with an index for each sample."""
    if not ops:
        raise ValueError("select needs at least one operation to choose from")
    cases = [partial(converted(op), *op_args, **op_kwargs) for op in ops]
    return (
        switch(selected_op_idx, cases)
        if isinstance(selected_op_idx, DataNode)
        else cases[int(selected_op_idx)]()
    )
