"""Learns the lengths of many videos at once, and remembers them in a file if asked to."""

import contextlib
import json
import logging
import os
import threading
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from feedline._codecs.video.cursor import Cursor
from feedline._codecs.video.index import Index, Summary, summarize
from feedline._core.errors import DataError
from feedline._core.settings import Settings
from feedline._formats import storage

_FORMAT, _VERSION = "feedline video lengths", 1
_MOST_THREADS = 8  # each holds a file open
_MOST_INDEXED = 3 << 20  # frames, at 20 bytes each
_INDEXED_EARLY = 1 << 19  # frames; indexing the rest on first use keeps the start of a large set short


def in_parallel(function: Callable[[int], Any], count: int) -> list[Any]:
    """`function(number)` for each number, or the `DataError` that it raised."""

    def attempt(number: int) -> Any:
        try:
            return function(number)
        except DataError as error:
            return DataError(error.cause)

    pool = ThreadPoolExecutor(min(_MOST_THREADS, os.cpu_count() or 1), "feedline-probe")
    try:
        chunks = pool.map(lambda first: [*map(attempt, range(count)[first : first + 4])], range(0, count, 4))
        return [result for chunk in chunks for result in chunk]
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _load(path: str) -> dict[str, list[Any]]:
    try:
        with open(path, "rb") as file:
            stored = json.loads(file.read() or b"null")
    except FileNotFoundError:
        return {}
    except ValueError:
        stored = ()
    if stored is None:
        return {}
    if not isinstance(stored, dict) or stored.get("format") != _FORMAT:
        raise ValueError(f"index_cache={path!r} is some other file, or damaged; delete it or name another")
    return stored["videos"] if stored.get("version") == _VERSION else {}


def _save(path: str, videos: dict[str, list[Any]]) -> None:
    draft = f"{path}.{uuid.uuid4().hex}"  # ranks may all write at once
    try:
        with open(draft, "w") as file:
            json.dump({"format": _FORMAT, "version": _VERSION, "videos": videos}, file)
        os.replace(draft, path)
    except OSError as error:
        logging.getLogger("feedline").warning("index_cache=%r cannot be written: %s", path, error.strerror)
        with contextlib.suppress(OSError):
            os.remove(draft)


class Library:
    """Every video's summary, or why it has none, and the indexes of those that were indexed last."""

    def __init__(self, paths: Sequence[str], cache: str | None) -> None:
        self.paths, self._lock = list(paths), threading.Lock()
        self._indexes: dict[int, Index] = {}
        self._indexed = 0
        self._turns = [threading.Lock() for _ in range(251)]  # so that two threads do not index one video
        known, fresh = _load(cache) if cache else {}, {}

        def probe(number: int) -> Summary:
            path = storage.absolute(paths[number])
            stamp = list(storage.stat(path)) if cache else []
            if cache and (entry := known.get(path, []))[:2] == stamp:
                return Summary(*entry[2:])
            found = summarize(paths[number], Settings.max_pixels, self._indexed < _INDEXED_EARLY)
            summary = self._remember(number, found).summary if isinstance(found, Index) else found
            fresh[path] = [*stamp, *summary]
            return summary

        self.summaries: list[Summary | DataError] = in_parallel(probe, len(paths))
        if cache and fresh:
            _save(cache, known | fresh)

    def index(
        self,
        number: int,
        max_pixels: int = Settings.max_pixels,
        park: Callable[[int, Cursor], None] = lambda _, cursor: cursor.close(),
    ) -> Index:
        """If the file has to be opened, `park` gets it."""
        if isinstance(summary := self.summaries[number], DataError):
            raise DataError(summary.cause)
        if not (index := self._indexes.get(number)):
            with self._turns[number % len(self._turns)]:
                if not (index := self._indexes.get(number)):
                    cursor = Cursor(self.paths[number], None, max_pixels)
                    index = self._remember(number, cursor.index)
                    park(number, cursor)
        return index

    def _remember(self, number: int, index: Index) -> Index:
        with self._lock:
            if number not in self._indexes:
                while self._indexed > _MOST_INDEXED:
                    self._indexed -= len(self._indexes.pop(next(iter(self._indexes))))
                self._indexes[number] = index
                self._indexed += len(index)
        return index
