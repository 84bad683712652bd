"""Tensors and batches on a CUDA device, held by PyTorch. Their data is complete when users get them.

PyTorch's allocator gives memory back to the stream that made it, which is one of ours. So whenever a batch is
handed on, the taker's stream is noted, and the memory is not reused until that has passed the batch's death.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import accumulate
from math import prod
from types import SimpleNamespace
from typing import Any

import numpy as np

from feedline._core.batch import Dense, Ragged, Sources, Stored
from feedline._core.cuda import torch_stream, wait_for
from feedline._core.enums import DALIDataType, dali_dtype
from feedline._core.errors import OperatorValueError
from feedline._core.nested import leaves
from feedline._core.pointers import target_address
from feedline._gpu.resident import Resident
from feedline._sources.arrays import as_torch
from feedline._tensors.host import TensorCPU, TensorListCPU, flattened
from feedline._tensors.tensor import (
    Tensor,
    checked_layout,
    layout_of_samples,
    same_size_type,
    sample_index,
    with_samples,
)

_DEFAULT_STREAM = 1


def _completed(data: Any) -> Any:
    """The data, once PyTorch's current stream has written it."""
    if data.is_cuda:
        torch_stream(None, data.device).synchronize()
    return data


def _checked_device(data: Any, device_id: int | None) -> Any:
    if data.is_cuda and device_id not in (None, -1, data.device.index):
        raise OperatorValueError(f"device_id is {device_id}, but the data is on GPU {data.device.index}")
    return data


class _OnDevice:
    _data: Any  # a contiguous torch.Tensor
    stream = None  # that would have to be waited for

    def _lent(self, stream: Any = None) -> Any:
        """The data, for work on a stream."""
        if self._data.is_cuda:
            self._data.record_stream(torch_stream(stream, self._data.device))
        return self._data

    @property
    def dtype(self) -> DALIDataType:
        return dali_dtype(str(self._data.dtype).removeprefix("torch."))

    def reinterpret(self, new_type: DALIDataType) -> None:
        import torch

        self._data = self._data.view(getattr(torch, same_size_type(new_type, self.dtype).name))

    def device_id(self) -> int:
        return self._data.device.index

    def data_ptr(self) -> int:
        return self._lent().data_ptr()

    def copy_to_external(
        self, ptr: Any, cuda_stream: Any = None, non_blocking: bool = False, use_copy_kernel: bool = False
    ) -> None:
        """Copies the bytes to an address on the device, on the given stream or else on PyTorch's current one."""
        import torch

        if not self._data.numel():
            return
        source = self._data.reshape(-1).view(torch.uint8)
        target = {
            "version": 2,
            "data": (target_address(ptr), False),
            "shape": (len(source),),
            "typestr": "|u1",
        }
        stream = torch_stream(cuda_stream, self._data.device)
        with torch.cuda.stream(stream):
            torch.as_tensor(SimpleNamespace(__cuda_array_interface__=target)).copy_(source)
        if non_blocking:
            self._lent(stream)
        else:
            stream.synchronize()

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._data.__dlpack_device__()


class TensorGPU(_OnDevice, Tensor):
    """One array on a GPU. Frameworks take it through DLPack or the CUDA array interface."""

    __module__ = "feedline.tensors"

    def __init__(
        self, data: Any, layout: str | None = None, device_id: int | None = -1, *, stream: Any = None
    ) -> None:
        """Wraps an array that offers one of those, once it is written. `stream` writes it, if it cannot tell."""
        wait_for(stream)
        self._data = _completed(_checked_device(as_torch(data), device_id).contiguous())
        self.set_layout(layout)

    def as_cpu(self) -> TensorCPU:
        tensor = TensorCPU(self._data.cpu().numpy(), self._layout)
        tensor._source = self._source
        return tensor

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        self._lent(_DEFAULT_STREAM)  # the interface does not name the taker's; this is CuPy's and Numba's
        return self._lent().__cuda_array_interface__

    def __dlpack__(self, *, stream: int | None = None, **options: Any) -> Any:
        import torch

        if stream is not None and not (isinstance(stream, int) and stream >= -1):
            raise ValueError(
                f"DLPack's stream must be None, or an integer of at least -1, not {stream!r:.80}"
            )
        data = self._lent(stream or _DEFAULT_STREAM)
        if not data.is_cuda:
            return data.__dlpack__(**options)
        with torch.cuda.device(data.device):
            capsule = data.__dlpack__(stream=-1, **options)  # the taker has nothing to wait for
        if options.get("copy") or options.get("dl_device") not in (None, data.__dlpack_device__()):
            _completed(data)  # nor for the copy, which PyTorch has only queued
        return capsule

    def __repr__(self) -> str:
        return f"TensorGPU(dtype={self.dtype}, layout={self._layout!r}, shape={self.shape()})"


class TensorListGPU(_OnDevice):
    """A batch on a GPU, its samples back to back."""

    __module__ = "feedline.tensors"
    _shapes: list[tuple[int, ...]]
    _dense_shape: tuple[int, ...] | None
    _layout: str
    _sources: Sources | None = None

    def __init__(
        self,
        data: Any = (),
        layout: str | None = None,
        device_id: int | None = -1,
        *,
        stream: Any = None,
        contiguous: bool = True,
    ) -> None:
        """From another batch, a list of samples, which are copied, or an array of them, as `TensorGPU` takes it."""
        import torch

        wait_for(stream)
        if isinstance(data, TensorListGPU):
            vars(self).update(vars(data))
            layout = layout or data.layout()
        elif isinstance(data, list | tuple):
            parts = [as_torch(sample) for sample in data]
            layout, flat = layout_of_samples(data, parts, layout), [part.reshape(-1) for part in parts]
            joined = _completed(torch.cat(flat)) if flat else torch.empty(0, dtype=torch.uint8)
            self._hold(joined, [tuple(part.shape) for part in parts], (0,))
        else:
            whole = _completed(with_samples(as_torch(data)).contiguous())
            self._hold(whole.view(-1), [tuple(whole.shape[1:])] * len(whole), tuple(whole.shape))
        _checked_device(self._data, device_id)
        self.set_layout(layout)

    def _hold(self, flat: Any, shapes: list[tuple[int, ...]], shape_if_empty: tuple[int, ...]) -> None:
        self._data, self._shapes, self._offsets = flat, shapes, [0, *accumulate(map(prod, shapes))]
        whole = (len(shapes), *shapes[0]) if shapes else shape_if_empty
        self._ndim, self._dense_shape = len(whole) - 1, whole if len(set(shapes)) <= 1 else None

    @staticmethod
    def broadcast(tensor: TensorGPU, num_samples: int) -> TensorListGPU:
        """A batch in which every sample is a copy of one tensor."""
        return TensorListGPU([tensor] * num_samples)

    @staticmethod
    def from_dlpack_list(
        list_of_objects: Sequence[Any],
        layout: str | None = None,
        stream: Any = None,
        contiguous: bool = False,
    ) -> TensorListGPU:
        return TensorListGPU(list(list_of_objects), layout, stream=stream)

    def reset(self) -> None:
        """Lets go of the samples, and leaves an empty batch."""
        self._hold(self._data.new_empty(0), [], (0,) * (self._ndim + 1))
        self._sources = None

    def __len__(self) -> int:
        return len(self._shapes)

    def __getitem__(self, index: int) -> TensorGPU:
        index = sample_index(index, len(self))
        data = self._data[self._offsets[index] : self._offsets[index + 1]].view(self._shapes[index])
        return _tensor(data, self._layout, self._sources(index) if self._sources else "")

    at = __getitem__

    def __iter__(self) -> Iterator[TensorGPU]:
        return map(self.__getitem__, range(len(self)))

    def shape(self) -> list[tuple[int, ...]]:
        return list(self._shapes)

    def ndim(self) -> int:
        return self._ndim

    def layout(self) -> str:
        return self._layout

    def set_layout(self, layout: str | None) -> None:
        self._layout = checked_layout(layout, self._ndim)

    def is_dense_tensor(self) -> bool:
        return self._dense_shape is not None

    def as_tensor(self) -> TensorGPU:
        if self._dense_shape is None:
            raise OperatorValueError(
                "the samples differ in shape; resize or pad them, or take them one by one"
            )
        return _tensor(self._data.view(self._dense_shape), self._layout and "N" + self._layout)

    def as_reshaped_tensor(self, shape: Sequence[int]) -> TensorGPU:
        return _tensor(self._data.view(tuple(shape)), "")

    def as_cpu(self) -> TensorListCPU:
        flat = self._data.cpu().numpy()
        batch: Stored
        if self._dense_shape is None:
            parts = zip(np.split(flat, self._offsets[1:-1]), self._shapes, strict=True)
            batch = Ragged([part.reshape(shape) for part, shape in parts], self._layout)
        else:
            batch = Dense(flat.reshape(self._dense_shape), self._layout)
        batch.sources = self._sources
        return TensorListCPU(batch)

    def __dlpack__(self, **options: Any) -> Any:
        if self._dense_shape is None:
            raise BufferError("the samples differ in shape, so DLPack can take them only one by one")
        return self.as_tensor().__dlpack__(**options)

    def __repr__(self) -> str:
        return f"TensorListGPU(dtype={self.dtype}, layout={self._layout!r}, shape={self.shape()})"

    def _repr_html_(self) -> str:
        return self.as_cpu()._repr_html_()


def _tensor(data: Any, layout: str, source: str = "") -> TensorGPU:
    tensor = object.__new__(TensorGPU)
    tensor._data, tensor._layout, tensor._source = data, layout, source
    return tensor


def on_gpu(batch: Stored, device: Any) -> TensorListGPU:
    """A pipeline's output, for PyTorch's current stream. One on the host, as an empty one is, is uploaded."""
    import torch

    if isinstance(batch, Resident):
        batch.ready.synchronize()
        flat = batch.memory.view(getattr(torch, batch.dtype.name))
    else:
        flat = torch.from_numpy(flattened(batch)).to(device)
    result = object.__new__(TensorListGPU)
    result._hold(flat, list(map(tuple, batch.shapes.tolist())), () if len(batch) else batch.stack().shape)
    result._layout, result._sources = batch.layout, batch.sources
    result._lent()
    return result


def lend(outputs: Any, stream: Any) -> Any:
    """Returns the outputs, of which those on a GPU will not be overwritten while `stream` may read them."""
    if stream is not None:
        for batch in leaves(outputs):
            if isinstance(batch, TensorListGPU):
                batch._lent(stream)
    return outputs
