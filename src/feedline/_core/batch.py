"""Batches: samples of one type, rank and layout. Nothing ever writes to a batch once it is made."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import numpy as np

from feedline._core.memory import View, address_of

Sources = Callable[[int], str]  # from a sample's index in the batch to its file or record


@dataclass(slots=True)
class Sample:
    """One sample, as plain operators take and return it."""

    data: np.ndarray
    layout: str = ""

    def with_data(self, data: np.ndarray) -> Sample:
        return replace(self, data=data)


def are_equal(shapes: np.ndarray) -> bool:
    """Whether all rows are the same."""
    return shapes.tobytes() == shapes[:1].tobytes() * len(shapes)


class Batch:
    """Shapes and types are always known. The data exists only in a `Stored` batch.

    It is abstract, but no `ABC`, for which every `isinstance` would be a call of Python code.
    """

    dtype: np.dtype
    layout: str
    shapes: np.ndarray  # int64, a row per sample
    sources: Sources | None = None  # the runtime passes these on from an operator's first input

    def __len__(self) -> int:
        return len(self.shapes)

    @property
    def ndim(self) -> int:
        return self.shapes.shape[1]

    @property
    def is_uniform(self) -> bool:
        return are_equal(self.shapes)

    def source(self, index: int) -> str:
        return self.sources(index) if self.sources else ""

    def with_layout(self, layout: str) -> Self:
        other = object.__new__(type(self))
        other.__dict__.update(self.__dict__, layout=layout)
        return other

    @abstractmethod
    def crop(self, starts: np.ndarray, shapes: np.ndarray) -> Batch:
        """A window of each sample, which must lie inside it. Both arrays are shaped like `self.shapes`."""


class Stored(Batch):
    """A batch whose data is in memory."""

    @abstractmethod
    def sample(self, index: int) -> np.ndarray:
        """A view of one sample."""

    @abstractmethod
    def strided(self) -> Strided:
        """The same memory, as kernels address it."""

    @abstractmethod
    def _take(self, indices: np.ndarray) -> Stored: ...

    def samples(self) -> list[np.ndarray]:
        return [self.sample(index) for index in range(len(self))]

    def stack(self) -> np.ndarray:
        """All samples as one array, which is a copy unless the batch is `Dense`."""
        if not self.is_uniform:
            other = int(np.flatnonzero((self.shapes != self.shapes[0]).any(axis=1))[0])
            first, second = (tuple(self.shapes[index].tolist()) for index in (0, other))
            raise ValueError(f"the samples differ in shape: sample 0 is {first}, sample {other} is {second}")
        return np.stack(self.samples()) if len(self) else np.empty((0,) * (self.ndim + 1), self.dtype)

    def take(self, indices: np.ndarray) -> Stored:
        """The chosen samples, in that order."""
        taken = self._take(indices)
        if sources := self.sources:
            taken.sources = lambda index: sources(int(indices[index]))
        return taken

    def crop(self, starts: np.ndarray, shapes: np.ndarray) -> Strided:
        whole = self.strided()
        return whole.view(whole.addresses + np.vecdot(starts, whole.strides), shapes, whole.strides)


def packed_strides(shapes: np.ndarray, itemsize: int) -> np.ndarray:
    """Byte strides of C-contiguous samples."""
    strides = np.empty(shapes.shape, np.int64)
    step: np.ndarray | int = itemsize
    for axis in reversed(range(shapes.shape[1])):
        strides[:, axis] = step
        step = step * shapes[:, axis]
    return strides


def repeat_row(row: Sequence[int], count: int) -> np.ndarray:
    rows = np.empty((count, len(row)), np.int64)
    rows[:] = row
    return rows


@lru_cache(256)
def _same_rows(count: int, row: tuple[int, ...]) -> np.ndarray:
    """As `repeat_row`, but shared, since one batch of a pipeline is mostly shaped like the last."""
    rows = repeat_row(row, count)
    rows.flags.writeable = False
    return rows


class Strided(Stored):
    """An address and byte strides per sample, in memory that `owner` keeps alive.

    `has_slack` promises `SLACK` readable bytes before and after the allocation that holds each sample.
    """

    is_known_packed = False  # whoever makes one may set this, to spare the test

    def __init__(
        self,
        addresses: np.ndarray,
        shapes: np.ndarray,
        strides: np.ndarray,
        dtype: np.dtype,
        layout: str,
        owner: object,
        has_slack: bool,
    ) -> None:
        self.addresses, self.shapes, self.strides = addresses, shapes, strides
        self.dtype, self.layout, self.owner, self.has_slack = dtype, layout, owner, has_slack

    def view(
        self, addresses: np.ndarray, shapes: np.ndarray, strides: np.ndarray, layout: str | None = None
    ) -> Strided:
        """Another way to look at the same memory."""
        layout = self.layout if layout is None else layout
        return Strided(addresses, shapes, strides, self.dtype, layout, self.owner, self.has_slack)

    @property
    def is_packed(self) -> bool:
        """Whether each sample is C-contiguous."""
        if not self.is_known_packed:
            fits = self.strides == packed_strides(self.shapes, self.dtype.itemsize)
            self.is_known_packed = bool((fits | (self.shapes <= 1)).all())
        return self.is_known_packed

    def sample(self, index: int) -> np.ndarray:
        assert self.addresses[index] >= 0, "scratch memory exists only while its tape runs"
        return self.sample_at(index, int(self.addresses[index]))

    def sample_at(self, index: int, address: int) -> np.ndarray:
        """The sample as it would be at another address."""
        shape, strides = tuple(self.shapes[index].tolist()), tuple(self.strides[index].tolist())
        if 0 in shape:
            return np.empty(shape, self.dtype)
        return np.asarray(View(address, shape, self.dtype.str, strides, self.owner))

    def strided(self) -> Strided:
        return self

    def _take(self, indices: np.ndarray) -> Stored:
        taken = self.view(
            self.addresses[indices], self.shapes.take(indices, 0), self.strides.take(indices, 0)
        )
        taken.is_known_packed = self.is_known_packed
        return taken


class Dense(Stored):
    """One array whose first axis counts the samples."""

    def __init__(self, array: np.ndarray, layout: str = "", has_slack: bool = False) -> None:
        self.array, self.dtype, self.layout, self.has_slack = array, array.dtype, layout, has_slack

    @property
    def shapes(self) -> np.ndarray:  # type: ignore[override]
        return _same_rows(len(self.array), self.array.shape[1:])

    def __len__(self) -> int:
        return len(self.array)

    @property
    def ndim(self) -> int:
        return self.array.ndim - 1

    @property
    def is_uniform(self) -> bool:
        return True

    def sample(self, index: int) -> np.ndarray:
        return self.array[index, ...]

    def stack(self) -> np.ndarray:
        return self.array

    def strided(self) -> Strided:
        array, count = self.array, len(self.array)
        first, step = address_of(array), array.strides[0]
        addresses = np.arange(first, first + step * count, step) if step else np.full(count, first)
        shapes, strides = _same_rows(count, array.shape[1:]), _same_rows(count, array.strides[1:])
        strided = Strided(addresses, shapes, strides, self.dtype, self.layout, array, self.has_slack)
        strided.is_known_packed = array.flags.c_contiguous and array.size > 0
        return strided

    def _take(self, indices: np.ndarray) -> Stored:
        return Dense(self.array[indices], self.layout)


class Ragged(Stored):
    """A list of arrays. `dtype` and `ndim` are needed only where it may be empty."""

    def __init__(
        self, arrays: Sequence[np.ndarray], layout: str = "", dtype: np.dtype | None = None, ndim: int = 0
    ) -> None:
        self.arrays, self.layout = arrays, layout
        if len(arrays):
            dtype, ndim = arrays[0].dtype, arrays[0].ndim
        self.dtype = np.dtype(np.uint8) if dtype is None else dtype
        self.shapes = np.array([array.shape for array in arrays], np.int64).reshape(len(arrays), ndim)

    def sample(self, index: int) -> np.ndarray:
        return self.arrays[index]

    def strided(self) -> Strided:
        addresses = np.array([address_of(array) for array in self.arrays], np.int64)
        strides = np.array([array.strides for array in self.arrays], np.int64).reshape(self.shapes.shape)
        return Strided(addresses, self.shapes, strides, self.dtype, self.layout, self.arrays, False)

    def _take(self, indices: np.ndarray) -> Stored:
        return Ragged([self.arrays[index] for index in indices.tolist()], self.layout, self.dtype, self.ndim)
