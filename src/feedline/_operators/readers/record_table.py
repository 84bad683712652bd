"""Files of records as a reader's table."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np

from feedline._core.batch import Dense, Stored
from feedline._core.errors import DataError, refuse
from feedline._core.memory import View, address_of
from feedline._core.settings import Settings
from feedline._core.shared import Shared
from feedline._formats import storage
from feedline._formats.records.opening import Opener
from feedline._formats.records.protobuf import in_place
from feedline._formats.records.shards import Shard, cut_short
from feedline._formats.storage import NO_LIMIT, Request, too_large
from feedline._kernels import files, framing
from feedline._kernels.jit import Kernel
from feedline._operators.readers.read_ahead import BUDGET, MOST_SINGLE_SAMPLES, ReadAhead
from feedline._schema.context import Context
from feedline._schema.table import Blocks, Table
from feedline._tape.tape import Tape

_RUN_BYTES = 1 << 20
_LONGEST_RUN = 256  # samples
_LARGEST_REQUEST = 16 << 20  # for several samples
_LARGEST_LABEL = 32  # values
_FAULTS = {
    framing.NO_RECORD: "no record starts at offset {offset}",
    framing.OTHER_SIZE: "the record at offset {offset} has another size than expected",
    framing.OTHER_NAME: "the record at offset {offset} has another name than expected",
    framing.BAD_CHECKSUM: "the record at offset {offset} has a wrong checksum",
    framing.BAD_HEADER: "the record at offset {offset} has a damaged header",
}


def one_index_each(paths: Sequence[str], indexes: Sequence[str] | None, name: str) -> Sequence[str | None]:
    if indexes and len(indexes) != len(paths):
        raise ValueError(
            f"{name} has {len(indexes)} entries for {len(paths)} files; give one each, or none at all"
        )
    return indexes or [None] * len(paths)


@dataclass(frozen=True)
class Shuffle:
    """A reader's `shuffle_block` and `shuffle_window`."""

    block: int | None
    window: int

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not None and not 1 <= value <= 1 << 20:
                raise ValueError(f"shuffle_{name} must be from 1 to {1 << 20}, not {value}")


@dataclass(slots=True)
class Records:
    """A batch of records, which are in memory once the tape has run. The arrays have a column per part.

    No step of the tape may refer to this: the cycle would keep the memory from its pool until a collection.
    """

    positions: np.ndarray
    addresses: np.ndarray
    sizes: np.ndarray
    owner: np.ndarray
    tape: Tape

    def values(self, addresses: np.ndarray, counts: np.ndarray, dtype: np.dtype) -> Stored:
        """Aligned values in these records, once they are read. Labels are copied, to free the images sooner."""
        count = counts.item(0)
        if count > _LARGEST_LABEL or np.count_nonzero(counts != count):
            return in_place(addresses, counts, self.owner, dtype)
        firsts = (addresses - address_of(self.owner)) // dtype.itemsize
        return Dense(self.owner.view(dtype)[firsts[:, None] + np.arange(count)])


class RecordTable(Table):
    """Subclasses `load` a batch, add the steps that check it, run the tape, and take the records apart."""

    framing = 0  # bytes around each part that do not count towards the limit

    def __init__(self, shards: Sequence[Shard], opener: Opener, shuffle: Shuffle) -> None:
        if not shards:
            raise ValueError("the list of paths is empty")
        self.shards, self._opener = shards, opener
        self.file_bounds = self._bounds = np.cumsum([0, *map(len, shards)])
        self._starts = np.concatenate([shard.starts for shard in shards])
        self._sizes = np.concatenate([shard.sizes for shard in shards])
        self._least_limits = np.concatenate([self._least_limit(shard) for shard in shards])
        paths = [storage.encoded(shard.file.path) + b"\0" for shard in shards]
        self._paths = np.frombuffer(b"".join(paths), np.uint8)
        self._path_addresses = np.cumsum([0, *map(len, paths)]) + address_of(self._paths)
        self._is_remote = any(storage.is_url(shard.file.path) for shard in shards)
        described = [(storage.absolute(shard.file.name), shard.file.size) for shard in shards]
        self.identity = hashlib.sha1(ascii(described).encode(), usedforsecurity=False).hexdigest()

        self._typical_size = max(1, int(self._sizes.sum(dtype=np.float64)) // max(1, len(self)))
        self._run = shuffle.block or max(1, min(_RUN_BYTES // self._typical_size, _LONGEST_RUN))
        if self._run > 1 and (shuffle.block or self._is_remote):
            self.blocks = Blocks(self._run, shuffle.window)
        self.is_slow = self._is_remote or self.blocks is not None
        self._run_request = lru_cache(8 * shuffle.window)(partial(_span, self._starts, self._sizes))

    def __len__(self) -> int:
        return len(self._starts)

    def close(self) -> None:
        self._opener.close()

    def locate(self, position: int) -> tuple[Shard, int]:
        """The file of a sample, and its row there."""
        number = int(self._bounds.searchsorted(position, "right")) - 1
        return self.shards[number], position - int(self._bounds[number])

    def source(self, position: int) -> str:
        return f"{self.locate(position)[0].file.name} at index {self._starts[position, 0]}"

    def look_ahead(self, in_runs: bool) -> int:
        if in_runs and self.blocks:
            return min(len(self), self.blocks.length * self.blocks.window)
        return min(len(self), MOST_SINGLE_SAMPLES, BUDGET // self._typical_size) if self._is_remote else 0

    def expect(self, shared: Shared, settings: Settings, positions: np.ndarray, in_runs: bool) -> None:
        positions = positions[~self._is_unreadable(positions, settings.max_record_bytes)]
        requests = [self._request(position, in_runs) for position in positions.tolist()]
        if self._is_remote:
            ReadAhead.of(shared, self, NO_LIMIT).expect(requests, self.look_ahead(in_runs))
        else:
            storage.advise(set(requests))

    def _request(self, position: int, in_runs: bool) -> Request:
        shard, row = self.locate(position)
        if in_runs and self._run > 1:
            first, origin = position - position % self._run, position - row
            start, size, used = self._run_request(
                max(first, origin), min(first + self._run, origin + len(shard))
            )
            if size <= min(_LARGEST_REQUEST, 2 * used + _RUN_BYTES):
                return Request(shard.file.path, start, size)
        return Request(shard.file.path, *_span(self._starts, self._sizes, position, position + 1)[:2])

    def _least_limit(self, shard: Shard) -> np.ndarray:
        """The `max_record_bytes` that each sample needs. None is enough for one that is not all there."""
        is_lost = (shard.starts + shard.sizes > shard.file.size).any(axis=1)
        is_lost[-1:] |= bool(shard.damage)
        return np.where(is_lost, NO_LIMIT + 1, shard.sizes.max(axis=1) - self.framing)

    def _is_unreadable(self, positions: np.ndarray, limit: int) -> np.ndarray:
        return self._least_limits[positions] > min(limit, NO_LIMIT)

    def _why_unreadable(self, position: int, limit: int) -> str:
        shard, row = self.locate(position)
        if shard.damage and row == len(shard) - 1:
            return shard.damage
        for start, size in zip(shard.starts[row].tolist(), shard.sizes[row].tolist(), strict=True):
            if start + size > shard.file.size:
                return cut_short(start, shard.file) + (f", or {shard.index} is stale" if shard.index else "")
        return f"the record {too_large(int(shard.sizes[row].max()) - self.framing, limit)}"

    def load(self, context: Context, positions: np.ndarray) -> Records:
        limit = context.settings.max_record_bytes
        unreadable = self._is_unreadable(positions, limit)
        refuse(unreadable, lambda sample: self._why_unreadable(int(positions[sample]), limit), DataError)
        starts, sizes = self._starts.take(positions, 0), self._sizes.take(positions, 0)
        rooms = (sizes + 63 & -64).ravel()
        ends = rooms.cumsum()
        arena = context.engine.pool.allocate(int(ends[-1]))
        addresses = (ends - rooms).reshape(sizes.shape) + address_of(arena)
        records = Records(positions, addresses, sizes, arena, context.tape())
        if self._is_remote:
            self._copy_in(context, records, starts)
            return records
        paths = self._path_addresses[self._bounds.searchsorted(positions, "right") - 1]
        for part in range(sizes.shape[1]):
            ranges = starts[:, part], sizes[:, part], addresses[:, part]
            in_python = partial(self._read_in_python, positions, ranges, arena)
            if files.IS_AVAILABLE:
                records.tape.add(files.read_range, paths, *ranges, recover=in_python)
            else:
                records.tape.add_python(in_python)
        return records

    def _shrunk(self, position: int) -> str:
        return f"the record at offset {self._starts[position, 0]} is cut short: the file has shrunk since it was opened"

    def _read_in_python(
        self, positions: np.ndarray, ranges: Sequence[np.ndarray], arena: np.ndarray, sample: int, *_: object
    ) -> None:
        position, start, size, address = (int(column[sample]) for column in (positions, *ranges))
        request = Request(self.locate(position)[0].file.path, start, size)
        if len(data := storage.fetch(request).result()) < size:
            raise DataError(self._shrunk(position))
        np.asarray(View(address, (size,), "|u1", None, arena))[:] = data

    def _copy_in(self, context: Context, records: Records, starts: np.ndarray) -> None:
        ahead, positions = ReadAhead.of(context.shared, self, NO_LIMIT), records.positions.tolist()
        runs = (self._request(position, True) for position in positions)
        requests = [
            run if ahead.has(run) else self._request(at, False)
            for run, at in zip(runs, positions, strict=True)
        ]
        fetched = ahead.collect(context, requests)
        places = starts - np.array([[request.start] for request in requests])
        is_short = (places + records.sizes > np.array([[len(data)] for data in fetched])) & (
            records.sizes > 0
        )
        refuse(is_short, lambda sample: self._shrunk(positions[sample]), DataError)
        places += np.array([[address_of(data)] for data in fetched])
        records.tape.keep(fetched)
        for part in range(places.shape[1]):
            records.tape.add(
                framing.copy_range, places[:, part], records.sizes[:, part], records.addresses[:, part]
            )

    def check(self, records: Records, kernel: Kernel, extra: Any, part: int = 0) -> None:
        """Adds a step of `_kernels.framing`."""
        positions = records.positions

        def explain(sample: int, fault: int, _: object) -> None:
            shard, row = self.locate(int(positions[sample]))
            cause = _FAULTS[fault].format(offset=shard.starts[row, part])
            if fault in (framing.BAD_CHECKSUM, framing.BAD_HEADER):
                raise DataError(cause)
            if shard.index:
                advice = "`feedline index` writes it afresh"
                raise DataError(
                    f"{cause}: the file is damaged, or its index {shard.index} is stale; {advice}"
                )
            raise DataError(f"{cause}: the file has changed since it was opened")

        records.tape.add(kernel, records.addresses[:, part], records.sizes[:, part], extra, recover=explain)


def _span(starts: np.ndarray, sizes: np.ndarray, first: int, stop: int) -> tuple[int, int, int]:
    """The start and size of the bytes that hold these samples, and how many of them are of use."""
    starts, sizes = starts[first:stop], sizes[first:stop]
    if not (present := sizes > 0).any():
        return 0, 0, 0
    start = int(starts[present].min())
    return start, int((starts + sizes)[present].max()) - start, int(sizes.sum())
