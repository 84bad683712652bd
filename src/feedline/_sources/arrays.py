"""Other libraries' arrays, by whichever protocol they offer: NumPy's, DLPack or the CUDA array interface."""

import ctypes
import sys
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np

from feedline._core.cuda import wait_for
from feedline._core.extras import require

FOREIGN_FLOATS = ("bfloat", "float8")  # NumPy lacks them, so they become float32
ACCEPTED = (
    "give arrays, tensors, numbers, bytes, strings or Pillow images, or lists, tuples and dicts of them"
)
_PROTOCOLS = ("__array__", "__array_interface__", "__cuda_array_interface__", "__dlpack__")

_CUDA = 2  # DLPack's number for the device
_NUMPY_TYPES = (0, 1, 2, 5, 6)  # and for integers, unsigned ones, floats, complex numbers and booleans
_TENSOR_OFFSETS = {b"dltensor": 0, b"dltensor_versioned": 32}  # in what a capsule of that name points to
_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _DLTensor(ctypes.Structure):
    """Its first fields."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("type_code", ctypes.c_uint8),
    )


@dataclass
class _Offer:
    """NumPy takes no bare capsule, only an object that makes one."""

    capsule: Any

    def __dlpack__(self, **_: Any) -> Any:
        return self.capsule


def is_array(value: Any) -> bool:
    return _is_capsule(value) or any(hasattr(value, name) for name in _PROTOCOLS)


def host_array(value: Any) -> np.ndarray:
    """A view if NumPy can have one, else a copy."""
    if "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor):
        is_foreign = str(value.dtype).removeprefix("torch.").startswith(FOREIGN_FLOATS)
        return (value.float() if is_foreign else value).numpy(force=True)
    if hasattr(value, "__cuda_array_interface__") and hasattr(value, "get"):  # CuPy
        return value.get()
    if hasattr(value, "__array__") or hasattr(value, "__array_interface__"):
        return np.asarray(value)
    if _is_on_gpu(value):
        return host_array(as_torch(value))
    if _is_capsule(value):
        return _from_capsule(value)
    if hasattr(value, "__dlpack__"):
        return _from_capsule(_capsule_of(value))
    try:
        return np.asarray(memoryview(value))
    except TypeError:
        found = "None" if value is None else f"a {type(value).__name__}"
        raise TypeError(f"it is {found}; {ACCEPTED}") from None


def as_torch(value: Any) -> Any:
    """A view on the array's own device, which PyTorch's current stream may read."""
    torch = require("torch", "gpu")
    if _is_capsule(value) or hasattr(value, "__dlpack__"):
        return torch.from_dlpack(value)
    if not hasattr(value, "__cuda_array_interface__"):
        raise TypeError(f"a {type(value).__name__} offers neither DLPack nor the CUDA array interface")
    interface = value.__cuda_array_interface__
    if interface.get("mask") is not None:
        raise TypeError("it has a mask, which a tensor cannot hold; fill the masked elements first")
    # PyTorch refuses read-only memory, and nothing here writes to it.
    writable = {**interface, "data": (interface["data"][0], False)}
    stream = writable.pop("stream", None)
    tensor = torch.as_tensor(SimpleNamespace(__cuda_array_interface__=writable, owner=value))
    wait_for(stream, tensor.device)
    return tensor


def _is_capsule(value: Any) -> bool:
    return type(value).__name__ == "PyCapsule"


def _is_on_gpu(value: Any) -> bool:
    if hasattr(value, "__dlpack_device__"):
        return value.__dlpack_device__()[0] == _CUDA
    return hasattr(value, "__cuda_array_interface__")


def _capsule_of(value: Any) -> Any:
    try:
        return value.__dlpack__(max_version=(1, 0))  # earlier capsules cannot hold a read-only array
    except TypeError:
        return value.__dlpack__()


def _from_capsule(capsule: Any) -> np.ndarray:
    if (name := _capsule_name(capsule)) not in _TENSOR_OFFSETS:
        fault = "has been used, and can be only once" if b"dltensor" in (name or b"") else "is not DLPack's"
        raise TypeError(f"it is a capsule that {fault}")
    address = _capsule_pointer(capsule, name)
    if name != b"dltensor" and (major := ctypes.c_uint32.from_address(address).value) > 1:
        raise TypeError(f"it is a capsule of DLPack {major}, and only versions up to 1 are known")
    tensor = _DLTensor.from_address(address + _TENSOR_OFFSETS[name])
    if tensor.device_type == _CUDA or tensor.type_code not in _NUMPY_TYPES:
        return host_array(as_torch(capsule))
    return np.from_dlpack(_Offer(capsule))
