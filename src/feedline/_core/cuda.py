"""Whether there is CUDA, and its streams as users and other libraries name them."""

import ctypes
import importlib.util
import sys
from functools import cache
from typing import Any

from feedline._core.pointers import raw_address

GPU_EXTRA = "pip install 'feedline[gpu]'"
_LAST_DEFAULT_STREAM = 2  # 0 and 1 are the legacy default stream, and 2 is each thread's own


@cache
def why_no_cuda() -> str:
    """Empty if outputs can go to a GPU. Where there is no driver, PyTorch is not even imported."""
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return "this machine has no CUDA driver"
    if importlib.util.find_spec("torch") is None:
        return f"PyTorch, through which feedline uploads, is not installed ({GPU_EXTRA})"
    import torch

    return "" if torch.cuda.is_available() else "PyTorch finds no CUDA device"


def raw_stream(stream: Any) -> int:
    if hasattr(stream, "__cuda_stream__"):
        return stream.__cuda_stream__()[1]
    return raw_address(getattr(stream, "cuda_stream", getattr(stream, "ptr", stream)))


def torch_stream(given: Any, device: Any) -> Any:
    """From any library's stream, or a raw handle. None is PyTorch's current stream.

    The handle 2 means another stream on every thread, and memory may be freed on any. So the legacy default
    stream stands in for it, which waits for the default streams of all threads.
    """
    import torch

    if given is None:
        return torch.cuda.current_stream(device)
    if isinstance(given, torch.cuda.Stream):
        return given
    if (handle := raw_stream(given)) <= _LAST_DEFAULT_STREAM:
        return torch.cuda.default_stream(device)
    return torch.cuda.ExternalStream(handle, device)


def wait_for(stream: Any, device: Any = None) -> None:
    """Returns once what is queued on a stream, if one is given, is done."""
    if stream is not None and not why_no_cuda():
        torch_stream(stream, device).synchronize()
