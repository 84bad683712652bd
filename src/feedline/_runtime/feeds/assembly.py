"""Makes the batches of one external source from the trees of its outputs."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from feedline._core.batch import Dense, Stored
from feedline._core.enums import DALIDataType, numpy_dtype
from feedline._core.errors import DataError
from feedline._core.memory import Pool
from feedline._core.nested import Nested
from feedline._graph.nodes import Node
from feedline._runtime.feed import Pulled
from feedline._runtime.options import Options
from feedline._sources.collation import Collator, Form
from feedline._sources.producers import BadSample, Unpacker


class Assembly:
    def __init__(self, node: Node, wanted: tuple[int, ...], options: Options) -> None:
        arguments, self._pool = node.arguments, Pool()
        self.unpack = Unpacker(
            arguments.get("num_outputs"),
            wanted,
            options.batch_size,
            options.settings.max_nesting,
            node.title,
            node.whereabouts,
            options.on_error != "raise",
            arguments.get("cuda_stream"),
        )
        self._collators = [
            Collator(
                Form(None if dtype is None else numpy_dtype(DALIDataType(dtype)), ndim, layout or ""),
                self._pool,
            )
            for dtype, ndim, layout in zip(
                *(arguments.get(name, ()) for name in ("dtype", "ndim", "layout")), strict=True
            )
        ]

    def fed(self, tree: Any, copies: bool, layout: str) -> Stored | Nested:
        """For `feed_input`, which says itself where an error is from."""
        self._pool.tick()
        return self._collators[0](tree, copies, layout)

    def __call__(self, trees: Sequence[Any], copies: bool) -> Pulled:
        """From a tree for each wanted output. One of those stands in for the others, which nothing reads."""
        self._pool.tick()
        if bad := self._bad_samples(trees[0]):
            count = len(trees[0])
            if (good := next((index for index in range(count) if index not in bad), None)) is None:
                return Pulled([Dense(np.zeros(count, np.uint8))] * len(self._collators), bad)
            trees = [[tree[good if index in bad else index] for index in range(count)] for tree in trees]
        batches = {}
        for output, tree in zip(self.unpack.wanted, trees, strict=True):
            try:
                batches[output] = batch = self._collators[output](tree, copies)
            except (TypeError, ValueError) as error:
                raise self.unpack.explain(error, output) from None
        if len(batches) > 1 and len(set(sizes := list(map(len, batches.values())))) > 1:
            raise self.unpack.explain(ValueError(f"the outputs must have one batch size, but have {sizes}"))
        return Pulled([batches.get(output, batch) for output in range(len(self._collators))], bad)

    def _bad_samples(self, tree: Any) -> dict[int, DataError]:
        samples = tree if self.unpack.is_tolerant and isinstance(tree, list) else ()
        return {
            index: DataError(sample.cause, sample.source, self.unpack.title)
            for index, sample in enumerate(samples)
            if isinstance(sample, BadSample)
        }
