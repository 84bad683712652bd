"""An external source that gets its batches from `Pipeline.feed_input`."""

import contextlib
from collections.abc import Sequence
from queue import Empty, SimpleQueue
from typing import Any

from feedline._core.batch import Dense, Ragged, Stored
from feedline._core.errors import explained
from feedline._core.nested import Nested
from feedline._graph.nodes import Node
from feedline._runtime.evaluation import map_value
from feedline._runtime.feed import Feed
from feedline._runtime.feeds.assembly import Assembly
from feedline._runtime.waiting import POLL, Patience
from feedline._sources.values import Importer


def _copy(batch: Stored) -> Stored:
    copy: Stored
    if isinstance(batch, Dense):
        copy = Dense(batch.array.copy(), batch.layout)
    else:
        copy = Ragged([sample.copy() for sample in batch.samples()], batch.layout, batch.dtype, batch.ndim)
    copy.sources = batch.sources
    return copy


class QueuedFeed(Feed):
    """`put` may be called from any thread."""

    def __init__(self, node: Node, assemble: Assembly) -> None:
        self._node, self._assemble = node, assemble
        self._importer = Importer(assemble.unpack.max_nesting, keep=None)
        self._copies = not node.arguments.get("no_copy")
        self._blocks, self._repeats = node.arguments.get("blocking"), node.arguments.get("repeat_last")
        self._queue: SimpleQueue[Stored | Nested] = SimpleQueue()
        self._last: Stored | Nested | None = None
        self._is_closed = False

    def put(self, data: Any, layout: str | None) -> None:
        if not isinstance(layout, str | None):
            raise TypeError(f"layout must be a string such as 'HWC', not {layout!r:.80}")
        tree = self._importer.batch(data, self._assemble.unpack.batch_size)
        self._queue.put(self._assemble.fed(tree, self._copies, layout or ""))

    def is_ready(self, needed: bool) -> bool:
        """A batch is repeated only when needed, or what is fed next would have to wait behind the repeats."""
        return needed or not self._queue.empty()

    def pull(self, patience: Patience) -> Sequence[Stored | Nested]:
        if self._last is None or not self._queue.empty():
            batch = self._take(patience)
            if not self._repeats:
                return (batch,)
            self._last = batch
        return (map_value(_copy, self._last),)  # it may reach the user, who may write to it

    def _take(self, patience: Patience) -> Stored | Nested:
        node = self._node
        if not self._blocks and self._queue.empty():
            error = RuntimeError(
                "no data was fed; call feed_input before each run, or give the node a source"
            )
            raise explained(error, node.title, node.whereabouts)
        while not self._is_closed:
            with contextlib.suppress(Empty):
                return self._queue.get(timeout=POLL)
            patience.check(lambda: f"{node.title} waits for feed_input")
        raise RuntimeError("the pipeline was closed")

    def reset(self) -> None:
        """What was fed stays queued."""

    def state(self) -> Any:
        """Whoever feeds knows where the data stands."""
        return None

    def restore(self, state: Any) -> None:
        if state is not None:
            raise ValueError("the checkpoint is of a node that has a source")

    def close(self) -> None:
        self._is_closed = True
