"""An external source that gets its batches from `Pipeline.feed_input`."""

from collections.abc import Callable
from queue import Empty, SimpleQueue
from typing import Any

from feedline._core.batch import Dense, Ragged, Stored
from feedline._core.cuda import wait_for
from feedline._core.errors import explained
from feedline._core.nested import map_value
from feedline._graph.nodes import Node
from feedline._runtime.feed import Feed, Pulled
from feedline._runtime.feeds.assembly import Assembly
from feedline._runtime.waiting import POLL, Patience
from feedline._sources.drawing import draw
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
    """`accept` may be called from any thread."""

    def __init__(self, node: Node, assemble: Assembly) -> None:
        self._node, self._assemble = node, assemble
        self._importer = Importer(assemble.unpack.max_nesting, keep=None)
        self._copies = not node.arguments.get("no_copy")
        self._blocks, self._repeats = node.arguments.get("blocking"), node.arguments.get("repeat_last")
        self._queue: SimpleQueue[Pulled] = SimpleQueue()
        self._taken: list[Pulled] = []  # from the queue, when an interrupt came
        self._last: Pulled | None = None
        self._is_closed = False

    def accept(self, data: Any, layout: str | None) -> Callable[[], None]:
        if not isinstance(layout, str | None):
            raise TypeError(f"layout must be a string such as 'HWC', not {layout!r:.80}")
        unpack = self._assemble.unpack
        if unpack.num_outputs is None:
            wait_for(unpack.cuda_stream)
            tree = self._importer.batch(data, unpack.batch_size)
            pulled = Pulled([self._assemble.fed(tree, self._copies, layout or "")])
        elif layout:
            raise ValueError("it has several outputs, which keep the layouts that they were declared with")
        else:  # a node that lost its source by being serialised takes what that source gave
            pulled = self._assemble(unpack(data, self._importer), self._copies)
        return lambda: self._queue.put(pulled)

    def is_ready(self, needed: bool) -> bool:
        """A batch is repeated only when needed, or what is fed next would have to wait behind the repeats."""
        if needed and not self._has_more() and self._last is None and not self._blocks:
            error = RuntimeError(
                "no data was fed; call feed_input before each run, or give the node a source"
            )
            raise explained(error, self._node.title, self._node.whereabouts)
        return needed or self._has_more()

    def pull(self, patience: Patience) -> Pulled:
        if not self._repeats:
            return self._take(patience)
        if self._last is None or self._has_more():
            self._last = self._take(patience)
        return Pulled([map_value(_copy, batch) for batch in self._last.batches])  # users may write to outputs

    def _has_more(self) -> bool:
        return bool(self._taken) or not self._queue.empty()

    def _take(self, patience: Patience) -> Pulled:
        while not self._is_closed:
            try:
                pulled = draw(self._taken, self._queue.get, True, POLL)
            except Empty:
                patience.check(lambda: f"{self._node.title} waits for feed_input")
            else:
                self._taken = []
                return pulled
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
