"""A batch of small samples as one array, which NumPy handles at once, and back."""

import numpy as np

from feedline._core.batch import Dense, Ragged, Stored, Strided, are_equal, packed_strides, repeat_row
from feedline._core.memory import address_of
from feedline._kernels.pasting import join_pieces


def flattened(batch: Stored) -> np.ndarray:
    """The elements of all samples, one after another."""
    if isinstance(batch, Dense):
        return batch.array.ravel()
    if not (isinstance(batch, Strided) and batch.is_packed):
        return np.concatenate(batch.arrays if isinstance(batch, Ragged) else batch.samples(), axis=None)
    addresses, sizes = np.ascontiguousarray(batch.addresses), batch.shapes.prod(axis=1) * batch.dtype.itemsize
    joined = np.empty(sizes.sum(), np.uint8)
    join_pieces(address_of(joined), address_of(addresses), address_of(sizes), len(batch))
    return joined.view(batch.dtype)


def divided(elements: np.ndarray, shapes: np.ndarray, layout: str = "") -> Stored:
    """The reverse of `flattened`."""
    elements = np.ascontiguousarray(elements)
    if are_equal(shapes):
        return Dense(elements.reshape(len(shapes), *shapes[0].tolist()), layout)
    strides = packed_strides(shapes, elements.itemsize)
    sizes = strides[:, 0] * shapes[:, 0]
    addresses = sizes.cumsum() - sizes + address_of(elements)
    return Strided(addresses, shapes, strides, elements.dtype, layout, elements, False)


def differ_only_in_rows(batch: Stored) -> bool:
    return batch.ndim > 0 and are_equal(batch.shapes[:, 1:])


def join_rows(batch: Stored) -> np.ndarray:
    """The rows of samples that differ only in their number of them. It may be a view."""
    return flattened(batch).reshape(int(batch.shapes[:, 0].sum()), *batch.shapes[0, 1:].tolist())


def split_rows(rows: np.ndarray, counts: np.ndarray) -> Stored:
    """A batch whose samples have so many of the rows each."""
    shapes = repeat_row(rows.shape, len(counts))
    shapes[:, 0] = counts
    return divided(rows, shapes)
