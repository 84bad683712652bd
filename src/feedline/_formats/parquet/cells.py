"""One column of a row group, unpacked so that any row can be had at once."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from feedline._core.errors import DataError
from feedline._formats import storage
from feedline._formats.list_text import Speller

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
    axes: tuple[int, ...] | None = None  # of a tensor that is stored in another order

    def row(self, row: int, file_root: str | None, limit: int) -> np.ndarray:
        """The cell's values, or the bytes of the file that it names."""
        if row in self.paths:
            return self._file(self.paths[row], file_root, limit)
        if fault := self.faults.get(row):
            raise DataError(
                f"column {self.name!r} is null here, or holds a null; pass a fill_value that fits {self.dtype}"
                if fault == IS_NULL
                else f"column {self.name!r} holds lists or strings of unequal lengths here, which make no array"
            )
        start, end = (row, row + 1) if self.bounds is None else self.bounds[row : row + 2].tolist()
        values = self.values(start, end).reshape(self.shapes[row])
        return values if self.axes is None else values.transpose(self.axes)

    def _file(self, name: str, root: str | None, limit: int) -> np.ndarray:
        if root is None or "\0" in name:
            raise DataError(
                f"column {self.name!r} holds only the path {name!r:.200}; pass file_root to read that"
            )
        try:
            return storage.read(storage.join(root, Speller(root).name(name)), limit=limit)
        except DataError as error:
            raise DataError(f"column {self.name!r}: {error}") from None
