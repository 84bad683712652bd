"""A list of files as a reader's table."""

import hashlib

import numpy as np

from feedline._core.batch import Dense, Stored, Strided
from feedline._core.memory import address_of, allocate
from feedline._core.settings import Settings
from feedline._core.shared import Shared
from feedline._formats.listing import FileTable
from feedline._formats.storage import Request, fetch
from feedline._kernels import files
from feedline._operators.common.dtypes import BYTE
from feedline._operators.readers.read_ahead import BUDGET, MOST_SINGLE_SAMPLES, ReadAhead
from feedline._schema.context import Context
from feedline._schema.table import Table


def _copy(data: np.ndarray) -> np.ndarray:
    """Users may write to what they get, and a later batch may be waiting for the same download."""
    copy = allocate(len(data))
    copy.data[:] = data.data
    return copy


class Files(Table):
    """Gives each file's bytes, and its label."""

    shuffles_before_sharding = True

    def __init__(self, listing: FileTable) -> None:
        self.listing = listing
        self.identity = hashlib.sha1(listing.names.data, usedforsecurity=False).hexdigest()
        self._typical_size = 1 << 18
        self.is_slow = listing.has_urls
        self._is_size_known = False

    def __len__(self) -> int:
        return len(self.listing)

    def source(self, position: int) -> str:
        return self.listing.path(position)

    def read(self, context: Context, positions: np.ndarray) -> tuple[Stored, Stored]:
        return self.contents(context, positions), self.labels(positions)

    def look_ahead(self, in_runs: bool) -> int:
        return min(len(self), MOST_SINGLE_SAMPLES, BUDGET // self._typical_size) if self._is_size_known else 0

    def expect(self, shared: Shared, settings: Settings, positions: np.ndarray, in_runs: bool) -> None:
        ahead = ReadAhead.of(shared, self, settings.max_record_bytes)
        ahead.expect(self._requests(positions), self.look_ahead(in_runs))

    def _requests(self, positions: np.ndarray) -> list[Request]:
        return [Request(self.listing.path(position)) for position in positions.tolist()]

    def labels(self, positions: np.ndarray) -> Stored:
        return Dense(self.listing.labels[positions])

    def contents(self, context: Context, positions: np.ndarray) -> Strided:
        read = self._download if self.is_slow else self._read
        results, owners = read(context, positions)
        count = len(positions)
        mean = int(results[:, 1].sum()) // count + 64
        self._typical_size = 1 << mean.bit_length()  # few sizes, so that the pool can reuse arenas
        self._is_size_known = True
        return Strided(results[:, 0], results[:, 1:], np.ones((count, 1), np.int64), BYTE, "", owners, True)

    def _download(self, context: Context, positions: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
        ahead = ReadAhead.of(context.shared, self, context.settings.max_record_bytes)
        owners = list(map(_copy, ahead.collect(context, self._requests(positions))))
        return np.array([(address_of(data), len(data)) for data in owners], np.int64), owners

    def _read(self, context: Context, positions: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
        """The address and size of each file, and what keeps them alive."""
        count, limit = len(positions), context.settings.max_record_bytes
        # Sizes are not known beforehand, so the files share an arena, and those that find no room go without.
        arena = context.engine.pool.allocate((count + 4) * self._typical_size * 3 // 2)
        cells, owners = np.zeros(2 * count + 1, np.int64), [arena]
        results = cells[1:].reshape(count, 2)

        def read_in_python(sample: int, *_: object) -> None:
            data = fetch(Request(self.source(int(positions[sample]))), limit).result()
            owners.append(data)
            results[sample] = address_of(data), len(data)

        if files.IS_AVAILABLE:
            tape, used = context.tape(), address_of(cells)
            paths = self.listing.addresses(positions)
            slots = np.arange(used + 8, used + 8 + 16 * count, 16)
            tape.add(
                files.read_file,
                paths,
                address_of(arena),
                len(arena),
                used,
                limit,
                slots,
                recover=read_in_python,
            )
            context.run(tape)
        else:
            context.map(read_in_python)
        return results, owners
