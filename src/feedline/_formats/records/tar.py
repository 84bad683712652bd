"""The regular files of a tar archive: ustar, GNU and pax. `tarfile` takes several times as long for each."""

import logging
from collections.abc import Iterator
from typing import NamedTuple
from zlib import adler32

from feedline._core.errors import DataError
from feedline._formats import storage
from feedline._formats.records.shards import File, cut_short, lost_track

BLOCK = 512
_log = logging.getLogger("feedline")
_REGULAR, _LINKS, _SPARSE, _LONG_NAME, _PAX = map(frozenset, (b"07\0", b"12", b"S", b"L", b"xX"))
_WITHOUT_DATA = frozenset(b"123456")
_EXTENSIONS, _NAMED = _LONG_NAME | _PAX, _REGULAR | _WITHOUT_DATA
_LONGEST_EXTENSION = 1 << 20  # of a header
_ZEROS = bytes(BLOCK)


class Member(NamedTuple):
    name: bytes
    offset: int  # of the data
    size: int


class Damage(DataError):
    """The archive cannot be followed any further."""

    offset = 0


def _number(field: bytes) -> int:
    return int.from_bytes(field[1:]) if field[0] == 128 else int(field.partition(b"\0")[0].strip() or b"0", 8)


def starts_here(head: bytes) -> bool:
    if len(head) < BLOCK:
        return False
    try:
        stated = _number(head[148:156])
    except ValueError:
        return False
    # Adler-32's lower half is the sum of the bytes, as long as there are no more than 256 of them.
    total = (
        (adler32(head[:256], 0) & 0xFFFF) + (adler32(head[256:BLOCK], 0) & 0xFFFF) + 256 - sum(head[148:156])
    )
    return stated == total or stated == total - 256 * sum(b > 127 for b in head[:148] + head[156:BLOCK])


def _pax_fields(data: bytes) -> dict[bytes, bytes]:
    fields, at = {}, 0
    while at < len(data) and data[at]:
        space = data.index(b" ", at, at + 20)
        if (end := at + int(data[at:space])) <= space:
            raise ValueError
        key, _, value = data[space + 1 : end - 1].partition(b"=")
        fields[key], at = value, end
    return fields


def _damage(file: File, offset: int, cause: str) -> Damage:
    error = Damage(cause, file.name)
    error.offset = offset
    return error


def members(file: File, start: int = 0, buffer: int = 4 << 20) -> Iterator[Member]:
    """Zero blocks are passed over, so archives that were joined with `cat` are read to the end."""
    at, links, zeros_since = start, 0, -1
    extended: dict[bytes, bytes] = {}
    with storage.open_stream(file.path, buffer) as stream:
        while at < file.size:
            stream.seek(at)
            if _ZEROS.startswith(header := stream.read(BLOCK)):
                at, zeros_since = at + BLOCK, at if zeros_since < 0 else zeros_since
                continue
            if not starts_here(header):
                if not at:
                    raise file.error("is not a tar archive: there is no header at offset 0")
                raise _damage(file, at, (lost_track if len(header) == BLOCK else cut_short)(at, file))
            kind, data, zeros_since = header[156], at + BLOCK, -1
            try:
                is_overridden = b"size" in extended and kind in _REGULAR
                size = int(extended[b"size"]) if is_overridden else _number(header[124:136])
                size = 0 if kind in _WITHOUT_DATA else size
                if size < 0 or (kind in _EXTENSIONS and size > _LONGEST_EXTENSION):
                    raise ValueError
                if data + size > file.size:
                    raise _damage(file, at, cut_short(data, file))
                if kind in _PAX:
                    extended |= _pax_fields(stream.read(size))
                elif kind in _LONG_NAME:
                    extended[b"path"] = stream.read(size).partition(b"\0")[0]
            except ValueError:
                raise _damage(file, at, lost_track(at, file)) from None
            if kind in _SPARSE or b"GNU.sparse.name" in extended or b"GNU.sparse.size" in extended:
                raise file.error(
                    f"holds a sparse file at offset {at}; write the archive again without --sparse"
                )
            if kind in _NAMED:
                name = extended.get(b"path") or _name(header)
                if kind in _REGULAR and not name.endswith(b"/"):
                    yield Member(name, data, size)
                links, extended = links + (kind in _LINKS), {}
            at = data + size + -size % BLOCK
    if links:
        _log.warning(
            "%s: %d links are left out; `tar -h --hard-dereference` stores their files", file.name, links
        )
    if zeros_since < 0 and file.size:
        raise _damage(
            file, at, f"the archive is cut short: it ends at offset {file.size} without an end mark"
        )


def _name(header: bytes) -> bytes:
    name = header[:100].partition(b"\0")[0]
    if header[345] and header[257:263] == b"ustar\0":
        return header[345:500].partition(b"\0")[0] + b"/" + name
    return name
