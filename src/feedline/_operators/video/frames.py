"""Gets frames of videos so that none is decoded twice for clips that come close together."""

import contextlib
import threading
import weakref
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from feedline._codecs.video.cursor import Cursor
from feedline._codecs.video.index import Index
from feedline._core.errors import DataError

BUDGET = 192 << 20  # bytes of frames that wait for their clips
_MOST_PARKED = 8  # open files, beside one per busy thread


class _Video:
    """What is known of a video while some clip of it is due."""

    def __init__(self) -> None:
        self.due: dict[int, np.ndarray | None] = {}  # by position, with the clip's frames once worked out
        self.kept: dict[int, Any] = {}
        self.turns: dict[int, threading.Lock] = {}  # one thread at a time decodes from each key frame


def _bytes(frame: Any) -> int:
    return frame.width * frame.height * frame.format.padded_bits_per_pixel // 8


def _close_all(parked: list[tuple[int, Cursor]]) -> None:
    while parked:
        parked.pop()[1].close()


class Frames:
    """Keeps the frames that clips which are due will need, and parks decoders where they stopped."""

    def __init__(self, paths: list[str], max_pixels: int) -> None:
        self._paths, self._max_pixels = paths, max_pixels
        self._lock = threading.Lock()
        self._videos: dict[int, _Video] = {}
        self._due: dict[int, int] = {}  # the video of each position, oldest first
        self._parked: list[tuple[int, Cursor]] = []
        self._held = 0
        self._counts: Counter[str] = Counter()
        self.close = weakref.finalize(self, _close_all, self._parked)

    def counts(self) -> dict[str, int]:
        return dict(self._counts)

    def expect(self, positions: list[int], videos: list[int], most: int) -> None:
        """Beyond `most` clips the oldest are forgotten, since they were probably given up."""
        with self._lock:
            for position, video in zip(positions, videos, strict=True):
                self._due[position] = video
                self._videos.setdefault(video, _Video()).due.setdefault(position, None)
            while len(self._due) > most:
                self._forget(next(iter(self._due)))

    def done(self, position: int) -> None:
        with self._lock:
            if position in self._due:
                self._forget(position)

    def _forget(self, position: int) -> None:
        video = self._videos[number := self._due.pop(position)]
        own = video.due.pop(position)
        if own is not None and video.kept:
            for frame in set(own.tolist()).difference(self._needed(video)) & video.kept.keys():
                self._held -= _bytes(video.kept.pop(frame))
        if not video.due:
            self._held -= sum(map(_bytes, self._videos.pop(number).kept.values()))

    @staticmethod
    def _needed(video: _Video) -> set[int]:
        known = [frames for frames in video.due.values() if frames is not None]
        return set(np.concatenate(known).tolist()) if known else set()

    def get(
        self, number: int, index: Index, wanted: np.ndarray, frames_of: Callable[[int], np.ndarray]
    ) -> dict[int, Any]:
        """The `wanted` frames of a video. `frames_of(position)` says which a clip that is due will want."""
        with self._lock:
            video = self._videos.get(number) or _Video()
            video.due.update({each: frames_of(each) for each, frames in video.due.items() if frames is None})
            is_alone = len(video.due) <= 1 and not video.kept
        if is_alone:
            with self._cursor(number, index, int(wanted.min())) as cursor:
                return dict(cursor.read(set(wanted.tolist())))
        found, keys = {}, index.key_of(wanted)
        for key in np.unique(keys).tolist():
            own = set(wanted[keys == key].tolist())
            with video.turns.setdefault(key, threading.Lock()):
                with self._lock:
                    found.update({frame: video.kept[frame] for frame in own & video.kept.keys()})
                    if not (missing := own - found.keys()):
                        continue
                    needed = self._needed(video) - video.kept.keys()
                low, high = [*index.firsts[key : key + 2].tolist(), len(index)][:2]
                with self._cursor(number, index, min(missing)) as cursor:
                    low = cursor.next if cursor.reaches(min(missing)) else low
                    needed = {frame for frame in needed if low <= frame < high}
                    self._decode(cursor, video, missing, needed, found)
        return found

    def _decode(
        self, cursor: Cursor, video: _Video, missing: set[int], needed: set[int], found: dict[int, Any]
    ) -> None:
        last = max(missing)
        try:
            for number, frame in cursor.read(missing | needed):
                if number in missing:
                    found[number] = frame
                with self._lock:
                    has_room = self._held < BUDGET
                    if has_room and video.due and number in needed:
                        video.kept[number] = frame
                        self._held += _bytes(frame)
                if number >= last and not has_room:
                    break
        except DataError:
            cursor.close()
            if last not in found:  # otherwise the damage is another clip's
                raise

    @contextlib.contextmanager
    def _cursor(self, number: int, index: Index, frame: int) -> Iterator[Cursor]:
        with self._lock:
            own = [each for each in self._parked if each[0] == number]
            best = max(own, key=lambda each: each[1].reaches(frame) * (1 + each[1].next), default=None)
            if best := best or self._spare(index):
                self._parked.remove(best)
        cursor = best[1] if best else Cursor(self._paths[number], index, self._max_pixels)
        if best and best[0] != number:
            cursor.move_to(self._paths[number], index)
        try:
            yield cursor
        except BaseException:
            cursor.close()
            raise
        self.park(number, cursor)

    def _spare(self, index: Index) -> tuple[int, Cursor] | None:
        """Another video's decoder: the warmest that no clip is due from, or one that would soon be closed."""
        idle = [each for each in reversed(self._parked) if each[0] not in self._videos]
        oldest = self._parked[: len(self._parked) >= _MOST_PARKED - 1]
        return next((each for each in idle + oldest if each[1].suits(index)), None)

    def park(self, number: int, cursor: Cursor) -> None:
        with self._lock:
            self._counts["video_frames_decoded"] += cursor.decoded
            cursor.decoded = 0
            self._parked.append((number, cursor))
            surplus = [self._parked.pop(0) for _ in self._parked[_MOST_PARKED * self.close.alive :]]
        _close_all(surplus)
