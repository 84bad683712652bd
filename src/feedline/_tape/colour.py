"""Deferred changes of each pixel by itself: colour matrices and look-up tables. Crops pass through them."""

from __future__ import annotations

import numpy as np

from feedline._core.batch import Batch, Strided
from feedline._kernels.colour_matrix import Form, mixer, picker
from feedline._kernels.elements import name_of
from feedline._kernels.lookup import looker
from feedline._tape.steps import Computed
from feedline._tape.tables import sample_tables
from feedline._tape.tape import Tape


def with_channels(shapes: np.ndarray, channels: int) -> np.ndarray:
    """The shapes with another length of the last axis."""
    shapes = shapes.copy()
    shapes[:, -1] = channels
    return shapes


def _copied_channels(matrices: np.ndarray) -> tuple[int, ...]:
    """The input channel of each output channel, if one matrix does no more than copy them."""
    if len(matrices) > 1:
        return ()
    rows = matrices[0].tolist()
    is_copy = all(1 in row[:-1] and row.count(0) == len(row) - 1 for row in rows)
    return tuple(row.index(1) for row in rows) if is_copy else ()


class ColourMatrix(Computed):
    """`pixel @ matrix[:, :-1].T + matrix[:, -1]` in float32, rounded and saturated to `dtype`.

    `matrices` is float32 of (samples or 1, output channels, input channels + 1), and the channels are the
    last axis. A matrix of 1 x 2, a factor and an offset, applies to every element, whatever the shape.
    """

    def __init__(self, source: Batch, matrices: np.ndarray, dtype: np.dtype) -> None:
        matrices = matrices.astype(np.float32, copy=False)
        outputs, inputs = matrices.shape[1], matrices.shape[2] - 1

        def plan(tape: Tape, pixels: Strided, target: Strided) -> None:
            counts = pixels.shapes.prod(axis=1) // inputs
            if pixels.dtype == dtype == np.uint8 and (picks := _copied_channels(matrices)):
                tape.add(picker(inputs, picks), pixels.addresses, target.addresses, counts)
                return
            kernel = mixer(Form(name_of(pixels.dtype), name_of(dtype), inputs, outputs))
            tape.add(kernel, pixels.addresses, target.addresses, sample_tables(matrices, tape), counts)

        self.input, self.matrices = source, matrices
        shapes = source.shapes if inputs == outputs else with_channels(source.shapes, outputs)
        super().__init__(source, shapes, plan, dtype)

    def _crop(self, starts: np.ndarray, shapes: np.ndarray) -> Batch:
        _, outputs, columns = self.matrices.shape
        if (outputs, columns) != (1, 2):
            if (shapes[:, -1] != outputs).any():
                return super()._crop(starts, shapes)
            shapes = with_channels(shapes, columns - 1)
        cropped = ColourMatrix(self.input.crop(starts, shapes), self.matrices, self.dtype)
        return cropped.with_layout(self.layout)


class Lookup(Computed):
    """`table[element]`. See `looker` for how the elements index it."""

    def __init__(self, source: Batch, table: np.ndarray) -> None:
        def plan(tape: Tape, keys: Strided, target: Strided) -> None:
            kernel, sizes = looker(keys.dtype, table.itemsize), keys.shapes.prod(axis=1)
            tape.add(kernel, keys.addresses, target.addresses, tape.table(table), len(table) - 1, sizes)

        self.input, self.table = source, table
        super().__init__(source, source.shapes, plan, table.dtype)

    def _crop(self, starts: np.ndarray, shapes: np.ndarray) -> Batch:
        return Lookup(self.input.crop(starts, shapes), self.table).with_layout(self.layout)
