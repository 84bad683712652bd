"""CUDA streams as users name them."""

import ctypes
from typing import Any

from feedline._gpu.card import why_no_cuda


def raw_address(pointer: Any) -> int:
    return int(pointer if isinstance(pointer, int) else ctypes.cast(pointer, ctypes.c_void_p).value or 0)


def torch_stream(given: Any, device: Any) -> Any:
    """From a stream of PyTorch or CuPy, or a raw handle. None is PyTorch's current stream."""
    import torch

    if given is None or isinstance(given, torch.cuda.Stream):
        return given or torch.cuda.current_stream(device)
    handle = raw_address(getattr(given, "cuda_stream", getattr(given, "ptr", given)))
    return torch.cuda.ExternalStream(handle, device) if handle > 1 else torch.cuda.default_stream(device)


def wait_for(stream: Any) -> None:
    """Returns once what is queued on a stream, if one is given, is done."""
    if stream is not None and not why_no_cuda():
        torch_stream(stream, None).synchronize()
