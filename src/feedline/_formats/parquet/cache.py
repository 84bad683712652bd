"""Keeps unpacked row groups, so that reading rows in any order unpacks each group only once."""

import os
import shutil
import tempfile
import threading
import warnings
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import BinaryIO

import numpy as np

from feedline._core.errors import DataError
from feedline._formats.parquet.cells import Cells

_LEAST_KEPT = 2  # groups in memory, however large: batches straddle them
_AT_ONCE = 32  # groups that are fetched ahead of their turn
_PIECE = 1 << 20  # values written at a time


@dataclass
class _Held:
    columns: list[Cells]
    size: int
    unread: int  # rows


class _Spill:
    """A temporary file without a name, so that not even a kill leaves it behind."""

    def __init__(self, most: int) -> None:
        self.file: BinaryIO | None = None
        self._room, self._lock = most, threading.Lock()

    def add(self, held: _Held) -> list[Cells] | None:
        """None if there is no room."""
        with self._lock:
            try:
                if self.file is None:
                    self.file = tempfile.TemporaryFile(prefix="feedline-rows-")  # noqa: SIM115
                    self._room = min(self._room, shutil.disk_usage(tempfile.gettempdir()).free // 2)
                self._room -= held.size
                return [self._write(self.file, cells) for cells in held.columns] if self._room >= 0 else None
            except OSError:
                self._room = -1
                return None

    def _write(self, file: BinaryIO, cells: Cells) -> Cells:
        origin, dtype = file.seek(0, os.SEEK_END), cells.dtype
        for start in range(0, cells.size, _PIECE):
            file.write(cells.values(start, start + _PIECE).data)
        file.flush()

        def values(start: int, end: int) -> np.ndarray:
            offset, size = origin + start * dtype.itemsize, (end - start) * dtype.itemsize
            if hasattr(os, "pread"):
                return np.frombuffer(os.pread(file.fileno(), size, offset), dtype)
            with self._lock:
                file.seek(offset)
                return np.frombuffer(file.read(size), dtype)

        return replace(cells, values=values)


class GroupCache:
    """The latest groups stay in memory. One that has to go while most of it is unread goes to the disk."""

    def __init__(self, unpack: Callable[[int], list[Cells]], memory_bytes: int, spill_bytes: int) -> None:
        self._unpack, self._room = unpack, memory_bytes
        self._spill = _Spill(spill_bytes) if spill_bytes else None
        self._lock = threading.Lock()
        self._group_locks: defaultdict[int, threading.Lock] = defaultdict(threading.Lock)
        self._held: OrderedDict[int, _Held] = OrderedDict()
        self._spilled: dict[int, list[Cells]] = {}
        self._damaged: dict[int, str] = {}
        self._counts: Counter[str] = Counter()
        self._has_warned = False
        self._fetchers = ThreadPoolExecutor(_AT_ONCE, "feedline-parquet")
        self._expected: set[int] = set()

    def counts(self) -> dict[str, int]:
        return dict(self._counts)

    def close(self) -> None:
        self._fetchers.shutdown(wait=False, cancel_futures=True)
        if self._spill and self._spill.file:
            self._spill.file.close()

    __del__ = close

    def expect(self, groups: Iterable[int]) -> None:
        """Starts to unpack these. A failure is left for `get` to meet."""
        with self._lock:
            for group in groups:
                if group in self._held:
                    self._held.move_to_end(group)
                elif group not in self._expected:
                    self._expected.add(group)
                    self._fetchers.submit(self._fetch, group)

    def _fetch(self, group: int) -> None:
        try:
            self.get(group, rows=0)
        finally:
            self._expected.discard(group)

    def get(self, group: int, rows: int = 1) -> list[Cells]:
        """For reading so many rows."""
        with self._lock:
            if columns := self._find(group, rows):
                return columns
            group_lock = self._group_locks[group]
        with group_lock:
            with self._lock:
                if columns := self._find(group, rows):
                    return columns
            try:
                columns = self._unpack(group)
            except DataError as error:
                self._damaged[group] = error.cause
                raise DataError(error.cause) from None
            self._keep(group, columns, rows)
            return columns

    def _find(self, group: int, rows: int) -> list[Cells] | None:
        if group in self._damaged:
            raise DataError(self._damaged[group])
        if held := self._held.get(group):
            self._held.move_to_end(group)
            held.unread -= rows
            return held.columns
        return self._spilled.get(group)

    def _keep(self, group: int, columns: list[Cells], rows: int) -> None:
        size, leaving = sum(cells.size * cells.dtype.itemsize for cells in columns), []
        with self._lock:
            self._held[group] = _Held(columns, size, len(columns[0].shapes) - rows)
            self._room -= size
            self._counts["parquet_groups_unpacked"] += 1
            while self._room < 0 and len(self._held) > _LEAST_KEPT:
                number, held = self._held.popitem(last=False)
                self._room += held.size
                if self._spill and held.unread > 0:
                    self._spilled[number] = held.columns  # still found while it is written
                    leaving.append((number, held))
        for number, held in leaving:
            assert self._spill
            if spilled := self._spill.add(held):
                self._spilled[number] = spilled
            else:
                del self._spilled[number]
                self._warn()

    def _warn(self) -> None:
        if not self._has_warned:
            self._has_warned = True
            warnings.warn(
                f"readers.parquet has no more room in {tempfile.gettempdir()}, so it unpacks row groups again and "
                "again. Raise spill_bytes or move TMPDIR, or shuffle in runs with shuffle_block",
                stacklevel=1,
            )
