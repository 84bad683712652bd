"""Aligned buffers, and a pool that takes each back when its last view dies."""

import ctypes
import mmap
import threading
import weakref
from collections import deque
from contextlib import suppress

import numpy as np

SLACK = 128  # bytes on each side of a buffer that vector loads may run into
_ALIGNMENT = 64
_SMALLEST_POOLED = 1 << 16  # below this, malloc reuses memory well enough
_SMALLEST_MAPPED = 1 << 20
_SMALLEST_IN_HUGE_PAGES = 1 << 22  # as for NumPy's own arrays
_pointer_at, _OBJECT_HEADER = ctypes.c_size_t.from_address, object.__basicsize__
_PATIENCE = 8  # batches for which an unused buffer is kept


def address_of(array: np.ndarray) -> int:
    """`array.ctypes.data` at a tenth of the cost: in NumPy's C ABI, the pointer is an array's first field."""
    assert isinstance(array, np.ndarray)
    return _pointer_at(id(array) + _OBJECT_HEADER).value


def allocate(size: int) -> np.ndarray:
    """`size` uninitialised, aligned bytes with `SLACK` around them."""
    whole = np.empty(size + 2 * SLACK + _ALIGNMENT, np.uint8)
    start = SLACK + -address_of(whole) % _ALIGNMENT
    return whole[start : start + size]


def _mapped(size: int) -> np.ndarray:
    """As `allocate`, in pages that go back to the system. malloc keeps them, in an arena for each thread."""
    if size < _SMALLEST_MAPPED or not hasattr(mmap, "MAP_PRIVATE"):
        return allocate(size)
    try:
        pages = mmap.mmap(-1, size + 2 * SLACK, mmap.MAP_PRIVATE)
    except (OSError, OverflowError):
        return allocate(size)
    if size >= _SMALLEST_IN_HUGE_PAGES:
        with suppress(AttributeError, OSError):
            pages.madvise(mmap.MADV_HUGEPAGE)
    return np.frombuffer(pages, np.uint8)[SLACK : SLACK + size]


class View:
    """Shows memory to NumPy, which then keeps this object, and with it `owner`, alive."""

    def __init__(
        self,
        address: int,
        shape: tuple[int, ...],
        typestr: str,
        strides: tuple[int, ...] | None,
        owner: object,
    ) -> None:
        self.owner = owner
        self.__array_interface__ = {
            "version": 3,
            "data": (address, False),
            "shape": shape,
            "typestr": typestr,
            "strides": strides,
        }


class _Lease(weakref.ref[View]):
    """Unlike `__del__`, its end runs no Python code, in which an interrupt would be swallowed."""

    __slots__ = ("buffer",)
    buffer: np.ndarray


class Pool:
    """Reuses large buffers, since fresh pages cost more to fault in than to fill."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._leases: set[_Lease] = set()
        self._returns: deque[_Lease] = deque()  # filled without the lock: the collector may run at any time
        self._free: list[tuple[int, np.ndarray]] = []  # with the time of return, the latest last
        self._time = 0

    def allocate(self, size: int) -> np.ndarray:
        """As `allocate`. The memory is reused once the result and all views of it are gone."""
        if size < _SMALLEST_POOLED:
            return allocate(size)
        buffer = self._reuse(size)
        if buffer is None:
            buffer = _mapped(size + size // 4)  # ragged batches vary; untouched pages cost nothing
        view = View(address_of(buffer), (size,), "|u1", None, buffer)
        lease = _Lease(view, self._returns.append)
        lease.buffer = buffer
        self._leases.add(lease)
        return np.asarray(view)

    def _reuse(self, size: int) -> np.ndarray | None:
        with self._lock:
            self._collect()
            for index in reversed(range(len(self._free))):
                if size <= len(self._free[index][1]) <= 2 * size:
                    return self._free.pop(index)[1]
        return None

    def _collect(self) -> None:
        while self._returns:
            self._leases.discard(lease := self._returns.popleft())
            self._free.append((self._time, lease.buffer))

    def tick(self) -> None:
        """Marks the end of a batch, and frees what has not been wanted for a few of them."""
        with self._lock:
            self._collect()
            self._time += 1
            while self._free and self._free[0][0] < self._time - _PATIENCE:
                del self._free[0]

    def clear(self) -> None:
        with self._lock:
            self._leases, self._returns, self._free = set(), deque(), []  # what is out is freed on return
