"""Reads and decodes files as a pipeline does, and says how that went. Runs in the worker processes."""

import io
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from typing import NamedTuple

import numpy as np

from feedline._check.media import is_audio
from feedline._check.records import Record
from feedline._codecs import images
from feedline._codecs.audio import files as audio
from feedline._codecs.video.container import Source, is_video
from feedline._codecs.video.cursor import Cursor
from feedline._codecs.video.index import build_index
from feedline._core.enums import DALIImageType
from feedline._core.errors import DataError
from feedline._core.settings import Settings
from feedline._formats import storage

Item = str | Record  # a file's path, or a part of a file

_MOST_HELD = 1 << 20  # bytes that wait for one scan, and stay in cache meanwhile


class Verdict(NamedTuple):
    index: int  # type: ignore[assignment]
    cause: str = ""  # why the file is bad
    format: str = ""
    size: int = 0
    height: int = 0
    width: int = 0


class _Downloads:
    """The bytes of a job's items. The remote ones are all requested at once."""

    def __init__(self, items: Sequence[Item], limit: int) -> None:
        self._items, self._limit = items, limit
        self._requests = [storage.Request(each) if isinstance(each, str) else each.request for each in items]
        self._started = {
            index: storage.fetch(request, limit)
            for index, request in enumerate(self._requests)
            if storage.is_url(request.path) and not is_video(request.path)
        }

    def content(self, index: int) -> np.ndarray | None:
        """None for a sound record that holds nothing to decode."""
        item = self._items[index]
        if isinstance(item, Record) and item.cause:
            raise DataError(item.cause)
        data = (self._started.pop(index, None) or storage.fetch(self._requests[index], self._limit)).result()
        return item.content(data) if isinstance(item, Record) else data


class Judge:
    """With `scans`, JPEG files are first put through a quick scan, which takes a while to load."""

    def __init__(self, settings: Settings, scans: bool) -> None:
        self._settings, self._scans = settings, scans
        self._are_sound([np.zeros(4, np.uint8)])

    def _are_sound(self, files: list[np.ndarray]) -> Sequence[bool]:
        if not self._scans or not files:
            return [False] * len(files)
        from feedline._codecs.jpeg.soundness import sound

        return sound(files, self._settings.max_pixels).tolist()

    def verdicts(self, items: Sequence[Item]) -> Iterator[list[Verdict]]:
        """All verdicts, in any order. Those known so far come before each step that may take long."""
        done: list[Verdict] = []
        held: list[tuple[Verdict, np.ndarray]] = []
        downloads = _Downloads(items, self._settings.max_record_bytes)
        for index, item in enumerate(items):
            name = item if isinstance(item, str) else (item.slot or "") * (item.kind == "tar")
            if is_audio(name) or is_video(name):
                yield done
                done = []
            try:
                if isinstance(item, str) and is_video(name):
                    done.append((yield from self._video(index, item, storage.stat(item).size)))
                elif (data := downloads.content(index)) is None:
                    done.append(Verdict(index, "", "other records (not decoded)"))
                elif is_video(name):
                    done.append((yield from self._video(index, data, len(data))))
                elif is_audio(name):
                    sound = audio.decode(io.BytesIO(data.data), audio.Wanted(self._settings.max_record_bytes))
                    done.append(Verdict(index, "", sound.format, len(data)))
                else:
                    info = images.probe(data, max_pixels=self._settings.max_pixels)
                    height, width, _ = images.output_shape(info, DALIImageType.RGB, True)
                    held.append((Verdict(index, "", info.format, len(data), height, width), data))
            except DataError as error:
                done.append(Verdict(index, error.cause))
            if index == len(items) - 1 or sum(verdict.size for verdict, _ in held) > _MOST_HELD:
                judged = list(zip(held, self._are_sound([data for _, data in held]), strict=True))
                yield done + [verdict for (verdict, _), is_sound in judged if is_sound]
                yield from ([self._decoded(*each)] for each, is_sound in judged if not is_sound)
                done, held = [], []

    def _video(self, number: int, source: Source, size: int) -> Generator[list[Verdict], None, Verdict]:
        index = build_index(source, self._settings.max_pixels)
        with closing(Cursor(source, index, self._settings.max_pixels)) as cursor:
            for frame, _ in cursor.read(range(len(index))):
                if not frame % 100:
                    yield []  # a long video is not a stalled one
        return Verdict(number, "", "video", size, index.summary.height, index.summary.width)

    def _decoded(self, verdict: Verdict, data: np.ndarray) -> Verdict:
        try:
            images.verify(data, max_pixels=self._settings.max_pixels)
        except DataError as error:
            return verdict._replace(cause=error.cause)
        return verdict
