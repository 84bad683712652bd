"""Changes of the element type."""

import numpy as np

from feedline._core.batch import Batch
from feedline._schema.operator import Outline, operator
from feedline._tape import elementwise


@operator("cast", keeps_shape=True)
def cast(data: Batch, *, dtype: np.dtype) -> Batch:
    """Converts to `dtype`. Halves round away from zero, and integers that do not fit saturate."""
    return elementwise.cast(data, dtype)


@operator("cast_like", keeps_shape=True)
def cast_like(data: Batch, type_like: Outline) -> Batch:
    """Converts the first input to the type of the second, as `cast` does."""
    return elementwise.cast(data, type_like.dtype)
