"""Reads and decodes files as a pipeline does, and says how that went. Runs in the worker processes."""

import io
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import Future
from contextlib import closing
from typing import NamedTuple

import numpy as np

from feedline._check.media import is_array, is_audio_or_video, is_fits
from feedline._check.records import Record
from feedline._check.rows import Row
from feedline._codecs import images
from feedline._codecs.audio import files as audio
from feedline._codecs.video.container import is_video
from feedline._codecs.video.cursor import Cursor
from feedline._codecs.video.index import build_index
from feedline._core.enums import DALIImageType
from feedline._core.errors import DataError
from feedline._core.extras import require
from feedline._core.settings import Settings
from feedline._formats import fits, npy, storage

Item = str | Record | Row  # a file's path, or a part of a file
_Content = np.ndarray | str  # bytes, or the path of a video, which is streamed

_MOST_HELD = 1 << 20  # bytes that wait for one scan, and stay in cache meanwhile


class Verdict(NamedTuple):
    index: int  # type: ignore[assignment]
    cause: str = ""  # why the file is bad
    format: str = ""
    size: int = 0
    height: int = 0
    width: int = 0


class _Contents:
    """The bytes of a job's items. The remote ones are all requested at once."""

    def __init__(self, items: Sequence[Item], limit: int) -> None:
        self._items, self._limit = items, limit
        self._started = {
            index: self._fetch(item)
            for index, item in enumerate(items)
            if not isinstance(item, Row)
            and storage.is_url(path := item if isinstance(item, str) else item.path)
            and not is_video(path)
        }

    def _fetch(self, item: str | Record) -> Future[np.ndarray]:
        if isinstance(item, Record):
            return storage.fetch(item.request, self._limit)
        if is_array(item):  # only the length of its data can be wrong, and a region of any size is fine
            return storage.fetch(storage.Request(item, 0, npy.LONGEST_HEADER))
        return storage.fetch(storage.Request(item), self._limit)

    def read(self, index: int) -> tuple[str, _Content | None]:
        """The name that tells the item's kind, and its bytes: None if it holds nothing to decode."""
        item = self._items[index]
        if not isinstance(item, str) and item.cause:
            raise DataError(item.cause)
        if isinstance(item, Row):
            return item.content(self._limit)
        if isinstance(item, str) and is_video(item):
            return item, item
        data = (self._started.pop(index, None) or self._fetch(item)).result()
        return (item, data) if isinstance(item, str) else (item.name, item.content(data))


def _array(index: int, item: Item, data: np.ndarray) -> Verdict:
    size = storage.stat(item).size if isinstance(item, str) and len(data) == npy.LONGEST_HEADER else len(data)
    header = npy.parse_header(data[: npy.LONGEST_HEADER].tobytes(), size)
    return Verdict(index, "", f"{len(header.shape)}-D {header.dtype} arrays", size)


def _fits(index: int, data: np.ndarray, limit: int) -> Verdict:
    require("astropy.io.fits", "fits")
    fits.verify(data.tobytes(), limit)
    return Verdict(index, "", "FITS", len(data))


class Judge:
    """With `scans`, JPEG files are first put through a quick scan, which takes a while to load."""

    def __init__(self, settings: Settings, scans: bool) -> None:
        self._settings, self._scans = settings, scans
        self._scanned({0: np.zeros(4, np.uint8)})

    def _scanned(self, files: dict[int, np.ndarray]) -> list[Verdict]:
        """Verdicts on those that are flawless JPEG, of the kinds that have a decoder of their own."""
        if not self._scans or not files:
            return []
        from feedline._codecs.jpeg.soundness import sound_sizes

        sizes = sound_sizes(list(files.values()), self._settings.max_pixels).tolist()
        return [
            Verdict(index, "", "JPEG", len(data), height, width)
            for (index, data), (height, width) in zip(files.items(), sizes, strict=True)
            if height
        ]

    def verdicts(self, items: Sequence[Item]) -> Iterator[list[Verdict]]:
        """All verdicts, in any order. Those known so far come before each step that may take long."""
        done: list[Verdict] = []
        held: dict[int, np.ndarray] = {}
        contents = _Contents(items, self._settings.max_record_bytes)
        for index, item in enumerate(items):
            try:
                name, source = contents.read(index)
                if source is None:
                    done.append(Verdict(index, "", "other records (not decoded)"))
                elif isinstance(source, str) or is_audio_or_video(name):
                    yield done
                    done = []
                    done.append((yield from self._played(index, name, source)))
                elif is_fits(name):
                    yield done
                    done = []
                    done.append(_fits(index, source, self._settings.max_record_bytes))
                elif is_array(name):
                    done.append(_array(index, item, source))
                else:
                    held[index] = source
            except DataError as error:
                done.append(Verdict(index, error.cause))
            if index == len(items) - 1 or sum(map(len, held.values())) > _MOST_HELD:
                yield done + (scanned := self._scanned(held))
                for number in sorted(held.keys() - {verdict.index for verdict in scanned}):
                    yield [self._decoded(number, held[number])]
                done, held = [], {}

    def _played(self, number: int, name: str, source: _Content) -> Generator[list[Verdict], None, Verdict]:
        if not isinstance(source, str) and not is_video(name):
            sound = audio.decode(io.BytesIO(source.data), audio.Wanted(self._settings.max_record_bytes))
            return Verdict(number, "", sound.format, len(source))
        size = storage.stat(source).size if isinstance(source, str) else len(source)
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
