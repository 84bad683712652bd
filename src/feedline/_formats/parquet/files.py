"""Finds Parquet files, reads their footers, and unpacks their row groups."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from feedline._core.errors import DataError
from feedline._formats import storage
from feedline._formats.listing import matcher
from feedline._formats.parquet.cells import Cells
from feedline._formats.parquet.columns import Column, find_column, unpack
from feedline._formats.records.opening import for_each

_SUFFIXES = (".parquet", ".pq")


class RowGroup(NamedTuple):
    path: str
    footer: Any
    number: int
    first_row: int
    rows: int
    size: int  # of all columns, uncompressed


def expand(paths: Sequence[str]) -> list[str]:
    """A folder stands for the files in and below it, and a name with `*` for those that match."""
    found = []
    for path in paths:
        folder, pattern = os.path.split(path)
        if "*" in pattern:
            names = list(filter(matcher(pattern, case_sensitive=True), storage.walk(folder, 0)))
        elif _is_folder(path):
            folder, names = path, [name for name in storage.walk(path) if _is_data(name)]
        else:
            folder, names = "", [path]
        if not names:
            raise DataError("no Parquet files found", path)
        found += [storage.join(folder, name) if folder else name for name in names]
    return found


def _is_folder(path: str) -> bool:
    if not storage.is_url(path):
        return os.path.isdir(path)
    return path.endswith("/") or not (path.endswith(_SUFFIXES) or storage.exists(path))


def _is_data(name: str) -> bool:
    """Writers keep their own and unfinished files under names that start with a dot or an underscore."""
    return name.endswith(_SUFFIXES) and not any(part[0] in "._" for part in name.split("/"))


@contextlib.contextmanager
def _opened(path: str, footer: Any = None) -> Iterator[Any]:
    try:
        with storage.open_stream(path, buffer=1) as stream:
            yield pq.ParquetFile(stream, metadata=footer, pre_buffer=False, page_checksum_verification=True)
    except DataError as error:
        raise DataError(error.cause, path) from None
    except MemoryError:
        raise
    except (pa.ArrowException, OSError, ValueError) as error:
        raise DataError(f"not Parquet, or damaged or cut short: {str(error).strip()!r:.300}", path) from None


def survey(paths: Sequence[str], names: Sequence[str]) -> tuple[list[Column], list[RowGroup]]:
    def read_footer(number: int) -> tuple[list[Column], list[RowGroup]]:
        with _opened(paths[number]) as file:
            schema = file.schema_arrow
            columns = [find_column(schema, name) for name in names]
            return columns, list(_groups(paths[number], file.metadata))

    surveys = for_each(read_footer, paths)
    for path, (columns, _) in zip(paths, surveys, strict=True):
        for own, first in zip(columns, surveys[0][0], strict=True):
            if own != first:
                forms = f"{own.ndim}-D {own.dtype} here, but {first.ndim}-D {first.dtype} in {paths[0]}"
                raise DataError(f"column {own.name!r} is {forms}", path)
    return surveys[0][0], [group for _, groups in surveys for group in groups]


def _groups(path: str, footer: Any) -> Iterator[RowGroup]:
    first = 0
    for number in range(footer.num_row_groups):
        group = footer.row_group(number)  # its `column` must not be called: on a damaged footer it aborts
        if group.num_rows > 0:
            yield RowGroup(path, footer, number, first, group.num_rows, max(group.total_byte_size, 1))
            first += group.num_rows
    if first != footer.num_rows:
        raise DataError(f"is damaged: it claims {footer.num_rows} rows, but its row groups hold {first}")


def read_group(
    group: RowGroup, columns: Sequence[Column], fill_value: float | None, limit: int
) -> list[Cells]:
    if group.size > limit:
        raise DataError(
            f"its row group has {group.size:,} bytes, over the limit of {limit:,}; "
            "write smaller row groups, or raise max_record_bytes"
        )
    with _opened(group.path, group.footer) as file:
        table = file.read_row_group(
            group.number, sorted({column.root for column in columns}), use_threads=False
        )
        if table.num_rows != group.rows:
            raise DataError(
                f"is damaged: row group {group.number} has {table.num_rows} rows, not {group.rows}"
            )
        table.validate(full=True)
        return [unpack(column, _whole(table[column.root]), fill_value) for column in columns]


def _whole(chunks: Any) -> Any:
    return chunks.chunk(0) if chunks.num_chunks == 1 else chunks.combine_chunks()
