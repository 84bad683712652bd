"""The iterators whose step is a dict per pipeline, as PyTorch's and Paddle's are."""

from collections.abc import Sequence
from typing import Any

from feedline._pipeline.pipeline import Pipeline
from feedline._trace.scope import warn
from feedline.plugin._outputs import by_name, output_names
from feedline.plugin.base_iterator import LastBatchPolicy, _DaliBaseIterator


class NamedIterator(_DaliBaseIterator):
    def __init__(
        self,
        pipelines: Pipeline | Sequence[Pipeline],
        output_map: Sequence[Any] | None = None,
        size: int = -1,
        reader_name: str | None = None,
        auto_reset: bool | str | None = False,
        fill_last_batch: bool | None = None,
        dynamic_shape: bool | None = False,
        last_batch_padded: bool = False,
        last_batch_policy: LastBatchPolicy = LastBatchPolicy.FILL,
        prepare_first_batch: bool = True,
    ) -> None:
        if dynamic_shape:
            warn("dynamic_shape is deprecated: shapes may always change between batches", DeprecationWarning)
        _DaliBaseIterator.__init__(
            self,
            pipelines,
            size,
            reader_name,
            auto_reset,
            fill_last_batch,
            last_batch_padded,
            last_batch_policy,
            prepare_first_batch,
        )
        self._name_outputs(output_map)
        self._prepare_first_step()

    def _name_outputs(self, output_map: Sequence[Any] | None) -> None:
        self.output_map = self._output_categories = output_names(output_map, self._pipes)

    def _convert_output(self, name: str, output: Any, count: int) -> Any:
        raise NotImplementedError

    def _make_step(self, outputs: list[Any], counts: list[int]) -> list[dict[str, Any]]:
        named = [by_name(self._output_categories, each) for each in outputs]
        return [
            {name: self._convert_output(name, output, count) for name, output in each.items()}
            for each, count in zip(named, counts, strict=True)
        ]


class Classification(NamedIterator):
    def __init__(self, pipelines: Pipeline | Sequence[Pipeline], *arguments: Any, **options: Any) -> None:
        super().__init__(pipelines, ["data", "label"], *arguments, **options)
