"""Arrow's columns as arrays: numbers, bytes and text, lists of them, and Hugging Face's images and audio."""

from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedline._core.errors import DataError
from feedline._core.rounding import saturate
from feedline._formats.parquet.cells import IS_NULL, IS_RAGGED, Cells

_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType, pa.ListViewType, pa.LargeListViewType)
_BYTES = (pa.binary(), pa.large_binary(), pa.binary_view())
_TEXTS = (*_BYTES, pa.string(), pa.large_string(), pa.string_view())


class Column(NamedTuple):
    name: str
    root: str  # the file's column
    fields: tuple[str, ...]  # of the structs on the way down
    dtype: np.dtype
    ndim: int
    unit: str = ""  # of times

    @property
    def form(self) -> str:
        return f"{self.ndim}-D {self.dtype}" + f" in {self.unit}" * bool(self.unit)


def _plain(kind: Any) -> Any:
    if isinstance(kind, pa.FixedShapeTensorType):
        return reduce(lambda inner, _: pa.list_(inner), kind.shape, kind.value_type)
    if isinstance(kind, pa.BaseExtensionType):
        return _plain(kind.storage_type)
    return _plain(kind.value_type) if pa.types.is_dictionary(kind) else kind


def _is_text(kind: Any, fields: Sequence[str]) -> bool:
    """Where every row of a file has a path and no bytes, writers infer no type for those."""
    if pa.types.is_null(kind):
        return "bytes" in fields[-1:]
    return kind in _TEXTS or pa.types.is_fixed_size_binary(kind)


def _number_type(kind: Any) -> Any:
    if pa.types.is_decimal(kind):
        return pa.float64()
    return getattr(pa, f"int{kind.bit_width}")() if pa.types.is_temporal(kind) else kind


def _has_field(kind: Any, name: str) -> bool:
    return isinstance(kind, pa.StructType) and kind.get_field_index(name) >= 0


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
        if not _has_field(kind, fields[-1]):
            choices = [".".join([root, *fields[:-1], each.name]) for each in kind]
            raise DataError(f"there is no column of values {name!r}; choose among {choices!s:.500}")
        kind = _plain(kind.field(fields[-1]).type)
    if rest:
        raise DataError(f"there is no column {name!r}: {'.'.join([root, *fields])!r} holds {kind}")
    if _is_text(kind, fields):
        return Column(name, root, tuple(fields), np.dtype(np.uint8), ndim + 1)
    number = _number_type(kind)
    if not (pa.types.is_integer(number) or pa.types.is_floating(number) or number == pa.bool_()):
        raise DataError(
            f"column {name!r} holds {kind}; only numbers, bytes, text and lists of them can be read"
        )
    dtype = _to_numpy(pa.array([], number)).dtype
    return Column(name, root, tuple(fields), dtype, ndim, getattr(kind, "unit", ""))


def columns_of_bytes(schema: Any) -> list[str]:
    """Those that may hold a file in each row."""

    def holds_bytes(kind: Any) -> bool:
        if _has_field(kind, "bytes"):
            return _plain(kind.field("bytes").type) in (*_BYTES, pa.null())
        return kind in _BYTES

    return [
        each.name for each in schema if schema.names.count(each.name) == 1 and holds_bytes(_plain(each.type))
    ]


def file_names(chunks: Any) -> list[str]:
    """The `path` in each row of a column of images or audio, or ""."""
    if not _has_field(chunks.type, "path"):
        return [""] * len(chunks)
    return [str(name or "") for name in pc.struct_field(chunks, ["path"]).to_pylist()]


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

    def fold(self, tensor: Any) -> tuple[int, ...] | None:
        """Turns the last axis into those of an Arrow tensor. Returns their true order, if it is another."""
        outer = self.shapes.shape[1] - 1
        self.shapes = np.column_stack([self.shapes[:, :-1], (self.shapes[:, -1:] > 0) * tensor.shape])
        return (*range(outer), *(outer + axis for axis in tensor.permutation)) if tensor.permutation else None


def _to_numpy(array: Any) -> np.ndarray:
    return array.to_numpy(zero_copy_only=False)


def unpack(column: Column, chunks: Any, fill_value: float | None) -> Cells:
    array = chunks.chunk(0) if chunks.num_chunks == 1 else chunks.combine_chunks()
    rows, fields, paths, tensor = _Rows(len(array)), list(column.fields), {}, None
    while True:
        kind = array.type
        if isinstance(kind, pa.BaseExtensionType) or pa.types.is_dictionary(kind):
            tensor = kind if isinstance(kind, pa.FixedShapeTensorType) else tensor
            array = array.dictionary_decode() if pa.types.is_dictionary(kind) else array.storage
            continue
        if array.null_count and fill_value is None:
            rows.mark(_to_numpy(array.is_null()), IS_NULL)
        if isinstance(kind, pa.StructType):
            if fields == ["bytes"] and column.ndim == 1 and _has_field(kind, "path"):
                paths = _paths(array)
            array = pc.struct_field(array, [fields.pop(0)])
        elif isinstance(kind, _LISTS):
            rows.descend(pc.list_value_length(array).fill_null(0).to_numpy(), getattr(kind, "list_size", 0))
            array = array.flatten()
        else:
            break
    axes = None if tensor is None else rows.fold(tensor)
    if _is_text(kind, column.fields):
        values = _bytes(array, rows)
    else:
        values = _numbers(array, rows, column.dtype, fill_value or 0.0)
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
        axes,
    )


def _bytes(array: Any, rows: _Rows) -> np.ndarray:
    array = array.cast(pa.large_binary()).fill_null(b"")
    _, places, data = array.buffers()
    offsets = (
        np.frombuffer(places, np.int64, len(array) + 1, 8 * array.offset) if len(array) else np.zeros(1, int)
    )
    rows.descend(np.diff(offsets), 0)
    return np.frombuffer(data or b"", np.uint8)[offsets[0] : offsets[-1]]


def _numbers(array: Any, rows: _Rows, dtype: np.dtype, fill_value: float) -> np.ndarray:
    kind = _number_type(array.type)
    array = array.cast(kind) if pa.types.is_decimal(array.type) else array.view(kind)
    if not array.null_count:
        return _to_numpy(array)
    fill = saturate(np.array([fill_value]), dtype)
    if dtype.kind != "f" and fill[0] != fill_value:  # NaN, or -1 where there is no sign, would pass for a 0
        rows.mark(_to_numpy(array.is_null()), IS_NULL)
    return _to_numpy(array.fill_null(pa.array(fill)[0]))


def _paths(media: Any) -> dict[int, str]:
    data, names = (pc.struct_field(media, [name]) for name in ("bytes", "path"))
    rows = np.flatnonzero(_to_numpy(data.is_null()) & _to_numpy(names.is_valid()))
    return {row: str(name) for row, name in zip(rows.tolist(), names.take(rows).to_pylist(), strict=True)}
