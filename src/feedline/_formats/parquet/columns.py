"""Arrow's columns as arrays: numbers, bytes and text, lists of them, and Hugging Face's images and audio."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedline._core.errors import DataError
from feedline._core.rounding import saturate
from feedline._formats.parquet.cells import IS_NULL, IS_RAGGED, Cells

_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)
_TEXTS = (pa.binary(), pa.large_binary(), pa.binary_view(), pa.string(), pa.large_string(), pa.string_view())


class Column(NamedTuple):
    name: str
    root: str  # the file's column
    fields: tuple[str, ...]  # of the structs on the way down
    dtype: np.dtype
    ndim: int


def _plain(kind: Any) -> Any:
    if isinstance(kind, pa.BaseExtensionType):
        return _plain(kind.storage_type)
    return _plain(kind.value_type) if pa.types.is_dictionary(kind) else kind


def _is_text(kind: Any) -> bool:
    return kind in _TEXTS or pa.types.is_fixed_size_binary(kind)


def _number_type(kind: Any) -> Any:
    return getattr(pa, f"int{kind.bit_width}")() if pa.types.is_temporal(kind) else kind


def find_column(schema: Any, name: str) -> Column:
    """Dots in the name go into structs. Of a struct with "bytes", those are the default."""
    root, *rest = [name] if name in schema.names else name.split(".")
    if schema.names.count(root) != 1:
        raise DataError(f"there is no single column {root!r}; the columns are {schema.names!s:.500}")
    kind, fields, ndim = _plain(schema.field(root).type), [], 0
    while isinstance(kind, (*_LISTS, pa.StructType)):
        if isinstance(kind, _LISTS):
            kind, ndim = _plain(kind.value_type), ndim + 1
            continue
        fields.append(rest.pop(0) if rest else "bytes")
        if kind.get_field_index(fields[-1]) < 0:
            choices = [".".join([root, *fields[:-1], each.name]) for each in kind]
            raise DataError(f"there is no column of values {name!r}; choose among {choices!s:.500}")
        kind = _plain(kind.field(fields[-1]).type)
    if rest:
        raise DataError(f"there is no column {name!r}: {'.'.join([root, *fields])!r} holds {kind}")
    if _is_text(kind):
        return Column(name, root, tuple(fields), np.dtype(np.uint8), ndim + 1)
    kind = _number_type(kind)
    if not (pa.types.is_integer(kind) or pa.types.is_floating(kind) or kind == pa.bool_()):
        raise DataError(
            f"column {name!r} holds {kind}; only numbers, bytes, text and lists of them can be read"
        )
    return Column(name, root, tuple(fields), pa.array([], kind).to_numpy(zero_copy_only=False).dtype, ndim)


class _Rows:
    """What is known of each row on the way down. `bounds` are the rows' places in the present level's array."""

    def __init__(self, count: int) -> None:
        self.bounds, self.faults = np.arange(count + 1), np.zeros(count, np.uint8)
        self.shapes = np.empty((count, 0), np.int64)

    def mark(self, wrong: np.ndarray, fault: int) -> None:
        self.faults[self.bounds.searchsorted(np.flatnonzero(wrong), "right") - 1] = fault

    def descend(self, lengths: np.ndarray, usual: int) -> None:
        counts = np.diff(self.bounds)
        own = np.full(len(counts), lengths[0] if len(lengths) and (lengths == lengths[0]).all() else usual)
        own[counts > 0] = lengths[self.bounds[:-1][counts > 0]]
        self.mark(lengths != own.repeat(counts), IS_RAGGED)
        self.shapes = np.column_stack([self.shapes, own])
        self.bounds = np.concatenate([[0], lengths.cumsum(dtype=np.int64)])[self.bounds]


def _flags(array: Any) -> np.ndarray:
    return array.to_numpy(zero_copy_only=False)


def unpack(column: Column, array: Any, fill_value: float | None) -> Cells:
    rows, fields, paths = _Rows(len(array)), list(column.fields), {}
    while True:
        kind = array.type
        if isinstance(kind, pa.BaseExtensionType) or pa.types.is_dictionary(kind):
            array = array.dictionary_decode() if pa.types.is_dictionary(kind) else array.storage
            continue
        if array.null_count and fill_value is None:
            rows.mark(_flags(array.is_null()), IS_NULL)
        if isinstance(kind, pa.StructType):
            if fields == ["bytes"] and column.ndim == 1 and kind.get_field_index("path") >= 0:
                paths = _paths(array)
            array = pc.struct_field(array, [fields.pop(0)])
        elif isinstance(kind, _LISTS):
            rows.descend(pc.list_value_length(array).fill_null(0).to_numpy(), getattr(kind, "list_size", 0))
            array = array.flatten()
        else:
            break
    if _is_text(kind):
        array = array.cast(pa.large_binary()).fill_null(b"")
        _, places, data = array.buffers()
        offsets = (
            np.frombuffer(places, np.int64, len(array) + 1, 8 * array.offset)
            if len(array)
            else np.zeros(1, int)
        )
        rows.descend(np.diff(offsets), 0)
        values = np.frombuffer(data or b"", np.uint8)[offsets[0] : offsets[-1]]
    else:
        fill = saturate(np.array([fill_value or 0.0]), column.dtype)
        array = array.view(_number_type(kind))
        values = _flags(array.fill_null(pa.array(fill)[0]) if array.null_count else array)
    wrong = np.flatnonzero(rows.faults)
    return Cells(
        column.name,
        column.dtype,
        lambda start, end: values[start:end].copy(),
        len(values),
        rows.bounds if column.ndim else None,
        rows.shapes,
        dict(zip(wrong.tolist(), rows.faults[wrong].tolist(), strict=True)),
        paths,
    )


def _paths(media: Any) -> dict[int, str]:
    data, names = (pc.struct_field(media, [name]) for name in ("bytes", "path"))
    rows = np.flatnonzero(_flags(data.is_null()) & _flags(names.is_valid()))
    return {row: str(name) for row, name in zip(rows.tolist(), names.take(rows).to_pylist(), strict=True)}
