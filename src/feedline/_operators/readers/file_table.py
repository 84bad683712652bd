"""A list of files as a reader's table."""

import hashlib

import numpy as np

from feedline._core.batch import Dense, Stored, Strided
from feedline._core.memory import address_of
from feedline._formats.listing import FileTable
from feedline._formats.whole_files import read_whole_file
from feedline._kernels import files
from feedline._schema.context import Context
from feedline._schema.table import Table

_BYTES = np.dtype(np.uint8)


class Files(Table):
    """Gives each file's bytes, and its label."""

    shuffles_before_sharding = True

    def __init__(self, listing: FileTable) -> None:
        self.listing = listing
        self.identity = hashlib.sha1(listing.names.data, usedforsecurity=False).hexdigest()
        self._typical_size = 1 << 18

    def __len__(self) -> int:
        return len(self.listing)

    def source(self, position: int) -> str:
        return self.listing.path(position)

    def read(self, context: Context, positions: np.ndarray) -> tuple[Stored, Stored]:
        return self.contents(context, positions), self.labels(positions)

    def labels(self, positions: np.ndarray) -> Stored:
        return Dense(self.listing.labels[positions])

    def contents(self, context: Context, positions: np.ndarray) -> Strided:
        count, limit = len(positions), context.settings.max_record_bytes
        # Sizes are not known beforehand, so the files share an arena, and those that find no room go without.
        arena = context.engine.pool.allocate((count + 4) * self._typical_size * 3 // 2)
        cells, owners = np.zeros(2 * count + 1, np.int64), [arena]
        results = cells[1:].reshape(count, 2)

        def read_in_python(sample: int, *_: object) -> None:
            data = read_whole_file(self.source(int(positions[sample])), limit)
            owners.append(data)
            results[sample] = address_of(data), len(data)

        if files.IS_AVAILABLE:
            tape, used = context.tape(), address_of(cells)
            paths = self.listing.offsets[positions] + address_of(self.listing.names)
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
        mean = int(results[:, 1].sum()) // count + 64
        self._typical_size = 1 << mean.bit_length()  # few sizes, so that the pool can reuse arenas
        return Strided(results[:, 0], results[:, 1:], np.ones((count, 1), np.int64), _BYTES, "", owners, True)
