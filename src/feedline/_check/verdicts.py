"""Reads and decodes files as a pipeline does, and says how that went. Runs in the worker processes."""

import io
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from typing import NamedTuple

import numpy as np

from feedline._check.media import is_audio_or_video
from feedline._check.records import Record
from feedline._codecs import images
from feedline._codecs.audio import files as audio
from feedline._codecs.video.container import Source, is_video
from feedline._codecs.video.cursor import Cursor
from feedline._codecs.video.index import build_index
from feedline._core.enums import DALIImageType
from feedline._core.errors import DataError
from feedline._core.memory import address_of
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
        self._scanned({0: np.zeros(4, np.uint8)})

    def _scanned(self, files: dict[int, np.ndarray]) -> list[Verdict]:
        """Verdicts on those that are flawless baseline JPEG."""
        if not self._scans or not files:
            return []
        from feedline._codecs.jpeg import decoder, job, soundness

        limit = self._settings.max_pixels
        are_sound = soundness.sound(list(files.values()), limit).tolist()
        addresses, sizes = np.array([(address_of(data), len(data)) for data in files.values()]).T
        shapes = decoder.read_headers(addresses, sizes, limit, job.GREY, upright=True)["shape"].tolist()
        return [
            Verdict(index, "", "JPEG", len(data), height, width)
            for (index, data), (height, width, _), is_sound in zip(
                files.items(), shapes, are_sound, strict=True
            )
            if is_sound
        ]

    def verdicts(self, items: Sequence[Item]) -> Iterator[list[Verdict]]:
        """All verdicts, in any order. Those known so far come before each step that may take long."""
        done: list[Verdict] = []
        held: dict[int, np.ndarray] = {}
        downloads = _Downloads(items, self._settings.max_record_bytes)
        for index, item in enumerate(items):
            name = item if isinstance(item, str) else (item.slot or "") * (item.kind == "tar")
            if is_played := is_audio_or_video(name):
                yield done
                done = []
            try:
                if is_played and isinstance(item, str) and is_video(name):
                    done.append((yield from self._video(index, item, storage.stat(item).size)))
                elif (data := downloads.content(index)) is None:
                    done.append(Verdict(index, "", "other records (not decoded)"))
                elif not is_played:
                    held[index] = data
                elif is_video(name):
                    done.append((yield from self._video(index, data, len(data))))
                else:
                    sound = audio.decode(io.BytesIO(data.data), audio.Wanted(self._settings.max_record_bytes))
                    done.append(Verdict(index, "", sound.format, len(data)))
            except DataError as error:
                done.append(Verdict(index, error.cause))
            if index == len(items) - 1 or sum(map(len, held.values())) > _MOST_HELD:
                yield done + (scanned := self._scanned(held))
                for number in sorted(held.keys() - {verdict.index for verdict in scanned}):
                    yield [self._decoded(number, held[number])]
                done, held = [], {}

    def _video(self, number: int, source: Source, size: int) -> Generator[list[Verdict], None, Verdict]:
        index = build_index(source, self._settings.max_pixels)
        with closing(Cursor(source, index, self._settings.max_pixels)) as cursor:
            for frame, _ in cursor.read(range(len(index))):
                if not frame % 100:
                    yield []  # a long video is not a stalled one
        return Verdict(number, "", "video", size, index.summary.height, index.summary.width)

    def _decoded(self, index: int, data: np.ndarray) -> Verdict:
        try:
            info = images.verify(data, max_pixels=self._settings.max_pixels)
        except DataError as error:
            return Verdict(index, error.cause)
        height, width, _ = images.output_shape(info, DALIImageType.RGB, True)
        return Verdict(index, "", info.format, len(data), height, width)
