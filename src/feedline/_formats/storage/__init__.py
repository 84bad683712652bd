"""Local paths and URLs behind one interface.

What is wrong with a file raises `DataError`. A network or a server that fails raises `RemoteError`, which
is never skipped. All functions may be called from any thread, and in a forked child.
"""

from feedline._formats.storage.access import (
    entries,
    entries_of,
    exists,
    fetch,
    local_copy,
    open_stream,
    read,
    read_many,
    stat,
    stat_many,
    walk,
)
from feedline._formats.storage.common import (
    Entry,
    Refused,
    RemoteError,
    Request,
    Stat,
    absolute,
    is_url,
    join,
)

__all__ = [
    "Entry",
    "Refused",
    "RemoteError",
    "Request",
    "Stat",
    "absolute",
    "entries",
    "entries_of",
    "exists",
    "fetch",
    "is_url",
    "join",
    "local_copy",
    "open_stream",
    "read",
    "read_many",
    "stat",
    "stat_many",
    "walk",
]
