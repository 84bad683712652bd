"""Files on this machine, with errors that say why one cannot be read."""

import errno
import os
import stat as modes
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

import numpy as np

from feedline._core.errors import DataError
from feedline._core.memory import allocate
from feedline._formats.storage.common import Entry, Request, Stat, too_large

_FLAGS = os.O_RDONLY | getattr(os, "O_BINARY", 0) | getattr(os, "O_NONBLOCK", 0)  # a pipe must not block
_ATTEMPTS = 3
_OUR_FAULT = (errno.EMFILE, errno.ENFILE, errno.ENOMEM)  # nothing about the file, so never skipped


@contextmanager
def _as_data_errors(verb: str = "read") -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in _OUR_FAULT:
            raise
        raise DataError(f"cannot be {verb}: {error.strerror}") from None


def _regular(status: os.stat_result) -> Stat:
    if not modes.S_ISREG(status.st_mode):
        raise DataError("is a folder" if modes.S_ISDIR(status.st_mode) else "is not a regular file")
    return Stat(status.st_size, str(status.st_mtime_ns))


def stat(path: str) -> Stat:
    with _as_data_errors():
        return _regular(os.stat(path))


def open_stream(path: str) -> BinaryIO:
    with _as_data_errors():
        descriptor = os.open(path, _FLAGS)
        try:
            _regular(os.fstat(descriptor))
        except BaseException:
            os.close(descriptor)
            raise
        return open(descriptor, "rb")


def read(request: Request, limit: int) -> np.ndarray:
    """The bytes, with slack around them."""
    for _ in range(_ATTEMPTS):
        with open_stream(request.path) as file, _as_data_errors():
            size = max(0, os.fstat(file.fileno()).st_size - request.start)
            size = size if request.size is None else min(size, request.size)
            if size > limit:
                raise too_large(size, limit)
            data = allocate(size + (request.size is None))  # one more shows a file that grows
            file.seek(request.start if size else 0)
            if file.readinto(data.data) == size:  # type: ignore[attr-defined]
                return data[:size]
    raise DataError("keeps changing its size while it is read")


def _is_folder(entry: os.DirEntry[str]) -> bool:
    return os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()  # which raises for a link to itself


def entries(folder: str) -> list[Entry]:
    with _as_data_errors("listed"), os.scandir(folder or os.curdir) as found:
        return sorted(Entry(entry.name, _is_folder(entry)) for entry in found)


def advise(requests: Iterable[Request]) -> None:
    """Asks the system to start reading these into its cache, where it can. Errors are left to the reads."""
    if hasattr(os, "posix_fadvise"):
        for path, start, size in sorted(request for request in requests if request.size):
            with suppress(DataError, OSError), open_stream(path) as file:
                os.posix_fadvise(file.fileno(), start, size or 0, os.POSIX_FADV_WILLNEED)
