"""The iterators whose steps hold PyTorch's tensors."""

from collections.abc import Sequence
from typing import Any

import torch

from feedline._core.nested import map_leaves
from feedline._pipeline.pipeline import Pipeline
from feedline._tensors.frameworks import TensorList, samples, tensor_or_list, to_torch
from feedline.plugin._counting import IteratorError, LastBatchPolicy
from feedline.plugin._named import Classification, NamedIterator
from feedline.plugin._outputs import dense_output
from feedline.plugin._sparse import coordinates
from feedline.plugin.pytorch.torch_utils import to_torch_type


class DALIGenericIterator(NamedIterator):
    """Each step is a list with a dict per pipeline, from the names in `output_map` to PyTorch tensors.

    An epoch is as long as the reader called `reader_name` says, or has `size` samples over all pipelines,
    or, with neither, ends when an external source does.
    """

    __module__ = "feedline.plugin.pytorch"

    def _convert_output(self, name: str, output: Any, count: int) -> Any:
        return dense_output(name, output, to_torch, count)


class DALIClassificationIterator(Classification, DALIGenericIterator):
    """A `DALIGenericIterator` without `output_map`: its two outputs are named "data" and "label"."""

    __module__ = "feedline.plugin.pytorch"


class DALIRaggedIterator(NamedIterator):
    """As `DALIGenericIterator`, for outputs whose samples differ in shape.

    `output_types` has a tag for each output: one tensor, a list of tensors, or a sparse COO tensor.
    """

    __module__ = "feedline.plugin.pytorch"

    DENSE_TAG = "dense"
    SPARSE_LIST_TAG = "sparse_list"
    SPARSE_COO_TAG = "sparse_coo"

    def __init__(
        self,
        pipelines: Pipeline | Sequence[Pipeline],
        output_map: Sequence[str] | None = None,
        size: int = -1,
        reader_name: str | None = None,
        output_types: Sequence[str] | None = None,
        auto_reset: bool | str | None = False,
        fill_last_batch: bool | None = None,
        dynamic_shape: bool | None = False,
        last_batch_padded: bool = False,
        last_batch_policy: LastBatchPolicy = LastBatchPolicy.FILL,
        prepare_first_batch: bool = True,
    ) -> None:
        self._output_types = output_types
        super().__init__(
            pipelines,
            output_map,
            size,
            reader_name,
            auto_reset,
            fill_last_batch,
            dynamic_shape,
            last_batch_padded,
            last_batch_policy,
            prepare_first_batch,
        )

    def _name_outputs(self, output_map: Sequence[Any] | None) -> None:
        super()._name_outputs(output_map)
        known, count = (self.DENSE_TAG, self.SPARSE_LIST_TAG, self.SPARSE_COO_TAG), len(self.output_map)
        tags = [self.DENSE_TAG] * count if self._output_types is None else self._output_types
        if len(tags) != count or any(tag not in known for tag in tags):
            raise IteratorError(
                f"output_types must have one of {known} for each of {count} outputs, not {tags!r}"
            )
        self._tags = dict(zip(self.output_map, tags, strict=True))

    def _convert_output(self, name: str, output: Any, count: int) -> Any:
        if self._tags[name] == self.SPARSE_LIST_TAG:
            return map_leaves(lambda part: tensor_or_list(part, to_torch, True, count), output)
        if self._tags[name] == self.SPARSE_COO_TAG:
            return map_leaves(lambda part: _sparse(part, count), output)
        return dense_output(name, output, to_torch, count)


def _sparse(batch: TensorList, count: int) -> torch.Tensor:
    places, shape = coordinates(batch.shape()[:count], batch.ndim())
    flat = [to_torch(sample).reshape(-1) for sample in samples(batch)[:count]]
    values = torch.cat(flat) if flat else torch.empty(0, dtype=to_torch_type[batch.dtype])
    indices = torch.from_numpy(places).to(values.device)
    return torch.sparse_coo_tensor(indices, values, shape, is_coalesced=True, check_invariants=False)
