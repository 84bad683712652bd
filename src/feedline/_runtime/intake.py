"""Takes a batch from all feeds of a pipeline at a time, so that they stay in step."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from feedline._graph.nodes import Node
from feedline._runtime.evaluation import Fed
from feedline._runtime.feed import Feed, Pulled
from feedline._runtime.options import Options
from feedline._runtime.waiting import OutOfPatience

Setup = Callable[[], None] | None  # the user's `iter_setup`


class Intake:
    def __init__(self, feeds: Mapping[Node, Feed], options: Options) -> None:
        self._feeds, self._options = feeds, options
        self._edges = {node: node.outputs for node in feeds}
        self.untouched_epoch: int | None = 0  # the one at whose start the feeds stand, if they do
        self._pulled: dict[Node, Pulled | Exception] = {}  # outlasts a timeout or an interrupt
        self._is_set_up = False  # `iter_setup` has run for the next batch

    def peek(self, setup: Setup, needed: bool) -> Fed | None:
        """The same batch, or error, until `advance`. None if a feed is not ready, and then no other is asked."""
        if setup and not self._is_set_up:
            setup()
            self._is_set_up = True
        if not self._feeds:
            return Fed({}, {})
        pulled, patience = self._pulled, self._options.patience()
        for node, feed in self._feeds.items():
            if node not in pulled and not feed.is_ready(needed):
                return None
        self.untouched_epoch = None
        for node, feed in self._feeds.items():
            try:
                if node not in pulled:
                    pulled[node] = feed.pull(patience)
            except OutOfPatience:
                raise
            except Exception as error:  # the others give up this batch too
                pulled[node] = error
        del pulled  # or this frame and an error's traceback keep each other alive
        return self._gathered()

    def _gathered(self) -> Fed:
        fed = Fed({}, {})
        for node, pulled in self._pulled.items():
            if isinstance(pulled, Exception):
                del pulled  # likewise
                raise self._error()
            fed.batches.update(zip(self._edges[node], pulled.batches, strict=False))
            fed.bad.update(pulled.bad)
        return fed

    def _error(self) -> Exception:
        """Once a feed has ended, what the others made of a batch past the end does not matter."""
        errors = [each for each in self._pulled.values() if isinstance(each, Exception)]
        return StopIteration() if any(isinstance(each, StopIteration) for each in errors) else errors[0]

    def advance(self) -> None:
        self._pulled, self._is_set_up = {}, False

    def reset(self) -> None:
        self.advance()
        self.untouched_epoch = None
        for feed in self._feeds.values():
            feed.reset()

    def rewind(self, epoch: int) -> None:
        self.advance()
        self.untouched_epoch = None
        for feed in self._feeds.values():
            feed.rewind(epoch)
        self.untouched_epoch = epoch

    def states(self) -> list[Any]:
        return [feed.state() for feed in self._feeds.values()] if self._options.checkpointing else []

    def restore(self, states: Sequence[Any]) -> None:
        self.advance()
        self.untouched_epoch = None
        for feed, state in zip(self._feeds.values(), states, strict=True):
            feed.restore(state)
