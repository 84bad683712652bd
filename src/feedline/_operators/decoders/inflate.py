"""Compressed arrays."""

from typing import Any, Literal

import numpy as np

from feedline._core.batch import Stored, repeat_row
from feedline._core.errors import DataError, refuse
from feedline._operators.common.dtypes import BYTE
from feedline._schema.arguments import Column, RaggedColumn
from feedline._schema.context import Context
from feedline._schema.operator import operator


def _chunks(offsets: Any, sizes: Any, length: int) -> list[tuple[int, int]]:
    """Where each chunk of a sample starts and ends."""
    if offsets is None:
        ends = np.cumsum((length,) if sizes is None else sizes, dtype=np.int64).tolist()
        starts = [0, *ends][:-1]
    else:
        starts = list(map(int, offsets))
        if sizes is not None and len(sizes) != len(starts):
            raise ValueError(f"there are {len(starts)} chunk_offsets, but {len(sizes)} chunk_sizes")
        ends = [*starts, length][1:] if sizes is None else np.add(starts, sizes).tolist()
    chunks = list(zip(starts, ends, strict=True))
    for start, end in chunks:
        if not 0 <= start <= end <= length:
            raise DataError(
                f"chunk_offsets and chunk_sizes put a chunk from byte {start} to {end}, of {length}"
            )
    return chunks


@operator("decoders.inflate", hints=("check_output_size",), work="decoding")
def inflate(
    context: Context,
    data: Stored,
    *,
    shape: Column[tuple[int, ...]],
    dtype: np.dtype = BYTE,
    algorithm: Literal["LZ4", "lz4"] = "LZ4",
    chunk_offsets: RaggedColumn[tuple[int, ...]] | None = None,
    chunk_sizes: RaggedColumn[tuple[int, ...]] | None = None,
    layout: str = "",
    sequence_axis_name: str = "F",
) -> Stored:
    """Decompresses LZ4 blocks into arrays of `shape`, `dtype` and `layout`.

    A block that is damaged, or too long for `shape`, is a `DataError`. What a short one leaves open is 0.

    Args:
        chunk_offsets: Where the blocks start, if a sample has several. They are stacked along a new first axis.
        chunk_sizes: Their lengths. Either of the two will do for blocks that follow one another.
        sequence_axis_name: The new axis's letter in the layout.
    """
    from imagecodecs import Lz4Error, lz4_decode

    if data.ndim != 1 or data.dtype != BYTE:
        raise TypeError(f"the input must be 1-D uint8, not {data.ndim}-D {data.dtype}")
    shapes = shape if isinstance(shape, np.ndarray) else repeat_row(shape, len(data))
    if layout and len(layout) != shapes.shape[1]:
        raise ValueError(f"the layout {layout!r} does not fit a shape of {shapes.shape[1]} axes")
    refuse(shapes < 0, lambda sample: f"shape cannot be negative, but is {shapes[sample].tolist()}")
    offsets: Any
    sizes: Any
    offsets, sizes = (
        each if isinstance(each, np.ndarray) else [each] * len(data) for each in (chunk_offsets, chunk_sizes)
    )
    if chunk_offsets is not None or chunk_sizes is not None:
        if len(sequence_axis_name) != 1:
            raise ValueError(f"sequence_axis_name must be one letter, not {sequence_axis_name!r}")
        shapes = np.column_stack([list(map(len, sizes if chunk_offsets is None else offsets)), shapes])
        layout = layout and sequence_axis_name + layout
    limit = context.settings.max_record_bytes
    refuse(
        shapes.prod(axis=1, dtype=np.float64) * dtype.itemsize > limit,
        lambda sample: (
            f"a result of shape {tuple(shapes[sample].tolist())} is larger than max_record_bytes={limit}"
        ),
        DataError,
    )
    result = context.engine.allocate(shapes, dtype, layout)

    def decompress(sample: int) -> None:
        source: Any = np.ascontiguousarray(data.sample(sample))
        out = result.sample(sample).reshape(-1).view(BYTE)
        chunks = _chunks(offsets[sample], sizes[sample], len(source))
        for (start, end), target in zip(
            chunks, out.reshape(len(chunks), -1) if out.size else (), strict=False
        ):
            try:
                target[len(lz4_decode(source[start:end], header=False, out=target.data)) :] = 0
            except (Lz4Error, ValueError):
                raise DataError(
                    f"the LZ4 block at byte {start} is damaged, or holds more than the {len(target)} bytes of shape"
                ) from None

    context.map(decompress)
    return result
