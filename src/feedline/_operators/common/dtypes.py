"""The element types that operators default to, and fill values of any type."""

import numpy as np

from feedline._schema.arguments import Column

BYTE, INT, INT64, FLOAT = np.dtype(np.uint8), np.dtype(np.int32), np.dtype(np.int64), np.dtype(np.float32)


def c_cast(numbers: Column[float], dtype: np.dtype) -> np.ndarray:
    """Cuts fractions off and lets integers wrap, so that -1 fills uint8 with 255."""
    with np.errstate(all="ignore"):
        values = np.asarray(numbers, np.float64 if dtype == np.float64 or dtype.kind != "f" else np.float32)
        return (values.astype(np.int64) if dtype.kind in "iu" else values).astype(dtype)
