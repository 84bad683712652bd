"""The regular files of a tar archive: v7, ustar, GNU and pax. `tarfile` takes many times as long for each."""

import logging
import re
import struct
from array import array
from dataclasses import dataclass, field
from functools import lru_cache
from zlib import adler32

from feedline._formats import storage
from feedline._formats.records.shards import File, cut_short, lost_track

BLOCK = 512
_log = logging.getLogger("feedline")
_HEADER = struct.Struct(
    "100s 24x 12s 12x 8s B 188x B 166x"
)  # name, size, checksum, kind, start of the prefix
_REGULAR, _LINKS, _WITHOUT_DATA = map(frozenset, (b"07\0", b"12", b"123456"))
_SPARSE, _LONG_NAME, _LONG_LINK, _GLOBAL = b"SLKg"
_PREFACES = frozenset(b"xXLKg")  # headers that tell about what follows
_PAX_KEYS = re.compile(rb" (?:path=|size=|GNU\.sparse\.)")  # most pax headers hold only times
_LONGEST_PREFACE = 1 << 20
_AHEAD = 8 * BLOCK
_LONGEST_PADDING = 1 << 20
_ADLER_MODULUS = 65521


@dataclass
class Members:
    """As columns. If there is `damage`, the archive cannot be followed beyond `end`."""

    names: list[bytes] = field(default_factory=list)
    offsets: array = field(default_factory=lambda: array("q"))  # of the data
    sizes: array = field(default_factory=lambda: array("q"))
    end: int = 0
    damage: str = ""


@lru_cache(1 << 10)  # labels and pax headers have few sizes
def _number(text: bytes) -> int:
    return int.from_bytes(text[1:]) if text[0] == 128 else int(text.partition(b"\0")[0].strip() or b"0", 8)


@lru_cache(1 << 13)
def _announced_sum(checksum: bytes) -> int | None:
    """What Adler-32 makes of a header with this checksum, which counts its own field as spaces."""
    try:
        return (_number(checksum) - 256 + sum(checksum)) % _ADLER_MODULUS
    except ValueError:
        return None


def starts_here(head: bytes) -> bool:
    """Adler-32's lower half is the sum of the bytes. Old programs took them to be signed."""
    if len(head) < BLOCK or (announced := _announced_sum(head[148:156])) is None:
        return False
    excess = (adler32(head[:BLOCK], 0) & 0xFFFF) - announced
    return not excess or excess == 256 * sum(byte > 127 for byte in head[:BLOCK])


def _overrides(kind: int, data: bytes) -> dict[bytes, bytes]:
    """What a preface says about the next member, under the keys of pax."""
    if kind == _LONG_NAME:
        return {b"path": data.partition(b"\0")[0]}
    if kind in (_LONG_LINK, _GLOBAL) or not _PAX_KEYS.search(data):
        return {}
    fields, at = {}, 0
    while at < len(data) and data[at]:
        space = data.index(b" ", at, at + 20)
        if (end := at + int(data[at:space])) <= space:
            raise ValueError
        key, _, value = data[space + 1 : end - 1].partition(b"=")
        fields[key], at = value, end
    return fields


def _prefixed(name: bytes, header: bytes) -> bytes:
    """Formats other than ustar use the prefix's place for other things."""
    return header[345:500].partition(b"\0")[0] + b"/" + name if header[257:263] == b"ustar\0" else name


def _follow(file: File, read: storage.ReadAt, found: Members, most: int) -> int:
    """Adds the members from `found.end` on, up to a block that starts none. Returns the number of links."""
    names, offsets, sizes, at, links = found.names, found.offsets, found.sizes, found.end, 0
    told: dict[bytes, bytes] = {}
    ahead, origin = b"", at  # a label or a preface is so short that one read brings the next header too
    try:
        while len(names) != most:
            if not (header := ahead[at - origin : at - origin + BLOCK]):
                ahead, origin = read(_AHEAD, at), at
                header = ahead[:BLOCK]
            name, digits, checksum, kind, has_prefix = _HEADER.unpack(header)
            if adler32(header, 0) & 0xFFFF != _announced_sum(checksum) and not starts_here(header):
                break
            if kind == _SPARSE or (told and (b"GNU.sparse.name" in told or b"GNU.sparse.size" in told)):
                raise file.error(f"holds a sparse file at offset {at}; write it again without --sparse")
            size = int(told[b"size"]) if told and told.get(b"size") and kind in _REGULAR else _number(digits)
            data, size = at + BLOCK, 0 if kind in _WITHOUT_DATA else size
            if size < 0 or (size > _LONGEST_PREFACE and kind in _PREFACES):
                break
            if data + size > file.size:
                found.damage = cut_short(data, file)
                break
            if kind in _REGULAR:
                name = name.partition(b"\0")[0]
                name = told.get(b"path") or (_prefixed(name, header) if has_prefix else name)
                if name[-1:] != b"/":  # as v7 marks a folder
                    names.append(name)
                    offsets.append(data)
                    sizes.append(size)
            elif kind in _LINKS:
                links += 1
            if kind in _PREFACES:
                text = ahead[data - origin : data - origin + size]
                told |= _overrides(kind, text if len(text) == size else read(size, data))
            elif told:
                told = {}
            at = data + size + -size % BLOCK
    except (ValueError, struct.error):  # a number that is none, or less than a block
        pass
    found.end = at
    return links


def _after_zeros(file: File, read: storage.ReadAt, start: int) -> int:
    """The first block from `start` on that holds anything, or the end of the file."""
    at = start
    while at < file.size and (data := read(32 * BLOCK, at)):
        if rest := len(data.lstrip(b"\0")):
            at += (len(data) - rest) // BLOCK * BLOCK
            break
        at += len(data)
    if at - start > _LONGEST_PADDING:
        _log.warning("%s: %d bytes from offset %d on are zero; is it complete?", file.name, at - start, start)
    return at


def scan(file: File, start: int = 0, most: int = -1, buffer: int = 4 << 20) -> Members:
    """Zero blocks are passed over, so archives that were joined with `cat` are read to the end."""
    found, links = Members(end=start), 0
    with storage.open_ranges(file.path, buffer) as read:
        while found.end < file.size and not found.damage:
            links += _follow(file, read, found, most)
            if found.damage or len(found.names) == most:
                break
            stop, found.end = found.end, _after_zeros(file, read, found.end)
            if not found.end:
                raise file.error("is not a tar archive: there is no header at offset 0")
            if stop >= file.size:
                found.damage = f"the archive is cut short: it ends at offset {file.size} without an end mark"
            elif stop == found.end:
                found.damage = (lost_track if stop + BLOCK <= file.size else cut_short)(stop, file)
    if links:
        _log.warning(
            "%s: %d links are left out; `tar -h --hard-dereference` stores their files", file.name, links
        )
    return found
