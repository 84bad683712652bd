from __future__ import annotations

import hashlib
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from feedline._core.batch import Ragged, Stored
from feedline._core.extras import require
from feedline._core.settings import Settings
from feedline._core.shared import Shared
from feedline._formats import storage
from feedline._formats.parquet.cache import GroupCache
from feedline._formats.parquet.cells import Cells
from feedline._formats.parquet.paths import expand
from feedline._operators.readers.record_table import Shuffle
from feedline._schema.context import Context
from feedline._schema.operator import reader
from feedline._schema.table import Blocks, Table

if TYPE_CHECKING:
    from feedline._formats.parquet.files import RowGroup

_WIDEST_WINDOW = 64
_LONGEST_RUN = 1 << 20
_GROUPS_AHEAD = 16
_MOST_ROWS_AHEAD = 1 << 16


class ParquetRows(Table):
    def __init__(
        self,
        groups: list[RowGroup],
        open_cache: Callable[[int], GroupCache],
        file_root: str | None,
        cache_bytes: int,
        blocks: Blocks | None,
    ) -> None:
        self.blocks = blocks
        self._groups, self._open_cache, self._file_root = groups, open_cache, file_root
        self._bounds = np.cumsum([0, *(group.rows for group in groups)])
        described = [(storage.absolute(group.path), group.size) for group in groups]
        self.identity = hashlib.sha1(ascii(described).encode(), usedforsecurity=False).hexdigest()
        self.is_slow = any(storage.is_url(group.path) for group in groups)
        size = sum(group.size for group in groups)
        self._fits = size <= cache_bytes
        # A quarter of the cache, so that what comes early does not push out what is in use.
        ahead = min(
            _GROUPS_AHEAD * len(self) // max(1, len(groups)), cache_bytes * len(self) // max(1, 4 * size)
        )
        self._rows_ahead = min(ahead, len(self), _MOST_ROWS_AHEAD)

    def __len__(self) -> int:
        return int(self._bounds[-1])

    def source(self, position: int) -> str:
        number = int(self._bounds.searchsorted(position, "right")) - 1
        return f"{self._groups[number].path} at row {self._groups[number].first_row + position - self._bounds[number]}"

    def look_ahead(self, in_runs: bool) -> int:
        return self._rows_ahead if in_runs or self._fits else 0

    def expect(self, shared: Shared, settings: Settings, positions: np.ndarray, in_runs: bool) -> None:
        if self.look_ahead(in_runs):
            self._cache(shared, settings).expect(dict.fromkeys(self._groups_of(positions).tolist()))

    def _cache(self, shared: Shared, settings: Settings) -> GroupCache:
        return shared.resource(self, lambda: self._open_cache(settings.max_record_bytes))

    def _groups_of(self, positions: np.ndarray) -> np.ndarray:
        return self._bounds.searchsorted(positions, "right") - 1

    def read(self, context: Context, positions: np.ndarray) -> list[Stored]:
        limit = context.settings.max_record_bytes
        cache, groups = self._cache(context.shared, context.settings), self._groups_of(positions)
        rows = (positions - self._bounds[groups]).tolist()
        samples: list[list[np.ndarray]] = [[]] * len(positions)

        def fetch(sample: int) -> None:
            samples[sample] = [
                cells.row(rows[sample], self._file_root, limit) for cells in cache.get(int(groups[sample]))
            ]

        context.map(fetch)
        return [Ragged(arrays) for arrays in zip(*samples, strict=True)]


def _choose_blocks(
    groups: list[RowGroup], run: int | None, window: int | None, cache_bytes: int, spill_bytes: int
) -> Blocks | None:
    """It depends on the files and the arguments alone, so every rank chooses alike."""
    rows, size = sum(group.rows for group in groups), sum(group.size for group in groups)
    is_remote = any(storage.is_url(group.path) for group in groups)
    if run is None and size > cache_bytes + (0 if is_remote else spill_bytes):
        run = min(rows // len(groups), _LONGEST_RUN)
    if run is None or run == 1 or not groups:
        return None
    # A run straddles two groups, and the batches in flight two windows.
    run_size = max(size // len(groups), size * run // rows)
    return Blocks(run, window or min(max(cache_bytes // (4 * run_size), 2), _WIDEST_WINDOW))


@reader("readers.parquet", outputs=lambda arguments: len(arguments["columns"]))
def parquet(
    *,
    path: tuple[str, ...],
    columns: tuple[str, ...],
    fill_value: float | None = None,
    file_root: str | None = None,
    shuffle_block: int | None = None,
    shuffle_window: int | None = None,
    cache_bytes: int = 1 << 30,
    spill_bytes: int = 16 << 30,
) -> ParquetRows:
    """Reads the rows of Parquet files, with an output for each of `columns`. It needs the `parquet` extra.

    Numbers are scalars, lists are arrays, and text and bytes are 1-D uint8. An image or audio column of
    Hugging Face gives the bytes of its file.

    Args:
        path: Files, folders, or names with `*`, or with `**` for any depth of folders.
        columns: Their names. "a.b" is the field b of a column of structs, or of lists of them. A folder such
            as `label=3` gives its files the column "label".
        fill_value: Stands for null numbers, and makes null lists and text empty. Without it a null is an error.
        file_root: Where to find the images or audio of rows that have a path and no bytes.
        shuffle_block: Shuffling moves runs of this many rows. The default is 1 if the files, unpacked, fit in
            `cache_bytes` and, for local files, `spill_bytes` together, and else the length of a row group.
        shuffle_window: How many runs are mixed at a time. The default is what `cache_bytes` allows, up to 64.
        cache_bytes: The memory for unpacked row groups.
        spill_bytes: The room in the temporary folder for those that do not fit there.
    """
    Shuffle(shuffle_block, 1 if shuffle_window is None else shuffle_window)  # checks them
    if not path:
        raise ValueError("path is empty")
    if min(cache_bytes, spill_bytes) < 0:
        raise ValueError("cache_bytes and spill_bytes must be at least 0")
    require("pyarrow.parquet", "parquet")
    from feedline._formats.parquet import files

    chosen, groups = files.survey(expand(path), columns)
    blocks = _choose_blocks(groups, shuffle_block, shuffle_window, cache_bytes, spill_bytes)

    def open_cache(limit: int) -> GroupCache:
        def unpack(number: int) -> list[Cells]:
            return files.read_group(groups[number], chosen, fill_value, limit)

        return GroupCache(unpack, cache_bytes, 0 if blocks else spill_bytes)

    return ParquetRows(groups, open_cache, file_root, cache_bytes, blocks)
