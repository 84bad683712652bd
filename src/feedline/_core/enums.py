"""Enumerations of the public API, with DALI's names and numbers."""

from enum import Enum, IntEnum

import numpy as np
from numpy.typing import DTypeLike


class _Named(IntEnum):
    def __str__(self) -> str:
        return f"{type(self).__name__}.{self.name}"

    def __bool__(self) -> bool:
        return True  # as in DALI, where `if dtype:` tells UINT8 from None


class DALIDataType(_Named):
    """The type of a tensor's elements."""

    NO_TYPE = -1
    UINT8 = 0
    UINT16 = 1
    UINT32 = 2
    UINT64 = 3
    INT8 = 4
    INT16 = 5
    INT32 = 6
    INT64 = 7
    FLOAT16 = 8
    FLOAT = 9
    FLOAT64 = 10
    BOOL = 11
    STRING = 12
    FEATURE = 17
    IMAGE_TYPE = 20
    DATA_TYPE = 21
    INTERP_TYPE = 22
    TENSOR_LAYOUT = 23
    PYTHON_OBJECT = 24

    def __call__(self) -> str:
        """A tensor's `dtype` was once a method, and programs still write `np.dtype(tensor.dtype())`."""
        return numpy_dtype(self).str


class DALIInterpType(_Named):
    """A resampling filter."""

    INTERP_NN = 0
    INTERP_LINEAR = 1
    INTERP_CUBIC = 2
    INTERP_LANCZOS3 = 3
    INTERP_TRIANGULAR = 4
    INTERP_GAUSSIAN = 5


class DALIImageType(_Named):
    """A colour space."""

    RGB = 0
    BGR = 1
    GRAY = 2
    YCbCr = 3
    ANY_DATA = 4


class PipelineAPIType(_Named):
    """A way of running a pipeline."""

    BASIC = 0
    ITERATOR = 1
    SCHEDULED = 2


CPU_ONLY_DEVICE_ID = -99999

# Tuning hints for DALI's executor.
StreamPolicy = Enum("StreamPolicy", "SINGLE PER_BACKEND PER_OPERATOR UNSPECIFIED")
OperatorConcurrency = Enum("OperatorConcurrency", "NONE BACKEND FULL UNSPECIFIED")

ENUM_TYPES = (DALIDataType.DATA_TYPE, DALIDataType.IMAGE_TYPE, DALIDataType.INTERP_TYPE)  # held as int32
_NUMPY_TYPES = {
    member: np.dtype("float32" if member is DALIDataType.FLOAT else member.name.lower())
    for member in DALIDataType
    if DALIDataType.UINT8 <= member <= DALIDataType.BOOL
}
_DALI_TYPES = {dtype: member for member, dtype in _NUMPY_TYPES.items()}
ELEMENT_TYPES = frozenset(_DALI_TYPES)


def numpy_dtype(dtype: DALIDataType) -> np.dtype:
    if dtype not in _NUMPY_TYPES:
        raise TypeError(f"{dtype} is not a numeric type")
    return _NUMPY_TYPES[dtype]


def dali_dtype(dtype: DTypeLike) -> DALIDataType:
    if (found := _DALI_TYPES.get(np.dtype(dtype))) is None:
        raise TypeError(f"a tensor holds booleans, integers or floats, not {np.dtype(dtype)}")
    return found
