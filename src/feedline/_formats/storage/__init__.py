"""Local paths and URLs behind one interface.

What is wrong with a file raises `DataError`. A network or a server that fails raises `RemoteError`, which
is never skipped. All functions may be called from any thread, and in a forked child.
"""

from feedline._formats.storage.access import (
    ReadAt,
    entries,
    entries_of,
    exists,
    fetch,
    for_each,
    local_copy,
    open_ranges,
    open_stream,
    read,
    read_many,
    stat,
    stat_many,
    walk,
)
from feedline._formats.storage.common import (
    NO_LIMIT,
    Entry,
    Refused,
    RemoteError,
    Request,
    Stat,
    absolute,
    decoded,
    encoded,
    is_url,
    join,
    too_large,
)
from feedline._formats.storage.local import advise

__all__ = [
    "NO_LIMIT",
    "Entry",
    "ReadAt",
    "Refused",
    "RemoteError",
    "Request",
    "Stat",
    "absolute",
    "advise",
    "decoded",
    "encoded",
    "entries",
    "entries_of",
    "exists",
    "fetch",
    "for_each",
    "is_url",
    "join",
    "local_copy",
    "open_ranges",
    "open_stream",
    "read",
    "read_many",
    "stat",
    "stat_many",
    "too_large",
    "walk",
]
