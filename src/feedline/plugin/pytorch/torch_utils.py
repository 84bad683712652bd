"""Copying into tensors that PyTorch owns."""

import contextlib
from typing import Any

import torch

from feedline._core.cuda import torch_stream
from feedline._core.enums import ELEMENT_TYPES, dali_dtype
from feedline._tensors.device import TensorGPU
from feedline._tensors.frameworks import TensorList, memory_of, to_torch, whole
from feedline._tensors.host import TensorCPU
from feedline.plugin._counting import IteratorError

__all__ = ["feed_ndarray", "to_torch_tensor", "to_torch_type"]

to_torch_type = {dali_dtype(dtype): getattr(torch, dtype.name) for dtype in ELEMENT_TYPES}


def to_torch_tensor(dali_tensor: TensorCPU | TensorGPU | TensorList, copy: bool) -> torch.Tensor:
    """A tensor, or a batch of one shape, on its own device. Without `copy` the memory is shared."""
    tensor = to_torch(whole(dali_tensor) if isinstance(dali_tensor, TensorList) else memory_of(dali_tensor))
    return tensor.clone() if copy else tensor


def feed_ndarray(
    dali_tensor: TensorCPU | TensorGPU | TensorList, arr: torch.Tensor, cuda_stream: Any = None
) -> torch.Tensor:
    """Copies a tensor, or a batch of one shape, into `arr`, which must have its type and shape. Returns `arr`.

    A copy to a GPU goes on `cuda_stream`, a PyTorch stream or a raw handle, or else on the current stream.
    """
    source = to_torch_tensor(dali_tensor, copy=False)
    if (source.dtype, source.shape) != (arr.dtype, arr.shape):
        raise IteratorError(
            f"feed_ndarray cannot copy {source.dtype} of shape {list(source.shape)} into {arr.dtype} of shape "
            f"{list(arr.shape)}; the element types and the shapes must match"
        )
    stream = torch_stream(cuda_stream, arr.device) if arr.is_cuda and cuda_stream is not None else None
    with torch.no_grad(), contextlib.nullcontext() if stream is None else torch.cuda.stream(stream):
        arr.copy_(source)
    if stream is not None and source.is_cuda:
        source.record_stream(stream)
    return arr
