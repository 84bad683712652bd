"""One column of a row group, unpacked so that any row can be had at once."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from feedline._core.errors import DataError

IS_NULL, IS_RAGGED = 1, 2


@dataclass(frozen=True)
class Cells:
    name: str
    dtype: np.dtype
    values: Callable[[int, int], np.ndarray]  # a copy of the flat values from a start to an end
    size: int  # their count
    bounds: np.ndarray | None  # where each row's values start, and the last one's end; None for scalars
    shapes: np.ndarray
    faults: dict[int, int]  # by row
    paths: dict[int, str] = field(default_factory=dict)  # of the rows that name a file in place of its bytes

    def row(self, row: int) -> np.ndarray:
        if fault := self.faults.get(row):
            raise DataError(
                f"column {self.name!r} is null here, or holds a null; pass fill_value to read it"
                if fault == IS_NULL
                else f"column {self.name!r} holds lists or strings of unequal lengths here, which make no array"
            )
        start, end = (row, row + 1) if self.bounds is None else self.bounds[row : row + 2].tolist()
        return self.values(start, end).reshape(self.shapes[row])
