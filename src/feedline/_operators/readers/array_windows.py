"""Arrays in files as a deferred batch: a crop narrows what is read."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from feedline._core.batch import Batch, Strided, packed_strides
from feedline._core.errors import DataError
from feedline._core.memory import address_of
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


class _Runs(NamedTuple):
    """What to read from each file: equal runs of bytes on a grid."""

    starts: np.ndarray
    sizes: np.ndarray
    counts: np.ndarray
    grid: np.ndarray  # lengths, then strides
    strides: np.ndarray  # of the window, once the runs lie one after another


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
        sizes = runs.sizes * runs.counts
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
        files, sizes = self.files, runs.sizes * runs.counts
        is_refused = sizes > files.limit
        ones = np.ones((len(self), 1), np.int64)
        buffers = Strided(targets, sizes[:, None], ones, np.dtype(np.uint8), "", None, False)

        def requests(sample: int) -> list[storage.Request]:
            if is_refused[sample] or not sizes[sample]:
                return []
            path, starts = files.listing.path(int(files.positions[sample])), runs.starts[sample : sample + 1]
            for length, stride in runs.grid[sample, :-1].reshape(2, -1).T:
                starts = (starts[:, None] + np.arange(length) * stride).ravel()
            return [storage.Request(path, start, int(runs.sizes[sample])) for start in starts.tolist()]

        def refusal(sample: int) -> DataError:
            need = f"{sizes[sample]:,} bytes would be read, over the limit of {files.limit:,}"
            return DataError(f"{need}; read a region, or raise max_record_bytes")

        def explain(sample: int, *_: object) -> None:
            storage.stat(files.listing.path(int(files.positions[sample])))
            raise (
                refusal(sample)
                if is_refused[sample]
                else DataError(f"the file {_CHANGED}, or the disk failed")
            )

        def gather(sample: int, buffer: np.ndarray) -> None:
            if is_refused[sample]:
                raise refusal(sample)
            for run, future in zip(buffer.reshape(-1, runs.sizes[sample]), pending[sample], strict=True):
                if len(data := future.result()) != len(run):
                    raise DataError(f"the .npy file is cut short, or {_CHANGED}")
                run[:] = data

        if files.is_local:
            paths = files.listing.offsets[files.positions] + address_of(files.listing.names)
            counts, grids = np.where(is_refused, -1, runs.counts), row_addresses(runs.grid, tape)
            arguments = np.array(files.file_sizes), runs.starts, runs.sizes, counts, self.ndim, grids, targets
            tape.add(read_runs, paths, *arguments, recover=explain)
        else:
            pending = [list(map(storage.fetch, requests(sample))) for sample in range(len(self))]
            tape.add_python(gather, buffers)
        if (is_swapped := np.array([header.is_swapped for header in files.headers]) & ~is_refused).any():
            tape.add(swap_bytes, targets, sizes * is_swapped, self.dtype.itemsize)
