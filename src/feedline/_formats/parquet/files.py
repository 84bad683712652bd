"""Reads the footers of Parquet files, and unpacks their row groups."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from feedline._core.errors import DataError
from feedline._formats import storage
from feedline._formats.parquet.cells import Cells
from feedline._formats.parquet.columns import Column, find_column, unpack
from feedline._formats.parquet.paths import partitions


class RowGroup(NamedTuple):
    path: str
    footer: Any
    number: int
    first_row: int
    rows: int
    size: int  # of all columns, uncompressed but still encoded
    constants: Mapping[str, Any] = {}  # the columns that the file's folders give


@contextlib.contextmanager
def _as_data_errors(path: str) -> Iterator[None]:
    try:
        yield
    except DataError as error:
        raise DataError(error.cause, path) from None
    except MemoryError:
        raise
    except (pa.ArrowException, OSError, ValueError) as error:
        raise DataError(f"not Parquet, or damaged or cut short: {str(error).strip()!r:.300}", path) from None


@contextlib.contextmanager
def _opened(path: str, footer: Any = None) -> Iterator[Any]:
    with _as_data_errors(path), storage.open_stream(path, buffer=1) as stream:
        yield pq.ParquetFile(stream, metadata=footer, pre_buffer=False, page_checksum_verification=True)


def read_footer(path: str) -> tuple[Any, list[RowGroup]]:
    """The file's schema, and those of its groups that have rows."""
    with _opened(path) as file:
        return file.schema_arrow, list(_groups(path, file.metadata))


def survey(paths: Sequence[str], names: Sequence[str]) -> tuple[list[Column], list[RowGroup]]:
    """These columns, which all files must have alike, and the groups of all files."""
    of_folders = partitions(paths)

    def survey_one(number: int) -> tuple[list[Column], list[RowGroup]]:
        schema, groups = read_footer(paths[number])
        constants = {key: value for key, value in of_folders[number].items() if key not in schema.names}
        schema = pa.schema([*schema, *(pa.field(key, value.type) for key, value in constants.items())])
        with _as_data_errors(paths[number]):
            columns = [find_column(schema, name) for name in names]
        return columns, [group._replace(constants=constants) for group in groups]

    surveys = storage.for_each(survey_one, paths)
    for path, (columns, _) in zip(paths, surveys, strict=True):
        for own, first in zip(columns, surveys[0][0], strict=True):
            if own != first:
                raise DataError(
                    f"column {own.name!r} is {own.form} here, but {first.form} in {paths[0]}", path
                )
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


def _refuse_over(limit: int, size: int) -> None:
    if size > limit:
        raise DataError(
            f"its row group unpacks to {size:,} bytes or more, over the limit of {limit:,}; "
            "write smaller row groups, or raise max_record_bytes"
        )


def _decoded(part: Any) -> Any:
    """Without categories, of which each part would hold a whole copy."""
    for number, field in enumerate(part.schema):
        if pa.types.is_dictionary(field.type):
            part = part.set_column(number, field.name, part[number].dictionary_decode())
    return part


def read_table(group: RowGroup, roots: list[str] | None, limit: int) -> Any:
    """These columns of the file, or all, as an Arrow table that is known to be sound."""
    _refuse_over(limit, group.size)
    with _opened(group.path, group.footer) as file:
        # The footer counts a repeated value once, so the true size shows only as the rows are unpacked.
        parts, size, step = [], 0, min(max(group.rows // 16, 1 << 10), 1 << 16)
        for part in map(_decoded, file.iter_batches(step, [group.number], roots, use_threads=False)):
            _refuse_over(limit, size := size + part.get_total_buffer_size())
            parts.append(part)
        if (rows := sum(map(len, parts))) != group.rows:
            raise DataError(f"is damaged: row group {group.number} has {rows} rows, not {group.rows}")
        table = pa.Table.from_batches(parts)
        table.validate(full=True)
        return table


def read_group(
    group: RowGroup, columns: Sequence[Column], fill_value: float | None, limit: int
) -> list[Cells]:
    roots = {column.root for column in columns}
    table = read_table(group, sorted(roots - group.constants.keys()), limit)
    for key in roots & group.constants.keys():
        table = table.append_column(key, pa.repeat(group.constants[key], group.rows))
    with _as_data_errors(group.path):
        return [unpack(column, table[column.root], fill_value) for column in columns]
