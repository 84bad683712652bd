"""What Python's operators and `feedline.math` do to nodes."""

from collections.abc import Sequence

from feedline._core.batch import Batch
from feedline._schema.operator import operator
from feedline._tape.elementwise import apply


@operator("_arithmetic")
def arithmetic(*operands: Batch, function: str) -> Batch:
    """An element-wise function of operands that broadcast."""
    return apply(function, operands, _layout(operands))


def _layout(operands: Sequence[Batch]) -> str:
    longest = max([operand.layout for operand in operands], key=len)
    for operand in operands:
        if not longest.endswith(operand.layout):
            raise ValueError(
                f"the layouts {longest!r} and {operand.layout!r} do not match: one must be the end of the "
                "other. Transpose an operand, or rename its axes with fn.reshape(x, layout=...)"
            )
    return longest if len(longest) == max([operand.ndim for operand in operands]) else ""
