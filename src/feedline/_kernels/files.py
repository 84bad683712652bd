"""Reads whole files without the GIL, on systems that have POSIX calls."""

import os

from numba import types

from feedline._kernels.jit import Kernel, inline
from feedline._kernels.memory import atomic_add, put_i64

IS_AVAILABLE = os.name == "posix"

_open = types.ExternalFunction("open", types.int32(types.int64, types.int32))
_seek = types.ExternalFunction("lseek", types.int64(types.int32, types.int64, types.int32))
read_at = types.ExternalFunction("pread", types.int64(types.int32, types.int64, types.int64, types.int64))
close = types.ExternalFunction("close", types.int32(types.int32))
_FLAGS = os.O_RDONLY | getattr(os, "O_CLOEXEC", 0) | getattr(os, "O_NONBLOCK", 0)  # a pipe must not block
_SEEK_END = os.SEEK_END


@inline
def open_to_read(path: int) -> int:
    """A descriptor, or a negative number."""
    return _open(path, types.int32(_FLAGS))


@inline
def size_of(descriptor: int) -> int:
    return _seek(descriptor, 0, types.int32(_SEEK_END))


@Kernel
def read_file(path: int, arena: int, capacity: int, used: int, limit: int, result: int) -> int:
    """Takes room from an arena that all threads share, and leaves address and size at `result`.

    Anything unusual (an error, a lack of room, a size that changes) is left to Python, by returning 1.
    """
    descriptor = open_to_read(path)
    if descriptor < 0:
        return 1
    size, status = size_of(descriptor), 1
    if 0 <= size <= min(limit, capacity):
        offset = atomic_add(used, size + 64 & -64)
        if offset + size < capacity and read_at(descriptor, arena + offset, size + 1, 0) == size:
            put_i64(result, arena + offset)
            put_i64(result + 8, size)
            status = 0
    close(descriptor)
    return status


@Kernel
def read_range(path: int, offset: int, size: int, target: int) -> int:
    """The file is open only for this call, so no more are open than there are threads. Returns 1 on failure."""
    if size == 0:
        return 0
    descriptor = open_to_read(path)
    if descriptor < 0:
        return 1
    got = read_at(descriptor, target, size, offset)
    close(descriptor)
    return got != size
