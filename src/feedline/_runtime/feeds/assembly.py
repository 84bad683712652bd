"""Makes the batches of one external source from the trees of its outputs."""

from collections.abc import Sequence
from typing import Any

from feedline._core.batch import Stored
from feedline._core.enums import DALIDataType, numpy_dtype
from feedline._core.memory import Pool
from feedline._core.nested import Nested
from feedline._graph.nodes import Node
from feedline._runtime.options import Options
from feedline._sources.collation import Collator, Form
from feedline._sources.producers import Unpacker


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

    def __call__(self, trees: Sequence[Any], copies: bool) -> list[Stored | Nested]:
        """From a tree for each wanted output. One of those stands in for the others, which nothing reads."""
        self._pool.tick()
        batches = {}
        for output, tree in zip(self.unpack.wanted, trees, strict=True):
            try:
                batches[output] = batch = self._collators[output](tree, copies)
            except (TypeError, ValueError) as error:
                raise self.unpack.explain(error, output) from None
        if len(batches) > 1 and len(set(sizes := list(map(len, batches.values())))) > 1:
            raise self.unpack.explain(ValueError(f"the outputs must have one batch size, but have {sizes}"))
        return [batches.get(output, batch) for output in range(len(self._collators))]
