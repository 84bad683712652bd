"""Carries results from a worker: small ones through its connection, large ones through shared memory.

The memory is files without a name, so nothing is left when both processes are gone, however they end. It is
written and read with system calls, which report a lack of space as an error where a mapping would crash.
"""

import errno
import os
import pickle
import socket
import tempfile
from typing import IO, Any

import numpy as np

from feedline._core.memory import Pool

_ALIGNMENT = 64
_WORTH_SHARING = 1 << 15  # bytes
_CAN_SHARE = hasattr(os, "preadv")


def _new_file() -> IO[bytes]:
    if hasattr(os, "memfd_create"):  # not bounded by the size of /dev/shm
        return open(os.memfd_create("feedline"), "r+b", buffering=0)
    return tempfile.TemporaryFile(buffering=0)


def _socket_of(connection: Any) -> socket.socket:
    twin = socket.fromfd(connection.fileno(), socket.AF_UNIX, socket.SOCK_STREAM)
    twin.setblocking(True)  # whatever `socket.setdefaulttimeout` says
    return twin


def _starts(sizes: list[int]) -> list[int]:
    """Of each piece, and then of what would follow."""
    starts = [0]
    for size in sizes:
        starts.append(starts[-1] + size + -size % _ALIGNMENT)
    return starts


def pack(result: Any) -> list[memoryview]:
    """A pickle, and the data of the larger arrays in it."""
    buffers: list[memoryview] = []

    def stays_inside(buffer: pickle.PickleBuffer) -> bool:
        if (view := buffer.raw()).nbytes < 1024:
            return True
        buffers.append(view)
        return False

    try:
        data = pickle.dumps(result, 5, buffer_callback=stays_inside)
    except (pickle.PicklingError, AttributeError):  # a named tuple whose class is local
        import cloudpickle

        buffers.clear()
        data = cloudpickle.dumps(result, 5, buffer_callback=stays_inside)
    return [memoryview(data), *buffers]


def unpack(pieces: list[Any]) -> Any:
    return pickle.loads(pieces[0], buffers=pieces[1:])


class Sender:
    """The receiver names a slot for each result, and does not name it again until it has read that one."""

    def __init__(self, connection: Any) -> None:
        self._connection = connection
        self._socket = _socket_of(connection) if _CAN_SHARE else None
        self._files: dict[int, IO[bytes]] = {}

    def send(self, pieces: list[memoryview], slot: int) -> None:
        sizes, is_new = [piece.nbytes for piece in pieces], slot not in self._files
        if (
            self._socket
            and sum(sizes) >= _WORTH_SHARING
            and self._share(pieces, _starts(sizes), slot, is_new)
        ):
            self._connection.send((sizes, True, is_new))
            if is_new:
                socket.send_fds(self._socket, [b"."], [self._files[slot].fileno()])
        else:
            self._connection.send((sizes, False, False))
            for piece in pieces:
                self._connection.send_bytes(piece)

    def _share(self, pieces: list[memoryview], starts: list[int], slot: int, is_new: bool) -> bool:
        try:
            file = _new_file() if is_new else self._files[slot]
        except OSError:
            return False
        try:
            if not starts[-1] <= os.fstat(file.fileno()).st_size <= 2 * starts[-1]:
                file.truncate(starts[-1])
            for piece, start in zip(pieces, starts, strict=False):
                done = 0
                while done < len(piece):
                    done += os.pwrite(file.fileno(), piece[done:], start + done)
        except OSError:
            if is_new:
                file.close()
            return False
        self._files[slot] = file
        return True


class Receiver:
    def __init__(self, connection: Any, pool: Pool) -> None:
        self._connection, self._pool = connection, pool
        self._files: dict[int, IO[bytes]] = {}

    def receive(self, slot: int) -> list[np.ndarray]:
        """The pieces, in memory of this process's own."""
        sizes, is_shared, is_new = self._connection.recv()
        starts = _starts(sizes)
        memory = self._pool.allocate(starts[-1])
        pieces = [memory[start : start + size] for start, size in zip(starts, sizes, strict=False)]
        if is_new:
            self._files[slot] = self._receive_file()
        if is_shared:
            done = 0
            while done < len(memory):
                if not (count := os.preadv(self._files[slot].fileno(), [memory[done:].data], done)):
                    raise EOFError
                done += count
        else:
            for piece in pieces:
                self._connection.recv_bytes_into(piece)
        return pieces

    def _receive_file(self) -> IO[bytes]:
        with _socket_of(self._connection) as twin:
            mark, descriptors, _, _ = socket.recv_fds(twin, 1, 1)
        if not descriptors:
            raise OSError(errno.EMFILE, os.strerror(errno.EMFILE)) if mark else EOFError
        os.set_inheritable(descriptors[0], False)
        return open(descriptors[0], "rb", buffering=0)

    def close(self) -> None:
        while self._files:
            self._files.popitem()[1].close()
