"""The clips of many videos as a reader's table."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from feedline._codecs.video.clips import Clip, Clips, Look
from feedline._codecs.video.container import refuse_oversized
from feedline._codecs.video.index import Index
from feedline._codecs.video.sound import read_sound
from feedline._core.batch import Batch, Dense, Ragged, Stored
from feedline._core.errors import DataError
from feedline._core.settings import Settings
from feedline._core.shared import Shared
from feedline._operators.video.frames import BUDGET, Frames
from feedline._operators.video.listing import Bounds, Entry
from feedline._operators.video.probing import Library, in_parallel
from feedline._operators.video.sampling import Sampling
from feedline._schema.context import Context
from feedline._schema.table import Table

_MOST_AHEAD = 128  # clips
_BATCHES_DUE = 8  # beyond those, an announced clip counts as given up


@dataclass(frozen=True)
class Extras:
    """The outputs after the clip, in order."""

    labels: bool
    frame_numbers: Literal["none", "scalar", "sequence"]
    timestamps: bool
    audio_rate: int | None


@dataclass(frozen=True, slots=True)
class _Part:
    video: int
    frames: range
    ticks: int  # its length in frames, at the target rate if there is one
    problem: str = ""


class ClipTable(Table):
    """A video that cannot be probed counts as one clip, which fails when it is read."""

    is_slow = True
    finish: Callable[..., Batch] | None = None  # gets the context, the clips and the per-sample arguments

    def __init__(
        self,
        entries: Sequence[Entry],
        bounds: Bounds,
        sampling: Sampling,
        rate: float | None,
        look: Look,
        extras: Extras,
        cache: str | None,
    ) -> None:
        self._sampling, self._rate, self._look, self._extras = sampling, rate, look, extras
        numbers = {path: number for number, path in enumerate(dict.fromkeys(each.path for each in entries))}
        self._library = Library(list(numbers), cache)
        cut = [entry for entry in entries if entry.start or entry.end]
        spans = in_parallel(lambda at: self._span(numbers[cut[at].path], cut[at], bounds), len(cut))
        known, self._parts = dict(zip(cut, spans, strict=True)), []
        for entry in entries:
            video = numbers[entry.path]
            if isinstance(found := known.get(entry, self._library.summaries[video]), DataError):
                self._parts.append(_Part(video, range(0), 0, found.cause))
            else:
                frames = found[0] if entry in known else range(found[0])
                ticks = max(1, round(found[1] * rate)) if rate and frames else len(frames)
                self._parts.append(_Part(video, frames, ticks))
        counts = [1 if part.problem else sampling.clips(part.ticks) for part in self._parts]
        self._firsts = np.cumsum([0, *counts])
        self._videos = np.array([part.video for part in self._parts])
        self._labels = np.array([[entry.label] for entry in entries], np.int32)
        sizes = [
            each.height * each.width for each in self._library.summaries if not isinstance(each, DataError)
        ]
        new_frames = min(sampling.length, sampling.step)
        self._ahead = min(_MOST_AHEAD, BUDGET // max(1, max(sizes, default=0) * new_frames * 3 // 2))
        self._largest_batch = 1
        self._report(counts)

    def _report(self, counts: list[int]) -> None:
        paths, total = self._library.paths, len(self._parts)
        if all(part.problem for part in self._parts):
            raise DataError(self._parts[0].problem, paths[0])
        if short := [paths[part.video] for part, count in zip(self._parts, counts, strict=True) if not count]:
            names = ", ".join(short[:5]) + ", ..." * (len(short) > 5)
            problem = (
                f"{len(short):,} of {total:,} videos are shorter than a clip of {self._sampling.span} frames"
            )
            if not len(self):
                raise ValueError(f"{problem}; pad them, or ask for shorter clips: {names}")
            logging.getLogger("feedline").warning("%s, and are left out unless padded: %s", problem, names)

    def _span(self, video: int, entry: Entry, bounds: Bounds) -> tuple[range, float]:
        index = self._library.index(video)
        frames, edges = bounds.frames(entry, index), np.append(index.times, index.summary.seconds)
        return frames, float(edges[frames.stop] - edges[frames.start])

    def __len__(self) -> int:
        return int(self._firsts[-1])

    def _entries(self, positions: Any) -> Any:
        return self._firsts.searchsorted(positions, "right") - 1

    def source(self, position: int) -> str:
        return self._library.paths[self._videos[self._entries(position)]]

    def labels(self, positions: np.ndarray) -> Stored:
        return Dense(self._labels[self._entries(positions)])

    def look_ahead(self, in_runs: bool) -> int:
        return min(self._ahead, len(self) // 2)

    def expect(self, shared: Shared, settings: Settings, positions: np.ndarray, in_runs: bool) -> None:
        if not self._sampling.is_random:
            most = _MOST_AHEAD + _BATCHES_DUE * max(self._largest_batch, len(positions))
            videos = self._videos[self._entries(positions)]
            self._frames(shared, settings).expect(positions.tolist(), videos.tolist(), most)

    def _frames(self, shared: Shared, settings: Settings) -> Frames:
        return shared.resource(self, lambda: Frames(self._library.paths, settings.max_pixels))

    def _numbers(self, position: int, index: Index, draws: np.ndarray | None = None) -> np.ndarray:
        """A clip's frames, with -1 for padding."""
        part = self._parts[entry := self._entries(position)]
        if part.problem:
            return np.zeros(0, np.int64)
        ticks = self._sampling.frames(part.ticks, int(position - self._firsts[entry]), draws)
        if self._rate:
            # The frame that is on show at each tick, give or take a clock that counts milliseconds.
            times = index.times[part.frames.start] + ticks / self._rate + 1e-3
            frames = np.minimum(index.times.searchsorted(times, "right"), part.frames.stop) - 1
        else:
            frames = part.frames.start + ticks
        return np.where(ticks < 0, -1, frames)

    def read(self, context: Context, positions: np.ndarray, **columns: np.ndarray) -> list[Any]:
        count, length = len(positions), self._sampling.length
        extras, limit = self._extras, context.settings.max_pixels
        frames, entries = self._frames(context.shared, context.settings), self._entries(positions)
        draws = context.uniform(length) if self._sampling.is_random else [None] * count
        numbers, times = np.empty((count, length), np.int32), np.empty((count, length))
        clips: list[Any] = [None] * count
        sounds: list[Any] = [None] * count
        self._largest_batch = max(self._largest_batch, count)

        def decode(sample: int) -> None:
            part, position = self._parts[entries[sample]], int(positions[sample])
            try:
                if part.problem:
                    raise DataError(part.problem)
                index = self._library.index(part.video, limit, frames.park)
                refuse_oversized(index.summary.height, index.summary.width, limit)
                numbers[sample] = own = self._numbers(position, index, draws[sample])
                if own.max() >= len(index):
                    raise DataError(f"only {len(index)} of its {part.frames.stop} frames can be decoded")
                found = frames.get(
                    part.video, index, own[own >= 0], lambda other: self._numbers(other, index)
                )
            finally:
                frames.done(position)
            clips[sample] = Clip([found.get(number) for number in own.tolist()], found[own[0]], self._look)
            times[sample] = np.where(own < 0, -1, index.times[own])
            if extras.audio_rate:
                sounds[sample] = self._sound(part, index, own[0], extras.audio_rate, limit)

        context.map(decode)
        outputs: list[Batch] = [
            self.finish(context, Clips(clips), **columns) if self.finish else Clips(clips)
        ]
        if extras.labels:
            outputs.append(self.labels(positions))
        if extras.frame_numbers != "none":
            outputs.append(Dense(numbers[:, :1] if extras.frame_numbers == "scalar" else numbers))
        if extras.timestamps:
            outputs.append(Dense(times))
        return [*outputs, Ragged(sounds)] if extras.audio_rate else outputs

    def _sound(self, part: _Part, index: Index, first: int, rate: int, limit: int) -> np.ndarray:
        sampling, tick = self._sampling, 1 / self._rate if self._rate else index.period
        first, ticks = (
            (part.frames.start, part.ticks) if sampling.spread else (first, sampling.length * sampling.stride)
        )
        count = round(ticks * tick * rate)
        return read_sound(self._library.paths[part.video], index, first, count, rate, limit)
