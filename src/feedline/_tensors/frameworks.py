"""Hands batches to the frameworks, without a copy wherever they allow that.

What is handed over is *memory*: a NumPy array on the host, or a PyTorch tensor on a GPU.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from feedline._core.cuda import torch_stream
from feedline._core.memory import address_of
from feedline._core.nested import leaves
from feedline._gpu.card import pinned_tensor_under
from feedline._tensors.device import TensorGPU, TensorListGPU
from feedline._tensors.host import TensorCPU, TensorListCPU

TensorList = TensorListCPU | TensorListGPU
Converter = Callable[[Any], Any]
_TENSORFLOW_ALIGNMENT = 64


def memory_of(tensor: TensorCPU | TensorGPU) -> Any:
    return tensor._data if isinstance(tensor, TensorCPU) else tensor._lent()


def whole(batch: TensorList) -> Any:
    """The memory of a batch whose samples have one shape."""
    return batch.as_array() if isinstance(batch, TensorListCPU) else batch.as_tensor()._lent()


def samples(batch: TensorList) -> list[Any]:
    """The memory of each sample."""
    if isinstance(batch, TensorListCPU):
        return batch._batch.samples()
    batch._lent()
    return [each._data for each in batch]


def lend_again(tensors: Any) -> None:
    """For PyTorch's tensors that were made ahead of time, maybe while another stream was the current one."""
    for tensor in leaves(tensors):
        if getattr(tensor, "is_cuda", False) is True:
            values = tensor._values() if tensor.is_sparse else tensor
            values.record_stream(torch_stream(None, tensor.device))


def tensor_or_list(
    batch: TensorList, convert: Converter, as_list: bool = False, count: int | None = None
) -> Any:
    """The first `count` samples as one tensor, or as a list if their shapes differ."""
    if as_list or not batch.is_dense_tensor():
        return [convert(sample) for sample in samples(batch)[:count]]
    return convert(whole(batch)[:count])


def to_numpy(memory: Any) -> np.ndarray:
    return memory if isinstance(memory, np.ndarray) else memory.cpu().numpy()


def to_torch(memory: Any) -> Any:
    import torch

    if not isinstance(memory, np.ndarray):
        return memory
    tensor, pinned = torch.from_numpy(memory), pinned_tensor_under(memory)
    if pinned is None or not memory.size:
        return tensor
    # Only as a view of the pinned tensor is the memory kept until an asynchronous copy of it is done.
    offset = (address_of(memory) - pinned.data_ptr()) // memory.itemsize
    return pinned.view(tensor.dtype).as_strided(tensor.shape, tensor.stride(), offset)


def to_jax(memory: Any, device: Any = None) -> Any:
    """Without a device, host memory goes to JAX's default one, and other memory stays where it is."""
    import jax

    if isinstance(memory, np.ndarray) or jax.default_backend() != "gpu":
        return jax.device_put(to_numpy(memory), device)
    return jax.device_put(jax.dlpack.from_dlpack(memory.contiguous()), device)  # it is held while it is read


def to_tensorflow(memory: Any) -> Any:
    import tensorflow as tf

    is_on_host = isinstance(memory, np.ndarray)
    if not is_on_host and not tf.config.get_visible_devices("GPU"):
        return tf.convert_to_tensor(to_numpy(memory))
    address = address_of(memory) if is_on_host else memory.data_ptr()
    if address % _TENSORFLOW_ALIGNMENT or 0 in memory.shape:  # its kernels abort on other addresses
        return tf.convert_to_tensor(to_numpy(memory))
    borrowed = tf.experimental.dlpack.from_dlpack(memory.__dlpack__())
    if is_on_host:
        return borrowed
    # TensorFlow may let go of a tensor once its last reader is queued, and does not name its stream.
    with tf.device(borrowed.device):
        own = tf.raw_ops.DeepCopy(x=borrowed)
        tf.reshape(own, [-1])[:1].numpy()  # waits for the copy
    return own


CONVERTERS: dict[str, Converter] = {"numpy": to_numpy, "torch": to_torch, "jax": to_jax, "tf": to_tensorflow}
