"""Parquet files as things to check: each row group, and the images, sounds and videos in its rows."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import accumulate, pairwise, product
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from feedline._check.media import is_media
from feedline._codecs import images
from feedline._core.errors import DataError
from feedline._core.extras import require
from feedline._formats.parquet.cells import Cells

if TYPE_CHECKING:
    from feedline._formats.parquet.files import RowGroup

_TRIED = 8  # rows of a group, to learn whether a column holds images
_MOST_PER_JOB = 1 << 12


class _Group(NamedTuple):
    """Its columns of bytes."""

    cells: dict[str, Cells]
    names: dict[str, list[str]]  # of the files that the cells were made from, as far as known
    with_images: set[str]
    cause: str = ""  # what is wrong with any column


class Row(NamedTuple):
    """What a worker is told: one cell of bytes, or with no `column` a whole group."""

    path: str
    group: int
    row: int  # within the group
    column: str | None
    file_root: str | None
    cause: str = ""  # if it is known to be bad

    def content(self, limit: int) -> tuple[str, np.ndarray | None]:
        """The name that tells its kind, and what there is to decode. Raises `DataError` if it is bad."""
        group = _remembered_group(self.path, self.group, self.file_root, limit)
        if group.cause:
            raise DataError(group.cause)
        if self.column is None:
            return "", None
        cells, name = group.cells[self.column], group.names[self.column][self.row]
        is_decoded = (
            is_media(name)
            or self.column in group.with_images
            or self.column in _with_images_at_first(self.path, self.file_root, limit)
        )
        data = cells.row(self.row, self.file_root, limit) if is_decoded or self.row in cells.paths else None
        return name, data if is_decoded else None


def _survey(path: str) -> tuple[list[str], list[RowGroup]]:
    """The columns of bytes, and the groups."""
    from feedline._formats.parquet import columns, files

    schema, groups = files.read_footer(path)
    return columns.columns_of_bytes(schema), groups


def _group(path: str, number: int, file_root: str | None, limit: int) -> _Group:
    from feedline._formats.parquet import columns, files

    try:
        chosen, groups = _remembered_survey(path)
        table = files.read_table(groups[number], None, limit)
    except DataError as error:
        return _Group({}, {}, set(), error.cause)
    cells = {
        name: columns.unpack(columns.find_column(table.schema, name), table[name], None) for name in chosen
    }
    with_images = set()
    for name, row in product(chosen, range(min(_TRIED, table.num_rows))):
        with suppress(DataError):
            if images.is_image(cells[name].row(row, file_root, limit)):
                with_images.add(name)
    return _Group(cells, {name: columns.file_names(table[name]) for name in chosen}, with_images)


# Only workers remember, and they last for one check, so a file that has changed since another is read anew.
_remembered_survey, _remembered_group = lru_cache(1)(_survey), lru_cache(1)(_group)


@lru_cache(1)
def _with_images_at_first(path: str, file_root: str | None, limit: int) -> set[str]:
    """For a group whose own first rows are all bad."""
    return _group(path, 0, file_root, limit).with_images


class RowListing:
    """Stands in for a `FileTable`. A file whose footer cannot be read is one bad entry."""

    def __init__(self, path: str, file_root: str | None) -> None:
        require("pyarrow.parquet", "parquet")
        self._path, self._file_root, self._fault = path, file_root, ""
        try:
            self._columns, groups = _survey(path)
        except DataError as error:
            self._columns, groups, self._fault = [], [], error.cause
        self._first_rows = [0, *accumulate(group.rows for group in groups)]
        counts = [group.rows * len(self._columns) or 1 for group in groups]
        self._bounds = [0, 1] if self._fault else [0, *accumulate(counts)]

    def __len__(self) -> int:
        return self._bounds[-1]

    def jobs(self) -> Iterator[range]:
        """A group at a time, since each worker that gets any of its rows must unpack it all."""
        for start, end in pairwise(self._bounds):
            yield from (range(at, min(at + _MOST_PER_JOB, end)) for at in range(start, end, _MOST_PER_JOB))

    def item(self, index: int) -> Row:
        group = bisect_right(self._bounds, index) - 1
        row, column = divmod(index - self._bounds[group], len(self._columns) or 1)
        name = self._columns[column] if self._columns else None
        return Row(self._path, group, row, name, self._file_root, self._fault)

    def path(self, index: int) -> str:
        """As the reader names it."""
        if self._fault:
            return self._path
        item = self.item(index)
        first, end = self._first_rows[item.group : item.group + 2]
        if item.column is None:
            return f"{self._path} at rows {first} to {end - 1}"
        return f"{self._path} at row {first + item.row}" + f" ({item.column})" * (len(self._columns) > 1)
