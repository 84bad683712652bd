"""Users' numbers and arrays as constant tensors."""

from enum import Enum
from typing import Any

import numpy as np

from feedline._core.enums import ENUM_TYPES, DALIDataType, dali_dtype, numpy_dtype
from feedline._core.rounding import saturate


class ScalarConstant:
    """A number with a type of its own, for arithmetic on nodes."""

    __module__ = "feedline.types"
    value: Any
    dtype: DALIDataType

    def __init__(self, value: Any, dtype: DALIDataType | None = None) -> None:
        if isinstance(value, ScalarConstant):
            value, dtype = value.value, value.dtype if dtype is None else dtype
        if getattr(value, "shape", None) == (1,):
            value = value[0]
        if isinstance(value, Enum) or np.ndim(value) or np.asarray(value).dtype.kind not in "biuf":
            raise TypeError(f"a ScalarConstant holds one number, not {value!r:.80}")
        self.dtype = dali_dtype(constant_array(value).dtype) if dtype is None else dtype
        numpy_type = numpy_dtype(self.dtype)
        kind = numpy_type.kind
        self.value = bool(value) if kind == "b" else float(value) if kind == "f" else int(value)
        if kind in "iu" and not np.iinfo(numpy_type).min <= self.value <= np.iinfo(numpy_type).max:
            raise OverflowError(f"the constant {self.value} is out of range for {numpy_type}")
        self.shape: list[int] = []

    def __bool__(self) -> bool:
        return bool(self.value)

    def __int__(self) -> int:
        return int(self.value)

    def __float__(self) -> float:
        return float(self.value)

    def __eq__(self, other: object) -> Any:
        if isinstance(other, ScalarConstant):
            return (self.value, self.dtype) == (other.value, other.dtype)
        return self.value == other if isinstance(other, int | float) else NotImplemented

    def __hash__(self) -> int:
        return hash(self.value)

    def __repr__(self) -> str:
        return f"{self.value}:{self.dtype}"

    def __getattr__(self, name: str) -> Any:
        """`.uint8()`, `.float32()` and the like give the same number in that type."""
        for dtype in DALIDataType:
            if DALIDataType.UINT8 <= dtype <= DALIDataType.BOOL and numpy_dtype(dtype).name == name:
                return lambda: ScalarConstant(self.value, dtype)
        raise AttributeError(f"a ScalarConstant has no attribute {name!r}")


def constant_array(value: Any, dtype: DALIDataType | None = None) -> np.ndarray:
    """A private, read-only copy. Doubles become float32, and 64-bit integers 32-bit ones if they fit.

    Only a `dtype`, or an integer that is a NumPy scalar, keeps 64 bits regardless.
    """
    if isinstance(value, ScalarConstant):
        value, dtype = value.value, value.dtype if dtype is None else dtype
    try:
        array = np.asarray(value)
    except ValueError:
        array = np.empty(0, object)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"expected a DataNode, a number or an array of numbers, not {value!r:.80}")
    wanted = array.dtype.newbyteorder("=")
    if dtype is not None:
        wanted = numpy_dtype(DALIDataType.INT32 if dtype in ENUM_TYPES else dtype)
    elif wanted.itemsize >= 8:
        narrow, is_numpy_scalar = np.dtype(f"{wanted.kind}4"), hasattr(value, "dtype") and not array.ndim
        if wanted.kind == "f" or (not is_numpy_scalar and (array == array.astype(narrow)).all()):
            wanted = narrow
    array = saturate(array, wanted)
    array.flags.writeable = False
    return array
