"""Linear maps of points and vectors."""

from typing import Any

import numpy as np

from feedline._core.batch import Batch, Stored, Strided
from feedline._core.memory import allocate
from feedline._kernels.points import Form, transformer
from feedline._operators.common.frames import Numbers, as_sequences, is_per_frame, rows, sized_rows
from feedline._operators.warps import matrices
from feedline._schema.arguments import Column
from feedline._schema.operator import operator
from feedline._tape.steps import Computed
from feedline._tape.tape import Tape

_MOST_COORDINATES = 16


@operator("coord_transform")
def coord_transform(
    input: Batch,
    *,
    M: Column[Numbers] | None = None,
    T: Column[Numbers] | None = None,
    MT: Column[Numbers] | None = None,
    dtype: np.dtype | None = None,
) -> Batch:
    """Computes `M @ point + T` for the points, or colours, that lie along the last axis.

    Each argument may differ from frame to frame. An input that is no sequence then serves for all frames.

    Args:
        M: A matrix with a column for each coordinate, or a number that scales all. By default it is 1.
        T: A value for each row of `M`, or one for all. By default it is 0.
        MT: `M` with `T` as a last column, in place of both.
        dtype: The result's type, by default `FLOAT`. Integers are rounded and saturated.
    """
    if MT is not None and (M is not None or T is not None):
        raise ValueError("give MT, or M and T, not both")
    if not input.ndim:
        raise ValueError("the input must have an axis of coordinates")
    filled = input.shapes[input.shapes.all(axis=1), -1]
    width = int(filled[0] if len(filled) else input.shapes[:, -1].max())
    if (filled != width).any() or not 0 < width <= _MOST_COORDINATES:
        found = sorted({width, *filled.tolist()})
        raise ValueError(
            f"the input's last axis must have one length, from 1 to {_MOST_COORDINATES}, not {found}"
        )
    points = as_sequences(input, M, T, MT)
    frames = points.shapes[:, 0] if points.ndim > 1 and any(map(is_per_frame, (M, T, MT))) else None
    if MT is not None:
        terms = _matrix("MT", MT, frames, width, width + 1)
    else:
        linear = _matrix("M", 1.0 if M is None else M, frames, width, width)
        terms = matrices.affine(linear, sized_rows("T", 0.0 if T is None else T, frames, 1, linear.shape[1]))
    return _transformed(points, terms, frames, np.dtype(np.float32) if dtype is None else dtype)


def _matrix(name: str, value: Any, frames: np.ndarray | None, width: int, columns: int) -> np.ndarray:
    table = rows(name, value, frames)
    if table.shape[1] == 1:
        return table[..., None] * np.eye(width, columns, dtype=np.float32)
    is_table = isinstance(value, Stored) and value.ndim > 1 + is_per_frame(value)
    height, rest = divmod(table.shape[1], columns)
    if rest or not 0 < height <= _MOST_COORDINATES or (is_table and value.shapes[0, -1] != columns):
        raise ValueError(
            f"{name} must be a number, or 1 to {_MOST_COORDINATES} rows of {columns} for points of {width} coordinates"
        )
    return table.reshape(len(table), height, columns)


def _transformed(points: Batch, terms: np.ndarray, frames: np.ndarray | None, dtype: np.dtype) -> Batch:
    """`terms` has an affine matrix for each frame if there are `frames`, else for each sample or one for all."""
    (count, height, columns), shapes = terms.shape, points.shapes.copy()
    shapes[:, -1] = height

    def plan(tape: Tape, source: Strided, target: Strided) -> None:
        table = allocate(4 * terms.size).view(np.float32).reshape(count, columns, height)
        table[:] = terms.mT
        sizes = shapes[:, :-1].prod(axis=1) * (source.shapes[:, -1] > 0)
        firsts = np.arange(count) if frames is None else frames.cumsum() - frames
        tape.add(
            transformer(Form(source.dtype.name, dtype.name, columns - 1, height)),
            source.addresses,
            target.addresses,
            tape.table(table) + firsts * (4 * height * columns),
            *((1, sizes) if frames is None else (frames, sizes // np.maximum(frames, 1))),
        )

    return Computed(points, shapes, plan, dtype)
