"""Sources that run on the caller's thread."""

from typing import Any

import numpy as np

from feedline._runtime.feed import Feed, Pulled
from feedline._runtime.feeds.assembly import Assembly
from feedline._runtime.waiting import Patience
from feedline._sources.producers import Indexed, Stream
from feedline._sources.states import decode, state_of
from feedline._sources.workers.desk import Keep


def _copying(copies: bool, is_batched: bool) -> tuple[Keep | None, bool]:
    """For importing and for collating. A lone sample's buffer may be reused before its batch is whole."""
    return np.ndarray.copy if copies and not is_batched else None, copies and is_batched


class CountingFeed(Feed):
    """The place of a source that is told which data to give."""

    epoch = iteration = 0
    can_rewind = True

    def reset(self) -> None:
        self.rewind(self.epoch + 1)

    def rewind(self, epoch: int) -> None:
        self.restore({"epoch": epoch, "iteration": 0})

    def state(self) -> Any:
        return {"epoch": self.epoch, "iteration": self.iteration}

    def restore(self, state: Any) -> None:
        if not isinstance(state, dict) or state.keys() != {"epoch", "iteration"}:
            raise ValueError("the checkpoint is of another kind of source")
        self.epoch, self.iteration = int(state["epoch"]), int(state["iteration"])


class IndexedFeed(CountingFeed):
    def __init__(self, producer: Indexed, assemble: Assembly, copies: bool) -> None:
        self._producer, self._assemble = producer, assemble
        self._keep, self._copies = _copying(copies, producer.is_batched)
        self._slots = range(assemble.unpack.batch_size)

    def pull(self, patience: Patience) -> Pulled:
        try:
            trees = self._producer(self._keep, self.epoch, self.iteration, self._slots)
            pulled = self._assemble(trees, self._copies)
        except StopIteration:
            raise
        except Exception:
            self.iteration += 1  # only this batch is lost
            raise
        self.iteration += 1
        return pulled


def saved_stream(state: Any) -> dict[str, Any]:
    try:
        saved = decode(state)
    except (ValueError, TypeError, KeyError):
        saved = None
    if not isinstance(saved, dict) or saved.keys() != {"of_iterator", "state"}:
        raise ValueError("the checkpoint is of another kind of source")
    return saved


class StreamFeed(Feed):
    def __init__(self, stream: Stream, assemble: Assembly, copies: bool) -> None:
        self._stream, self._assemble = stream, assemble
        self._keep, self._copies = _copying(copies, stream.is_batched)
        self.can_rewind = stream.can_rewind

    def pull(self, patience: Patience) -> Pulled:
        return self._stream.take(self._keep, lambda trees: self._assemble(trees, self._copies))

    def reset(self) -> None:
        """A stream starts again when it ends, if at all."""

    def rewind(self, epoch: int) -> None:
        self._stream.rewind()

    def state(self) -> Any:
        return state_of(self._stream)

    def restore(self, state: Any) -> None:
        self._stream.load_state_dict(saved_stream(state))
