"""Reads and decodes files as a pipeline does, and says how that went. Runs in the worker processes."""

import io
import os
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from typing import NamedTuple

import numpy as np

from feedline._codecs import images
from feedline._codecs.audio import files as audio
from feedline._codecs.video.container import is_video
from feedline._codecs.video.cursor import Cursor
from feedline._codecs.video.index import build_index
from feedline._core.enums import DALIImageType
from feedline._core.errors import DataError
from feedline._core.settings import Settings
from feedline._formats import storage
from feedline._formats.whole_files import read_whole_file

_MOST_HELD = 1 << 20  # bytes that wait for one scan, and stay in cache meanwhile


class Verdict(NamedTuple):
    index: int  # type: ignore[assignment]
    cause: str = ""  # why the file is bad
    format: str = ""
    size: int = 0
    height: int = 0
    width: int = 0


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

    def verdicts(self, paths: Sequence[str]) -> Iterator[list[Verdict]]:
        """All verdicts, in any order. Those known so far come before each step that may take long."""
        done: list[Verdict] = []
        held: list[tuple[Verdict, np.ndarray]] = []
        limit = self._settings.max_record_bytes
        fetches = {
            path: storage.fetch(storage.Request(path), limit)
            for path in paths
            if storage.is_url(path) and not is_video(path)
        }

        def read(path: str) -> np.ndarray:
            return fetches[path].result() if path in fetches else read_whole_file(path, limit)

        for index, path in enumerate(paths):
            try:
                is_audio = os.path.splitext(path)[1].lower() in audio.SUFFIXES
                if is_audio or is_video(path):
                    yield done
                    done = []
                if is_video(path):
                    done.append((yield from self._video(index, path)))
                elif is_audio:
                    data = read(path)
                    sound = audio.decode(io.BytesIO(data.data), audio.Wanted(limit))
                    done.append(Verdict(index, "", sound.format, len(data)))
                else:
                    info = images.probe(data := read(path), max_pixels=self._settings.max_pixels)
                    height, width, _ = images.output_shape(info, DALIImageType.RGB, True)
                    held.append((Verdict(index, "", info.format, len(data), height, width), data))
            except DataError as error:
                done.append(Verdict(index, error.cause))
            if index == len(paths) - 1 or sum(verdict.size for verdict, _ in held) > _MOST_HELD:
                are_sound = self._are_sound([data for _, data in held])
                yield done + [
                    verdict for (verdict, _), is_sound in zip(held, are_sound, strict=True) if is_sound
                ]
                yield from (
                    [self._decoded(*each)]
                    for each, is_sound in zip(held, are_sound, strict=True)
                    if not is_sound
                )
                done, held = [], []

    def _video(self, number: int, path: str) -> Generator[list[Verdict], None, Verdict]:
        index = build_index(path, self._settings.max_pixels)
        with closing(Cursor(path, index, self._settings.max_pixels)) as cursor:
            for frame, _ in cursor.read(range(len(index))):
                if not frame % 100:
                    yield []  # a long video is not a stalled one
        return Verdict(
            number, "", "video", storage.stat(path).size, index.summary.height, index.summary.width
        )

    def _decoded(self, verdict: Verdict, data: np.ndarray) -> Verdict:
        try:
            images.verify(data, max_pixels=self._settings.max_pixels)
        except DataError as error:
            return verdict._replace(cause=error.cause)
        return verdict
