"""Carries results from a worker: small ones through its connection, large ones through shared memory.

The memory is files without a name, so nothing is left when both processes are gone, however they end. It is
written and read with system calls, which report a lack of space as an error where a mapping would crash.
"""

import errno
import itertools
import os
import pickle
import socket
import tempfile
from dataclasses import dataclass
from typing import IO, Any

import numpy as np

from feedline._core.memory import Pool

_ALIGNMENT = 64
_WORTH_PARKING = 1 << 11  # bytes of an array
_WORTH_SHARING = 1 << 15  # bytes of a pickle
_CAN_SHARE = hasattr(os, "preadv")
_MEMORY = pickle.PickleBuffer(bytearray(1))  # in a pickle, stands for the receiver's copy of the file


def _new_file() -> IO[bytes]:
    if hasattr(os, "memfd_create"):  # not bounded by the size of /dev/shm
        return open(os.memfd_create("feedline"), "r+b", buffering=0)
    return tempfile.TemporaryFile(buffering=0)


def _socket_of(connection: Any) -> socket.socket:
    twin = socket.fromfd(connection.fileno(), socket.AF_UNIX, socket.SOCK_STREAM)
    twin.setblocking(True)  # whatever `socket.setdefaulttimeout` says
    return twin


@dataclass(slots=True)
class _Parked:
    """An array that is in the file already. Unpickling this gives a view of it."""

    shape: tuple[int, ...]
    dtype: np.dtype
    start: int

    def __reduce__(self) -> tuple[Any, ...]:
        return np.ndarray, (self.shape, self.dtype, _MEMORY, self.start)


def pack(result: Any) -> bytes:
    def stays_inside(buffer: pickle.PickleBuffer) -> bool:
        return buffer is not _MEMORY

    try:
        return pickle.dumps(result, 5, buffer_callback=stays_inside)
    except (pickle.PicklingError, AttributeError):  # a named tuple whose class is local
        import cloudpickle

        return cloudpickle.dumps(result, 5, buffer_callback=stays_inside)


def unpack(data: Any, memory: np.ndarray) -> Any:
    return pickle.loads(data, buffers=itertools.repeat(memory))


class Sender:
    """The receiver names a slot for each result, and does not name it again until it has read that one."""

    def __init__(self, connection: Any) -> None:
        self._connection = connection
        self._socket = _socket_of(connection) if _CAN_SHARE else None
        self._files: dict[int, IO[bytes]] = {}
        self._shared: set[int] = set()  # the slots whose files the receiver has
        self._slot = self._end = 0

    def begin(self, slot: int) -> None:
        self._slot, self._end = slot, 0

    def keep(self, array: np.ndarray) -> Any:
        """What to put in the result for this array, which may then change."""
        if array.nbytes >= _WORTH_PARKING:
            start = self._append(np.ascontiguousarray(array).data.cast("B"))
            if start is not None:
                return _Parked(array.shape, array.dtype, start)
        return array.copy()

    def _append(self, data: memoryview) -> int | None:
        """Where the data starts in the slot's file, or None if there is no room."""
        if self._socket is None:
            return None
        start, done = self._end + -self._end % _ALIGNMENT, 0
        try:
            if self._slot not in self._files:
                self._files[self._slot] = _new_file()
            while done < len(data):
                done += os.pwrite(self._files[self._slot].fileno(), data[done:], start + done)
        except OSError:
            return None
        self._end = start + done
        return start

    def send(self, data: bytes) -> None:
        start = self._append(memoryview(data)) if len(data) >= _WORTH_SHARING else None
        file = self._files.get(self._slot)
        if file and os.fstat(file.fileno()).st_size > 2 * self._end:
            file.truncate(self._end)
        is_new = file is not None and self._slot not in self._shared
        self._connection.send((self._end, is_new, data if start is None else start))
        if file and self._socket and is_new:
            socket.send_fds(self._socket, [b"."], [file.fileno()])
            self._shared.add(self._slot)


class Receiver:
    def __init__(self, connection: Any, pool: Pool) -> None:
        self._connection, self._pool = connection, pool
        self._files: dict[int, IO[bytes]] = {}

    def receive(self, slot: int) -> tuple[Any, np.ndarray]:
        """What `unpack` takes, in memory of this process's own."""
        size, is_new, pickled = self._connection.recv()  # the pickle, or where it starts in the file
        if is_new:
            self._files[slot] = self._receive_file()
        memory, done = self._pool.allocate(size), 0
        while done < size:
            if not (count := os.preadv(self._files[slot].fileno(), [memory[done:].data], done)):
                raise EOFError
            done += count
        return pickled if isinstance(pickled, bytes) else memory[pickled:], memory

    def _receive_file(self) -> IO[bytes]:
        with _socket_of(self._connection) as twin:
            mark, descriptors, _, _ = socket.recv_fds(twin, 1, 1)
        if not descriptors:
            raise OSError(errno.EMFILE, os.strerror(errno.EMFILE)) if mark else EOFError
        os.set_inheritable(descriptors[0], False)
        return open(descriptors[0], "rb", buffering=0)

    def sizes(self) -> list[int]:
        return [os.fstat(file.fileno()).st_size for file in tuple(self._files.values())]

    def close(self) -> None:
        while self._files:
            self._files.popitem()[1].close()
