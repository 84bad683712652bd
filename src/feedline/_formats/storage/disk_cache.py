"""A bounded folder of downloaded blocks, which several processes may share."""

import hashlib
import logging
import os
import re
import tempfile
import threading
import zlib
from contextlib import suppress

_log = logging.getLogger("feedline")
_VERSION = b"FLB1"  # a block is this, the CRC-32 of the data, and the data
_OURS = re.compile(r"[0-9a-f]{40}\.block(\w+\.part)?")
_PAGE = 4096


def _header(data: bytes) -> bytes:
    return _VERSION + zlib.crc32(data).to_bytes(4, "little")


def _on_disk(size: int) -> int:
    return -(-size // _PAGE) * _PAGE


class DiskCache:
    """Drops the blocks that were used longest ago. No failure of it ever fails a read."""

    def __init__(self, folder: str, budget: int) -> None:
        self._folder, self._budget = os.path.expanduser(folder), budget
        self._lock, self._has_warned = threading.Lock(), False
        self._room = 0  # what this process may write before it looks at what the others have written

    def _path(self, key: str) -> str:
        return os.path.join(
            self._folder, hashlib.sha256(key.encode(errors="surrogateescape")).hexdigest()[:40] + ".block"
        )

    def get(self, key: str) -> bytes | None:
        try:
            with open(path := self._path(key), "rb") as file:
                header, data = file.read(8), file.read()
        except OSError:
            return None
        with suppress(OSError):
            os.utime(path)
        return data if header == _header(data) else None

    def put(self, key: str, data: bytes) -> None:
        size, path = _on_disk(len(data) + 8), self._path(key)
        if size > self._budget:
            return
        try:
            with self._lock:
                if size > self._room:
                    self._make_room(max(size, self._budget // 16))
                self._room -= size
                descriptor, partial = tempfile.mkstemp(".part", os.path.basename(path), self._folder)
                try:
                    with open(descriptor, "wb") as file:
                        file.writelines((_header(data), data))
                    os.replace(partial, path)
                except OSError:
                    os.unlink(partial)
                    raise
        except FileNotFoundError:
            self._room = 0  # another process, or the user, has cleared up
        except OSError as error:
            if not self._has_warned:
                self._has_warned = True
                _log.warning("cannot write to FEEDLINE_REMOTE_CACHE=%s: %s", self._folder, error.strerror)

    def _make_room(self, room: int) -> None:
        os.makedirs(self._folder, exist_ok=True)
        blocks = []
        with os.scandir(self._folder) as entries:
            for entry in entries:
                if _OURS.fullmatch(entry.name):
                    with suppress(FileNotFoundError):
                        status = entry.stat()
                        blocks.append((status.st_mtime_ns, _on_disk(status.st_size), entry.path))
        excess = sum(size for _, size, _ in blocks) + room - self._budget
        for _, size, path in sorted(blocks):
            if excess <= 0:
                break
            with suppress(FileNotFoundError):
                os.unlink(path)
            excess -= size
        self._room = room
