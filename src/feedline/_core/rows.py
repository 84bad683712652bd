"""Small samples that differ only in their number of rows, as one array, which NumPy handles at once."""

import numpy as np

from feedline._core.batch import Dense, Ragged, Stored, Strided, are_equal, packed_strides
from feedline._core.memory import View, address_of


def differ_only_in_rows(batch: Stored) -> bool:
    return batch.ndim > 0 and are_equal(batch.shapes[:, 1:])


def join_rows(batch: Stored) -> np.ndarray:
    """The rows of all samples. It may be a view."""
    shape = (int(batch.shapes[:, 0].sum()), *batch.shapes[0, 1:].tolist())
    if isinstance(batch, Dense):
        return batch.array.reshape(shape)
    if isinstance(batch, Strided) and 0 not in shape and batch.is_packed:
        sizes = batch.shapes.prod(axis=1) * batch.dtype.itemsize
        if (batch.addresses[1:] == (batch.addresses + sizes)[:-1]).all():
            return np.asarray(View(int(batch.addresses[0]), shape, batch.dtype.str, None, batch.owner))
    return np.concatenate(batch.arrays if isinstance(batch, Ragged) else batch.samples())


def split_rows(rows: np.ndarray, counts: np.ndarray, layout: str = "") -> Stored:
    """A batch whose samples have so many of the rows each."""
    rows = np.ascontiguousarray(rows)
    if are_equal(counts):
        return Dense(rows.reshape(len(counts), int(counts[0]), *rows.shape[1:]), layout)
    shapes = np.empty((len(counts), rows.ndim), np.int64)
    shapes[:] = rows.shape
    shapes[:, 0] = counts
    addresses = (counts.cumsum() - counts) * rows[:1].nbytes + address_of(rows)
    return Strided(addresses, shapes, packed_strides(shapes, rows.itemsize), rows.dtype, layout, rows, False)
