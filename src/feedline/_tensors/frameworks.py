"""Hands batches to the frameworks, without a copy wherever they allow that.

What is handed over is *memory*: a NumPy array on the host, or a PyTorch tensor on a GPU.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from feedline._core.memory import address_of
from feedline._tensors.device import TensorGPU, TensorListGPU
from feedline._tensors.host import TensorCPU, TensorListCPU

TensorList = TensorListCPU | TensorListGPU
Converter = Callable[[Any], Any]
_TENSORFLOW_ALIGNMENT = 64


def memory_of(tensor: TensorCPU | TensorGPU) -> Any:
    return tensor._array if isinstance(tensor, TensorCPU) else tensor._data


def whole(batch: TensorList) -> Any:
    """The memory of a batch whose samples have one shape."""
    return batch.as_array() if isinstance(batch, TensorListCPU) else batch.as_tensor()._data


def samples(batch: TensorList) -> list[Any]:
    """The memory of each sample."""
    return batch._batch.samples() if isinstance(batch, TensorListCPU) else [each._data for each in batch]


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

    return torch.from_numpy(memory) if isinstance(memory, np.ndarray) else memory


def to_jax(memory: Any, device: Any = None) -> Any:
    """Without a device, host memory goes to JAX's default one, and other memory stays where it is."""
    import jax

    array = memory if isinstance(memory, np.ndarray) else jax.dlpack.from_dlpack(memory)
    return jax.device_put(array, device)


def to_tensorflow(memory: Any) -> Any:
    import tensorflow as tf

    is_on_host = isinstance(memory, np.ndarray)
    address = address_of(memory) if is_on_host else memory.data_ptr()
    if address % _TENSORFLOW_ALIGNMENT or 0 in memory.shape:  # its kernels abort on other addresses
        return tf.convert_to_tensor(to_numpy(memory))
    return tf.experimental.dlpack.from_dlpack(memory.__dlpack__())


CONVERTERS: dict[str, Converter] = {"numpy": to_numpy, "torch": to_torch, "jax": to_jax, "tf": to_tensorflow}
