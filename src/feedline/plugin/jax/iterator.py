"""The iterator, and a decorator that makes one with a pipeline per device."""

from collections.abc import Callable, Sequence
from typing import Any

from feedline._core.errors import OperatorValueError
from feedline._core.nested import leaves, map_leaves
from feedline._pipeline.pipeline import Pipeline
from feedline.plugin._counting import IteratorError, LastBatchPolicy
from feedline.plugin._outputs import by_name, dense_memory, dense_output, output_names
from feedline.plugin.base_iterator import _DaliBaseIterator
from feedline.plugin.jax._decorator import iterator_decorator
from feedline.plugin.jax._placement import BatchSplit, in_place, stacked

__all__ = ["DALIGenericIterator", "data_iterator"]


class DALIGenericIterator(_DaliBaseIterator):
    """Each step is one dict, from the names in `output_map` to JAX arrays.

    Several pipelines, or `pmap_compatible=True`, add a first axis that counts the pipelines. With `sharding`
    each pipeline gives a shard of the batch axis instead, in the order of those that this process holds.
    """

    def __init__(
        self,
        pipelines: Pipeline | Sequence[Pipeline],
        output_map: Sequence[str] | None = None,
        size: int = -1,
        reader_name: str | None = None,
        auto_reset: bool | str | None = False,
        last_batch_padded: bool = False,
        last_batch_policy: LastBatchPolicy = LastBatchPolicy.FILL,
        prepare_first_batch: bool = True,
        sharding: Any = None,
        pmap_compatible: bool | None = None,
        *,
        _devices: Sequence[Any] | None = None,
    ) -> None:
        if last_batch_policy is LastBatchPolicy.PARTIAL:
            raise IteratorError(
                "the JAX iterator has no partial last batch; feedline.Loader gives one, or pads it with a mask"
            )
        super().__init__(
            pipelines,
            size,
            reader_name,
            auto_reset,
            None,
            last_batch_padded,
            last_batch_policy,
            prepare_first_batch,
        )
        self.output_map = self._output_categories = output_names(output_map, self._pipes)
        self._sharding, self._pmap_compatible, self._devices = sharding, bool(pmap_compatible), _devices
        self._split = None if sharding is None else BatchSplit(sharding)
        if self._split and len(self._split.local) != self._num_gpus:
            raise IteratorError(
                f"the sharding gives this process {len(self._split.local)} shards of each batch, so it needs "
                f"that many pipelines, not {self._num_gpus}"
            )
        self._prepare_first_step()

    def _make_step(self, outputs: list[Any], counts: list[int]) -> dict[str, Any]:
        named = [by_name(self._output_categories, each) for each in outputs]
        if self._num_gpus == 1 and not self._split and not self._pmap_compatible:
            return {
                name: dense_output(name, output, in_place, counts[0]) for name, output in named[0].items()
            }
        return {name: self._combine(name, [each[name] for each in named]) for name in named[0]}

    def _combine(self, name: str, outputs: list[Any]) -> Any:
        columns = zip(*map(leaves, outputs), strict=True)

        def combine_next(_: object) -> Any:
            parts = [dense_memory(name, batch) for batch in next(columns)]
            if len(set(shapes := [tuple(part.shape) for part in parts])) > 1:
                raise OperatorValueError(
                    f"the pipelines must agree on the shape of {name!r}, but give {shapes}"
                )
            return self._split.assemble(parts) if self._split else stacked(parts, self._devices)

        return map_leaves(combine_next, outputs[0])


def data_iterator(
    pipeline_fn: Callable[..., Any] | None = None,
    output_map: Sequence[str] | None = None,
    size: int = -1,
    reader_name: str | None = None,
    auto_reset: bool | str | None = False,
    last_batch_padded: bool = False,
    last_batch_policy: LastBatchPolicy = LastBatchPolicy.FILL,
    prepare_first_batch: bool = True,
    sharding: Any = None,
    devices: Sequence[Any] | None = None,
    pmap_compatible: bool | None = None,
) -> Callable[..., Any]:
    """Decorates a graph function. Calling the result, as after `pipeline_def`, gives a `DALIGenericIterator`.

    With `sharding` or `devices`, `batch_size` is that of all devices together, and the function is called
    for each local shard, with `shard_id` and `num_shards`. `checkpoints=` restores the pipelines.
    """
    return iterator_decorator(DALIGenericIterator, **locals())
