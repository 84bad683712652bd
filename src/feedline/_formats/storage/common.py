"""The words that local and remote storage share."""

import os
import re
from typing import NamedTuple
from urllib.parse import quote

from feedline._core.errors import DataError

NO_LIMIT = 1 << 62
_URL = re.compile(r"(?:[a-zA-Z][\w+.-]+::)*[a-zA-Z][\w+.-]+://")
_CHAIN = re.compile(f"(.*?://.*?)(::{_URL.pattern}.*)")


class RemoteError(RuntimeError):
    """A request failed for a reason that says nothing about the data. No `OSError`, lest it pass for one."""


class Refused(RemoteError):
    """Trying again would not help: access is denied, say, or there are no credentials."""


class Request(NamedTuple):
    """`size` bytes from `start`, or fewer where the file ends. With no size, the whole file."""

    path: str
    start: int = 0
    size: int | None = None


class Stat(NamedTuple):
    size: int
    version: str  # changes with the contents, as far as the storage can tell


class Entry(NamedTuple):
    name: str
    is_folder: bool


def is_url(path: str) -> bool:
    return _URL.match(path) is not None


def encoded(path: str) -> bytes:
    """As `os.fsencode`, but a URL is UTF-8 whatever the locale."""
    return path.encode(errors="surrogateescape") if is_url(path) else os.fsencode(path)


def decoded(path: bytes) -> str:
    return (
        url if b"://" in path and is_url(url := path.decode(errors="surrogateescape")) else os.fsdecode(path)
    )


def is_web(path: str) -> bool:
    return path[:8].lower().startswith(("http://", "https://"))


def split_chain(url: str) -> tuple[str, str]:
    """`zip://a.jpg::s3://b/c.zip` is a file in another, and comes apart before the `::`."""
    found = _CHAIN.fullmatch(url) if "::" in url and not is_web(url) else None
    return (found[1], found[2]) if found else (url, "")


def absolute(path: str) -> str:
    return path if is_url(path) else os.path.abspath(path)


def join(folder: str, name: str) -> str:
    """As `os.path.join`. A name that is a URL overrides the folder."""
    if is_url(name):
        return name
    if not is_url(folder):
        return os.path.join(folder, name)
    while name.startswith("./"):  # object stores take names literally
        name = name[2:]
    if is_web(folder):
        folder, mark, query = folder.partition("?")
        name, tail = quote(name, errors="surrogateescape"), mark + query
    else:
        folder, tail = split_chain(folder)
    return f"{folder.removesuffix('/')}/{name}{tail}"


def too_large(size: int, limit: int) -> DataError:
    return DataError(f"has {size:,} bytes, over the limit of {limit:,}; raise max_record_bytes to read it")
