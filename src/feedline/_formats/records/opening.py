"""Opens a reader's files, all at once. One that is compressed as a whole is unpacked, to be read at any offset."""

import bz2
import gzip
import lzma
import os
import shutil
import tempfile
import weakref
import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, BinaryIO

from feedline._core.errors import DataError
from feedline._formats import storage
from feedline._formats.records.shards import File

HEAD = 512  # bytes by which a format is recognised
MOST_UNPACKED = 8 << 30
_PIECE = 1 << 20
_STREAMS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b\x08": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_OTHERS = {b"\x28\xb5\x2f\xfd": "zstd -d", b"PK\x03\x04": "unzip", b"\x04\x22\x4d\x18": "lz4 -d"}


def unpacked_pieces(path: str, head: bytes) -> Iterator[bytes] | None:
    """The contents of a compressed file, or None if it is not one."""
    opener = next((opener for magic, opener in _STREAMS.items() if head.startswith(magic)), None)
    return _pieces(path, opener) if opener or _is_zlib(head) else None


def _is_zlib(head: bytes) -> bool:
    """RFC 1950: deflate with a window of any size, no dictionary, and check bits."""
    header = int.from_bytes(head[:2])
    return header & 0x8F20 == 0x0800 and header % 31 == 0


def _pieces(path: str, opener: Callable[..., Any] | None) -> Iterator[bytes]:
    try:
        with storage.open_stream(path) as packed:
            if opener is None:
                yield from _inflated(packed)
            else:
                with opener(packed) as stream:
                    yield from iter(lambda: stream.read(_PIECE), b"")
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise DataError(f"is compressed, and damaged or cut short: {error}", path) from None


def _inflated(packed: BinaryIO) -> Iterator[bytes]:
    inflater = zlib.decompressobj()
    while not inflater.eof:
        given = inflater.unconsumed_tail or packed.read(_PIECE)
        if not (piece := inflater.decompress(given, _PIECE)) and not given:
            raise EOFError("the stream has no end")
        yield piece
    if inflater.unused_data or packed.read(1):
        raise EOFError("other data follows the stream")


def _remove(folder: str, pid: int) -> None:
    if pid == os.getpid():
        shutil.rmtree(folder, ignore_errors=True)


class Opener:
    """The unpacked copies last until this is closed or collected."""

    def __init__(self) -> None:
        self._folder, self._room = "", 0
        self.close: Callable[[], object] = lambda: None

    def open(self, names: Sequence[str], is_plain: Callable[[bytes], bool]) -> list[File]:
        """`is_plain` tells from a file's head that it is not compressed, whatever it may look like."""
        files = []
        heads = storage.read_many(storage.Request(name, 0, HEAD) for name in names)
        for name, stat, data in zip(names, storage.stat_many(names), heads, strict=True):
            if isinstance(data, DataError):
                raise DataError(data.cause, name)
            file, head = File(name, storage.absolute(name), stat.size), data.tobytes()
            files.append(file if is_plain(head) else self._unpacked(file, head))
        return files

    def _unpacked(self, file: File, head: bytes) -> File:
        if (pieces := unpacked_pieces(file.name, head)) is None:
            for magic, command in _OTHERS.items():
                if head.startswith(magic):
                    raise file.error(
                        f"is compressed in a way that cannot be read; unpack it with `{command}`"
                    )
            return file
        if not self._folder:
            self._folder = tempfile.mkdtemp(prefix="feedline-unpacked-")
            self.close = weakref.finalize(self, _remove, self._folder, os.getpid())
            self._room = min(MOST_UNPACKED, shutil.disk_usage(self._folder).free // 2)
        descriptor, path = tempfile.mkstemp(dir=self._folder)
        with open(descriptor, "wb") as copy:
            for piece in pieces:
                self._room -= len(piece)
                if self._room < 0:
                    self.close()
                    raise file.error(
                        f"compressed files are unpacked into {tempfile.gettempdir()}, up to {MOST_UNPACKED >> 30} GiB "
                        "or half of its free space, and these need more. Unpack them once, with gunzip or the like"
                    )
                copy.write(piece)
            return File(file.name, path, copy.tell())
