"""Turns the videos that `Pipeline.feed_input` is given into batches of clips."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Any

import numpy as np

from feedline._codecs.video.clips import Clip, Look
from feedline._codecs.video.cursor import Cursor
from feedline._core.batch import Ragged
from feedline._core.errors import DataError
from feedline._graph.nodes import Node
from feedline._operators.video.sampling import require_positive
from feedline._runtime.feed import Pulled
from feedline._runtime.feeds.assembly import Assembly
from feedline._runtime.feeds.queued import QueuedFeed
from feedline._runtime.options import Options
from feedline._runtime.waiting import Patience


class VideoFeed(QueuedFeed):
    def __init__(self, node: Node, assemble: Assembly, options: Options) -> None:
        super().__init__(node, assemble)
        self._batch_size, self._max_pixels = options.batch_size, options.settings.max_pixels
        self._length = node.arguments["sequence_length"]
        require_positive(sequence_length=self._length)
        self._frames: Iterator[Any] = iter(())
        self._left = self._videos = 0

    def accept(self, data: Any, layout: str | None) -> Callable[[], None]:
        files = [data] if isinstance(data, bytes) or getattr(data, "ndim", 0) == 1 else list(data)
        files = [
            np.frombuffer(each, np.uint8) if isinstance(each, bytes) else np.asarray(each) for each in files
        ]
        if len(files) != 1 or files[0].dtype != np.uint8 or sum(n > 1 for n in files[0].shape) > 1:
            raise ValueError(
                "give one video at a time, as a batch of one 1-D uint8 array with the file's bytes"
            )
        batch = Ragged([files[0].flatten() if self._copies else files[0].ravel()])
        return lambda: self._queue.put(Pulled([batch]))

    def is_ready(self, needed: bool) -> bool:
        return self._left > 0 or super().is_ready(needed)

    def _decode(self, data: np.ndarray) -> Iterator[Any]:
        with closing(Cursor(data.tobytes(), None, self._max_pixels)) as cursor:
            self._left = len(cursor.index)
            yield from (frame for _, frame in cursor.read(range(self._left)))

    def pull(self, patience: Patience) -> Pulled:
        if not self._left:
            batch: Any = self._take(patience).batches[0]
            self._frames, self._videos = self._decode(batch.sample(0)), self._videos + 1
        try:
            return Pulled([Ragged(self._next_clips(), "FHWC")])
        except BaseException as error:
            self._left = 0
            if not isinstance(error, DataError):
                raise
            error.source, error.operator = f"video {self._videos} of those fed", self._node.title
            return Pulled([Ragged([np.zeros((0, 0, 0, 3), np.uint8)], "FHWC")], {0: error})

    def _next_clips(self) -> list[np.ndarray]:
        length, arguments = self._length, self._node.arguments
        frames = list(itertools.islice(self._frames, self._batch_size * length))
        self._left -= len(frames)
        if arguments.get("last_sequence_policy") == "pad":
            frames += [None] * (-len(frames) % length)
        look = Look(upright=arguments.get("adjust_orientation", True))
        return [
            Clip(frames[at : at + length], frames[at], look).array() for at in range(0, len(frames), length)
        ]
