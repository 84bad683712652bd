"""Arrays in files as a deferred batch: a crop narrows what is read."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from feedline._core.batch import Batch, Strided, packed_strides
from feedline._core.errors import DataError
from feedline._formats import storage
from feedline._formats.listing import FileTable
from feedline._formats.npy import Header
from feedline._kernels.array_files import read_runs, swap_bytes
from feedline._tape.copy import copy
from feedline._tape.deferred import Deferred
from feedline._tape.tables import row_addresses
from feedline._tape.tape import Tape

# A gap of up to this many bytes is read over: it costs less than another request, and skips no whole page.
_LOCAL_GAP, _REMOTE_GAP = 4095, 1 << 18
_CHANGED = "changed while it was read"


@dataclass(frozen=True)
class ArrayFiles:
    """The files of one batch."""

    listing: FileTable
    positions: np.ndarray
    headers: list[Header]
    file_sizes: list[int]
    is_local: bool  # and kernels can read them
    limit: int  # on the bytes read from one

    def path(self, sample: int) -> str:
        return self.listing.path(int(self.positions[sample]))

    def check_size(self, size: int) -> None:
        if size > self.limit:
            need = f"{size:,} bytes would be read, over the limit of {self.limit:,}"
            raise DataError(f"{need}; read a region, or raise max_record_bytes")


class _Runs(NamedTuple):
    """What to read from each file: equal runs of bytes on a grid."""

    starts: np.ndarray
    sizes: np.ndarray
    counts: np.ndarray
    grid: np.ndarray  # lengths, then strides
    strides: np.ndarray  # of the window, once the runs lie one after another

    @property
    def totals(self) -> np.ndarray:
        return self.sizes * self.counts

    def requests(self, sample: int, path: str) -> list[storage.Request]:
        starts = self.starts[sample : sample + 1]
        for length, stride in self.grid[sample, :-1].reshape(2, -1).T:
            starts = (starts[:, None] + np.arange(length) * stride).ravel()
        return [storage.Request(path, start, int(self.sizes[sample])) for start in starts.tolist()]


class ArrayWindows(Deferred):
    def __init__(self, files: ArrayFiles, starts: np.ndarray, shapes: np.ndarray, layout: str = "") -> None:
        self.files, self.starts, self.shapes = files, starts, shapes
        self.dtype, self.layout = files.headers[0].dtype, layout

    def _crop(self, starts: np.ndarray, shapes: np.ndarray) -> Batch:
        return ArrayWindows(self.files, self.starts + starts, shapes, self.layout)

    def _place(self, tape: Tape) -> Strided:
        return self._to_scratch(tape, self._runs())

    def _write(self, tape: Tape, target: Strided) -> None:
        runs = self._runs()
        if target.is_packed and ((runs.strides == target.strides) | (self.shapes <= 1)).all():
            self._read(tape, runs, target.addresses)
        else:
            copy(tape, self._to_scratch(tape, runs), target)

    def _to_scratch(self, tape: Tape, runs: _Runs) -> Strided:
        sizes = runs.totals
        is_refused = sizes > self.files.limit
        addresses = np.full(len(self), tape.scratch(sizes[~is_refused].max(initial=0)))
        self._read(tape, runs, addresses)
        strides = np.where(is_refused[:, None], 0, runs.strides)
        return Strided(addresses, self.shapes, strides, self.dtype, self.layout, None, True)

    def _runs(self) -> _Runs:
        headers, itemsize = self.files.headers, self.dtype.itemsize
        is_fortran = np.array([header.is_fortran for header in headers])[:, None]

        def turned(rows: np.ndarray) -> np.ndarray:
            return np.where(is_fortran, rows[:, ::-1], rows)

        wholes = np.array([header.shape for header in headers], np.int64).reshape(self.shapes.shape)
        strides, shapes = packed_strides(turned(wholes), itemsize), turned(self.shapes)
        starts = np.array([header.start for header in headers]) + (turned(self.starts) * strides).sum(axis=1)
        gap = _LOCAL_GAP if self.files.is_local else _REMOTE_GAP
        sizes, counts = np.full(len(self), itemsize), np.where(shapes.all(axis=1), 1, 0)
        lengths, placed = np.ones_like(shapes), strides.copy()
        for axis in reversed(range(self.ndim)):
            joins = (counts == 1) & (strides[:, axis] - sizes <= gap)
            lengths[:, axis] = np.where(joins, 1, shapes[:, axis])
            placed[:, axis] = np.where(joins, strides[:, axis], sizes * counts)
            sizes = sizes + joins * (shapes[:, axis] - 1) * strides[:, axis]
            counts = counts * lengths[:, axis]
        return _Runs(starts, sizes, counts, np.hstack([lengths, strides, counts[:, None]]), turned(placed))

    def _read(self, tape: Tape, runs: _Runs, targets: np.ndarray) -> None:
        is_refused = runs.totals > self.files.limit
        (self._read_local if self.files.is_local else self._download)(tape, runs, targets, is_refused)
        if (is_swapped := np.array([header.is_swapped for header in self.files.headers]) & ~is_refused).any():
            tape.add(swap_bytes, targets, runs.totals * is_swapped, self.dtype.itemsize)

    def _read_local(self, tape: Tape, runs: _Runs, targets: np.ndarray, is_refused: np.ndarray) -> None:
        files = self.files

        def explain(sample: int, *_: object) -> None:
            storage.stat(files.path(sample))
            files.check_size(runs.totals[sample])
            raise DataError(f"the file {_CHANGED}, or the disk failed")

        counts, grids = np.where(is_refused, -1, runs.counts), row_addresses(runs.grid, tape)
        arguments = np.array(files.file_sizes), runs.starts, runs.sizes, counts, self.ndim, grids, targets
        tape.add(read_runs, files.listing.addresses(files.positions), *arguments, recover=explain)

    def _download(self, tape: Tape, runs: _Runs, targets: np.ndarray, is_refused: np.ndarray) -> None:
        files, totals = self.files, runs.totals
        pending = {
            sample: list(map(storage.fetch, runs.requests(sample, files.path(sample))))
            for sample in np.flatnonzero((totals > 0) & ~is_refused).tolist()
        }

        def gather(sample: int, buffer: np.ndarray) -> None:
            files.check_size(totals[sample])
            size = runs.sizes[sample]
            for run, future in enumerate(pending.get(sample, ())):
                if len(data := future.result()) != size:
                    raise DataError(f"the .npy file is cut short, or {_CHANGED}")
                buffer[run * size : (run + 1) * size] = data

        ones = np.ones((len(self), 1), np.int64)
        tape.add_python(gather, Strided(targets, totals[:, None], ones, np.dtype(np.uint8), "", None, False))
