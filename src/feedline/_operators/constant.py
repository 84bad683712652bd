"""Constant tensors."""

import math
from typing import Any

import numpy as np

from feedline._core.batch import Dense, Stored
from feedline._core.rounding import saturate
from feedline._operators.common.axes import checked_layout
from feedline._schema.context import Context
from feedline._schema.operator import operator


@operator("_constant")
def repeat(context: Context, *, value: Any, layout: str = "") -> Dense:
    """The same array for every sample."""
    if value.ndim:
        return Dense(np.broadcast_to(value, (context.size, *value.shape)), layout)
    return Dense(value.repeat(context.size))  # quicker than broadcasting


@operator("constant")
def constant(
    context: Context,
    *,
    fdata: tuple[float, ...] | None = None,
    idata: tuple[int, ...] | None = None,
    shape: tuple[int, ...] | None = None,
    dtype: np.dtype | None = None,
    layout: str = "",
) -> Dense:
    """The floats of `fdata` or the integers of `idata`, for every sample. `types.Constant` is handier.

    They are arranged in `shape`, which a single number fills.
    """
    if (fdata is None) == (idata is None):
        raise ValueError("give either fdata or idata")
    values = np.array(fdata) if idata is None else np.array(idata, np.int64)
    values = saturate(values, np.dtype("f4" if idata is None else "i4") if dtype is None else dtype)
    if shape is not None:
        if min(shape, default=0) < 0 or values.size not in (1, math.prod(shape)):
            raise ValueError(f"{values.size} values do not fill shape={list(shape)}")
        values = np.broadcast_to(values[0], shape) if values.size == 1 else values.reshape(shape)
    return repeat(context, value=values, layout=checked_layout(layout, values.ndim, "layout"))


@operator("_given")
def given(*, batch: Any) -> Stored:
    """A batch that was passed to an operator in debug mode."""
    return batch
