"""Tensors and batches on a CUDA device, held by PyTorch. Their data is complete when users get them."""

from __future__ import annotations

import ctypes
import importlib.util
import math
import sys
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np

from feedline._core.batch import Dense, Ragged, Stored
from feedline._core.enums import DALIDataType, dali_dtype
from feedline._core.errors import OperatorValueError
from feedline._tensors.host import TensorCPU, TensorListCPU, checked_layout, raw_address


@cache
def why_no_cuda() -> str:
    """Empty if outputs can go to a GPU. Where there is no driver, PyTorch is not even imported."""
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return "this machine has no CUDA driver"
    if importlib.util.find_spec("torch") is None:
        return "PyTorch, through which feedline uploads, is not installed"
    import torch

    return "" if torch.cuda.is_available() else "PyTorch finds no CUDA device"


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

    @property
    def dtype(self) -> DALIDataType:
        return dali_dtype(str(self._data.dtype).removeprefix("torch."))

    def layout(self) -> str:
        return self._layout

    def device_id(self) -> int:
        return self._data.device.index

    def data_ptr(self) -> int:
        return self._data.data_ptr()

    def copy_to_external(
        self, ptr: Any, cuda_stream: Any = None, non_blocking: bool = False, use_copy_kernel: bool = False
    ) -> None:
        """Copies the bytes to an address on the device, on the given stream or else on PyTorch's current one."""
        import torch

        if not self._data.numel():
            return
        stream = torch.cuda.current_stream(self._data.device)
        if cuda_stream is not None:
            handle = raw_address(
                getattr(cuda_stream, "cuda_stream", getattr(cuda_stream, "ptr", cuda_stream))
            )
            device = self._data.device
            stream = (
                torch.cuda.ExternalStream(handle, device) if handle else torch.cuda.default_stream(device)
            )
        source = self._data.reshape(-1).view(torch.uint8)
        with torch.cuda.stream(stream):
            torch.as_tensor(_RawMemory(raw_address(ptr), len(source))).copy_(source)
        self._data.record_stream(stream)
        if not non_blocking:
            stream.synchronize()


class TensorGPU(_OnDevice):
    """One array on a GPU. Frameworks take it through DLPack or the CUDA array interface."""

    __module__ = "feedline.tensors"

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
        return self._data.__cuda_array_interface__

    def __dlpack__(self, **options: Any) -> Any:
        import torch

        with torch.cuda.device(self._data.device):
            return self._data.__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._data.__dlpack_device__()

    def __repr__(self) -> str:
        return f"TensorGPU(dtype={self.dtype}, layout={self._layout!r}, shape={self.shape()})"


class TensorListGPU(_OnDevice):
    """A batch on a GPU, its samples back to back. Pipelines make these."""

    __module__ = "feedline.tensors"

    def __init__(self, batch: TensorListCPU, device_id: int | None = None) -> None:
        import torch

        device = torch.device("cuda", torch.cuda.current_device() if device_id is None else device_id)
        self._data = torch.from_numpy(batch._flat()).to(device)  # returns when the copy is done
        self._shapes, self._layout, self._ndim = batch.shape(), batch.layout(), batch.ndim()
        self._dense_shape = batch.as_array().shape if batch.is_dense_tensor() else None
        self._offsets = np.cumsum([0, *map(math.prod, self._shapes)]).tolist()
        self._sources = batch._batch.sources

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
        tensor._data, tensor._layout, tensor._source = data, layout, ""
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

    def __repr__(self) -> str:
        return f"TensorListGPU(dtype={self.dtype}, layout={self._layout!r}, shape={self.shape()})"
