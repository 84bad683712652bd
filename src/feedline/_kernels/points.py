"""Multiplies points by a matrix."""

from typing import NamedTuple

import numpy as np

from feedline._kernels.elements import decode, encode, held_as
from feedline._kernels.jit import Kernel
from feedline._kernels.variants import variant
from feedline._kernels.vectors import Value, float32, load, loop, store


class Form(NamedTuple):
    source: str
    target: str
    columns: int  # coordinates of a point, before and after
    rows: int


def transformer(form: Form) -> Kernel:
    return variant(_transform, form, 2)


def _transform(form: Form, source: Value, target: Value, matrix: Value, frames: Value, points: Value) -> None:
    """Each frame has `points` packed points and a float32 matrix, stored by columns with the offsets last."""
    source_size, target_size = (np.dtype(name).itemsize for name in (form.source, form.target))
    lanes = 1 << (form.rows - 1).bit_length()  # what is read past the matrix is never stored
    with loop(0, frames) as frame:
        first = matrix + frame * (4 * form.rows * (form.columns + 1))
        *columns, offsets = (
            load(first + 4 * form.rows * at, float32, lanes) for at in range(form.columns + 1)
        )
        with loop(frame * points, (frame + 1) * points) as point:
            result, address = offsets, source + point * (form.columns * source_size)
            for at, column in enumerate(columns):
                result += column * decode(load(address + at * source_size, held_as(form.source)), form.source)
            store(target + point * (form.rows * target_size), encode(result, form.target)[: form.rows])
