"""Tensors and batches on a CUDA device, held by PyTorch. Their data is complete when users get them.

PyTorch's allocator gives memory back to the stream that made it, which is one of ours. So whenever a batch is
handed on, the taker's stream is noted, and the memory is not reused until that has passed the batch's death.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from feedline._core.batch import Dense, Ragged, Stored
from feedline._core.enums import DALIDataType, dali_dtype
from feedline._core.errors import OperatorValueError
from feedline._gpu.resident import Resident
from feedline._gpu.streams import raw_address, torch_stream
from feedline._tensors.host import TensorCPU, TensorListCPU, checked_layout


class _RawMemory:
    def __init__(self, address: int, size: int) -> None:
        self.__cuda_array_interface__ = {
            "version": 2,
            "data": (address, False),
            "shape": (size,),
            "typestr": "|u1",
        }


class _OnDevice:
    _data: Any  # a contiguous torch.Tensor
    _layout: str

    def _lent(self, stream: Any = None) -> Any:
        """The data, for work on a stream."""
        if self._data.is_cuda:
            self._data.record_stream(torch_stream(stream, self._data.device))
        return self._data

    @property
    def dtype(self) -> DALIDataType:
        return dali_dtype(str(self._data.dtype).removeprefix("torch."))

    def layout(self) -> str:
        return self._layout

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
        stream = torch_stream(cuda_stream, self._data.device)
        source = self._data.reshape(-1).view(torch.uint8)
        with torch.cuda.stream(stream):
            torch.as_tensor(_RawMemory(raw_address(ptr), len(source))).copy_(source)
        if non_blocking:
            self._lent(stream)
        else:
            stream.synchronize()


class TensorGPU(_OnDevice):
    """One array on a GPU. Frameworks take it through DLPack or the CUDA array interface."""

    __module__ = "feedline.tensors"
    _is_ours = False  # and so complete: the taker's stream has nothing to wait for

    def __init__(self, data: Any, layout: str | None = None) -> None:
        import torch

        self._data, self._source = torch.from_dlpack(data).contiguous(), ""
        self._layout = checked_layout(layout, self._data.ndim)

    def shape(self) -> list[int]:
        return list(self._data.shape)

    def ndim(self) -> int:
        return self._data.ndim

    def source_info(self) -> str:
        return self._source

    def as_cpu(self) -> TensorCPU:
        tensor = TensorCPU(self._data.cpu().numpy(), self._layout)
        tensor._source = self._source
        return tensor

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        self._lent(0)  # the interface does not name the taker's stream; CuPy's and Numba's is the default one
        return self._lent().__cuda_array_interface__

    def __dlpack__(self, *, stream: int | None = None, **options: Any) -> Any:
        import torch

        data = self._lent(stream or 0)
        if not data.is_cuda:
            return data.__dlpack__(**options)
        with torch.cuda.device(data.device):
            return data.__dlpack__(stream=-1 if self._is_ours else stream, **options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._data.__dlpack_device__()

    def __repr__(self) -> str:
        return f"TensorGPU(dtype={self.dtype}, layout={self._layout!r}, shape={self.shape()})"


class TensorListGPU(_OnDevice):
    """A batch on a GPU, its samples back to back. Pipelines make these."""

    __module__ = "feedline.tensors"

    def __init__(self, batch: TensorListCPU | Resident, device_id: Any = None) -> None:
        import torch

        stored: Stored
        if isinstance(batch, Resident):
            batch.ready.synchronize()  # a prefetched batch has long been ready
            self._data, stored = batch.memory.view(getattr(torch, batch.dtype.name)), batch
        else:
            device = torch.device("cuda" if device_id is None else device_id)
            self._data, stored = torch.from_numpy(batch._flat()).to(device), batch._batch
        self._shapes = list(map(tuple, stored.shapes.tolist()))
        self._layout, self._ndim, self._sources = stored.layout, stored.ndim, stored.sources
        self._dense_shape: tuple[int, ...] | None = None
        if stored.is_uniform:
            self._dense_shape = (len(stored), *self._shapes[0]) if len(stored) else stored.stack().shape
        self._offsets = [0, *stored.shapes.prod(axis=1).cumsum().tolist()]

    def __len__(self) -> int:
        return len(self._shapes)

    def __getitem__(self, index: int) -> TensorGPU:
        index = range(len(self))[index]
        data = self._data[self._offsets[index] : self._offsets[index + 1]].view(self._shapes[index])
        tensor = self._tensor(data, self._layout)
        tensor._source = self._sources(index) if self._sources else ""
        return tensor

    at = __getitem__

    @staticmethod
    def _tensor(data: Any, layout: str) -> TensorGPU:
        tensor = object.__new__(TensorGPU)
        tensor._data, tensor._layout, tensor._source, tensor._is_ours = data, layout, "", True
        return tensor

    def __iter__(self) -> Iterator[TensorGPU]:
        return map(self.__getitem__, range(len(self)))

    def shape(self) -> list[tuple[int, ...]]:
        return list(self._shapes)

    def ndim(self) -> int:
        return self._ndim

    def is_dense_tensor(self) -> bool:
        return self._dense_shape is not None

    def as_tensor(self) -> TensorGPU:
        if self._dense_shape is None:
            raise OperatorValueError(
                "the samples differ in shape; resize or pad them, or take them one by one"
            )
        return self._tensor(self._data.view(self._dense_shape), self._layout and "N" + self._layout)

    def as_reshaped_tensor(self, shape: Sequence[int]) -> TensorGPU:
        return self._tensor(self._data.view(tuple(shape)), "")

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
        return self.as_tensor().__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._data.__dlpack_device__()

    def __repr__(self) -> str:
        return f"TensorListGPU(dtype={self.dtype}, layout={self._layout!r}, shape={self.shape()})"

    def _repr_html_(self) -> str:
        return self.as_cpu()._repr_html_()
