"""DALI's iterators for PaddlePaddle."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import paddle

from feedline._core.errors import OperatorValueError
from feedline._core.nested import map_leaves
from feedline._tensors.frameworks import TensorList, memory_of, to_numpy
from feedline.plugin._counting import IteratorError, LastBatchPolicy
from feedline.plugin._named import Classification, NamedIterator
from feedline.plugin._outputs import dense_output
from feedline.types import DALIDataType

__all__ = [
    "DALIClassificationIterator",
    "DALIGenericIterator",
    "LastBatchPolicy",
    "dtype_map",
    "feed_ndarray",
    "to_paddle_type",
]

_core = paddle.framework.core
_RENAMED = {"FLOAT16": "FP16", "FLOAT": "FP32", "FLOAT64": "FP64"}
dtype_map = {
    DALIDataType[name]: getattr(_core.VarDesc.VarType, _RENAMED.get(name, name))
    for name in ("BOOL", "UINT8", "INT8", "INT16", "INT32", "INT64", *_RENAMED)
}


def to_paddle_type(tensor: Any) -> Any:
    """Paddle's element type for a tensor or a batch."""
    return dtype_map[tensor.dtype]


def feed_ndarray(dali_tensor: Any, ptr: Any, cuda_stream: Any = None) -> Any:
    """Copies a tensor to an address on its own device, and returns that address."""
    dali_tensor.copy_to_external(ptr, cuda_stream)
    return ptr


class DALIGenericIterator(NamedIterator):
    """Each step is a list with a dict per pipeline, from the names in `output_map` to Paddle's dense tensors.

    An entry of `output_map` may be `(name, levels)`. The first `levels` axes of that output's samples may then
    differ in length: they are joined into one axis, and the tensor's `lod()` tells where each piece begins.
    """

    def _name_outputs(self, output_map: Sequence[Any] | None) -> None:
        entries = [(each, 0) if isinstance(each, str) else each for each in output_map or ()]
        for entry in entries:
            if not (isinstance(entry, list | tuple) and len(entry) == 2 and isinstance(entry[1], int)):
                raise IteratorError(f"an entry of output_map must be a name or (name, levels), not {entry!r}")
        super()._name_outputs(output_map if isinstance(output_map, str) else [name for name, _ in entries])
        self.normalized_map = dict.fromkeys(self.output_map, 0) | dict(entries)

    def _convert_output(self, name: str, output: Any, count: int) -> Any:
        if (levels := self.normalized_map[name]) > 0:
            return map_leaves(lambda part: _joined(name, part, levels, count), output)
        return dense_output(name, output, _to_paddle, count)


class DALIClassificationIterator(Classification, DALIGenericIterator):
    """A `DALIGenericIterator` without `output_map`: its two outputs are named "data" and "label"."""


def _to_paddle(memory: Any) -> Any:
    return _core.from_dlpack((memory if paddle.is_compiled_with_cuda() else to_numpy(memory)).__dlpack__())


def _joined(name: str, batch: TensorList, levels: int, count: int) -> Any:
    rests = {shape[levels:] for shape in batch.shape()}
    if levels > batch.ndim() or len(rests) > 1:
        raise OperatorValueError(
            f"the output {name!r} has {levels} LoD levels, so its samples need that many axes and must agree "
            f"in the others, but their shapes are {batch.shape()}"
        )
    rest = next(iter(rests), ()) or (1,)
    shapes = batch.shape()[:count]
    rows = [math.prod(shape[:levels]) for shape in batch.shape()]
    joined = memory_of(batch.as_reshaped_tensor((sum(rows), *rest)))
    tensor = _to_paddle(joined[: sum(rows[:count])])
    lengths = [
        [shape[level] for shape in shapes for _ in range(math.prod(shape[:level]))] for level in range(levels)
    ]
    tensor.set_lod([np.cumsum([0, *each]).tolist() for each in lengths])
    return tensor
