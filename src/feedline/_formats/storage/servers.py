"""Single requests to a file system of fsspec."""

import asyncio
import errno
import logging
import threading
from abc import ABC, abstractmethod
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import fsspec
import fsspec.asyn

from feedline._formats.storage.common import Entry, Stat, split_chain
from feedline._formats.storage.failures import PAST_THE_END, is_missing, status_of

_log = logging.getLogger("feedline")
_VERSIONS = ("ETag", "etag", "generation", "mtime", "LastModified", "Last-Modified", "created")
_MOST_THREADS = 8  # each may hold a connection, and servers allow few


def _event_loop() -> asyncio.AbstractEventLoop:
    if (thread := fsspec.asyn.iothread[0]) and not thread.is_alive():
        fsspec.asyn.reset_lock()  # an older fsspec hands a forked child its parent's loop, which nothing runs
    return fsspec.asyn.get_loop()


class Server(ABC):
    """Its coroutines run on fsspec's event loop, and each makes one attempt."""

    def __init__(self, most_requests: int) -> None:
        self.most_requests, self.loop, self._has_warned = most_requests, _event_loop(), False

    @abstractmethod
    async def read(self, url: str, start: int, size: int) -> bytes:
        """Fewer bytes only where the file ends."""

    @abstractmethod
    async def stat(self, url: str) -> Stat: ...

    @abstractmethod
    async def entries(self, url: str) -> list[Entry]: ...

    def _warn_of_no_ranges(self, url: str) -> None:
        if not self._has_warned:
            self._has_warned = True
            _log.warning("the server of %s ignores Range, so each read starts at the file's start", url)


def _open_system(url: str, **arguments: Any) -> Any:
    """fsspec would take a `::` in a file's name for a chain."""
    inner, outer = split_chain(url)
    return fsspec.core.url_to_fs(inner.partition("::")[0] + outer, skip_instance_cache=True, **arguments)[0]


class _FileSystem(Server):
    @abstractmethod
    async def _call(self, method: str, url: str, **arguments: Any) -> tuple[str, Any]:
        """The path as the file system spells it, and the method's result."""

    async def read(self, url: str, start: int, size: int) -> bytes:
        try:
            _, data = await self._call("cat_file", url, start=start, end=start + size)
        except Exception as error:
            if status_of(error) == PAST_THE_END or "not satisfiable" in str(error):
                return b""
            raise
        if len(data) > size:  # the whole file
            self._warn_of_no_ranges(url)
            return data[start : start + size]
        return data

    async def stat(self, url: str) -> Stat:
        _, info = await self._call("info", url)
        if info["type"] == "directory":
            raise IsADirectoryError(errno.EISDIR, "Is a directory")
        return Stat(int(info["size"]), next((str(info[key]) for key in _VERSIONS if info.get(key)), ""))

    async def entries(self, url: str) -> list[Entry]:
        path, listed = await self._call("ls", url, detail=True)
        found = {
            Entry(name, each["type"] == "directory")
            for each in listed
            if (
                name := each["name"].strip("/").removeprefix(path.strip("/")).strip("/")
            )  # not the folder itself
        }
        return sorted(found)


class AsyncFileSystem(_FileSystem):
    def __init__(self, url: str, most_requests: int) -> None:
        super().__init__(most_requests)
        arguments: dict[str, Any] = {"use_listings_cache": False}
        if is_s3 := url.startswith(("s3://", "s3a://")):
            ours = {"max_pool_connections": most_requests, "retries": {"total_max_attempts": 1}}
            arguments["config_kwargs"] = ours | fsspec.config.conf.get("s3", {}).get("config_kwargs", {})
        self._system = _open_system(url, **arguments)
        if is_s3:
            self._system.retries = 1  # retrying is done once, above all libraries

    async def _call(self, method: str, url: str, **arguments: Any) -> tuple[str, Any]:
        path = self._system._strip_protocol(split_chain(url)[0])
        return path, await getattr(self._system, f"_{method}")(path, **arguments)


class BlockingFileSystem(_FileSystem):
    """Many share one connection or file offset among their calls, so each thread has an instance of its own.

    An archive gets one thread, since each instance lists all of it.
    """

    def __init__(self, url: str, most_requests: int) -> None:
        super().__init__(1 if split_chain(url)[1] else min(most_requests, _MOST_THREADS))
        self._threads = ThreadPoolExecutor(self.most_requests, "feedline-remote")
        self._own = threading.local()

    async def _call(self, method: str, url: str, **arguments: Any) -> tuple[str, Any]:
        return await asyncio.wrap_future(self._threads.submit(self._call_here, method, url, arguments))

    def _call_here(self, method: str, url: str, arguments: dict[str, Any]) -> tuple[str, Any]:
        if (system := getattr(self._own, "system", None)) is None:
            system = self._own.system = _open_system(url)
        path = system._strip_protocol(split_chain(url)[0])
        if method != "cat_file":
            system.invalidate_cache()  # some take no `use_listings_cache`, or fail without their cache
        try:
            return path, getattr(system, method)(path, **arguments)
        except KeyError:  # as archives say it
            raise FileNotFoundError(path) from None
        except Exception as error:
            if not is_missing(error):
                self._own.system = None  # the next attempt connects afresh
            raise
