"""A deferred batch with boxes painted over."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from feedline._core.batch import Batch, Strided, packed_strides
from feedline._kernels.regions import fill_boxes
from feedline._tape.deferred import Deferred, write
from feedline._tape.tables import sample_tables
from feedline._tape.tape import Tape


class Erased(Deferred):
    """The input is written straight to the target, and the boxes over it.

    `boxes` is int64 of (samples, boxes, 2, axes): starts and sizes, inside the samples. `values` has the
    input's type and a row per sample, or one for all, with an element per index of `channel_axis`, or just
    one if that is -1. `finish(sample, array)` may then change a sample further.
    """

    def __init__(
        self,
        source: Batch,
        boxes: np.ndarray,
        values: np.ndarray,
        channel_axis: int,
        finish: Callable[[int, np.ndarray], None] | None = None,
    ) -> None:
        self.input, self.boxes, self.values, self.channel_axis = source, boxes, values, channel_axis
        self.shapes, self.dtype, self.layout = source.shapes, source.dtype, source.layout
        self._finish = finish

    def _write(self, tape: Tape, target: Strided) -> None:
        if not target.is_packed:
            write(self._place(tape), tape, target)
            return
        write(self.input, tape, target)
        size = self.dtype.itemsize
        tables = [
            sample_tables(each, tape) for each in (packed_strides(self.shapes, size), self.boxes, self.values)
        ]
        tape.add(
            fill_boxes, target.addresses, *tables, self.boxes.shape[1], self.ndim, self.channel_axis, size
        )
        if self._finish:
            tape.add_python(self._finish, target)
