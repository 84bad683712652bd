"""Remote files: many requests in flight on one event loop, with retries and the disk cache."""

import asyncio
import os
import random
import threading
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from feedline._core.errors import DataError
from feedline._core.memory import allocate
from feedline._formats.storage.common import (
    Entry,
    Refused,
    RemoteError,
    Request,
    Stat,
    is_web,
    split_chain,
    too_large,
)
from feedline._formats.storage.disk_cache import DiskCache
from feedline._formats.storage.failures import is_missing, is_transient, pause_asked_for
from feedline._formats.storage.options import Options, current_options

if TYPE_CHECKING:
    from feedline._formats.storage.servers import Server

T = TypeVar("T")

_PIECE = 8 << 20  # the most that one request asks for, so that its timeout means something
_BLOCK = 1 << 20  # the unit of the disk cache
_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 10.0
_PAGES = 30  # a listing is many requests, so it gets this many timeouts
_MOST_REMEMBERED = 1 << 16
_EXTRAS = {"s3": "s3", "s3a": "s3", "gs": "gcs", "gcs": "gcs", "http": "http", "https": "http"}
_ENVIRONMENT = ("AWS_ENDPOINT_URL", "AWS_ACCESS_KEY_ID", "AWS_PROFILE", "STORAGE_EMULATOR_HOST", "http_proxy")


def _connect(url: str, most_requests: int) -> "Server":
    """Credentials, endpoints and the like come from fsspec's configuration and the libraries' own."""
    if "::" in (protocol := url.partition("://")[0].lower()):
        raise ValueError(
            f"{url}: fsspec's caches cannot be used; FEEDLINE_REMOTE_CACHE keeps what is downloaded"
        )
    try:
        import fsspec

        from feedline._formats.storage.servers import AsyncFileSystem, BlockingFileSystem

        is_async = fsspec.get_filesystem_class(protocol).async_impl
        if is_web(url):
            from feedline._formats.storage.web import WebServer

            return WebServer(most_requests)
        return (AsyncFileSystem if is_async else BlockingFileSystem)(url, most_requests)
    except ImportError as error:
        extra = _EXTRAS.get(protocol)
        advice = f"pip install 'feedline[{extra}]'" if extra else f"pip install fsspec ({error})"
        raise ImportError(f"reading {protocol}:// URLs needs another package: {advice}") from None


class Remote:
    """One server or bucket. Its state is touched only on the event loop."""

    def __init__(self, url: str, options: Options) -> None:
        self._server, self._options = _connect(url, options.requests), options
        self._slots = asyncio.Semaphore(self._server.most_requests)
        self._cache = DiskCache(options.cache, options.cache_bytes) if options.cache else None
        self._stats: dict[str, Stat] = {}
        self._loading: dict[str, asyncio.Future[bytes]] = {}
        self._random = random.Random()

    def start(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        return asyncio.run_coroutine_threadsafe(work, self._server.loop)

    async def _patiently(self, url: str, attempt: Callable[[], Awaitable[T]], timeouts: int = 1) -> T:
        failures, seconds = 0, self._options.timeout * timeouts
        while True:
            try:
                async with self._slots, asyncio.timeout(seconds):
                    return await attempt()
            except Exception as error:
                if is_missing(error):
                    is_folder = isinstance(error, IsADirectoryError)
                    raise DataError("is a folder" if is_folder else "is not on the server") from None
                failures += 1
                cause = f"{type(error).__name__}: {str(error) or f'no answer within {seconds:g} s'}"
                if not is_transient(error):
                    raise Refused(f"{url}: the request was refused ({cause})") from error
                if failures > self._options.retries:
                    advice = "FEEDLINE_REMOTE_RETRIES and FEEDLINE_REMOTE_TIMEOUT set how long to try"
                    raise RemoteError(f"{url}: {failures} attempts failed ({cause}). {advice}") from error
                asked = min(pause_asked_for(error), self._options.timeout)
            pause = min(_FIRST_PAUSE * 2 ** min(failures - 1, 30), _LONGEST_PAUSE)
            await asyncio.sleep(max(asked, pause * self._random.uniform(0.5, 1)))

    async def stat(self, url: str) -> Stat:
        found = await self._patiently(url, lambda: self._server.stat(url))
        if self._cache:
            if len(self._stats) >= _MOST_REMEMBERED:
                self._stats.clear()
            self._stats[url] = found
        return found

    async def entries(self, url: str) -> list[Entry]:
        return await self._patiently(url, lambda: self._server.entries(url), _PAGES)

    async def read(self, request: Request, limit: int) -> np.ndarray:
        """The bytes, with slack around them."""
        url, start, size = request
        parts = []
        if size is None and not self._cache:  # most files come whole with the first request
            parts.append(await self._piece(url, start, wanted := min(_PIECE, limit + 1)))
            if len(parts[0]) < wanted:
                return _joined(parts)
        if size is None or size > min(limit, _PIECE) or self._cache:
            known = (size is not None and self._stats.get(url)) or await self.stat(url)
            size = max(0, known.size - start if size is None else min(size, known.size - start))
            if size > limit:
                raise too_large(size, limit)
            if self._cache and known.version:
                return await self._through_cache(self._cache, url, known, start, start + size)
        end, starts = start + size, range(start + sum(map(len, parts)), start + size, _PIECE)
        parts += await asyncio.gather(*(self._piece(url, at, min(_PIECE, end - at)) for at in starts))
        return _joined(parts)

    async def _piece(self, url: str, start: int, size: int) -> bytes:
        return await self._patiently(url, lambda: self._server.read(url, start, size))

    async def _through_cache(
        self, cache: DiskCache, url: str, known: Stat, start: int, end: int
    ) -> np.ndarray:
        async def load(key: str, at: int) -> bytes:
            try:
                if (data := await asyncio.to_thread(cache.get, key)) is None:
                    data = await self._piece(url, at, size := min(_BLOCK, known.size - at))
                    if len(data) == size:
                        await asyncio.to_thread(cache.put, key, data)
                return data
            finally:
                del self._loading[key]

        async def part(at: int) -> memoryview:
            key = repr((url, *known, at))
            if key not in self._loading:  # neighbouring records want the same block at the same time
                self._loading[key] = asyncio.ensure_future(load(key, at))
            return memoryview(await asyncio.shield(self._loading[key]))[max(0, start - at) : end - at]

        return _joined(await asyncio.gather(*map(part, range(start - start % _BLOCK, end, _BLOCK))))


def _joined(parts: list[Any]) -> np.ndarray:
    data, at = allocate(sum(map(len, parts))), 0
    for part in parts:
        data.data[at : at + len(part)] = part
        at += len(part)
    return data


_remotes: dict[tuple[Any, ...], Remote] = {}
_connecting: dict[int, threading.Lock] = {}


def remote_for(url: str) -> Remote:
    """A forked child gets its own. It keeps its parent's, since closing them would cut the parent off."""
    protocol, _, path = url.partition("://")
    place = split_chain(url)[1] or path.partition("/")[0]
    options, pid = current_options(), os.getpid()
    key = (pid, protocol, place, options, *map(os.environ.get, _ENVIRONMENT))
    if key not in _remotes:
        with _connecting.setdefault(pid, threading.Lock()):
            if key not in _remotes:
                _remotes[key] = Remote(url, options)
    return _remotes[key]
