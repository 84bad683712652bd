"""Element types, filters, colour spaces, layouts and constants."""

import math as _math
import typing as _typing

import numpy as _np

from feedline._core import enums as _enums
from feedline._core.cuda import raw_stream as _raw_stream
from feedline._core.enums import DALIDataType, DALIImageType, DALIInterpType, PipelineAPIType  # noqa: F401
from feedline._core.source_info import BatchInfo, SampleInfo  # noqa: F401
from feedline._trace import calls as _calls
from feedline._trace.constants import ScalarConstant
from feedline._trace.constants import constant_array as _constant_array
from feedline._trace.data_node import DataNode as _DataNode

NO_TYPE = DALIDataType.NO_TYPE
UINT8 = DALIDataType.UINT8
UINT16 = DALIDataType.UINT16
UINT32 = DALIDataType.UINT32
UINT64 = DALIDataType.UINT64
INT8 = DALIDataType.INT8
INT16 = DALIDataType.INT16
INT32 = DALIDataType.INT32
INT64 = DALIDataType.INT64
FLOAT16 = DALIDataType.FLOAT16
FLOAT = DALIDataType.FLOAT
FLOAT64 = DALIDataType.FLOAT64
BOOL = DALIDataType.BOOL
STRING = DALIDataType.STRING
FEATURE = DALIDataType.FEATURE
IMAGE_TYPE = DALIDataType.IMAGE_TYPE
DATA_TYPE = DALIDataType.DATA_TYPE
INTERP_TYPE = DALIDataType.INTERP_TYPE
TENSOR_LAYOUT = DALIDataType.TENSOR_LAYOUT
PYTHON_OBJECT = DALIDataType.PYTHON_OBJECT

INTERP_NN = DALIInterpType.INTERP_NN
INTERP_LINEAR = DALIInterpType.INTERP_LINEAR
INTERP_CUBIC = DALIInterpType.INTERP_CUBIC
INTERP_LANCZOS3 = DALIInterpType.INTERP_LANCZOS3
INTERP_TRIANGULAR = DALIInterpType.INTERP_TRIANGULAR
INTERP_GAUSSIAN = DALIInterpType.INTERP_GAUSSIAN

RGB = DALIImageType.RGB
BGR = DALIImageType.BGR
GRAY = DALIImageType.GRAY
YCbCr = DALIImageType.YCbCr
ANY_DATA = DALIImageType.ANY_DATA

TensorLayout = str
NCHW, NHWC, NFCHW, NFHWC, SAME = "CHW", "HWC", "FCHW", "FHWC", ""
CPU_ONLY_DEVICE_ID = _enums.CPU_ONLY_DEVICE_ID


def _raw_cuda_stream(stream: _typing.Any) -> int | None:
    """Programs that have copied DALI's `feed_ndarray` call this."""
    return None if stream is None else _raw_stream(stream)


def to_numpy_type(dali_type: DALIDataType) -> type:
    """The NumPy scalar type for an element type."""
    return _enums.numpy_dtype(dali_type).type


def to_dali_type(framework_type: _typing.Any) -> DALIDataType:
    """The element type for a NumPy or PyTorch dtype."""
    is_torch = str(framework_type).startswith("torch.")
    return _enums.dali_dtype(str(framework_type).removeprefix("torch.") if is_torch else framework_type)


def Constant(
    value: _typing.Any,
    dtype: DALIDataType | None = None,
    shape: _typing.Any = None,
    layout: str | None = None,
    device: str | None = None,
    **kwargs: _typing.Any,
) -> ScalarConstant | _DataNode:
    """A value that is the same for every sample.

    A lone number gives a `ScalarConstant`. Anything else gives a node; with `shape`, one value fills it.
    """
    is_enum = isinstance(value, _enums.IntEnum) or dtype in _enums.ENUM_TYPES
    is_number = isinstance(value, int | float | ScalarConstant) or getattr(value, "shape", None) == ()
    shape = shape.tolist() if isinstance(shape, _np.ndarray) else shape
    if (
        is_number
        and not is_enum
        and shape in (None, 1, (), [], (1,), [1])
        and layout is None
        and device is None
        and not kwargs
    ):
        return ScalarConstant(value, dtype)
    array = _constant_array(value, dtype)
    if shape is not None:
        shape = tuple(_np.atleast_1d(shape).astype(int).tolist())
        if array.size not in (1, _math.prod(shape)):
            raise ValueError(f"types.Constant: {array.size} values do not fill the shape {shape}")
        array = _np.resize(array, shape)
    if layout and len(layout) != array.ndim:
        raise ValueError(f"types.Constant: the layout {layout!r} does not fit a value with {array.ndim} axes")
    return _calls.constant(array, _enums.dali_dtype(array.dtype), layout or "", device=device, **kwargs)
