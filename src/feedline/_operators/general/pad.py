"""Padding to a common shape."""

import math

import numpy as np

from feedline._core.batch import Batch, Dense, Stored
from feedline._operators.common.axes import chosen_axes, per_axis
from feedline._operators.common.dtypes import c_cast
from feedline._operators.common.limits import refuse_oversized
from feedline._schema.arguments import Column
from feedline._schema.context import Context
from feedline._schema.operator import operator
from feedline._tape import pad as padding

_SMALL_SAMPLE = 4096  # elements; NumPy has copied a batch of these before a tape is planned


@operator("pad", mixes_samples=True)
def pad(
    context: Context,
    data: Batch,
    *,
    axes: Column[tuple[int, ...]] | None = None,
    axis_names: str | None = None,
    shape: Column[tuple[int, ...]] | None = None,
    align: Column[tuple[int, ...]] | None = None,
    fill_value: Column[float] = 0.0,
) -> Batch:
    """Appends `fill_value` along the chosen axes, by default all, up to the longest sample of the batch.

    `shape` gives a least length to use instead, per chosen axis; -1 keeps the default. Lengths are then
    rounded up to multiples of `align`. Nothing is ever cut off.
    """
    chosen = chosen_axes(data, axes, axis_names)
    if not chosen.size:
        chosen = np.arange(data.ndim)[None]
    least, multiples = (
        per_axis(values if values is not None and np.size(values) else (default,), name, chosen.shape[1])
        for name, values, default in (("shape", shape, -1), ("align", align, 1))
    )
    if (multiples <= 0).any():
        raise ValueError(f"align must be positive, not {multiples.min()}")
    cells = np.arange(len(data))[:, None], chosen
    lengths = np.maximum(data.shapes[cells], np.where(least > 0, least, data.shapes.max(axis=0)[chosen]))
    shapes = data.shapes.copy()
    shapes[cells] = -(-lengths // multiples) * multiples
    if (shapes == data.shapes).all():
        return data
    refuse_oversized(context, shapes, data.shapes, data.layout)
    fill, first = c_cast(fill_value, data.dtype), shapes[0].tolist()
    if isinstance(data, Stored) and math.prod(first) <= _SMALL_SAMPLE and (shapes == first).all():
        out = np.empty((len(data), *first), data.dtype)
        out.T[...] = fill
        for row, sample in zip(out, data.samples(), strict=True):
            row[tuple(map(slice, sample.shape))] = sample
        return Dense(out, data.layout)
    return padding.pad(data, np.zeros_like(shapes), shapes, fill.reshape(-1, 1))
