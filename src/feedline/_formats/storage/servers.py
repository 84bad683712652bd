"""Single requests to a file system of fsspec, and what their failures mean."""

import asyncio
import errno
import logging
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote

from feedline._formats.storage.common import NO_LIMIT, Entry, Stat, is_web
from feedline._formats.storage.options import Options

_log = logging.getLogger("feedline")
_EXTRAS = {"s3": "s3", "s3a": "s3", "gs": "gcs", "gcs": "gcs", "http": "http", "https": "http"}
_VERSIONS = ("ETag", "etag", "generation", "mtime", "LastModified", "Last-Modified", "created")
_TRANSIENT_STATUSES = (408, 425, 429, 500, 502, 503, 504)
_PAST_THE_END = 416
_CONTENT_RANGE = re.compile(r"(\d+)-\d+/(\d+|\*)")
# By name, since the libraries that define them may not be installed.
_PERMANENT_ERRORS = {
    "NoCredentialsError",
    "PartialCredentialsError",
    "ParamValidationError",
    "ProfileNotFound",
    "InvalidURL",
    "ClientSSLError",
    "SSLError",
    "TooManyRedirects",
}


def status_of(error: BaseException | None) -> int | None:
    """The HTTP status behind an error, wherever its library keeps that."""
    while error is not None:
        response = getattr(error, "response", None)
        metadata = response.get("ResponseMetadata", {}) if isinstance(response, dict) else {}
        for status in (metadata.get("HTTPStatusCode"), vars(error).get("status"), vars(error).get("code")):
            if isinstance(status, int) and status >= 300:
                return status
        error = error.__cause__
    return None


def is_missing(error: BaseException) -> bool:
    if (status := status_of(error)) is not None:
        return status in (404, 410)
    return isinstance(error, FileNotFoundError | IsADirectoryError | NotADirectoryError)


def is_transient(error: BaseException) -> bool:
    if (status := status_of(error)) is not None:
        return status in _TRANSIENT_STATUSES or "RequestTimeout" in str(error.__cause__)
    if _PERMANENT_ERRORS & {kind.__name__ for kind in type(error).__mro__}:
        return False
    wrong_use = PermissionError | ValueError | TypeError | LookupError | NotImplementedError | MemoryError
    return not isinstance(error, wrong_use) and getattr(error, "errno", None) != errno.EINVAL


class Server:
    """Its coroutines run on fsspec's event loop, and each makes one attempt."""

    def __init__(self, system: Any) -> None:
        self.system = system

    async def _call(self, method: str, url: str, **arguments: Any) -> Any:
        path = self.system._strip_protocol(url.partition("::")[0] if "::" in url else url)
        if self.system.async_impl:
            return await getattr(self.system, f"_{method}")(path, **arguments)
        return await asyncio.to_thread(getattr(self.system, method), path, **arguments)

    async def read(self, url: str, start: int, size: int) -> bytes:
        try:
            return await self._call("cat_file", url, start=start, end=start + size)
        except Exception as error:
            if status_of(error) == _PAST_THE_END or "not satisfiable" in str(error):
                return b""
            raise

    async def stat(self, url: str) -> Stat:
        info = await self._call("info", url)
        if info["type"] == "directory":
            raise IsADirectoryError(errno.EISDIR, "Is a directory")
        return Stat(int(info["size"]), next((str(info[key]) for key in _VERSIONS if info.get(key)), ""))

    async def entries(self, url: str) -> list[Entry]:
        prefix = self.system._strip_protocol(url.partition("::")[0]).rstrip("/")
        found = {
            Entry(name, each["type"] == "directory")
            for each in await self._call("ls", url, detail=True)
            if (name := each["name"].removeprefix(prefix).strip("/"))  # the folder may list itself
        }
        return sorted(found)


def _range_of(headers: Mapping[str, str]) -> tuple[int, int]:
    """Where a partial answer starts, and the whole file's size, or `NO_LIMIT` if the server does not say."""
    if not (found := _CONTENT_RANGE.search(text := headers.get("Content-Range", ""))):
        raise ValueError(f"a partial answer has the Content-Range {text!r:.80}")
    return int(found[1]), NO_LIMIT if found[2] == "*" else int(found[2])


class WebServer(Server):
    """fsspec's own calls take any failure for a missing file, and a whole file for the range asked for."""

    _has_warned = False

    async def _get(self, url: str, start: int, size: int) -> Any:
        arguments = dict(self.system.kwargs)
        headers = {"Range": f"bytes={start}-{start + size - 1}", "Accept-Encoding": "identity"}
        arguments["headers"] = {**arguments.get("headers", {}), **headers}
        session = await self.system.set_session()
        return await session.get(self.system.encode_url(url), **arguments)

    async def read(self, url: str, start: int, size: int) -> bytes:
        """A server may answer with less than the range, which must not pass for the end of the file."""
        parts, end = [], start + size
        while start < end:
            part, has_more = await self._read_some(url, start, end - start)
            parts.append(part)
            start = start + len(part) if has_more else end
        return b"".join(parts)

    async def _read_some(self, url: str, start: int, size: int) -> tuple[bytes, bool]:
        """The bytes, and whether the file may go on after them."""
        async with await self._get(url, start, size) as response:
            if response.status == _PAST_THE_END:
                return b"", False
            response.raise_for_status()
            first, total = _range_of(response.headers) if response.status == 206 else (0, 0)
            if first > start:
                raise ValueError(f"the answer starts at byte {first}, but {start} was asked for")
            unwanted, parts = start - first, []
            if unwanted and response.status != 206 and not self._has_warned:
                self._has_warned = True
                _log.warning("the server of %s ignores Range, so each read starts at the file's start", url)
            while size and (part := await response.content.read(min(unwanted or size, 1 << 20))):
                if unwanted:
                    unwanted -= len(part)
                else:
                    parts.append(part)
                    size -= len(part)
            data = b"".join(parts)
            if not data and start < total < NO_LIMIT:
                raise ConnectionError("the answer is empty")
            return data, bool(data) and start + len(data) < total

    async def stat(self, url: str) -> Stat:
        async with await self._get(url, 0, 1) as response:  # a signed URL allows no HEAD
            headers = response.headers
            version = headers.get("ETag") or headers.get("Last-Modified", "")
            if response.status == _PAST_THE_END:
                return Stat(0, version)
            response.raise_for_status()
            if response.status == 206:
                await response.read()  # so that the connection is kept
                if (size := _range_of(headers)[1]) == NO_LIMIT:
                    raise ValueError("the server does not tell the file's size")
                return Stat(size, version)
            if response.content_length is not None and "Content-Encoding" not in headers:
                return Stat(response.content_length, version)
            return Stat(sum([len(part) async for part in response.content.iter_any()]), version)

    async def entries(self, url: str) -> list[Entry]:
        """The links of an index page that lead one level down."""
        prefix = url.rstrip("/") + "/"
        links = (each["name"].removeprefix(prefix) for each in await self.system._ls(prefix, detail=True))
        found = {
            Entry(unquote(name, errors="surrogateescape"), link.endswith("/"))
            for link in links
            if (name := link.removeprefix("./").removesuffix("/")) not in ("", ".", "..")
            and set(name).isdisjoint("/?#")
        }
        return sorted(found)


def connect(url: str, options: Options) -> Server:
    """Credentials, endpoints and the like come from fsspec's configuration and the libraries' own."""
    protocol = url.partition("://")[0].lower()
    try:
        import fsspec

        arguments: dict[str, Any] = {"use_listings_cache": False, "skip_instance_cache": True}
        if is_s3 := _EXTRAS.get(protocol) == "s3":
            ours = {"max_pool_connections": options.requests, "retries": {"total_max_attempts": 1}}
            arguments["config_kwargs"] = ours | fsspec.config.conf.get("s3", {}).get("config_kwargs", {})
        if is_web(url):
            return WebServer(fsspec.filesystem("http", **arguments))
        system = fsspec.core.url_to_fs(url, **arguments)[0]
    except ImportError as error:
        extra = _EXTRAS.get(protocol)
        advice = f"pip install 'feedline[{extra}]'" if extra else f"pip install fsspec ({error})"
        raise ImportError(f"reading {protocol}:// URLs needs another package: {advice}") from None
    if is_s3:
        system.retries = 1  # retrying is done once, above all libraries
    return Server(system)
