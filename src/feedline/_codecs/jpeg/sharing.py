"""Memory that the processes of one user find by name, and that is gone when the last of them is.

It is a Linux memory file, which others open through `/proc`. A process says where it has one by holding a
read lock on the `/proc` folder itself, at an offset made of the name, its id and the descriptor. Such a
lock leaves nothing behind, and hinders nobody, since no one can lock a folder for writing.
"""

import hashlib
import os
import random
import struct
import time
from collections.abc import Callable, Iterator

_LOCK = struct.Struct("hhqqi4x")
_PROCESS_BITS, _DESCRIPTOR_BITS = 22, 20
_SPAN = 1 << _PROCESS_BITS + _DESCRIPTOR_BITS
_PATIENCE = 2.0  # seconds
_MOST_CANDIDATES = 1024


class _Board:
    """The locks of one name. Offset 0 is held by whoever is deciding whether to make the file."""

    def __init__(self, descriptor: int, start: int) -> None:
        self.descriptor, self._start = descriptor, start

    def _control(self, command: str, kind: str, offset: int, length: int) -> int | None:
        import fcntl

        request = _LOCK.pack(getattr(fcntl, kind), os.SEEK_SET, self._start + offset, length, 0)
        found, _, start, _, _ = _LOCK.unpack(fcntl.fcntl(self.descriptor, getattr(fcntl, command), request))
        return None if found == fcntl.F_UNLCK else start - self._start

    def hold(self, offset: int) -> None:
        self._control("F_OFD_SETLK", "F_RDLCK", offset, 1)

    def release(self, offset: int) -> None:
        self._control("F_OFD_SETLK", "F_UNLCK", offset, 1)

    def held_by_others(self, start: int, stop: int) -> Iterator[int]:
        ranges = [(start, stop)]
        for _ in range(_MOST_CANDIDATES):
            if not ranges:
                return
            start, stop = ranges.pop()
            found = self._control("F_OFD_GETLK", "F_WRLCK", start, stop - start) if start < stop else None
            if found is not None and start <= found:
                yield found
                ranges += (start, found), (found + 1, stop)

    def wait_for_turn(self) -> None:
        """After a while it goes ahead anyway, which at worst makes a second file."""
        deadline = time.monotonic() + _PATIENCE
        while True:
            self.hold(0)
            if next(self.held_by_others(0, 1), None) is None or time.monotonic() > deadline:
                return
            self.release(0)
            time.sleep(random.SystemRandom().uniform(0, 0.005))


def _open_if_ours(offset: int, label: str) -> int | None:
    path = f"/proc/{offset >> _DESCRIPTOR_BITS}/fd/{offset % (1 << _DESCRIPTOR_BITS)}"
    expected = f"/memfd:{label} (deleted)"
    try:
        if os.readlink(path) != expected:
            return None
        handle = os.open(path, os.O_PATH)  # opens nothing, should the descriptor have been reused meanwhile
        try:
            path = f"/proc/self/fd/{handle}"
            is_ours = os.readlink(path) == expected and os.fstat(handle).st_uid == os.geteuid()
            return os.open(path, os.O_RDWR) if is_ours else None
        finally:
            os.close(handle)
    except OSError:
        return None


def join(name: str, create: Callable[[str], int]) -> tuple[int, int]:
    """The descriptor of the file, which `create(label)` makes if need be, and one to keep open with it.

    Raises `OSError` or `AttributeError` where the system does not allow this.
    """
    digest = hashlib.sha256(f"{os.geteuid()} {name}".encode(errors="surrogatepass")).hexdigest()
    label, descriptor = f"feedline-{digest[:32]}", None
    board = _Board(os.open("/proc", os.O_RDONLY), int(digest[:5], 16) * _SPAN)
    try:
        board.wait_for_turn()
        opened = (_open_if_ours(offset, label) for offset in board.held_by_others(1, _SPAN))
        descriptor = next((each for each in opened if each is not None), None)
        descriptor = create(label) if descriptor is None else descriptor
        if descriptor >> _DESCRIPTOR_BITS == 0:
            board.hold(int(os.readlink("/proc/self")) << _DESCRIPTOR_BITS | descriptor)
        board.release(0)
    except BaseException:
        os.close(board.descriptor)
        if descriptor is not None:
            os.close(descriptor)
        raise
    return descriptor, board.descriptor
