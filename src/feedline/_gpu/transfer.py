"""What one batch asks of the CPU, the bus and the GPU, collected first and then run in that order."""

import contextlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from feedline._core.batch import Batch, Dense, Sources, Stored, Strided, packed_strides
from feedline._core.memory import address_of
from feedline._gpu.card import Card
from feedline._gpu.resident import Resident
from feedline._tape.deferred import write
from feedline._tape.engine import Engine
from feedline._tape.workers import Failure

ADDRESS_COLUMNS = 4  # a launch's rows start with this many addresses
_ALIGNMENT = 256
_SMALL = 1 << 18  # bytes; less is copied sooner than a worker wakes
# The device's buffer is made when its size is known. Until then uploads lie above this and scratch below.
_ORIGIN = -(1 << 60)


class _Launch(NamedTuple):
    kernel: Any
    rows: np.ndarray
    address: int  # of the rows
    grid: tuple[int, int]
    arguments: tuple[int, ...]
    constants: dict[str, Any]


class _HostWork(NamedTuple):
    batch: Batch
    target: Strided  # with provisional addresses if it is part of the upload
    samples: np.ndarray | None  # their places in the whole batch


def packed_at(address: int, batch: Batch, alignment: int = 1) -> tuple[Strided, int]:
    """Packed samples like those of `batch` from an address on, and the bytes that they take."""
    sizes = (batch.shapes.prod(axis=1) * batch.dtype.itemsize + (alignment - 1)) & -alignment
    strides, ends = packed_strides(batch.shapes, batch.dtype.itemsize), sizes.cumsum()
    view = Strided(address + ends - sizes, batch.shapes, strides, batch.dtype, batch.layout, None, False)
    return view, int(sizes.sum())


class Transfer:
    """Like a tape, for a GPU. It must be used inside `card.working()`.

    The `Strided` batches that it gives hold the device's addresses, so only launches can read them.
    """

    def __init__(self, card: Card, engine: Engine, sources: Sources | None) -> None:
        self.card, self.engine, self._sources = card, engine, sources
        self._samples: np.ndarray | None = None
        self._upload_size = self._scratch_size = 0
        self._host_work: list[_HostWork] = []
        self._tables: list[tuple[int, np.ndarray]] = []
        self._launches: list[_Launch] = []
        self._whole_outputs: list[tuple[np.ndarray, Resident]] = []
        self._outputs: list[Resident] = []
        self._buffers: list[Any] = []
        self._kept: list[object] = []

    @contextlib.contextmanager
    def among(self, places: np.ndarray) -> Iterator[None]:
        """The batches that are staged meanwhile hold only these of the present samples."""
        outer = self._samples
        self._samples = places if outer is None else outer[places]
        try:
            yield
        finally:
            self._samples = outer

    def stage(self, batch: Batch) -> Strided:
        """Has the CPU compute or copy a batch into the upload."""
        target, size = packed_at(_ORIGIN + self._upload_size, batch, _ALIGNMENT)
        self._upload_size += size
        self._host_work.append(_HostWork(batch, target, self._samples))
        return target

    def table(self, array: np.ndarray) -> int:
        """The address of an array in the upload."""
        self._tables.append((offset := self._upload_size, array))
        self._upload_size += array.nbytes + (_ALIGNMENT - 1) & -_ALIGNMENT
        return _ORIGIN + offset

    def scratch(self, like: Batch) -> Strided:
        target, size = packed_at(0, like, _ALIGNMENT)
        self._scratch_size += size
        target.addresses += _ORIGIN - self._scratch_size
        return target

    def buffer(self, like: Batch) -> Strided:
        """As `scratch`, for work that is queued at once, and so needs the real addresses."""
        target, size = packed_at(0, like, _ALIGNMENT)
        self._buffers.append(memory := self.card.allocate(size))
        target.addresses += memory.data_ptr()
        return target

    def keep(self, thing: object) -> None:
        """Keeps host memory alive until the GPU's part is done."""
        self._kept.append(thing)

    def launch(
        self, kernel: Any, rows: np.ndarray, grid: tuple[int, int], *arguments: int, **constants: Any
    ) -> None:
        """Runs a kernel with `(rows, row_length, *arguments)`. `rows` is int64, and now belongs to the transfer."""
        self._launches.append(_Launch(kernel, rows, self.table(rows), grid, arguments, constants))

    def output(self, like: Batch) -> Resident:
        """For launches to fill."""
        self._outputs.append(resident := Resident(self.card, like.shapes, like))
        return resident

    def pin(self, batch: Batch) -> Stored:
        """Has the CPU compute or copy a batch into pinned memory of its own."""
        return self._pin(batch, self.card.pinned(_size(batch)))

    def upload(self, batch: Batch) -> Resident:
        """An output that the CPU makes whole. It has its own buffers, so that it keeps no others alive."""
        self._pin(batch, memory := self.card.pinned(_size(batch)))
        self._whole_outputs.append((memory, resident := self.output(batch)))
        return resident

    def _pin(self, batch: Batch, memory: np.ndarray) -> Stored:
        target = self.engine.allocate(batch.shapes, batch.dtype, batch.layout, lambda _: memory)
        target.sources = batch.sources
        if isinstance(batch, Dense) and len(memory) < _SMALL:
            target.stack()[...] = batch.array
        else:
            self._host_work.append(_HostWork(batch, target.strided(), None))
        return target

    def run(self) -> dict[int, Failure]:
        """Returns when the GPU's part is queued. The samples that failed hold arbitrary values."""
        card = self.card
        packed = card.pinned(self._upload_size) if self._upload_size else np.empty(0, np.uint8)
        failures = self._run_host_work(address_of(packed) - _ORIGIN)
        if self._launches:
            memory = card.allocate(self._scratch_size + self._upload_size)
            shift = memory.data_ptr() + self._scratch_size - _ORIGIN
            for launch in self._launches:
                addresses = launch.rows[:, :ADDRESS_COLUMNS]
                addresses[addresses < 0] += shift
            for offset, table in self._tables:
                packed[offset : offset + table.nbytes] = table.ravel().view(np.uint8)
            card.upload(packed, memory[self._scratch_size :])
            for kernel, rows, address, grid, arguments, constants in self._launches:
                card.launch(kernel, grid, address + shift, rows.shape[1], *arguments, **constants)
        for source, resident in self._whole_outputs:
            card.upload(source, resident.memory)
        ready = card.mark() if self._outputs else None
        for resident in self._outputs:
            resident.ready, resident.kept = ready, self._kept
        return failures

    def _run_host_work(self, shift: int) -> dict[int, Failure]:
        groups: dict[int, list[_HostWork]] = {}
        for work in self._host_work:
            groups.setdefault(id(work.samples), []).append(work)
        failures: dict[int, Failure] = {}
        for group in groups.values():
            tape, samples = self.engine.tape(len(group[0].batch)), group[0].samples
            tape.sources = self._sources_of(samples)
            for batch, target, _ in group:
                addresses = target.addresses + shift * (target.addresses < 0)
                write(batch, tape, target.view(addresses, target.shapes, target.strides))
            for sample, failure in self.engine.workers.run(tape).items():
                failures.setdefault(sample if samples is None else int(samples[sample]), failure)
        return failures

    def _sources_of(self, samples: np.ndarray | None) -> Sources | None:
        sources = self._sources
        return sources if samples is None or sources is None else lambda index: sources(int(samples[index]))


def _size(batch: Batch) -> int:
    return int(batch.shapes.prod(axis=1).sum()) * batch.dtype.itemsize
