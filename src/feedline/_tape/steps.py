"""A deferred batch for any kernel that turns one packed sample into another."""

from collections.abc import Callable

import numpy as np

from feedline._core.batch import Batch, Strided
from feedline._tape.deferred import Deferred, write
from feedline._tape.tape import Tape
from feedline._tape.views import place_packed


class Computed(Deferred):
    """Has its input's layout and, by default, its type. `plan(tape, source, target)` adds the steps."""

    def __init__(
        self,
        data: Batch,
        shapes: np.ndarray,
        plan: Callable[[Tape, Strided, Strided], None],
        dtype: np.dtype | None = None,
    ) -> None:
        self._data, self._plan = data, plan
        self.shapes, self.dtype, self.layout = shapes, data.dtype if dtype is None else dtype, data.layout

    def _write(self, tape: Tape, target: Strided) -> None:
        if target.is_packed:
            self._plan(tape, place_packed(self._data, tape), target)
        else:
            write(self._place(tape), tape, target)


def around(shapes: np.ndarray, first: int, last: int) -> np.ndarray:
    """The numbers of elements before, in and after a run of axes: a row per sample."""
    counts = np.empty((len(shapes), 3), np.int64)
    for column, axes in enumerate((slice(first), slice(first, last + 1), slice(last + 1, None))):
        counts[:, column] = shapes[:, axes].prod(axis=1)
    return counts
