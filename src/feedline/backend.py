"""Where some DALI programs take the tensor classes from, and tune DALI's memory."""

import sys as _sys
import typing as _typing

from feedline import tfrecord, types
from feedline.tensors import TensorCPU, TensorGPU, TensorListCPU, TensorListGPU

__all__ = [
    "PreallocateDeviceMemory",
    "PreallocatePinnedMemory",
    "ReleaseUnusedMemory",
    "SetBufferGrowthFactor",
    "SetDeviceBufferGrowthFactor",
    "SetHostBufferGrowthFactor",
    "SetHostBufferShrinkThreshold",
    "TensorCPU",
    "TensorGPU",
    "TensorListCPU",
    "TensorListGPU",
    "tfrecord",
    "types",
]


def ReleaseUnusedMemory() -> None:
    """Returns the GPU memory that no batch uses to the driver. Host buffers go with their pipeline."""
    if (torch := _sys.modules.get("torch")) and torch.cuda.is_initialized():
        torch.cuda.empty_cache()


def _hint(*values: _typing.Any, **named: _typing.Any) -> None:
    """A tuning hint for DALI's memory pools. It is ignored, since feedline's buffers size themselves."""


PreallocateDeviceMemory = PreallocatePinnedMemory = SetHostBufferShrinkThreshold = _hint
SetBufferGrowthFactor = SetDeviceBufferGrowthFactor = SetHostBufferGrowthFactor = _hint


def __getattr__(name: str) -> _typing.NoReturn:
    raise AttributeError(f"feedline has no backend.{name}: of DALI's C++ bindings it offers only {__all__}")
