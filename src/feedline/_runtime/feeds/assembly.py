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
    def __init__(self, node: Node, options: Options) -> None:
        arguments, self.pool = node.arguments, Pool()
        self.unpack = Unpacker(
            arguments.get("num_outputs"),
            options.batch_size,
            options.settings.max_nesting,
            node.title,
            node.whereabouts,
        )
        self._collators = [
            Collator(
                Form(None if dtype is None else numpy_dtype(DALIDataType(dtype)), ndim, layout or ""),
                self.pool,
            )
            for dtype, ndim, layout in zip(
                arguments["dtype"], arguments["ndim"], arguments["layout"], strict=True
            )
        ]

    def collate(self, tree: Any, copies: bool, layout: str = "", output: int = 0) -> Stored | Nested:
        if not output:
            self.pool.tick()
        return self._collators[output](tree, copies, layout)

    def __call__(self, trees: Sequence[Any], copies: bool) -> list[Stored | Nested]:
        batches: list[Stored | Nested] = []
        try:
            for output, tree in enumerate(trees):
                batches.append(self.collate(tree, copies, output=output))
        except (TypeError, ValueError) as error:
            raise self.unpack.explain(error, len(batches)) from None
        if len(batches) > 1 and len(set(sizes := list(map(len, batches)))) > 1:
            raise self.unpack.explain(ValueError(f"the outputs must have one batch size, but have {sizes}"))
        return batches
