"""Tensors and batches in host memory. No view of a pipeline's output is a copy."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from feedline._core.batch import Dense, Ragged, Stored
from feedline._core.enums import DALIDataType, dali_dtype
from feedline._core.errors import OperatorValueError
from feedline._core.memory import address_of
from feedline._core.pointers import target_address
from feedline._sources.arrays import host_array
from feedline._tensors.tensor import (
    Tensor,
    checked_layout,
    layout_of_samples,
    same_size_type,
    sample_index,
    with_samples,
)

_NOT_ONE_BUFFER = "copy=False cannot be met, since the samples are separate arrays"


def _capsule(array: np.ndarray, options: dict[str, Any]) -> Any:
    if (device := options.get("dl_device")) not in (None, array.__dlpack_device__()):
        raise BufferError(f"the data is in host memory, not on the DLPack device {device}")
    return array.__dlpack__(**options)


def _as_array(data: Any) -> np.ndarray:
    array = (
        np.asarray(data) if isinstance(data, np.ndarray | list | tuple | int | float) else host_array(data)
    )
    dali_dtype(array.dtype)
    return np.asarray(array, order="C")


def flattened(batch: Stored) -> np.ndarray:
    """The elements of all samples, back to back."""
    if batch.is_uniform:
        return batch.stack().reshape(-1)
    return np.concatenate([sample.reshape(-1) for sample in batch.samples()])


class TensorCPU(Tensor):
    """One array, with a layout. NumPy and the frameworks take it through the array protocol or DLPack."""

    __module__ = "feedline.tensors"

    def __init__(self, data: Any, layout: str | None = None, is_pinned: bool = False) -> None:
        self._data = _as_array(data)
        self._layout = checked_layout(layout, self._data.ndim)

    @property
    def dtype(self) -> DALIDataType:
        return dali_dtype(self._data.dtype)

    def as_cpu(self) -> TensorCPU:
        return self

    def data_ptr(self) -> int:
        return address_of(self._data)

    def reinterpret(self, new_type: DALIDataType) -> None:
        self._data = self._data.view(same_size_type(new_type, self.dtype))

    def copy_to_external(self, ptr: Any, cuda_stream: Any = None, non_blocking: bool = False) -> None:
        """Copies the bytes to an address in host memory."""
        if self._data.size:
            ctypes.memmove(target_address(ptr), self.data_ptr(), self._data.nbytes)

    @property
    def __array_interface__(self) -> dict[str, Any]:
        # Given strides, Pillow calls `tobytes`. Without, it needs `__buffer__`, which Python 3.11 ignores.
        return self._data.__array_interface__ | {"strides": self._data.strides}

    @property
    def __array_struct__(self) -> Any:
        """NumPy asks for this first, and takes it many times as fast."""
        return self._data.__array_struct__

    def __buffer__(self, flags: int) -> memoryview:
        return self._data.data

    def tobytes(self) -> bytes:
        return self._data.tobytes()

    __bytes__ = tobytes

    def __dlpack__(self, **options: Any) -> Any:
        return _capsule(self._data, options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._data.__dlpack_device__()

    def __repr__(self) -> str:
        return (
            f"TensorCPU(\n{self._data},\ndtype={self.dtype}, layout={self._layout!r}, shape={self.shape()})"
        )


class TensorListCPU:
    """A batch: samples of one type and rank, whose shapes may differ. It is valid for as long as it is held."""

    __module__ = "feedline.tensors"
    _batch: Stored

    def __init__(
        self, data: Any, layout: str | None = None, is_pinned: bool = False, *, contiguous: bool = True
    ) -> None:
        """`contiguous` is only a hint: separate samples are packed when `data_ptr` needs that."""
        batch: Stored
        if isinstance(data, TensorListCPU | Stored):
            batch = data if isinstance(data, Stored) else data._batch
        elif isinstance(data, list | tuple):
            arrays = [_as_array(sample) for sample in data]
            layout, batch = layout_of_samples(data, arrays, layout), Ragged(arrays)
        else:
            batch = Dense(with_samples(_as_array(data)))
        self._batch = batch.with_layout(checked_layout(layout, batch.ndim)) if layout else batch

    @staticmethod
    def broadcast(tensor: TensorCPU, num_samples: int) -> TensorListCPU:
        """A batch in which every sample is the same tensor."""
        return TensorListCPU([tensor] * num_samples)

    @staticmethod
    def from_dlpack_list(
        list_of_objects: Sequence[Any], layout: str | None = None, contiguous: bool = False
    ) -> TensorListCPU:
        return TensorListCPU(list(list_of_objects), layout)

    def reset(self) -> None:
        """Lets go of the samples, and leaves an empty batch."""
        self._batch = Ragged([], self._batch.layout, self._batch.dtype, self._batch.ndim)

    def __len__(self) -> int:
        return len(self._batch)

    def __getitem__(self, index: int) -> TensorCPU:
        tensor = TensorCPU(self.at(index), self._batch.layout)
        tensor._source = self._batch.source(index % len(self))
        return tensor

    def __iter__(self) -> Iterator[TensorCPU]:
        return map(self.__getitem__, range(len(self)))

    def at(self, index: int) -> np.ndarray:
        """One sample, as a NumPy array."""
        return self._batch.sample(sample_index(index, len(self)))

    @property
    def dtype(self) -> DALIDataType:
        return dali_dtype(self._batch.dtype)

    def shape(self) -> list[tuple[int, ...]]:
        return list(map(tuple, self._batch.shapes.tolist()))

    def ndim(self) -> int:
        return self._batch.ndim

    def layout(self) -> str:
        return self._batch.layout

    def set_layout(self, layout: str | None) -> None:
        self._batch = self._batch.with_layout(checked_layout(layout, self._batch.ndim))

    def is_dense_tensor(self) -> bool:
        """Whether all samples have one shape."""
        return self._batch.is_uniform

    def as_cpu(self) -> TensorListCPU:
        return self

    def as_array(self) -> np.ndarray:
        """The batch as one NumPy array, with the samples along the first axis."""
        try:
            return self._batch.stack()
        except ValueError as error:
            advice = "resize or pad them in the pipeline, or take them one by one"
            raise OperatorValueError(f"the batch is not one array, since {error}; {advice}") from None

    def as_tensor(self) -> TensorCPU:
        layout = self._batch.layout
        return TensorCPU(self.as_array(), layout and "N" + layout)

    def as_reshaped_tensor(self, shape: Sequence[int]) -> TensorCPU:
        try:
            return TensorCPU(flattened(self._batch).reshape(shape))
        except ValueError as error:
            raise OperatorValueError(str(error)) from None

    def reinterpret(self, new_type: DALIDataType) -> None:
        old, dtype = self._batch, same_size_type(new_type, self.dtype)
        if old.is_uniform:
            self._batch = Dense(old.stack().view(dtype), old.layout)
        else:
            self._batch = Ragged([sample.view(dtype) for sample in old.samples()], old.layout)
        self._batch.sources = old.sources

    def data_ptr(self) -> int:
        """The address of the first sample, which the others follow without gaps."""
        if not len(self):
            return 0
        old, memory = self._batch, self._batch.strided()
        sizes = old.shapes.prod(axis=1)
        if not memory.is_packed or (np.diff(memory.addresses) != sizes[:-1] * old.dtype.itemsize).any():
            flat = np.ascontiguousarray(flattened(self._batch))
            if old.is_uniform:
                self._batch = Dense(flat.reshape(len(old), *old.shapes[0]), old.layout)
            else:
                parts = zip(np.split(flat, sizes.cumsum()[:-1]), old.shapes, strict=True)
                self._batch = Ragged([part.reshape(shape) for part, shape in parts], old.layout)
            self._batch.sources = old.sources
            return address_of(flat)
        return int(memory.addresses[0])

    def copy_to_external(self, ptr: Any, cuda_stream: Any = None, non_blocking: bool = False) -> None:
        """Copies the samples, back to back, to an address in host memory."""
        TensorCPU(flattened(self._batch)).copy_to_external(ptr)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        array = self.as_array()
        if copy is False and not isinstance(self._batch, Dense):
            raise ValueError(_NOT_ONE_BUFFER)
        return np.array(array, dtype, copy=copy)

    def __dlpack__(self, **options: Any) -> Any:
        if not self._batch.is_uniform:
            raise BufferError("the samples differ in shape, so DLPack can take them only one by one")
        if options.get("copy") is False and not isinstance(self._batch, Dense):
            raise BufferError(_NOT_ONE_BUFFER)
        return _capsule(self.as_array(), options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return 1, 0

    def __reduce__(self) -> tuple[Any, ...]:
        """Copies and pickles get the values. The batch itself may hold only their addresses."""
        old = self._batch
        batch: Stored
        if isinstance(old, Dense):
            batch = Dense(old.array, old.layout)
        else:
            batch = Ragged(old.samples(), old.layout, old.dtype, old.ndim)
        if old.sources:
            batch.sources = list(map(old.sources, range(len(old)))).__getitem__
        return TensorListCPU, (batch,)

    def __repr__(self) -> str:
        return f"TensorListCPU(dtype={self.dtype}, layout={self.layout()!r}, shape={self.shape()})"

    def __str__(self) -> str:
        """With the values, of which a long batch shows the first and the last."""
        shown = [*range(len(self))] if len(self) <= 6 else [0, 1, None, -2, -1]
        samples = ",\n".join("..." if index is None else str(self.at(index)) for index in shown)
        return repr(self).replace("(", f"(\n[{samples}],\n", 1)

    def _repr_html_(self) -> str:
        from feedline._pictures.sheets import in_notebook

        return in_notebook(f"{len(self)} samples of {self._batch.dtype} {self.layout()}", self._batch)


def stored(batch: TensorListCPU) -> Stored:
    """The batch as the other layers know it."""
    return batch._batch
