from typing import Any

import numpy as np

from feedline._core.batch import Dense
from feedline._schema.context import Context
from feedline._schema.operator import operator


@operator("_constant")
def constant(context: Context, *, value: Any, layout: str = "") -> Dense:
    """The same array for every sample."""
    return Dense(np.broadcast_to(value, (context.size, *value.shape)), layout)
