"""Takes a batch from all feeds of a pipeline at a time, so that they stay in step."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from feedline._graph.nodes import Edge, Node
from feedline._runtime.evaluation import Fed
from feedline._runtime.feed import Feed, Pulled
from feedline._runtime.waiting import OutOfPatience, Patience

Setup = Callable[[], None] | None  # the user's `iter_setup`


class Intake:
    def __init__(self, feeds: Mapping[Node, Feed]) -> None:
        self._feeds = feeds
        self.untouched_epoch: int | None = 0  # the one at whose start the feeds stand, if they do
        self._pulled: dict[Node, Pulled | Exception] = {}  # outlasts a timeout or an interrupt
        self._is_set_up = False  # `iter_setup` has run for the next batch

    def pull(self, setup: Setup, needed: bool, patience: Patience) -> Fed | None:
        """None if a feed is not ready, in which case no other is asked."""
        if setup and not self._is_set_up:
            setup()
            self._is_set_up = True
        waiting = {node: feed for node, feed in self._feeds.items() if node not in self._pulled}
        try:
            if not all(feed.is_ready(needed) for feed in waiting.values()):
                return None
        except RuntimeError:
            self._is_set_up = False  # it has fed too little, and gets another chance
            raise
        self.untouched_epoch = None
        for node, feed in waiting.items():
            try:
                self._pulled[node] = feed.pull(patience)
            except OutOfPatience:
                raise
            except Exception as error:  # the others give up this batch too
                self._pulled[node] = error
        try:
            return self._gathered()
        finally:
            self._forget()

    def _gathered(self) -> Fed:
        if any(isinstance(each, StopIteration) for each in self._pulled.values()):
            raise StopIteration  # what the others made of a batch past the end does not matter
        fed = Fed({}, {})
        for node, pulled in self._pulled.items():
            if isinstance(pulled, Exception):
                try:
                    raise pulled
                finally:
                    del pulled  # or this frame and the traceback keep each other alive
            fed.batches.update((Edge(node, slot), batch) for slot, batch in enumerate(pulled.batches))
            fed.bad.update(pulled.bad)
        return fed

    def _forget(self) -> None:
        self._pulled, self._is_set_up, self.untouched_epoch = {}, False, None

    def reset(self) -> None:
        self._forget()
        for feed in self._feeds.values():
            feed.reset()

    def rewind(self, epoch: int) -> None:
        self._forget()
        for feed in self._feeds.values():
            feed.rewind(epoch)
        self.untouched_epoch = epoch

    def restore(self, states: Sequence[Any]) -> None:
        self._forget()
        for feed, state in zip(self._feeds.values(), states, strict=True):
            feed.restore(state)
