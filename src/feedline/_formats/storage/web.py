"""Single requests to a web server."""

import re
from collections.abc import Mapping
from html.parser import HTMLParser
from typing import Any
from urllib.parse import unquote, urljoin
from urllib.request import getproxies

import fsspec
import yarl

from feedline._formats.storage.common import NO_LIMIT, Entry, Stat, join
from feedline._formats.storage.failures import PAST_THE_END
from feedline._formats.storage.servers import Server

_CONTENT_RANGE = re.compile(r"(\d+)-\d+/(\d+|\*)")
_ENCODED = re.compile(r"https?://(?:[\w!$&-/:;=?@\[\]~]|%[0-9A-Fa-f]{2})*+", re.ASCII)


def _range_of(headers: Mapping[str, str]) -> tuple[int, int]:
    """Where a partial answer starts, and the whole file's size, or `NO_LIMIT` if the server does not say."""
    if not (found := _CONTENT_RANGE.search(text := headers.get("Content-Range", ""))):
        raise ValueError(f"a partial answer has the Content-Range {text!r:.80}")
    return int(found[1]), NO_LIMIT if found[2] == "*" else int(found[2])


class _Links(HTMLParser):
    def __init__(self, page: str) -> None:
        super().__init__()
        self.targets: list[str] = []
        self.feed(page)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.targets += [value for name, value in attrs if (tag, name) == ("a", "href") and value]


def _encoded(url: str) -> yarl.URL:
    """Escapes stay as they are, since a signature may cover them."""
    return yarl.URL(url, encoded=_ENCODED.fullmatch(url) is not None)


class WebServer(Server):
    """fsspec's own calls take any failure for a missing file, and a whole file for the range asked for.

    So it only provides the session, with the user's configuration.
    """

    def __init__(self, most_requests: int) -> None:
        super().__init__(most_requests)
        ours = {
            "auto_decompress": False,  # offsets count the bytes as stored, whatever their Content-Encoding
            "requote_redirect_url": False,
            "trust_env": not getproxies().keys().isdisjoint(("http", "https")),  # which slows each request
        }
        theirs = {**fsspec.config.conf.get("http", {}), **fsspec.config.conf.get("https", {})}
        arguments = ours | theirs.get("client_kwargs", {})
        self._system = fsspec.filesystem("http", skip_instance_cache=True, client_kwargs=arguments)

    async def _get(self, url: str, start: int = 0, size: int | None = None) -> Any:
        headers = {**self._system.kwargs.get("headers", {}), "Accept-Encoding": "identity"}
        if size is not None:
            headers["Range"] = f"bytes={start}-{start + size - 1}"
        session = await self._system.set_session()
        return await session.get(_encoded(url), **self._system.kwargs | {"headers": headers})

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
            if response.status == PAST_THE_END:
                return b"", False
            response.raise_for_status()
            first, total = _range_of(response.headers) if response.status == 206 else (0, 0)
            if first > start:
                raise ValueError(f"the answer starts at byte {first}, but {start} was asked for")
            unwanted, parts = start - first, []
            if unwanted and response.status != 206:
                self._warn_of_no_ranges(url)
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
            if response.status == PAST_THE_END:
                return Stat(0, version)
            response.raise_for_status()
            if response.status == 206:
                await response.read()  # so that the connection is kept
                if (size := _range_of(headers)[1]) == NO_LIMIT:
                    raise ValueError("the server does not tell the file's size")
                return Stat(size, version)
            if response.content_length is not None:
                return Stat(response.content_length, version)
            return Stat(sum([len(part) async for part in response.content.iter_any()]), version)

    async def entries(self, url: str) -> list[Entry]:
        """The links of an index page that lead one level down."""
        async with await self._get(join(url, "")) as response:
            response.raise_for_status()
            if "html" not in (kind := response.headers.get("Content-Type", "html")):
                raise ValueError(f"a folder needs an index page, and this is {kind:.80}")
            page, base = await response.text(errors="replace"), str(response.url.with_query(None))
        found, prefix = set(), unquote(base, errors="surrogateescape").rstrip("/") + "/"
        for target in _Links(page).targets:
            link = unquote(urljoin(base, target), errors="surrogateescape")
            name = link.removeprefix(prefix).removesuffix("/")
            if link.startswith(prefix) and name and "/" not in name and set(target).isdisjoint("?#"):
                found.add(Entry(name, link.endswith("/")))
        return sorted(found)
