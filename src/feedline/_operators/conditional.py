"""The operators that conditionals are made of. The runtime knows which samples take each branch."""

from typing import Any

import numpy as np

from feedline._core.batch import Batch, Dense, Stored
from feedline._core.errors import refuse
from feedline._graph.nodes import CHOICE, MERGE
from feedline._schema.operator import operator
from feedline._tape import branches


def _scalars(batch: Stored, what: str) -> np.ndarray:
    if batch.ndim:
        raise ValueError(
            f"{what} must be a scalar (0-d) for each sample, not {batch.ndim}-d; pick one element, as in x[0]"
        )
    return batch.stack()


@operator(CHOICE)
def choose(selector: Stored, *, cases: tuple[int, ...] | None = None) -> Dense:
    """Each sample's case: 0 where a condition holds and 1 where it does not, or an index's entry in `cases`."""
    if cases is None:
        return Dense(_scalars(selector, "a condition") == 0)
    indices = _scalars(selector, "the index of a branch")
    refuse(
        ~((indices >= 0) & (indices < len(cases))),
        lambda sample: f"the index of a branch must be from 0 to {len(cases) - 1}, not {indices[sample]}",
    )
    return Dense(np.array(cases)[indices.astype(np.int64)])


@operator("_conditional.split", keeps_shape=True)
def enter(data: Batch) -> Batch:
    """The input, as a value of the branch that this node is in."""
    return data


@operator(MERGE)
def merge(*results: Batch, places: Any = (), count: int = 0) -> Batch:
    """Each sample's result from the branch that it took.

    The runtime passes only the results of branches that were taken, with their `places` among `count` samples.
    """
    for name, values in (
        ("type", [result.dtype for result in results]),
        ("number of axes", [result.ndim for result in results]),
        ("layout", [result.layout for result in results]),
    ):
        if len(kinds := dict.fromkeys(values)) > 1:
            raise TypeError(
                f"all branches must give one {name}, but they give {' and '.join(repr(str(kind)) for kind in kinds)}"
            )
    return branches.merge(list(map(branches.Part, places, results)), count)


@operator("_conditional.not_")
def negate(operand: Stored) -> Dense:
    """Whether a scalar is zero."""
    return Dense(_scalars(operand, "the operand of `not`") == 0)


@operator("_conditional.validate_logical")
def validate_logical(operand: Stored, *, expression_name: str, expression_side: str) -> Dense:
    """Passes on an operand of `and` or `or`, which must be a bool scalar."""
    what = f"the {expression_side} operand of `{expression_name}`"
    values = _scalars(operand, what)
    if values.dtype != np.bool_:
        raise TypeError(f"{what} must be of type bool, not {values.dtype}; compare it, as in x != 0")
    return Dense(values)
