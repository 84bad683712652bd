"""The operations on paths and URLs. Those on many paths have all their requests in flight together."""

import io
import os
import shutil
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, BinaryIO, TypeVar

import numpy as np

from feedline._core.errors import DataError
from feedline._formats.storage import local
from feedline._formats.storage.common import NO_LIMIT, Entry, Request, Stat, is_url, join

if TYPE_CHECKING:
    from feedline._formats.storage.remote import Remote

T = TypeVar("T")
Item = TypeVar("Item")
ReadAt = Callable[[int, int], bytes]  # of a size and an offset, as `os.pread`

_MOST_PENDING = 512
_MOST_THREADS = 32
_STREAM_BUFFER = 4 << 20
_DEEPEST = 64  # levels of folders, which links may make endless


def _remote(url: str) -> "Remote":
    from feedline._formats.storage.remote import remote_for  # asyncio is slow to import

    return remote_for(url)


def _done(function: Callable[..., T], *arguments: Any) -> Future[T]:
    future: Future[T] = Future()
    try:
        future.set_result(function(*arguments))
    except DataError as error:
        future.set_exception(error)
    return future


def _outcomes(start: Callable[[Item], Future[T]], items: Iterable[Item]) -> Iterator[T | DataError]:
    pending: deque[Future[T]] = deque()

    def oldest() -> T | DataError:
        try:
            return pending.popleft().result()
        except DataError as error:
            return error.with_traceback(None)

    try:
        for item in items:
            pending.append(start(item))
            if len(pending) > _MOST_PENDING or pending[0].done():
                yield oldest()
        while pending:
            yield oldest()
    finally:
        for future in pending:
            future.cancel()


def _or_raise(outcome: T | DataError, path: str) -> T:
    if isinstance(outcome, DataError):
        raise DataError(outcome.cause, path)
    return outcome


def fetch(request: Request, limit: int = NO_LIMIT) -> Future[np.ndarray]:
    """Starts to read. Its `DataError` has no `source`, since the caller may know a better name."""
    if not is_url(request.path):
        return _done(local.read, request, limit)
    remote = _remote(request.path)
    return remote.start(remote.read(request, limit))


def read_many(requests: Iterable[Request], limit: int = NO_LIMIT) -> list[np.ndarray | DataError]:
    """For each request its bytes, with slack around them, or what is wrong with it."""
    return list(_outcomes(lambda request: fetch(request, limit), requests))


def read(path: str, start: int = 0, size: int | None = None, limit: int = NO_LIMIT) -> np.ndarray:
    """As `read_many`, for one request. More than `limit` bytes are refused."""
    return _or_raise(read_many([Request(path, start, size)], limit)[0], path)


def _start_stat(path: str) -> Future[Stat]:
    if not is_url(path):
        return _done(local.stat, path)
    remote = _remote(path)
    return remote.start(remote.stat(path))


def stat_many(paths: Sequence[str]) -> list[Stat]:
    return list(map(_or_raise, _outcomes(_start_stat, paths), paths))


def stat(path: str) -> Stat:
    return stat_many([path])[0]


def exists(path: str) -> bool:
    """Whether this is a file."""
    return isinstance(next(_outcomes(_start_stat, [path])), Stat)


def _start_listing(folder: str) -> Future[list[Entry]]:
    if not is_url(folder):
        return _done(local.entries, folder)
    remote = _remote(folder)
    return remote.start(remote.entries(folder))


def entries_of(folders: Sequence[str]) -> Iterator[list[Entry]]:
    """What is in each folder, sorted by name, however many pages the server needs for it."""
    return map(_or_raise, _outcomes(_start_listing, folders), folders)


def entries(folder: str) -> list[Entry]:
    return next(entries_of([folder]))


def walk(folder: str, depth: int = _DEEPEST) -> list[str]:
    """The sorted relative paths of the files in a folder, and up to `depth` levels below it.

    Links are followed, but not in a circle.
    """
    files, level = [], {"": tuple[str, ...]()}  # each folder, with the real paths of those above it
    for _ in range(depth + 1):
        listings = zip(level.items(), entries_of([join(folder, below) for below in level]), strict=True)
        level = {}
        for (below, above), found in listings:
            if (real := below if is_url(folder) else os.path.realpath(join(folder, below))) in above:
                continue
            level |= {f"{below}{entry.name}/": (*above, real) for entry in found if entry.is_folder}
            files += [below + entry.name for entry in found if not entry.is_folder]
    return sorted(files)


class _RemoteFile(io.RawIOBase):
    def __init__(self, url: str) -> None:
        self.name, self._size, self._at = url, stat(url).size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._at = offset + (0, self._at, self._size)[whence]
        return self._at

    def _next(self, most: int) -> memoryview:
        data = read(self.name, self._at, max(0, min(most, self._size - self._at)))
        self._at += len(data)
        return data.data

    def readinto(self, target: Any) -> int:
        target = memoryview(target).cast("B")
        data = self._next(len(target))
        target[: len(data)] = data
        return len(data)

    def readall(self) -> bytes:
        return bytes(self._next(self._size))


def open_stream(path: str, buffer: int = _STREAM_BUFFER) -> BinaryIO:
    """A seekable binary file. For a URL, each request asks for at least `buffer` bytes."""
    if is_url(path):
        return io.BufferedReader(_RemoteFile(path), max(1, buffer))
    try:
        return local.open_stream(path)
    except DataError as error:
        raise DataError(error.cause, path) from None


@contextmanager
def open_ranges(path: str, buffer: int = _STREAM_BUFFER) -> Iterator[ReadAt]:
    """As `open_stream`, for hopping from header to header, at one system call each."""

    def read_at(size: int, offset: int) -> bytes:
        stream.seek(offset)
        return stream.read(size)

    with open_stream(path, buffer) as stream:
        yield read_at if is_url(path) or not hasattr(os, "pread") else partial(os.pread, stream.fileno())


def for_each(function: Callable[[int], T], paths: Sequence[str]) -> list[T]:
    """`function(number)` for each path, side by side where that hides a network's latency."""
    if not any(map(is_url, paths)):
        return list(map(function, range(len(paths))))
    pool = ThreadPoolExecutor(_MOST_THREADS, "feedline-opener")
    try:
        return list(pool.map(function, range(len(paths))))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


@contextmanager
def local_copy(path: str) -> Iterator[str]:
    """A path on this machine, for a library that takes nothing else. A URL is downloaded for the while."""
    if not is_url(path):
        yield path
        return
    with tempfile.TemporaryDirectory(prefix="feedline-") as folder:
        copy = os.path.join(folder, "copy" + os.path.splitext(path.partition("?")[0])[1][:16])
        with open_stream(path) as source, open(copy, "wb") as target:
            shutil.copyfileobj(source, target, 8 * _STREAM_BUFFER)
        yield copy
