"""What a tensor does alike on the host and on a GPU."""

import operator
from typing import Any

import numpy as np

from feedline._core.enums import DALIDataType, numpy_dtype
from feedline._core.errors import OperatorIndexError, OperatorTypeError, OperatorValueError


def checked_layout(layout: str | None, ndim: int) -> str:
    if layout and len(layout) != ndim:
        raise OperatorValueError(f"the layout {layout!r} does not fit a tensor with {ndim} axes")
    return layout or ""


def layout_of_samples(samples: Any, memories: list[Any], layout: str | None) -> str:
    """Checks that samples, as they were given and as arrays, make a batch. Its layout is the given one, or theirs."""
    if len({(memory.dtype, memory.ndim) for memory in memories}) > 1:
        raise OperatorTypeError("the samples of a batch must have one type and one number of axes")
    layouts = {sample.layout() for sample in samples if isinstance(sample, Tensor)} - {""}
    if len(layouts) > 1 and not layout:
        raise OperatorTypeError(f"the samples of a batch must have one layout, not {sorted(layouts)}")
    return layout or min(layouts, default="")


def with_samples(memory: Any) -> Any:
    if not memory.ndim:
        raise OperatorValueError("a batch needs a first axis that counts its samples, but got a scalar")
    return memory


def sample_index(index: int, count: int) -> int:
    try:
        index = operator.index(index)
    except TypeError:
        raise OperatorTypeError(
            f"a batch gives one sample at a time, by an integer, not {index!r:.80}"
        ) from None
    if not -count <= index < count:
        raise OperatorIndexError(f"the index {index} is out of range for a batch of {count}")
    return index % count


def same_size_type(new_type: DALIDataType, old_type: DALIDataType) -> np.dtype:
    new, old = numpy_dtype(new_type), numpy_dtype(old_type)
    if new.itemsize != old.itemsize:
        raise OperatorValueError(f"{old} cannot be reinterpreted as {new}, which has another size")
    return new


class Tensor:
    _data: Any  # contiguous; an array of NumPy or a tensor of PyTorch
    _layout: str
    _source = ""

    def shape(self) -> list[int]:
        return list(self._data.shape)

    def ndim(self) -> int:
        return self._data.ndim

    def layout(self) -> str:
        return self._layout

    def set_layout(self, layout: str | None) -> None:
        self._layout = checked_layout(layout, self._data.ndim)

    def source_info(self) -> str:
        """The file or record that the sample came from."""
        return self._source

    def get_property(self, name: str) -> str | None:
        return {"layout": self._layout, "source_info": self._source}.get(name) or None

    def squeeze(self, dim: int | None = None) -> bool:
        """Removes axis `dim`, or all axes, where the length is 1. Returns whether any was removed."""
        shape = self._data.shape
        if dim is not None and not -len(shape) <= dim < len(shape):
            raise OperatorIndexError(f"the axis {dim} is out of range for a tensor with {len(shape)} axes")
        chosen = range(len(shape)) if dim is None else [dim % len(shape)]
        axes = tuple(axis for axis in chosen if shape[axis] == 1)
        self._data = self._data.squeeze(axes)
        self._layout = "".join(name for axis, name in enumerate(self._layout) if axis not in axes)
        return bool(axes)
