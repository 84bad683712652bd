"""Reading one file into memory, with errors that say why it cannot be done."""

import errno
import os
import stat

import numpy as np

from feedline._core.errors import DataError
from feedline._core.memory import allocate

_FLAGS = os.O_RDONLY | getattr(os, "O_BINARY", 0) | getattr(os, "O_NONBLOCK", 0)  # a pipe must not block
_ATTEMPTS = 3
_OUR_FAULT = (
    errno.EMFILE,
    errno.ENFILE,
    errno.ENOMEM,
)  # these say nothing about the file, so are never skipped


def read_whole_file(path: str, limit: int) -> np.ndarray:
    """The bytes of a regular file, with slack around them."""
    try:
        for _ in range(_ATTEMPTS):
            if (data := _read_once(path, limit)) is not None:
                return data
    except OSError as error:
        if error.errno in _OUR_FAULT:
            raise
        raise DataError(f"cannot be read: {error.strerror}") from None
    raise DataError("keeps changing its size while it is read")


def _read_once(path: str, limit: int) -> np.ndarray | None:
    descriptor = os.open(path, _FLAGS)
    try:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            raise DataError("is a folder" if stat.S_ISDIR(status.st_mode) else "is not a regular file")
        if (size := status.st_size) > limit:
            raise DataError(
                f"has {size:,} bytes, over the limit of {limit:,}; raise max_record_bytes to read it"
            )
        data = allocate(size + 1)
        with open(descriptor, "rb", closefd=False) as file:
            return data[:size] if file.readinto(data.data) == size else None
    finally:
        os.close(descriptor)
