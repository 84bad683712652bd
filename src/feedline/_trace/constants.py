"""Users' numbers and arrays as constant tensors."""

from typing import Any

import numpy as np

from feedline._core.enums import DALIDataType, dali_dtype, numpy_dtype

_NARROWED = {np.dtype(np.float64): np.float32}


class ScalarConstant:
    """A number with a type of its own, for arithmetic on nodes."""

    __module__ = "feedline.types"

    def __init__(self, value: Any, dtype: DALIDataType | None = None) -> None:
        if isinstance(value, ScalarConstant):
            value, dtype = value.value, value.dtype if dtype is None else dtype
        if np.ndim(value) or np.asarray(value).dtype.kind not in "biuf":
            raise TypeError(f"a ScalarConstant holds one number, not {value!r:.80}")
        self.dtype = dali_dtype(constant_array(value).dtype) if dtype is None else dtype
        kind = numpy_dtype(self.dtype).kind
        self.value = bool(value) if kind == "b" else float(value) if kind == "f" else int(value)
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
        return NotImplemented

    def __hash__(self) -> int:
        return hash((self.value, self.dtype))

    def __repr__(self) -> str:
        return f"{self.value}:{self.dtype}"

    def __getattr__(self, name: str) -> Any:
        """`.uint8()`, `.float32()` and the like give the same number in that type."""
        for dtype in DALIDataType:
            if DALIDataType.UINT8 <= dtype <= DALIDataType.BOOL and numpy_dtype(dtype).name == name:
                return lambda: ScalarConstant(self.value, dtype)
        raise AttributeError(f"a ScalarConstant has no attribute {name!r}")


def constant_array(value: Any, dtype: DALIDataType | None = None) -> np.ndarray:
    """A private, read-only copy. Python's integers become int32 if they fit, and doubles become float32."""
    if isinstance(value, ScalarConstant):
        value, dtype = value.value, value.dtype if dtype is None else dtype
    try:
        array = np.asarray(value)
    except ValueError:
        array = np.empty(0, object)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"expected a DataNode, a number or an array of numbers, not {value!r:.80}")
    if dtype is not None:
        array = array.astype(numpy_dtype(dtype))
    elif array.dtype.kind == "i" and not hasattr(value, "dtype") and (array == array.astype(np.int32)).all():
        array = array.astype(np.int32)
    else:
        array = array.astype(_NARROWED.get(array.dtype, array.dtype.newbyteorder("=")))
    array.flags.writeable = False
    return array
