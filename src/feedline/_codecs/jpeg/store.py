"""Where a seek index is kept: in memory, of one pipeline or of a whole machine, or in a file."""

import ctypes
import mmap
import os
import stat
import struct
import tempfile
import warnings
import weakref
from contextlib import suppress
from functools import cache
from pathlib import Path

from feedline._codecs.jpeg import sharing
from feedline._codecs.jpeg.index import IS_AVAILABLE, SEED, STORE_HEAD, UNIT, Store
from feedline._core.memory import address_of

_MAGIC, _VERSION = b"feedline seekidx", 1
_HEAD = struct.Struct("<16sqq16s16x")
_LARGEST = UNIT << 32  # as far as a link reaches
_MAP_FAILED = ctypes.c_void_p(-1).value


@cache
def default_budget() -> int:
    """4 GiB, which holds ImageNet's index, but at most an eighth of the memory."""
    limits = [32 << 30]
    with suppress(AttributeError, OSError, ValueError):
        limits.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    for path in ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    return min(limits) // 8


@cache
def _libc() -> ctypes.CDLL:
    """Python's own `mmap` refuses to reach past the end of a file, into which this one will grow."""
    libc = ctypes.CDLL(None, use_errno=True)
    libc.mmap.restype = ctypes.c_void_p
    libc.mmap.argtypes = ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_int64
    libc.munmap.argtypes = ctypes.c_void_p, ctypes.c_size_t
    return libc


def _new_head() -> bytes:
    return _HEAD.pack(_MAGIC, _VERSION, STORE_HEAD, os.urandom(16))


def _new_memory(label: str) -> int:
    if hasattr(os, "memfd_create"):
        descriptor = os.memfd_create(label)
    else:
        with tempfile.TemporaryFile() as file:
            descriptor = os.dup(file.fileno())
    try:
        os.fchmod(descriptor, 0o600)
        os.write(descriptor, _new_head())
    except OSError:
        os.close(descriptor)
        raise
    return descriptor


class IndexStore:
    """The `Store` that kernels use. It has no index until one is opened, and lets go of it when it dies."""

    def __init__(self, budget: int | None = 0) -> None:
        self._record = Store.zeros(1)
        self.address = address_of(self._record)
        self._budget = min(default_budget() if budget is None else budget, _LARGEST)

    @classmethod
    def for_pipeline(cls, budget: int | None, path: str | None, name: str) -> "IndexStore":
        """Shared under `name`, unless that is empty. An index only saves time, so this never fails."""
        store = cls(budget)
        if store._budget <= STORE_HEAD or not IS_AVAILABLE:
            return store
        if path is not None:
            try:
                store.open_file(path)
                return store
            except (OSError, ValueError) as error:
                warnings.warn(
                    f"jpeg_index_file is not used, and the index stays in memory: {error}", stacklevel=2
                )
        if name:
            with suppress(OSError, AttributeError, ValueError):
                descriptor, announcement = sharing.join(f"index {_VERSION} {name}", _new_memory)
                store._own(announcement)
                store._map(store._own(descriptor), "shared memory", is_writable=True)
                return store
        with suppress(OSError, ValueError):
            store._map(store._own(_new_memory("feedline")), "memory", is_writable=True)
        return store

    def open_file(self, path: str | os.PathLike[str]) -> None:
        """Makes the file if there is none, and only reads one that cannot be written."""
        path = os.path.expanduser(path)
        try:
            descriptor, is_writable = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NONBLOCK, 0o666), True
        except OSError:
            if not os.path.isfile(path):
                raise
            descriptor, is_writable = os.open(path, os.O_RDONLY), False
        status = os.fstat(self._own(descriptor))
        if not stat.S_ISREG(status.st_mode):
            raise ValueError(f"{path} is not a regular file")
        if is_writable and status.st_size == 0:
            with open(path, "ab") as file:  # of two that race, the second only adds bytes that nobody reads
                file.write(_new_head())
        self._map(descriptor, path, is_writable)

    def _own(self, descriptor: int) -> int:
        weakref.finalize(self, os.close, descriptor).atexit = False  # workers may still be running then
        return descriptor

    def _map(self, descriptor: int, name: str, is_writable: bool) -> None:
        head = os.pread(descriptor, STORE_HEAD, 0)
        if len(head) < STORE_HEAD or not head.startswith(_MAGIC):
            raise ValueError(f"{name} is not a seek index; choose another path, or delete it")
        if (version := _HEAD.unpack(head)[1]) != _VERSION:
            raise ValueError(f"{name} has format {version}, and this feedline reads {_VERSION}; delete it")
        length, libc = max(self._budget, os.fstat(descriptor).st_size), _libc()
        access = mmap.PROT_READ | mmap.PROT_WRITE * is_writable
        if (base := libc.mmap(None, length, access, mmap.MAP_SHARED, descriptor, 0)) == _MAP_FAILED:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), name)
        weakref.finalize(self, libc.munmap, base, length).atexit = False
        seed = struct.unpack_from("<2q", head, SEED)
        self._record[0] = base, length, descriptor, self._budget * is_writable, seed, 0, 0

    @property
    def is_growing(self) -> bool:
        """False if it is read-only or full."""
        return bool(self._record["budget"][0])

    def counts(self) -> dict[str, int]:
        record = self._record[0]
        size = os.fstat(int(record["descriptor"])).st_size if record["base"] else 0
        return {
            "jpeg_indexed": int(record["indexed"]),
            "jpeg_unindexed": int(record["unindexed"]),
            "jpeg_index_bytes": size,
        }
